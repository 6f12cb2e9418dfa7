import type { DenseArray, SparseArray } from '../api/arrays.js';
import * as dense from '../api/dense.js';
import type { DType } from '../core/dtype.js';
import { OutOfMemoryError } from '../core/errors.js';
import type { Shape } from '../core/shape.js';
import type { Backend } from '../runtime/backend.js';
import type { LayoutChoice } from './layouts.js';
import { peakBytes } from './memory.js';
import type { Python } from './peers/python.js';
import { type Measurement, type PeerResult, type Row, rowOf, type Section, type Subject } from './results.js';
import { budgetOf, time, type Timing, type TimingOptions } from './timing.js';
import type { RealForm } from './workloads/real.js';
import type { ValueKind, Workload } from './workloads/workload.js';

/** What the user asked for. Where a list is missing, the suite chooses. */
export interface BenchOptions {
  /** Real matrices: files, or folders of them. */
  readonly files: readonly string[];
  readonly real?: readonly RealForm[];
  /** Workloads by name, or by kind: `generated` or `real`. */
  readonly workloads?: readonly string[];
  readonly dtypes?: readonly DType[];
  readonly values?: readonly ValueKind[];
  readonly layouts?: readonly LayoutChoice[];
  /** Multiplies each workload's number of entries. */
  readonly scale: number;
  /** Chooses other random values. By default 0. */
  readonly seed?: number;
  /** Milliseconds a measurement. */
  readonly budget?: number;
  readonly peers: boolean;
  /** How many processes on this host are running the same suites at once. By default 1. */
  readonly sharers?: number;
}

/** Who is told of results as they come. */
export interface Observer {
  begin?(section: Section): void;
  working?(label: string): void;
  row?(row: Row, section: Section): void;
  note?(text: string): void;
  failure?(text: string): void;
  end?(section: Section): void;
}

/** A peer's turn. It throws if the peer is missing or cannot do this. Anything false is skipped. */
export type PeerTrial = (() => Promise<Omit<PeerResult, 'name'>>) | false | undefined;

/** All that a suite needs on one device. */
export class Bench {
  private cleanups: (() => void)[] = [];

  constructor(
    readonly device: Backend,
    readonly options: BenchOptions,
    readonly python: Python,
    private readonly section: Section,
    private readonly observer: Observer,
  ) {}

  get onCpu(): boolean {
    return this.device.capabilities.schedule === 'cpu';
  }

  get onCuda(): boolean {
    return this.device.name.startsWith('cuda');
  }

  /** GB/s of a large copy, read and written. */
  get copyBandwidth(): number {
    return this.section.copyBandwidth;
  }

  /** Milliseconds a measurement. */
  get budget(): number {
    return this.options.budget ?? budgetOf(this.device);
  }

  /** The size for this kind of device. */
  pick<T>(gpu: T, cpu: T): T {
    return this.onCpu ? cpu : gpu;
  }

  /** Whether the user's choice of workloads includes this one. */
  wants(...names: string[]): boolean {
    return this.options.workloads?.some((name) => names.includes(name)) ?? true;
  }

  /** The user's dtypes, or else the suite's, less those that the device lacks. */
  dtypes(...usual: DType[]): DType[] {
    const chosen = this.options.dtypes ?? usual;
    const usable = chosen.filter((dtype) => this.device.capabilities.f64 || (dtype !== 'f64' && dtype !== 'c128'));
    if (usable.length === 0) this.note(`${this.device.name} has no ${chosen.join(' or ')}. Use --dtype f32.`);
    return usable;
  }

  /** Random values in [0.5, 1.5), made on the device. */
  random(shape: Shape, dtype: DType, draw = 1): DenseArray {
    const seed = 100 * (this.options.seed ?? 0) + draw;
    return dense.uniform(shape, { low: 0.5, high: 1.5, seed, dtype, device: this.device });
  }

  /** Times a call, which may be asynchronous. The arrays and plans that it makes are freed each time. */
  time(call: () => unknown, options?: TimingOptions): Promise<Timing> {
    return time(this.device, call, { budget: this.budget, ...options });
  }

  /** The most bytes that a call holds at once, beyond what was held before it. */
  peakBytes(call: () => unknown): Promise<number> {
    return peakBytes(this.device, call);
  }

  /** Runs one case, and frees what it made. An error fails that case alone; a lack of memory skips it. */
  async attempt(label: string, body: () => Promise<void>): Promise<void> {
    this.observer.working?.(label);
    try {
      await this.scoped(body);
    } catch (error) {
      if (error instanceof OutOfMemoryError) this.note(`${label} is skipped: ${error.message}`);
      else this.fail(`${label}: ${(error as Error).message}`);
    }
  }

  /** Runs `cleanup` when the innermost case or peer's turn ends. */
  defer(cleanup: () => void): void {
    this.cleanups.push(cleanup);
  }

  /** One case for each wanted workload and dtype, on a matrix in compressed rows with random values. */
  async forEachMatrix(
    workloads: readonly Workload[],
    usualDTypes: readonly DType[],
    body: (A: SparseArray, report: (measurement: Measurement) => void, workload: Workload) => Promise<void>,
  ): Promise<void> {
    const dtypes = this.dtypes(...usualDTypes);
    for (const workload of workloads) {
      const { name, group } = workload;
      if (dtypes.length === 0 || !this.wants(name, name.split(' ')[0], group === 'generated' ? group : 'real'))
        continue;
      await this.attempt(name, async () => {
        const pattern = await (await workload.pattern(this.device, this.options.scale)).ready();
        for (const dtype of dtypes) {
          await this.attempt(`${name} ${dtype}`, async () => {
            const A = await pattern.withValues(this.random([pattern.nnz], dtype, 0)).ready();
            const subject = { workload: name, group, dtype, entries: A.nnz, shape: A.shape };
            await body(A, (measurement) => this.report(subject, measurement), workload);
          });
        }
      });
    }
  }

  /** Gives each peer its turn, if the user asked for peers. One that is missing or wrong is a note, not a failure. */
  async peers(trials: Readonly<Record<string, PeerTrial>>): Promise<PeerResult[]> {
    const results: PeerResult[] = [];
    for (const [name, trial] of Object.entries(this.options.peers ? trials : {})) {
      if (!trial) continue;
      try {
        const { time, check } = await this.scoped(trial);
        if (!check.passed) this.note(`${name} gave a wrong answer, which is left out: ${check.message}.`);
        results.push({ name, time, check });
      } catch (error) {
        this.note(`${name} is left out: ${(error as Error).message}`);
      }
    }
    return results;
  }

  report(subject: Subject, measurement: Measurement): void {
    const row = rowOf(subject, measurement);
    this.section.rows.push(row);
    this.observer.row?.(row, this.section);
    if (!row.check.passed) this.fail(`${row.workload} ${row.dtype} ${row.variant} is wrong: ${row.check.message}.`);
  }

  /** Tells the user something, once. */
  note(text: string): void {
    if (this.section.notes.includes(text)) return;
    this.section.notes.push(text);
    this.observer.note?.(text);
  }

  /** Makes the whole run exit with status 1. */
  fail(text: string): void {
    this.section.failures.push(text);
    this.observer.failure?.(text);
  }

  private async scoped<T>(body: () => Promise<T>): Promise<T> {
    const [outer, close] = [this.cleanups, this.device.scopes.begin()];
    const own: (() => void)[] = (this.cleanups = []);
    try {
      return await body();
    } finally {
      this.cleanups = outer;
      own.reverse().forEach((cleanup) => cleanup());
      close();
    }
  }
}
