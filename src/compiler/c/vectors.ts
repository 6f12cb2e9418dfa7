/** Vectors that fit one SIMD register, in the extensions that GCC and Clang share. */
import { COMPARISONS } from '../ir/operators.js';
import { sequence } from '../../core/shape.js';
import { type Fn, loadedType, type IrOperand, type Register, type Stored, STORED_BYTES } from '../ir/program.js';
import { isFloating, OPERATORS, printOperand, printScalar } from './scalars.js';
import type { CTarget } from './target.js';

const WIDENING_LOADS: Partial<Record<Stored, string>> = { u8: 'vpmovzxbd', i16: 'vpmovsxwd', u16: 'vpmovzxwd' };

/** The immediate operand of x86's rounding instructions. */
const ROUNDING_MODES: Partial<Record<Fn, number>> = { round: 8, floor: 9, ceil: 10, trunc: 11 };

const bytesIn = ({ type, lanes }: IrOperand): number => lanes * (type === 'f64' ? 8 : 4);

function blendOf(type: string, mask: string): (which: string, yes: string, no: string) => string {
  return (which, yes, no) => `(${type})((${which} & (${mask})${yes}) | (~${which} & (${mask})${no}))`;
}

/** x86 multiplies the even lanes into whole 64-bit products, so the odd ones are shifted down for a second turn. */
function mulHigh(lanes: number, a: string, b: string): string {
  const pairs = `u64x${lanes / 2}`;
  const multiply = (out: string, shift: number): string =>
    `__asm__("vpmuludq %2, %1, %0" : "=v"(${out}) : "v"((${pairs})${a} >> ${shift}), "v"((${pairs})${b} >> ${shift}));`;
  return `({ ${pairs} even, odd; ${multiply('even', 0)} ${multiply('odd', 32)} (u32x${lanes})(even >> 32 | odd >> 32 << 32); })`;
}

export class VectorPrinter {
  constructor(
    private readonly target: CTarget,
    private readonly isWide: (operand: IrOperand) => boolean,
  ) {}

  private get hasAvx(): boolean {
    return this.target.architecture === 'x86' && this.target.vectorBytes > 16;
  }

  private get isGccOnAvx2(): boolean {
    const { architecture, clang, vectorBytes } = this.target;
    return !clang && architecture === 'x86' && vectorBytes === 32;
  }

  /** The C type of a scalar or a vector. */
  typeOf(operand: IrOperand): string {
    if (operand.lanes === 1) return operand.type === 'bool' ? 'i32' : operand.type;
    return operand.type === 'bool' ? this.maskOf(operand) : `${operand.type}x${operand.lanes}`;
  }

  /** An operand for use beside `other`: a mask is brought to its width. */
  beside(operand: IrOperand, other: IrOperand): string {
    const text = printOperand(operand);
    const differs = operand.type === 'bool' && operand.lanes > 1 && this.isWide(operand) !== this.isWide(other);
    return differs ? `__builtin_convertvector(${text}, ${this.maskOf(other)})` : text;
  }

  compute(fn: Fn, result: Register, args: readonly IrOperand[]): string {
    const [a, b, c] = args.map((arg) => this.beside(arg, result));
    const [type, mask] = [this.typeOf(result), this.maskOf(result)];
    const isMask = result.type === 'bool';
    const blend = blendOf(type, mask);
    if (COMPARISONS[fn]) return `(${mask})(${a} ${OPERATORS[fn]} ${b})`;
    if (OPERATORS[fn]) return `${a} ${OPERATORS[fn]} ${b}`;
    switch (fn) {
      case 'pack':
        return `${isMask ? '-' : ''}(${type}){${args.map(printOperand).join(', ')}}`;
      case 'lane':
        return isMask ? this.laneOfMask(args[0], b) : `${printOperand(args[0])}[${b}]`;
      case 'neg':
        return `-${a}`;
      case 'not':
        return `~${a}`;
      case 'select':
        return blend(a, b, c);
      case 'min':
        return blend(`(${mask})(${a} < ${b})`, a, b);
      case 'max':
        return blend(`(${mask})(${a} > ${b})`, a, b);
      case 'abs':
        if (!isFloating(result.type)) return blend(`(${mask})(${a} < 0)`, `-${a}`, a);
        return `(${type})((${mask})${a} & ${result.type === 'f32' ? '0x7fffffff' : '0x7fffffffffffffff'})`;
      case 'bitcast':
        return `(${type})${a}`;
      case 'convert':
        if (isFloating(args[0].type) && result.type === 'i32') return this.saturate(args[0]);
        if (isFloating(args[0].type) && result.type === 'u32') break;
        return `__builtin_convertvector(${a}, ${type})`;
      case 'highWord':
      case 'lowWord':
        return `__builtin_convertvector((u64x${result.lanes})${a} >> ${fn === 'highWord' ? 32 : 0}, ${type})`;
      case 'fromWords':
        return `(${type})(${this.widen(args[0])} << 32 | ${this.widen(args[1])})`;
      case 'sqrt':
      case 'round':
      case 'floor':
      case 'ceil':
      case 'trunc':
        if (!this.hasAvx || bytesIn(result) < 16) break;
        return this.rootOrRounding(fn, result, a);
      case 'mulHigh':
        if (this.target.architecture !== 'x86' || this.target.vectorBytes === 16 || result.lanes < 4) break;
        return mulHigh(result.lanes, a, b);
      case 'mulAdd': {
        const whole = this.mulAdd(result, a, b, c);
        if (whole) return whole;
      }
    }
    // The compiler's vectoriser puts most of these together again.
    return this.laneByLane(result, (lane) => {
      const lanes = args.map((arg) => `${printOperand(arg)}[${lane}]`);
      return printScalar(this.target, fn, result.type, args[0].type, lanes);
    });
  }

