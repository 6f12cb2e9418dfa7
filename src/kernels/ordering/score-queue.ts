/** A priority queue of small whole scores: a doubly linked list of nodes for each. */
import { type Expr, forRange, type Variable, whileLoop } from '../../compiler/language.js';
import { advance, type Field, NONE } from './records.js';

export class ScoreQueue {
  /**
   * The first node of each score is kept in the nodes' own table, from `heads` on. A node's `link` is the place there
   * that names it, whether a head or another's `next`, so leaving takes no branch. No waiting node scores under `least`.
   */
  constructor(
    private readonly node: Readonly<Record<'next' | 'link', Field>>,
    private readonly heads: Expr,
    private readonly state: Readonly<Record<'least' | 'waiting', Variable>>,
  ) {}

  clear(scores: Expr): void {
    forRange(0, scores, (score) => this.node.next.table.store(this.heads.add(score), NONE));
  }

  add(i: Expr, score: Expr): void {
    const { next, link } = this.node;
    const head = this.heads.add(score);
    const after = next.table.at(head);
    link.store(after.eq(NONE).select(i, after), next.placeOf(i));
    link.store(i, head);
    next.store(i, after);
    next.table.store(head, i);
    this.state.least.set(this.state.least.min(score));
    advance(this.state.waiting);
  }

  remove(i: Expr): void {
    const { next, link } = this.node;
    const [before, after] = [link.at(i), next.at(i)];
    link.store(after.eq(NONE).select(i, after), before);
    next.table.store(before, after);
    advance(this.state.waiting, -1);
  }

  /** Removes the node of least score that was added last. There must be one. */
  take(): Expr {
    const first = (): Expr => this.node.next.table.at(this.heads.add(this.state.least));
    whileLoop(
      () => first().eq(NONE),
      () => advance(this.state.least),
    );
    const i = first();
    this.remove(i);
    return i;
  }
}
