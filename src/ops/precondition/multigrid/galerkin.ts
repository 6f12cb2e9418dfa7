/** R·A·P, whose patterns are kept for new values of A. */
import { Entries, type Pattern } from '../../../arrays/entries.js';
import type { Vector } from '../../../kernels/krylov/buffers.js';
import { plainProduct } from '../../../kernels/precondition/product.js';
import { productValues, spgemm, type Symbolic } from '../../../kernels/spgemm/spgemm.js';
import type { Job, Steps } from '../../../runtime/job.js';
import { samePattern } from '../../products/sparse.js';

export interface Galerkin {
  readonly fine: Pattern;
  readonly coarse: Pattern;
  readonly AP: Symbolic;
  readonly RAP: Symbolic;
}

export function* multiplyMatrices(job: Job, a: Entries, b: Entries): Steps<[Entries, Symbolic]> {
  const patterns = { a: a.pattern.csr, b: b.pattern.csr };
  const { symbolic, values } = yield* spgemm(job, patterns, undefined, plainProduct(a.values, b.values));
  return [Entries.ofCsr(job, { ...symbolic.c, values: values as Vector }), symbolic];
}

/** If `known` was made for these R and P, and for A's pattern, only the values are computed. */
export function* galerkin(job: Job, R: Entries, A: Entries, P: Entries, known?: Galerkin): Steps<[Entries, Galerkin]> {
  if (known && (yield* samePattern(job, known.fine, A.pattern))) {
    const right = productValues(job, known.AP, plainProduct(A.values, P.values));
    const values = productValues(job, known.RAP, plainProduct(R.values, right));
    job.free(right);
    return [Entries.of(job, known.coarse, values), known];
  }
  const [right, AP] = yield* multiplyMatrices(job, A, P);
  const [coarse, RAP] = yield* multiplyMatrices(job, R, right);
  return [coarse, { fine: A.pattern, coarse: coarse.pattern, AP, RAP }];
}
