// Both sides of each limit in docs/semantics.md that costs little to reach. test/heavy/limits.test.ts has the others.
import assert from 'node:assert/strict';
import { it } from 'node:test';
import { type AnyArray, dense, map, profile, sparse, type Term } from '../../src/index.js';
import { vector } from './problem.js';

const LONGEST = 2 ** 31 - 1;
const MOST = 2 ** 31 - 2 ** 20;

async function assertRefusedAtOnce(call: () => unknown) {
  const { totals } = await profile(() => assert.throws(call, { name: 'LimitError' }));
  assert.ok(totals.allocation.bytes < 2 ** 20, `${call} allocated ${totals.allocation.bytes} bytes first`);
}

const corner = (shape: number[]) => sparse.fromCoords({ coords: shape.map((size) => [size - 1]), values: [7], shape });
const coordsOf = (A: ReturnType<typeof corner>) => A.toCoords().coords.map((list) => [...list]);

it('an axis may be 2³¹ − 1 long', () => {
  const [A, last] = [corner([LONGEST, LONGEST]), LONGEST - 1];
  for (const same of [A.T, A.asFormat('coo'), A.add(A.T), A.mul(A), A.matmul(A), A.triu()]) {
    assert.deepEqual(coordsOf(same), [[last], [last]]);
  }
  assert.deepEqual([A.get(-1, -1), A.get(0, last), A.sum().item(), A.matmul(A).get(last, last)], [7, 0, 7, 49]);
  assert.deepEqual(A.slice([-2, null], [last, LONGEST]).toArray(), [[0], [7]]);
  assert.deepEqual(A.take([last, 0], { axis: 0 }).sum({ axis: 1 }).toArray(), [7, 0]);
  assert.deepEqual(coordsOf(sparse.concat([corner([last]), corner([1])], { axis: 0 })), [[last - 1, last]]);
  assert.deepEqual(dense.zeros([LONGEST, 0]).shape, [LONGEST, 0]);
});

it('an axis may not be 2³¹ long', async () => {
  await assertRefusedAtOnce(() => corner([2 ** 31]));
  await assertRefusedAtOnce(() => dense.zeros([2 ** 31, 0]));
  await assertRefusedAtOnce(() => sparse.concat([corner([LONGEST]), corner([1])], { axis: 0 }));
  await assertRefusedAtOnce(() => corner([2 ** 16, 2 ** 15]).reshape([-1]));
  await assertRefusedAtOnce(() => sparse.kron(corner([2 ** 16, 1]), corner([2 ** 15, 1])));
});

it('an array may have 32 axes, and not 33', async () => {
  const shape = vector(32, (axis) => 1 + (axis % 11 === 0 ? 1 : 0));
  for (const array of [corner(shape), corner(shape).toDense()] as AnyArray[]) {
    assert.equal(array.T.mul(2).sum({ axis: 31 }).sum().item(), 14);
    await assertRefusedAtOnce(() => array.reshape([1, ...shape]));
  }
  await assertRefusedAtOnce(() => corner([1, ...shape]));
  await assertRefusedAtOnce(() => sparse.stack([corner(shape)]));
  await assertRefusedAtOnce(() => dense.stack([dense.zeros(shape)]));
  const nested = (depth: number): never => (depth === 0 ? 1 : [nested(depth - 1)]) as never;
  assert.equal(dense.from(nested(32)).shape.length, 32);
  await assertRefusedAtOnce(() => dense.from(nested(33)));
});

it('one element more than 2³¹ − 2²⁰ is refused before any is allocated', async () => {
  const over = MOST + 1;
  const [column, row] = [dense.ones([2 ** 16, 1]), dense.ones([1, 2 ** 15])];
  for (const call of [
    () => dense.zeros([over], { dtype: 'bool' }),
    () => dense.arange(over),
    () => dense.uniform([over]),
    () => sparse.eye(over),
    () => sparse.random([over, 2], { nnz: over }),
    () => corner([over]).toDense(),
    () => corner([over]).asFormat(['dense']),
    () => corner([over, 2]).sum({ axis: 1 }),
    () => corner([over, 2]).matmul(dense.ones([2])),
    () => column.add(row),
    () => column.matmul(row),
  ]) {
    await assertRefusedAtOnce(call);
  }
});

it('toArray refuses more than 2²⁵ values and lists', async () => {
  await assertRefusedAtOnce(() => corner([2 ** 25 + 1]).toArray());
  await assertRefusedAtOnce(() => corner([2 ** 24 + 1, 1]).toArray());
  await assertRefusedAtOnce(() => dense.zeros([2 ** 25 + 1, 0]).toArray());
});

it('an expression may have 32 arrays, 128 numbers and 1000 steps, and no more', async () => {
  const x = dense.from([1]);
  const ofArrays = (count: number) =>
    map(
      vector(count, () => x),
      (...terms) => terms.reduce((a, b) => a.add(b)),
    );
  const repeated = (count: number, step: (a: Term) => Term) =>
    map([x], (a) => vector(count, () => step).reduce((sum, next) => next(sum), a));
  const ofNumbers = (count: number) => repeated(count, (a) => a.add(1));
  const ofSteps = (count: number) => repeated(count, (a) => a.neg());
  assert.deepEqual([ofArrays(32).item(), ofNumbers(128).item(), ofSteps(1000).item()], [32, 129, 1]);
  for (const call of [() => ofArrays(33), () => ofNumbers(129), () => ofSteps(1001)]) await assertRefusedAtOnce(call);
});
