/**
 * The loop around every Krylov method. A method's recurrences drift from the true residual, so they only ever end a
 * cycle. Its correction is then tried, the residual is computed afresh, and another cycle starts from there if need
 * be. So x is always the best iterate that has been checked.
 */
import type { Dense } from '../../arrays/array.js';
import { epsilonOf } from '../../core/dtype.js';
import type { Criterion, Standing } from './criterion.js';
import { Cycles, type Goal } from './cycle.js';
import type { KrylovMethod, Outcome, System } from './method.js';
import type { Apply } from './operator.js';
import type { Problem, StopReason } from './problem.js';
import { type Quantity, square, type StoredVector, Vectors } from './vectors.js';
import { Workspace } from './workspace.js';

/** One way to set about a problem. */
export interface Approach {
  readonly criterion: Criterion;
  /** Whether the criterion's weights scale the rows of A. Otherwise they only weigh the norm that is monitored. */
  readonly scalesRows?: boolean;
  /** The two factors of a diagonal preconditioner, for a problem that has none. Their product might underflow. */
  readonly diagonal?: readonly [Dense, Dense];
  /** How much further than the criterion asks a cycle should go, where its own norm is only a guide. */
  readonly depth?: number;
  /** The share of the norm that a cycle which reached its target may leave, and yet earn another. */
  readonly mostLeft?: number;
}

/** The record of a solve, over all its approaches. */
export interface Log {
  readonly history: number[];
  readonly tolerance: number;
}

export interface Ending {
  readonly x: Dense;
  readonly reason: StopReason;
  /** The norms of the residual and the gradient, if the criterion is the plain one. */
  readonly standing: Standing;
}

type Watcher = Pick<Goal, 'report' | 'givesUp'>;

interface Trial extends Outcome {
  readonly isTaken: boolean;
  /** The share of the norm that a cycle left, and the share that its recurrences said it would. */
  readonly share: number;
  readonly promised: number;
  /** The correction is `scale` times this. */
  readonly step?: { readonly d: Dense; readonly scale: number };
}

/** A cycle that fell short of the tolerance, broke down, or was wrecked, must have left at most this share to earn another. */
const WORTH_REPEATING = { reached: 0.9, breakdown: 0.5, salvaged: 0.01 };

/**
 * A residual at rounding level may be that of a right answer, or of an x that has run away along a null space. In the
 * first case a cycle leaves at most this share of it, by its recurrences; its step is this small beside x; and xᴴ·r is
 * this small beside xᴴ·b.
 */
const SETTLED = { promised: 0.5, step: 1e-3, projection: 1e-2 };

/** Why not to go on after a cycle, if there is a reason. */
function verdict(
  { status, share }: Trial,
  epsilon: number,
  mostLeft = WORTH_REPEATING.reached,
): StopReason | undefined {
  if (status === 'not-finite' || Number.isNaN(share)) return 'not-finite';
  if (status === 'breakdown') return share <= WORTH_REPEATING.breakdown ? undefined : 'breakdown';
  const enough = status === 'reached' ? mostLeft : 1 - Math.sqrt(epsilon) / 100;
  return share <= enough ? undefined : 'stagnation';
}

/** The system as the method sees it. With scaled rows it is W·A, and for a square one the preconditioner is M·W⁻¹. */
function systemOf(space: Workspace, problem: Problem, kind: KrylovMethod['kind'], approach: Approach): System {
  const { rows, cols } = problem;
  const { criterion, scalesRows } = approach;
  const vectors = new Vectors(space);
  const weights = criterion.weights && vectors.of(criterion.weights);
  const W = scalesRows ? weights : undefined;
  const diagonal = problem.M ? undefined : approach.diagonal?.map((factor) => vectors.of(factor));
  const [scratch] = vectors.make(W ? 1 : 0, rows);
  const norming = W ? (kind === 'least-squares' ? diagonal?.[0] : undefined) : weights;
  const apply = (product: Apply, v: StoredVector, out: StoredVector): StoredVector => {
    vectors.flush();
    product(v.array, out.array);
    return out;
  };
  const inScratch = (value: Quantity): StoredVector => (scratch.set(value), scratch);
  const unscales = W && kind === 'general';
  let isWarm = !problem.M;
  return {
    ...{ vectors, rows, cols, r: vectors.of(problem.r) },
    isPreconditioned: Boolean(problem.M ?? diagonal),
    isWarm: () => isWarm,
    A(v, out) {
      apply(problem.A, v, out);
      if (W) out.set(out.mul(W));
    },
    adjoint: (v, out) => void apply(problem.adjoint, W ? inScratch(v.mul(W)) : v, out),
    M(v, room) {
      isWarm = true;
      if (problem.M) return apply(problem.M, unscales ? inScratch(v.div(W)) : v, room);
      return diagonal ? (unscales ? v.div(W) : v).mul(diagonal[0]).mul(diagonal[1]) : v;
    },
    measured: (v) => square(norming ? v.mul(norming) : v),
  };
}

