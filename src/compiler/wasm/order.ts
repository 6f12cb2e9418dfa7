/**
 * A wide vector is cut into pieces, and each step is taken for all of them before the next. Taking one piece through all
 * the steps needs far fewer registers. That is done where a run of instructions adds to sums, which hold many already;
 * elsewhere the pieces of a long formula are better side by side, to hide its latency.
 */
import { type Instruction, type Instructions, madeBy, operandsOf, type Program } from '../ir/program.js';
import { rewrite } from './tidy.js';

/** A load or store that begins so many elements past its index. */
export interface Skip {
  readonly skip?: number;
}

/** What last wrote a register or a region, and what has read it since. */
interface Use {
  writer?: Instruction;
  readers: Instruction[];
}

function piecesOf(one: Instruction): (Instruction & Skip)[] {
  if (one.op === 'load') return one.results.map((result, k) => ({ ...one, results: [result], skip: k * result.lanes }));
  return one.op === 'store'
    ? one.values.map((value, k) => ({ ...one, values: [value], skip: k * value.lanes }))
    : [one];
}

/** For each instruction, the earlier ones that it must follow. */
function precedence(run: Instructions): Map<Instruction, Instruction[]> {
  const earlier = new Map<Instruction, Instruction[]>();
  const uses = new Map<number, Use>();
  const useOf = ({ id }: { id: number }): Use => uses.get(id) ?? (uses.set(id, { readers: [] }).get(id) as Use);
  for (const one of run) {
    const registers = operandsOf(one).filter((operand) => operand.kind === 'register');
    const read = [...registers, ...(one.op === 'load' ? [one.region] : [])].map(useOf);
    const written = (one.op === 'store' ? [one.region] : madeBy(one)).map(useOf);
    const writers = [...read, ...written].flatMap(({ writer }) => writer ?? []);
    earlier.set(one, [...writers, ...written.flatMap(({ readers }) => readers)]);
    for (const { readers } of read) readers.push(one);
    for (const use of written) Object.assign(use, { writer: one, readers: [] });
  }
  return earlier;
}

/** Each store and each sum comes straight after what it needs. A load for the next turn is thus left until the end. */
function inOrderOfNeed(whole: Instructions): Instructions {
  if (!whole.some((one) => one.op === 'assign' && one.variable.lanes > 1)) return whole;
  const run = whole.flatMap(piecesOf);
  const earlier = precedence(run);
  const computed = new Set(run.flatMap((one) => (one.op === 'compute' ? [one.result.id] : [])));
  const isResult = (one: Instruction): boolean =>
    one.op === 'store' || (one.op === 'assign' && one.value.kind === 'register' && computed.has(one.value.id));
  const order = new Set<Instruction>();
  function place(one: Instruction): void {
    if (order.has(one)) return;
    earlier.get(one)?.forEach(place);
    order.add(one);
  }
  [...run.filter(isResult), ...run].forEach(place);
  return [...order];
}

function reorder(block: Instructions): Instructions {
  const runs: Instruction[][] = [[]];
  for (const one of block) {
    if (['compute', 'load', 'store', 'declare', 'assign'].includes(one.op)) runs[runs.length - 1].push(one);
    else runs.push([one], []);
  }
  return runs.flatMap(inOrderOfNeed);
}

export function pieceByPiece(program: Program): Program {
  const body = rewrite(program.body, (one) => {
    if (one.op === 'if') return [{ ...one, then: reorder(one.then), otherwise: reorder(one.otherwise) }];
    return [one.op === 'loop' ? { ...one, body: reorder(one.body) } : one];
  });
  return { ...program, body };
}
