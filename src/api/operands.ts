/** Opening the arguments that several functions and methods take. */
import type { Dense, Sparse, Tensor } from '../arrays/array.js';
import { isList } from '../arrays/input.js';
import { isFloat, realOf } from '../core/dtype.js';
import { ArgumentError } from '../core/errors.js';
import { show } from '../core/show.js';
import type { FunctionName } from '../kernels/map/functions.js';
import { denseFrom } from '../ops/create-dense.js';
import type { OutOptions } from '../ops/elementwise/dense.js';
import type { Build, Input } from '../ops/elementwise/expression.js';
import { applyNamed } from '../ops/elementwise/map.js';
import type { MatmulRequest } from '../ops/products/matmul.js';
import { valuesFor } from '../ops/structure/create.js';
import type { Listed } from '../ops/structure/listed.js';
import type { Backend } from '../runtime/backend.js';
import type { StreamOptions } from '../runtime/device.js';
import type { Later } from '../runtime/perform.js';
import { call, callAsync, type Opener, takes } from './call.js';
import { Handle } from './handle.js';
import { OUT } from './option-names.js';

type WithOut = StreamOptions & { readonly out?: unknown };

export function openOut(open: Opener, options: WithOut | undefined): OutOptions | undefined {
  return options && { stream: options.stream, out: open.out(options.out) };
}

export function openProduct(
  open: Opener,
  options: Omit<MatmulRequest, 'out' | 'mask'> & WithOut & { mask?: unknown },
): MatmulRequest {
  const { alpha, beta, stream, semiring, complement } = options;
  const mask = options.mask === undefined ? undefined : open.array(options.mask, 'mask');
  return { alpha, beta, out: open.out(options.out), stream, semiring, mask, complement };
}

const WITH_OUT = [0, 1, 2, 3].map((count) => takes(count, OUT));

/**
 * Runs a named function of `count` of the arguments, after `self` if it is a method. The caller's signature says what
 * kind of array it gives.
 */
export function callNamed(name: FunctionName, given: ArrayLike<unknown>, count: number, self?: Handle): never {
  return call(name, given, WITH_OUT[count], (open) => {
    const operands = self ? [open.operand(self)] : [];
    for (let k = 0; k < count; k++) operands.push(open.operand(given[k]));
    return applyNamed(name, operands, openOut(open, given[count] as WithOut | undefined));
  }) as never;
}

/** The body of a `ready` method: it waits for the job that makes a handle's content, and throws its error. */
export function ready<H extends Handle>(
  handle: H,
  given: IArguments,
  content: (open: Opener) => { device: Backend; data: Later<unknown> },
): Promise<H> {
  return callAsync('ready', given, takes(0), async (open, task) => {
    const { device, data } = content(open);
    await task.fetch(device, () => void data.value);
    return handle;
  }) as Promise<H>;
}

/** The factors of `scale`. As with a single number, a plain list does not widen a float array. */
export function openFactors(
  open: Opener,
  { device, dtype }: Tensor,
  factors: unknown,
  name: string,
): Dense | undefined {
  if (!isList(factors)) return factors === undefined ? undefined : open.dense(factors, name);
  const isPlain = Array.isArray(factors) && factors.every((factor) => typeof factor === 'number');
  return denseFrom(open.operation, factors, {
    device,
    dtype: isPlain && isFloat(realOf(dtype)) ? realOf(dtype) : undefined,
  });
}

export function checkFunction<F>(operation: string, fn: F): F {
  if (typeof fn === 'function') return fn;
  throw new ArgumentError(`${operation}: expected a function of elements, as in (a) => a.mul(2), not ${show(fn)}.`);
}

/** The arrays and the function of `mapStored`, whose list of other arrays may be left out. */
export function openStored(
  open: Opener,
  self: Tensor,
  first: unknown,
  second: unknown,
): [[Tensor, ...Tensor[]], Build] {
  const [others, fn] = Array.isArray(first) || typeof second === 'function' ? [first, second] : [[], first];
  return [[self, ...openAll(open, others, (other) => open.array(other))], checkFunction(open.operation, fn) as Build];
}

export function openBound(open: Opener, bound: unknown, name: string): Input | undefined {
  return bound === null || bound === undefined ? undefined : open.operand(bound, name);
}

/** New values for the stored entries of `self`. */
export function openValues(open: Opener, self: Sparse, values: unknown): Dense {
  if (values instanceof Handle) return open.dense(values, 'values');
  return valuesFor(open.operation, values, self, self.data.ready ? self.data.value.pattern.nnz : undefined);
}

/** An array, or a plain list. */
export function listed(open: Opener, value: unknown, name: string): Listed {
  return value instanceof Handle || value instanceof Promise ? open.array(value, name) : { kind: 'host', data: value };
}

/** `listed`, for an operation that finds its own operands in an object. */
export function opener(open: Opener): (value: unknown, name: string) => Listed {
  return (value, name) => listed(open, value, name);
}

export function openAll<T>({ operation }: Opener, list: unknown, openOne: (item: unknown) => T): T[] {
  if (Array.isArray(list)) return Array.from(list, (item) => openOne(item));
  throw new ArgumentError(`${operation}: expected a list of arrays, not ${show(list)}.`);
}
