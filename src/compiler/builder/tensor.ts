/** Tensor cores, as a kernel uses them. `ir/tensor.ts` has the rules. */
import { sequence } from '../../core/shape.js';
import { type IrOperand, type Register, STORED_BYTES } from '../ir/program.js';
import { FRAGMENT, type Fragment, PANEL, PANEL_RUN, PANEL_SIDE, type Panels, SUM_PLACES, TEAM } from '../ir/tensor.js';
import { variable } from './control.js';
import { coerce, type Expr, literal, type Value } from './expr.js';
import { fixedArray, type Memory, type Source } from './memory.js';
import { recorder } from './recorder.js';

/** Starts to copy `count` elements from source[from] to target[to], or zeros unless `condition` holds. */
export function startCopy(
  source: Source<Value>,
  from: Expr,
  target: Memory<Value>,
  to: Expr,
  count: number,
  condition: Expr,
): void {
  const [read, written, { operand }] = [source.placeOf(from), target.placeOf(to), coerce(condition, 'bool')];
  const { stored, space } = written.region;
  const isRun = stored === source.type && [4, 8, 16].includes(count * STORED_BYTES[stored]);
  recorder().require(isRun && stored === target.type, 'a copy moves 4, 8 or 16 bytes of one real type');
  recorder().require(read.region.space === 'global' && space === 'workgroup', 'a copy fills a shared array');
  written.region.written = true;
  const reads = [read.region, read.index, written.index, operand];
  recorder().emit(
    { op: 'tensor', action: 'startCopy', source: read, target: written, count, condition: operand },
    reads,
  );
}

export function commitCopies(): void {
  recorder().emit({ op: 'tensor', action: 'commitCopies' });
}

export function awaitCopies(pending: number): void {
  recorder().emit({ op: 'tensor', action: 'awaitCopies', pending });
}

/** Visits a thread's sums, which come in pairs: (row, column) and the one to its right. */
type PairVisitor<T> = (row: Expr, column: Expr, pair: readonly Expr[]) => T;

/** A matrix of f64 sums, spread over the registers of a subgroup. It starts at zero. */
export class SubgroupSums {
  private readonly sums: Fragment<Expr>[][];
  private readonly outer: Expr;
  private readonly inner: Expr;

  constructor(
    thread: Expr,
    private readonly rows: number,
    private readonly columns: number,
  ) {
    recorder().require(rows % (2 * FRAGMENT) === 0 && columns % FRAGMENT === 0, 'sums come in blocks of 16 × 8');
    const zero = (): Expr => variable(literal('f64', 0));
    this.sums = sequence(rows / FRAGMENT).map(() => sequence(columns / FRAGMENT).map(() => [zero(), zero()]));
    [this.outer, this.inner] = [thread.shr(2).and(FRAGMENT - 1), thread.and(3)];
  }

  /** The (outer, depth) place of this thread's first element in either factor. */
  get seat(): readonly [Expr, Expr] {
    return [this.outer, this.inner];
  }

  /** Adds a product that is 8 deep. Each function gives its factor's element so far past `seat`. */
  addProduct(...factors: Fragment<(outer: number, depth: number) => Expr>): void {
    const [a, b] = [this.rows, this.columns].map((extent, side) =>
      sequence(extent / FRAGMENT).map((k): Fragment => {
        const at = (depth: number): IrOperand => coerce(factors[side](k * FRAGMENT, depth), 'f64').operand;
        return [at(0), at(FRAGMENT / 2)];
      }),
    );
    const sums = this.sums.map((row) => row.map(([x, y]) => [x.operand, y.operand] as Fragment<Register>));
    recorder().emit({ op: 'tensor', action: 'multiplyFragments', sums, a, b }, [...a, ...b, ...sums.flat()].flat());
  }

  mapPairs<T>(visit: PairVisitor<T>): T[] {
    const left = this.inner.mul(2);
    return this.sums.flatMap((row, i) =>
      row.map((pair, j) => visit(this.outer.add(i * FRAGMENT), left.add(j * FRAGMENT), pair)),
    );
  }
}

/** Some panels of a `PanelStore`, as one factor of a product. */
export interface PanelRange {
  readonly first: Expr;
  readonly linesAlongDepth: boolean;
}

/** A workgroup's panels. Make it before any other shared array. */
export class PanelStore {
  private readonly memory: Memory;

  constructor(panels: number) {
    const isFirst = recorder().regions.every(({ space }) => space !== 'workgroup');
    recorder().require(isFirst, 'panels come before every other shared array');
    this.memory = fixedArray('workgroup', 'f16', panels * PANEL);
  }

  /** Starts to copy the run at source[index], or zeros, to run number `run` of a line. Lines count on across panels. */
  startCopy(line: Expr, run: Expr, source: Source<Value>, index: Expr, condition: Expr): void {
    const permuted = run.xor(line.and(PANEL_RUN - 1));
    startCopy(source, index, this.memory, line.mul(PANEL_SIDE).add(permuted.mul(PANEL_RUN)), PANEL_RUN, condition);
  }

  panels({ first, linesAlongDepth }: PanelRange, extent: number): Panels {
    return { ...this.memory.placeOf(first.mul(PANEL)), extent, linesAlongDepth };
  }
}

/** A matrix of f32 sums, spread over the registers of a team. It starts at zero. */
export class TeamSums {
  private readonly sums: Expr[];

  constructor(
    private readonly rows: number,
    private readonly columns: number,
  ) {
    this.sums = sequence((rows * columns) / TEAM).map(() => variable(literal('f32', 0)));
  }

  /** With `pairs`, the left factor is paired, and these are this thread's words of its places. */
  startProduct(store: PanelStore, left: PanelRange, right: PanelRange, pairs?: readonly Expr[]): void {
    const [a, b] = [store.panels(left, this.rows), store.panels(right, this.columns)];
    const sums = this.sums.map((sum) => sum.operand as Register);
    const places = pairs?.map((word) => coerce(word, 'u32').operand);
    recorder().require(!places || places.length === (2 * this.rows) / PANEL_SIDE, 'a panel takes two words of places');
    const reads = [a.index, b.index, ...sums, ...(places ?? [])];
    recorder().emit({ op: 'tensor', action: 'startProduct', sums, a, b, places }, reads);
  }

  awaitProducts(pending: number): void {
    recorder().emit({ op: 'tensor', action: 'awaitProducts', pending });
  }

  mapPairs<T>(thread: Expr, visit: PairVisitor<T>): T[] {
    const seat = thread.and(TEAM - 1);
    const [top, left] = [seat.shr(5).mul(16).add(seat.and(31).shr(2)), seat.and(3).mul(2)];
    return sequence(this.sums.length / 2).map((pair) => {
      const [row, column] = SUM_PLACES.ofSum(2 * pair, this.columns);
      return visit(top.add(row), left.add(column), this.sums.slice(2 * pair, 2 * pair + 2));
    });
  }
}
