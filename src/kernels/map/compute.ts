/** Formulas written in place, for algorithms: `compute(job, [n], [x, y], (a, b) => a.mul(b))`. */
import type { DType } from '../../core/dtype.js';
import type { Shape } from '../../core/shape.js';
import type { DeviceBuffer } from '../../runtime/buffer.js';
import type { Job } from '../../runtime/job.js';
import type { Formula } from './formula.js';
import { tabulate } from './sweep.js';
import { type Piece, type Term, Tracer } from './term.js';
import type { Domain, Operand } from './walk.js';

/** A buffer's elements along a domain's only axis. With no buffer, the positions 0, 1, 2, …. */
export function inOrder(buffer?: DeviceBuffer): Operand {
  return { buffer, strides: [1] };
}

export function trace(
  job: Job,
  shape: Shape,
  operands: readonly Operand[],
  build: (...terms: Term[]) => readonly Piece[],
): { domain: Domain; formulas: Formula[] } {
  const tracer = new Tracer(job.operation, job.device.defaultDType);
  const terms = operands.map(({ buffer }, slot) => tracer.operand(slot, (buffer?.type ?? 'i32') as DType));
  const formulas = build(...terms).map((piece) => tracer.formulaOf(piece));
  return { domain: { shape, operands, scalars: tracer.scalars }, formulas };
}

/** The values of a function of the operands, row-major. `T` is the dtype that the caller knows it to have. */
export function compute<T extends DType = DType>(
  job: Job,
  shape: Shape,
  operands: readonly Operand[],
  build: (...terms: Term[]) => Piece,
): DeviceBuffer<T> {
  const { domain, formulas } = trace(job, shape, operands, (...terms) => [build(...terms)]);
  return tabulate(job, domain, formulas[0]) as DeviceBuffer<T>;
}
