import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { bfs, connectedComponents, countTriangles, pagerank, shortestPaths } from '../../src/graph/index.js';
import { cpu, dense, type DenseArray, type Device, sparse } from '../../src/index.js';
import { cg, eigs, eigsh, gmres, lsmr, solve, svds } from '../../src/linalg/index.js';
import { gridLaplacian } from '../linalg/plain-matrices.js';
import { describeDevices, withoutLeaks } from '../support/devices.js';
import { SHARED_LOGIC, skipRest } from '../support/effort.js';

type Call = (options: { signal?: AbortSignal }) => Promise<unknown>;

/** A signal that is aborted just as it is checked for the nth time, so that no test depends on a clock. */
function abortedAtCheck(nth: number, reason: Error) {
  const controller = new AbortController();
  const { signal } = controller;
  signal.throwIfAborted = () => {
    if (--nth === 0) controller.abort(reason);
    AbortSignal.prototype.throwIfAborted.call(signal);
  };
  return signal;
}

/** Cancels a call at each of these checks, which it must reach. Nothing may be left, even with no scope to free it. */
async function assertCancels(device: Device, call: Call, checks: number[]) {
  for (const nth of checks) {
    await device.sync();
    const [before, reason] = [device.memory().used, new Error(`check ${nth}`)];
    await assert.rejects(call({ signal: abortedAtCheck(nth, reason) }), (error) => error === reason);
    await device.sync();
    assert.ok(device.memory().used <= before, `${device.memory().used - before} bytes were left at check ${nth}`);
  }
}

const valuesOf = async (array: DenseArray) => Array.from((await array.read()).toTypedArray());

describeDevices('cancelling', ({ name, device }) => {
  // Where and how a call pauses does not depend on what its kernels are compiled to.
  if (!['native', 'portable', 'cuda'].includes(name)) return skipRest(SHARED_LOGIC);
  const n = 40;
  const place = { device, dtype: 'f32' } as const;
  const operands = () => ({ A: sparse.diags([1, 2, 1], [-1, 0, 1], [n, n], place), b: dense.arange(n, place) });
  const calls = ({ A, b }: ReturnType<typeof operands>): Record<string, Call> => ({
    ...Object.fromEntries(
      Object.entries({ cg, gmres, lsmr }).map(([key, solver]) => [
        key,
        (options: object) => solver(A, b, { ...options, rtol: 0 }),
      ]),
    ),
    solve: (options) => solve(A, b, { ...options, method: 'cg', preconditioner: 'jacobi', rtol: 0 }),
    eigsh: (options) => eigsh(A, { ...options, k: 2 }),
    eigs: (options) => eigs(A, { ...options, k: 2 }),
    svds: (options) => svds(A, { ...options, k: 2 }),
    pagerank: (options) => pagerank(A, options),
    bfs: (options) => bfs(A, 0, options),
    shortestPaths: (options) => shortestPaths(A, 0, options),
    connectedComponents: (options) => connectedComponents(A, options),
    countTriangles: (options) => countTriangles(A, options),
  });

  it('rejects with the reason, before or during any long call, and leaves the device as it was', () =>
    withoutLeaks(device, async () => {
      const { A, b } = operands();
      // What the matrix keeps from a first use is not a leak.

      for (const [key, call] of Object.entries(calls({ A, b }))) {
        await call({ signal: abortedAtCheck(2, new Error()) }).catch(() => {});
        await assertCancels(device, call, ['shortestPaths', 'countTriangles'].includes(key) ? [1, 2] : [1, 3]);
      }
      assert.deepEqual(await valuesOf(await bfs(A, 0)), await valuesOf(b));
    }));
});

describe('cancelling a factorisation or a set-up', () => {
  const device = cpu();

  it('ends solve and a shifted search between the steps of ordering, analysis and elimination', async () => {
    const [A, b] = [gridLaplacian([100, 100]), dense.ones([10_000])];
    const unsymmetric = A.add(sparse.diags([0.1, 0.1, 0.1, 0.1, 0.1], [2, 3, 4, 5, 6], A.shape));
    // Analysis stays with a pattern, so each call has a pattern of its own, which goes with it.
    const afresh =
      (matrix: typeof A): Call =>
      async (options) => {
        using copy = sparse.fromCsr(matrix.toCsr());
        return await solve(copy, b, options);
      };
    await assertCancels(device, afresh(A), [2, 3, 4]);
    await assertCancels(device, afresh(unsymmetric), [2, 3]);
    await solve(A, b);
    await assertCancels(device, (options) => eigsh(A, { ...options, sigma: 0 }), [2, 3, 4]);
    await assertCancels(device, (options) => solve(A, b, { ...options, preconditioner: 'amg' }), [2, 4, 6]);
    assert.equal((await solve(A, b)).converged, true);
  });

  it('lets other work use the device, and free the operands, between its steps', async () => {
    const [A, b] = [gridLaplacian([60, 60]), dense.ones([3600])];
    const { signal } = new AbortController();
    const sums: number[] = [];
    signal.throwIfAborted = () => void sums.push(dense.ones([10_000]).sum().item());
    const solving = solve(A, b, { signal });
    for (const operand of [A, b]) operand.dispose();
    assert.equal((await solving).converged, true);
    assert.ok(sums.length > 2 && sums.every((sum) => sum === 10_000));
  });
});
