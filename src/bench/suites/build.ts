/** Making a matrix from triplets that are on the device, and transposing one. */
import type { DenseArray, SparseArray } from '../../api/arrays.js';
import { Opener } from '../../api/call.js';
import { dot } from '../../api/elementwise.js';
import * as sparse from '../../api/sparse.js';
import { nonzero } from '../../api/structure.js';
import { cooOf } from '../../arrays/convert.js';
import { input, int } from '../../compiler/language.js';
import { epsilonOf } from '../../core/dtype.js';
import { isSorted } from '../../kernels/primitives/runs.js';
import { fetchFrom } from '../../runtime/perform.js';
import type { Bench } from '../bench.js';
import { bufferOf, bytesIn } from '../buffers.js';
import { type Check, checkClose, checkThat } from '../check.js';
import { type Probe, transposePeers, tripletPeers, type Triplets } from '../peers/build.js';
import type { Measurement, PeerResult } from '../results.js';
import type { Suite } from '../suite.js';
import { rmatEdges } from '../workloads/generated.js';
import { positionsBy } from '../workloads/patterns.js';
import { shuffled } from '../workloads/shuffle.js';
import { fileWorkloads, standardWorkloads } from '../workloads/standard.js';

/** Roundings that a long sum may be off by. In f64, one misplaced entry in 10⁸ is far more. */
const ROUNDINGS = 1000;

/** Entries that a file is tiled to for its triplets. Each list is sent to Python, which takes far longer than sorting it. */
const FILE_TRIPLETS = 5e6;

/** A check of any claimed A·x: for a random z, z·(A·x) must be Σ value·z[row]·x[col], which needs no order. */
function probeOf(bench: Bench, { rows, cols, values, shape }: Triplets): Probe {
  const { dtype, device } = values;
  const [z, x] = shape.map((size, seed) => bench.random([size], dtype, seed + 1));
  const expected = device.scope(() => dot(values, z.take(rows).mul(x.take(cols))));
  return { x, check: (y) => checkClose(dot(z, y.to(device)), expected, { rtol: ROUNDINGS * epsilonOf(dtype) }) };
}

async function checkMatrix(bench: Bench, A: SparseArray, { x, check }: Probe): Promise<Check> {
  const record = new Opener('bench').sparse(A);
  const inOrder = await fetchFrom('bench', bench.device, (job) => {
    const { coords, values } = cooOf(job, record);
    return isSorted(job, coords, values.length);
  });
  return inOrder ? check(A.matmul(x)) : checkThat(false, 'its entries are out of order');
}

async function measure(
  bench: Bench,
  variant: string,
  make: () => SparseArray,
  { inputBytes, probe, peers }: { inputBytes: number; probe: Probe; peers: PeerResult[] },
): Promise<Measurement> {
  const [time, peak] = [await bench.time(make), await bench.peakBytes(make)];
  using result = await make().ready();
  const bytes = inputBytes + bytesIn(result);
  const memory = { peak: peak + inputBytes, operands: bytes };
  return { variant, time, check: await checkMatrix(bench, result, probe), bytes, memory, peers };
}

async function measureTriplets(bench: Bench, triplets: Triplets): Promise<Measurement> {
  const probe = probeOf(bench, triplets);
  const [inputBytes, peers] = [
    bytesIn(triplets.rows, triplets.cols, triplets.values),
    await tripletPeers(bench, triplets, probe),
  ];
  return measure(bench, 'triplets', () => sparse.fromTriplets(triplets, { format: 'csr' }), {
    inputBytes,
    probe,
    peers,
  });
}

async function listed(bench: Bench, pattern: SparseArray): Promise<{ A: SparseArray } & Omit<Triplets, 'shape'>> {
  const values = bench.random([pattern.nnz], pattern.dtype);
  const A = await pattern.withValues(values).ready();
  const [rows, cols]: DenseArray[] = await Promise.all(nonzero(A).map((list) => list.ready()));
  return { A, rows, cols, values };
}

const makeShuffled = positionsBy(
  'shuffle',
  { rows: input('i32'), cols: input('i32'), count: int },
  ({ rows, cols, count }, k) => {
    const from = shuffled(k, count);
    return [rows.at(from), cols.at(from)];
  },
);

export const suite: Suite = {
  summary: 'triplets → CSR and the transpose, beside cuSPARSE, PyTorch, MKL, GraphBLAS and SciPy',
  async run(bench) {
    const { device } = bench;
    for (const dtype of bench.wants('edges', 'generated') ? bench.dtypes('f64') : []) {
      await bench.attempt(`edges ${dtype}`, async () => {
        const edges = rmatEdges(device, bench.pick(22, 19), bench.options.scale);
        const values = bench.random(edges.rows.shape, dtype);
        const subject = { workload: 'edges', dtype, entries: values.shape[0], shape: edges.shape };
        bench.report(subject, await measureTriplets(bench, { ...edges, values }));
      });
    }
    await bench.forEachMatrix(standardWorkloads(bench), ['f64'], async (pattern, report) => {
      const { A, rows, cols, values } = await listed(bench, pattern);
      const probe = probeOf(bench, { rows: cols, cols: rows, values, shape: [A.shape[1], A.shape[0]] });
      const peers = await transposePeers(bench, A, probe);
      report(await measure(bench, 'transpose', () => A.T.asFormat('csr'), { inputBytes: bytesIn(A), probe, peers }));
    });
    const generated = standardWorkloads(bench).filter(({ group }) => group === 'generated');
    await bench.forEachMatrix(
      [...generated, ...fileWorkloads(bench, FILE_TRIPLETS)],
      ['f64'],
      async (pattern, report) => {
        const [{ rows, cols, values }, [height, width], count] = [
          await listed(bench, pattern),
          pattern.shape,
          pattern.nnz,
        ];
        const positions = makeShuffled(device, [height, width], count, {
          rows: bufferOf(rows),
          cols: bufferOf(cols),
          count,
        });
        report(await measureTriplets(bench, { ...positions, values }));
      },
    );
  },
};
