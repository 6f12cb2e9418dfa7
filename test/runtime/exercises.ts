// A broad list of public operations, each with its answer by plain loops, and some calls that must be refused.
import assert from 'node:assert/strict';
import { epsilonOf } from '../../src/core/dtype.js';
import { imaginaryPart, realPart } from '../../src/core/scalar.js';
import { bfs, connectedComponents, pagerank } from '../../src/graph/index.js';
import * as lacuna from '../../src/index.js';
import { type AnyArray, axpby, axpy, dense, dot, einsum, map, matmul, merge, sparse, where } from '../../src/index.js';
import { encode, readSparse } from '../../src/io/index.js';
import * as linalg from '../../src/linalg/index.js';
import { type Matrix, matrix, type PlainProblem, type Problem, vector } from './problem.js';

export interface Exercise {
  readonly run: (problem: Problem) => AnyArray | Promise<AnyArray>;
  readonly expected: (plain: PlainProblem) => number | number[] | Matrix;
  /** `ordered` leaves out complex numbers, and `floats` leaves only f32 and f64. */
  readonly needs?: 'ordered' | 'floats';
}

const total = (values: number[]) => values.reduce((a, b) => a + b, 0);
const inner = (u: number[], v: number[]) => total(u.map((value, i) => value * v[i]));
const turned = (M: Matrix) => matrix(M[0].length, M.length, (i, j) => M[j][i]);
const applied = (M: Matrix, v: number[]) => M.map((row) => inner(row, v));
const product = (L: Matrix, R: Matrix) => turned(turned(R).map((column) => applied(L, column)));
const each = (M: Matrix, at: (value: number, i: number, j: number) => number) =>
  M.map((row, i) => row.map((value, j) => at(value, i, j)));

const exercise = (run: Exercise['run'], expected: Exercise['expected'], needs?: Exercise['needs']) =>
  ({ run, expected, needs }) satisfies Exercise;
const solver = (run: Exercise['run']) => exercise(run, ({ x }) => x, 'floats');

function tripletsOf({ plain: { A }, m, n }: Problem) {
  const places = A.flatMap((row, i) => row.flatMap((value, j) => (value === 0 ? [] : [[i, j]]))).reverse();
  const [rows, cols] = [places.map(([i]) => i), places.map(([, j]) => j)];
  return { rows, cols, values: places.map(([i, j]) => A[i][j]), shape: [m, n] as const };
}

function assembled(problem: Problem) {
  const { rows, cols, shape, values } = tripletsOf(problem);
  return sparse.assembler({ rows, cols, shape }, problem.options).assemble(values);
}

function onStream({ A, x, options }: Problem) {
  using stream = options.device.stream();
  return A.matmul(x, { stream });
}

