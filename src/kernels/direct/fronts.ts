/**
 * The multifrontal method (Duff and Reid, 1983) turns a factorisation into a forest of dense matrices, the *fronts*. A
 * front has `height` rows and columns, and eliminates the first `width`. What that leaves of the others, its *rest*, is
 * added into its parent. A dense matrix is one front, and a batch of them is a forest with no edges.
 */
import {
  bisect,
  type BoundOf,
  type Expr,
  forRange,
  input,
  int,
  type Memory,
  type Source,
  type Value,
  variable,
  when,
  whileLoop,
} from '../../compiler/language.js';
import type { Indices } from '../../runtime/buffer.js';
import type { TeamShape } from '../dense/team.js';
import { packedSize, type IndexRange, Trapezoid } from '../dense/trapezoid.js';
import { NONE } from '../ordering/records.js';

export const indices = input('i32');

/**
 * A front's row in the table: its first column in the order of elimination; its size; where its factors and its rest are
 * stored; where the rows of its rest are listed; and its first child and next sibling.
 */
export const FRONT_FIELDS = ['first', 'width', 'height', 'offset', 'scratch', 'listed', 'child', 'sibling'] as const;

/** A task is a run of the table's rows, and the rows and columns of each of those fronts that it sees to. */
export const TASK_FIELDS = ['front', 'frontEnd', 'row', 'rowEnd', 'column', 'columnEnd'] as const;

/** Tasks that do not depend on each other. Each takes `steps`, for the pivots from `from` up to `to`. */
export interface FrontLaunch {
  readonly threads: number;
  readonly steps: number;
  readonly firstTask: number;
  readonly count: number;
  readonly from: number;
  readonly to: number;
  readonly work: number;
}

/** A class, since plain objects and lists are searched for buffers whenever a job returns them, and these are long. */
export class Launches {
  readonly factor: FrontLaunch[] = [];
  readonly forwards: FrontLaunch[] = [];
  readonly backwards: FrontLaunch[] = [];
}

/** The steps of a factorisation: start a front from its children; the three of a block of pivots; update the rest. */
export const FACTOR_STEPS = { assemble: 1, pivot: 2, solve: 4, update: 8, contribute: 16 } as const;

/** The steps of a sweep: exchange unknowns with the children; solve with a segment's triangle; apply what is below it. */
export const SWEEP_STEPS = { children: 1, triangle: 2, rectangle: 4 } as const;

export const ALL_STEPS = 31;

/** Teams of so many threads on a GPU. On a CPU, each is one thread with short vectors. */
export function teamsOf(threads: number): TeamShape {
  return { lanes: { cpu: 4, gpu: 1 }, threads };
}

/** The columns whose triangle one team solves with. */
export const SEGMENT_COLUMNS = 256;

/** All that a factorisation by fronts works out before it sees a number. */
export interface Fronts {
  readonly n: number;
  readonly table: Indices;
  readonly tasks: Indices;
  readonly launches: Launches;
  /** The values that the factors take, and the most that the rests take at once. */
  readonly stored: number;
  readonly scratch: number;
  /** The row and the column of the matrix at each step, before any exchanges. */
  readonly rowOrder: Indices;
  readonly columnOrder: Indices;
  /** For each step, its front's row in the table. */
  readonly owners: Indices;
  /** For each row of each rest: its step; its row in the parent; and its place in a sweep's unknowns. */
  readonly lists: Readonly<Record<'steps' | 'inParent' | 'targets', Indices>>;
  /** Where each entry of the matrix starts among the factors, or −1 if its mirror image stands for it. */
  readonly places: Indices;
}

export class Front {
  readonly first: Expr;
  readonly width: Expr;
  readonly height: Expr;
  readonly restSize: Expr;
  readonly listed: Expr;

  constructor(
    private readonly table: Source,
    private readonly index: Expr,
  ) {
    [this.first, this.width, this.height] = [this.field('first'), this.field('width'), this.field('height')];
    this.restSize = this.height.sub(this.width);
    this.listed = this.field('listed');
  }

  offsetOf(half: Expr | number): Expr {
    return this.field('offset').add(packedSize(this.width, this.height).mul(half));
  }

