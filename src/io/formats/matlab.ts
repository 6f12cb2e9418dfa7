/** What the two versions of MATLAB's `.mat` files share: variables, of which one is the matrix. */
import { show } from '../../core/show.js';
import { eachMember, offering } from '../choices.js';
import type { Origin } from '../origin.js';
import type { ArrayRecord } from '../record.js';

/** Structures and cells within one another. */
export const MAX_DEPTH = 8;

/** A numeric or logical array. */
export interface Variable {
  /** As MATLAB would spell it: `A`, `Problem.A` or `C{2}`. */
  path: string;
  isSparse: boolean;
  read(): ArrayRecord;
}

/** Names that a message lists. */
const MOST_NAMES = 20;

/** Finds the matrix among the variables within `member`: SuiteSparse's `Problem.A`, or the only sparse one, or the only one. */
export class Variables {
  private readonly names: string[] = [];
  /** Only the best so far keeps its memory. */
  private best: { claim: number; variable: Variable; rivals: string[] } | undefined;

  constructor(private readonly origin: Origin) {}

  add(variable: Variable): void {
    const { names, best } = this;
    const { path, isSparse } = variable;
    const { member } = this.origin.settings;
    if (names.length < MOST_NAMES) names.push(path);
    if (member !== undefined && !(path.startsWith(member) && /^($|[.({])/.test(path.slice(member.length)))) return;
    const claim = path === 'Problem.A' ? 2 : Number(isSparse);
    if (!best || claim > best.claim) this.best = { claim, variable, rivals: [] };
    else if (claim === best.claim && best.rivals.length < MOST_NAMES) best.rivals.push(path);
  }

  choose(): Variable {
    const { origin, names, best } = this;
    if (best?.rivals.length === 0) return best.variable;
    if (names.length === 0) throw origin.error('it holds no array of numbers.');
    const problem = best ? 'several matrices' : `no matrix ${show(origin.settings.member)}`;
    const choices = best ? [best.variable.path, ...best.rivals] : names;
    const listed = choices.map((name) => show(name)).join(', ');
    throw offering(origin.error(`it holds ${problem}. Choose with { member } from ${listed}.`), eachMember(choices));
  }
}
