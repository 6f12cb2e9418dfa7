/** The units of a matrix's rows and columns: diagonal R and C, such that R·A·C has rows and columns of about one size. */
import type { Dense } from '../../arrays/array.js';
import { isZero } from '../../core/scalar.js';
import { apply, type Term, where } from '../../kernels/map/term.js';
import { windowOf } from '../elementwise/dense.js';
import { hasEntries, type Magnitudes, magnitudesOf, normsOf, onesIn } from './magnitudes.js';
import type { KrylovMethod } from './method.js';
import type { Products } from './problem.js';
import { withSubtask } from './subtask.js';
import { Workspace } from './workspace.js';

/** How far norms are from their mean. */
type Spread = 'even' | 'uneven' | 'extreme';

/** Within the first factor of the mean, rows are taken to share one unit. Past the second, scaling takes longer. */
const SPREADS = { uneven: 32, extreme: 1024 };
/** A gradient has the squares of the units, and single precision has too few digits to spare. */
const SQUARED_SPREADS = { uneven: 6, extreme: 32 };
/** More is asked of a side that has been scaled. */
const SCALED_SPREADS = { ...SPREADS, uneven: 8 };

export interface Scaling {
  /** The diagonals of R and C. For a Hermitian method they are the same. */
  readonly rows: Dense;
  readonly columns: Dense;
  readonly magnitudes: Magnitudes;
  readonly rowSpread: Spread;
  /** For least squares, and for other methods if they were looked at. */
  readonly columnNorms?: Dense;
  readonly columnSpread: Spread;
}

/** 1 / size. An empty row or column has no unit, and any will do. */
export const inverseOrOne = (size: Term): Term => where(size.eq(0), 1, apply('div', 1, size));

function invert(space: Workspace, sums: Dense): void {
  space.update([sums], [sums], (sum) => [inverseOrOne(sum)]);
}

/** Of positive values. */
export async function geometricMean(space: Workspace, values: Dense): Promise<number> {
  const [logarithms, count] = await space.sums(2, [values], (value) => [value.log(), value.gt(0).astype(space.real)]);
  return Math.exp(logarithms / count);
}

/** How far, in all, positive values are from their geometric mean, beyond what is even. */
async function unevenness(space: Workspace, values: Dense): Promise<number> {
  const mean = await geometricMean(space, values);
  const distance = (value: Term): Term => value.log().sub(Math.log(mean)).abs();
  const [sum] = await space.sums(1, [values], (value) => [distance(value).sub(Math.log(SPREADS.uneven)).maximum(0)]);
  return sum;
}

async function spreadOf(space: Workspace, norms: Dense, spreads = SPREADS): Promise<Spread> {
  const totals = space.zeros([2], space.real);
  space.update([], [norms], (norm) => [norm, norm.ne(0).astype(space.real)], totals);
  const [uneven, extreme] = await space.sums(
    2,
    [norms, windowOf(totals, 0), windowOf(totals, 1)],
    (norm, sum, count) => {
      const share = norm.div(sum.div(count));
      const isPast = (factor: number): Term => share.gt(factor).or(share.lt(1 / factor).and(norm.ne(0)));
      return [spreads.uneven, spreads.extreme].map((factor) => isPast(factor).astype(space.real));
    },
  );
  return extreme > 0 ? 'extreme' : uneven > 0 ? 'uneven' : 'even';
}

/** Each sweep halves the logarithm of what is left to do (Ruiz, 2001). */
const SYMMETRIC_SWEEPS = { even: 0, uneven: 3, extreme: 8 };

const halfway = (scale: Term, sum: Term): Term => scale.mul(inverseOrOne(scale.mul(sum)).sqrt());

function scaleSymmetrically(space: Workspace, { ofRows }: Magnitudes, norms: Dense, spread: Spread): Dense {
  const [scales, sums] = space.vectors(2, norms.shape[0], space.real);
  space.update([scales], [norms], (norm) => [inverseOrOne(norm).sqrt()]);
  for (let sweep = 0; sweep < SYMMETRIC_SWEEPS[spread]; sweep++) {
    ofRows(scales, sums);
    space.update([scales], [scales, sums], (scale, sum) => [halfway(scale, sum)]);
  }
  return scales;
}

/**
 * Scaling by sums sees only the largest entries, and is slow to find the rest. So it starts from that of the entries
 * to small powers, which see them all: the limit is Curtis and Reid's scaling (1972), of the logarithms.
 */
const POWERS = [1 / 32, 1 / 8, 1 / 2];
const SWEEPS_A_POWER = 6;
const SWEEPS_BY_SUMS = 2;

/** Sets C near to that which makes the mean of the entries' powers 1, in every row and column. */
async function scaleByMeans(outer: Workspace, products: Products, scales: Dense): Promise<void> {
  const { task, device, dtype, partition, real } = outer;
  const { rows, cols } = products;
  using space = new Workspace(task, device, dtype, partition);
  const [[rowCounts, R], [columnCounts, C]] = [rows, cols].map((length) => space.vectors(2, length, real));
  const withPower = (power: number, use: (magnitudes: Magnitudes) => void): Promise<void> =>
    withSubtask(task, device, (subtask) => use(magnitudesOf(new Workspace(subtask, device, dtype), products, power)));
  const balance = (sums: Dense, counts: Dense): void =>
    space.update([sums], [sums, counts], (sum, count) => [inverseOrOne(sum.div(count.maximum(1)))]);

  space.copy(scales, onesIn(space, cols));
  await withPower(0, ({ ofRows, ofColumns }) => {
    ofRows(onesIn(space, cols), rowCounts);
    ofColumns(onesIn(space, rows), columnCounts);
  });
  for (const power of POWERS) {
    space.update([C], [scales], (scale) => [scale.pow(power)]);
    await withPower(power, ({ ofRows, ofColumns }) => {
      for (let sweep = 0; sweep < SWEEPS_A_POWER; sweep++) {
        ofRows(C, R);
        balance(R, rowCounts);
        ofColumns(R, C);
        balance(C, columnCounts);
      }
    });
    space.update([scales], [C], (raised) => [raised.pow(1 / power)]);
  }
}

