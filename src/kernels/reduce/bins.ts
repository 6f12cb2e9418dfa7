/**
 * Totals by a key that is in no order, such as a column's, on the CPU. Each of a few blocks of entries adds into bins
 * of its own, so nothing is sorted and nothing is shared. The blocks depend on sizes alone, and so does each sum's order.
 */
import { forRange, input, int, type Kernel, kernel, type Memory, output, type Value } from '../../compiler/language.js';
import type { DType } from '../../core/dtype.js';
import type { DeviceBuffer, Indices } from '../../runtime/buffer.js';
import type { Job } from '../../runtime/job.js';
import { Walk, type Domain, kernelFor, type WalkArguments, type WalkParam } from '../map/walk.js';
import { totalAcross } from './across.js';
import { Accumulator, ofPartials, type Totals, totalsAsOperands, typeOfTotals } from './totals.js';

/** A block has at least this many entries a bin, which keeps the cost of clearing and adding up its bins small. */
const ENTRIES_A_BIN = 4;
/** And at least this many in all. Blocks are also what keeps a long sum's rounding small. */
const LEAST_BLOCK = 2 ** 14;
/** Bins in all, beyond which more blocks would only push each other out of the cache; though never under 16 blocks. */
const BINS_IN_CACHE = 2 ** 18;
const BLOCKS_FOR_CORES = 16;

type BinsKernel = Kernel<
  { walker: WalkArguments; keys: Indices; out: DeviceBuffer } & Record<'length' | 'block' | 'bins', number>
>;

function binsKernel(walker: WalkParam, sum: Accumulator): BinsKernel {
  const params = { walker, keys: input('i32'), out: output(sum.type), length: int, block: int, bins: int };
  return kernel('totalBins', params, ({ walker, keys, length, block, bins, ...rest }, item) => {
    const [out, first, begin] = [rest.out as Memory<Value>, item.mul(bins), item.mul(block)];
    forRange(first, first.add(bins), (bin) => sum.store(out, bin, sum.identity));
    forRange(begin, begin.add(length.sub(begin).min(block)), (at) => {
      const bin = first.add(keys.at(at));
      sum.store(out, bin, sum.combine(sum.load(out, bin), walker.evaluate(walker.seek(at))));
    });
  });
}

/** The totals of a domain of one axis, by `keys`, which are below `bins`. */
export function totalBins(job: Job, domain: Domain, keys: Indices, bins: number, totals: Totals): DeviceBuffer<DType> {
  const { monoid, formulas } = totals;
  const [{ length }, type] = [keys, typeOfTotals(totals)];
  const worthwhile = length / Math.max(ENTRIES_A_BIN * bins, LEAST_BLOCK);
  // A power of two shares out evenly among most counts of cores.
  const blocks =
    2 ** Math.floor(Math.log2(Math.max(1, Math.min(worthwhile, Math.max(BINS_IN_CACHE / bins, BLOCKS_FOR_CORES)))));
  const partials = job.alloc(type, blocks * bins * formulas.length);
  const walk = new Walk(domain);
  const program = kernelFor(`bins ${monoid}`, walk, formulas, () =>
    binsKernel(walk.param(formulas), new Accumulator({ monoid, formulas })),
  );
  const args = { walker: walk.args, keys, out: partials, length, block: Math.ceil(length / blocks), bins };
  job.run(program, blocks, args, length + partials.length);
  if (blocks === 1) return partials;
  const out = job.alloc(type, bins * formulas.length);
  const operands = totalsAsOperands(partials, formulas.length, [1]);
  totalAcross(job, { shape: [blocks * bins], operands, scalars: [] }, ofPartials(totals), out);
  job.free(partials);
  return out;
}
