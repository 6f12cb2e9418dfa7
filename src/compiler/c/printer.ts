/**
 * IR → C. A register is `v` and its id, and a region is `m` and its id. The library exports one function:
 *
 *     void lacuna_kernel(const argument *args, int begin, int end, int worker)
 */
import {
  assignedIn,
  type AtomicFn,
  type Instructions,
  type Instruction,
  instructionsOf,
  type IrOperand,
  type Place,
  type Program,
  type Register,
} from '../ir/program.js';
import { findWide, isReallyScalar, splitVectors } from '../ir/split-vectors.js';
import { Indirections } from './gathers.js';
import { prelude } from './prelude.js';
import { isFloating, printOperand, printScalar } from './scalars.js';
import type { CTarget } from './target.js';
import { VectorPrinter } from './vectors.js';

type Of<Op extends Instruction['op']> = Instruction & { op: Op };

/** The flags that give printed code its meaning. No result depends on any other. */
export const SEMANTIC_FLAGS = ['-std=gnu11', '-ffp-contract=off', '-fwrapv', '-fno-strict-aliasing'];

const RELAXED = '__ATOMIC_RELAXED';

/** Statements that update `*place` and leave what it held in `old`. */
function printAtomic(fn: AtomicFn, old: string, place: string, a: string, b: string): string {
  const swap = (value: string): string =>
    `__atomic_compare_exchange_n(${place}, &${old}, ${value}, 0, ${RELAXED}, ${RELAXED})`;
  if (fn === 'compareExchange') return `${old} = ${a}; ${swap(b)};`;
  if (fn === 'exchange') return `${old} = __atomic_exchange_n(${place}, ${a}, ${RELAXED});`;
  if (fn !== 'min' && fn !== 'max') return `${old} = __atomic_fetch_${fn}(${place}, ${a}, ${RELAXED});`;
  return `${old} = __atomic_load_n(${place}, ${RELAXED}); while (${a} ${fn === 'min' ? '<' : '>'} ${old} && !${swap(a)}) {}`;
}

/** Whether an innermost loop carries a float from one turn to the next. */
function carriesFloat(body: Instructions): boolean {
  const inside = [...instructionsOf(body)];
  const declared = new Set(inside.flatMap((one) => (one.op === 'declare' ? [one.variable.id] : [])));
  return (
    inside.every(({ op }) => op !== 'loop') &&
    inside.some((one) => one.op === 'assign' && isFloating(one.variable.type) && !declared.has(one.variable.id))
  );
}

class Printer {
  /** Whether any store bypasses the caches. Other threads see those only after a fence. */
  streams = false;
  private readonly vectors: VectorPrinter;
  private readonly indirections: Indirections;
  private readonly assigned: Set<number>;
  /** Registers that are used as an index, themselves or through a copy. */
  private readonly indices = new Set<number>();
  /** Indices that have a 64-bit twin, named `w` and the id. */
  private readonly twinned = new Set<number>();

  constructor(
    program: Program,
    private readonly target: CTarget,
  ) {
    this.vectors = new VectorPrinter(target, findWide(program));
    this.indirections = new Indirections(program);
    this.assigned = assignedIn(program.body);
    for (const one of [...instructionsOf(program.body)].reverse()) {
      if (one.op === 'declare' && one.value.kind === 'register' && this.indices.has(one.variable.id)) {
        this.indices.add(one.value.id);
      }
      if ('index' in one && one.index.kind === 'register') this.indices.add(one.index.id);
    }
  }

  block(block: Instructions): string {
    return block.map((instruction) => this.instruction(instruction)).join('\n');
  }

  private instruction(instruction: Instruction): string {
    const { vectors } = this;
    switch (instruction.op) {
      case 'compute':
        return this.compute(instruction) + this.twin(instruction);
      case 'builtin':
        return this.define(instruction.result, instruction.name);
      case 'declare':
        return this.define(instruction.variable, printOperand(instruction.value)) + this.copyTwin(instruction);
      case 'assign':
        return `v${instruction.variable.id} = ${vectors.beside(instruction.value, instruction.variable)};`;
      case 'load':
        return this.load(instruction);
      case 'store':
        return this.store(instruction);
      case 'atomic': {
        const [old, a, b] = [instruction.result, ...instruction.args].map(printOperand);
        return `${instruction.result.type} ${old}; ${printAtomic(instruction.fn, old, this.address(instruction), a, b)}`;
      }
      case 'prefetch':
        return `__builtin_prefetch(${this.address(instruction)});`;
      case 'if': {
        const otherwise = instruction.otherwise.length > 0 ? ` else {\n${this.block(instruction.otherwise)}\n}` : '';
        return `if (${printOperand(instruction.condition)}) {\n${this.block(instruction.then)}\n}${otherwise}`;
      }
      case 'loop': {
        // GCC would vectorise such a loop and then add its lanes one by one, which only slows short rows.
        const fence = !this.target.clang && carriesFloat(instruction.body) ? '\n__asm__("");' : '';
        return `for (;;) {\n${this.block(instruction.body)}${fence}\n}`;
      }
      case 'break':
        return 'break;';
      default:
        throw new TypeError(`An item kernel cannot use ${instruction.op}.`);
    }
  }

