/** The functions and methods of `lacuna`. */
import { BINARY, UNARY } from '../../kernels/map/term.js';
import * as lacuna from '../../index.js';
import { type Calls, plain, prepared } from './inputs.js';

const { dense, sparse } = lacuna;

/** Two generators' sums agree about this well, on the fewest numbers that are drawn. */
const RANDOM = 0.2;

/** NumPy's names, where they are not ours. */
// prettier-ignore
const NUMPY: Readonly<Record<string, string>> = {
  sub: 'subtract', mul: 'multiply', div: 'divide', pow: 'power', floorDiv: 'floor_divide', atan2: 'arctan2',
  eq: 'equal', ne: 'not_equal', lt: 'less', le: 'less_equal', gt: 'greater', ge: 'greater_equal',
  and: 'logical_and', or: 'logical_or', xor: 'logical_xor', not: 'logical_not', neg: 'negative',
  isNaN: 'isnan', isFinite: 'isfinite', asin: 'arcsin', acos: 'arccos', atan: 'arctan',
  asinh: 'arcsinh', acosh: 'arccosh', atanh: 'arctanh',
};

const ELEMENTWISE: Calls = Object.fromEntries([
  ...UNARY.map((name) => [name, plain(({ u }) => u[name](), `np.${NUMPY[name] ?? name}(u)`)]),
  ...BINARY.map((name) => [name, plain(({ u, v }) => u[name](v), `np.${NUMPY[name] ?? name}(u, v)`)]),
]);

const MAKING: Calls = {
  'dense.from': prepared({
    prepare: async ({ u }) => (await u.read()).toTypedArray(),
    run: ({ on }, list) => dense.from(list, on),
    peerPrepares: 'host(u)',
    peer: 'np.array(ready)',
  }),
  'dense.zeros': plain(({ u, on }) => dense.zeros(u.shape, on)),
  'dense.ones': plain(({ u, on }) => dense.ones(u.shape, on), 'np.ones_like(u)'),
  'dense.full': plain(({ u, on }) => dense.full(u.shape, 3, on), 'np.full_like(u, 3)'),
  'dense.arange': plain(({ u, on }) => dense.arange(u.shape[0], on), 'np.arange(len(u), dtype=u.dtype)'),
  'dense.uniform': plain(({ u, on }) => dense.uniform(u.shape, { ...on, seed: 1 }), 'rng.random(len(u))', RANDOM),
  'dense.normal': plain(
    ({ u, on }) => dense.normal(u.shape, { ...on, seed: 1 }),
    'rng.standard_normal(len(u))',
    RANDOM,
  ),
  'dense.concat': plain(({ u, v }) => dense.concat([u, v]), 'np.concatenate([u, v])'),
  'dense.stack': plain(({ u, v }) => dense.stack([u, v], { axis: 1 }), 'np.stack([u, v], axis=1)'),
  'sparse.fromTriplets': plain(
    ({ rows, cols, u, A }) => sparse.fromTriplets({ rows, cols, values: u, shape: A.shape }),
    'sp.coo_matrix((u, (rows, cols)), A.shape).tocsr()',
  ),
  'sparse.fromCoords': plain(({ rows, cols, u, n }) =>
    sparse.fromCoords({ coords: [rows, cols, rows], values: u, shape: [n, n, n] }),
  ),
  'sparse.fromCsr': prepared({
    prepare: async ({ A }) => (await A.read()).toCsr(),
    run: ({ on }, csr) => sparse.fromCsr(csr, on),
  }),
  'sparse.fromCsc': prepared({
    prepare: async ({ A }) => (await A.read()).toCsr(),
    run: ({ on }, csr) => sparse.fromCsc(csr, on),
  }),
  'sparse.fromDense': plain(({ X }) => sparse.fromDense(X), 'sp.csr_matrix(X)'),
  'sparse.eye': plain(({ n, on }) => sparse.eye(n, on), 'sp.eye(n, format="csr")'),
  'sparse.diags': plain(
    ({ n, on }) => sparse.diags([1, 2, 3], [-1, 0, 1], [n, n], on),
    'sp.diags([1., 2., 3.], [-1, 0, 1], (n, n), format="csr")',
  ),
  'sparse.random': plain(({ n, on }) => sparse.random([n, n], { ...on, nnz: 4 * n, seed: 1 })),
  'sparse.kron': plain(({ L, on }) => sparse.kron(L, sparse.eye(2, on)), 'sp.kron(L, sp.eye(2), format="csr")'),
  'sparse.block': plain(
    ({ A, B }) =>
      sparse.block([
        [A, B],
        [null, A],
      ]),
    'sp.bmat([[A, B], [None, A]], format="csr")',
  ),
  'sparse.concat, rows': plain(({ A, B }) => sparse.concat([A, B]), 'sp.vstack([A, B], format="csr")'),
  'sparse.concat, columns': plain(({ A, B }) => sparse.concat([A, B], { axis: 1 }), 'sp.hstack([A, B], format="csr")'),
  'sparse.stack': plain(({ A, B }) => sparse.stack([A, B])),
  'sparse.builder, add, set, build': {
    onHost: true,
    run({ n }) {
      const builder = sparse.builder([n, n]);
      for (let k = 0; k < n; k++) builder.set([k, (7 * k) % n], 1).add([k, k], 2);
      return builder.build();
    },
  },
  'sparse.assembler, assemble': prepared({
    async prepare({ rows, cols, A, on }) {
      const [i, j] = (await Promise.all([rows.read(), cols.read()])).map((list) => list.toTypedArray());
      return sparse.assembler({ rows: i, cols: j, shape: A.shape }, on);
    },
    run: ({ u }, assembler) => assembler.assemble(u),
    peer: 'sp.coo_matrix((u, (rows, cols)), A.shape).tocsr()',
  }),
};

