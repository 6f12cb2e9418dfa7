/** Measuring SpMV, with a plan and without. */
import type { SparseArray } from '../api/arrays.js';
import { matmul } from '../api/products.js';
import { ArgumentError, LimitError, OutOfMemoryError } from '../core/errors.js';
import { cpu, CpuDevice } from '../devices/cpu/device.js';
import type { Bench } from './bench.js';
import { bytesIn, uncached } from './buffers.js';
import { productChecker } from './check.js';
import { type PlanLayout, UNPLANNED } from './layouts.js';
import { blankResult, type CheckedProduct, spmvPeers } from './peers/spmv.js';
import { fastest, type Measurement, type PeerResult } from './results.js';
import { stencil5 } from './workloads/generated.js';
import { VALUE_KINDS, type Workload } from './workloads/workload.js';

/** GB/s counts the bytes of CSR and the two vectors, so a layout that is smaller than CSR can pass the copy's speed. */
export async function measureUnplanned(bench: Bench, { A, x, check }: CheckedProduct): Promise<Measurement> {
  using out = blankResult(A);
  const time = await bench.time(() => matmul(A, x, { out }));
  return { variant: UNPLANNED, time, check: await check(out), bytes: bytesIn(A, x, await out.ready()) };
}

/** A plan's product and its cost. A layout that refuses this matrix gives a note, and nothing. */
export async function measurePlan(
  bench: Bench,
  { A, x, check }: CheckedProduct,
  options: { layout: PlanLayout; width?: number },
  peers: readonly PeerResult[],
): Promise<Measurement | undefined> {
  try {
    // Planning comes first, so that one plan at a time is held.
    const planning = (await bench.time(() => uncached(A).plan(options), { budget: 0 })).median;
    using plan = await A.plan(options).ready();
    using out = blankResult(A);
    const time = await bench.time(() => plan.apply(x, { out }));
    const { layout, bytes, reason } = plan.describe();
    const peer = fastest(peers);
    const details = {
      layout,
      'plan/CSR': (bytes / bytesIn(A)).toFixed(2),
      'plan/peer': peer && (planning / peer.time.median).toFixed(1),
    };
    const measured = { time, check: await check(out), bytes: bytesIn(A, x, out), peers, details };
    return { variant: options.layout, ...measured, phases: { plan: planning }, reason };
  } catch (error) {
    const refused = [ArgumentError, LimitError, OutOfMemoryError].some((kind) => error instanceof kind);
    if (options.layout === 'auto' || !refused) throw error;
    bench.note(`${options.layout} is left out: ${(error as Error).message}`);
    return undefined;
  }
}

/** A·x for a random x, with its check. */
export async function randomProduct(bench: Bench, A: SparseArray): Promise<CheckedProduct> {
  const x = bench.random([A.shape[1]], A.dtype);
  return { A, x, check: await productChecker(A, x) };
}

/** A grid that is just large enough to be sliced. */
const WARMING_SIDE = 600;

/** Products in a recording, which a GPU replays with no work on the host. */
const RECORDED = 50;

async function measureRecorded(bench: Bench, { A, x, check }: CheckedProduct): Promise<Measurement> {
  using plan = await A.plan().ready();
  using out = blankResult(A);
  using products = bench.device.record(() => {
    for (let k = 0; k < RECORDED; k++) plan.apply(x, { out });
  });
  const { median, ...rest } = await bench.time(() => products.run());
  const time = { ...rest, median: median / RECORDED };
  return { variant: 'auto, recorded', time, check: await check(out), bytes: bytesIn(A, x, out) };
}

/**
 * A product of tens of microseconds is timed in a few dozen calls, which are too few for the engine to optimise the
 * host's part. Timing a small one first does that.
 */
export async function warmHost(bench: Bench): Promise<void> {
  if (!bench.onCuda) return;
  await bench.attempt('warming up', async () => {
    const A = await stencil5(WARMING_SIDE).pattern(bench.device, 1);
    const [plan, x, out] = [A.plan(), bench.random([A.shape[1]], A.dtype), blankResult(A)];
    await bench.time(() => plan.apply(x, { out }));
    await bench.time(() => matmul(A, x, { out }));
  });
}

type Report = (measurement: Measurement) => void;

/** An `auto` plan of the matrix with the values that it really has. The peers are timed on those too. */
async function withOwnValues(bench: Bench, pattern: SparseArray, report: Report, workload: Workload): Promise<void> {
  const own = await workload.ownValues?.(pattern, pattern.dtype);
  if (!own) return;
  const product = await randomProduct(bench, await pattern.withValues(own.values).ready());
  const planned = await measurePlan(bench, product, { layout: 'auto' }, await spmvPeers(bench, product));
  if (planned)
    report({ ...planned, variant: 'auto, own values', details: { ...planned.details, distinct: own.distinct } });
}

/** A workload with random values, which `A` has, and then with its own. */
export async function compareWithPeers(
  bench: Bench,
  A: SparseArray,
  report: Report,
  workload: Workload,
  options?: { withMathjs?: boolean },
): Promise<void> {
  const { values = VALUE_KINDS, layouts = ['auto'] } = bench.options;
  if (values.includes('random')) await withRandomValues(bench, A, report, workload, options);
  if (values.includes('own') && layouts.includes('auto')) await withOwnValues(bench, A, report, workload);
}

/** The user's layouts, or else `auto` and no plan, each beside the peers that it is held to. */
async function withRandomValues(
  bench: Bench,
  A: SparseArray,
  report: Report,
  { group }: Workload,
  options?: { withMathjs?: boolean },
): Promise<void> {
  const product = await randomProduct(bench, A);
  const peers = await spmvPeers(bench, product, options);
  for (const layout of bench.options.layouts ?? ['auto', UNPLANNED]) {
    if (layout !== UNPLANNED) {
      const planned = await measurePlan(bench, product, { layout }, peers);
      if (planned) report(planned);
      if (layout === 'auto' && group === 'own size' && !bench.onCpu)
        report({ ...(await measureRecorded(bench, product)), peers });
      continue;
    }
    // With no plan we take the matrix as it is stored, so the fair peers are those that are handed it so too.
    report({ ...(await measureUnplanned(bench, product)), peers: peers.filter(({ name }) => !name.endsWith('SELL')) });

    const scipy = peers.filter(({ name }) => name === 'SciPy');
    if (scipy.length === 0 || !(bench.device instanceof CpuDevice)) continue;
    const single = cpu({ threads: 1, tier: bench.device.tier });
    const alone = await measureUnplanned(bench, { ...product, A: A.to(single), x: product.x.to(single) });
    report({ ...alone, variant: 'one thread', peers: scipy });
  }
}
