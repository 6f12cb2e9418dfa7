/** Choosing the tier for a launch. A kernel moves up when the work that it has done would have paid for the move. */
import { DeviceError } from '../../core/errors.js';
import { inNode } from '../../core/node.js';
import { trace, traced } from '../../core/trace.js';
import { instructionsOf, type Program } from '../../compiler/ir/program.js';
import type { Launch } from '../../runtime/backend.js';
import type { HostBlock } from './memory.js';
import type { Runner, TierName } from './tier.js';
import { tiers, type TierSlot } from './tiers.js';

/**
 * Elements that JavaScript gets through before a kernel is worth loading from the cache or emitting as WebAssembly;
 * before the compiler is worth looking for; and before it is worth running.
 */
const WORK_TO_LOAD = 2 ** 16;
const WORK_TO_SEARCH = 2 ** 19;
const WORK_TO_COMPILE = 2 ** 22;

/**
 * So many launches start in JavaScript while the compiler runs, in steps of about this much work. Later ones wait, so
 * that a kernel which has been warmed up is native. So does one with items so long that a step could outlast the compiler.
 */
const HEAD_STARTS = 2;
const WORK_A_STEP = 2 ** 17;
const MOST_WORK_A_STEP = 2 ** 20;

/** What a call counts for, however small. */
const WORK_A_CALL = 256;

/** The Wasm tier copies whole outputs. A launch that is smaller than this, or writes more, is quicker in place. */
const LEAST_WASM_WORK = 2 ** 11;
const MOST_WASM_BYTES_AN_ELEMENT = 32;

/**
 * Bringing this many bytes into the Wasm heap, for a kernel that does little with each, takes about as long as
 * JavaScript does in place, and takes as much memory again. So a kernel's first such launch, often its only one, stays out.
 * So does one that comes after this many times its own work: it is too small a part of the program to pay for the memory.
 */
const BULKY_BYTES = 2 ** 24;
const BULKY_BYTES_AN_ELEMENT = 2;
const SELDOM = 8;

/** Operands that take less than this share of the heap find room without its growing, and so are never bulky. */
const BULKY_SHARE = 1 / 2;

/** Copying this many bytes takes longer than a launch on the Wasm tier does. */
const LEAST_BYTES_SAVED = 2 ** 15;

/** The work of all launches that have chosen their tier. */
let allWork = 0;

/**
 * `mulAdd` is fused in launches of this much work, which always compile, and in no others. Its rounding then depends
 * on the launch alone, and not on what was run or cached before.
 */
const WORK_TO_FUSE = WORK_TO_COMPILE;

/** A large output stays in the heap for later launches, so the work of the `earlier` ones that stayed out counts too. */
function isWorthCopying({ program, args, work }: Launch<HostBlock>, earlier: number): boolean {
  let written = 0;
  program.params.forEach((param, k) => {
    const arg = args[k];
    if (param.kind === 'region' && param.written && typeof arg !== 'number') written += arg.bytes;
  });
  const total = written >= LEAST_BYTES_SAVED ? work + earlier : work;
  return total >= LEAST_WASM_WORK && written <= total * MOST_WASM_BYTES_AN_ELEMENT;
}

function isBulky({ args, work }: Launch<HostBlock>): boolean {
  const heap = tiers.wasm.open()?.heap;
  if (!heap) return false;
  let bytes = 0;
  for (const arg of args) if (typeof arg !== 'number') bytes += heap.missing(arg);
  return bytes >= Math.max(BULKY_BYTES, heap.size * BULKY_SHARE, work * BULKY_BYTES_AN_ELEMENT);
}

/** Whether a launch, however small, should go where its operands are. */
function isInHeap({ program, args }: Launch<HostBlock>): boolean {
  const heap = tiers.wasm.opened?.heap;
  if (!heap) return false;
  let saved = 0;
  program.params.forEach((param, k) => {
    const arg = args[k];
    if (param.kind === 'region' && typeof arg !== 'number') saved += heap.saving(arg, param.written);
  });
  return saved >= LEAST_BYTES_SAVED;
}

/** One kernel's compiled forms. */
class Forms {
  private readonly runners: Partial<Record<TierName, Runner>> = {};
  private readonly failures: Partial<Record<TierName, Error>> = {};
  private work = 0;
  private headStarts = 0;
  /** The work of the latest launches that were not worth copying. */
  private workInPlace = 0;
  /** `allWork` at its last bulky launch. */
  private bulkyAt = -Infinity;
  private cached: boolean | undefined;

  constructor(
    private readonly program: Program,
    private readonly fused: boolean,
  ) {}

  /** Runs on the tier that suits the work so far, or failing that, on any. */
  runBest(launch: Launch<HostBlock>, threads: number): void {
    const { native, wasm, js } = tiers;
    this.work += launch.work + WORK_A_CALL;
    allWork += launch.work;
    const hasRun =
      (this.suitsNative() && (this.startAhead(launch, threads) || this.tryOn(native, launch, threads))) ||
      (this.suitsWasm(launch) && this.tryOn(wasm, launch, threads)) ||
      this.tryOn(js, launch, threads) ||
      this.tryOn(wasm, launch, threads) ||
      this.tryOn(native, launch, threads);
    if (!hasRun) throw this.refusal(launch, 'js');
  }

