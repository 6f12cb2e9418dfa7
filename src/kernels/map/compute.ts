/** Formulas written in place, for algorithms: `compute(job, [n], [x, y], (a, b) => a.mul(b))`. */
import type { DType } from '../../core/dtype.js';
import { Trie } from '../../core/memo.js';
import type { Shape } from '../../core/shape.js';
import type { DeviceBuffer } from '../../runtime/buffer.js';
import type { Job } from '../../runtime/job.js';
import { checked, type Formula, type TypedScalar } from './formula.js';
import { tabulate } from './sweep.js';
import { type Piece, type Term, Tracer } from './term.js';
import type { Domain, WalkOperand } from './walk.js';

/** A buffer's elements along a domain's only axis. With no buffer, the positions 0, 1, 2, …. */
export function inOrder(buffer?: DeviceBuffer): WalkOperand {
  return { buffer, strides: [1] };
}

type Build = (...terms: Term[]) => Piece | readonly Piece[];

interface Traced {
  readonly formulas: Formula[];
  readonly scalars: readonly TypedScalar[];
}

const kept = new WeakMap<Build, Trie<Traced>>();

/** Marks a long function that depends on nothing but its terms, so that it is traced only once for their dtypes. */
export function tracedOnce<B extends Build>(build: B): B {
  kept.set(build, new Trie());
  return build;
}

const dtypeOf = ({ buffer }: WalkOperand): DType => (buffer?.type ?? 'i32') as DType;

function traceAfresh(job: Job, dtypes: readonly DType[], build: Build): Traced {
  const tracer = new Tracer(job.operation, job.device.defaultDType);
  const built = build(...dtypes.map((dtype, slot) => tracer.operand(slot, dtype)));
  const formulas = (Array.isArray(built) ? built : [built]).map((piece) => tracer.formulaOf(piece));
  return { formulas, scalars: tracer.scalars };
}

/** The formulas of a function whose operands have these dtypes. */
export function traceTypes(job: Job, dtypes: readonly DType[], build: Build): Traced {
  let place = kept.get(build)?.at(job.device.defaultDType);
  for (const dtype of dtypes) place = place?.at(dtype);
  return place ? (place.value ??= traceAfresh(job, dtypes, build)) : traceAfresh(job, dtypes, build);
}

export function trace(
  job: Job,
  shape: Shape,
  operands: readonly WalkOperand[],
  build: Build,
): { domain: Domain; formulas: Formula[] } {
  const { formulas, scalars } = traceTypes(job, operands.map(dtypeOf), build);
  return { domain: { shape, operands, scalars }, formulas };
}

/** The values of a function of the operands, row-major. `T` is the dtype that the caller knows it to have. Integers wrap. */
export function compute<T extends DType = DType>(
  job: Job,
  shape: Shape,
  operands: readonly WalkOperand[],
  build: (...terms: Term[]) => Piece,
): DeviceBuffer<T> {
  const { domain, formulas } = trace(job, shape, operands, build);
  return tabulate(job, domain, formulas[0]) as DeviceBuffer<T>;
}

/** As `compute`, for users' values: an integer that overflows is refused. */
export function computeChecked(
  job: Job,
  shape: Shape,
  operands: readonly WalkOperand[],
  build: (...terms: Term[]) => Piece,
): DeviceBuffer<DType> {
  const { domain, formulas } = trace(job, shape, operands, build);
  return tabulate(job, domain, checked(formulas[0]));
}
