/** The functions and methods of `lacuna/linalg` and `lacuna/graph`. */
import * as graph from '../../graph/index.js';
import * as linalg from '../../linalg/index.js';
import { type Call, type Calls, plain, prepared } from './inputs.js';

/** Iterative methods stop at other iterates. */
const ITERATED = 1e-3;
const RTOL = 1e-5;

const SPLU = 'la.splu(L.tocsc())';

function iterative(name: 'cg' | 'minres' | 'gmres' | 'bicgstab'): Call<unknown> {
  return plain(
    async ({ L, x }) => (await linalg[name](L, x, { rtol: RTOL })).x,
    `la.${name}(L, x, rtol=${name === 'minres' ? RTOL ** 2 : RTOL})[0]`,
    ITERATED,
  );
}

function leastSquares(name: 'lsqr' | 'lsmr'): Call<unknown> {
  return prepared({
    prepare: ({ A, n }) => A.slice(null, [0, n >> 2]),
    run: async ({ x }, tall) => (await linalg[name](tall, x, { rtol: RTOL })).x,
    peerPrepares: 'A[:, :n >> 2]',
    peer: `la.${name}(ready, x, atol=${RTOL}, btol=${RTOL})[0]`,
    slack: ITERATED,
  });
}

/** A copy of L's pattern, so that nothing that was worked out from it is reused. */
const afresh = (method: 'cholesky' | 'ldl' | 'lu'): Call<unknown> =>
  plain(({ L, x }) => linalg[method](L.triu().add(L.tril(-1))).solve(x), `${SPLU}.solve(x)`);

const withFactors = (run: Call<linalg.Factorization>['run'], peer?: string): Call<unknown> =>
  prepared({ prepare: ({ L }) => linalg.cholesky(L), run, peerPrepares: SPLU, peer });

const preconditioner = (name: 'jacobi' | 'ilu' | 'ichol' | 'amg'): Calls => ({
  [name]: plain(({ L, x }) => linalg[name](L).apply(x)),
  [`${name}, update`]: prepared({ prepare: ({ L }) => linalg[name](L), run: ({ L, x }, M) => M.update(L).apply(x) }),
});

const LINEAR_ALGEBRA: Calls = {
  ...{ cg: iterative('cg'), minres: iterative('minres'), gmres: iterative('gmres'), bicgstab: iterative('bicgstab') },
  ...{ lsqr: leastSquares('lsqr'), lsmr: leastSquares('lsmr') },
  ...{ cholesky: afresh('cholesky'), ldl: afresh('ldl'), lu: afresh('lu') },
  ...{ ...preconditioner('jacobi'), ...preconditioner('ilu'), ...preconditioner('ichol'), ...preconditioner('amg') },
  solve: plain(async ({ L, x }) => (await linalg.solve(L, x)).x, `${SPLU}.solve(x)`, ITERATED),
  'solve, dense': plain(async ({ D }) => (await linalg.solve(D, D)).x, 'np.linalg.solve(D, D)'),
  'solve, with factors': withFactors(({ x }, F) => F.solve(x), 'ready.solve(x)'),
  refactor: withFactors(({ L, x }, F) => F.refactor(L).solve(x), `${SPLU}.solve(x)`),
  factors: withFactors((_, F) => F.factors().L),
  inverseDiagonal: withFactors((_, F) => F.inverseDiagonal()),
  solveTriangular: prepared({
    prepare: ({ L }) => L.tril(),
    run: ({ x }, lower) => linalg.solveTriangular(lower, x),
    peerPrepares: 'sp.tril(L, format="csr")',
    peer: 'la.spsolve_triangular(ready, x)',
  }),
  amd: plain(({ L }) => linalg.amd(L)),
  rcm: plain(({ L }) => linalg.rcm(L), 'graph.reverse_cuthill_mckee(L, True)'),
  'constrain, matrix, rhs': plain(({ L, x }) => {
    const ends = linalg.constrain(L, [0, 1, 2]);
    return [ends.matrix(L), ends.rhs(L, x, 1)];
  }),
  'constrain, reduce, expand': plain(({ L, x }) => {
    const ends = linalg.constrain(L, [0, 1, 2]);
    return [ends.reduce(L), ends.expand(ends.reduce(x))];
  }),
  qr: plain(({ D }) => linalg.qr(D).r, 'np.linalg.qr(D)[1]'),
  eigh: plain(({ D }) => linalg.eigh(D).values, 'np.linalg.eigh(D)[0]'),
  svd: plain(({ D }) => linalg.svd(D).s, 'np.linalg.svd(D)[1]'),
  pinv: plain(({ D }) => linalg.pinv(D), 'np.linalg.pinv(D)'),
  eigsh: prepared({
    prepare: ({ A }) => A.add(A.T),
    run: async (_, S) => (await linalg.eigsh(S, { k: 1 })).values,
    peerPrepares: 'A + A.T',
    peer: 'la.eigsh(ready, 1, tol=1e-10)[0]',
  }),
  eigs: plain(async ({ A }) => (await linalg.eigs(A, { k: 1 })).values, 'la.eigs(A, 1, tol=1e-10)[0]'),
  svds: plain(async ({ A }) => (await linalg.svds(A, { k: 1 })).s, 'la.svds(A, 1, tol=1e-10)[1]'),
  expmMultiply: plain(({ L, x }) => linalg.expmMultiply(L, x, { t: -1 }), 'la.expm_multiply(-L, x)'),
};

const GRAPHS: Calls = {
  'bfs, road': plain(({ road }) => graph.bfs(road, 0), 'graph.dijkstra(road, indices=0, unweighted=True)'),
  'shortestPaths, road': plain(({ road }) => graph.shortestPaths(road, 0), 'graph.dijkstra(road, indices=0)'),
  'shortestPaths, random': plain(({ A }) => graph.shortestPaths(A, 0), 'graph.dijkstra(A, indices=0)'),
  shortestPathTree: plain(
    async ({ road }) => (await graph.shortestPathTree(road, 0)).distances,
    'graph.dijkstra(road, indices=0, return_predecessors=True)[0]',
  ),
  connectedComponents: plain(({ A }) => graph.connectedComponents(A), 'graph.connected_components(A, False)[1]'),
  'connectedComponents, strong': plain(
    async ({ A }) => (await graph.connectedComponents(A, { strong: true })).max().add(1),
    'graph.connected_components(A, True, "strong")[0]',
  ),
  pagerank: plain(({ A }) => graph.pagerank(A)),
  countTriangles: plain(({ A }) => graph.countTriangles(A), 'triangles(A)'),
  laplacian: plain(({ road }) => graph.laplacian(road), 'graph.laplacian(road, use_out_degree=True).tocsr()'),
};

export const SOLVER_CALLS: Calls = { ...LINEAR_ALGEBRA, ...GRAPHS };