  /** Only operands that do not fit move off a pinned tier. If it fails, whoever pinned it wants to know. */
  runPinned(slot: TierSlot, launch: Launch<HostBlock>, threads: number): void {
    if (this.run(slot, launch, threads)) return;
    if (this.failures[slot.name]) throw this.refusal(launch, slot.name);
    if (!this.run(tiers.js, launch, threads)) throw this.refusal(launch, 'js');
  }

  /** Starts the compiler, unless it has nothing to do. */
  prepare(): void {
    if (!this.runners.native && !this.failures.native && !this.fused) tiers.native.open()?.prepare(this.program);
  }

  /** Whether it is time to try the native tier, and so to learn if there is none. */
  private suitsNative(): boolean {
    const { native } = tiers;
    if (this.runners.native || this.work >= WORK_TO_COMPILE) return true;
    const isKnown = native.opened || native.failure || !inNode;
    if (this.work < (isKnown ? WORK_TO_LOAD : WORK_TO_SEARCH)) return false;
    const tier = native.open();
    return !tier || (this.cached ??= tier.isCached(this.program, this.fused));
  }

  /** Runs items in JavaScript until the kernel has been compiled, and the rest natively. False if it has run none. */
  private startAhead(launch: Launch<HostBlock>, threads: number): boolean {
    const { native, js } = tiers;
    const { count, work } = launch;
    if (this.runners.native || this.failures.native || this.cached) return false;
    if (this.fused || this.headStarts === HEAD_STARTS || work / count > MOST_WORK_A_STEP) return false;
    const isCompiled = native.open()?.prepare(this.program);
    if (!isCompiled || isCompiled()) return false;
    const runner = this.runners.js ?? this.compile(js);
    if (!runner) return false;
    this.headStarts++;
    const step = Math.ceil((count * WORK_A_STEP) / work);
    let done = 0;
    traced('kernel', this.program.name, js.label, () => {
      do {
        const first = done;
        done = Math.min(first + step, count);
        runner({ ...launch, count: done }, 1, first);
      } while (done < count && !isCompiled());
    });
    return done === count || this.tryOn(native, launch, threads, done) || this.run(js, launch, 1, done);
  }

  private suitsWasm(launch: Launch<HostBlock>): boolean {
    if (tiers.native.failure && isInHeap(launch)) return true;
    if (!this.failures.native) return false;
    const isWorthIt = isWorthCopying(launch, this.workInPlace);
    this.workInPlace = isWorthIt ? 0 : this.workInPlace + launch.work;
    if (!isWorthIt) return false;
    if (!isBulky(launch)) return true;
    const since = allWork - this.bulkyAt;
    this.bulkyAt = allWork;
    return since <= SELDOM * launch.work;
  }

  private tryOn(slot: TierSlot, launch: Launch<HostBlock>, threads: number, first = 0): boolean {
    if (this.run(slot, launch, threads, first)) return true;
    const failure = this.failures[slot.name];
    if (failure && slot !== tiers.js) slot.warn(failure);
    return false;
  }

  private run(slot: TierSlot, launch: Launch<HostBlock>, threads: number, first = 0): boolean {
    const runner = this.runners[slot.name] ?? this.compile(slot);
    if (!runner) return false;
    if (!trace.listener) return runner(launch, threads, first);
    const start = performance.now();
    if (!runner(launch, threads, first)) return false;
    const duration = performance.now() - start;
    trace.listener?.({ kind: 'kernel', name: this.program.name, device: slot.label, start, duration });
    return true;
  }

  private compile(slot: TierSlot): Runner | undefined {
    if (this.failures[slot.name]) return undefined;
    try {
      const tier = slot.start();
      if (!tier) throw slot.failure;
      return (this.runners[slot.name] = tier.compile(this.program, this.fused));
    } catch (error) {
      this.failures[slot.name] = error as Error;
      return undefined;
    }
  }

  private refusal({ operation }: Launch<HostBlock>, tier: TierName): DeviceError {
    const cause = this.failures[tier];
    return new DeviceError(`${operation}: the ${tier} tier cannot run ${this.program.name}: ${cause?.message}`, {
      cause,
    });
  }
}

const kernels = new WeakMap<Program, { plain: Forms; fused: Forms }>();

function formsOf({ program, work }: Pick<Launch, 'program' | 'work'>): Forms {
  let forms = kernels.get(program);
  if (!forms) {
    const plain = new Forms(program, false);
    const fuses = [...instructionsOf(program.body)].some((one) => one.op === 'compute' && one.fn === 'mulAdd');
    kernels.set(program, (forms = { plain, fused: fuses ? new Forms(program, true) : plain }));
  }
  return work >= WORK_TO_FUSE ? forms.fused : forms.plain;
}

/** A kernel is built only when its `program` is asked for, so a small job pays nothing here. */
export function prepare(kernel: { readonly program: Program }, work: number): void {
  if (work >= WORK_TO_COMPILE) formsOf({ program: kernel.program, work }).prepare();
}

export function dispatch(launch: Launch<HostBlock>, threads: number, pinned: TierName | undefined): void {
  if (pinned) formsOf(launch).runPinned(tiers[pinned], launch, threads);
  else formsOf(launch).runBest(launch, threads);
}
