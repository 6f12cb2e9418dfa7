/** The sum of P arrays: by each algorithm and in two formats, then over P and over threads. */
import type { SparseArray } from '../../api/arrays.js';
import * as sparse from '../../api/sparse.js';
import { merge, type MergeOptions } from '../../api/tensors.js';
import type { Format } from '../../arrays/format.js';
import { type DType, epsilonOf } from '../../core/dtype.js';
import { sequence, type Shape, sizeOf } from '../../core/shape.js';
import { cpu, type CpuDevice } from '../../devices/cpu/device.js';
import type { Bench, PeerTrial } from '../bench.js';
import { backendOf, bytesIn } from '../buffers.js';
import { type Check, checkClose, checkThat } from '../check.js';
import type { PythonTrial } from '../peers/python.js';
import type { PeerResult } from '../results.js';
import type { Suite } from '../suite.js';

const INPUTS = 8;
const SWEPT_INPUTS = [2, 4, 16, 64];
const SWEPT_THREADS = [1, 2, 4, 8, 16];
/** `serial` is slow, so it is timed only up to this many entries, or where the others have one thread too. */
const MOST_SERIAL = { cpu: 2 ** 20, gpu: 2 ** 16 };

/** On a GPU a small merge is bound by the host's JavaScript, which takes some thousands of calls to be optimised. */
const WARM_UP = { entries: 1e7, budgets: 50 };

interface Case {
  readonly shape: Shape;
  /** Of each input. */
  readonly entries: number;
  /** Whether nine tenths of them are in the first row. */
  readonly skewed?: boolean;
}

function casesOf(bench: Bench): Record<'small' | 'large' | 'skewed' | 'tensor', Case> {
  const { scale } = bench.options;
  const [entries, rows] = [bench.pick(1e7, 1e6), 1e6].map(
    (size) => Math.ceil(size * scale) + Number(size * scale < 10),
  );
  return {
    small: { shape: [10_000, 10_000], entries: Math.ceil(1e5 * scale) },
    large: { shape: [rows, 1e6], entries },
    // The long row must have room for its entries, and to spare.
    skewed: { shape: [rows, Math.min(100 * entries, 2e9)], entries, skewed: true },
    tensor: { shape: [2000, 2000, 2000], entries },
  };
}

function inputsOf({ device }: Bench, { shape, entries, skewed }: Case, count: number, dtype: DType): SparseArray[] {
  const random = (size: Shape, nnz: number, seed: number): SparseArray =>
    sparse.random(size, { nnz, seed, dtype, device });
  return sequence(count).map((seed) =>
    device.scope(() => {
      if (!skewed) return random(shape, entries, seed);
      const long = Math.floor(0.9 * entries);
      return sparse.concat([random([1, shape[1]], long, seed), random([shape[0] - 1, shape[1]], entries - long, seed)]);
    }),
  );
}

/** A + B + …, by the two-way merge of elementwise arithmetic, which rounds in the same order. */
function expectedOf(arrays: readonly SparseArray[]): Promise<SparseArray> {
  return arrays[0].device.scope(() => arrays.reduce((sum, array) => sum.add(array))).ready();
}

async function checkSame(actual: SparseArray, expected: SparseArray): Promise<Check> {
  const differing = await actual.ne(expected).countNonzero().read();
  return checkThat(actual.nnz === expected.nnz && differing.item() === 0, 'it is not the sum of the inputs');
}

/** Peers take a tensor unfolded to a matrix, which is their best case. The unfolding is not timed. */
function peersOn(bench: Bench, arrays: readonly SparseArray[], expected: SparseArray): Promise<PeerResult[]> {
  const [rows, ...rest] = expected.shape;
  const unfolded = (array: SparseArray): SparseArray => array.reshape([rows, sizeOf(rest)]);
  const python =
    (name: string): PeerTrial =>
    async () => {
      const reply = await bench.python.call<PythonTrial & { nnz: number }>('merge', name, {
        arrays: arrays.map(unfolded),
      });
      if (reply.nnz !== expected.nnz)
        return { time: reply.time, check: checkThat(false, `it has ${reply.nnz} entries`) };
      const rtol = Math.sqrt(epsilonOf(expected.dtype));
      return { time: reply.time, check: await checkClose(reply.result, unfolded(expected).sum({ axis: 1 }), { rtol }) };
    };
  return bench.peers({
    SciPy: bench.onCpu && python('with_scipy'),
    GraphBLAS: bench.onCpu && python('with_graphblas'),
    CuPy: bench.onCuda && python('with_cupy'),
    PyTorch: bench.onCuda && python('with_torch'),
  });
}

