import type { Primitive } from '../../compiler/ir/program.js';

/** The arguments of a launch, as compiled code reads them: each at the start of a slot of 8 bytes. */
export class Frame {
  readonly words: Int32Array;
  readonly addresses: BigUint64Array;
  private readonly singles: Float32Array;
  private readonly doubles: Float64Array;

  constructor(memory: ArrayBufferLike, bytes = memory.byteLength) {
    this.words = new Int32Array(memory, 0, bytes / 4);
    this.addresses = new BigUint64Array(memory, 0, bytes / 8);
    this.singles = new Float32Array(memory, 0, bytes / 4);
    this.doubles = new Float64Array(memory, 0, bytes / 8);
  }

  setNumber(slot: number, type: Primitive, value: number): void {
    if (type === 'f64') this.doubles[slot] = value;
    else if (type === 'f32') this.singles[2 * slot] = value;
    else this.words[2 * slot] = value;
  }
}
