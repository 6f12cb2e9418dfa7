/** A dense matrix, converted to hybrid ELL+COO on the device and multiplied by ones. */
import type { DenseArray } from '../../api/arrays.js';
import { call, takes } from '../../api/call.js';
import * as dense from '../../api/dense.js';
import * as sparse from '../../api/sparse.js';
import { makeDense } from '../../arrays/array.js';
import { int, kernel, output } from '../../compiler/language.js';
import { epsilonOf } from '../../core/dtype.js';
import { showBytes } from '../../core/show.js';
import type { Backend } from '../../runtime/backend.js';
import type { Bench, PeerTrial } from '../bench.js';
import { type Check, checkClose } from '../check.js';
import { compileTime } from '../phases.js';
import { measurePlan } from '../spmv.js';
import type { Suite } from '../suite.js';
import { scaled } from '../workloads/generated.js';

const SIZES = [10, 1000, 2000, 3000, 4000, 5000, 8000, 10000, 15000];

/** The width that holds every row in ELL, as a share of N; and one that leaves most of each to COO. */
const [WIDE, NARROW] = [0.7, 20];

/** The most of the available memory that a size may take. */
const MEMORY_SHARE = 0.7;

/** Bytes for each of the N² elements: the dense matrix, its CSR, and the widest ELL; and PyTorch's copies of them. */
const BYTES_AN_ELEMENT = { ours: 4 + 8 / 3 + 8 * WIDE, torch: 24 };

const fillThirds = kernel('fillThirds', { size: int, out: output('f32') }, ({ size, out }, at) => {
  const sum = at.div(size).add(at.rem(size));
  out.store(at, sum.rem(3).eq(0).select(sum, 0).to('f32'));
});

/** i + j where (i + j) mod 3 = 0, and zero elsewhere. */
function denseThirds(device: Backend, size: number): DenseArray {
  return call('hybrid', [], takes(0), ({ operation }) =>
    makeDense(operation, { device, dtype: 'f32', shape: [size, size] }, (job) => {
      const out = job.alloc('f32', size * size);
      job.run(fillThirds, out.length, { size, out });
      return out;
    }),
  );
}

/** Each row's sum is an arithmetic series, so the check owes nothing to the conversion. */
function rowSumChecker(size: number): (y: DenseArray) => Promise<Check> {
  const [sums, bounds] = [new Float64Array(size), new Float64Array(size)];
  for (let row = 0; row < size; row++) {
    const [first, last] = [3 * Math.ceil(row / 3), 3 * Math.floor((row + size - 1) / 3)];
    const length = (last - first) / 3 + 1;
    sums[row] = (length * (first + last)) / 2;
    bounds[row] = (length + 2) * epsilonOf('f32') * sums[row];
  }
  return (y) => checkClose(y, dense.from(sums), { bound: dense.from(bounds) });
}

async function measureSize(bench: Bench, size: number): Promise<void> {
  const { device } = bench;
  const check = rowSumChecker(size);
  const torch = (layout: string): PeerTrial =>
    (bench.onCpu || bench.onCuda) &&
    (async () => {
      const trial = await bench.python.call('spmv', 'thirds_with_torch', { size, layout, device: device.name });
      return { time: trial.time, check: await check(trial.result) };
    });
  const peers = await bench.peers({ 'torch COO': torch('coo'), 'torch CSR': torch('csr') });

  const D = denseThirds(device, size);
  const toCsr = (await bench.time(() => sparse.fromDense(D, { format: 'csr' }), { budget: 0, samples: 1 })).median;
  const A = await sparse.fromDense(D, { format: 'csr' }).ready();
  D.dispose();
  const x = dense.ones([size], { dtype: 'f32', device });

  const variants = {
    'hyb 0.7·N': { layout: 'hyb', width: Math.round(WIDE * size) },
    [`hyb ${NARROW}`]: { layout: 'hyb', width: NARROW },
    auto: { layout: 'auto' },
  } as const;
  for (const [variant, options] of Object.entries(variants)) {
    const compile = await compileTime(() => device.scope(() => void A.plan(options).apply(x)));
    const measured = await measurePlan(bench, { A, x, check }, options, peers);
    if (!measured) continue;
    const phases = { convert: toCsr + (measured.phases?.plan ?? 0), compile };
    const subject = { workload: `N = ${size}`, dtype: 'f32', entries: A.nnz, shape: A.shape } as const;
    bench.report(subject, { ...measured, variant, phases });
    // Each plan has a size of its own, so what it leaves in the pool is of no use to the next.
    device.trim();
  }
}

export const suite: Suite = {
  summary: 'dense matrices of ten to 15,000 rows, converted to hybrid ELL+COO on the device, beside PyTorch',

  async run(bench) {
    for (const usualSize of SIZES.filter((size) => bench.wants(String(size), 'generated'))) {
      const size = scaled(usualSize, bench.options.scale, 2);
      const needed = size ** 2 * (bench.options.peers ? BYTES_AN_ELEMENT.torch : BYTES_AN_ELEMENT.ours);
      const available = bench.device.pool.available();
      if (needed <= MEMORY_SHARE * available) {
        await bench.attempt(`N = ${size}`, () => measureSize(bench, size));
      } else {
        const share = `${100 * MEMORY_SHARE}% of the ${showBytes(available)} available`;
        bench.note(`N = ${size} is skipped: it needs about ${showBytes(needed)}, which is more than ${share}.`);
      }
    }
  },
};