  /** The vector at `address`, widened if it is stored narrow. */
  load(result: Register, stored: Stored, address: string): string {
    const { architecture, clang, f16c, vectorBytes } = this.target;
    const type = this.typeOf(result);
    const memory = `*(const ${stored}x${result.lanes} *)(${address})`;
    if (stored === loadedType(stored)) return memory;
    // GCC widens half a register at a time unless it is told the instruction.
    const widening = !clang && architecture === 'x86' && vectorBytes > 16 && WIDENING_LOADS[stored];
    const instruction = stored === 'f16' ? f16c && 'vcvtph2ps' : widening;
    if (instruction && result.lanes >= 4) {
      return `({ ${type} wide; __asm__("${instruction} %1, %0" : "=v"(wide) : "m"(${memory})); wide; })`;
    }
    if (stored === 'f16') return this.laneByLane(result, (lane) => `fromHalf((${address})[${lane}])`);
    return `__builtin_convertvector(${memory}, ${type})`;
  }

  /** The floats past `from` that the indices at `address` name, or undefined if the compiler would do as well. */
  gather(result: Register, from: string, stored: Stored, address: string): string | undefined {
    const { architecture, gathers } = this.target;
    const [type, { lanes }] = [this.typeOf(result), result];
    const [letter, bytes] = result.type === 'f32' ? ['s', 4] : ['d', 8];
    if (gathers && lanes >= 8) {
      const indices = this.load({ ...result, type: 'i32' }, stored, address);
      const code = `kxnorw %%k0, %%k0, %%k1; vgatherdp${letter} (%1,%2,${bytes}), %0%{%%k1%}`;
      return `({ ${type} all = {0}; __asm__ volatile("${code}" : "+&v"(all) : "r"(${from}), "v"(${indices}) : "k1"); all; })`;
    }
    if (architecture !== 'x86' || lanes * bytes !== 32) return undefined;
    // Loads are what run out, so two narrow indices share one. A broadcast and a blend spare the shuffle units.
    const [pair, bits] = stored === 'u8' ? ['u16', 8] : ['u32', 16];
    const indexOf = (lane: number): string =>
      stored === 'u16' || stored === 'u8'
        ? `(${stored})(((${pair} *)(${address}))[${lane >> 1}] >> ${bits * (lane & 1)})`
        : `(${address})[${lane}]`;
    const steps = sequence(lanes).map((lane) => {
      const load = `__asm__("vbroadcasts${letter} %1, %0" : "=x"(one) : "m"(from[${indexOf(lane)}]));`;
      return (
        load + (lane ? `__asm__("vblendp${letter} $${1 << lane}, %1, %0, %0" : "+x"(all) : "x"(one));` : 'all = one;')
      );
    });
    return `({ const ${result.type} *from = ${from}; ${type} all, one;\n${steps.join('\n')} all; })`;
  }

  store(value: IrOperand, stored: Stored, address: string): string {
    const [text, type] = [printOperand(value), `${stored}x${value.lanes}`];
    const memory = `*(${type} *)(${address})`;
    if (stored === loadedType(stored)) return `${memory} = ${text};`;
    if (stored !== 'f16' && this.isGccOnAvx2 && value.lanes >= 4) {
      // GCC would take the lanes out one by one.
      const [width, bytes] = [STORED_BYTES[stored], `u8x${4 * value.lanes}`];
      const picks = sequence(width * value.lanes).map((k) => 4 * Math.floor(k / width) + (k % width));
      const narrow = `__builtin_shuffle((${bytes})${text}, (${bytes}){${picks.join(', ')}})`;
      return `{ ${bytes} narrow = ${narrow}; __builtin_memcpy(${address}, &narrow, ${picks.length}); }`;
    }
    if (stored !== 'f16') return `${memory} = __builtin_convertvector(${text}, ${type});`;
    if (this.target.f16c && value.lanes >= 4) {
      return `__asm__("vcvtps2ph $0, %1, %0" : "=m"(${memory}) : "v"(${text}));`;
    }
    return sequence(value.lanes)
      .map((lane) => `(${address})[${lane}] = toHalf(${text}[${lane}]);`)
      .join('\n');
  }

