/**
 * Running sums along the middle axis of [outer, length, inner]. The axis is cut into chunks. Their totals are a shorter
 * array, whose running sums say where each chunk starts.
 */
import {
  cast,
  choose,
  constant,
  type Expr,
  forRange,
  input,
  int,
  kernel,
  memo,
  output,
  refuseOverflow,
  struct,
  type Value,
  variable,
} from '../../compiler/language.js';
import { checkedAdd } from '../../compiler/math/integer.js';
import { doubled } from '../../compiler/math/sum.js';
import { computeOf, type DType } from '../../core/dtype.js';
import type { DeviceBuffer } from '../../runtime/buffer.js';
import type { Job } from '../../runtime/job.js';

/** Terms an item: many where a CPU reads them in order, and otherwise few, so that neighbouring items share lines. */
const CHUNK = { inOrder: 4096, strided: 32 };

/** `total` writes each chunk's total. `run` writes the running sums of a lone chunk, and `runOn` those of one of many. */
type Pass = 'total' | 'run' | 'runOn';

const chunkKernel = memo((pass: Pass, from: DType, sum: DType, to: DType, isWhole: boolean) => {
  const sizes = struct({ length: int, inner: int, chunk: int, chunks: int });
  const params = { sizes, terms: input(from), earlier: input(sum), out: output(to) };
  return kernel('runningSums', params, ({ sizes: { length, inner, chunk, chunks }, terms, earlier, out }, item) => {
    const line = item.div(inner);
    const [outer, part] = [line.div(chunks), line.rem(chunks)];
    const [begin, running] = [part.mul(chunk), variable<Value>(constant(sum, 0))];
    const first = outer.mul(length).add(begin).mul(inner).add(item.rem(inner));
    const before =
      pass === 'runOn' ? choose(part.gt(0), () => earlier.at(item.sub(inner)), constant(sum, 0)) : undefined;
    forRange(0, length.sub(begin).min(chunk), (k) => {
      const at = first.add(k.mul(inner));
      running.set(checkedAdd(running, cast(terms.at(at), sum)));
      const value = before ? checkedAdd(before, running) : running.get();
      if (isWhole && sum === 'f64')
        refuseOverflow(
          (value as Expr)
            .abs()
            .max((running.get() as Expr).abs())
            .gt(Number.MAX_SAFE_INTEGER),
        );
      if (pass !== 'total') out.store(at, cast(value, to));
    });
    if (pass === 'total') out.store(item, running);
  });
});

/** out[o, k, i] = Σ terms[o, j, i] over j ≤ k, in `dtype`. With `isWhole`, a sum that f64 might round is refused. */
export function runningSums(
  job: Job,
  terms: DeviceBuffer<DType>,
  [outer, length, inner]: readonly number[],
  dtype: DType,
  isWhole: boolean,
): DeviceBuffer<DType> {
  const out = job.alloc(dtype, terms.length);
  if (out.length === 0) return out;
  const sum = job.capabilities.f64 ? doubled(computeOf(dtype)) : computeOf(dtype);
  const chunk = job.onGpu || inner > 1 ? CHUNK.strided : CHUNK.inOrder;
  const chunks = Math.ceil(length / chunk);
  const items = outer * chunks * inner;
  const run = (pass: Pass, target: DeviceBuffer<DType>, earlier?: DeviceBuffer<DType>): DeviceBuffer<DType> => {
    const args = { sizes: { length, inner, chunk, chunks }, terms, earlier, out: target };
    job.run(chunkKernel(pass, terms.type, sum, target.type, isWhole), items, args, terms.length);
    return target;
  };
  if (chunks === 1) return run('run', out);
  const totals = run('total', job.alloc(sum, items));
  return run('runOn', out, runningSums(job, totals, [outer, chunks, inner], sum, isWhole));
}
