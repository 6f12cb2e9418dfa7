/** An elementwise operation once it has been traced and checked, and before any work. */
import type { Tensor } from '../../arrays/array.js';
import { computeOnHost } from '../../arrays/host.js';
import { hostArray } from '../../core/dtype.js';
import { ArgumentError, LimitError } from '../../core/errors.js';
import { type Scalar, scalarAt, setScalar } from '../../core/scalar.js';
import { broadcastShapes, sameList, type Shape } from '../../core/shape.js';
import { checked, type Formula, partsIn, type TypedScalar } from '../../kernels/map/formula.js';
import { sweep } from '../../kernels/map/sweep.js';
import { type Piece, Tracer } from '../../kernels/map/term.js';
import type { Backend } from '../../runtime/backend.js';
import { checkSupported } from '../../runtime/job.js';
import { commonDevice } from '../checks.js';

export type Input = Tensor | Scalar;

/** Given a term for each array and each scalar as it is. `P` is what the caller knows them to be. */
export type Build<P extends Piece[] = never[], R = Piece> = (...pieces: P) => R;

export interface Expression<T extends Tensor = Tensor> {
  readonly operation: string;
  readonly device: Backend;
  /** The shape that the arrays broadcast to. */
  readonly shape: Shape;
  /** The formulas' operands. */
  readonly arrays: readonly T[];
  readonly formulas: readonly Formula[];
  readonly scalars: readonly TypedScalar[];
}

const MOST_ARRAYS = 32;

export function isArray<T extends Tensor>(input: T | Scalar): input is T {
  return typeof input === 'object' && (input as Partial<Tensor>).data !== undefined;
}

const shapeOf = (array: Tensor): Shape => array.shape;

export function express<T extends Tensor, P extends Piece[]>(
  operation: string,
  inputs: readonly (T | Scalar)[],
  build: Build<P, readonly Piece[]>,
): Expression<T> {
  const arrays = inputs.filter(isArray);
  if (arrays.length === 0) throw new ArgumentError(`${operation}: at least one operand must be an array.`);
  if (arrays.length > MOST_ARRAYS) {
    throw new LimitError(`${operation}: takes at most ${MOST_ARRAYS} arrays, not ${arrays.length}. Split the call.`);
  }
  const first = arrays[0];
  const { device } = first;
  let agree = true;
  for (let k = 1; k < arrays.length; k++) {
    if (arrays[k].device !== device) commonDevice(operation, first, arrays[k]);
    agree &&= sameList(arrays[k].shape, first.shape);
  }
  const shape = agree ? first.shape : broadcastShapes(operation, arrays.map(shapeOf));
  const tracer = new Tracer(operation, device.defaultDType);
  let slot = 0;
  const pieces = inputs.map((input) => (isArray(input) ? tracer.operand(slot++, input.dtype) : input));
  const formulas = build(...(pieces as P)).map((piece) => checked(tracer.formulaOf(piece)));
  if (!device.capabilities.f64) for (const { dtype } of partsIn(formulas)) checkSupported(operation, device, dtype);
  return { operation, device, shape, arrays, formulas, scalars: tracer.scalars };
}

/** For each formula, the numbers that it was last evaluated at. In a loop, the fills seldom change. */
const lastValues = new Map<Formula, { values: readonly Scalar[]; scalars: readonly TypedScalar[]; value: Scalar }>();

/** The first formula where the arrays have these values. */
export function valueAt(expression: Expression, values: readonly Scalar[]): Scalar {
  const { formulas, scalars } = expression;
  const last = lastValues.get(formulas[0]);
  const isKnown =
    last?.values.length === values.length &&
    last.scalars.length === scalars.length &&
    values.every((value, k) => Object.is(value, last.values[k])) &&
    scalars.every(({ value }, k) => Object.is(value, last.scalars[k].value));
  if (isKnown) return last.value;
  const value = computeAt(expression, values);
  lastValues.set(formulas[0], { values, scalars, value });
  return value;
}

/** The CPU runs the code that the device does, so the two agree. */
function computeAt({ operation, arrays, formulas: [formula], scalars }: Expression, values: readonly Scalar[]): Scalar {
  const result = hostArray(formula.dtype, 1);
  computeOnHost(operation, (job) => {
    const operands = arrays.map(({ dtype }, k) => {
      const data = hostArray(dtype, 1);
      setScalar(data, dtype, 0, values[k]);
      return { buffer: job.adopt(dtype, data), strides: [] };
    });
    sweep(job, { shape: [], operands, scalars }, [{ formula, buffer: job.adopt(formula.dtype, result), strides: [] }]);
  });
  return asFill(scalarAt(result, formula.dtype, 0));
}

/** An implicit zero has no sign, so that a negated matrix does not read as full of −0. */
function asFill(value: Scalar): Scalar {
  if (typeof value === 'object') return { re: value.re + 0, im: value.im + 0 };
  return typeof value === 'number' ? value + 0 : value;
}
