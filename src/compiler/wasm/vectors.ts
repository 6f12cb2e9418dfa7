/** The IR's pure functions on 128-bit vectors. Two 32-bit lanes use the low half, and what is above them is ignored. */
import { sequence } from '../../core/shape.js';
import type { Fn, IrOperand, Register } from '../ir/program.js';
import { type Code, getGlobal, i32, shuffle, simd, vectorBytes } from './encoding.js';
import { COLUMNS, emitScalar, type Opcodes, word } from './scalars.js';

const none = undefined;

const OPCODES: Opcodes = {
  add: [174, 174, 228, 240],
  sub: [177, 177, 229, 241],
  mul: [181, 181, 230, 242],
  div: [none, none, 231, 243],
  abs: [160, none, 224, 236],
  neg: [161, none, 225, 237],
  min: [182, 183],
  max: [184, 185],
  ceil: [none, none, 103, 116],
  floor: [none, none, 104, 117],
  trunc: [none, none, 105, 122],
  round: [none, none, 106, 148],
  sqrt: [none, none, 227, 239],
  not: [77, 77],
  and: [78, 78],
  or: [80, 80],
  xor: [81, 81],
  eq: [55, 55, 65, 71],
  ne: [56, 56, 66, 72],
  lt: [57, 58, 67, 73],
  le: [61, 62, 69, 75],
};

/** By the type made, then the type converted. */
const CONVERSIONS = [
  [none, none, 248, 252],
  [none, none, 249, 253],
  [250, 251, none, 94],
  [254, 255, 95, none],
];

const SPLAT = [17, 17, 19, 20];
const EXTRACT_LANE = [27, 27, 31, 33];
const REPLACE_LANE = [28, 28, 32, 34];
const [AND, BIT_SELECT] = [78, 82];

/** These shift every lane by one scalar. */
const SHIFTS: Opcodes = { shl: [171, 171], shr: [172, 173] };

/** A vector of the 32-bit words of `vector` that are named. */
function shuffleWords(vector: Code, words: readonly number[]): Code {
  return shuffle(
    vector,
    words.map((index) => sequence(4).map((byte) => 4 * index + byte)),
  );
}

const isSame = (a: IrOperand, b: IrOperand): boolean =>
  a === b || (a.kind === 'constant' && b.kind === 'constant' && Object.is(a.value, b.value));

const isZero = (operand?: IrOperand): boolean => operand?.kind === 'constant' && Object.is(operand.value, 0);

export class VectorEmitter {
  /** Constant vectors, which are read from globals. V8 would build them ahead of a loop, even for a rare branch. */
  readonly constants: Code[] = [];
  /** The vectors so far that have one value in every lane, and that value. */
  private readonly uniform = new Map<IrOperand, IrOperand>();

  constructor(
    private readonly read: (operand: IrOperand) => Code,
    private readonly isWide: (operand: IrOperand) => boolean,
  ) {}

  /** An operand for use beside `other`: a mask is brought to its width. */
  beside(operand: IrOperand, other: IrOperand): Code {
    const code = this.read(operand);
    if (operand.type !== 'bool' || operand.lanes === 1 || this.isWide(operand) === this.isWide(other)) return code;
    return shuffleWords(code, this.isWide(other) ? [0, 0, 1, 1] : [0, 2, 0, 2]);
  }

  lane(vector: IrOperand, index: number): Code {
    const extract = [this.read(vector), simd(EXTRACT_LANE[COLUMNS[vector.type]])];
    return vector.type === 'bool'
      ? word('and', [extract, this.isWide(vector) ? 2 * index : index], i32(1))
      : [extract, index];
  }

  /** A vector of these scalars. Any that is undefined is the same as the first. */
  pack({ type }: Register, scalars: readonly (Code | undefined)[]): Code {
    return scalars.map((scalar, index) => {
      if (scalar === undefined) return [];
      const value = type === 'bool' ? word('sub', i32(0), scalar) : scalar;
      return [value, index === 0 ? simd(SPLAT[COLUMNS[type]]) : [simd(REPLACE_LANE[COLUMNS[type]]), index]];
    });
  }

  compute(fn: Fn, result: Register, args: readonly IrOperand[]): Code {
    const from = args[0].type;
    const [a, b, c] = args.map((arg) => this.beside(arg, result));
    const apply = (other: Fn, ...operands: Code[]): Code => [operands, simd(OPCODES[other]?.[COLUMNS[from]] as number)];
    if (OPCODES[fn]?.[COLUMNS[from]] !== undefined) return apply(fn, a, b ?? []);
    const shift = SHIFTS[fn]?.[COLUMNS[from]];
    if (shift && this.uniform.has(args[1])) return [a, this.lane(args[1], 0), simd(shift)];
    switch (fn) {
      case 'pack': {
        if (args.every((arg) => isSame(arg, args[0]))) this.uniform.set(result, args[0]);
        else if (args.every((arg) => arg.kind === 'constant'))
          return getGlobal(this.constants.push(vectorBytes(args)) - 1);
        const scalars = args.map((arg, index) => (index > 0 && isSame(arg, args[0]) ? undefined : this.read(arg)));
        return this.pack(result, scalars);
      }
      case 'lane':
        return this.lane(args[0], (args[1] as IrOperand & { kind: 'constant' }).value);
      case 'select':
        // x64 takes three instructions for a select, and one for this.
        if (isZero(this.uniform.get(args[2]))) return [a, b, simd(AND)];
        return [b, c, a, simd(BIT_SELECT)];
      case 'mulAdd':
        return apply('add', apply('mul', a, b), c);
      case 'bitcast':
        return a;
      case 'convert': {
        const opcode = CONVERSIONS[COLUMNS[result.type]][COLUMNS[from]];
        return opcode === undefined ? a : [a, simd(opcode)];
      }
      default: {
        const lanesAt = (index: number): Code[] => args.map((arg) => this.lane(arg, index));
        const scalars = sequence(result.lanes).map((index) => emitScalar(fn, result.type, from, lanesAt(index)));
        return this.pack(result, scalars);
      }
    }
  }
}
