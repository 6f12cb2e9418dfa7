/** Making dense arrays. */
import type { CreateOptions, Nested } from '../arrays/input.js';
import { checkArgumentCount } from '../core/options.js';
import type { Scalar } from '../core/scalar.js';
import type { Shape } from '../core/shape.js';
import { denseFrom, denseFull } from '../ops/create-dense.js';
import * as generate from '../ops/elementwise/generate.js';
import type { NormalOptions, UniformOptions } from '../ops/elementwise/generate.js';
import { borrowBuffer, type GpuBuffer, type GpuBufferOptions } from '../ops/gpu-buffer.js';
import { placed } from '../ops/place.js';
import { concatDense, type JoinOptions, withNewAxis } from '../ops/structure/join.js';
import './arrays.js'; // The door needs the classes.
import type { DenseArray } from './arrays.js';
import { call, takes } from './call.js';
import { openAll } from './operands.js';
import { CREATE } from './option-names.js';

export type { GpuBuffer, GpuBufferOptions };

/** A copy of nested lists, or of a flat list in row-major order with its `shape`. Flat complex data is interleaved. */
export function from(data: Nested, options?: CreateOptions & { readonly shape?: Shape }): DenseArray {
  return call('dense.from', arguments, takes(1, ['shape', ...CREATE]), ({ operation }) =>
    denseFrom(operation, data, options),
  );
}

export function full(shape: Shape, value: Scalar, options?: CreateOptions): DenseArray {
  return call('dense.full', arguments, takes(2, CREATE), ({ operation }) =>
    denseFull(operation, shape, value, options),
  );
}

export function zeros(shape: Shape, options?: CreateOptions): DenseArray {
  return call('dense.zeros', arguments, takes(1, CREATE), ({ operation }) => denseFull(operation, shape, 0, options));
}

export function ones(shape: Shape, options?: CreateOptions): DenseArray {
  return call('dense.ones', arguments, takes(1, CREATE), ({ operation }) => denseFull(operation, shape, 1, options));
}

/** Random numbers in [low, high), made on the device. A seed gives the same numbers on every device. */
export function uniform(shape: Shape, options?: UniformOptions): DenseArray {
  return call('dense.uniform', arguments, takes(1, ['low', 'high', 'seed', ...CREATE]), ({ operation }) =>
    generate.uniform(operation, shape, options),
  );
}

/** Normally distributed random numbers, made on the device. Each part of a complex number is drawn by itself. */
export function normal(shape: Shape, options?: NormalOptions): DenseArray {
  return call('dense.normal', arguments, takes(1, ['mean', 'std', 'seed', ...CREATE]), ({ operation }) =>
    generate.normal(operation, shape, options),
  );
}

/** 0, 1, 2, … below `stop`. */
export function arange(stop: number, options?: CreateOptions): DenseArray;
/** start, start + step, … up to but not including `stop`. */
export function arange(start: number, stop: number, options?: CreateOptions): DenseArray;
export function arange(start: number, stop: number, step: number, options?: CreateOptions): DenseArray;
export function arange(...args: (number | CreateOptions | undefined)[]): DenseArray {
  const last = args.at(-1);
  const hasOptions = args.length > 1 && (typeof last === 'object' || last === undefined);
  const [first, ...rest] = hasOptions ? args.slice(0, -1) : args;
  const options = hasOptions ? last : undefined;
  const range = rest.length === 0 ? [0, first, 1] : [first, ...rest, 1];
  checkArgumentCount('dense.arange', [first, ...rest], 3);
  return call('dense.arange', [options], takes(0, CREATE), ({ operation }) =>
    generate.arange(operation, range, options),
  );
}

/** Arrays laid end to end along an axis: by default the first. */
export function concat(arrays: readonly DenseArray[], options?: Omit<JoinOptions, 'format'>): DenseArray {
  return call('dense.concat', arguments, takes(1, ['axis', ...CREATE]), (open) =>
    concatDense(
      open.operation,
      openAll(open, arrays, (one) => placed(open.operation, open.dense(one), options)),
      options,
    ),
  );
}

/** Arrays of one shape, along a new axis: by default the first. */
export function stack(arrays: readonly DenseArray[], options?: Omit<JoinOptions, 'format'>): DenseArray {
  return call('dense.stack', arguments, takes(1, ['axis', ...CREATE]), (open) => {
    const layers = withNewAxis(
      open.operation,
      openAll(open, arrays, (one) => placed(open.operation, open.dense(one), options)),
      options?.axis,
    );
    return concatDense(open.operation, layers, options);
  });
}

/**
 * A row-major array over the start of a `GPUBuffer`, with no copy. The buffer needs the usages `STORAGE`, `COPY_SRC`
 * and `COPY_DST`, and stays yours: destroy it after the array's last use.
 */
export function fromGpuBuffer(buffer: GpuBuffer, options: GpuBufferOptions): DenseArray {
  return call('dense.fromGpuBuffer', arguments, takes(1, ['device', 'shape', 'dtype']), ({ operation }) =>
    borrowBuffer(operation, buffer, options),
  );
}
