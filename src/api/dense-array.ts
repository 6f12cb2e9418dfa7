import type { TypedArray } from '../arrays/input.js';
import { toTypedArray } from '../ops/inspect.js';
import { type AxisOptions, softmax } from '../ops/reduce/norms.js';
import type { StreamOptions } from '../runtime/device.js';
import { call, callWith, classes } from './call.js';
import { type GpuBuffer, gpuBufferOf } from './gpu-buffer.js';
import { WriteMethods } from './methods/writes.js';
import { AXIS } from './option-names.js';

/** An array that stores every element. It can be written in place, and its views see the change. */
export class DenseArray extends WriteMethods {
  /** @internal */
  get isWritable(): boolean {
    return true;
  }

  /** A row-major copy: f16 as a `Float32Array`, bool as a `Uint8Array`, and complex numbers interleaved. */
  toTypedArray(): TypedArray {
    return call('toTypedArray', (open) => toTypedArray(open.dense(this, 'the array')));
  }

  /** A copy, so that an array of either kind can be asked for its dense form. */
  toDense(options?: StreamOptions): DenseArray {
    return this.astype(this.dtype, options);
  }

  /** The array's own memory on WebGPU, for a renderer to bind. It is valid until the array is disposed. */
  gpuBuffer(): GpuBuffer {
    return gpuBufferOf(this);
  }

  /** eˣ over its sum along the axis, or by default over the whole array. Large values do not overflow. */
  softmax(options?: AxisOptions): DenseArray {
    return callWith('softmax', options, AXIS, (open) => softmax('softmax', open.dense(this, 'the array'), options));
  }
}

classes.dense = DenseArray;