  private define(register: Register, value: string): string {
    return `${this.vectors.typeOf(register)} v${register.id} = ${value};`;
  }

  private compute({ fn, result, args }: Of<'compute'>): string {
    if (result.lanes === 1 && fn !== 'lane') {
      return this.define(result, printScalar(this.target, fn, result.type, args[0].type, args.map(printOperand)));
    }
    return this.define(result, (fn === 'pack' && this.gather(result, args)) || this.vectors.compute(fn, result, args));
  }

  /** The scalar loads that this replaces are printed all the same, and the compiler drops them. */
  private gather(result: Register, lanes: readonly IrOperand[]): string | undefined {
    const found = this.indirections.gatherOf(lanes);
    if (found?.region.stored !== result.type || !isFloating(result.type)) return undefined;
    const { region, base, indices } = found;
    const from = `BASE(m${region.id} + ${base ? printOperand(base) : 0})`;
    return this.vectors.gather(result, from, indices.region.stored, this.address(indices));
  }

  /**
   * An index's last addition, or the doubling that finds a complex number, done again in 64 bits. That step does not
   * wrap in an index that is in bounds, and a compiler that knows so can fold it into addresses and vectorise the loop.
   */
  private twin({ fn, result, args }: Of<'compute'>): string {
    if (!this.indices.has(result.id)) return '';
    const [a, b] = args.map(printOperand);
    const isSum = fn === 'add' && result.type === 'i32';
    const isDouble = fn === 'shl' && b === '1u';
    if (!isSum && !isDouble) return '';
    this.twinned.add(result.id);
    return ` i64 w${result.id} = ${isSum ? `(i64)${a} + ${b}` : `2 * (i64)(i32)${a}`};`;
  }

  private copyTwin({ variable, value }: Of<'declare' | 'assign'>): string {
    if (value.kind === 'constant' || !this.twinned.has(value.id) || this.assigned.has(variable.id)) return '';
    this.twinned.add(variable.id);
    return ` i64 w${variable.id} = w${value.id};`;
  }

  private address({ region, index }: Place, offset = 0): string {
    const terms = this.indirections.baseAndOffset(index)?.map(printOperand);
    const position = index.kind === 'register' && this.twinned.has(index.id) ? `w${index.id}` : printOperand(index);
    const first = terms ? `BASE(m${region.id} + ${terms[0]}) + ${terms[1]}` : `m${region.id} + ${position}`;
    return offset > 0 ? `${first} + ${offset}` : first;
  }

  private load(load: Of<'load'>): string {
    const { stored, atomic } = load.region;
    const read = (result: Register, address: string): string => {
      if (result.lanes > 1) return this.vectors.load(result, stored, address);
      if (atomic) return `__atomic_load_n(${address}, ${RELAXED})`;
      return stored === 'f16' ? `fromHalf(*(${address}))` : `*(${address})`;
    };
    return load.results.map((one, k) => this.define(one, read(one, this.address(load, k * one.lanes)))).join('\n');
  }

  private store(store: Of<'store'>): string {
    const { stored, atomic } = store.region;
    const write = (value: IrOperand, address: string): string => {
      const text = printOperand(value);
      if (value.lanes === 1 && atomic) return `__atomic_store_n(${address}, ${text}, ${RELAXED});`;
      if (value.lanes === 1) return `*(${address}) = ${stored === 'f16' ? `toHalf(${text})` : text};`;
      const streamed = store.streaming && store.aligned && this.vectors.streamingStore(value, stored, address);
      if (streamed) this.streams = true;
      return streamed || this.vectors.store(value, stored, address);
    };
    return store.values.map((value, k) => write(value, this.address(store, k * value.lanes))).join('\n');
  }
}

export function printC(original: Program, target: CTarget): string {
  const program = splitVectors(original, (family) =>
    isReallyScalar(family) ? 1 : target.vectorBytes / (family.types.has('f64') ? 8 : 4),
  );
  const printer = new Printer(program, target);
  const body = printer.block(program.body);
  const params = program.params.map((param) => {
    if (param.kind === 'register') return `, ${param.type} v${param.id}`;
    return `, ${param.written ? '' : 'const '}${param.stored} *${param.atomic ? '' : 'restrict '}m${param.id}`;
  });
  const args = program.params.map((param, k) => `, args[${k}].${param.kind === 'region' ? 'address' : param.type}`);
  const scratch = program.regions.map(
    ({ id, stored, length }) => `${stored} m${id}[${length}] __attribute__((aligned(64)));\n`,
  );
  // Compilers honour `restrict` best on the parameters of a function of its own.
  return `${prelude(body)}
static __attribute__((noinline)) void ${program.name}_(i32 begin, i32 end, i32 worker${params.join('')}) {
${scratch.join('')}for (i32 item = begin; item < end; item++) {
${body}
}${printer.streams ? '\n__asm__ volatile("sfence" ::: "memory");' : ''}
}
void lacuna_kernel(const argument *args, i32 begin, i32 end, i32 worker) {
${program.name}_(begin, end, worker${args.join('')});
}
`;
}
