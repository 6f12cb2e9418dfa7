/**
 * e^(t·A)·b = e^(t·μ)·(e^(τ·B))^s·b, where B = A − μ·I and τ = t / s, by Taylor's series for each step (after Al-Mohy
 * and Higham, 2011). μ and s come from a few products with a random vector, so an operator needs no adjoint. They are
 * only a guess: each series is summed until its terms vanish, and a step whose terms grow too large is taken again in
 * halves.
 */
import { type Dense, makeDense, rowMajor, transposed } from '../../arrays/array.js';
import { epsilonOf } from '../../core/dtype.js';
import { ArgumentError, LimitError, ShapeError } from '../../core/errors.js';
import type { Complex, Scalar } from '../../core/scalar.js';
import { show } from '../../core/show.js';
import type { Task } from '../../runtime/task.js';
import { checkSquare } from '../dense/checks.js';
import { type Window, windowOf } from '../elementwise/dense.js';
import type { Apply, Operator } from '../krylov/operator.js';
import { abs2, type Formulas, type Workspace } from '../krylov/workspace.js';
import { checkProduct, drawInto } from './basis.js';
import { productOf, workspaceFor } from './pencil.js';
import { Repeats } from './repeats.js';
import { complex, magnitude, times } from './small-matrix.js';

/** The |τ|·‖B‖ of a step. Longer steps take fewer products, and their terms cancel more: by about e to this power. */
const REACH = { f32: 3, f64: 8 };

/** A series that has not ended by this term belongs to a step that is too long. */
const MOST_TERMS = 80;

/** Products that estimate the size of B. */
const POWERS = 8;

/** Each step takes up to 50 products, so more than this would never end. */
const MOST_STEPS = 1e7;

const scalarOf = (value: Complex): Scalar => (value.im === 0 ? value.re : value);
const scaled = (value: Complex, factor: number): Complex => times(value, complex(factor));

class Propagator implements Disposable {
  private readonly term: Dense;
  private readonly sum: Dense;
  private readonly image: Dense;
  /** After each term, its square and that of the sum. */
  private readonly squares: Dense;
  private readonly repeats: Repeats;
  private shift = complex(0);
  private steps = 1;
  /** The terms that the last step needed. So many are added before the first look. */
  private expected = 2;

  constructor(
    private readonly work: Workspace,
    private readonly A: Apply,
    private readonly recordable: boolean,
    private readonly t: Complex,
    n: number,
  ) {
    [this.term, this.sum, this.image] = work.vectors(3, n);
    this.squares = work.zeros([MOST_TERMS + 1, 2], work.real);
    this.repeats = new Repeats(work.device);
  }

  /** Chooses μ as about the mean eigenvalue, and s by how fast the powers of B grow. */
  async plan(): Promise<void> {
    const { work, term, image } = this;
    drawInto(work, term, 0, 0);
    let length = await work.norm([term]);
    let [growth, lastGrowth] = [0, 0];
    for (let power = 0; power < POWERS && length > 0; power++) {
      work.update([term], [term], (x) => [x.div(length)]);
      this.A(term, image);
      if (power === 0) {
        const [re, im] = await work.sums(2, [term, image], (x, y) => [x.conj().mul(y).real, x.conj().mul(y).imag]);
        this.shift = complex(checkProduct(work.operation, re), im);
      }
      length = checkProduct(
        work.operation,
        await work.norm([image, term], (y, x) => y.sub(x.mul(scalarOf(this.shift))), term),
      );
      [growth, lastGrowth] = [length, growth];
    }
    this.setSteps(
      Math.max(Math.ceil((magnitude(this.t) * Math.sqrt(growth) * Math.sqrt(lastGrowth)) / REACH[work.real]), 1),
    );
  }