const STRUCTURE: Calls = {
  'transpose, asFormat': plain(
    ({ A, u }) =>
      A.withValues(u.slice([0, A.nnz]))
        .transpose()
        .asFormat('csr'),
    'like(A, u[:A.nnz].copy()).T.tocsr()',
  ),
  reshape: plain(({ A, n }) => A.reshape([n * 2, n / 2]), 'A.reshape(n * 2, n // 2).tocsr()'),
  resize: plain(({ A, n }) => A.resize([n >> 1, 2 * n])),
  'slice, rows': plain(({ A, n }) => A.slice([0, n >> 1]), 'A[:n >> 1]'),
  'slice, columns': plain(({ A, n }) => A.slice(null, [0, n >> 1]), 'A[:, :n >> 1]'),
  'take, rows': plain(({ A, picks }) => A.take(picks, { axis: 0 }), 'A[picks]'),
  'take, columns': plain(({ A, picks }) => A.take(picks, { axis: 1 }), 'A[:, picks]'),
  'take, dense': plain(({ x, rows }) => x.take(rows), 'x[rows]'),
  compress: plain(({ A, mask }) => A.compress(mask, { axis: 0 }), 'A[mask]'),
  diagonal: plain(({ L }) => L.diagonal(), 'L.diagonal()'),
  triu: plain(({ A }) => A.triu(), 'sp.triu(A, format="csr")'),
  tril: plain(({ A }) => A.tril(), 'sp.tril(A, format="csr")'),
  prune: plain(({ A }) => A.round().prune(), 'pruned(A.rint())'),
  withFill: plain(({ A }) => A.withFill(0)),
  withValues: plain(({ A, u }) => A.withValues(u.slice([0, A.nnz])), 'like(A, u[:A.nnz].copy())'),
  toDense: plain(({ Q }) => Q.toDense(), 'Q.toarray()'),
  astype: plain(({ A }) => A.astype('f32'), 'A.astype("float32")'),
  nonzero: plain(({ A }) => lacuna.nonzero(A), 'A.nonzero()'),
  put: plain(({ x, rows, u }) => x.mul(0).put(rows, u, { accumulate: true }), 'np.bincount(rows, u, n)'),
  copyFrom: prepared({ prepare: ({ u }) => u.toDense(), run: ({ v }, copy) => copy.copyFrom(v) }),
  read: plain(({ u }) => u.read()),
  toTypedArray: { onHost: true, run: ({ u }) => u.toTypedArray(), peer: 'u.copy()' },
  toArray: { onHost: true, run: ({ X }) => X.toArray(), peer: 'X.tolist()' },
  toCsr: { onHost: true, run: ({ A }) => A.toCsr().values },
  toCoords: { onHost: true, run: ({ A }) => A.toCoords().values, peer: 'A.tocoo().data' },
  toHybrid: { onHost: true, run: ({ A }) => A.toHybrid() },
  'get, item': { onHost: true, run: ({ L, x }) => L.get(3, 3) + x.slice(0).item(), peer: 'L[3, 3] + x[0]' },
  'share, fromShared': { onHost: true, run: ({ A }) => lacuna.fromShared(A.share()) },
};

