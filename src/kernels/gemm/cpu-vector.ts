/**
 * C = A·B on a CPU, where B has few columns, reading A once along its lines and packing nothing. Nothing is fused, so every
 * tier gives the same bits.
 */
import {
  type Expr,
  forRange,
  kernel,
  localArray,
  memo,
  reduceTree,
  unpack,
  type Value,
  variable,
} from '../../compiler/language.js';
import { bytesOf, partsOf } from '../../core/dtype.js';
import { sequence } from '../../core/shape.js';
import { inSteps } from './cpu-tile.js';
import { countTiles, type GemmForm, formOf, multiplyAdds, type GemmProblem } from './problem.js';
import { type Products, products } from './product.js';
import type { GemmMethod } from './split.js';

/** Lines that are read side by side. More share each load of x, or of the sums; too many outrun the prefetcher. */
const LINES = 8;

/** Rows an item, when lines are rows and when they are columns. The latter's sums stay in the first-level cache. */
const ROWS = { alongDepth: 16, acrossDepth: (columns: number): number => Math.min(2048, 4096 / columns) };

/** Tasks enough to balance any common number of cores, and elements enough to be worth a task. */
const ENOUGH_TASKS = 64;
const TASK_ELEMENTS = 2 ** 15;

/** The most real columns, and the most whose sums share the registers when lines are rows. */
const [MOST_COLUMNS, COLUMNS_A_PASS] = [8, 4];

/** With several columns, parts so short stay in the cache from one pass to the next. */
const CACHED_SPAN = 1024;

const VECTOR_BYTES = 32;

/** Either kernel adds eight terms at a time, so this many make a chain of 512. */
const LONGEST_SPAN = 4096;

/** With fewer terms, when lines are rows and when they are columns, starting and storing sums outweighs packing. */
const FEWEST_TERMS = { alongDepth: 128, acrossDepth: 32 };

const add = (x: Value, y: Value): Value => x.add(y);

/** Columns from `first` on. The last stands in for any past it, so that no load needs a test. */
function columnsFrom({ n }: Products, first: Expr, count: number): Expr[] {
  return sequence(count).map((j) => first.add(j).min(n.sub(1)));
}

const rowsProduct = memo((form: GemmForm, columns: number) =>
  kernel('rowsProduct', { problem: products(form) }, ({ problem }, item) => {
    const { product, top } = problem.tile(item, ROWS.alongDepth, problem.n);
    const lanes = VECTOR_BYTES / bytesOf(form.sumType);
    const multiply = (rows: readonly Expr[], left: Expr): void => {
      const inB = columnsFrom(problem, left, columns);
      const [wide, rest] = [lanes, 1].map((width) => rows.map(() => inB.map(() => variable(product.zero(width)))));
      inSteps(product.depth, lanes, (p, width) => {
        const weights = inB.map((j) => product.weight(p, width, j));
        rows.forEach((row, line) => {
          // So few lines at once leave the memory idle, unless it is asked for the next.
          if (columns > 1) product.a.source.prefetch(product.a.indexOf(row.add(rows.length), p));
          const elements = product.a.at(row, p, width);
          (width > 1 ? wide : rest)[line].forEach((sum, j) => sum.set(sum.add(weights[j](elements))));
        });
      });
      rows.forEach((row, line) =>
        wide[line].forEach((sums, j) =>
          product.store(row, left.add(j), reduceTree(unpack<Value>(sums), add).add(rest[line][j])),
        ),
      );
    };
    inSteps(problem.m.sub(top).min(ROWS.alongDepth), LINES / columns, (first, count) => {
      const rows = sequence(count).map((line) => top.add(first).add(line));
      forRange(0, problem.n, (left) => multiply(rows, left), columns);
    });
  }),
);

const columnsProduct = memo((form: GemmForm, columns: number) =>
  kernel('columnsProduct', { problem: products(form) }, ({ problem }, item) => {
    const most = ROWS.acrossDepth(columns);
    const { product, top, left } = problem.tile(item, most, columns);
    const lanes = VECTOR_BYTES / bytesOf(form.sumType);
    const rows = problem.m.sub(top).min(most);
    const inB = columnsFrom(problem, left, columns);
    // The sums of a vector of rows lie together, a column after another.
    const sums = localArray(form.sumType, most * columns);
    const placeOf = (i: Expr): Expr => (columns === 1 ? i : i.add(i.and(-lanes).mul(columns - 1)));
    forRange(0, rows.ceilDiv(lanes).mul(lanes * columns), (at) => sums.store(at, product.zero(lanes)), lanes);
    inSteps(product.depth, LINES, (first, count) => {
      const lines = sequence(count).map((line) => first.add(line));
      const weights = inB.map((j) => lines.map((p) => product.weight(p, 1, j)));
      inSteps(rows, lanes, (i, width) => {
        const elements = lines.map((p) => product.a.at(top.add(i), p, width));
        weights.forEach((weigh, j) => {
          const [at, terms] = [placeOf(i).add(j * lanes), elements.map((element, line) => weigh[line](element))];
          sums.store(at, sums.vectorAt(at, width).add(reduceTree(terms, add)));
        });
      });
    });
    forRange(0, problem.n, (j) =>
      forRange(0, rows, (i) => product.store(top.add(i), j, sums.at(placeOf(i).add(j.mul(lanes))))),
    );
  }),
);

/** Whether B has few enough columns. Where A's lines run along the depth, so must B's. */
export function isThin(problem: GemmProblem): boolean {
  const { n, k, a, b } = problem;
  if (n * partsOf(a.buffer.type) > MOST_COLUMNS) return false;
  return a.linesAlongDepth
    ? k >= FEWEST_TERMS.alongDepth && b?.linesAlongDepth === true
    : k >= FEWEST_TERMS.acrossDepth;
}

/** For a problem that has one column, or is thin. */
export function cpuVectorMethod(problem: GemmProblem): GemmMethod {
  const { m, n, a, b } = problem;
  const columns = Math.min(2 ** Math.ceil(Math.log2(n)), a.linesAlongDepth ? COLUMNS_A_PASS : MOST_COLUMNS);
  const [make, rows] = a.linesAlongDepth ? [rowsProduct, ROWS.alongDepth] : [columnsProduct, ROWS.acrossDepth(columns)];
  const rereads = a.linesAlongDepth && n > 1;
  return {
    tasks: countTiles(problem, rows, n),
    enoughTasks: rereads ? Infinity : ENOUGH_TASKS,
    shortestSpan: rereads ? CACHED_SPAN : b ? Math.max(TASK_ELEMENTS / Math.min(m, rows), 256) : Infinity,
    longestSpan: LONGEST_SPAN,
    run: (job, whole) =>
      job.run(make(formOf(whole), columns), countTiles(whole, rows, n), { problem: whole }, multiplyAdds(whole)),
  };
}
