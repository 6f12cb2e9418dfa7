/**
 * `svds`. Lanczos on AᴴA, or on A·Aᴴ if that is smaller, finds one side's vectors. The values then come from A times
 * those, so that small ones do not lose the digits that squaring costs. Values far above the rest are deflated on both
 * sides, between the two products, so that neither a large row nor a large column drowns the others.
 */
import { type Dense, type Tensor, transposed } from '../../arrays/array.js';
import { epsilonOf, isComplex } from '../../core/dtype.js';
import { isZero } from '../../core/scalar.js';
import { sequence } from '../../core/shape.js';
import type { Term } from '../../kernels/map/term.js';
import type { Task } from '../../runtime/task.js';
import { windowOf } from '../elementwise/dense.js';
import { astype, map, mapStored } from '../elementwise/map.js';
import { adjointOf, type Apply, assign, matrixOperator, type Operator } from '../krylov/operator.js';
import type { Workspace } from '../krylov/workspace.js';
import { lessFill } from '../products/fill.js';
import { matmul } from '../products/matmul.js';
import { reduce } from '../reduce/reduce.js';
import { extreme, mean } from '../reduce/statistics.js';
import { Basis, checkProduct, drawInto, vectorOf } from './basis.js';
import { BLOCK_WIDTH } from './block-lanczos.js';
import { type Eigenproblem, TIE } from './eigenproblem.js';
import { lockBest } from './krylov-schur.js';
import { Locked } from './locked.js';
import { productOf, workspaceFor } from './pencil.js';
import { roundingOf } from './residual.js';
import { SpectrumSettings, type SpectrumOptions } from './settings.js';
import { complex, ranked } from './small-matrix.js';
import { speedsFor } from './speeds.js';

export interface SingularTriplets {
  readonly u: Dense;
  readonly s: Dense;
  readonly vt: Dense;
  readonly converged: boolean;
  readonly iterations: number;
}

/**
 * A matrix with the same centred form, in which no column is far from 0 beside its spread: each has lost its entry
 * nearest to 0, if they are all on one side. Only a full column can be, so the pattern stays. A constant one becomes 0.
 */
async function withoutOffsets(work: Workspace, matrix: Tensor): Promise<Tensor> {
  const { task, operation, dtype } = work;
  const [A, offsets] = task.run(() => {
    const inexact = matrix.dtype === dtype ? matrix : astype(operation, matrix, dtype);
    const stored = inexact.kind === 'dense' || isZero(inexact.fill) ? inexact : lessFill(operation, inexact, dtype, {});
    const ends = (['min', 'max'] as const).map((end) => reduce(operation, stored, extreme(end), { axis: 0 }));
    return [stored, map(operation, ends, (least: Term, most: Term) => least.maximum(0).add(most.minimum(0))) as Dense];
  });
  if ((await work.norm([offsets])) === 0) return A;
  return task.run(() => mapStored(operation, [A, offsets], (value: Term, offset: Term) => value.sub(offset)));
}

/** The centred matrix is C·A, where C = I − 1·1ᵀ / m subtracts a vector's mean. */
function centred(work: Workspace, m: number, [product, adjoint]: readonly Apply[]): Apply[] {
  const [total, deviations] = [work.zeros([1]), work.zeros([m])];
  const centre = (y: Dense, out: Dense): void => {
    work.update([], [y], (y) => [y], total);
    work.update([out], [y, windowOf(total, 0)], (y, total) => [y.sub(total.div(m))]);
  };
  return [
    (x, out) => {
      product(x, out);
      centre(out, out);
    },
    (y, out) => {
      centre(y, deviations);
      adjoint(deviations, out);
    },
  ];
}

/** A matrix's products with the columns of another, forwards and back, to be called in `task.run`. */
function blockProducts({ task, operation }: Workspace, matrix: Tensor, center: boolean): ((X: Dense) => Dense)[] {
  const adjoint = task.run(() => adjointOf(operation, matrix));
  const centre = (Y: Dense): Dense =>
    center
      ? (map(operation, [Y, reduce(operation, Y, mean, { axis: 0 })], (y: Term, mean: Term) => y.sub(mean)) as Dense)
      : Y;
  return [
    (X) => centre(matmul(matrix, X, {}, operation) as Dense),
    (Y) => matmul(adjoint, centre(Y), {}, operation) as Dense,
  ];
}

/** Passes of Gram–Schmidt that are enough for values 1e30 apart, even in single precision. */
const MOST_PASSES = 5;

/** One side of the matrix: the product that leads to it, the same before any centring, and its singular vectors. */
interface Side {
  readonly product: Apply;
  readonly uncentred: Apply;
  readonly blockProduct: ((X: Dense) => Dense) | undefined;
  readonly basis: Basis;
  /** Scratch vectors. */
  readonly x: Dense;
  readonly y: Dense;
}