  /** x ← e^(t·A)·x. Its size is kept apart, as a logarithm, so that nothing overflows on the way. */
  async propagate(x: Window): Promise<void> {
    const { work, term, sum, t } = this;
    let length = await work.norm([x]);
    if (!Number.isFinite(length)) throw new ArgumentError(`${work.operation}: every entry of b must be finite.`);
    if (length === 0) return;
    const exponent = times(t, this.shift);
    let twos = 0;
    for (let done = 0; done < this.steps;) {
      // A power of two rounds nothing.
      const power = Math.floor(Math.log2(length));
      work.update([term, sum], [x], (entry) => [entry.div(2 ** power), entry.div(2 ** power)]);
      const next = await this.sumSeries();
      if (next === undefined) {
        this.setSteps(2 * this.steps);
        done *= 2;
      } else {
        work.copy(x, sum);
        [length, twos, done] = [next, twos + power, done + 1];
      }
    }
    // In two halves, each of which is in range if the result is.
    const half = Math.floor((twos + exponent.re / Math.LN2) / 2);
    const rest = 2 ** (twos - half) * Math.exp(exponent.re);
    const size = rest > 0 && rest < Infinity ? rest : Math.exp((twos - half) * Math.LN2 + exponent.re);
    const phase = complex(Math.cos(exponent.im), Math.sin(exponent.im));
    if (Number.isFinite(await work.norm([x], (entry) => entry.mul(scalarOf(scaled(phase, size))).mul(2 ** half), x)))
      return;
    throw new LimitError(`${work.operation}: the result is too large for ${work.dtype}. Use a shorter t, or shift A.`);
  }

  [Symbol.dispose](): void {
    this.repeats[Symbol.dispose]();
  }

  private setSteps(steps: number): void {
    this.steps = steps;
    if (steps <= MOST_STEPS) return;
    const size = (steps * REACH[this.work.real]).toPrecision(2);
    throw new LimitError(
      `${this.work.operation}: |t|·‖A‖ is about ${size}, and the work grows with it. Use a shorter t, or take implicit steps with solve().`,
    );
  }

  /**
   * Adds the series to `sum`, whose length is about 1, and gives its new length; or nothing, if the step is too long.
   */
  private async sumSeries(): Promise<number | undefined> {
    const { work, expected } = this;
    const [negligible, largest] = [(epsilonOf(work.dtype) / 2) ** 2, Math.exp(2 * REACH[work.real])];
    for (let [first, last] = [1, expected]; last <= MOST_TERMS; [first, last] = [last + 1, last + 2]) {
      if (this.recordable) this.repeats.run(`${this.steps}: ${first} to ${last}`, () => this.addTerms(first, last));
      else this.addTerms(first, last);
      const squares = await work.read(this.squares);
      await work.task.pause();
      for (let j = first; j <= last; j++) if (!(squares[2 * j] <= largest)) return undefined;
      const isEnd = (j: number): boolean =>
        j >= 2 && squares[2 * j] + squares[2 * j - 2] <= negligible * squares[2 * last + 1];
      if (!isEnd(last)) continue;
      this.expected = isEnd(last - 2) ? last - 2 : last;
      return Math.sqrt(squares[2 * last + 1]);
    }
    return undefined;
  }

  private addTerms(first: number, last: number): void {
    const { work, term, sum, image } = this;
    for (let j = first; j <= last; j++) {
      this.A(term, image);
      const factor = scalarOf(scaled(this.t, 1 / (this.steps * j)));
      const formulas: Formulas = (y, x, total) => {
        const next = y.sub(x.mul(scalarOf(this.shift))).mul(factor);
        return [next, total.add(next), abs2(next), abs2(total.add(next))];
      };
      work.update([term, sum], [image, term, sum], formulas, windowOf(this.squares, j));
    }
  }
}

export async function exponentialTimes(task: Task, A: Operator, b: Dense, t: Complex): Promise<Dense> {
  const { operation } = task;
  const n = checkSquare(operation, A.shape);
  if (b.shape[0] !== n || b.shape.length > 2) {
    throw new ShapeError(`${operation}: b must have shape [${n}] or [${n}, k], not ${show(b.shape)}.`);
  }
  const work = workspaceFor(task, { ...A, dtype: A.dtype ?? b.dtype }, [b, t.im === 0 ? {} : { dtype: 'c64' }]);
  const { device, dtype } = work;
  const shape = b.shape.toReversed();
  const rows = task.run(() =>
    makeDense(operation, { device, dtype, shape }, (job) => job.clone(rowMajor(job, transposed(b), dtype))),
  );
  if (n === 0 || magnitude(t) === 0) return transposed(rows);
  using propagator = new Propagator(work, productOf(work, A), A.recordable, t, n);
  await propagator.plan();
  if (shape.length === 1) await propagator.propagate(rows);
  else for (let j = 0; j < shape[0]; j++) await propagator.propagate(windowOf(rows, j));
  return transposed(rows);
}
