import { makeSparse, type Sparse, type Tensor, transposed } from '../../arrays/array.js';
import { cooOf, defaultFormat, densePositions, entriesOfSorted, isAffordable } from '../../arrays/convert.js';
import { type Term, where } from '../../kernels/map/term.js';
import { applyNamed, astype, map, mapStored } from '../elementwise/map.js';
import { workingType } from '../krylov/operator.js';
import { reduce } from '../reduce/reduce.js';
import { sum } from '../reduce/statistics.js';
import { diags } from '../structure/generate.js';
import { reshape } from '../structure/reshape.js';
import { triangle } from '../structure/slice.js';
import { checkGraph, checkRealWeights } from './adjacency.js';

function diagonalMatrix(operation: string, vector: Tensor): Sparse {
  if (vector.kind === 'dense') return diags(operation, [vector], [0], undefined, undefined);
  const shape = [...vector.shape, ...vector.shape];
  const matrix = { ...vector, shape, ...defaultFormat(shape, 0) };
  return makeSparse(operation, matrix, (job) => {
    const { coords, values } = cooOf(job, vector);
    return entriesOfSorted(job, { coords: [coords[0], coords[0]], values }, matrix);
  });
}

/** D − A, where D holds each row's sum and loops are ignored; or D^(−1/2)·(D − A)·D^(−1/2). */
export function laplacian(operation: string, A: Sparse, normalized: boolean): Sparse {
  const count = checkGraph(operation, A);
  checkRealWeights(operation, A);
  const weights = astype(operation, A, workingType(A.device, [A.dtype]));
  const links = applyNamed('add', [triangle('tril', weights, -1), triangle('triu', weights, 1)]);
  // Where nearly every vertex has no edge, only the others get a degree.
  const degrees = reduce(operation, links, sum, { axis: 1 }, !isAffordable(count, densePositions(A)));
  const plain = applyNamed('sub', [diagonalMatrix(operation, degrees), links]) as Sparse;
  if (!normalized) return plain;
  const factors = map(operation, [degrees], (degree: Term) => where(degree.eq(0), 1, degree.pow(-0.5)));
  const column = reshape(factors, [count, 1], operation);
  return mapStored(operation, [plain, column, transposed(column)], (a: Term, r: Term, c: Term) => a.mul(r).mul(c));
}