class Search implements Disposable {
  private readonly locked: Locked;
  private readonly problem: Eigenproblem;
  /** The side that Lanczos works on, and the other. */
  readonly near: Side;
  readonly far: Side;
  /** The singular value of each vector of the far side. */
  readonly values: number[] = [];
  /** How many of the first vectors have values far above the others', and the rounding of a product without them. */
  private dominant = 0;
  private noise = 0;
  /** AᴴA is divided by about ‖A‖, so that squaring the values neither overflows nor underflows. */
  private unit = 1;
  private readonly record: Dense;

  constructor(
    private readonly work: Workspace,
    private readonly settings: SpectrumSettings,
    sides: readonly (Pick<Side, 'product' | 'uncentred' | 'blockProduct'> & { readonly n: number })[],
    recordable: boolean,
  ) {
    const { task, device, dtype } = work;
    const [near, far] = sides.map(({ n }) => ({ task, device, dtype, n }));
    this.problem = {
      hermitian: true,
      recordable,
      apply: (x, out) => this.gram(x, out),
      rank: ({ re }) => -re,
      tolerance: ({ re }) => {
        const value = Math.sqrt(Math.abs(re)) * Math.sqrt(this.unit);
        return Math.max(settings.rtol * Math.abs(re), (this.noise / this.unit) * (value + this.noise));
      },
      onDominant: () => this.deflate(),
    };
    this.locked = new Locked(near, settings.goal());
    [this.near, this.far] = [this.locked.basis, new Basis(far, settings.k, settings.seed)].map((basis, side) => ({
      ...sides[side],
      basis,
      x: basis.newVector(),
      y: basis.newVector(),
    }));
    this.record = work.zeros([settings.k]);
  }

  /** The places of the k largest values, descending, and whether they have converged. */
  async run(matrix: Tensor | undefined): Promise<{ best: number[]; converged: boolean }> {
    const { work, near, far, settings, values } = this;
    drawInto(work, near.x, settings.seed, 0);
    far.product(near.x, far.x);
    this.unit = checkProduct(work.operation, await work.norm([far.x])) || 1;
    const applyToBlock: Apply = (rows, out) => this.gramOfBlock(rows, out);
    const speeds =
      matrix && (await speedsFor(work, settings, { matrix, passes: 2, n: near.basis.space.n }, applyToBlock));
    let converged = await lockBest(this.locked, { ...this.problem, ...speeds }, settings.goal());
    await this.mapAcross();
    const best = ranked(values.length, (j) => -values[j]).slice(0, settings.k);
    if (converged) {
      await this.forImages(far, near, best, async (j) => {
        converged &&= await this.isAccurate(j, values[best[0]]);
      });
    }
    return { best, converged };
  }

  [Symbol.dispose](): void {
    for (const { basis } of [this.near, this.far]) basis[Symbol.dispose]();
  }

  private gram(x: Dense, out: Dense): void {
    const { work, near, far, dominant, values } = this;
    far.product(x, far.x);
    // Each pass takes out all but ε of what rounding left along a dominant vector.
    const passes =
      dominant === 0
        ? 0
        : Math.min(1 + Math.log(this.noise / values[0]) / Math.log(epsilonOf(work.dtype)), MOST_PASSES);
    for (let pass = 0; pass < passes; pass++) far.basis.subtract(far.x, 0, dominant, this.record);
    work.update([far.x], [far.x], (y) => [y.div(this.unit)]);
    near.product(far.x, out);
  }

  /** Blocks are used only before anything is locked, so there is nothing to deflate. */
  private gramOfBlock(rows: Dense, out: Dense): void {
    const { work, near, far } = this;
    work.task.run(() => {
      const Y = far.blockProduct?.(transposed(rows)) as Dense;
      work.update([Y], [Y], (y) => [y.div(this.unit)]);
      assign(work.operation, transposed(out), near.blockProduct?.(Y) as Dense);
    });
  }

  /** Calls `visit` for each of some vectors of one side, with its product in the other's `x`. */
  private async forImages(
    from: Side,
    to: Side,
    places: readonly number[],
    visit: (j: number) => Promise<void>,
  ): Promise<void> {
    const { work } = this;
    const { task } = work;
    const blockProduct = places.length >= BLOCK_WIDTH / 2 ? to.blockProduct : undefined;
    const images = blockProduct && work.zeros([BLOCK_WIDTH, to.basis.space.n]);
    for (const [turn, j] of places.entries()) {
      if (!images) {
        work.copy(from.x, from.basis.vector(j));
        to.product(from.x, to.x);
      } else {
        if (turn % BLOCK_WIDTH === 0) {
          const block = from.basis.selection(sequence(BLOCK_WIDTH).map((i) => places[turn + i] ?? j));
          task.run(() => assign(task.operation, transposed(images), blockProduct(transposed(block))));
          task.free(block);
        }
        work.copy(to.x, windowOf(images, turn % BLOCK_WIDTH));
      }
      await visit(j);
      await task.pause();
    }
    task.free(images);
  }

