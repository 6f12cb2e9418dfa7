/** A Krylov method, set up for one matrix: it chooses how to weigh and scale each right-hand side's problem. */
import type { Dense } from '../../arrays/array.js';
import type { DType } from '../../core/dtype.js';
import { where } from '../../kernels/map/term.js';
import type { Backend } from '../../runtime/backend.js';
import type { Task } from '../../runtime/task.js';
import {
  columnwiseCriterion,
  type Criterion,
  excessOf,
  plainCriterion,
  residualOf,
  rowwiseCriterion,
} from './criterion.js';
import { type Approach, type Ending, iterate, type Log } from './iterate.js';
import { randomise } from './magnitudes.js';
import type { KrylovMethod } from './method.js';
import { once, type Operator } from './operator.js';
import type { Problem, Products, SolverSettings, Solution, StopReason } from './problem.js';
import { inverseOrOne, type Scaling, scalingOf } from './scaling.js';
import { Workspace } from './workspace.js';

export interface Operands {
  readonly A: Operator;
  readonly M?: Operator;
  readonly device: Backend;
  readonly dtype: DType;
  /** From `sharedScaling`, for the same A, dtype and kind of method. */
  readonly scaling?: () => Promise<Scaling | undefined>;
}

export interface Start {
  readonly x0?: Dense;
  /** Whether x0 is another method's answer, so that it may be taken as it is, or dropped for a shorter one. */
  readonly isAnswer?: boolean;
}

/** A weighted norm is only a guide to its criterion, and a restart costs more than going this much further. */
const DEPTH = 1 / 4;

/** A gradient is a poorer guide to a residual. If the residual does not follow it down, there is no exact solution. */
const SUPPOSING_EXACT = { scalesRows: true, depth: 1e-4, mostLeft: 0.01 };

/** A has a null space if solving A·z = A·v misses a random v by this, in each element of a null vector's length. */
const MISSED = 1e-2;

/** Under this, a gradient has no room to fall before it underflows. A factor must be finite, and so must its inverse. */
const LEAST_GRADIENT = { f32: 2 ** -80, f64: 2 ** -900 };
const MOST_DOUBLINGS = { f32: 120, f64: 1000 };

/** Least squares in mixed units. With `scalesColumns` it converges sooner, but x need not be the shortest. */
async function minimise(
  problem: Problem,
  method: KrylovMethod,
  scaling: Scaling,
  { x, scalesColumns }: { x: Dense; scalesColumns: boolean },
  log: Log,
): Promise<Ending> {
  const { space, cols } = problem;
  const units = space.zeros([cols], space.real);
  const diagonal = scalesColumns ? ([units, units] as const) : undefined;
  // Weighing the rows changes the answer only if there is a residual. So first suppose that there is none,
  // unless there is a preconditioner, which was made for the rows as they are.
  if (scaling.rowSpread === 'extreme' && !problem.M) {
    const rowwise = await rowwiseCriterion(problem, scaling);
    const judge: Criterion['judge'] = async (x, measure) => {
      const standing = await rowwise.judge(x, measure);
      // The columns' scales follow the rows' weights.
      scaling.magnitudes.ofColumns(rowwise.weights as Dense, units);
      space.update([units], [units], (sum) => [inverseOrOne(sum)]);
      return standing;
    };
    const approach = { ...SUPPOSING_EXACT, criterion: { ...rowwise, judge }, diagonal };
    const exact = await iterate(problem, method, approach, { x }, log);
    if (exact.reason === 'converged') return exact;
    ({ x } = exact);
  }
  space.update([units], [scaling.columnNorms as Dense], (norm) => [inverseOrOne(norm)]);
  const criterion = await columnwiseCriterion(problem, scaling, units);
  return iterate(problem, method, { criterion, diagonal, depth: DEPTH }, { x }, log);
}

