import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { describe, it } from 'node:test';
import { readDense } from '../../src/io/index.js';
import { fairThreads } from '../../src/mpi/world.js';
import { MAIN, matrixMarket, workspace } from '../support/cli.js';
import { needsSamples } from '../support/needs.js';
import { CHECKS } from './checks.js';
import { launchers, scriptPath } from './launch.js';

/** By the number of ranks: symmetric and general, real and complex, square and not, meshes and graphs. */
const SAMPLES = [['young1c'], ['lp_e226', 'mhd1280b', 'bcspwr10'], ['rajat01', 'Franz6_id1959_aug', 'young1c']];
const onCuda = process.env.LACUNA_TEST_DEVICES?.split(',').includes('cuda');

function assertPassed(
  { status, stdout, stderr }: { status: number | null; stdout: string; stderr: string },
  title: string,
) {
  assert.equal(status, 0, stdout + stderr);
  assert.deepEqual(stdout.trim().split(/\r?\n/), [title, ...Object.keys(CHECKS).map((name) => `passed: ${name}`)]);
}

for (const { name, needs, run } of launchers) {
  describe(name, needs, () => {
    const { folder, path } = workspace({
      'A.mtx': matrixMarket([
        [4, 1, 0],
        [1, 4, 1],
        [0, 1, 4],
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

    for (const ranks of [1, 2, 3]) {
      it(`agrees with one process on ${ranks} ranks`, needsSamples(), () => {
        const job = run(ranks, [scriptPath('rank'), folder, onCuda ? 'cuda' : 'cpu', ...SAMPLES[ranks - 1]]);
        assertPassed(job, `${ranks} ranks of ${name}`);
      });
    }

    it("ends the job with the message of one rank's uncaught error", () => {
      const { status, stderr } = run(3, [scriptPath('fault'), 'throw']);
      assert.notEqual(status, 0);
      assert.match(stderr, /rank 1: Error: the mesh has a hole/);
    });

    it('ends the job when one rank leaves early', () => {
      const { status, stderr } = run(2, [scriptPath('fault'), 'leave']);
      assert.notEqual(status, 0);
      assert.match(stderr, /rank 0 has reached sum, and rank 1 has reached the end of its program/);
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
      it("lets the ranks' devices differ", { skip: onCuda }, () => {
        assertPassed(run(2, [scriptPath('rank'), folder, 'mixed']), `2 ranks of ${name}`);
      });

      it('reports a bad file once, with its line', () => {
        const { status, stderr } = lacuna('solve bad.mtx --mpi');
        assert.equal(status, 1);
        assert.equal(stderr.match(/FormatError: rank 1: bad.mtx, line 7: /g)?.length, 1, stderr);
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
  const { folder, lacuna } = workspace({ 'A.mtx': matrixMarket([[1]]) });
  const missing = { LACUNA_MPI_LIBRARY: 'libmissing.so' };

  it('is a world of one, which needs no MPI', () => {
    const env = { ...process.env, ...missing };
    const job = spawnSync(process.execPath, [scriptPath('rank'), folder, 'cpu'], {
      env,
      encoding: 'utf8',
      timeout: 120_000,
    });
    assertPassed(job, '1 ranks of undefined');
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
