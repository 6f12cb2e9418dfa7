import { bytesOf, type ElementType, type HostArray, partsOf, realOf, roomFor, type DType } from '../core/dtype.js';
import { DTypeError } from '../core/errors.js';
import { checkEntries, MAX_AXIS } from '../core/limits.js';
import { traced } from '../core/trace.js';
import type { Kernel } from '../compiler/builder/kernel.js';
import type { Backend, BackendStream, Capabilities, Span } from './backend.js';
import { Allocation, DeviceBuffer, type Indices } from './buffer.js';
import { bindArguments } from './arguments.js';
import { type Context, currentContext, type CommandSink } from './context.js';
import { shareOfLoan } from './loans.js';
import { OverflowFlag } from './overflow.js';
import { unrecordable } from './recording.js';
import { releaseAll, type Resource } from './resource.js';

/** Work that may need a number from the device. Call it with `yield*`. An asynchronous device pauses it, and so may `pause`. */
export type Steps<T> = Generator<Promise<unknown>, T, unknown>;

export function checkSupported(operation: string, device: Backend, type: ElementType): void {
  if (device.capabilities.f64 || realOf(type as DType) !== 'f64') return;
  const narrow = type === 'f64' ? 'f32' : 'c64';
  throw new DTypeError(`${operation}: ${device.name} has no ${type}. Convert with astype('${narrow}') first.`);
}

/**
 * One operation's use of a device. Whatever it allocates is freed when it ends, well or badly, unless its result
 * holds on to it; so an algorithm frees by hand only to lower its peak.
 */
export class Job {
  /** While it is set, commands go to it, and not to the device. */
  recording: CommandSink | undefined;
  private owned: Resource[] = [];
  /** The recording that `atOnce` has set aside. */
  private interrupted: CommandSink | undefined;
  private companion: Job | undefined;
  private overflow: OverflowFlag | undefined;

  constructor(
    readonly operation: string,
    readonly device: Backend,
    private readonly stream?: BackendStream,
    private readonly context: Context = currentContext(),
  ) {
    this.recording = context.recording;
    if (this.recording?.covers(device) === false) throw unrecordable(operation, `it runs on ${device.name}`);
  }

  get capabilities(): Capabilities {
    return this.device.capabilities;
  }

  get onGpu(): boolean {
    return this.capabilities.schedule === 'gpu';
  }

  /** The job for sequential symbolic work: on a CPU this one, and otherwise one on the host, which ends with it. */
  get host(): Job {
    if (this.device.host === this.device) return this;
    return (this.companion ??= new Job(this.operation, this.device.host, undefined, {
      ...this.context,
      recording: undefined,
    }));
  }

  /** A buffer of this job's, for `host` to read. */
  *toHost<T extends ElementType>(buffer: DeviceBuffer<T>): Steps<DeviceBuffer<T>> {
    return this.host === this ? buffer : this.host.adopt(buffer.type, yield* this.read(buffer));
  }

  /** A buffer of `host`'s, for this job to read. */
  fromHost<T extends ElementType>(buffer: DeviceBuffer<T>): DeviceBuffer<T> {
    const { host } = this;
    return host === this ? buffer : this.upload(buffer.type, host.device.view?.(buffer, 'read') as HostArray<T>);
  }

  /** For long work to call between its steps. It throws if the call is cancelled, and may let the event loop turn. */
  *pause(): Steps<void> {
    const { signal, turn } = this.context;
    // An asynchronous device takes commands far ahead of running them, and they can be cancelled only until then.
    const wait = this.capabilities.isAsync ? signal && this.device.finish() : turn?.();
    if (wait) yield wait;
    signal?.throwIfAborted();
  }

  /** Runs steps now, though the job is being recorded. They can use nothing that the recording has yet to compute. */
  *atOnce<T>(steps: Steps<T>): Steps<T> {
    const { recording, interrupted } = this;
    [this.recording, this.interrupted] = [undefined, recording ?? interrupted];
    try {
      return yield* steps;
    } finally {
      [this.recording, this.interrupted] = [recording, interrupted];
    }
  }

