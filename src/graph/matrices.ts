/** What a graph's matrices tell directly. */
import type { SparseArray } from '../api/arrays.js';
import { map, where } from '../api/elementwise.js';
import { matmul } from '../api/products.js';
import * as sparse from '../api/sparse.js';
import { deviceOf } from '../arrays/input.js';
import { ArgumentError } from '../core/errors.js';
import { checkOptions } from '../core/options.js';
import { show } from '../core/show.js';
import { workingType } from '../linalg/operator.js';
import { checkGraph, checkRealWeights, numberIn, undirected } from './adjacency.js';

/** The number of triangles, ignoring weights, directions and loops: the sum of L·L on L's pattern, for the lower triangle L. */
export async function countTriangles(A: SparseArray): Promise<number> {
  checkGraph('countTriangles', A);
  return numberIn(
    A.device.scope(() => {
      const lower = undirected(A).tril(-1).astype('i32');
      return matmul(lower, lower, { mask: lower }).sum();
    }),
  );
}

/**
 * D − A, where D holds each row's sum and loops are ignored. With `normalized`, D^(−1/2)·(D − A)·D^(−1/2), where a vertex
 * with no edges out has 0 on the diagonal.
 */
export function laplacian(A: SparseArray, options?: { readonly normalized?: boolean }): SparseArray {
  checkGraph('laplacian', A);
  checkRealWeights('laplacian', A);
  checkOptions('laplacian', options, ['normalized']);
  const { normalized = false } = options ?? {};
  if (typeof normalized !== 'boolean')
    throw new ArgumentError(`laplacian: normalized must be true or false, not ${show(normalized)}.`);
  const device = deviceOf('laplacian', { device: A.device });
  return device.scope(() => {
    const weights = A.astype(workingType(device, [A.dtype]));
    const links = weights.tril(-1).add(weights.triu(1));
    const degrees = links.sum({ axis: 1 });
    const plain = sparse.diags(degrees).sub(links);
    if (!normalized) return plain;
    const factors = map([degrees], (degree) => where(degree.eq(0), 1, degree.pow(-0.5)));
    return plain.scale({ rows: factors, cols: factors });
  });
}
