/** The ordinary product of two sparse matrices of one dtype. */
import type { Vector } from '../krylov/buffers.js';
import { PLUS_TIMES } from '../semiring.js';
import { arithmeticOf } from '../spgemm/factors.js';
import type { Scaled } from '../spgemm/spgemm.js';

export function plainProduct(left: Vector, right: Vector): Scaled {
  return { arithmetic: arithmeticOf(left.type, left.type, left.type, PLUS_TIMES), left, right, alpha: 1 };
}