/** Whether the columns of A that are not empty are independent. It takes a solve to find out. */
async function hasFullRank(given: Problem, method: KrylovMethod, scaling: Scaling): Promise<boolean> {
  const { space, rows, cols, A, settings } = given;
  const [random, [v, x], b] = [space.zeros([cols], space.real), space.vectors(2, cols), space.zeros([rows])];
  randomise(space, random, 0);
  space.update([v], [random, scaling.columns, scaling.columnNorms as Dense], (random, unit, norm) => [
    where(norm.eq(0), 0, random.mul(unit)),
  ]);
  A(v, b);
  const problem = {
    ...given,
    b,
    startsFromAnswer: false,
    settings: { ...settings, atol: 0, onProgress: undefined, givesUp: undefined },
  };
  const found = await minimise(problem, method, scaling, { x, scalesColumns: true }, { history: [1], tolerance: 0 });
  return (await space.norm([found.x, v, scaling.columns], (z, v, unit) => z.sub(v).div(unit))) < MISSED;
}

/** Each product is planned when it is first called, unless it is `wanted` from the start. */
function productsOf(task: Task, { A, M, dtype }: Operands, wanted: readonly ('product' | 'adjoint')[] = []): Products {
  const [rows, cols] = (A.partition ?? A).shape;
  const planned = { product: once(() => A.product(task, dtype)), adjoint: once(() => A.adjoint(task, dtype)) };
  for (const which of wanted) planned[which]();
  return {
    ...{ operator: A, rows, cols },
    A: (x, out) => planned.product()(x, out),
    adjoint: (x, out) => planned.adjoint()(x, out),
    M: M?.product(task, dtype),
    recordable: A.recordable && (M?.recordable ?? true),
  };
}

/** A's scaling, for several solvers. It is found when the first of them needs it, and the task holds it. */
export function sharedScaling(task: Task, kind: KrylovMethod['kind'], operands: Operands): Operands['scaling'] {
  const { A, device, dtype } = operands;
  return once(() => scalingOf(new Workspace(task, device, dtype, A.partition), productsOf(task, operands), kind));
}

export class Solver {
  private readonly products: Products;
  private readonly scaling: () => Promise<Scaling | undefined>;
  private fullRank: Promise<boolean> | undefined;

  constructor(
    private readonly task: Task,
    private readonly method: KrylovMethod,
    private readonly operands: Operands,
  ) {
    this.products = productsOf(task, operands, method.kind === 'least-squares' ? ['adjoint', 'product'] : ['product']);
    this.scaling = operands.scaling ?? once(() => scalingOf(this.workspace(), this.products, method.kind));
  }

  /** The task holds the result's x. b and x0 are vectors, which are copied before the first wait. */
  async solve(given: Dense, settings: SolverSettings, { x0, isAnswer = false }: Start = {}): Promise<Solution> {
    const { method, products } = this;
    using space = this.workspace();
    const [[b, r], x] = [space.vectors(2, products.rows), space.zeros([products.cols])];
    space.copy(b, given);
    if (x0) space.copy(x, x0);
    const problem = { ...products, space, settings, b, r, startsFromAnswer: isAnswer };
    const gradient = method.kind === 'least-squares' ? space.zeros([products.cols]) : undefined;

    /** ‖r‖, and the norm that the plain test takes. */
    const normsAt = async (x?: Dense): Promise<[residual: number, tested: number]> => {
      const residual = await residualOf(problem, x);
      if (gradient) products.adjoint(r, gradient);
      return [residual, gradient ? await space.norm([gradient]) : residual];
    };
    const atZero = await normsAt();
    if (gradient && atZero[1] < LEAST_GRADIENT[space.real] && atZero[0] > 0 && atZero[0] < 1 / 2)
      return await this.solveEnlarged(problem, { x0: x0 && x, isAnswer }, atZero[0]);
    if (x0 && atZero[1] === 0) space.clear(x);
    const [residual, tested] = x0 && atZero[1] !== 0 ? await normsAt(x) : atZero;
    const log = { history: [tested], tolerance: Math.max(settings.rtol * atZero[1], settings.atol) };
    const result = (x: Dense, reason: StopReason, [residual, tested]: number[]): Solution => ({
      x: this.task.hold(x),
      converged: reason === 'converged',
      reason,
      iterations: log.history.length - 1,
      residual,
      ...(gradient && { normalResidual: tested }),
      history: log.history,
    });
    if (!Number.isFinite(residual)) return result(x, 'not-finite', [residual, tested]);
    if (tested <= settings.atol) return result(x, 'converged', [residual, tested]);

    const scaling = await this.scaling();
    if (scaling) {
      // A gradient can overflow where the scaled problem does not.
      if (!Number.isFinite(tested)) log.history[0] = residual;
      const ending = await this.solveScaled(problem, scaling, { x, wantsShortest: !x0 || isAnswer }, log);
      return result(ending.x, ending.reason, await normsAt(ending.x));
    }
    const criterion = plainCriterion(problem, atZero[1], gradient);
    const excess = excessOf(tested, log.tolerance);
    const start = { x, standing: { size: tested, scale: residual, excess } };
    const { reason, standing, x: found } = await iterate(problem, method, { criterion }, start, log);
    return result(found, reason, [standing.scale, standing.size]);
  }

