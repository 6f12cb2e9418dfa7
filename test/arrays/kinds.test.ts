// Whether a result is dense or sparse: the compiler checks each type, and the test that the array agrees with it.
import assert from 'node:assert/strict';
import { it } from 'node:test';
import {
  type AnyArray,
  dense,
  DenseArray,
  einsum,
  explainEinsum,
  matmul,
  merge,
  sparse,
  SparseArray,
  type SparseTensor,
} from '../../src/index.js';

type KindOf<T> = T extends DenseArray ? 'dense' : T extends SparseArray ? 'sparse' : never;
type Claim<T> = 'dense' | 'sparse' extends KindOf<T> ? 'either' : KindOf<T>;

function assertTyped<T extends AnyArray>(array: T, claim: Claim<T>) {
  if (claim !== 'either') assert.ok(array instanceof (claim === 'dense' ? DenseArray : SparseArray));
}

const [A, D, x] = [sparse.eye(2), dense.ones([2, 2]), dense.ones([2])];
const T = sparse.random([2, 2, 2], { nnz: 5 });

it('types a reduction of a tensor as either kind, and one of a matrix as dense', () => {
  const declared: SparseTensor = A;
  assertTyped(T.sum({ axis: 2 }), 'either');
  assertTyped(T.add(T).T.prune().max({ axis: 0 }), 'either');
  assertTyped(merge([T, T]).norm({ axis: 0 }), 'either');
  assertTyped(sparse.stack([A, A]).variance({ axis: 0, ddof: 1 }), 'either');
  assertTyped(sparse.concat([T, T]).sum({ axis: 0 }), 'either');
  assertTyped(sparse.concat([1, 2].map((k) => T.mul(k))).sum({ axis: 0 }), 'either');
  assertTyped(sparse.kron(T, T).sum({ axis: 0 }), 'either');
  assertTyped(A.reshape([1, 2, 2]).any({ axis: 0 }), 'either');
  assertTyped(sparse.builder([1, 1, 1]).build().mean({ axis: 0 }), 'either');
  assertTyped(sparse.fromDense([[[1]]]).sum({ axis: 0 }), 'either');
  assertTyped(sparse.fromCoords(T.toCoords()).sum({ axis: 0 }), 'either');
  assertTyped(declared.sum({ axis: 0 }), 'either');
  assertTyped(T.sum<SparseArray>({ axis: 2 }), 'sparse');
  assertTyped(T.sum(), 'dense');
  assertTyped(A.sum({ axis: 0 }), 'dense');
  assertTyped(sparse.concat([A, D]).sum({ axis: 0 }), 'dense');
  assertTyped(sparse.kron(A, A).sum({ axis: 0 }), 'dense');
  assertTyped(sparse.random([2, 2], { nnz: 1 }).sum({ axis: 0 }), 'dense');
  assertTyped(sparse.fromCoords({ coords: [[0], [0]], values: 1 }).sum({ axis: 0 }), 'dense');
});

it('types an einsum by its subscripts and its operands', () => {
  const either = A as AnyArray;
  assertTyped(einsum('ijk,jr,kr->ir', T, D, D), 'dense');
  assertTyped(einsum('ijk, kr -> ijr', T, D), 'sparse');
  assertTyped(einsum('ijk,kr->ijr', T, D).sum({ axis: 0 }), 'either');
  assertTyped(einsum('ij->i', A), 'sparse');
  assertTyped(einsum('ij,ij->', A, A, {}), 'dense');
  assertTyped(einsum('ij,j->i', A, x, { stream: undefined }), 'dense');
  assertTyped(einsum('ij,jk', A, A), 'sparse');
  assertTyped(einsum('ij,jk', D, A), 'dense');
  assertTyped(einsum('ii', A), 'dense');
  assertTyped(einsum('ij,j->i', either, x), 'dense');
  assertTyped(einsum('ij,jk->ik', either, A), 'either');
  assertTyped(einsum('...j,j', T, x), 'either');
  assertTyped(einsum('ij' as string, A), 'either');
});

it('explains a dense result as dense', () => {
  for (const [subscripts, ...operands] of [
    ['ij,ij->', A, A],
    ['ij,jk,k->i', A, A, x],
    ['ij,ij,->i', A, A, dense.ones([])],
    ['ij->i', A],
    ['ij,jk->ik', A, A],
  ] as const) {
    const isSparse = einsum(subscripts as string, ...(operands as AnyArray[])) instanceof SparseArray;
    assert.equal(explainEinsum(subscripts, ...operands).steps.at(-1)?.sparse, isSparse, subscripts);
  }
});

it('refuses keys and factors that would have no effect', () => {
  const semiring = { add: <T>(a: T) => a, mul: <T>(a: T) => a, zero: 0, one: 1 };
  assert.throws(() => matmul(A, x, { semiring }), /a semiring is .* has no "one"/);
  assert.throws(() => A.asFormat({ levels: ['dense', 'compressed'], axes: [1, 0] } as never), /has no "axes"/);
  assert.throws(() => A.asFormat(A.levels.map((level) => ({ ...level, sorted: false }))), /has no "sorted"/);
  assert.equal(A.asFormat(A.T.levels).format, 'csc');
  assert.throws(() => A.scale({}), /rows, cols/);
  for (const other of [x, A])
    assert.throws(() => matmul(A, other, { semiring: 'or-and', alpha: 2 }), /bools cannot be scaled by 2/);
});
