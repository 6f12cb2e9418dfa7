// WebGPU tells of a failed allocation only after the work that follows it has been sent. Each one fails in turn.
import assert from 'node:assert/strict';
import { it } from 'node:test';
import type { WebGpuDevice } from '../../src/devices/webgpu/device.js';
import { OutOfMemoryError } from '../../src/index.js';
import { answerOf, assertAnswer, EXERCISES } from '../runtime/exercises.js';
import { plainProblem, problemOn, seeded } from '../runtime/problem.js';
import { describeDevices, withoutLeaks } from '../support/devices.js';
import { starve } from '../webgpu/starve.js';

const plain = plainProblem(seeded(5), { m: 5, n: 4, k: 2 });

function expectOutOfMemory(error: unknown) {
  if (!(error instanceof OutOfMemoryError)) throw error;
}

describeDevices('running out of memory late', ({ name, device }) => {
  if (name !== 'webgpu') return;

  for (const [title, exercise] of Object.entries(EXERCISES)) {
    it(`at any point of ${title} throws, and a second try is right`, async () => {
      const expected = answerOf(exercise, plain);
      for (let failing = 1, failed = true; failed; failing++) {
        await withoutLeaks(device, async () => {
          const problem = problemOn(plain, { device, dtype: 'f32', format: 'csr', layout: 'auto' });
          const attempt = async () => assertAnswer(title, await exercise.run(problem), expected);
          await device.sync();
          device.trim();
          const starving = starve((device as WebGpuDevice).gpuDevice, failing);
          await attempt().catch(expectOutOfMemory);
          await device.sync().catch(expectOutOfMemory);
          starving.restore();
          failed = starving.happened();
          // A plan that failed work has written to is spoilt, like an array.
          await assert.doesNotReject(async () => ((problem.plan = problem.A.plan()), attempt()), `after ${failing}`);
        });
      }
    });
  }
});
