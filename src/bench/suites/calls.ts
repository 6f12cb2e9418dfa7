import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { DenseArray, SparseArray } from '../../api/arrays.js';
import { epsilonOf } from '../../core/dtype.js';
import type { Bench } from '../bench.js';
import { ARRAY_CALLS } from '../calls/arrays.js';
import { fileCalls } from '../calls/files.js';
import { type Call, type Inputs, inputsFor } from '../calls/inputs.js';
import { SOLVER_CALLS } from '../calls/solvers.js';
import { checkThat } from '../check.js';
import type { PythonTrial } from '../peers/python.js';
import { type PeerResult, type Row, rowOf } from '../results.js';
import type { Suite } from '../suite.js';

/** The side of the grid. Each matrix has its square of rows. */
const SIDES = { small: { gpu: 16, cpu: 16 }, large: { gpu: 800, cpu: 300 } };

/** Σ|x| over the finite numbers in a result, in which neither their order nor their signs count. */
async function digestOf(result: unknown): Promise<number> {
  if (result instanceof DenseArray || result instanceof SparseArray) {
    using host = await result.read();
    using sizes = host.astype(host.dtype.startsWith('c') ? 'c128' : 'f64').abs();
    return digestOf(sizes instanceof DenseArray ? sizes.toTypedArray() : sizes.toCoords().values);
  }
  const sizeOf = (value: unknown): number => (Number.isFinite(Number(value)) ? Math.abs(Number(value)) : 0);
  if (typeof result !== 'object' || result === null) return sizeOf(result);
  let sum = 0;
  for (const part of Symbol.iterator in result ? (result as Iterable<unknown>) : Object.values(result)) {
    sum += typeof part === 'object' ? await digestOf(part) : sizeOf(part);
  }
  return sum;
}

async function measure(
  bench: Bench,
  inputs: Inputs,
  workload: string,
  variant: string,
  call: Call<unknown>,
): Promise<Row> {
  const { A, on } = inputs;
  const ready = await call.prepare?.(inputs);
  const run = (): unknown => call.run(inputs, ready);
  const [first, again] = [await digestOf(await run()), await digestOf(await run())];
  const time = await bench.time(run);
  const { peer, peerPrepares, slack = 0 } = call;
  const byPeer = async (): Promise<Omit<PeerResult, 'name'>> => {
    const { time, result } = await bench.python.call<PythonTrial<number>>('calls', 'time', {
      peer,
      prepares: peerPrepares,
    });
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

/** The lowest ratio first; then the calls that have no peer, slowest first. */
function worstFirst(a: Row, b: Row): number {
  return (a.ratio ?? Number.MAX_VALUE) - (b.ratio ?? Number.MAX_VALUE) || b.time.median - a.time.median;
}

export const suite: Suite = {
  summary: 'Every public function and command, on small and large inputs, worst first',
  async run(bench) {
    const { device, options, python } = bench;
    const folder = mkdtempSync(join(tmpdir(), 'lacuna-calls-'));
    const calls = Object.entries({
      ...ARRAY_CALLS,
      ...SOLVER_CALLS,
      ...fileCalls(folder, options.peers ? python : undefined),
    });
    // A choice of workloads may name sizes, functions or both.
    const named = calls.filter(([name]) => options.workloads?.some((word) => name.split(/[ ,]+/).includes(word)));
    const chosen = (named.length > 0 ? named : calls).filter(([, { onHost }]) => bench.onCpu || !onHost);
    const sizes = Object.entries(SIDES).filter(([size]) => bench.wants(size));
    const rows: Row[] = [];
    for (const [size, { gpu, cpu }] of sizes.length > 0 || named.length === 0 ? sizes : Object.entries(SIDES)) {
      await bench.attempt(size, async () => {
        const side =
          size === 'small'
            ? cpu
            : 2 * Math.max(Math.round((bench.pick(gpu, cpu) * Math.sqrt(options.scale)) / 2), SIDES.small.cpu / 2);
        const inputs = await inputsFor({ device, dtype: device.defaultDType }, side, options.seed ?? 0);
        if (options.peers)
          await python
            .call('calls', 'keep', { ...inputs, on: undefined, T: undefined, on_gpu: !bench.onCpu })
            .catch(({ message }) => bench.note(message));
        for (const [name, call] of chosen) {
          await bench.attempt(
            `${size} ${name}`,
            async () => void rows.push(await measure(bench, inputs, size, name, call)),
          );
        }
      });
    }
    rmSync(folder, { recursive: true });
    for (const row of rows.sort(worstFirst)) bench.report(row, row);
  },
};