  /** A buffer whose content is unspecified. */
  alloc<T extends ElementType>(type: T, length: number): DeviceBuffer<T> {
    const { device, operation } = this;
    if (!Number.isInteger(length) || length < 0) throw new TypeError(`${operation}: a buffer of ${length} elements`);
    checkSupported(operation, device, type);
    checkEntries(operation, length, 'elements');
    const block = device.pool.take(operation, length * bytesOf(type), this.stream);
    const buffer = new DeviceBuffer(type, length, this.own(new Allocation(block, device.pool)));
    // An array that a recording computes can be read before the first run.
    if (this.recording && length > 0) device.clear(block, buffer.bytes, this.stream);
    return buffer;
  }

  zeros<T extends ElementType>(type: T, length: number): DeviceBuffer<T> {
    const buffer = this.alloc(type, length);
    this.clear(buffer);
    return buffer;
  }

  /** A copy of host data. */
  upload<T extends ElementType>(type: T, data: HostArray<T>): DeviceBuffer<T> {
    const buffer = this.alloc(type, data.length / partsOf(type));
    this.write(buffer, data);
    return buffer;
  }

  /** As `upload`, but a CPU uses `data` itself: either nobody else holds it, or the buffer is only read in this job. */
  adopt<T extends ElementType>(type: T, data: HostArray<T>): DeviceBuffer<T> {
    const block = data.length > 0 && !this.recording ? this.device.wrap?.(data) : undefined;
    if (!block) return this.upload(type, data);
    return new DeviceBuffer(type, data.length / partsOf(type), this.own(new Allocation(block, shareOfLoan(data))));
  }

  /** Overwrites the start of a buffer with host data. */
  write(buffer: DeviceBuffer, data: HostArray): void {
    const length = data.byteLength / bytesOf(buffer.type);
    const { bytes } = this.span(buffer, 0, length);
    // Each run of a recording writes the same data again, from a copy that stays on the device.
    const target = this.recording ? this.alloc(buffer.type, length) : buffer;
    this.transfer('to device', bytes, () => this.device.write(target.block, data, this.stream));
    if (target !== buffer) this.copy(target, buffer);
  }

  /** A host copy of `length` elements from `start`. */
  *read<T extends ElementType>(
    buffer: DeviceBuffer<T>,
    start = 0,
    length = buffer.length - start,
  ): Steps<HostArray<T>> {
    if (this.recording) throw unrecordable(this.operation);
    const source = this.span(buffer, start, length);
    const data = roomFor(this.operation, buffer.type, length);
    const arrival = this.transfer('to host', source.bytes, () => this.device.read(source, data, this.stream));
    if (arrival) yield arrival;
    return data;
  }

  *readInt(buffer: Indices, index: number): Steps<number> {
    return (yield* this.read(buffer, index, 1))[0];
  }

  /** target[to…] = source[from…], between different allocations. */
  copy(
    source: DeviceBuffer,
    target: DeviceBuffer,
    { from = 0, to = 0, length = source.length - from }: { from?: number; to?: number; length?: number } = {},
  ): void {
    const [read, written] = [this.span(source, from, length), this.span(target, to, length)];
    if (read.bytes !== written.bytes || read.block === written.block)
      throw new TypeError(`${this.operation}: a bad copy`);
    if (length > 0) this.command(target, [source], (stream) => this.device.copy(read, written, stream));
  }

  clone<T extends ElementType>(buffer: DeviceBuffer<T>): DeviceBuffer<T> {
    const copy = this.alloc(buffer.type, buffer.length);
    this.copy(buffer, copy);
    return copy;
  }

  /** Zeroes a whole buffer. */
  clear(buffer: DeviceBuffer): void {
    const { block, bytes } = this.span(buffer, 0, buffer.length);
    if (bytes > 0) this.command(buffer, [], (stream) => this.device.clear(block, bytes, stream));
  }

