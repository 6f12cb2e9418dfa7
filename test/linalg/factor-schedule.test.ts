// A race seldom shows in a result, so the schedule itself is checked.
import assert from 'node:assert/strict';
import { it } from 'node:test';
import { cpu } from '../../src/index.js';
import { trapezoidSize } from '../../src/kernels/dense/trapezoid.js';
import { FACTOR_STEPS, FRONT_FIELDS, TASK_FIELDS } from '../../src/kernels/direct/fronts.js';
import { scheduleFronts } from '../../src/kernels/direct/schedule.js';
import { sequenceOf } from '../../src/kernels/direct/sequence.js';
import type { Backend } from '../../src/runtime/backend.js';
import { fetchNow } from '../../src/runtime/perform.js';
import { randomStream } from '../support/generate.js';

/** A forest in postorder whose fronts shrink with depth, and have up to `most` children. */
function randomForest(seed: number, roots: number, size: number, most: number, shrinking: number) {
  const random = randomStream(seed);
  const [first, height, parent] = [[0], [] as number[], [] as number[]];
  const grow = (width: number, rest: number): number => {
    const count = width < 2 ? 0 : 1 + Math.floor(random() * most);
    const children = Array.from({ length: count }, () =>
      grow(Math.floor(width * shrinking * (0.5 + random() / 2)) || 1, 1 + Math.floor(random() * (width + rest))),
    );
    first.push(first[first.length - 1] + width);
    height.push(width + rest);
    for (const child of children) parent[child] = parent.length;
    return parent.push(-1) - 1;
  };
  for (let root = 0; root < roots; root++) grow(size, 0);
  return { first: Int32Array.from(first), height: Int32Array.from(height), parent: Int32Array.from(parent) };
}

it('a front starts after its children have ended, and no two rests that are needed at once overlap', () => {
  const forests = [
    randomForest(1, 1, 700, 3, 0.6),
    randomForest(2, 5, 150, 2, 0.8),
    randomForest(3, 2, 300, 1, 1),
    randomForest(4, 1, 40, 6, 0.4),
  ];
  const devices = [...[1, 2, 5, 64].map((workers) => ['cpu', workers] as const), ['gpu', 8] as const];
  for (const forest of forests) {
    for (const [schedule, workers] of devices) {
      const { table, tasks, launches, rowOf, scratch } = fetchNow('schedule', cpu() as Backend, function* (job) {
        const [first, height, parent] = [forest.first, forest.height, forest.parent].map((list) =>
          job.upload('i32', list),
        );
        const sequence = yield* sequenceOf(job, { first, height, parent }, forest.first.at(-1)!, 2, {
          schedule,
          workers,
        });
        const [table, owners] = [yield* job.read(sequence.table), yield* job.read(sequence.owners)];
        const rowOf = forest.parent.map((_, s) => owners[forest.first[s]]);
        return { ...scheduleFronts(sequence, table, { schedule, workers }), table, rowOf, scratch: sequence.scratch };
      });
      // The moments at which a front is first and last assembled, and last touched: launch, task, and turn in the task.
      type Moment = readonly [launch: number, task: number, turn: number];
      const lives = Array.from(rowOf, () => ({}) as { born: Moment; assembled: Moment; ended: Moment });
      launches.factor.forEach(({ firstTask, count, steps }, launch) => {
        for (let task = firstTask; task < firstTask + count; task++) {
          const [begin, end] = tasks.subarray(task * TASK_FIELDS.length);
          for (let row = begin; row < end; row++) {
            lives[row].born ??= [launch, task, row];
            lives[row].ended = [launch, task, row];
            if (steps & FACTOR_STEPS.assemble) lives[row].assembled = lives[row].ended;
          }
        }
      });
      const precedes = (a: Moment, b: Moment) => a[0] < b[0] || (a[0] === b[0] && a[1] === b[1] && a[2] < b[2]);
      const rests = Array.from(forest.parent).flatMap((above, s) => {
        const [own, size] = [lives[rowOf[s]], forest.height[s] - (forest.first[s + 1] - forest.first[s])];
        assert.ok(own.assembled);
        if (above < 0) return [];
        assert.ok(precedes(own.ended, lives[rowOf[above]].born));
        const start = table[rowOf[s] * FRONT_FIELDS.length + FRONT_FIELDS.indexOf('scratch')];
        return {
          start,
          end: start + 2 * trapezoidSize(size, size),
          born: own.born,
          used: lives[rowOf[above]].assembled,
        };
      });
      rests.forEach((one, k) => {
        assert.ok(one.start >= 0 && one.end <= scratch);
        for (const other of rests.slice(0, k)) {
          const isApart = one.end <= other.start || other.end <= one.start;
          if (!isApart) assert.ok(precedes(one.used, other.born) || precedes(other.used, one.born));
        }
      });
    }
  }
});
