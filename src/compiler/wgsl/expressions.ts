/** The IR's operands and pure functions as WGSL. */
import { ARITHMETIC, COMPARISONS, type Spellings } from '../ir/operators.js';
import type { Constant, Fn, IrOperand, Primitive } from '../ir/program.js';

const word = new DataView(new ArrayBuffer(4));

/** A zero that no compiler can see through. */
export const OPAQUE_ZERO = 'launch.zero';

function printConstant({ type, value }: Constant): string {
  if (type === 'bool') return String(value !== 0);
  if (type !== 'f32') return `${type}(${value})`;
  word.setFloat32(0, value);
  // WGSL refuses NaN and infinity as constants, and a compiler that sees a zero may take 0 × NaN to be 0.
  const hidden = value === 0 || !Number.isFinite(value) ? ` | ${OPAQUE_ZERO}` : '';
  return `bitcast<f32>(0x${word.getUint32(0).toString(16)}u${hidden})`;
}

/** Names operands. Each constant is a `let`, since WGSL refuses to overflow in an expression made of literals. */
export class Operands {
  private readonly constants = new Map<string, string>();

  readonly print = (operand: IrOperand): string => {
    if (operand.kind === 'register') return `v${operand.id}`;
    const text = printConstant(operand);
    const name = this.constants.get(text) ?? `c${this.constants.size}`;
    this.constants.set(text, name);
    return name;
  };

  declarations(): string[] {
    return [...this.constants].map(([text, name]) => `let ${name} = ${text};`);
  }
}

const RENAMED: Spellings = {
  mulAdd: 'fma',
  sqrt: 'root',
  popcount: 'countOneBits',
  clz: 'countLeadingZeros',
};

function printComparison(fn: Fn, args: readonly IrOperand[], print: Operands['print']): string {
  const plain = args.map(print).join(` ${COMPARISONS[fn]} `);
  const doubtful = args.filter((arg) => arg.type === 'f32' && (arg.kind === 'register' || Number.isNaN(arg.value)));
  if (doubtful.length === 0) return plain;
  const unordered = [...new Set(doubtful)].map((arg) => `isNan(${print(arg)})`).join(' | ');
  return fn === 'ne' ? `(${plain}) | ${unordered}` : `(${plain}) & !(${unordered})`;
}

export function printCompute(fn: Fn, type: Primitive, args: readonly IrOperand[], print: Operands['print']): string {
  const [a, b, c] = args.map(print);
  if (COMPARISONS[fn]) return printComparison(fn, args, print);
  if (type === 'f32' && fn === 'div') return `divide(${a}, ${b})`;
  // ∞ − ∞ is not 0.
  if (type === 'f32' && fn === 'sub' && a === b) return `${a} - bitcast<f32>(bitcast<u32>(${a}) | ${OPAQUE_ZERO})`;
  if (type === 'bool' && fn === 'xor') return `${a} != ${b}`;
  if (ARITHMETIC[fn]) return `${a} ${ARITHMETIC[fn]} ${b}`;
  switch (fn) {
    case 'select':
      return `select(${c}, ${b}, ${a})`;
    case 'not':
      return type === 'bool' ? `!${a}` : `~${a}`;
    case 'neg':
      return `-${a}`;
    case 'shl':
    case 'shr':
      return `${a} ${fn === 'shl' ? '<<' : '>>'} u32(${b})`;
    case 'convert':
      return args[0].type === 'f32' ? `${type === 'i32' ? 'toI32' : 'toU32'}(${a})` : `${type}(${a})`;
    case 'bitcast':
      return `bitcast<${type}>(${a})`;
    default:
      return `${RENAMED[fn] ?? fn}(${args.map(print).join(', ')})`;
  }
}