  /**
   * Launches `count` items or workgroups; none is fine. Where an item is more than a few operations, give `work`,
   * about how many elements the whole launch touches: a CPU picks its tier and its threads by that.
   */
  run<Arguments>(kernel: Kernel<Arguments>, count: number, values: NoInfer<Arguments>, work = count): void {
    if (count === 0) return;
    if (!Number.isInteger(count) || count < 0 || count > MAX_AXIS)
      throw new TypeError(`${kernel.name}: ${count} items`);
    const given = kernel.mayOverflow ? { ...values, overflowFlag: this.overflowFlag } : values;
    const args = bindArguments(kernel, given, this.context.scalars);
    if (this.interrupted) for (const arg of args) if (typeof arg !== 'number') this.checkComputed(arg);
    const launch = { operation: this.operation, program: kernel.program, count, args, work };
    if (!this.recording) return this.device.launch(launch, this.stream);
    const written = kernel.slotReader.written.map((k) => (args[k] as DeviceBuffer).allocation);
    const { device } = this;
    this.recording.add(() => device.launch(launch), args, written);
  }

  /** The word that `refuseOverflow` sets. The jobs of a recording share one, which `alloc` has cleared. */
  get overflowFlag(): Indices {
    const flags = this.recording?.flags;
    const flag = flags
      ? (flags.find((one) => one instanceof OverflowFlag) ?? new OverflowFlag(this.alloc('i32', 1)))
      : (this.overflow ??= new OverflowFlag(this.zeros('i32', 1)));
    if (flags?.includes(flag) === false) flags.push(flag);
    flag.operations.add(this.operation);
    return flag.buffer;
  }

  /** Whether a kernel has run that may have set the job's own flag. */
  get mayHaveOverflowed(): boolean {
    return this.overflow !== undefined;
  }

  /** Gives `result` back, unless an integer overflowed on the way to it. */
  *unlessOverflowed<T>(result: T): Steps<T> {
    const flag = this.overflow;
    this.overflow = undefined;
    if (flag && (yield* this.readInt(flag.buffer, 0)) !== 0) throw flag.error(this.device);
    return result;
  }

  /** A hint that these kernels will run, each with about this much work, so that they can be compiled side by side. */
  prepare(kernels: readonly Kernel[], work: number): void {
    for (const kernel of kernels) this.device.prepare?.(kernel, work);
  }

  /** Makes the job an owner of a new resource, in its maker's place. */
  own<R extends Resource>(resource: R): R {
    this.owned.push(resource);
    return resource;
  }

  /** Lets go of buffers before the job ends. Any that it did not allocate are left alone. */
  free(...buffers: (DeviceBuffer | undefined)[]): void {
    for (const buffer of buffers) {
      const at = buffer ? this.owned.lastIndexOf(buffer.allocation) : -1;
      if (at >= 0) this.owned.splice(at, 1)[0].release();
    }
  }

  end(): void {
    releaseAll(this.owned);
    this.owned = [];
    this.companion?.end();
  }

  private command(target: DeviceBuffer, sources: DeviceBuffer[], command: (stream?: BackendStream) => void): void {
    if (this.recording) this.recording.add(() => command(), [target, sources], [target.allocation]);
    else command(this.stream);
  }

  private transfer<T>(direction: string, bytes: number, move: () => T): T | undefined {
    if (bytes === 0) return undefined;
    return traced('transfer', direction, this.device.name, move, bytes);
  }

  private checkComputed({ allocation }: DeviceBuffer): void {
    if (this.interrupted?.writes(allocation))
      throw unrecordable(this.operation, 'its first call on a pattern needs values that the recording computes');
  }

  private span(buffer: DeviceBuffer, start: number, length: number): Span {
    if (!(start >= 0 && length >= 0 && start + length <= buffer.length && buffer.allocation.alive)) {
      throw new TypeError(
        `${this.operation}: elements ${start} to ${start + length} are not in a live buffer of ${buffer.length}`,
      );
    }
    this.checkComputed(buffer);
    const size = bytesOf(buffer.type);
    return { block: buffer.block, offset: start * size, bytes: length * size };
  }
}
