/** IR → PTX, the assembly language that NVIDIA's driver compiles for the card at hand. */
import {
  type AtomicFn,
  type Instructions,
  type Builtin,
  type Instruction,
  instructionsOf,
  type Program,
  type ShuffleMode,
  STORED_BYTES,
  workgroupBytes,
} from '../ir/program.js';
import { scalarize } from '../ir/scalarize.js';
import { Addresses, SPACES } from './addresses.js';
import { printCompute } from './arithmetic.js';
import { PtxAssembly, braces, SUFFIX } from './assembly.js';
import { printLoad, printStore } from './memory.js';
import { AMPERE, HOPPER, TensorPrinter } from './tensor.js';

/** The oldest architecture that the printed code runs on, as 10·major + minor: Volta. */
export const OLDEST_ARCHITECTURE = 70;

/** Threads a block for item kernels. Fewer cost more blocks to schedule, and more leave a ragged end on small inputs. */
const ITEM_THREADS = 256;

/** The most shared memory that a kernel may declare. More has to be asked for at each launch. */
const STATIC_SHARED_BYTES = 48 * 1024;

const WHOLE_WARP = '0xffffffff';

const SHUFFLES: Record<ShuffleMode, string> = { index: 'idx', up: 'up', down: 'down', xor: 'bfly' };

/** A kernel and how to launch it. An item kernel takes the number of items as one more parameter, the last. */
export interface PtxKernel {
  readonly symbol: string;
  readonly source: string;
  /** The oldest architecture that has its instructions. A kernel for Hopper runs on nothing else. */
  readonly architecture: number;
  /** Whether it has paired products, which only Hopper is given, and only a later version of PTX has. */
  readonly hasPairs: boolean;
  readonly threads: number;
  readonly dynamicBytes: number;
}

function atomicOpcode(fn: AtomicFn, suffix: string): string {
  if (fn === 'add' || fn === 'min' || fn === 'max') return `${fn}.${suffix}`;
  return `${fn === 'exchange' ? 'exch' : fn === 'compareExchange' ? 'cas' : fn}.b32`;
}

class Printer {
  readonly code = new PtxAssembly();
  private readonly addresses: Addresses;
  private readonly tensor: TensorPrinter;
  private readonly builtins: Record<Builtin, string> = { item: '', worker: '0', group: '%ctaid.x', thread: '%tid.x' };
  /** The label after each enclosing loop. */
  private readonly exits: string[] = [];

  constructor(
    private readonly program: Program,
    architecture: number,
    sharedSymbol: string,
  ) {
    this.addresses = new Addresses(this.code, program);
    const hasPanels = [...instructionsOf(program.body)].some(
      (one) => one.op === 'tensor' && one.action === 'startProduct',
    );
    this.tensor = new TensorPrinter(this.code, this.addresses, architecture === HOPPER, hasPanels);
    this.declareRegions(program, sharedSymbol);
    this.loadParams(program);
    if (program.groupSize === undefined) this.findItem();
    this.block(program.body);
  }

  private declareRegions(program: Program, sharedSymbol: string): void {
    const { code, addresses } = this;
    program.regions.forEach((region, k) => {
      if (region.space === 'workgroup') {
        const offset = workgroupBytes({ ...program, regions: program.regions.slice(0, k) });
        addresses.bases.set(region, code.define('r', 'add.u32', code.define('r', 'mov.u32', sharedSymbol), offset));
      } else {
        code.emit('.local .align 16 .b8', `local${k}[${Math.max(region.length * STORED_BYTES[region.stored], 1)}]`);
        addresses.bases.set(region, code.define('r', 'mov.u32', `local${k}`));
      }
    });
  }

  private loadParams({ params }: Program): void {
    const { code, addresses } = this;
    params.forEach((param, k) => {
      if (param.kind === 'register')
        return code.emit(`ld.param.${SUFFIX[param.type]}`, code.operand(param), `[arg${k}]`);
      addresses.bases.set(param, code.define('d', 'cvta.to.global.u64', code.define('d', 'ld.param.u64', `[arg${k}]`)));
    });
  }

  /** Numbers this thread's item, and retires the last block's spare threads. */
  private findItem(): void {
    const { code, builtins } = this;
    const [group, thread] = [builtins.group, builtins.thread].map((special) => code.define('r', 'mov.u32', special));
    builtins.item = code.define('r', 'mad.lo.u32', group, ITEM_THREADS, thread);
    const isSpare = code.define('p', 'setp.ge.u32', builtins.item, code.define('r', 'ld.param.u32', '[items]'));
    code.emit(`@${isSpare}`, 'ret');
  }

  private block(block: Instructions): void {
    for (const instruction of block) this.instruction(instruction);
  }