/** Makes the sums of the columns 1, and of the rows, in turn (Sinkhorn and Knopp, 1967). */
function scaleBySums(space: Workspace, { ofRows, ofColumns }: Magnitudes, R: Dense, C: Dense, sweeps: number): void {
  for (let sweep = 0; ; sweep++) {
    ofRows(C, R);
    invert(space, R);
    if (sweep === sweeps) return;
    ofColumns(R, C);
    invert(space, C);
  }
}

/** A large diagonal entry makes its row and its column equally uneven, and is a penalty on that row. */
const PREFER_ROWS = 1.25;

/**
 * Whether scaling one side evens out the other too. If so, C is left as it should be, and otherwise R and C each scale
 * their own side. One large row makes several columns large, so the side that is less uneven is tried first.
 */
async function scaleOneSide(space: Workspace, { ofRows, ofColumns }: Magnitudes, R: Dense, C: Dense): Promise<boolean> {
  const [rowSums, columnSums] = [R, C].map(({ shape }) => onesIn(space, shape[0]));
  ofRows(columnSums, R);
  ofColumns(rowSums, C);
  for (const sums of [R, C]) invert(space, sums);
  const [inRows, inColumns] = [await unevenness(space, R), await unevenness(space, C)];
  for (const byRows of inRows <= PREFER_ROWS * inColumns ? [true, false] : [false, true]) {
    if (byRows) ofColumns(R, columnSums);
    else ofRows(C, rowSums);
    if ((await spreadOf(space, byRows ? columnSums : rowSums, SCALED_SPREADS)) !== 'even') continue;
    if (byRows) space.copy(C, onesIn(space, C.shape[0]));
    return true;
  }
  return false;
}

/** For an operator, whose entries cannot be raised to a power. Many sweeps by sums would follow the noise in its probes. */
function scaleBothSides(space: Workspace, { ofRows, ofColumns }: Magnitudes, R: Dense, C: Dense): void {
  const [rowSums, columnSums] = [R, C].map(({ shape }) => space.zeros(shape, space.real));
  for (const scales of [R, C]) space.update([scales], [scales], (scale) => [scale.sqrt()]);
  for (let sweep = 0; sweep < SYMMETRIC_SWEEPS.extreme; sweep++) {
    ofRows(C, rowSums);
    ofColumns(R, columnSums);
    space.update([R], [R, rowSums], (scale, sum) => [halfway(scale, sum)]);
    space.update([C], [C, columnSums], (scale, sum) => [halfway(scale, sum)]);
  }
}

async function findScaling(
  space: Workspace,
  products: Products,
  kind: KrylovMethod['kind'],
): Promise<Scaling | undefined> {
  const { operator } = products;
  const rowNorms = normsOf(space, products, 'rows');
  const spreads = kind === 'least-squares' && space.real === 'f32' ? SQUARED_SPREADS : SPREADS;
  // A tall matrix has rows to spare, and some light ones are ordinary.
  const rowSpread = await spreadOf(space, rowNorms, operator.shape[0] > operator.shape[1] ? SPREADS : spreads);
  const magnitudes = magnitudesOf(space, products);
  if (kind === 'hermitian') {
    if (rowSpread === 'even') return undefined;
    const scales = scaleSymmetrically(space, magnitudes, rowNorms, rowSpread);
    return { rows: scales, columns: scales, magnitudes, rowSpread, columnSpread: rowSpread };
  }

  // A square operator's columns would cost an adjoint that nothing else needs, and cannot hide a residual.
  const looksAtColumns = kind === 'least-squares' || operator.matrix !== undefined;
  const columnNorms = looksAtColumns ? normsOf(space, products, 'columns') : undefined;
  const columnSpread = columnNorms ? await spreadOf(space, columnNorms, spreads) : 'even';
  if (rowSpread === 'even' && columnSpread === 'even') return undefined;
  const [rows, columns] = [rowNorms, onesIn(space, products.cols)];
  if (hasEntries(products)) {
    const isExtreme = rowSpread === 'extreme' || columnSpread === 'extreme';
    if (isExtreme && !(await scaleOneSide(space, magnitudes, rows, columns)))
      await scaleByMeans(space, products, columns);
    scaleBySums(space, magnitudes, rows, columns, SWEEPS_BY_SUMS);
  } else {
    if (operator.hasAdjoint && !(await scaleOneSide(space, magnitudes, rows, columns)))
      scaleBothSides(space, magnitudes, rows, columns);
    scaleBySums(space, magnitudes, rows, columns, 0);
  }
  return { rows, columns, magnitudes, rowSpread, columnNorms, columnSpread };
}

/** Undefined for a matrix that needs none. A sparse one never changes, so that is noted with its entries. */
export async function scalingOf(
  space: Workspace,
  products: Products,
  kind: KrylovMethod['kind'],
): Promise<Scaling | undefined> {
  const { matrix } = products.operator;
  if (matrix?.kind !== 'sparse' || !isZero(matrix.fill)) return findScaling(space, products, kind);
  const key = `even for a ${kind} method in ${space.real}, along ${matrix.order[0]}`;
  const note = await space.task.fetch(space.device, (job) =>
    matrix.data.value.derive(job, key, () => ({ isEven: false })),
  );
  if (note.isEven) return undefined;
  const scaling = await findScaling(space, products, kind);
  note.isEven = !scaling;
  return scaling;
}
