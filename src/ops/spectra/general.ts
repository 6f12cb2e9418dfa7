/**
 * `eigs`. A small residual does not make an eigenvalue right if the matrix is far from normal: a directed path has only
 * 0, yet every point within a half of that has a residual below ε. So values count as found only when a second search,
 * from another start, agrees with the first. Such points differ from one search to the next, and eigenvalues do not.
 */
import type { Dense, Tensor } from '../../arrays/array.js';
import { isComplex, promote } from '../../core/dtype.js';
import type { Complex } from '../../core/scalar.js';
import { sequence } from '../../core/shape.js';
import type { Task } from '../../runtime/task.js';
import { windowOf } from '../elementwise/dense.js';
import { type Apply, matrixOperator, type Operator } from '../krylov/operator.js';
import { Workspace } from '../krylov/workspace.js';
import { type Balanced, balanced } from './balance.js';
import { columnsIn, vectorOf } from './basis.js';
import type { Eigenpairs } from './hermitian.js';
import { type Eigenproblem, TIE } from './eigenproblem.js';
import { lockBest, lockOutliers } from './krylov-schur.js';
import { Locked } from './locked.js';
import { checkShapes, countOutliers, type Pencil, pencilOf, widened, workspaceFor } from './pencil.js';
import { excessOf, Residuals, roundingOf, type Verdict } from './residual.js';
import { eigenpairsOf, type Rank } from './ritz.js';
import { hasEntries } from './row-sizes.js';
import { SpectrumSettings, type SpectrumOptions } from './settings.js';
import { complex, distance, magnitude, ranked, SmallMatrix } from './small-matrix.js';
import { dividedByMass, invertedAbout, invertedAside, SPARE_VALUES, type Transform } from './transforms.js';

export interface GeneralRequest {
  /** The order of the values. With a `sigma`, it is their distance from that. */
  readonly rank: Rank;
  readonly sigma?: Complex;
  readonly mass?: Tensor;
}

/** What a search found: k pairs, the most wanted first, with a row for each vector. */
interface Outcome {
  readonly verdicts: readonly Verdict[];
  readonly rows: Dense;
  readonly finished: boolean;
  readonly confirmed: boolean;
}

/** How hard to try. */
interface Effort {
  /** The tolerances of the two searches. */
  readonly rtols: readonly [number, number];
  readonly agreement: number;
  /** Products after which a search gives up. */
  readonly patience: number;
  readonly basisSize: number;
  /** Values to find beyond k. */
  readonly spare: number;
  /** How many of the largest values to lock first, wanted or not, so that they hide no others. */
  readonly outliers: number;
}

/** An imaginary part this small beside its value is what complex arithmetic leaves on a real one. */
const STRAY_IMAGINARY = 1e-13;

/** A bias, far below any tolerance, that puts a value ahead of its conjugate if it is above the real axis. */
const UPPER_HALF_FIRST = 1e-11;

/**
 * How well two searches must agree, unless `rtol` asks for less. A double eigenvalue with one vector is known only to
 * √ε.
 */
const AGREEMENT = { atFirst: 1e-8, atLast: 1e-7 };

/** A first try that has taken this many products for each row is getting nowhere. */
const PRODUCTS_A_ROW = 50;

/** The second search is this much more accurate, so that the difference between the two is a bound for it. */
const TIGHTER = 0.01;

/** A value of 0 is judged by the rows that its vector reaches, if they are within this factor of the least. */
const WIDEST_UNIT = 1000;

/** A real operator's product with a complex vector, part by part. */
function onComplex(real: Workspace, wide: Workspace, n: number, product: Apply): Apply {
  if (isComplex(real.dtype)) return product;
  const [re, im, first, second] = wide.vectors(4, n, real.dtype);
  return (x, out) => {
    wide.update([re, im], [x], (x) => [x.real, x.imag]);
    product(re, first);
    product(im, second);
    wide.update([out], [first, second], (re, im) => [im.mul(complex(0, 1)).add(re)]);
  };
}

/** Qᴴ·op·Q for the locked vectors, with nothing below each round's block. */
async function projectionOf({ basis, rounds }: Locked, { apply }: Eigenproblem): Promise<SmallMatrix> {
  const H = new SmallMatrix(basis.size, basis.size, true);
  const [x, image] = [basis.newVector(), basis.newVector()];
  let first = 0;
  for (const { length } of rounds) {
    for (let j = first; j < first + length; j++) {
      basis.work.copy(x, basis.vector(j));
      apply(x, image);
      const { components } = await basis.orthogonalise(image, first + length);
      components.forEach((component, i) => H.set(i, j, component));
      await basis.work.task.pause();
    }
    first += length;
  }
  return H;
}

