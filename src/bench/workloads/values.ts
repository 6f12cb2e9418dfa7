import { call, type DenseArray } from '../../api/arrays.js';
import { makeDense } from '../../arrays/array.js';
import { cast, kernel, memo, output } from '../../compiler/language.js';
import type { DType } from '../../core/dtype.js';
import { type Shape, sizeOf } from '../../core/shape.js';
import { generator, keyOf, unitFrom } from '../../kernels/random/philox.js';
import type { Backend } from '../../runtime/backend.js';

const fillValues = memo((dtype: DType) =>
  kernel('randomValues', { draw: generator, out: output(dtype) }, ({ draw, out }, at) => {
    const [high, low] = draw(at);
    out.store(at, cast(unitFrom(dtype === 'f64' ? 'f64' : 'f32', high, low).add(0.5), dtype));
  }),
);

export function randomValues(device: Backend, shape: Shape, dtype: DType, seed: number): DenseArray {
  return call('bench', ({ operation }) =>
    makeDense(operation, { device, dtype, shape }, (job) => {
      const out = job.alloc(dtype, sizeOf(shape));
      job.run(fillValues(dtype), out.length, { draw: keyOf(seed), out }, 8 * out.length);
      return out;
    }),
  );
}
