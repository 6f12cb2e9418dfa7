/** What instructions work on: registers, constants and memory. */

/** What a register holds. */
export type Primitive = 'bool' | 'i32' | 'u32' | 'f32' | 'f64';

/** What memory holds. A load widens the narrow integers to i32 and f16 to f32; a store truncates or rounds back. */
export type Stored = 'u8' | 'i16' | 'u16' | 'f16' | 'i32' | 'u32' | 'f32' | 'f64';

export const STORED_BYTES: Record<Stored, number> = { u8: 1, i16: 2, u16: 2, f16: 2, i32: 4, u32: 4, f32: 4, f64: 8 };

export function loadedType(stored: Stored): Primitive {
  if (stored === 'f16') return 'f32';
  return stored === 'u8' || stored === 'i16' || stored === 'u16' ? 'i32' : stored;
}

/** Defined once, and visible to the end of its block. Only a register from `declare` is ever assigned again. */
export interface Register {
  readonly kind: 'register';
  readonly id: number;
  readonly type: Primitive;
  /** 1, or 2, 4, 8 or 16 for a short vector. */
  readonly lanes: number;
}

export interface Constant {
  readonly kind: 'constant';
  /** Already rounded to its type; a bool is 0 or 1. It may be NaN, infinite or −0. */
  readonly value: number;
  readonly type: Primitive;
  readonly lanes: 1;
}

export type IrOperand = Register | Constant;

/** An array in memory. A region that is written never overlaps another. */
export interface Region {
  readonly kind: 'region';
  readonly id: number;
  /** `global`: a buffer that is passed in. `workgroup`: shared by a workgroup. `private`: one item's or thread's. */
  readonly space: 'global' | 'workgroup' | 'private';
  readonly stored: Stored;
  /** Elements of `stored`, for the spaces whose size is fixed. Such regions start uninitialised, aligned to 16 bytes. */
  readonly length: number;
  /** Whether the program stores to it, atomically or not. */
  written: boolean;
  atomic: boolean;
}

export interface Place {
  readonly region: Region;
  readonly index: IrOperand;
}