  /** Gives each locked vector that lacks them its value, and its vector on the far side. */
  private async mapAcross(): Promise<void> {
    const { near, far, values } = this;
    far.basis.reserve(near.basis.size);
    await this.forImages(near, far, sequence(near.basis.size).slice(values.length), async () => {
      values.push((await far.basis.append(far.x)).length);
    });
  }

  private async deflate(): Promise<void> {
    const { work, near, far } = this;
    await this.mapAcross();
    this.dominant = far.basis.size;
    near.basis.draw(near.x);
    for (let pass = 0; pass < MOST_PASSES; pass++) await near.basis.orthogonalise(near.x);
    this.noise = epsilonOf(work.dtype) * (await this.sizeOfTerms(near, far));
  }

  /**
   * About ‖|A|·|x|‖, which rounding in the product with `from.x` is a share of, less what lies along the dominant
   * vectors. Random factors stop the terms from cancelling. It overwrites the scratch vectors.
   */
  private async sizeOfTerms(from: Side, to: Side): Promise<number> {
    const { work } = this;
    const scatter = ({ basis, x, y }: Side): void => {
      basis.draw(y);
      work.update([x], [x, y], (x, factor) => [x.mul(factor)]);
    };
    scatter(from);
    to.uncentred(from.x, to.x);
    scatter(to);
    return (await to.basis.orthogonalise(to.x, this.dominant)).length;
  }

  /** Judges triplet j by Aᴴ·u − σ·v, less what lies along the vectors of far larger values. `near.x` holds Aᴴ·u. */
  private async isAccurate(j: number, largest: number): Promise<boolean> {
    const { work, near, far, settings } = this;
    const value = this.values[j];
    work.update([near.x], [near.x, near.basis.vector(j)], (image, v) => [image.sub(v.mul(value))]);
    const { length } = await near.basis.orthogonalise(near.x, Math.min(j, this.dominant));
    // Passes of Gram–Schmidt leave this much of the largest value in one that is exactly 0.
    const trace = epsilonOf(work.dtype) ** MOST_PASSES * largest;
    if (length <= (TIE * settings.rtol + roundingOf(work.dtype)) * value + trace) return true;
    let terms = await this.sizeOfTerms(far, near);
    work.copy(near.x, near.basis.vector(j));
    terms += await this.sizeOfTerms(near, far);
    // Rounding is no excuse if it leaves a value few digits, unless the largest value makes as much.
    const excusable = Math.max(epsilonOf(work.dtype) ** 0.25 * value, roundingOf(work.dtype) * largest);
    const rounding = Math.min(roundingOf(work.dtype) * terms + TIE * this.noise, excusable);
    return length <= TIE * settings.rtol * value + rounding;
  }
}

export async function largestTriplets(
  task: Task,
  given: Operator,
  center: boolean,
  options: SpectrumOptions,
): Promise<SingularTriplets> {
  const { operation } = task;
  const work = workspaceFor(task, given, []);
  const [rows, cols] = given.shape;
  const settings = new SpectrumSettings(operation, options, Math.min(rows, cols), work.dtype);
  const A = center && given.matrix ? matrixOperator(operation, await withoutOffsets(work, given.matrix)) : given;
  const uncentred = [productOf(work, A), productOf(work, A, 'adjoint')];
  const products = center ? centred(work, rows, uncentred) : uncentred;
  const inBlocks = A.matrix && blockProducts(work, A.matrix, center);
  const sides = sequence(2).map((side) => ({
    product: products[side],
    uncentred: uncentred[side],
    blockProduct: inBlocks?.[side],
    n: A.shape[side],
  }));
  const isTall = rows >= cols;
  using search = new Search(work, settings, isTall ? sides.reverse() : sides, A.recordable);
  const { best, converged } = await search.run(A.matrix);

  const [left, right] = (isTall ? [search.far, search.near] : [search.near, search.far]).map(({ basis }) =>
    basis.selection(best),
  );
  if (isComplex(work.dtype)) work.update([right], [right], (v) => [v.conj()]);
  const values = best.map((j) => complex(search.values[j]));
  return {
    u: transposed(left),
    s: vectorOf(work, values, work.real),
    vt: right,
    converged,
    iterations: settings.iterations,
  };
}
