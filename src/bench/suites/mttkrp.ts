/** A sparse 3-way tensor times two dense matrices, `ijk,jr,kr->ir`: the step that CP decomposition spends its time in. */
import type { DenseArray } from '../../api/arrays.js';
import * as sparse from '../../api/sparse.js';
import { einsum } from '../../api/tensors.js';
import { type DType, epsilonOf } from '../../core/dtype.js';
import type { Shape } from '../../core/shape.js';
import type { Bench, PeerTrial } from '../bench.js';
import { bytesIn, uncached } from '../buffers.js';
import { checkClose } from '../check.js';
import type { Suite } from '../suite.js';

const SUBSCRIPTS = 'ijk,jr,kr->ir';
const RANK = 16;

/** From a Khatri-Rao product that is smaller than the tensor, and so favours unfolding, to one that could not be held. */
const SHAPES: Record<string, Shape> = {
  crowded: [4000, 500, 500],
  cube: [2000, 2000, 2000],
  wide: [100_000, 100_000, 100_000],
};

async function measure(bench: Bench, workload: string, shape: Shape, dtype: DType): Promise<void> {
  const nnz = Math.ceil(bench.pick(5e7, 2e6) * bench.options.scale);
  const tensor = await sparse.random(shape, { nnz, dtype, device: bench.device }).ready();
  const [B, C] = [1, 2].map((axis) => bench.random([shape[axis], RANK], dtype, axis));
  const run = (): DenseArray => einsum(SUBSCRIPTS, tensor, B, C) as DenseArray;
  const first = (await bench.time(() => einsum(SUBSCRIPTS, uncached(tensor), B, C), { budget: 0 })).median;
  const [time, ours] = [await bench.time(run), await run().ready()];

  // The last column is two products of the tensor with vectors, which other kernels compute.
  const tolerance = { rtol: Math.sqrt(epsilonOf(dtype)) };
  const [column, b, c] = [ours, B, C].map((matrix) => matrix.slice(null, RANK - 1));
  const check = await checkClose(column, einsum('ijk,j,k->i', tensor, b, c) as DenseArray, tolerance);
  const scipy: PeerTrial = async () => {
    const reply = await bench.python.call('mttkrp', 'with_scipy', { tensor, B, C });
    return { time: reply.time, check: await checkClose(reply.result, ours, tolerance) };
  };
  bench.report(
    { workload, dtype, shape, entries: nnz },
    {
      ...{ variant: 'einsum', time, check, phases: { 'first call': first }, details: { first: Math.round(first) } },
      ...{ bytes: bytesIn(tensor, B, C, ours), flops: 3 * nnz * RANK },
      peers: await bench.peers({ SciPy: bench.onCpu && scipy }),
    },
  );
}

export const suite: Suite = {
  summary: 'a sparse tensor times two matrices by einsum, beside unfolding and multiplying in SciPy',
  async run(bench) {
    for (const dtype of bench.dtypes(bench.device.defaultDType)) {
      for (const [name, shape] of Object.entries(SHAPES))
        if (bench.wants(name)) await bench.attempt(name, () => measure(bench, name, shape, dtype));
    }
  },
};
