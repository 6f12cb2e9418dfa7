import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { readDense } from '../../src/io/index.js';
import { fairThreads } from '../../src/mpi/world.js';
import { MAIN, matrixMarket, workspace } from '../support/cli.js';
import { needsSamples } from '../support/needs.js';
import { CONTRACTS, ON_SAMPLES, SOLVERS } from './checks.js';
import { launchers, scriptPath } from './launch.js';

/** Symmetric and general, real and complex, square and not. Each rank costs a process, so the jobs share them out. */
const JOBS: Record<string, { ranks: number; samples: string[]; contracts?: 'cpu' | 'mixed' }[]> = {
  'Open MPI': [
    { ranks: 1, samples: ['lp_e226'] },
    { ranks: 2, samples: ['mhd1280b', 'watt_2'] },
    { ranks: 3, samples: ['lp_e226'], contracts: 'mixed' },
  ],
  MPICH: [
    { ranks: 1, samples: ['young1c'] },
    { ranks: 2, samples: ['lp_e226'], contracts: 'cpu' },
    { ranks: 3, samples: ['bcspwr10'] },
  ],
};
const onCuda = process.env.LACUNA_TEST_DEVICES?.split(',').includes('cuda');

for (const { name, needs, run } of launchers) {
  describe(name, needs, () => {
    const { folder, path } = workspace({
      'A.mtx': matrixMarket([
        [4, 1, 0],
        [1, 4, 1],
        [0, 1, 4],
      ]),
      'hollow.mtx': matrixMarket([
        [1, 1],
        [1, 0],
      ]),
      'b.mtx': matrixMarket([[6], [12], [14]]),
      'bad.mtx': matrixMarket([
        [1, 2],
        [3, 4],
      ])
        .replace('2 2 4\n', '2 2 4\n\n')
        .replace(/4\n$/, 'x\n'),
    });
    const lacuna = (args: string) => run(2, [MAIN, ...args.split(' ')], { cwd: folder });

    for (const { ranks, samples, contracts } of JOBS[name]) {
      it(`agrees with one process, in a world of ${ranks}`, needsSamples(), () => {
        const devices = onCuda ? ['cuda', 'cuda'] : ['cpu', contracts ?? 'none'];
        const { status, stdout, stderr } = run(ranks, [scriptPath('rank'), folder, ...devices, ...samples]);
        assert.equal(status, 0, stdout + stderr);
        const checks = Object.keys({ ...ON_SAMPLES, ...(devices[1] !== 'none' && { ...SOLVERS, ...CONTRACTS }) });
        assert.deepEqual(stdout.trim().split(/\r?\n/), [`${name}: ${ranks}`, ...checks]);
      });
    }

    it("ends the job with the message of one rank's uncaught error", () => {
      const { status, stderr } = run(2, [scriptPath('fault'), 'throw']);
      assert.notEqual(status, 0);
      assert.match(stderr, /rank 1: Error: the mesh has a hole/);
    });

    it('ends the job when one rank leaves early', () => {
      const { status, stderr } = run(2, [scriptPath('fault'), 'leave']);
      assert.notEqual(status, 0);
      assert.match(stderr, /rank 0 has reached sum, and rank 1 has reached the end of its program/);
    });

    it('ends the job when a signal ends one rank', () => {
      assert.notEqual(run(2, [scriptPath('fault'), name === 'MPICH' ? 'hangUp' : 'interrupt']).status, 0);
    });

    it('lets a rank catch a trap in WebAssembly, and a call made after it has left the job', () => {
      const { status, stdout, stderr } = run(2, [scriptPath('fault'), 'recover']);
      assert.deepEqual([status, stdout.trim().split(/\s+/)], [0, ['RuntimeError', 'DeviceError']], stderr);
    });

    it('solves from the command line, and reports once', async () => {
      const { status, stdout, stderr } = lacuna(
        'solve A.mtx b.mtx -o x.npy --mpi --method cg --preconditioner jacobi --json',
      );
      assert.equal(status, 0, stderr);
      assert.equal(JSON.parse(stdout).converged, true);
      const x = (await readDense(path('x.npy'))).toTypedArray();
      assert.deepEqual(
        Array.from(x, (value) => Number(value.toFixed(8))),
        [1, 2, 3],
      );
    });

    if (name === 'Open MPI') {
      it('reports a bad file once, with its line', () => {
        const { status, stderr } = lacuna('solve bad.mtx --mpi');
        assert.equal(status, 1);
        assert.equal(stderr.match(/FormatError: rank 1: bad.mtx, line 7: /g)?.length, 1, stderr);
      });

      it("reports one rank's failure to precondition, while the others are solving", () => {
        const { status, stderr } = lacuna('solve hollow.mtx --mpi --preconditioner jacobi');
        assert.equal(status, 1);
        assert.equal(stderr.match(/SingularError: rank 1: jacobi/g)?.length, 1, stderr);
      });

      it('measures and checks from the command line', () => {
        const { status, stdout, stderr } = lacuna('bench --mpi --scale 0.00003 --json');
        assert.equal(status, 0, stderr);
        const [row] = JSON.parse(stdout).sections[0].rows;
        assert.deepEqual([row.entries, row.details.ranks, row.details.halo], [7 * 8 ** 3 - 6 * 8 ** 2, 2, 8 ** 2]);
      });
    }
  });
}

describe('without a launcher', () => {
  const { lacuna } = workspace({ 'A.mtx': matrixMarket([[1]]) });
  const missing = { LACUNA_MPI_LIBRARY: 'libmissing.so' };

  it('is a world of one, which needs no MPI', () => {
    const { status, json } = lacuna('solve A.mtx --mpi --json', { env: missing });
    assert.deepEqual([status, json().converged], [0, true]);
  });

  it('says what to install when the library is missing', () => {
    const { status, stderr } = lacuna('solve A.mtx --mpi', { env: { ...missing, PMI_SIZE: '2' } });
    assert.equal(status, 1);
    assert.match(stderr, /DeviceError: mpi: cannot load libmissing.so. Install MPICH \(apt install mpich\)/);
  });
});

it("shares a host's processors among the ranks that may run on them", () => {
  const [all, left, right] = [
    [0, 1, 2, 3, 4, 5],
    [0, 1, 2],
    [3, 4, 5],
  ];
  assert.equal(fairThreads(all, [all, all, all], Infinity), 2);
  assert.equal(fairThreads(right, [left, left, right], Infinity), 3);
  assert.equal(fairThreads(left, [left, left, right], Infinity), 1);
  assert.equal(fairThreads(all, [all, all], 4), 2);
  assert.equal(fairThreads([0], [[0], [0]], Infinity), 1);
});
