/** A priority queue of small whole scores: a doubly linked list of nodes for each. */
import { type Expr, type Memory, type Variable, when, whileLoop } from '../../compiler/language.js';
import { advance, type Field, NONE } from './records.js';

export class ScoreQueue {
  /** `first` starts as `NONE` for each score. No waiting node scores under `least`. */
  constructor(
    private readonly first: Memory,
    private readonly node: Readonly<Record<'score' | 'next' | 'previous', Field>>,
    private readonly state: Readonly<Record<'least' | 'waiting', Variable>>,
  ) {}

  add(i: Expr, score: Expr): void {
    const { first, node, state } = this;
    const head = first.at(score);
    node.previous.store(head.eq(NONE).select(i, head), i);
    node.previous.store(i, NONE);
    node.next.store(i, head);
    node.score.store(i, score);
    first.store(score, i);
    state.least.set(state.least.min(score));
    advance(state.waiting);
  }

  remove(i: Expr): void {
    const { first, node, state } = this;
    const [before, after] = [node.previous.at(i), node.next.at(i)];
    node.previous.store(after.eq(NONE).select(i, after), before);
    when(
      before.ne(NONE),
      () => node.next.store(before, after),
      () => first.store(node.score.at(i), after),
    );
    advance(state.waiting, -1);
  }

  /** Removes the node of least score that was added last. There must be one. */
  take(): Expr {
    const { first, state } = this;
    whileLoop(
      () => first.at(state.least).eq(NONE),
      () => advance(state.least),
    );
    const i = first.at(state.least);
    this.remove(i);
    return i;
  }
}
