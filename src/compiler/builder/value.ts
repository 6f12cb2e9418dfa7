import type { ElementType } from '../../core/dtype.js';
import type { Primitive } from '../ir/program.js';

/** The type of a value in a kernel. */
export type ValueType = Primitive | 'c64' | 'c128';

/** What an element of `type` is computed in. */
export function valueTypeOf(type: ElementType): ValueType {
  if (type === 'f16') return 'f32';
  return type === 'u8' || type === 'i16' || type === 'u16' ? 'i32' : type;
}