/** Reports each algorithm on each format of the inputs, beside the peers. */
async function measure(
  bench: Bench,
  workload: string,
  inputs: readonly SparseArray[],
  formats: readonly Format[],
  withPeers = true,
): Promise<void> {
  const expected = await expectedOf(inputs);
  const { dtype, shape } = expected;
  const entries = inputs.reduce((sum, { nnz }) => sum + nnz, 0);
  const peers = withPeers ? await peersOn(bench, inputs, expected) : [];
  const algorithms: MergeOptions['algorithm'][] = ['levels', 'sort'];
  const { schedule, workers } = backendOf(expected).capabilities;
  if (entries <= MOST_SERIAL[schedule] || (bench.onCpu && workers === 1)) algorithms.push('serial');
  for (const format of formats) {
    await bench.attempt(`${workload} ${format}`, async () => {
      const arrays = await Promise.all(inputs.map((array) => array.asFormat(format).ready()));
      // Under a dense root, `auto` is `levels`.
      for (const algorithm of format === 'csr' ? algorithms : (['auto', ...algorithms] as const)) {
        const run = (): SparseArray => merge(arrays, { algorithm });
        const isHostBound = !bench.onCpu && entries < WARM_UP.entries && algorithm !== 'sort' && algorithm !== 'serial';
        if (isHostBound) await bench.time(run, { budget: WARM_UP.budgets * bench.budget });
        using merged = await run().ready();
        const extra = await bench.peakBytes(run);
        const time = await bench.time(run, { warmUp: false, samples: algorithm === 'serial' ? 1 : 3 });
        const bytes = bytesIn(...arrays, merged);
        const memory = { peak: bytesIn(...arrays) + extra, operands: bytes };
        const check = await checkSame(merged, expected);
        bench.report(
          { workload, dtype, entries, shape },
          { variant: `${algorithm} ${format}`, time, check, bytes, memory, peers },
        );
      }
    });
  }
}

async function measureAll(bench: Bench, dtype: DType): Promise<void> {
  const cases = casesOf(bench);
  for (const [name, one] of Object.entries(cases)) {
    if (!bench.wants(name)) continue;
    const formats: Format[] = one.shape.length === 2 ? ['csr', 'dcsr'] : ['csf'];
    await bench.attempt(name, () => measure(bench, name, inputsOf(bench, one, INPUTS, dtype), formats));
  }
  for (const count of bench.wants('inputs') ? SWEPT_INPUTS : []) {
    const name = `small, ${count} inputs`;
    await bench.attempt(name, () => measure(bench, name, inputsOf(bench, cases.small, count, dtype), ['csr']));
  }
  if (!bench.onCpu || !bench.wants('threads')) return;
  const { tier } = bench.device as CpuDevice;
  const inputs = inputsOf(bench, cases.large, INPUTS, dtype);
  for (const threads of SWEPT_THREADS.filter((count) => count <= bench.device.capabilities.workers)) {
    const name = `large, ${threads} ${threads === 1 ? 'thread' : 'threads'}`;
    const moved = inputs.map((array) => array.to(cpu({ threads, tier })));
    await bench.attempt(name, () => measure(bench, name, moved, ['csr'], false));
  }
}

export const suite: Suite = {
  summary: 'sums of many sparse arrays by each algorithm, beside SciPy, GraphBLAS, CuPy and PyTorch',
  async run(bench) {
    for (const dtype of bench.dtypes(bench.device.defaultDType)) await measureAll(bench, dtype);
  },
};
