/** Choosing the tier for a launch. A kernel moves up when the work that it has done would have paid for the move. */
import { DeviceError } from '../../core/errors.js';
import { trace } from '../../core/trace.js';
import { instructionsOf, type Program } from '../../compiler/ir/program.js';
import type { Launch } from '../../runtime/backend.js';
import type { HostBlock } from './memory.js';
import type { Runner, TierName } from './tier.js';
import { tiers, type TierSlot } from './tiers.js';

/** Elements that JavaScript gets through in about the time that it takes to load a kernel, and to compile one. */
const WORK_TO_LOAD = 2 ** 17;
const WORK_TO_COMPILE = 2 ** 22;

/** What a call counts for, however small. */
const WORK_A_CALL = 256;

/** A launch this small is not worth copying to the Wasm heap. */
const LEAST_WASM_WORK = 2 ** 11;

/**
 * `mulAdd` is fused in launches of this much work, which always compile, and in no others. Its rounding then depends
 * on the launch alone, and not on what was run or cached before.
 */
const WORK_TO_FUSE = WORK_TO_COMPILE;

/** One kernel's compiled forms. */
class Forms {
  private readonly runners: Partial<Record<TierName, Runner>> = {};
  private work = 0;
  private searched = false;

  constructor(
    private readonly program: Program,
    private readonly fused: boolean,
  ) {}

  /** Runs on the tier that suits the work so far, or failing that, on any. */
  runBest(launch: Launch<HostBlock>, threads: number): void {
    const { native, wasm, js } = tiers;
    this.work += launch.work + WORK_A_CALL;
    if (this.work >= WORK_TO_LOAD && !this.searched) {
      this.searched = true;
      this.runners.native ??= native.attempt((tier) => tier.cached?.(this.program, this.fused));
    }
    if ((this.runners.native || this.work >= WORK_TO_COMPILE) && this.run(native, launch, threads)) return;
    const suitsWasm = native.failure && this.searched && launch.work >= LEAST_WASM_WORK;
    if (native.failure) native.warn();
    if (suitsWasm && this.run(wasm, launch, threads)) return;
    if (wasm.failure) wasm.warn();
    if (this.run(js, launch, threads) || this.run(wasm, launch, threads) || this.run(native, launch, threads)) return;
    throw refusal(launch, js);
  }

  runPinned(slot: TierSlot, launch: Launch<HostBlock>, threads: number): void {
    if (this.run(slot, launch, threads)) return;
    // A tier with a runner declined these operands. Otherwise it has failed, and whoever pinned it wants to know.
    if (!this.runners[slot.name]) throw refusal(launch, slot);
    if (!this.run(tiers.js, launch, threads)) throw refusal(launch, tiers.js);
  }

  private run(slot: TierSlot, launch: Launch<HostBlock>, threads: number): boolean {
    const runner = (this.runners[slot.name] ??= slot.attempt((tier) => tier.compile(this.program, this.fused)));
    if (!runner) return false;
    if (!trace.listener) return runner(launch, threads);
    const start = performance.now();
    if (!runner(launch, threads)) return false;
    const duration = performance.now() - start;
    trace.listener?.({ kind: 'kernel', name: this.program.name, device: slot.label, start, duration });
    return true;
  }
}

function refusal({ operation }: Launch<HostBlock>, { name, failure }: TierSlot): DeviceError {
  return new DeviceError(`${operation}: the CPU's ${name} tier cannot run: ${failure?.message}`, { cause: failure });
}

const kernels = new WeakMap<Program, { plain: Forms; fused: Forms }>();

function formsOf({ program, work }: Launch<HostBlock>): Forms {
  let forms = kernels.get(program);
  if (!forms) {
    const plain = new Forms(program, false);
    const fuses = [...instructionsOf(program.body)].some((one) => one.op === 'compute' && one.fn === 'mulAdd');
    kernels.set(program, (forms = { plain, fused: fuses ? new Forms(program, true) : plain }));
  }
  return work >= WORK_TO_FUSE ? forms.fused : forms.plain;
}

export function dispatch(launch: Launch<HostBlock>, threads: number, pinned: TierName | undefined): void {
  if (pinned) formsOf(launch).runPinned(tiers[pinned], launch, threads);
  else formsOf(launch).runBest(launch, threads);
}
