import assert from 'node:assert/strict';
import { it } from 'node:test';
import { GATHER, PIVOT, SOLVE, TASK_SIZE } from '../../src/kernels/factor/left-looking.js';
import { sparse } from '../../src/index.js';
import { schedulePanels } from '../../src/linalg/direct/schedule.js';
import { cutPanels, listUpdates, measurePanels } from '../../src/kernels/factor/panel-structure.js';
import { atOnce } from '../../src/linalg/pacer.js';
import type { Backend } from '../../src/runtime/backend.js';
import { Job } from '../../src/runtime/job.js';
import { hostSupernodes } from '../../src/linalg/direct/analysis.js';
import { gridLaplacian } from './plain-matrices.js';

/** In natural order, one wide supernode with two children, of which the later feeds a later panel. */
function interleaved() {
  const span = (from: number, to: number) => Array.from({ length: to - from }, (_, k) => from + k);
  const stars: [number, number[]][] = [
    [0, [1]],
    [1, [...span(2, 400), ...span(800, 1500)]],
    [400, span(401, 870)],
  ];
  const [rows, cols] = [stars.flatMap(([centre, ends]) => ends.map(() => centre)), stars.flatMap(([, ends]) => ends)];
  const upper = sparse.fromTriplets({ rows, cols, values: rows.map(() => 1), shape: [1500, 1500] });
  return upper.add(upper.T);
}

// A race seldom shows in a result, so the schedule itself is checked.
it('a factorisation’s tasks cover each panel once, and never need another task of the same launch', () => {
  const random = sparse.random([900, 900], { density: 0.003, seed: 1 });
  const forest = sparse.kron(sparse.eye(5), gridLaplacian([9, 9, 9]));
  const unordered = [
    gridLaplacian([130, 130]),
    gridLaplacian([19, 19, 19]),
    gridLaplacian([300, 6, 6]),
    random.add(random.T),
    forest,
  ];
  for (const A of [...unordered, interleaved()]) {
    const { indptr: ptr, indices: idx } = A.toCsr();
    const [job, graph] = [new Job('analysis', A.device as Backend), { ptr, idx }];
    const [supernodes] = atOnce(hostSupernodes(job, graph, unordered.includes(A) ? 'amf' : 'natural'));
    const panels = cutPanels(job, graph, supernodes, measurePanels(supernodes));
    const updates = listUpdates(job, panels);
    for (const threads of [1, 2, 3, 5, 16, 64]) {
      const { tasks, sequence, phases } = schedulePanels(panels, updates, {
        workers: threads,
        copiesOperands: threads === 5,
      });
      // For each panel, the rows that have had each step, as of the last launch.
      let known = Array.from(sequence, () => ({ gathered: 0, pivoted: 0, solved: 0 }));
      for (const { firstTask, count } of phases) {
        const next = [...known];
        for (let task = firstTask; task < firstTask + count; task++) {
          const [from, to, begin, end, steps] = tasks.subarray(task * TASK_SIZE, (task + 1) * TASK_SIZE);
          const own = new Set<number>();
          for (const p of sequence.subarray(from, to)) {
            const [width, last] = [panels.first[p + 1] - panels.first[p], Math.min(end, panels.height[p])];
            const isFinished = (s: number) => own.has(s) || known[s].pivoted + known[s].solved === panels.height[s];
            const now = (next[p] = { ...next[p] });
            if (steps & GATHER) {
              assert.ok(updates.source.subarray(updates.ptr[p], updates.ptr[p + 1]).every(isFinished));
              now.gathered += last - begin;
            }
            if (steps & PIVOT) {
              assert.ok(steps & GATHER && begin === 0 && last >= width);
              now.pivoted += width;
            }
            if (!(steps & SOLVE)) continue;
            if (steps & PIVOT && last === panels.height[p]) own.add(p);
            else assert.deepEqual([known[p].gathered, known[p].pivoted], [panels.height[p], width]);
            now.solved += last - Math.max(begin, width);
          }
        }
        known = next;
      }
      assert.ok(
        known.every(({ gathered, pivoted, solved }, p) =>
          [gathered, pivoted + solved].every((rows) => rows === panels.height[p]),
        ),
      );
    }
  }
});
