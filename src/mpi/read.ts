import type { SparseArray } from '../api/arrays.js';
import * as sparse from '../api/sparse.js';
import { type CreateOptions, deviceOf } from '../arrays/input.js';
import { ArgumentError } from '../core/errors.js';
import { checkArgumentCount, checkOptions } from '../core/options.js';
import type { Shape } from '../core/shape.js';
import { show } from '../core/show.js';
import { pathOf } from '../io/bytes/file.js';
import type { EntryList } from '../io/entries.js';
import { countSides, mirrorEntries, mirroredPairError } from '../io/formats/symmetry.js';
import { checkSettings } from '../io/options.js';
import { Origin, showCount } from '../io/origin.js';
import { call, takes } from '../api/call.js';
import { toArray } from '../io/to-array.js';
import type { Communicator } from './communicator.js';
import { checkSparse, matrixOf } from './create.js';
import type { DistributedMatrix } from './matrix.js';
import { assembling, distribute, factsOf } from './parts.js';
import { readShare, type Share } from './share.js';
import { communicator } from './world.js';

const OPERATION = 'read';

function checkCount(ranks: Communicator, origin: Origin, { header, entries }: Share): void {
  const [found] = ranks.sumCounts([entries.count]);
  ranks.together(OPERATION, () => {
    if (found === header.count) return;
    const hint = found < header.count ? ' It may be truncated.' : '';
    throw origin.error(
      `it has ${showCount(found)} entries, and its size line promises ${showCount(header.count)}.${hint}`,
    );
  });
}

/** Marks entries below and above the diagonal, so that a sum of marks shows whether it has both. */
const [BELOW, ABOVE] = [1, 2 ** 26];

function foldedOntoLower({ coords: [rows, cols], count }: EntryList, shape: Shape): SparseArray {
  const [high, low] = [Math.max, Math.min].map((pick) =>
    Int32Array.from({ length: count }, (_, k) => pick(rows[k], cols[k])),
  );
  const values = Float64Array.from({ length: count }, (_, k) => (rows[k] < cols[k] ? ABOVE : BELOW));
  return sparse.fromTriplets({ rows: high, cols: low, values, shape });
}

/** An entry and its mirror image may be in different shares of the file, where no rank would see both. */
function refuseMirroredPairs(ranks: Communicator, origin: Origin, { header, entries }: Share): void {
  if (header.symmetry === 'general') return;
  const { below, above } = countSides(entries);
  if (ranks.sumCounts([below, above]).includes(0)) return;
  const folded = ranks.together(OPERATION, () => foldedOntoLower(entries, header.shape));
  const { part, cuts } = distribute(OPERATION, ranks, folded, assembling('sum'));
  ranks.together(OPERATION, () => {
    const { coords, values } = part.toCoords();
    const k = values.findIndex((marks) => marks > ABOVE && marks % ABOVE > 0);
    if (k >= 0) throw mirroredPairError(origin, header.symmetry, cuts[ranks.rank] + coords[0][k], coords[1][k]);
  });
}

/**
 * Reads a Matrix Market file of coordinates, which every rank must be able to open. Each parses its own share of the
 * text, and the rows are then shared out so that entries are even. Repeated entries are summed.
 */
export async function read(
  path: string | URL,
  options: Omit<CreateOptions, 'stream'> = {},
): Promise<DistributedMatrix> {
  checkArgumentCount(OPERATION, arguments, 2);
  const ranks = communicator();
  const { origin, share, cpu, device } = await ranks.settle(
    OPERATION,
    async () => {
      checkOptions(OPERATION, options, ['dtype', 'device']);
      if (typeof path !== 'string' && !(path instanceof URL))
        throw new ArgumentError(`${OPERATION}: the ranks need the path of a file, not ${show(path)}.`);
      const [file, cpu, device] = [pathOf(OPERATION, path), deviceOf(OPERATION, {}), deviceOf(OPERATION, options)];
      const settings = checkSettings(OPERATION, { dtype: options.dtype });
      // The limits on one process's array do not hold for the whole.
      const limits = { ...settings.limits, maxBytes: Infinity, maxEntries: Infinity };
      const origin = new Origin(file, { ...settings, limits, cpu });
      return { origin, cpu, device, share: await readShare(file, origin, ranks.rank, ranks.size) };
    },
    ({ share: { header, bytes } }) => ({ facts: `${bytes} bytes with the header ${Object.values(header).join(' ')}` }),
  );
  checkCount(ranks, origin, share);
  refuseMirroredPairs(ranks, origin, share);

  const { header, entries } = share;
  using mine = ranks.together(
    OPERATION,
    () => {
      mirrorEntries(origin, entries, header.symmetry);
      return call(OPERATION, [], takes(0), () =>
        toArray(OPERATION, origin, entries.toRecord(header.shape), cpu, cpu),
      ) as SparseArray;
    },
    (array) => ({ facts: factsOf(array, 'whole') }),
  );
  const { part, cuts } = distribute(OPERATION, ranks, mine, assembling('sum'));
  using onHost = part;
  using rows = ranks.together(OPERATION, () => checkSparse(OPERATION, onHost.to(device), 'the matrix'));
  return matrixOf(OPERATION, { part: rows, cuts });
}