const ARITHMETIC: Calls = {
  'add, sparse': plain(({ A, B }) => A.add(B), 'A + B'),
  'mul, sparse': plain(({ A, B }) => A.mul(B), 'A.multiply(B)'),
  'maximum, sparse': plain(({ A, B }) => A.maximum(B), 'A.maximum(B)'),
  'mul, by a number': plain(({ A }) => A.mul(3), 'A * 3'),
  merge: plain(({ A, B, L }) => lacuna.merge([A, B, L]), 'A + B + L'),
  map: plain(({ u, v }) => lacuna.map([u, v], (a, b) => a.mul(b).add(1).sqrt()), 'np.sqrt(u * v + 1)'),
  mapStored: plain(({ A }) => A.mapStored((a) => a.log1p()), 'A.log1p()'),
  where: plain(({ u, v }) => lacuna.where(u.lt(v), u, 0), 'np.where(u < v, u, 0)'),
  clip: plain(({ u }) => u.clip(0.3, 0.6), 'np.clip(u, 0.3, 0.6)'),
  axpy: plain(({ u, v }) => lacuna.axpy(2, u, v.toDense()), 'v + 2 * u'),
  axpby: plain(({ u, v }) => lacuna.axpby(2, u, 3, v), '2 * u + 3 * v'),
  scale: plain(({ A, x }) => A.scale({ rows: x, cols: x }), 'sp.diags(x) @ A @ sp.diags(x)'),
  normalize: plain(({ L }) => L.normalize({ ord: 1, axis: 1 }), 'sp.diags(1 / flat(abs(L).sum(1))) @ L'),
  'softmax, dense': plain(({ X }) => X.softmax({ axis: 1 }), 'softmax(X)'),
  'softmax, sparse': plain(({ A }) => A.softmax({ axis: 1 })),
  allclose: { onHost: true, run: ({ u }) => lacuna.allclose(u, u), peer: 'np.allclose(u, u)' },
};

const STATISTICS: Calls = {
  'sum, rows': plain(({ A }) => A.sum({ axis: 1 }), 'A.sum(1)'),
  'sum, columns': plain(({ A }) => A.sum({ axis: 0 }), 'A.sum(0)'),
  'sum, dense': plain(({ u }) => u.sum(), 'u.sum()'),
  mean: plain(({ A }) => A.mean({ axis: 0 }), 'A.mean(0)'),
  min: plain(({ L }) => L.min({ axis: 1 }), 'L.min(1)'),
  max: plain(({ A }) => A.max({ axis: 0 }), 'A.max(0)'),
  argmin: plain(({ X }) => X.argmin({ axis: 1 }), 'X.argmin(1)'),
  argmax: plain(({ A }) => A.argmax({ axis: 1 }), 'A.argmax(1)'),
  countNonzero: plain(({ A }) => A.countNonzero(), 'A.count_nonzero()'),
  variance: plain(({ X }) => X.variance({ axis: 0 }), 'X.var(0)'),
  std: plain(({ u }) => u.std(), 'u.std()'),
  norm: plain(({ A }) => A.norm(), 'la.norm(A)'),
  any: plain(({ X }) => X.any({ axis: 1 }), 'X.any(1)'),
  all: plain(({ X }) => X.all({ axis: 0 }), 'X.all(0)'),
  cumsum: plain(({ u }) => u.cumsum(), 'u.cumsum()'),
  sort: plain(({ u }) => u.sort(), 'np.sort(u, kind="stable")'),
  argsort: plain(({ u }) => u.argsort(), 'np.argsort(u, kind="stable")'),
  topK: plain(({ u }) => lacuna.topK(u, 10).values, 'np.sort(np.partition(u, -10)[-10:])'),
  keepTop: plain(({ A }) => A.keepTop(3, { axis: 1 })),
};

const PRODUCTS: Calls = {
  dot: plain(({ u, v }) => lacuna.dot(u, v), 'u @ v'),
  vdot: plain(({ A, B }) => lacuna.vdot(A, B), 'A.multiply(B).sum()'),
  'matmul, A·x': plain(({ A, x }) => A.matmul(x), 'A @ x'),
  'matmul, Aᵀ·x': plain(({ A, x }) => A.T.matmul(x), 'A.T @ x'),
  'matmul, A·X': plain(({ A, X }) => A.matmul(X), 'A @ X'),
  'matmul, A·L': plain(({ A, L }) => A.matmul(L), 'A @ L'),
  'matmul, masked': plain(({ L }) => L.matmul(L, { mask: L }), '(L @ L).multiply(L != 0)'),
  'matmul, dense': plain(({ D }) => D.matmul(D), 'D @ D'),
  plan: plain(({ A }) => A.plan().shape),
  'plan, apply': prepared({ prepare: ({ A }) => A.plan(), run: ({ x }, plan) => plan.apply(x), peer: 'A @ x' }),
  'planMatmul, apply': prepared({
    prepare: ({ A, L }) => lacuna.planMatmul(A, L),
    run: ({ A, L }, plan) => plan.apply(A, L),
    peer: 'A @ L',
  }),
  sddmm: plain(({ A, X }) => lacuna.sddmm(A, X, X.T), 'sampled(A, X)'),
  matmulTopK: plain(({ Q, A }) => lacuna.matmulTopK(Q, A, 3).values, 'best(Q @ A, 3)'),
  einsum: plain(({ T, x }) => lacuna.einsum('ijk,k->ij', T, x)),
  explainEinsum: plain(({ A, B, x }) => lacuna.explainEinsum('ij,jk,k->i', A, B, x).cost),
};

export const ARRAY_CALLS: Calls = {
  ...MAKING,
  ...STRUCTURE,
  ...ELEMENTWISE,
  ...ARITHMETIC,
  ...STATISTICS,
  ...PRODUCTS,
};