  private instruction(instruction: Instruction): void {
    const { code, addresses } = this;
    switch (instruction.op) {
      case 'compute':
        return printCompute(code, instruction.fn, instruction.result, instruction.args);
      case 'builtin':
        return code.emit('mov.u32', code.operand(instruction.result), this.builtins[instruction.name]);
      case 'declare':
      case 'assign': {
        const { variable, value } = instruction;
        return code.emit(`mov.${SUFFIX[variable.type]}`, code.operand(variable), code.operand(value));
      }
      case 'load':
        return printLoad(code, instruction, addresses.of(instruction), instruction.results);
      case 'store':
        return printStore(code, instruction, addresses.of(instruction), instruction.values);
      case 'atomic': {
        const { result, region, fn, args } = instruction;
        const opcode = `atom.${SPACES[region.space]}.${atomicOpcode(fn, SUFFIX[result.type])}`;
        if (region.space === 'private') throw new TypeError('A private array has no atomics on CUDA.');
        const operands = args.map((arg) => code.operand(arg));
        return code.emit(opcode, code.operand(result), addresses.of(instruction)(), ...operands);
      }
      case 'prefetch':
        // An item kernel's may be out of bounds, which PTX does not say is harmless.
        if (this.program.groupSize === undefined || instruction.region.space !== 'global') return;
        return code.emit('prefetch.global.L2', addresses.of(instruction)());
      case 'if':
        return this.branch(instruction);
      case 'loop':
        return this.loop(instruction.body);
      case 'break':
        return code.emit('bra', this.exits[this.exits.length - 1]);
      case 'barrier':
        // Both order the threads' accesses to buffers too.
        return instruction.scope === 'workgroup' ? code.emit('bar.sync', 0) : code.emit('bar.warp.sync', WHOLE_WARP);
      case 'shuffle':
        return this.shuffle(instruction);
      case 'tensor':
        return this.tensor.print(instruction);
      case 'ballot': {
        const { result, condition } = instruction;
        return code.emit('vote.sync.ballot.b32', code.operand(result), code.operand(condition), WHOLE_WARP);
      }
    }
  }

  private branch({ condition, then, otherwise }: Instruction & { op: 'if' }): void {
    const { code } = this;
    const second = code.newLabel();
    const end = otherwise.length > 0 ? code.newLabel() : second;
    code.emit(`@!${code.operand(condition)} bra`, second);
    this.block(then);
    if (otherwise.length > 0) {
      code.emit('bra', end);
      code.place(second);
      this.block(otherwise);
    }
    code.place(end);
  }

  private loop(body: Instructions): void {
    const { code, exits } = this;
    const [top, exit] = [code.newLabel(), code.newLabel()];
    exits.push(exit);
    code.place(top);
    this.block(body);
    code.emit('bra', top);
    code.place(exit);
    exits.pop();
  }

  private shuffle({ result, mode, value, lane }: Instruction & { op: 'shuffle' }): void {
    const { code } = this;
    const farthestLane = mode === 'up' ? 0 : 31;
    const move = (word: string): string =>
      code.define('r', `shfl.sync.${SHUFFLES[mode]}.b32`, word, code.operand(lane), farthestLane, WHOLE_WARP);
    if (result.type === 'f64') code.emit('mov.b64', code.operand(result), braces(code.words(value).map(move)));
    else code.emit('mov.b32', code.operand(result), move(code.register(value)));
  }
}

/** One kernel for a card of the architecture given, to be put in a module by `printModule`. */
export function printKernel(program: Program, card = AMPERE): PtxKernel {
  const symbol = `lacuna_${program.name}`;
  const tensorSteps = [...instructionsOf(program.body)].filter((one) => one.op === 'tensor');
  const [usesTensorCores, hasPairs] = [
    tensorSteps.length > 0,
    tensorSteps.some((one) => 'places' in one && one.places),
  ];
  const architecture = !usesTensorCores ? OLDEST_ARCHITECTURE : card === HOPPER || hasPairs ? HOPPER : AMPERE;
  const threads = program.groupSize ?? ITEM_THREADS;
  const sharedBytes = workgroupBytes(program);
  const dynamicBytes = sharedBytes > STATIC_SHARED_BYTES || usesTensorCores ? sharedBytes : 0;
  const isStatic = sharedBytes > 0 && dynamicBytes === 0;
  const params = program.params.map(
    (param, k) => `.param .${param.kind === 'region' ? 'u64' : SUFFIX[param.type]} arg${k}`,
  );
  if (program.groupSize === undefined) params.push('.param .u32 items');
  const source = [
    `.visible .entry ${symbol}(${params.join(', ')})`,
    `.maxntid ${threads}`,
    ...(program.residents ? [`.minnctapersm ${program.residents}`] : []),
    '{',
    ...(isStatic ? [`  .shared .align 16 .b8 staticShared[${sharedBytes}];`] : []),
    new Printer(scalarize(program), architecture, isStatic ? 'staticShared' : 'dynamicShared').code,
    '  ret;',
    '}',
  ].join('\n');
  return { symbol, source, architecture, hasPairs, threads, dynamicBytes };
}

/** A whole PTX file. Dynamic shared memory is aligned for panels, whose permutation goes by address. */
export function printModule(kernels: readonly PtxKernel[]): string {
  const architecture = Math.max(...kernels.map((kernel) => kernel.architecture));
  const version = kernels.some((kernel) => kernel.hasPairs) ? '8.2' : architecture === HOPPER ? '8.0' : '7.0';
  return [
    `.version ${version}\n.target sm_${architecture}${architecture === HOPPER ? 'a' : ''}`,
    '.address_size 64',
    ...(kernels.some((kernel) => kernel.dynamicBytes > 0) ? ['.extern .shared .align 1024 .b8 dynamicShared[];'] : []),
    ...kernels.map((kernel) => kernel.source),
    '',
  ].join('\n');
}
