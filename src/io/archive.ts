/** Finds the matrix among the files of an archive or a folder, in one pass. */
import { ArgumentError, FormatError } from '../core/errors.js';
import { show } from '../core/show.js';
import { gunzipped } from './bytes/compression.js';
import type { ByteInput } from './bytes/input.js';
import { type Members, withMember } from './bytes/member.js';
import { eachMember, offering } from './choices.js';
import { baseName, formatOfName, isPlainText } from './format-names.js';
import { TenXLabels } from './formats/tenx.js';
import type { Settings } from './options.js';
import type { Origin } from './origin.js';
import type { ArrayRecord } from './record.js';

/** How good a claim a file has to be the matrix. */
const [NONE, TEXT, KNOWN_FORMAT, TEN_X, NAMED_AS_FOLDER] = [0, 1, 2, 3, 4];

function claimOf(name: string, wanted: string | undefined): number {
  const base = baseName(name);
  if (wanted !== undefined) return name === wanted || name.endsWith(`/${wanted}`) ? KNOWN_FORMAT : NONE;
  if (base.startsWith('.') || /^(readme|licen[cs]e)/i.test(base)) return NONE;
  // KONECT keeps out.name beside meta.name and its README.
  if (base.startsWith('out.')) return KNOWN_FORMAT;
  if (!formatOfName(name)) return isPlainText(name) ? TEXT : NONE;
  // SuiteSparse keeps name/name.mtx beside right-hand sides and coordinates.
  if (base.replace(/\.\w+(\.gz)?$/, '') === name.split('/').at(-2)) return NAMED_AS_FOLDER;
  return /matrix\.mtx/i.test(base) ? TEN_X : KNOWN_FORMAT;
}

export async function readArchive(
  origin: Origin,
  members: Members,
  parse: (input: ByteInput) => Promise<ArrayRecord>,
): Promise<ArrayRecord> {
  const wanted = origin.settings.member;
  const labels = new TenXLabels();
  // The options that the archive has used are not for its member.
  const settingsFor = (name: string): Partial<Settings> => ({
    member: undefined,
    ...(formatOfName(name) !== 'h5' && { geneLabels: undefined }),
  });
  const names: string[] = [];
  let best = { claim: NONE, names: [] as string[], result: undefined as ArrayRecord | Error | undefined };
  for await (const member of members) {
    const { name } = member;
    if (name.endsWith('/') || name.includes('__MACOSX/') || baseName(name).startsWith('._')) continue;
    names.push(name);
    const claim = claimOf(name, wanted);
    if (TenXLabels.isLabelFile(name) && (wanted === undefined || claim === NONE)) {
      await withMember(member, async (input) => labels.add(name, (await gunzipped(input)) ?? input));
    } else if (claim > best.claim) {
      // A stream cannot go back, so the best file so far is read now. Its faults matter only if it stays the best.
      const result = await withMember(member, (input) => parse(input.with(settingsFor(name)))).catch(
        (error: unknown) => {
          if (error instanceof FormatError || error instanceof ArgumentError) return error;
          throw error;
        },
      );
      best = { claim, names: [name], result };
    } else if (claim === best.claim) best.names.push(name);
  }
  if (!best.result) {
    const sought = wanted === undefined ? 'file in a known format' : show(wanted);
    throw origin.error(`it holds no ${sought}. Choose with { member } from ${show(names.slice(0, 20))}.`);
  }
  if (best.names.length > 1) {
    const rivals = best.names.slice(0, 20);
    const problem = `it holds several matrices. Choose with { member } from ${show(rivals)}.`;
    throw offering(origin.error(problem), eachMember(rivals));
  }
  if (best.result instanceof Error) throw best.result;
  const [name] = best.names;
  if (!labels.of(name)?.rowLabels && formatOfName(name) !== 'h5')
    origin.refuse('geneLabels', 'without a list of genes');
  return labels.attach(origin, name, best.result);
}