  /** A half's columns up to `width`. */
  factors(values: Source<Value>, half: Expr | number): Trapezoid {
    return new Trapezoid(values as Memory<Value>, this.offsetOf(half), this.height);
  }

  /** Its columns from `width` on. */
  rest(scratch: Memory<Value>, half: Expr | number): Trapezoid {
    const offset = this.field('scratch').add(packedSize(this.restSize, this.restSize).mul(half));
    return new Trapezoid(scratch, offset, this.height, this.width);
  }

  /** `Trapezoid.column` for any column of the first half, in a buffer where the rests follow the factors, from `stored` on. */
  columnOfWhole(memory: Source<Value>, stored: Expr, j: Expr): Expr {
    const inRest = this.rest(memory as Memory<Value>, 0).column(j);
    return j.lt(this.width).select(this.factors(memory, 0).column(j), inRest.add(stored));
  }

  /** The row for a step that is among this front's. `steps` lists those of the rests. */
  rowOf(steps: Source, step: Expr): Expr {
    const own = step.sub(this.first);
    const inRest = bisect(0, own.lt(this.width).select(0, this.restSize), (r) => steps.at(this.listed.add(r)).ge(step));
    return own.min(this.width).add(inRest);
  }

  /** The parent's row for row `i` of this front's rest. */
  rowInParent(inParent: Source, i: Expr): Expr {
    return inParent.at(this.listed.add(i).sub(this.width));
  }

  /** The columns of this front's rest that fall among some of its parent's. */
  columnsIn(inParent: Source, parent: Front, [begin, end]: IndexRange): IndexRange {
    const { width, height } = this;
    const isPast = (column: Expr) => (j: Expr) => this.rowInParent(inParent, j).ge(column);
    // If they are all the parent's, there is nothing to search.
    return [
      bisect(width, begin.eq(0).select(width, height), isPast(begin)),
      bisect(end.eq(parent.height).select(height, width), height, isPast(end)),
    ];
  }

  forChildren(body: (child: Front) => void): void {
    const next = variable(this.field('child'));
    whileLoop(
      () => next.ne(NONE),
      () => {
        const child = new Front(this.table, next.get());
        body(child);
        next.set(child.field('sibling'));
      },
    );
  }

  private field(name: (typeof FRONT_FIELDS)[number]): Expr {
    return this.table.at(this.index.mul(FRONT_FIELDS.length).add(FRONT_FIELDS.indexOf(name)));
  }
}

/** What every kernel that runs a `Launch` takes. */
export const LAUNCH_PARAMS = { table: indices, tasks: indices, steps: int, firstTask: int, from: int, to: int };

export interface Share {
  readonly front: Front;
  readonly rows: IndexRange;
  readonly columns: IndexRange;
  /** The front that the task will come to so many turns later, or else its last. */
  ahead(turns: number): Front;
}

/** Visits a task's fronts: children first, or with `reversed` last. */
export function forFronts(
  { table, tasks, firstTask }: BoundOf<typeof LAUNCH_PARAMS>,
  task: Expr,
  body: (share: Share) => void,
  reversed = false,
): void {
  const start = firstTask.add(task).mul(TASK_FIELDS.length);
  const [begin, end, row, rowEnd, column, columnEnd] = TASK_FIELDS.map((_, field) => tasks.at(start.add(field)));
  forRange(begin, end, (index) => {
    const frontAt = (turn: Expr): Front => new Front(table, reversed ? end.sub(turn.sub(begin)).sub(1) : turn);
    const front = frontAt(index);
    body({
      front,
      rows: [row, rowEnd.min(front.height)],
      columns: [column, columnEnd.min(front.height)],
      ahead: (turns) => frontAt(index.add(turns).min(end.sub(1))),
    });
  });
}

/** Emits a step if the launch takes it. `steps` is a number in a kernel that is compiled for those alone. */
export function during(steps: Expr | number, step: number, body: () => void): void {
  if (typeof steps !== 'number') when(steps.and(step).ne(0), body);
  else if (steps & step) body();
}

export function overlap([begin, end]: IndexRange, otherBegin: Expr | number, otherEnd: Expr): IndexRange {
  return [begin.max(otherBegin), end.min(otherEnd)];
}