class Search {
  private searches = 0;

  constructor(
    readonly settings: SpectrumSettings,
    readonly request: GeneralRequest,
  ) {}

  /** Two searches, and two more if the shift turns out to be on an eigenvalue. */
  async solve(pencil: Pencil, effort: Effort): Promise<Outcome> {
    const { sigma, rank } = this.request;
    const outcome = await this.twice(
      pencil,
      await (sigma ? invertedAbout(pencil, sigma) : dividedByMass(pencil, rank)),
      effort,
    );
    if (outcome.confirmed || !sigma) return outcome;
    const aside = await invertedAside(pencil, sigma, outcome.verdicts);
    if (!aside) return outcome;
    pencil.space.task.free(outcome.rows);
    return this.twice(pencil, aside, { ...effort, spare: SPARE_VALUES });
  }

  private async twice(pencil: Pencil, given: Transform, effort: Effort): Promise<Outcome> {
    using transform = given;
    const first = await this.once(pencil, transform, effort, effort.rtols[0]);
    if (!first.finished) return first;
    const second = await this.once(pencil, transform, effort, effort.rtols[1]);
    const [kept, other] = second.finished ? [second, first] : [first, second];
    pencil.space.task.free(other.rows);
    return { ...kept, confirmed: excessOf(kept.verdicts) <= 1 && this.agree(pencil, kept, other, effort) };
  }

  private async once(pencil: Pencil, transform: Transform, effort: Effort, rtol: number): Promise<Outcome> {
    const { settings, request } = this;
    const { task, device, dtype, n } = pencil.space;
    const problem = transform.problem(rtol);
    const [k, seed] = [Math.min(settings.k + effort.spare, n), settings.seed + this.searches++];
    const goal = { ...settings.goal((spent) => spent < effort.patience), k, seed, basisSize: effort.basisSize };
    using locked = new Locked(pencil.space, goal);
    await lockOutliers(locked, problem, goal, effort.outliers);
    const finished = await lockBest(locked, problem, goal);

    const pairs = eigenpairsOf(
      task.operation,
      await projectionOf(locked, problem),
      (theta) => TIE * Math.max(problem.tolerance(theta), roundingOf(dtype) * magnitude(theta)),
    );
    const values = pairs.values.map(transform.eigenvalue).map((value) => {
      const isReal = !isComplex(dtype) && Math.abs(value.im) <= STRAY_IMAGINARY * magnitude(value);
      return isReal ? complex(value.re) : value;
    });
    const bias = Math.max(UPPER_HALF_FIRST, isComplex(dtype) ? roundingOf(dtype) : 0);
    const order = ranked(values.length, (j) => request.rank(values[j]) - bias * values[j].im).slice(0, settings.k);
    using wide = new Workspace(task, device, promote(dtype, 'c64'));
    const rows = locked.basis.combinations(pairs.vectors.select(order), wide.dtype);

    const [A, M] = [pencil.A, pencil.M].map((product) => product && onComplex(pencil.work, wide, n, product));
    const residuals = new Residuals(wide, { A: A as Apply, M, sizes: pencil.sizes }, settings.rtol);
    const x = wide.zeros([n]);
    const verdicts: Verdict[] = [];
    for (const place of sequence(order.length)) {
      wide.copy(x, windowOf(rows, place));
      verdicts.push(await residuals.judge(x, values[order[place]]));
    }
    return { verdicts, rows, finished, confirmed: false };
  }

  /** Whether two searches found the same values, or others that are plainly different and wanted just as much. */
  private agree({ space, units }: Pencil, kept: Outcome, other: Outcome, { agreement }: Effort): boolean {
    const { rank } = this.request;
    const share = Math.max(TIE * this.settings.rtol, agreement);
    return kept.verdicts.every(({ value, unit }, j) => {
      const allowed = share * magnitude(value) + roundingOf(space.dtype) * Math.min(unit, WIDEST_UNIT * units.least);
      const nearest = Math.min(...other.verdicts.map((verdict) => distance(verdict.value, value)));
      // An error across the order changes a rank only by its square.
      const isPlain = nearest <= allowed || nearest >= TIE * Math.sqrt(allowed * magnitude(value));
      return isPlain && Math.abs(rank(value) - rank(other.verdicts[j].value)) <= allowed;
    });
  }
}

