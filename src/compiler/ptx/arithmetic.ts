/** The IR's pure functions as PTX. An explicit `.rn` keeps the assembler from fusing a multiplication with an addition. */
import type { Fn, IrOperand, Primitive, Register } from '../ir/program.js';
import { type PtxAssembly, braces, SUFFIX } from './assembly.js';

const isFloat = (type: Primitive): boolean => type === 'f32' || type === 'f64';

const TO_INTEGRAL: Partial<Record<Fn, string>> = { floor: 'rmi', ceil: 'rpi', trunc: 'rzi', round: 'rni' };

function conversion(to: Primitive, from: Primitive): string {
  if (!isFloat(to) && !isFloat(from)) return 'mov.b32';
  const isExact = to === 'f64' && from === 'f32';
  const rounding = isExact ? '' : isFloat(to) ? '.rn' : '.rzi';
  return `cvt${rounding}.${SUFFIX[to]}.${SUFFIX[from]}`;
}

/** The one instruction that computes `fn`, from arguments of type `from` in the IR's order. */
function opcodeOf(fn: Fn, type: Primitive, from: Primitive): string {
  const suffix = SUFFIX[type];
  if (TO_INTEGRAL[fn]) return `cvt.${TO_INTEGRAL[fn]}.${suffix}.${suffix}`;
  switch (fn) {
    case 'add':
    case 'sub':
    case 'div':
    case 'sqrt':
      return isFloat(type) ? `${fn}.rn.${suffix}` : `${fn}.${suffix}`;
    case 'mul':
      return isFloat(type) ? `mul.rn.${suffix}` : `mul.lo.${suffix}`;
    case 'mulAdd':
      return `fma.rn.${suffix}`;
    case 'mulHigh':
      return 'mul.hi.u32';
    case 'and':
    case 'or':
    case 'xor':
    case 'not':
    case 'shl':
    case 'clz':
      return type === 'bool' ? `${fn}.pred` : `${fn}.b32`;
    case 'popcount':
      return 'popc.b32';
    case 'ne':
      return `setp.${isFloat(from) ? 'neu' : 'ne'}.${SUFFIX[from]}`;
    case 'eq':
    case 'lt':
    case 'le':
      return `setp.${fn}.${SUFFIX[from]}`;
    case 'convert':
      return conversion(type, from);
    case 'bitcast':
      return 'mov.b32';
    default:
      // PTX leaves the sign of `rem` to the machine. It is what NVIDIA's compiler gives for C's %, which truncates.
      return `${fn}.${suffix}`;
  }
}

/** ptxas would divide in full, in some twenty instructions, even by a constant. */
function printShiftedDivision(
  code: PtxAssembly,
  fn: 'div' | 'rem',
  result: Register,
  dividend: IrOperand,
  divisor: number,
): void {
  const [target, x] = [code.operand(result), code.register(dividend)];
  // A shift rounds down, so a negative number is first moved up by divisor − 1.
  const bias = (): string => code.define('r', 'and.b32', code.define('r', 'shr.s32', x, 31), divisor - 1);
  const biased = result.type === 'i32' ? code.define('r', 'add.s32', x, bias()) : x;
  if (fn === 'div') code.emit(`shr.${SUFFIX[result.type]}`, target, biased, 31 - Math.clz32(divisor));
  else code.emit('sub.s32', target, x, code.define('r', 'and.b32', biased, -divisor));
}

export function printCompute(code: PtxAssembly, fn: Fn, result: Register, args: readonly IrOperand[]): void {
  const { type } = result;
  const target = code.operand(result);
  if (fn === 'highWord' || fn === 'lowWord') {
    return code.emit('mov.b32', target, code.words(args[0])[fn === 'highWord' ? 1 : 0]);
  }
  if (fn === 'fromWords') return code.emit('mov.b64', target, braces(args.map((arg) => code.register(arg)).reverse()));

  if ((fn === 'div' || fn === 'rem') && !isFloat(type) && args[1].kind === 'constant') {
    const { value } = args[1];
    if (value > 0 && (value & (value - 1)) === 0) return printShiftedDivision(code, fn, result, args[0], value);
  }

  const operands = args.map((arg) => code.operand(arg));
  if (fn === 'select') {
    const [condition, then, otherwise] = operands;
    if (type !== 'bool') return code.emit(`selp.${SUFFIX[type]}`, target, then, otherwise, condition);
    code.emit('mov.pred', target, otherwise);
    return code.emit(`@${condition} mov.pred`, target, then);
  }
  code.emit(opcodeOf(fn, type, args[0].type), target, ...operands);
  if (fn === 'convert' && args[0].type === 'f64' && !isFloat(type)) {
    // From f32 `cvt` takes NaN to 0, but from f64 to 2³¹.
    code.emit('selp.b32', target, 0, target, code.define('p', 'setp.nan.f64', operands[0], operands[0]));
  }
}
