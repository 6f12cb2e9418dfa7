import { execFile } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { availableParallelism, tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { epsilonOf } from '../../core/dtype.js';
import { sequence } from '../../core/shape.js';
import type { Bench } from '../bench.js';
import { ARRAY_CALLS } from '../calls/arrays.js';
import { digestOf } from '../calls/digest.js';
import { commandCalls, fileCalls, programPath } from '../calls/files.js';
import { type Call, type Inputs, inputsFor } from '../calls/inputs.js';
import { SOLVER_CALLS } from '../calls/solvers.js';
import { checkThat } from '../check.js';
import type { PythonTrial } from '../peers/python.js';
import { type PeerResult, type Row, rowOf } from '../results.js';
import type { Suite } from '../suite.js';
import { summarise, timeOnce } from '../timing.js';

/** The side of the grid. Each matrix has its square of rows. */
const SIDES = { small: { gpu: 16, cpu: 16 }, large: { gpu: 400, cpu: 300 } };

/** There are hundreds of rows, so each has this share of the usual time. */
const BUDGET_SHARE = 1 / 3;

/** A call that takes so many microseconds, once it is warm, is not repeated. The same goes for a peer's. */
const SLOW_CALL = 50_000;

/** Microseconds of a call that is too long for the timer to warm up, and short enough for cold JavaScript to count. It is timed twice. */
const WARMED = { least: 100, most: 2000 };

type NamedCall = [name: string, call: Call<unknown>];

/** Processes that compile at once. Each holds a context on the card, and its peer another. */
const MOST_COMPILERS = 14;

/** They meet every kernel at this scale, at which a large matrix still has over 2³¹ positions. */
const COMPILED_SCALE = 0.3;

const wordsOf = (name: string): string[] => name.split(/[ ,]+/);

/** A result's digest, and the microseconds that it took to make. What the call made is freed. */
async function trial({ device }: Bench, run: () => unknown): Promise<[digest: number, time: number]> {
  const close = device.scopes.begin();
  try {
    const [result, time] = await timeOnce(device, run);
    return [await digestOf(result), time];
  } finally {
    close();
  }
}

async function measure(bench: Bench, inputs: Inputs, workload: string, [variant, call]: NamedCall): Promise<Row> {
  const { A, on } = inputs;
  const budget = BUDGET_SHARE * bench.budget;
  const ready = await call.prepare?.(inputs);
  const run = (): unknown => call.run(inputs, ready);
  const [[first, cold], [again, warm]] = [await trial(bench, run), await trial(bench, run)];
  const quickest = Math.min(cold, warm);
  let time = quickest >= SLOW_CALL ? summarise([quickest]) : await bench.time(run, { budget, warmUp: false });
  if (time.median > WARMED.least && time.median < WARMED.most) time = await bench.time(run, { budget, warmUp: false });
  const { peer, peerPrepares: prepares, slack = 0 } = call;
  const byPeer = async (): Promise<Omit<PeerResult, 'name'>> => {
    const request = { peer, prepares, budget, slow: SLOW_CALL };
    const { time, result } = await bench.python.call<PythonTrial<number>>('calls', 'time', request);
    const agrees = Math.abs(first - result) <= Math.max(slack, Math.sqrt(epsilonOf('f32'))) * result;
    return { time, check: checkThat(agrees, `the numbers of ${variant} sum to ${first}, and the peer's to ${result}`) };
  };
  const peers = await bench.peers(
    peer === undefined ? {} : { SciPy: bench.onCpu && byPeer, CuPy: bench.onCuda && byPeer },
  );
  // Where two answers differ, either may be the wrong one.
  const check =
    peers.find(({ check }) => !check.passed)?.check ??
    checkThat(first === again, `its numbers sum to ${first}, and then to ${again}`);
  return rowOf({ workload, dtype: on.dtype, entries: A.nnz }, { variant, time, check, peers });
}

/** On CUDA, one core would spend most of a first run compiling. So many processes fill our cache and CuPy's beforehand. */
async function compileAhead({ device, options }: Bench, calls: readonly NamedCall[]): Promise<void> {
  const count = Math.min(availableParallelism() - 1, MOST_COMPILERS);
  const words = [...new Set(calls.map(([name]) => wordsOf(name)[0]))];
  const common = [
    'bench',
    '--suite',
    'calls',
    '--device',
    device.name,
    '--budget',
    '0.01',
    '--scale',
    `${COMPILED_SCALE}`,
  ];
  const runs = sequence(count).map((k) => {
    const share = words.filter((_, at) => at % count === k).join();
    const flags = [...common, '--workload', share, ...(options.peers ? ['--peers'] : [])];
    return promisify(execFile)(process.execPath, [programPath(), ...flags]);
  });
  // A call that fails there is reported when it is measured here.
  await Promise.allSettled(runs);
}

/** The lowest ratio first; then the calls that have no peer, slowest first. */
function worstFirst(a: Row, b: Row): number {
  return (a.ratio ?? Number.MAX_VALUE) - (b.ratio ?? Number.MAX_VALUE) || b.time.median - a.time.median;
}

export const suite: Suite = {
  summary: 'Every public function and command, on small and large inputs, worst first',
  async run(bench) {
    const { device, options, python } = bench;
    const folder = mkdtempSync(join(tmpdir(), 'lacuna-calls-'));
    bench.defer(() => rmSync(folder, { recursive: true }));
    const calls = Object.entries({
      ...ARRAY_CALLS,
      ...SOLVER_CALLS,
      ...fileCalls(folder, options.peers ? python : undefined),
      ...commandCalls(folder),
    });
    // A choice of workloads may name sizes, functions or both.
    const named = calls.filter(([name]) => options.workloads?.some((word) => wordsOf(name).includes(word)));
    const chosen = (named.length > 0 ? named : calls).filter(([, { onHost }]) => bench.onCpu || !onHost);
    const sizes = Object.entries(SIDES).filter(([size]) => bench.wants(size));
    if (bench.onCuda && named.length === 0) await bench.attempt('compiling', () => compileAhead(bench, chosen));
    const rows: Row[] = [];
    for (const [size, { gpu, cpu }] of sizes.length > 0 || named.length === 0 ? sizes : Object.entries(SIDES)) {
      await bench.attempt(size, async () => {
        const side =
          size === 'small'
            ? cpu
            : 2 * Math.max(Math.round((bench.pick(gpu, cpu) * Math.sqrt(options.scale)) / 2), SIDES.small.cpu / 2);
        const inputs = await inputsFor({ device, dtype: device.defaultDType }, side, options.seed ?? 0);
        if (options.peers) {
          const arrays = { ...inputs, on: undefined, T: undefined, on_gpu: !bench.onCpu };
          await python.call('calls', 'keep', arrays).catch(({ message }) => bench.note(message));
        }
        for (const call of chosen)
          await bench.attempt(
            `${size} ${call[0]}`,
            async () => void rows.push(await measure(bench, inputs, size, call)),
          );
      });
    }
    for (const row of rows.sort(worstFirst)) bench.report(row, row);
  },
};
