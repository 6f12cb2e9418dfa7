import type { AnyArray, DenseArray } from '../../api/arrays.js';
import { call, takes } from '../../api/call.js';
import { substituteTriangle } from '../../ops/direct/triangular.js';
import type { StreamOptions } from '../../runtime/device.js';

/** The x of T·x = b, for a lower or upper triangular T, sparse or dense, and b of shape [n] or [n, k]. */
export function solveTriangular(T: AnyArray, b: DenseArray, options?: StreamOptions): DenseArray {
  return call('solveTriangular', arguments, takes(2, ['stream']), (open) =>
    substituteTriangle('solveTriangular', open.array(T, 'the matrix'), open.dense(b, 'b')),
  );
}
