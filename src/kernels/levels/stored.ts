/** Which values are worth storing. */
import { input, memo, scalar } from '../../compiler/language.js';
import { same } from '../../compiler/math/order.js';
import type { DType } from '../../core/dtype.js';
import type { Scalar } from '../../core/scalar.js';
import type { DeviceBuffer } from '../../runtime/buffer.js';
import type { Job, Steps } from '../../runtime/job.js';
import { type Selection, selector } from '../primitives/select.js';

const unlikeSelector = memo((type: DType) =>
  selector('selectUnlike', { values: input(type), fill: scalar(type) }, ({ values, fill }, at) =>
    same(values.at(at), fill).not(),
  ),
);

/** The positions whose value is not `fill`. Here NaN is NaN, and −0 is 0. */
export function selectUnlike(job: Job, values: DeviceBuffer<DType>, fill: Scalar): Steps<Selection> {
  return unlikeSelector(values.type)(job, values.length, { values, fill });
}
