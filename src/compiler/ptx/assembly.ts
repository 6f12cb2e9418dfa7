/** The text of one kernel as it is written. Registers are untyped: `%p` a predicate, and `%h`, `%r`, `%d` 16, 32, 64 bits. */
import type { IrOperand, Primitive } from '../ir/program.js';

const BANKS = { p: 'pred', h: 'b16', r: 'b32', d: 'b64' } as const;
type Bank = keyof typeof BANKS;

/** The suffix of an instruction on each type. */
export const SUFFIX: Record<Primitive, string> = { bool: 'pred', i32: 's32', u32: 'u32', f32: 'f32', f64: 'f64' };

const bankOf = (type: Primitive): Bank => (type === 'bool' ? 'p' : type === 'f64' ? 'd' : 'r');

/** A float by its bits, which is exact, and the only way to write NaN and the infinities. */
function printFloat(type: 'f32' | 'f64', value: number): string {
  const bits = new DataView(new ArrayBuffer(8));
  if (type === 'f32') bits.setFloat32(0, value);
  else bits.setFloat64(0, value);
  const digits = bits.getBigUint64(0).toString(16).padStart(16, '0');
  return type === 'f32' ? `0f${digits.slice(0, 8)}` : `0d${digits}`;
}

export class PtxAssembly {
  private readonly lines: string[] = [];
  private readonly counts: Record<Bank, number> = { p: 0, h: 0, r: 0, d: 0 };
  private readonly names = new Map<number, string>();
  private labels = 0;

  emit(opcode: string, ...operands: (string | number)[]): void {
    this.lines.push(`  ${opcode} ${operands.join(', ')};`);
  }

  temporary(bank: Bank): string {
    return `%${bank}${this.counts[bank]++}`;
  }

  /** Emits an instruction whose result is a new register, and returns that. */
  define(bank: Bank, opcode: string, ...operands: (string | number)[]): string {
    const result = this.temporary(bank);
    this.emit(opcode, result, ...operands);
    return result;
  }

  /** A register's name, or an immediate. */
  operand(operand: IrOperand): string {
    const { type } = operand;
    if (operand.kind === 'register') {
      const name = this.names.get(operand.id) ?? this.temporary(bankOf(type));
      this.names.set(operand.id, name);
      return name;
    }
    if (type === 'bool') return this.define('p', 'setp.ne.s32', operand.value, 0);
    return type === 'f32' || type === 'f64' ? printFloat(type, operand.value) : String(operand.value);
  }

  /** As `operand`, for the places where PTX allows no immediate. */
  register(operand: IrOperand): string {
    const text = this.operand(operand);
    return text.startsWith('%') ? text : this.define(bankOf(operand.type), `mov.${SUFFIX[operand.type]}`, text);
  }

  /** The (low, high) words of an f64. */
  words(operand: IrOperand): [string, string] {
    const words: [string, string] = [this.temporary('r'), this.temporary('r')];
    this.emit('mov.b64', braces(words), this.register(operand));
    return words;
  }

  newLabel(): string {
    return `$L${this.labels++}`;
  }

  place(label: string): void {
    this.lines.push(`${label}:`);
  }

  toString(): string {
    const used = Object.entries(this.counts).filter(([, count]) => count > 0);
    const declarations = used.map(([bank, count]) => `  .reg .${BANKS[bank as Bank]} %${bank}<${count}>;`);
    return [...declarations, ...this.lines].join('\n');
  }
}

export function braces(operands: readonly string[]): string {
  return `{${operands.join(', ')}}`;
}
