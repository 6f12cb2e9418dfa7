/** IR → JavaScript. A register is `v` and its id; a region is `m` and its id, a typed array. */
import { type HostArray, hostArray } from '../../core/dtype.js';
import { DeviceError } from '../../core/errors.js';
import type { AtomicFn, Instructions, Instruction, Place, Program } from '../ir/program.js';
import { scalarize } from '../ir/scalarize.js';
import { HELPERS, narrow, printCompute, printOperand } from './expressions.js';
import { LONGEST_FUNCTION, outlined } from './outline.js';

/** Prints an instruction in a way of its own, or returns undefined to leave it to the plain printer. */
export type Dialect = (instruction: Instruction) => string | undefined;

/** Runs the items [begin, end). */
export type ItemFunction = (args: readonly (HostArray | number)[], begin: number, end: number) => void;

const ATOMICS: Record<AtomicFn, (old: string, a: string, b: string) => string> = {
  add: (old, a) => `${old} + ${a}`,
  min: (old, a) => `Math.min(${old}, ${a})`,
  max: (old, a) => `Math.max(${old}, ${a})`,
  and: (old, a) => `${old} & ${a}`,
  or: (old, a) => `${old} | ${a}`,
  exchange: (_, a) => a,
  compareExchange: (old, a, b) => `${old} === ${a} ? ${b} : ${old}`,
};

function element({ region, index }: Place, offset = 0): string {
  return `m${region.id}[${printOperand(index)}${offset ? ` + ${offset}` : ''}]`;
}

/** An instruction of a scalarized program, other than the collective ones. A builtin is a variable of its own name. */
export function printInstruction(instruction: Instruction, dialect?: Dialect): string {
  switch (instruction.op) {
    case 'compute':
      return `const v${instruction.result.id} = ${printCompute(instruction.fn, instruction.result.type, instruction.args)};`;
    case 'builtin':
      return `const v${instruction.result.id} = ${instruction.name};`;
    case 'declare':
      return `let v${instruction.variable.id} = ${printOperand(instruction.value)};`;
    case 'assign':
      return `v${instruction.variable.id} = ${printOperand(instruction.value)};`;
    case 'load': {
      const widen = instruction.region.stored === 'f16' ? 'fromHalf' : '';
      return instruction.results.map(({ id }, k) => `const v${id} = ${widen}(${element(instruction, k)});`).join('\n');
    }
    case 'store': {
      const round = instruction.region.stored === 'f16' ? 'toHalf' : '';
      return instruction.values
        .map((value, k) => `${element(instruction, k)} = ${round}(${printOperand(value)});`)
        .join('\n');
    }
    case 'atomic': {
      const [old, a, b] = [instruction.result, ...instruction.args].map(printOperand);
      return `const ${old} = ${element(instruction)}; ${element(instruction)} = ${ATOMICS[instruction.fn](old, a, b)};`;
    }
    case 'prefetch':
      return '';
    case 'if': {
      const otherwise =
        instruction.otherwise.length > 0 ? ` else {\n${printBlock(instruction.otherwise, dialect)}\n}` : '';
      return `if (${printOperand(instruction.condition)}) {\n${printBlock(instruction.then, dialect)}\n}${otherwise}`;
    }
    case 'loop':
      return `for (;;) {\n${printBlock(instruction.body, dialect)}\n}`;
    case 'break':
      return 'break;';
    default:
      throw new TypeError(`An item kernel cannot use ${instruction.op}.`);
  }
}

export function printBlock(block: Instructions, dialect?: Dialect): string {
  return block.map((instruction) => dialect?.(instruction) ?? printInstruction(instruction, dialect)).join('\n');
}

/** Declares each parameter from a list named `args`. */
export function printParams(program: Program): string {
  return program.params
    .map((param, k) =>
      param.kind === 'region'
        ? `const m${param.id} = args[${k}];`
        : `const v${param.id} = ${narrow(param.type, `+args[${k}]`)};`,
    )
    .join('\n');
}

/** Evaluates printed source, which may call the helpers and `extras` by name. */
export function evaluate<T>(source: string, extras: object = {}): T {
  const scope = { ...HELPERS, hostArray, ...extras };
  try {
    return new Function(...Object.keys(scope), `'use strict';\n${source}`)(...Object.values(scope)) as T;
  } catch (cause) {
    if (!(cause instanceof EvalError)) throw cause;
    const remedy = "Allow 'unsafe-eval' or 'wasm-unsafe-eval' in the content security policy's script-src.";
    throw new DeviceError(`Lacuna generates its kernels, and generated code is forbidden here. ${remedy}`, { cause });
  }
}

export function compileJs(original: Program): ItemFunction {
  const program = scalarize(original);
  const scratch = program.regions.map(({ id, stored, length }) => `const m${id} = hostArray('${stored}', ${length});`);
  const branches: string[] = [];
  const branch = (block: Instructions): string => outlined(block, printBlock(block, outlining), branches);
  const outlining: Dialect = (one) =>
    one.op === 'if'
      ? `if (${printOperand(one.condition)}) {\n${branch(one.then)}\n} else {\n${branch(one.otherwise)}\n}`
      : undefined;
  const whole = printBlock(program.body);
  const body = whole.length > LONGEST_FUNCTION ? printBlock(program.body, outlining) : whole;
  return evaluate(`${[...scratch, ...branches].join('\n')}
    return function ${program.name}_(args, begin, end) {
      const worker = 0;
      ${printParams(program)}
      for (let item = begin; item < end; item++) {\n${body}\n}
    };`);
}
