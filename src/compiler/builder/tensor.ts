/** Tensor cores, as a kernel uses them. `ir/tensor.ts` has the rules. */
import { sequence } from '../../core/shape.js';
import type { Place, Register } from '../ir/program.js';
import { PANEL, PANEL_RUN, PANEL_SIDE, type Panels, SUM_PLACES, TEAM } from '../ir/tensor.js';
import { variable } from './control.js';
import { coerce, type Expr, literal, type Value } from './expr.js';
import type { Source } from './memory.js';
import { recorder } from './recorder.js';

/** Some panels of a `PanelStore`, as one factor of a product. */
export interface PanelRange {
  readonly first: Expr;
  readonly linesAlongDepth: boolean;
}

/** A workgroup's panels. Make it before any other shared array. */
export class PanelStore {
  private readonly region;

  constructor(panels: number) {
    const isFirst = recorder().regions.every(({ space }) => space !== 'workgroup');
    recorder().require(isFirst, 'panels come before every other shared array');
    this.region = recorder().region('workgroup', 'f16', panels * PANEL);
    this.region.written = true;
  }

  /** Starts to copy the run at source[index], or zeros, to run number `run` of a line. Lines count on across panels. */
  startCopy(line: Expr, run: Expr, source: Source<Value>, index: Expr, condition: Expr): void {
    recorder().require(source.type === 'f16', 'panels hold f16');
    const permuted = run.xor(line.and(PANEL_RUN - 1));
    const [from, target] = [source.placeOf(index), this.place(line.mul(PANEL_SIDE).add(permuted.mul(PANEL_RUN)))];
    const { operand } = coerce(condition, 'bool');
    const reads = [from.region, from.index, target.index, operand];
    recorder().emit({ op: 'tensor', action: 'startCopy', source: from, target, condition: operand }, reads);
  }

  commitCopies(): void {
    recorder().emit({ op: 'tensor', action: 'commitCopies' });
  }

  awaitCopies(pending: number): void {
    recorder().emit({ op: 'tensor', action: 'awaitCopies', pending });
  }

  panels({ first, linesAlongDepth }: PanelRange, extent: number): Panels {
    return { ...this.place(first.mul(PANEL)), extent, linesAlongDepth };
  }

  private place(index: Expr): Place {
    return { region: this.region, index: index.operand };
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

  startProduct(store: PanelStore, left: PanelRange, right: PanelRange): void {
    const [a, b] = [store.panels(left, this.rows), store.panels(right, this.columns)];
    const sums = this.sums.map((sum) => sum.operand as Register);
    recorder().emit({ op: 'tensor', action: 'startProduct', sums, a, b }, [a.index, b.index, ...sums]);
  }

  awaitProducts(pending: number): void {
    recorder().emit({ op: 'tensor', action: 'awaitProducts', pending });
  }

  /** Visits this thread's sums, which come in pairs: (row, column) and the one to its right. */
  forEachPair(thread: Expr, visit: (row: Expr, column: Expr, pair: readonly Expr[]) => void): void {
    const seat = thread.and(TEAM - 1);
    const [top, left] = [seat.shr(5).mul(16).add(seat.and(31).shr(2)), seat.and(3).mul(2)];
    for (let k = 0; k < this.sums.length; k += 2) {
      const [row, column] = SUM_PLACES.ofSum(k, this.columns);
      visit(top.add(row), left.add(column), this.sums.slice(k, k + 2));
    }
  }
}