/** Improves `start`, which it may overwrite. `known` is its standing, if its residual is still in r. */
export async function iterate(
  problem: Problem,
  method: KrylovMethod,
  approach: Approach,
  start: { readonly x: Dense; readonly standing?: Standing },
  { history, tolerance }: Log,
): Promise<Ending> {
  const { settings, r, cols } = problem;
  const { criterion, scalesRows, depth = 1 } = approach;
  const { task, device, dtype, partition } = problem.space;
  const epsilon = epsilonOf(dtype);
  const assess = async (x: Dense): Promise<Standing> => criterion.judge(x, await criterion.measure(x));
  let { x, standing: best = await assess(x) } = start;
  const end = (reason: StopReason): Ending => ({ x, reason, standing: best });
  if (!Number.isFinite(best.size + best.scale)) return end('not-finite');
  if (best.excess <= 1) return end('converged');
  if (problem.startsFromAnswer && settings.isDefault && (await criterion.isAtRounding(x))) return end('converged');
  if (history.length > settings.maxIterations) return end('max-iterations');

  using space = new Workspace(task, device, dtype, partition);
  const system = systemOf(space, problem, method.kind, approach);
  const iteration = method.begin(system);
  using cycles = new Cycles(system, iteration, problem.recordable);
  let trial = problem.space.zeros([cols]);
  let aim = settings.margin * depth;
  /** The history goes on from where it was, in proportion to the norm that is reduced. */
  let unit = criterion.weights ? (history.at(-1) as number) / best.size : 1;

  /** Scales r to a norm of 1, and gives the norm that the recurrences start from. */
  async function load({ size, scale }: Standing): Promise<number> {
    if (!scalesRows) {
      space.update([r], [r, scale], (r, scale) => [r.div(scale)]);
      return size / scale;
    }
    space.update([r], [r, criterion.weights as Dense, scale], (r, weight, scale) => [r.div(scale).mul(weight)]);
    if (method.kind !== 'least-squares') return 1;
    const gradient = system.vectors.of(trial);
    system.adjoint(system.r, gradient);
    const squares = space.zeros([1], space.real);
    system.vectors.flush([system.measured(gradient)], squares);
    return Math.sqrt((await space.read(squares))[0]);
  }

  /** Runs a cycle from x, whose residual is in r, and takes its correction if that is a gain. */
  async function tryCycle(limit: number, watcher?: Watcher): Promise<Trial> {
    const before = best;
    const initial = await load(before);
    const outcome = await cycles.run({
      initial,
      target: initial * Math.max(aim / before.excess, epsilon, criterion.floor / before.size),
      limit,
      report: (relative) => watcher?.report(relative * (before.size / initial) * unit),
      givesUp: async () => watcher?.givesUp() ?? false,
    });
    const promised = outcome.least / initial;
    if (outcome.count === 0) return { ...outcome, isTaken: false, share: 1, promised };
    const step = { d: iteration.finish(outcome), scale: before.scale };
    space.update([trial], [x, step.d, step.scale], (x, d, scale) => [x.add(d.mul(scale))]);
    const found = await criterion.measure(trial);
    const { objective = Infinity } = found;
    const isTaken = found.size < before.size || objective < before.scale * (1 - Math.sqrt(epsilon));
    if (isTaken) {
      [x, trial, best] = [trial, x, await criterion.judge(trial, found)];
      if (best.size > 0) unit *= found.size / best.size;
    }
    return { ...outcome, isTaken, share: found.size / before.size, promised, step };
  }

  /** On a singular system, rounding can wreck a cycle that began well. Its first iterations are then run again. */
  async function salvage(wrecked: Trial): Promise<Trial> {
    let last = wrecked;
    while (!last.isTaken && last.promised < WORTH_REPEATING.reached && last.count > 1) {
      await criterion.measure(x);
      last = await tryCycle(Math.floor(last.count / 2));
    }
    return last;
  }

  async function isAtRounding(): Promise<boolean> {
    await criterion.measure(x);
    return criterion.isAtRounding(x);
  }

  /** For an x whose residual is in r, and is at rounding level. */
  async function isSettled({ status, promised, step }: Trial): Promise<boolean> {
    if (!step || (status !== 'reached' && promised > SETTLED.promised)) return false;
    const length = await space.norm([x]);
    if (!((await space.norm([step.d])) * step.scale <= SETTLED.step * length)) return false;
    if (method.kind === 'least-squares') return true;
    const sums = await space.sums(4, [x, r, problem.b], (x, ...others) =>
      others.map((v) => x.div(length).conj().mul(v)).flatMap((term) => [term.real, term.imag]),
    );
    return Math.hypot(sums[0], sums[1]) <= SETTLED.projection * Math.hypot(sums[2], sums[3]);
  }

  let isAbandoned = false;
  const watcher: Watcher = {
    report(residual) {
      task.signal?.throwIfAborted();
      history.push(residual);
      settings.onProgress?.({ iteration: history.length - 1, residual, tolerance });
    },
    givesUp: async () => (isAbandoned ||= (await settings.givesUp?.(history, tolerance)) ?? false),
  };
  for (;;) {
    const last = await tryCycle(settings.maxIterations - (history.length - 1), watcher);
    let fault = verdict(last, epsilon, approach.mostLeft);
    const isSpent = best.excess > 1 && fault && fault !== 'not-finite' && (await isAtRounding());
    if (isSpent && settings.isDefault && (await isSettled(last))) return end('converged');
    if (!isSpent && best.excess > 1 && !last.isTaken && (await salvage(last)).share <= WORTH_REPEATING.salvaged)
      fault = undefined;
    const isOut = isAbandoned || history.length > settings.maxIterations;
    const reason = fault !== 'not-finite' && isOut ? 'max-iterations' : fault;
    // A restart that falls between the tolerance and a lower aim is no place to stop.
    const isShort = last.status === 'limit' && best.excess > settings.margin && !reason;
    if (best.excess <= 1 && !isShort) return end('converged');
    if (reason) return end(reason);
    if (last.status === 'reached') aim /= 2;
  }
}
