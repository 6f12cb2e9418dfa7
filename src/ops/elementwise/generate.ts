/** Dense arrays that are computed on the device from a few numbers. */
import { type Dense, makeDense } from '../../arrays/array.js';
import { type CreateOptions, deviceOf, dtypeOf } from '../../arrays/input.js';
import { computeOf, type DType, epsilonOf, partsOf, realOf } from '../../core/dtype.js';
import { ArgumentError, DTypeError } from '../../core/errors.js';
import { checkEntries } from '../../core/limits.js';
import { checkFinite, checkInteger } from '../../core/options.js';
import { toScalar } from '../../core/scalar.js';
import { checkShape, sizeOf } from '../../core/shape.js';
import { compute, inOrder } from '../../kernels/map/compute.js';
import { type Distribution, generate } from '../../kernels/random/generate.js';
import { keyOf } from '../../kernels/random/philox.js';

export interface RandomOptions extends CreateOptions {
  /** A whole number from 0 to 2⁵³ − 1. Without one, each call gives other numbers. */
  readonly seed?: number;
}

export interface UniformOptions extends RandomOptions {
  /** The least value: by default 0. */
  readonly low?: number;
  /** Every value is below this: by default 1. */
  readonly high?: number;
}

export interface NormalOptions extends RandomOptions {
  /** By default 0. */
  readonly mean?: number;
  /** The standard deviation: by default 1. */
  readonly std?: number;
}

function random(
  operation: string,
  dimensions: unknown,
  options: RandomOptions | undefined,
  describe: (part: DType) => Distribution,
): Dense {
  const device = deviceOf(operation, options);
  const [shape, dtype] = [checkShape(operation, dimensions), dtypeOf(operation, options, device.defaultDType)];
  const part = realOf(dtype);
  if (part === 'bool') throw new DTypeError(`${operation}: cannot make bool. Compare floats, as in x.lt(0.5).`);
  const key = keyOf(options?.seed === undefined ? undefined : checkInteger(operation, 'seed', options.seed));
  const distribution = describe(part);
  checkEntries(operation, sizeOf(shape) * partsOf(dtype), 'numbers');
  return makeDense(operation, { device, dtype, shape }, (job) => {
    const out = job.alloc(dtype, sizeOf(shape));
    generate(job, out.as(part), distribution, key);
    return out;
  });
}

/** The largest number of a float dtype that is below `value`, or with a direction of 1, the least that is not. */
function neighbour(value: number, dtype: DType, direction: -1 | 1): number {
  const round = (number: number): number => toScalar('', number, dtype) as number;
  let found = round(value);
  const isRight = (): boolean => (direction < 0 ? found < value : found >= value);
  for (let step = Math.max((Math.abs(value) * epsilonOf(dtype)) / 4, Number.MIN_VALUE); !isRight(); step *= 2) {
    found = round(value + direction * step);
  }
  return found;
}

export function uniform(operation: string, shape: unknown, options?: UniformOptions): Dense {
  const [low, high] = [
    checkFinite(operation, 'low', options?.low ?? 0),
    checkFinite(operation, 'high', options?.high ?? 1),
  ];
  return random(operation, shape, options, (part) => {
    const [least, most] =
      part === 'i32' ? [Math.ceil(low), Math.ceil(high) - 1] : [neighbour(low, part, 1), neighbour(high, part, -1)];
    const range = `[${low}, ${high})`;
    if (least > most) throw new ArgumentError(`${operation}: no ${part} lies in ${range}. Make high larger than low.`);
    const fits = (value: number, type: DType): boolean =>
      type === 'i32' ? (value | 0) === value : Number.isFinite(toScalar(operation, value, type));
    const span = part === 'i32' ? most - least + 1 : high - least;
    if (
      !fits(least, part) ||
      !(part === 'i32' ? fits(most, part) && span < 2 ** 32 : fits(high, part) && fits(span, computeOf(part)))
    ) {
      throw new ArgumentError(
        `${operation}: the range ${range} is too wide for ${part}. Narrow it, or use a wider dtype.`,
      );
    }
    return { name: 'uniform', shift: least, scale: part === 'i32' ? span | 0 : span, most };
  });
}

export function normal(operation: string, shape: unknown, options?: NormalOptions): Dense {
  const [mean, std] = [
    checkFinite(operation, 'mean', options?.mean ?? 0),
    checkFinite(operation, 'std', options?.std ?? 1, 0),
  ];
  return random(operation, shape, options, (part) => {
    if (part === 'i32') throw new DTypeError(`${operation}: cannot make i32. Make floats, and round them.`);
    return { name: 'normal', shift: mean, scale: std, most: 0 };
  });
}

export function arange(operation: string, range: readonly unknown[], options?: CreateOptions): Dense {
  const device = deviceOf(operation, options);
  const dtype = dtypeOf(operation, options, device.defaultDType);
  const [start, stop, step] = ['start', 'stop', 'step'].map((name, k) => checkFinite(operation, name, range[k]));
  if (step === 0) throw new ArgumentError(`${operation}: step must not be 0.`);
  const length = checkEntries(operation, Math.max(0, Math.ceil((stop - start) / step)), 'elements');
  if (dtype === 'i32' && length > 0)
    for (const end of [start, step, start + (length - 1) * step]) toScalar(operation, end, dtype);
  const working = dtype === 'i32' ? dtype : device.defaultDType;
  return makeDense(operation, { device, dtype, shape: [length] }, (job) =>
    length === 0
      ? job.alloc(dtype, 0)
      : compute(job, [length], [inOrder()], (k) => k.astype(working).mul(step).add(start).astype(dtype)),
  );
}
