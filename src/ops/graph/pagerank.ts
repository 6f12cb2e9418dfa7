/** PageRank by power iteration: x ← damping·Pᵀ·x + (what is left of 1)·restart, where P's rows sum to 1 or to 0. */
import type { Dense, Tensor } from '../../arrays/array.js';
import { deviceOf, type Values } from '../../arrays/input.js';
import { epsilonOf } from '../../core/dtype.js';
import { ArgumentError, ShapeError } from '../../core/errors.js';
import { sameList } from '../../core/shape.js';
import { show } from '../../core/show.js';
import { type Term, where } from '../../kernels/map/term.js';
import type { Task } from '../../runtime/task.js';
import { denseFrom } from '../create-dense.js';
import { checkSquare } from '../dense/checks.js';
import { map } from '../elementwise/map.js';
import { matrixOperator, type Operator, workingType } from '../krylov/operator.js';
import { Workspace } from '../krylov/workspace.js';
import { matmul } from '../products/matmul.js';
import { scale } from '../reduce/norms.js';
import { reduce } from '../reduce/reduce.js';
import { extreme } from '../reduce/statistics.js';
import type { Listed } from '../structure/listed.js';
import { checkRealWeights, numberIn } from './adjacency.js';

export interface RandomWalk {
  readonly damping?: number;
  readonly personalization?: Listed;
  readonly tolerance?: number;
}

/** A score over a subnormal sum of weights may overflow. Times `LIFT`, no such sum is subnormal. */
const LEAST_DIVISOR = { f32: 2 ** -126, f64: 2 ** -1022 };
const LIFT = 2 ** 64;

function checkFraction(operation: string, option: string, value: unknown, canBeZero: boolean): number {
  if (typeof value === 'number' && value < 1 && (value > 0 || (canBeZero && value === 0))) return value;
  throw new ArgumentError(
    `${operation}: ${option} must be ${canBeZero ? '0 or more' : 'above 0'} and below 1, not ${show(value)}.`,
  );
}

const isBad = (weight: Term): Term => weight.ge(0).and(weight.lt(Infinity)).not();

/** The chance of restarting at each of this process's `count` vertices. */
async function restartOf(space: Workspace, count: number, total: number, given: Listed | undefined): Promise<Dense> {
  const { task, operation, dtype, device } = space;
  const restart = space.zeros([count]);
  if (given) {
    if (given.kind === 'sparse') throw new ArgumentError(`${operation}: personalization must be dense. Use toDense().`);
    const weights =
      given.kind === 'host' ? task.run(() => denseFrom(operation, given.data as Values, { dtype, device })) : given;
    if (!sameList(weights.shape, [count]))
      throw new ShapeError(`${operation}: personalization has shape ${show(weights.shape)}, not [${count}].`);
    space.update([restart], [weights], (weight) => [weight.astype(dtype)]);
  } else space.update([restart], [restart], (zero) => [zero.add(1)]);
  const [weight, bad] = await space.sums(2, [restart], (part) => [part, isBad(part).astype(dtype)]);
  if (bad > 0 || (weight === 0 && total > 0)) {
    throw new ArgumentError(`${operation}: personalization must be finite, not negative, and not all 0.`);
  }
  space.update([restart], [restart], (part) => [part.div(weight)]);
  return restart;
}

/** Fills `outWeight` with each row's sum, and gives a graph with the same walk whose sums can be divided by. */
async function weighRows(space: Workspace, graph: Operator, outWeight: Dense): Promise<Operator> {
  const { task, operation, dtype, real } = space;
  const { matrix } = graph;
  const ones = task.run(() => map(operation, [space.zeros(outWeight.shape)], (zero: Term) => zero.add(1)) as Dense);
  if (matrix) task.run(() => void matmul(matrix, ones, { out: outWeight }, operation));
  else graph.product(task, dtype)(ones, outWeight);
  task.free(ones);

  const isTiny = (out: Term): Term => out.gt(0).and(out.lt(LEAST_DIVISOR[real]));
  const [bad, tiny] = await space.sums(2, [outWeight], (out) => [isBad(out).astype(dtype), isTiny(out).astype(dtype)]);
  const lightest = (A: Tensor): Promise<number> => numberIn(task, () => reduce(operation, A, extreme('min')));
  if (bad > 0 || (matrix && matrix.shape[0] > 0 && (await lightest(matrix)) < 0))
    throw new ArgumentError(`${operation}: weights must be finite and not negative.`);
  if (tiny === 0) return graph;
  if (!matrix) throw new ArgumentError(`${operation}: a vertex's weights are too small to divide by. Scale them up.`);
  // The walk depends only on the proportions within each row.
  const lifted = task.run(() => {
    const factors = map(operation, [outWeight], (out: Term) => where(isTiny(out), LIFT, 1).astype(dtype)) as Dense;
    return scale(operation, matrix, [factors, undefined]);
  });
  return weighRows(space, matrixOperator(operation, lifted), outWeight);
}

export async function pagerank(task: Task, graph: Operator, walk: RandomWalk): Promise<Dense> {
  const { operation } = task;
  const total = checkSquare(operation, graph.shape);
  const [count] = graph.partition?.shape ?? [total];
  checkRealWeights(operation, graph);
  const device = deviceOf(operation, graph);
  const dtype = workingType(device, [graph.dtype ?? device.defaultDType]);
  const damping = checkFraction(operation, 'damping', walk.damping ?? 0.85, true);
  const tolerance = checkFraction(operation, 'tolerance', walk.tolerance ?? (dtype === 'f64' ? 1e-10 : 1e-5), false);

  const space = new Workspace(task, device, dtype, graph.partition);
  const restart = await restartOf(space, count, total, walk.personalization);
  const [outWeight, sent, received, scores] = space.vectors(4, count);
  const follow = (await weighRows(space, graph, outWeight)).adjoint(task, dtype);

  /** Moves to the next scores, and gives their change and the share of them that will follow an edge. */
  const step = (restarting: number): Promise<number[]> =>
    space.sums(
      2,
      [received, restart, scores, outWeight],
      (walked, fresh, last, out) => {
        const next = walked.mul(damping).add(fresh.mul(restarting));
        return [next, where(out.gt(0), next.div(out), 0), next.sub(last).abs(), where(out.gt(0), next, 0)];
      },
      [scores, sent],
    );
  let [, walking] = await step(1);
  // Each step shrinks the error by `damping`, so this many are enough for any graph. Most stop far sooner.
  const steps = Math.log(Math.max(tolerance, epsilonOf(dtype)) / 2) / Math.log(damping);
  for (let k = 0, change = Infinity; k < steps && change * damping > tolerance * (1 - damping); k++) {
    await task.pause();
    follow(sent, received);
    // Whatever does not follow an edge restarts, which also keeps rounding from moving the total.
    [change, walking] = await step(1 - damping * walking);
  }
  return scores;
}
