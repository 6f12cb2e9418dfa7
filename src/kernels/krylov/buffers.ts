/** Arithmetic on whole buffers, for a job's body. */
import type { DType } from '../../core/dtype.js';
import { scalarAt, showScalar } from '../../core/scalar.js';
import type { DeviceBuffer } from '../../runtime/buffer.js';
import type { Job, Steps } from '../../runtime/job.js';
import { compute, inOrder, trace } from '../map/compute.js';
import { sweep } from '../map/sweep.js';
import type { Piece, Term } from '../map/term.js';
import type { WalkOperand } from '../map/walk.js';
import { positionsOf, selectNonzero } from '../primitives/select.js';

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

/** One element of a buffer, as an operand at every position. */
export function elementOf(buffer: Vector, offset: number): WalkOperand & { buffer: Vector; offset: number } {
  return { buffer, offset, strides: [0] };
}

/** Stores the first formula in `out`, and the sum of the second in an element. Nothing is read back. */
export function storeAndSum(
  job: Job,
  out: Vector,
  { buffer, offset }: { buffer: Vector; offset: number },
  operands: readonly WalkOperand[],
  build: (...terms: Term[]) => [stored: Term, summed: Term],
): void {
  const { domain, formulas } = trace(job, [out.length], operands, build);
  const totals = { monoid: 'sum', formulas: formulas.slice(1), rows: 1, out: buffer, offset } as const;
  sweep(job, domain, [{ buffer: out, strides: [1], formula: formulas[0] }], totals);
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
