import type { SparseArray } from '../../api/arrays.js';
import { type DType, isComplex } from '../../core/dtype.js';
import { printable } from '../../io/origin.js';
import type { Bench } from '../bench.js';
import { LAYOUT_CHOICES, UNPLANNED } from '../layouts.js';
import { spmvPeers } from '../peers/spmv.js';
import { compileTime } from '../phases.js';
import type { Measurement } from '../results.js';
import { measurePlan, measureUnplanned, randomProduct } from '../spmv.js';
import type { Suite } from '../suite.js';
import { timeOnce } from '../timing.js';
import { matrixFiles, matrixName, readMatrix } from '../workloads/real.js';
import { standardWorkloads } from '../workloads/standard.js';

/** Every layout of one matrix. `convert` is the time to plan it, and the row's own time is its kernel's. */
async function measureLayouts(
  bench: Bench,
  A: SparseArray,
  report: (measurement: Measurement) => void,
  phases: Readonly<Record<string, number>> = {},
): Promise<void> {
  const product = await randomProduct(bench, A);
  const peers = await spmvPeers(bench, product, { withMathjs: true });
  for (const layout of bench.options.layouts ?? LAYOUT_CHOICES) {
    const measure = (): Promise<Measurement | undefined> =>
      layout === UNPLANNED ? measureUnplanned(bench, product) : measurePlan(bench, product, { layout }, peers);
    const compile = await compileTime(measure);
    const measured = await measure();
    if (!measured) continue;
    report({ ...measured, peers, phases: { ...phases, convert: measured.phases?.plan ?? 0, compile } });
    if (layout !== 'auto') continue;
    bench.note(`For ${A.shape.join(' × ')} in ${A.dtype}, auto chose ${measured.details?.layout}: ${measured.reason}`);
  }
}

/** The matrix with its own values if they are real, and otherwise with random ones. */
async function withRealValues(bench: Bench, name: string, A: SparseArray, dtype: DType): Promise<SparseArray> {
  if (!isComplex(A.dtype)) return A.astype(dtype);
  bench.note(`${name} is complex, so its pattern is measured with random real values.`);
  return A.withValues(await bench.random([A.nnz], dtype).read());
}

export const suite: Suite = {
  summary: 'y = A·x in every layout, with the time of each phase (the default for files)',

  async run(bench) {
    const { device, options } = bench;
    if (options.files.length === 0) {
      const workloads = standardWorkloads(bench);
      return bench.forEachMatrix(workloads, [device.defaultDType], (A, report) => measureLayouts(bench, A, report));
    }
    for (const path of matrixFiles(options.files)) {
      const workload = matrixName(path);
      if (!bench.wants(workload, 'real')) continue;
      await bench.attempt(printable(path), async () => {
        const [file, read] = await timeOnce(device, () => readMatrix(path));
        for (const dtype of bench.dtypes(device.defaultDType)) {
          const host = await withRealValues(bench, workload, file, dtype);
          const [A, copy] = await timeOnce(device, () => host.to(device).ready());
          const subject = { workload, group: 'own size', dtype, entries: A.nnz, shape: A.shape } as const;
          await measureLayouts(bench, A, (measurement) => bench.report(subject, measurement), { read, copy });
        }
      });
    }
  },
};
