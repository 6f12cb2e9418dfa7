// Each allocation of each operation fails in turn, as in CSparse's tests.
import assert from 'node:assert/strict';
import { it } from 'node:test';
import { OutOfMemoryError } from '../../src/index.js';
import type { Backend } from '../../src/runtime/backend.js';
import { describeDevices } from '../support/devices.js';
import { effortOn, SHARED_LOGIC, skipRest } from '../support/effort.js';
import { answerOf, assertAnswer, EXERCISES } from './exercises.js';
import { plainProblem, problemOn, seeded } from './problem.js';

/** Counts the blocks that a device's pool has on loan, and refuses one when `countdown` runs out. */
function watch({ pool }: Backend) {
  const { take, give } = pool;
  const loans = new Set<unknown>();
  const watcher = { loans, countdown: Infinity, [Symbol.dispose]: () => void Object.assign(pool, { take, give }) };
  pool.take = (operation, bytes, stream) => {
    if (--watcher.countdown === 0) throw new OutOfMemoryError(`${operation}: refused by the test`, bytes, 0);
    const block = take.call(pool, operation, bytes, stream);
    loans.add(block);
    return block;
  };
  pool.give = (block) => {
    loans.delete(block);
    give.call(pool, block);
  };
  return watcher;
}

const plain = plainProblem(seeded(5), { m: 5, n: 4, k: 2 });

describeDevices('running out of memory', (target) => {
  const { device } = target;
  if (!effortOn(target).isThorough) return skipRest(SHARED_LOGIC);

  for (const [name, exercise] of Object.entries(EXERCISES)) {
    it(`at any point of ${name} throws, leaks nothing, and spoils no operand`, async () => {
      using watcher = watch(device);
      const expected = answerOf(exercise, plain);
      for (let failing = 1, failed = true; failed; failing++) {
        const close = device.scopes.begin();
        try {
          // New operands each time, since what they keep from one try would spare the next its allocations.
          const problem = problemOn(plain, { device, dtype: 'f32', format: 'csr', layout: 'auto' });
          await device.sync();
          watcher.countdown = failing;
          const attempt = async () => (await exercise.run(problem)).ready();
          const errors = [
            await attempt().then(
              () => undefined,
              (error) => error,
            ),
            await device.sync().catch((error) => error),
          ];
          failed = watcher.countdown <= 0;
          watcher.countdown = Infinity;
          assert.equal(errors.some(Boolean), failed, `allocation ${failing}: ${errors}`);
          for (const error of errors) if (error && !(error instanceof OutOfMemoryError)) throw error;
          await assertAnswer(name, await exercise.run(problem), expected);
        } finally {
          close();
        }
        await device.sync();
        assert.equal(watcher.loans.size, 0, `blocks were left after allocation ${failing} failed`);
      }
    });
  }
});