  /** A store that bypasses the caches if its address allows, or undefined if the target has none for this vector. */
  streamingStore(value: IrOperand, stored: Stored, address: string): string | undefined {
    const { architecture, vectorBytes } = this.target;
    const bytes = value.lanes * STORED_BYTES[stored];
    if (architecture !== 'x86' || vectorBytes === 16 || bytes < 16 || stored !== loadedType(stored)) return undefined;
    return `if ((u64)(${address}) % ${bytes}) ${this.store(value, stored, address)}
else __asm__("vmovntps %1, %0" : "=m"(*(${this.typeOf(value)} *)(${address})) : "v"(${printOperand(value)}));`;
  }

  /** Tests of several lanes become one test of the mask's bits. */
  private laneOfMask(operand: IrOperand, lane: string): string {
    const [text, { lanes }, isWide] = [printOperand(operand), operand, this.isWide(operand)];
    const bytes = lanes * (isWide ? 8 : 4);
    if (!this.hasAvx || bytes < 32) return `${text}[${lane}] != 0`;
    const bits =
      bytes === 64
        ? `__builtin_ia32_cvt${isWide ? 'q' : 'd'}2mask512(${text})`
        : `__builtin_ia32_movmskp${isWide ? 'd' : 's'}256((f${isWide ? 64 : 32}x${lanes})${text})`;
    return `(${bits} & 1 << ${lane}) != 0`;
  }

  /** C leaves a float outside the integer's range undefined, so such lanes are converted as 0 and then mended. */
  private saturate(operand: IrOperand): string {
    const [a, mask, whole] = [printOperand(operand), this.maskOf(operand), `i32x${operand.lanes}`];
    const inside = `(${mask})(${a} > -0x1p31f) & (${mask})(${a} < 0x1p31f)`;
    const where = (test: string): string => `__builtin_convertvector(${a} ${test}, ${whole})`;
    const converted = `__builtin_convertvector((${this.typeOf(operand)})(${inside} & (${mask})${a}), ${whole})`;
    return `${converted} | (${where('>= 0x1p31f')} & 0x7fffffff) | ${where('<= -0x1p31f')} << 31`;
  }

  /** u32 lanes as u64. */
  private widen(operand: IrOperand): string {
    const [text, type] = [printOperand(operand), `u64x${operand.lanes}`];
    if (this.target.clang || !this.hasAvx || operand.lanes < 4) return `__builtin_convertvector(${text}, ${type})`;
    return `({ ${type} wide; __asm__("vpmovzxdq %1, %0" : "=v"(wide) : "v"(${text})); wide; })`;
  }

  /** Left to itself, GCC would do half a register at a time, or one lane. */
  private rootOrRounding(fn: Fn, result: Register, a: string): string {
    const packed = result.type === 'f64' ? 'pd' : 'ps';
    const rounding = `${this.target.vectorBytes === 64 ? 'vrndscale' : 'vround'}${packed} $${ROUNDING_MODES[fn]},`;
    const code = `${fn === 'sqrt' ? `vsqrt${packed}` : rounding} %1, %0`;
    return `({ ${this.typeOf(result)} out; __asm__("${code}" : "=v"(out) : "v"(${a})); out; })`;
  }

  /** Contraction is off, so the fused form is asked for by name. */
  private mulAdd(result: Register, a: string, b: string, c: string): string | undefined {
    const { architecture, clang, fused } = this.target;
    const type = this.typeOf(result);
    const double = result.type === 'f64';
    if (!fused) return `${a} * ${b} + ${c}`;
    if (clang) return `({ _Pragma("clang fp contract(on)") ${a} * ${b} + ${c}; })`;
    if (!double && result.lanes === 2) return undefined;
    const shape = double ? '2d' : '4s';
    const instruction =
      architecture === 'x86'
        ? `"vfmadd231p${double ? 'd' : 's'} %2, %1, %0" : "+v"(sum) : "v"(${a}), "vm"(${b})`
        : `"fmla %0.${shape}, %1.${shape}, %2.${shape}" : "+w"(sum) : "w"(${a}), "w"(${b})`;
    return `({ ${type} sum = ${c}; __asm__(${instruction}); sum; })`;
  }

  private laneByLane(result: Register, print: (lane: number) => string): string {
    return `(${this.typeOf(result)}){${sequence(result.lanes).map(print).join(', ')}}`;
  }

  private maskOf(operand: IrOperand): string {
    return `${this.isWide(operand) ? 'i64' : 'i32'}x${operand.lanes}`;
  }
}
