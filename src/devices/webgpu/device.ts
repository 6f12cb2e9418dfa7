import { bytesOf, type ElementType, type HostArray } from '../../core/dtype.js';
import { ArgumentError } from '../../core/errors.js';
import { trace, traced } from '../../core/trace.js';
import type { Program } from '../../compiler/ir/program.js';
import { input, int, type Kernel, kernel, output, scalar } from '../../compiler/language.js';
import { printWgsl } from '../../compiler/wgsl/printer.js';
import { bindArguments } from '../../runtime/arguments.js';
import { Backend, type Capabilities, type Launch, type Span } from '../../runtime/backend.js';
import { Allocation, DeviceBuffer } from '../../runtime/buffer.js';
import type { Job } from '../../runtime/job.js';
import { checkRequirements } from '../requirements.js';
import { cpu } from '../cpu/device.js';
import { Batch } from './batch.js';
import { Faults } from './faults.js';
import { ARRAY_USAGE, GpuBlock, GpuPool } from './memory.js';
import { Pipeline } from './pipeline.js';
import { Readback } from './readback.js';
import { elapsed, type Interval, Timestamps } from './timestamps.js';

// WebGPU moves only whole words. These two move the bytes that are left.
const copyBytes = kernel('copyBytes', { source: input('u8'), from: int, target: output('u8'), to: int }, (args, k) =>
  args.target.store(args.to.add(k), args.source.at(args.from.add(k))),
);
const writeBytes = kernel('writeBytes', { word: scalar('i32'), target: output('u8'), to: int }, (args, k) =>
  args.target.store(args.to.add(k), args.word.shr(k.mul(8))),
);

/** A card's copy commands may reach only a tenth of its bandwidth. From this many bytes on, a kernel is worth its launch. */
const LEAST_KERNEL_COPY = 2 ** 20;
const QUAD_BYTES = 16;

const copyQuads = kernel(
  'copyQuads',
  { source: input('i32'), from: int, target: output('i32'), to: int },
  (args, k) => {
    const quad = args.source.vectorAt(args.from.add(k).mul(4), 4, { aligned: true });
    args.target.store(args.to.add(k).mul(4), quad, { aligned: true });
  },
);

const wholeWords = (bytes: number): number => bytes - (bytes % 4);
const bytesOfBlock = (block: GpuBlock): DeviceBuffer => new DeviceBuffer('u8', block.bytes, new Allocation(block));

/** The widest element that a kernel binds a buffer as. */
const SMALLEST_BINDING = 16;

export class WebGpuDevice extends Backend<GpuBlock> {
  readonly host = cpu() as Backend;
  readonly name = 'webgpu';
  readonly pool: GpuPool;
  private readonly faults: Faults;
  private readonly batch: Batch;
  private readonly readback: Readback;
  private readonly timestamps: Timestamps | undefined;
  private readonly byProgram = new WeakMap<Program, Pipeline>();
  /** A fused expression may be built again and again. */
  private readonly bySource = new Map<string, Pipeline>();
  /** The buffers that the caller has too. Arrays over one buffer share an allocation, so that overlap can be seen. */
  private readonly lent = new WeakMap<GPUBuffer, Allocation<GpuBlock>>();

  constructor(
    readonly gpuDevice: GPUDevice,
    readonly capabilities: Capabilities,
  ) {
    super();
    this.faults = new Faults(gpuDevice, (error) => {
      this.queue.fail(error);
      // That makes room, and drops any block that turned out to have no memory behind it.
      this.pool.trim();
    });
    this.batch = new Batch(gpuDevice, this.faults);
    this.pool = new GpuPool(gpuDevice, this.faults, this.batch);
    this.readback = new Readback(gpuDevice, this.faults, this.batch);
    if (gpuDevice.features.has('timestamp-query'))
      this.timestamps = new Timestamps(gpuDevice, this.faults, this.batch, this.readback);
  }

  get lost(): boolean {
    return this.faults.lost !== undefined;
  }

  /** Rejects if the device cannot work. An adapter that has expired gives one that is already lost. */
  async checkStarted(): Promise<void> {
    await this.faults.settled;
    this.faults.checkAlive('webgpu');
    this.queue.throwFailure();
  }

  write(block: GpuBlock, data: HostArray): void {
    const whole = wholeWords(data.byteLength);
    this.batch.write(block, unshared(data).subarray(0, whole));
    const rest = new Uint8Array(data.buffer, data.byteOffset + whole, data.byteLength - whole);
    const word = rest.reduceRight((bits, byte) => (bits << 8) | byte, 0);
    this.runOwn(writeBytes, rest.length, { word, target: bytesOfBlock(block), to: whole });
  }

  read(source: Span<GpuBlock>, target: HostArray): Promise<void> {
    this.faults.checkAlive('read');
    const fill = this.readback.request(source);
    this.batch.flush();
    return fill(new Uint8Array(target.buffer, target.byteOffset, target.byteLength));
  }