  /** Solves for b times the power of two that brings its norm near 1, so that Aᴴ·b does not underflow. */
  private async solveEnlarged({ space, b, settings }: Problem, start: Start, norm: number): Promise<Solution> {
    const factor = 2 ** Math.min(-Math.floor(Math.log2(norm)), MOST_DOUBLINGS[space.real]);
    const scale = (vector: Dense, by: number): void => space.update([vector], [vector], (value) => [value.mul(by)]);
    for (const vector of start.x0 ? [b, start.x0] : [b]) scale(vector, factor);
    const onProgress: SolverSettings['onProgress'] = ({ iteration, residual, tolerance }) =>
      settings.onProgress?.({ iteration, residual: residual / factor, tolerance: tolerance / factor });
    const found = await this.solve(b, { ...settings, atol: settings.atol * factor, onProgress }, start);
    scale(found.x, 1 / factor);
    const [residual, normalResidual] = [found.residual / factor, (found.normalResidual as number) / factor];
    return { ...found, residual, normalResidual, history: found.history.map((size) => size / factor) };
  }

  private async solveScaled(
    problem: Problem,
    scaling: Scaling,
    { x, wantsShortest }: { x: Dense; wantsShortest: boolean },
    log: Log,
  ): Promise<Ending> {
    const { method } = this;
    if (method.kind !== 'least-squares') {
      const approach: Approach = {
        criterion: await rowwiseCriterion(problem, scaling),
        scalesRows: method.kind === 'general',
        diagonal: [scaling.rows, scaling.columns],
        depth: DEPTH,
      };
      return iterate(problem, method, approach, { x }, log);
    }
    const attempt = (x: Dense, scalesColumns: boolean): Promise<Ending> =>
      minimise(problem, method, scaling, { x, scalesColumns }, log);
    if (!wantsShortest || problem.M) return attempt(x, true);

    // Scaled columns lead to the x that is shortest in their units. That matters only if there are several.
    const [equations, unknowns] = problem.operator.shape;
    const scaled = equations < unknowns ? undefined : await attempt(x, true);
    if (scaled && (scaled.reason !== 'converged' || log.history.length === 1)) return scaled;
    if (scaled && (await (this.fullRank ??= hasFullRank(problem, method, scaling)))) return scaled;
    const shortest = await attempt(scaled ? problem.space.zeros([problem.cols]) : x, false);
    return shortest.reason === 'converged' ? shortest : (scaled ?? attempt(shortest.x, true));
  }

  private workspace(): Workspace {
    const { A, device, dtype } = this.operands;
    return new Workspace(this.task, device, dtype, A.partition);
  }
}
