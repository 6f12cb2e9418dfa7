/** Arithmetic on whole buffers, for a preconditioner's jobs. */
import { type DType, realOf } from '../../core/dtype.js';
import { scalarAt, showScalar } from '../../core/scalar.js';
import { compute, inOrder, trace } from '../../kernels/map/compute.js';
import { sweep } from '../../kernels/map/sweep.js';
import type { Piece, Term } from '../../kernels/map/term.js';
import { positionsOf, selectNonzero } from '../../kernels/primitives/select.js';
import type { DeviceBuffer } from '../../runtime/buffer.js';
import type { Job, Steps } from '../../runtime/job.js';

export type Vector = DeviceBuffer<DType>;
type Formula = (...terms: Term[]) => Piece;

export function computed(job: Job, inputs: readonly Vector[], formula: Formula): Vector {
  return compute(job, [inputs[0].length], inputs.map(inOrder), formula);
}

/** `out` may be an input too. */
export function store(job: Job, out: Vector, inputs: readonly Vector[], formula: Formula): void {
  const { domain, formulas } = trace(job, [out.length], inputs.map(inOrder), (...terms) => [formula(...terms)]);
  sweep(job, domain, [{ buffer: out, strides: [1], formula: formulas[0] }]);
}

/** The sum of a real formula. */
export function* total(job: Job, inputs: readonly Vector[], formula: Formula): Steps<number> {
  const { domain, formulas } = trace(job, [inputs[0].length], inputs.map(inOrder), (...terms) => [formula(...terms)]);
  const out = job.alloc(realOf(inputs[0].type), 1);
  sweep(job, domain, [], { monoid: 'sum', formulas, rows: 1, out });
  return (yield* job.read(out))[0];
}

/** The first position whose flag is set, or −1. */
export function* firstSet(job: Job, flags: DeviceBuffer): Steps<number> {
  const found = yield* selectNonzero(job, flags);
  return found.count === 0 ? -1 : yield* job.readInt(positionsOf(job, found), 0);
}

/** An element, for a message. */
export function* shownAt(job: Job, values: Vector, index: number): Steps<string> {
  return showScalar(scalarAt(yield* job.read(values, index, 1), values.type, 0));
}

/** A buffer's elements on the host, to be read before the job ends. */
export function* onHost(job: Job, list: DeviceBuffer<'i32'>): Steps<Int32Array> {
  return job.device.view?.(list, 'read') ?? (yield* job.read(list));
}
