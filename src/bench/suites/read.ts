import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { SparseArray } from '../../api/arrays.js';
import { writeAtomically } from '../../io/bytes/draft.js';
import { readSparse } from '../../io/index.js';
import { matrixMarketText } from '../../io/writers/matrix-market.js';
import { encodeText } from '../../io/writers/text.js';
import type { Bench } from '../bench.js';
import { bytesIn } from '../buffers.js';
import { type Check, checkThat } from '../check.js';
import type { PythonTrial } from '../peers/python.js';
import type { Measurement } from '../results.js';
import type { Suite } from '../suite.js';
import { uniform } from '../workloads/generated.js';

/** With 16 entries each, these make a file of about 200 MB. */
const ROWS = 380_000;

/** A process of its own, since the most memory that a process has held can only go up. */
const PEAK_OF_READING = `
  const { read } = await import(${JSON.stringify(import.meta.resolve('lacuna/io'))});
  const before = process.memoryUsage.rss();
  await read(process.argv[1]);
  const own = process.platform === 'linux' && /VmHWM:\\s*(\\d+)/.exec(process.getBuiltinModule('fs').readFileSync('/proc/self/status'));
  console.log(1024 * (own ? own[1] : process.resourceUsage().maxRSS) - before);`;

function checkSame(found: SparseArray, expected: SparseArray): Check {
  const [got, want] = [found.toCsr(), expected.toCsr()];
  const same = (['indptr', 'indices', 'values'] as const).every(
    (key) => got[key].length === want[key].length && got[key].every((value, k) => value === want[key][k]),
  );
  return checkThat(same, 'it differs from the matrix that was written');
}

/** Writes `A` row by row, or its transpose column by column, and reads it back. */
async function measureReading(bench: Bench, A: SparseArray, path: string, by: 'row' | 'column'): Promise<Measurement> {
  const { coords, values } = A.toCoords();
  const expected = by === 'row' ? A : A.T;
  const listed = {
    kind: 'coords',
    dtype: 'f64',
    shape: expected.shape,
    coords: by === 'row' ? coords : coords.toReversed(),
  } as const;
  await writeAtomically(
    path,
    encodeText(matrixMarketText({ operation: 'bench', format: 'mtx' }, { ...listed, values: values as Float64Array })),
  );

  const { device, python } = bench;
  const time = await bench.time(() => readSparse(path, { device }));
  const found = await readSparse(path, { device });
  const peers = await bench.peers({
    async SciPy() {
      const args = { path, threads: device.capabilities.workers };
      const trial = await python.call<PythonTrial<SparseArray>>('read', 'with_scipy', args);
      return { time: trial.time, check: checkSame(trial.result, expected) };
    },
  });
  const peak = Number(execFileSync(process.execPath, ['--input-type=module', '-e', PEAK_OF_READING, path]));
  const bytes = statSync(path).size;
  const [memory, details] = [{ peak, operands: bytesIn(found) }, { MB: Math.round(bytes / 1e6) }];
  return { variant: `by ${by}`, time, check: checkSame(found, expected), peers, bytes, memory, details };
}

export const suite: Suite = {
  summary: 'Reading Matrix Market files of 20 and 200 MB, listed by row and by column, beside SciPy',
  suits: (device) => device.capabilities.schedule === 'cpu',
  async run(bench) {
    const folder = mkdtempSync(join(tmpdir(), 'lacuna-read-'));
    const workloads = [
      { ...uniform(ROWS / 10), name: 'small', group: 'own size' as const },
      { ...uniform(ROWS), name: 'large' },
    ];
    try {
      await bench.forEachMatrix(workloads, ['f64'], async (A, report) => {
        if (A.dtype !== 'f64') return bench.note('Text is read as f64, so only f64 is measured.');
        for (const by of ['row', 'column'] as const) report(await measureReading(bench, A, join(folder, 'A.mtx'), by));
      });
    } finally {
      rmSync(folder, { recursive: true, force: true });
    }
  },
};
