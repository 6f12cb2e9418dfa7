/** y = A·x on a CPU, reading A once along its lines. Nothing is fused, so every tier gives the same bits. */
import {
  forRange,
  kernel,
  localArray,
  memo,
  reduceTree,
  unpack,
  type Value,
  variable,
} from '../../compiler/language.js';
import { bytesOf } from '../../core/dtype.js';
import { sequence } from '../../core/shape.js';
import { inSteps } from './cpu-tile.js';
import { countTiles, type Form, formOf, multiplyAdds, type Problem } from './problem.js';
import { products } from './product.js';
import type { Method } from './split.js';

/** Lines that are read side by side. More share each load of x, or of the sums; too many outrun the prefetcher. */
const LINES = 8;

/** Rows an item, when lines are rows and when they are columns. The latter's sums stay in the first-level cache. */
const ROWS = { alongDepth: 16, acrossDepth: 2048 };

/** Tasks enough to balance any common number of cores, and elements enough to be worth a task. */
const ENOUGH_TASKS = 64;
const TASK_ELEMENTS = 2 ** 15;

const VECTOR_BYTES = 32;

/** Either kernel adds eight terms at a time, so this many make a chain of 512. */
const LONGEST_SPAN = 4096;

const add = (x: Value, y: Value): Value => x.add(y);

const rowsProduct = memo((form: Form) =>
  kernel('rowsProduct', { problem: products(form) }, ({ problem }, item) => {
    const { product, top } = problem.tile(item, ROWS.alongDepth, 1);
    const lanes = VECTOR_BYTES / bytesOf(form.sumType);
    inSteps(problem.m.sub(top).min(ROWS.alongDepth), LINES, (first, count) => {
      const rows = sequence(count).map((line) => top.add(first).add(line));
      const wide = rows.map(() => variable(product.zero(lanes)));
      const rest = rows.map(() => variable(product.zero()));
      inSteps(product.depth, lanes, (p, width) => {
        const weigh = product.weight(p, width);
        (width > 1 ? wide : rest).forEach((sum, line) => sum.set(sum.add(weigh(product.a.at(rows[line], p, width)))));
      });
      rows.forEach((row, line) => product.store(row, 0, reduceTree(unpack<Value>(wide[line]), add).add(rest[line])));
    });
  }),
);

const columnsProduct = memo((form: Form) =>
  kernel('columnsProduct', { problem: products(form) }, ({ problem }, item) => {
    const { product, top } = problem.tile(item, ROWS.acrossDepth, 1);
    const lanes = VECTOR_BYTES / bytesOf(form.sumType);
    const rows = problem.m.sub(top).min(ROWS.acrossDepth);
    const sums = localArray(form.sumType, ROWS.acrossDepth);
    inSteps(rows, lanes, (i, width) => sums.store(i, product.zero(width)));
    inSteps(product.depth, LINES, (first, count) => {
      const columns = sequence(count).map((line) => first.add(line));
      const weights = columns.map((p) => product.weight(p));
      inSteps(rows, lanes, (i, width) => {
        const terms = columns.map((p, line) => weights[line](product.a.at(top.add(i), p, width)));
        sums.store(i, sums.vectorAt(i, width).add(reduceTree(terms, add)));
      });
    });
    forRange(0, rows, (i) => product.store(top.add(i), 0, sums.at(i)));
  }),
);

export function cpuVectorMethod(problem: Problem): Method {
  const [make, rows] = problem.a.linesAlongDepth ? [rowsProduct, ROWS.alongDepth] : [columnsProduct, ROWS.acrossDepth];
  return {
    tasks: countTiles(problem, rows, 1),
    enoughTasks: ENOUGH_TASKS,
    shortestSpan: problem.b ? Math.max(TASK_ELEMENTS / Math.min(problem.m, rows), 256) : Infinity,
    longestSpan: LONGEST_SPAN,
    run: (job, whole) =>
      job.run(make(formOf(whole)), countTiles(whole, rows, 1), { problem: whole }, multiplyAdds(whole)),
  };
}
