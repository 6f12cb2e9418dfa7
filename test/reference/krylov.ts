// Krylov methods by their definitions, not their recurrences: each iterate solves a small problem over the whole space.
import { added, adjoint, type Grid, identity, product, tabulate } from '../linalg/plain-matrices.js';

export const normOf = (vector: Grid) => Math.sqrt(product(adjoint(vector), vector)[0][0].re);

/** A⁻¹·B, by Gauss–Jordan elimination with partial pivoting. */
export function solvePlain(A: Grid, B: Grid): Grid {
  const rows = A.map((row, i) => [[...row, ...B[i]]]);
  const size = (k: number, row: Grid) => Math.hypot(row[0][k].re, row[0][k].im);
  for (let k = 0; k < rows.length; k++) {
    rows.push(...rows.splice(k).sort((a, b) => size(k, b) - size(k, a)));
    const [{ re, im }, square] = [rows[k][0][k], size(k, rows[k]) ** 2];
    rows[k] = product([[{ re: re / square, im: -im / square }]], rows[k]);
    rows.forEach((row, i) => i !== k && (rows[i] = added(row, product([[row[0][k]]], rows[k]), -1)));
  }
  return rows.map(([row]) => row.slice(A.length));
}

/** Orthonormal columns that span v, B·v, …, Bᵏ⁻¹·v. */
function krylovBasis(B: Grid, v: Grid, k: number): Grid {
  const columns: Grid[] = [];
  for (let next = v; columns.length < k; next = product(B, columns.at(-1)!)) {
    for (const unit of [...columns, ...columns]) next = added(next, product(unit, product(adjoint(unit), next)), -1);
    columns.push(product(next, [[{ re: 1 / normOf(next), im: 0 }]]));
  }
  return tabulate(v.length, k, (i, j) => columns[j][i][0]);
}

/** The norm that a method tests, after k iterations from zero with the preconditioner M. */
export function residualAfter(method: string, A: Grid, b: Grid, k: number, M = identity(A[0].length)): number {
  if (method === 'lsqr' || method === 'lsmr') {
    const normal = product(adjoint(A), A);
    return residualAfter(method === 'lsqr' ? 'cg' : 'minres', normal, product(adjoint(A), b), k, M);
  }
  if (method === 'bicgstab') return stabilisedResidual(product(A, M), b, k);
  const V = krylovBasis(product(M, A), product(M, b), k);
  const AV = product(A, V);
  // The residual is orthogonal to the space for CG, least in M's norm for MINRES, and least for GMRES.
  const tests = adjoint({ cg: V, minres: product(M, AV), gmres: AV }[method]!);
  return normOf(added(b, product(AV, solvePlain(product(tests, AV), product(tests, b))), -1));
}

/** BiCG's residual polynomial of degree j, times j factors (1 − ω·A), of which the newest makes the result least. */
function stabilisedResidual(A: Grid, b: Grid, k: number): number {
  let [damping, residual] = [identity(b.length), b];
  for (let j = 1; j <= k; j++) {
    const [AV, tests] = [product(A, krylovBasis(A, b, j)), adjoint(krylovBasis(adjoint(A), b, j))];
    const s = product(damping, added(b, product(AV, solvePlain(product(tests, AV), product(tests, b))), -1));
    const t = product(A, s);
    const [[omega]] = solvePlain(product(adjoint(t), t), product(adjoint(t), s));
    const factor = added(
      identity(b.length),
      product(
        A,
        tabulate(b.length, b.length, (p, q) => (p === q ? omega : 0)),
      ),
      -1,
    );
    [damping, residual] = [product(factor, damping), product(factor, s)];
  }
  return normOf(residual);
}

/** L·U of ILU(0), by right-looking elimination that skips A's zeros. */
export function incompleteProduct(A: Grid): Grid {
  const F = A.map((row) => [...row]);
  const isStored = (i: number, j: number) => A[i][j].re !== 0 || A[i][j].im !== 0;
  for (let k = 0; k < A.length; k++) {
    for (let i = k + 1; i < A.length; i++) {
      if (!isStored(i, k)) continue;
      [[F[i][k]]] = solvePlain([[F[k][k]]], [[F[i][k]]]);
      for (let j = k + 1; j < A.length; j++)
        if (isStored(i, j)) [[F[i][j]]] = added([[F[i][j]]], product([[F[i][k]]], [[F[k][j]]]), -1);
    }
  }
  const L = tabulate(A.length, A.length, (i, j) => (j < i ? F[i][j] : Number(i === j)));
  return product(
    L,
    tabulate(A.length, A.length, (i, j) => (j >= i ? F[i][j] : 0)),
  );
}