// prettier-ignore
export const EXERCISES: Record<string, Exercise> = {
  full: exercise(({ m, c, options }) => dense.full([m], c, options), ({ m, c }) => vector(m, () => c)),
  fromTriplets: exercise((p) => sparse.fromTriplets(tripletsOf(p), p.options), ({ A }) => A, 'ordered'),
  assembler: exercise(assembled, ({ A }) => A, 'ordered'),
  random: exercise(({ m, n, c, options }) => sparse.random([m, n], { nnz: m, seed: c, ...options }).mapStored(() => 1).sum(), ({ m }) => m, 'floats'),
  'a round trip': exercise(({ A, options }) => A.read().then((host) => host.to(options.device)), ({ A }) => A),
  'a file': exercise(async ({ A, options }) => readSparse(await encode(await A.read(), { format: 'mtx' }), options), ({ A }) => A, 'floats'),
  asFormat: exercise(({ A }) => A.asFormat('coo').asFormat('csc'), ({ A }) => A),
  toDense: exercise(({ A }) => A.T.toDense(), ({ A }) => turned(A)),
  reshape: exercise(({ A }) => A.reshape([-1]), ({ A }) => A.flat()),
  slice: exercise(({ A }) => A.slice([null, null, 2], null), ({ A }) => A.filter((_, i) => i % 2 === 0)),
  take: exercise(({ A, picks }) => A.take(picks, { axis: 0 }), ({ A, picks }) => picks.map((i) => A[i])),
  triu: exercise(({ A }) => A.triu(), ({ A }) => each(A, (a, i, j) => (j >= i ? a : 0))),
  concat: exercise(({ A, B }) => sparse.concat([A, B], { axis: 0 }), ({ A, B }) => [...A, ...B]),
  put: exercise(({ y, picks, c }) => y.toDense().put(picks, c), ({ y, picks, c }) => y.map((own, i) => (picks.includes(i) ? c : own))),
  topK: exercise(({ y }) => lacuna.topK(y, 1).values, ({ y }) => [Math.max(...y)], 'ordered'),

  'a scalar sum': exercise(({ A, c }) => A.add(c), ({ A, c }) => each(A, (a) => a + c)),
  'A + B': exercise(({ A, B }) => A.add(B), ({ A, B }) => each(A, (a, i, j) => a + B[i][j])),
  'A ∘ B': exercise(({ A, B }) => A.mul(B).prune(), ({ A, B }) => each(A, (a, i, j) => a * B[i][j])),
  broadcasting: exercise(({ A, x }) => A.mul(x), ({ A, x }) => each(A, (a, _, j) => a * x[j])),
  axpy: exercise(({ y, c }) => axpy(c, y, y.toDense()), ({ y, c }) => y.map((own) => own + c * own)),
  axpby: exercise(({ A, B, c }) => axpby(c, A, -1, B), ({ A, B, c }) => each(A, (a, i, j) => c * a - B[i][j])),
  map: exercise(({ x, b, c }) => map([x, b], (u, v) => where(u.gt(0), u.mul(c), v.neg())), ({ x, b, c }) => x.map((u, i) => (u > 0 ? u * c : -b[i])), 'ordered'),
  exp: exercise(({ y }) => y.exp(), ({ y }) => y.map(Math.exp), 'floats'),
  dot: exercise(({ x, b }) => dot(x, b), ({ x, b }) => inner(x, b)),
  norm: exercise(({ y }) => y.norm(), ({ y }) => Math.sqrt(inner(y, y))),
  'row sums': exercise(({ A }) => A.sum({ axis: 1 }), ({ A }) => A.map(total)),
  'column maxima': exercise(({ A }) => A.max({ axis: 0 }), ({ A }) => turned(A).map((column) => Math.max(...column)), 'ordered'),

  'A·x': exercise(({ A, x }) => A.matmul(x), ({ A, x }) => applied(A, x)),
  'A·x on a stream': exercise(onStream, ({ A, x }) => applied(A, x)),
  'Aᵀ·y': exercise(({ A, y }) => A.T.matmul(y), ({ A, y }) => applied(turned(A), y)),
  'a kept plan': exercise(({ plan, x, y, c }) => plan.apply(x, { out: y.toDense(), beta: c }), ({ A, x, y, c }) => applied(A, x).map((sum, i) => sum + c * y[i])),
  'a new plan': exercise(({ B, x, layout }) => B.plan({ layout }).apply(x), ({ B, x }) => applied(B, x)),
  'A·D': exercise(({ A, D }) => A.matmul(D), ({ A, D }) => product(A, D)),
  'A·S': exercise(({ A, S }) => A.matmul(S), ({ A, S }) => product(A, S)),
  'Dᵀ·D': exercise(({ D }) => D.T.matmul(D), ({ D }) => product(turned(D), D)),
  'a semiring': exercise(
    ({ S, x }) => matmul(S, x, { semiring: { add: (a, b) => a.maximum(b), mul: (a, b) => a.add(b), zero: -100 } }),
    ({ S, x }) => S.map((row) => Math.max(...row.map((s, j) => (s === 0 ? -100 : s + x[j])))),
    'ordered',
  ),
  sddmm: exercise(({ S, D }) => lacuna.sddmm(S, D, D.T), ({ S, D }) => each(S, (s, i, j) => s * inner(D[i], D[j]))),
  merge: exercise(({ A, B }) => merge([A, B, A]), ({ A, B }) => each(A, (a, i, j) => 2 * a + B[i][j])),
  einsum: exercise(({ A, B, x }) => einsum('ij,ij,j->i', A, B, x), ({ A, B, x }) => applied(each(A, (a, i, j) => a * B[i][j]), x)),

  cg: solver(async ({ S, b }) => (await linalg.cg(S, b, { preconditioner: linalg.jacobi(S) })).x),
  gmres: solver(async ({ S, b }) => (await linalg.gmres(S, b, { preconditioner: linalg.ilu(S) })).x),
  amg: solver(async ({ S, b }) => (await linalg.cg(S, b, { preconditioner: linalg.amg(S) })).x),
  cholesky: solver(async ({ S, b }) => linalg.cholesky(await S.read()).solve(await b.read())),
  lu: solver(async ({ S, b }) => linalg.lu(await S.read()).solve(await b.read())),
  bfs: exercise(({ S }) => bfs(S, 0), ({ n }) => vector(n, (i) => i), 'floats'),
  components: exercise(({ S }) => connectedComponents(S), ({ n }) => vector(n, () => 0), 'floats'),
  pagerank: exercise(async ({ S }) => (await pagerank(S.abs(), { damping: 0.2 })).sum(), () => 1, 'floats'),
};

export function suits({ needs }: Exercise, dtype: lacuna.DType) {
  return needs === 'floats' ? dtype === 'f32' || dtype === 'f64' : needs === undefined || !dtype.startsWith('c');
}

function useAfterDisposal({ x }: Problem) {
  const copy = x.toDense();
  copy.dispose();
  return copy.add(1);
}

function giveUp(): never {
  throw new RangeError('The function of a user fails.');
}

/** Calls that fail, some after they have allocated. */
export const MISTAKES: readonly [error: string, call: (problem: Problem) => unknown][] = [
  ['ShapeError', ({ A, n, options }) => A.matmul(dense.ones([n + 1], options))],
  ['IndexError', ({ A, m, options }) => A.take(dense.from([m], { ...options, dtype: 'i32' }), { axis: 0 }).ready()],
  ['LimitError', ({ options }) => dense.zeros([2 ** 16, 2 ** 16], options)],
  ['DisposedError', useAfterDisposal],
  ['RangeError', ({ A, B }) => map([A, B], giveUp)],
  ['RangeError', ({ A, options }) => options.device.scope(() => [A.neg(), giveUp()])],
];

/** The solvers' tolerance, with room for the condition of S. */
const SOLVED = 1e-4;

export async function assertAnswer(name: string, result: AnyArray, expected: readonly number[]) {
  const found = [(await result.read()).toArray()].flat(2) as lacuna.Scalar[];
  const slack =
    Math.max(SOLVED, epsilonOf(result.dtype)) * expected.reduce((most, x) => Math.max(most, Math.abs(x)), 1);
  assert.equal(found.length, expected.length, `${name} in ${result.dtype} has the wrong size`);
  const wrong = found.findIndex((x, k) => !(Math.abs(realPart(x) - expected[k]) <= slack && imaginaryPart(x) === 0));
  if (wrong >= 0) assert.fail(`${name} in ${result.dtype}: ${found[wrong]} at ${wrong}, not ${expected[wrong]}`);
}

export const answerOf = ({ expected }: Exercise, plain: PlainProblem) => [expected(plain)].flat(2);
