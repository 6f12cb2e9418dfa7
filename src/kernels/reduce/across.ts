/**
 * Totals down the columns of a domain, seen as a matrix with one column an output. An item sums a few rows of
 * neighbouring columns, and the items' totals are a shorter matrix, which is reduced in turn.
 */
import { int, type Kernel, kernel, lane, type Memory, output, splat, type Value } from '../../compiler/language.js';
import type { DType } from '../../core/dtype.js';
import { sequence, sizeOf } from '../../core/shape.js';
import type { DeviceBuffer } from '../../runtime/buffer.js';
import type { Job } from '../../runtime/job.js';
import { walkWithin } from '../map/bindings.js';
import { widestLanes } from '../map/sweep.js';
import { type Domain, kernelFor, type WalkArguments, type WalkParam } from '../map/walk.js';
import { Accumulator, ofPartials, type Totals, totalsAsOperands, typeOfTotals } from './totals.js';

/** Rows an item. More would save partial totals, and cost parallelism and cache. */
const CHUNK = 64;

type AcrossKernel = Kernel<{ walker: WalkArguments; out: DeviceBuffer; rows: number; columns: number; chunks: number }>;

function acrossKernel(walker: WalkParam, totals: Totals, type: DType, lanes: number, onGpu: boolean): AcrossKernel {
  const params = { walker, out: output(type), rows: int, columns: int, chunks: int };
  return kernel('totalAcross', params, ({ walker, out, rows, columns, chunks }, item) => {
    const sum = new Accumulator(totals);
    const first = item.mul(lanes);
    const chunk = first.div(columns);
    const column = first.sub(chunk.mul(columns));
    const running = sum.start(sum.identity.map((none) => splat(none, lanes)));
    // A GPU's chunks are interleaved, so that neighbouring threads read neighbouring rows when those are short.
    const [begin, end, step] = onGpu ? [chunk, rows, chunks] : [chunk.mul(CHUNK), chunk.add(1).mul(CHUNK).min(rows), 1];
    sum.forTerms(running, 0, end.sub(begin).ceilDiv(step), (k) => {
      const row = begin.add(k.mul(step));
      sum.add(running, walker.evaluate(walker.seek(row.mul(columns).add(column)), lanes));
    });
    for (const k of sequence(lanes))
      sum.store(
        out as Memory<Value>,
        first.add(k),
        running.map((total): Value => lane(total, k)),
      );
  });
}

export function totalAcross(job: Job, domain: Domain, totals: Totals, out: DeviceBuffer<DType>): void {
  const { monoid, formulas } = totals;
  const [size, columns] = [sizeOf(domain.shape), out.length / formulas.length];
  if (columns === 0) return;
  const rows = size / columns;
  const chunks = Math.max(1, Math.ceil(rows / CHUNK));
  const walk = walkWithin(job, domain, formulas, [], 1);
  const widest = widestLanes(job, walk, formulas);
  const lanes = columns % widest === 0 && walk.alignsTo(widest) ? widest : 1;
  const partials = chunks > 1 ? job.alloc(typeOfTotals(totals), chunks * out.length) : out;
  const program = kernelFor(['across', job.onGpu, lanes, monoid, partials.type], walk, formulas, () =>
    acrossKernel(walk.param(formulas, { aligned: job.onGpu }), { monoid, formulas }, partials.type, lanes, job.onGpu),
  );
  job.run(program, (chunks * columns) / lanes, { walker: walk.args, out: partials, rows, columns, chunks }, size);
  if (partials === out) return;
  const operands = totalsAsOperands(partials, formulas.length, [1]);
  totalAcross(job, { shape: [chunks * columns], operands, scalars: [] }, ofPartials(totals), out);
  job.free(partials);
}