function pencilIn(work: Workspace, { matrix, mass }: Pick<Pencil, 'matrix' | 'mass'>): Promise<Pencil> {
  return pencilOf(work, matrixOperator(work.operation, matrix as Tensor), mass, false);
}

/** Steps of inverse iteration that a vector may take. Each gains about ten digits, and the scales may span 260. */
const MOST_REFINEMENTS = 30;

/**
 * Turns the vectors of a balanced problem into those of the given one, and says whether they are accurate there too.
 * The error in an entry that was negligible may have been scaled far up, and then inverse iteration takes it down.
 */
async function unbalance(given: Pencil, scaled: Balanced, outcome: Outcome, rtol: number): Promise<boolean> {
  const { task, device, n } = given.space;
  using work = new Workspace(task, device, outcome.rows.dtype);
  const [original, easier] = [await pencilIn(work, given), await pencilIn(work, scaled)];
  const residuals = new Residuals(work, original, rtol);
  const [x, y, image] = work.vectors(3, n);
  const normalise = async (vector: Dense, out: Dense): Promise<void> => {
    const length = await work.norm([vector]);
    work.update([out], [vector], (entry) => [entry.div(length)]);
  };
  /** Makes x from y. In the given units, its residual can only be small beside the whole matrix. */
  const isAccurate = async (value: Complex): Promise<boolean> => {
    work.update([x], [y, scaled.scales], (entry, scale) => [entry.mul(scale)]);
    await normalise(x, x);
    const { error, allowed } = await residuals.judge(x, value);
    return error <= allowed + roundingOf(work.dtype) * original.units.greatest;
  };
  const refine = async (value: Complex): Promise<boolean> => {
    using inverse = await invertedAbout(easier, value);
    for (let step = 0; step < MOST_REFINEMENTS; step++) {
      inverse.problem(rtol).apply(y, image);
      await normalise(image, y);
      if (await isAccurate(value)) return true;
    }
    return false;
  };
  let { confirmed } = outcome;
  for (const [j, { value }] of outcome.verdicts.entries()) {
    work.copy(y, windowOf(outcome.rows, j));
    if (!(await isAccurate(value))) confirmed &&= await refine(value);
    work.copy(windowOf(outcome.rows, j), x);
  }
  return confirmed;
}

/** A second try, with nothing spared: balanced, in the widest precision, and to the last digit. */
async function solveThoroughly(search: Search, given: Pencil): Promise<Outcome> {
  const { basisSize, limits, rtol } = search.settings;
  const { work, matrix, mass, space } = given;
  const scaled = hasEntries(matrix) && hasEntries(mass ?? matrix) ? await balanced(work, matrix, mass) : undefined;
  const pencil = scaled ? await pencilIn(work, scaled) : given;
  const outcome = await search.solve(pencil, {
    rtols: [0, 0],
    agreement: AGREEMENT.atLast,
    patience: Infinity,
    basisSize: limits.memory ? basisSize : Math.min(2 * basisSize, space.n),
    spare: 0,
    outliers: search.request.sigma || limits.memory ? 0 : await countOutliers(pencil),
  });
  return scaled ? { ...outcome, confirmed: await unbalance(given, scaled, outcome, rtol) } : outcome;
}

export async function generalEigenpairs(
  task: Task,
  A: Operator,
  request: GeneralRequest,
  options: SpectrumOptions,
): Promise<Eigenpairs> {
  const { sigma, mass } = request;
  const n = checkShapes(task.operation, A, mass);
  const work = workspaceFor(task, A, [mass ?? {}, sigma?.im ? { dtype: 'c64' } : {}]);
  const settings = new SpectrumSettings(task.operation, options, n, work.dtype);
  const { rtol, basisSize } = settings;
  const search = new Search(settings, request);
  const given = await pencilOf(work, A, mass, false);
  const pencil = sigma ? await widened(given) : given;
  let outcome = await search.solve(pencil, {
    rtols: [rtol, TIGHTER * rtol],
    agreement: AGREEMENT.atFirst,
    patience: PRODUCTS_A_ROW * n,
    basisSize,
    spare: 0,
    outliers: 0,
  });
  if (!outcome.confirmed && !settings.isSpent) {
    task.free(outcome.rows);
    outcome = await solveThoroughly(search, await widened(pencil));
  }
  const dtype = promote(work.dtype, 'c64');
  const values = outcome.verdicts.map(({ value }) => value);
  return {
    values: vectorOf(work, values, dtype),
    vectors: columnsIn(task, outcome.rows, dtype),
    converged: outcome.confirmed,
    iterations: settings.iterations,
  };
}
