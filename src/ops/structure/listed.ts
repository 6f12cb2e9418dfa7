/** Operands that may be on a device already, or still in the caller's lists. */
import type { Tensor } from '../../arrays/array.js';
import type { Job, Steps } from '../../runtime/job.js';
import { type Body, isSteps } from '../../runtime/perform.js';

export type Listed = Tensor | { readonly kind: 'host'; readonly data: unknown };

/** What a body gives. One that checks an operand on the device has to wait, and one that uploads it does not. */
export function* resultOf<T>(job: Job, body: Body<T>): Steps<T> {
  const result = body(job);
  return isSteps(result) ? yield* result : result;
}