  copy({ block, offset, bytes }: Span<GpuBlock>, target: Span<GpuBlock>): void {
    const alignedTo = (unit: number): boolean => offset % unit === 0 && target.offset % unit === 0;
    if (bytes >= LEAST_KERNEL_COPY && alignedTo(QUAD_BYTES)) {
      const [from, to, quads] = [offset, target.offset, bytes].map((count) => Math.floor(count / QUAD_BYTES));
      const [source, words] = [block, target.block].map((one) => bytesOfBlock(one).as('i32'));
      this.runOwn(copyQuads, quads, { source, from, target: words, to });
      const done = quads * QUAD_BYTES;
      const rest = (span: Span<GpuBlock>): Span<GpuBlock> => ({
        block: span.block,
        offset: span.offset + done,
        bytes: bytes - done,
      });
      return this.copy(rest({ block, offset, bytes }), rest(target));
    }
    const whole = alignedTo(4) ? wholeWords(bytes) : 0;
    if (whole > 0) {
      this.batch.transfer(target.block, block, (encoder) =>
        encoder.copyBufferToBuffer(block.buffer, offset, target.block.buffer, target.offset, whole),
      );
    }
    if (whole === bytes) return;
    const [from, to] = [offset + whole, target.offset + whole];
    this.runOwn(copyBytes, bytes - whole, {
      source: bytesOfBlock(block),
      from,
      target: bytesOfBlock(target.block),
      to,
    });
  }

  clear(block: GpuBlock, bytes: number): void {
    this.batch.transfer(block, undefined, (encoder) => encoder.clearBuffer(block.buffer, 0, wholeWords(bytes + 3)));
  }

  launch(launch: Launch<GpuBlock>): void {
    const { timestamps } = this;
    const { operation, program } = launch;
    this.faults.checkAlive(operation);
    const pipeline =
      this.byProgram.get(program) ?? traced('compile', program.name, this.name, () => this.compile(launch));
    if (!trace.listener || !timestamps) {
      return traced('kernel', program.name, this.name, () => this.batch.dispatch(pipeline, launch));
    }
    const start = performance.now();
    let receive: (interval: Interval) => void;
    const duration = new Promise<Interval>((resolve) => (receive = resolve)).then(
      (at) => elapsed(at?.[0], at?.[1]) || 0,
    );
    this.batch.dispatch(pipeline, launch, () => timestamps.reserve(receive));
    trace.listener({ kind: 'kernel', name: program.name, device: this.name, start, duration });
  }

  override stopwatch(): () => Promise<number> {
    const { timestamps } = this;
    const onHost = super.stopwatch();
    if (!timestamps) return onHost;
    const mark = (): Promise<Interval> =>
      new Promise((resolve) => this.queue.add(() => void resolve(timestamps.mark())));
    const started = mark();
    return async () => {
      const [begin, end, hostTime] = await Promise.all([started, mark(), onHost()]);
      // Some drivers skip an empty pass, and leave its timestamps at zero.
      return (begin?.[1] && elapsed(begin[1], end?.[0])) || hostTime;
    };
  }

  /** The `GPUBuffer` behind a buffer. Everything given so far is submitted, so the caller's next commands follow it. */
  lend(operation: string, { allocation, block }: DeviceBuffer<ElementType, GpuBlock>): GPUBuffer {
    this.faults.checkAlive(operation);
    if (block.fault) throw block.fault;
    this.batch.flush();
    block.shared = true;
    this.lent.set(block.buffer, allocation);
    return block.buffer;
  }

  /** Elements at the start of a caller's `GPUBuffer`, which stays the caller's to destroy. */
  borrow<T extends ElementType>(job: Job, buffer: GPUBuffer, type: T, length: number): DeviceBuffer<T> {
    const known = this.lent.get(buffer);
    const bindable = wholeWords(Math.min(buffer.size, this.gpuDevice.limits.maxStorageBufferBindingSize));
    const allocation = known?.alive ? known.retain() : new Allocation(new GpuBlock(buffer, bindable));
    allocation.block.shared = true;
    this.lent.set(buffer, allocation);
    return new DeviceBuffer(type, length, job.own(allocation));
  }

  /** Throws unless `borrow` can take this buffer. */
  checkBorrowable(operation: string, { usage, size, mapState }: GPUBuffer, type: ElementType, length: number): void {
    if ((usage & ARRAY_USAGE) !== ARRAY_USAGE) {
      throw new ArgumentError(`${operation}: create the buffer with usage STORAGE | COPY_SRC | COPY_DST.`);
    }
    if (mapState === 'mapped') throw new ArgumentError(`${operation}: the buffer is mapped. Call its unmap() first.`);
    const needed = Math.max(wholeWords(length * bytesOf(type) + 3), SMALLEST_BINDING);
    if (size < needed) {
      throw new ArgumentError(
        `${operation}: ${length} ${type} elements need a buffer of ${needed} bytes, not ${size}.`,
      );
    }
    this.pool.checkSize(operation, needed);
  }

  async finish(): Promise<void> {
    this.batch.flush();
    await Promise.allSettled([this.gpuDevice.queue.onSubmittedWorkDone(), this.faults.settled]);
    this.faults.checkAlive('sync');
  }

  private compile(launch: Launch): Pipeline {
    checkRequirements(launch, this);
    const { operation, program } = launch;
    const code = printWgsl(program);
    const pipeline = this.bySource.get(code) ?? new Pipeline(this.gpuDevice, this.faults, operation, program, code);
    this.bySource.set(code, pipeline);
    this.byProgram.set(program, pipeline);
    return pipeline;
  }

  private runOwn<Arguments>(own: Kernel<Arguments>, count: number, values: NoInfer<Arguments>): void {
    if (count === 0) return;
    const args = bindArguments(own, values) as Launch<GpuBlock>['args'];
    this.launch({ operation: 'copy', program: own.program, count, args, work: count });
  }
}

/** The bytes of `data`, copied if they are in shared memory, which not every WebGPU takes. */
function unshared({ buffer, byteOffset, byteLength }: HostArray): Uint8Array<ArrayBuffer> {
  const bytes = new Uint8Array(buffer, byteOffset, byteLength);
  return buffer instanceof ArrayBuffer ? (bytes as Uint8Array<ArrayBuffer>) : bytes.slice();
}
