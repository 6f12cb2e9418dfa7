/** Commands wait here, and go to the GPU together: a submission costs as much as dozens of dispatches. */
import type { Launch } from '../../runtime/backend.js';
import type { Dependency, Fallible, Faults } from './faults.js';
import { type GpuBlock, type Pending, USAGE } from './memory.js';
import type { Pipeline } from './pipeline.js';

/** More commands a batch cost less each, but leave the GPU idle for longer while the first is gathered. */
export const BATCH_COMMANDS = 64;

/** The ring of uniforms. Each batch overwrites it from the start, which the queue orders after the batch before. */
const UNIFORM_BYTES = 2 ** 16;

/** Opens and closes compute passes as a batch's commands need them. */
class Encoder {
  private open: GPUComputePassEncoder | undefined;

  constructor(private readonly encoder: GPUCommandEncoder) {}

  /** The open pass, or one to itself for a command that is timed. */
  inPass(encode: (pass: GPUComputePassEncoder) => void, timestampWrites?: GPUComputePassTimestampWrites): void {
    if (timestampWrites) this.outside();
    encode((this.open ??= this.encoder.beginComputePass(timestampWrites ? { timestampWrites } : {})));
    if (timestampWrites) this.outside();
  }

  outside(): GPUCommandEncoder {
    this.open?.end();
    this.open = undefined;
    return this.encoder;
  }
}

export class Batch implements Pending {
  /** Adds the last commands of a batch, and returns what to do once it is submitted. */
  beforeFlush: (() => (() => void) | undefined) | undefined;
  private number = 0;
  private commands: ((encoder: Encoder) => void)[] = [];
  private dependencies: Dependency[] = [];
  private scheduled = false;
  private flushing = false;
  private readonly uniforms: GPUBuffer;
  private readonly scalars = new DataView(new ArrayBuffer(UNIFORM_BYTES));
  private scalarBytes = 0;
  private readonly alignment: number;
  private readonly widestGrid: number;

  constructor(
    private readonly device: GPUDevice,
    private readonly faults: Faults,
  ) {
    this.uniforms = device.createBuffer({ size: UNIFORM_BYTES, usage: USAGE.uniform | USAGE.copyTarget });
    this.alignment = device.limits.minUniformBufferOffsetAlignment;
    this.widestGrid = device.limits.maxComputeWorkgroupsPerDimension;
  }

  /** `timestamps` is called once the launch has its place in a batch. */
  dispatch(pipeline: Pipeline, launch: Launch<GpuBlock>, timestamps?: () => GPUComputePassTimestampWrites): void {
    if (this.scalarBytes + pipeline.uniformBytes > UNIFORM_BYTES) this.flush();
    const uniform = { buffer: this.uniforms, offset: this.scalarBytes };
    pipeline.writeUniform(launch, this.scalars, uniform.offset);
    this.scalarBytes += Math.ceil(pipeline.uniformBytes / this.alignment) * this.alignment;
    const blocks = launch.args.flatMap((arg) => (typeof arg === 'number' ? [] : [arg.block]));
    const targets = blocks.filter((_, k) => pipeline.buffers[k].written);
    const writes = timestamps?.();
    this.dependencies.push({ operation: launch.operation, sources: [pipeline, ...blocks], targets });
    this.add(blocks, (encoder) =>
      encoder.inPass((pass) => pipeline.dispatch(pass, launch.count, blocks, uniform, this.widestGrid), writes),
    );
  }

  /** A command outside any pass, which changes some of `target`. */
  transfer(target: GpuBlock, source: GpuBlock | undefined, encode: (encoder: GPUCommandEncoder) => void): void {
    const blocks = source ? [target, source] : [target];
    this.dependencies.push({ sources: blocks, targets: [target] });
    this.add(blocks, (encoder) => encode(encoder.outside()));
  }

  /** Overwrites the start of a block with whole words. */
  write(block: GpuBlock, data: Uint8Array<ArrayBuffer>): void {
    // The queue writes at once, ahead of whatever is still in the batch. A failure reaches the block in its turn.
    this.flushIfUsed(block);
    const upload: Fallible = {};
    this.faults.watch(
      () => this.device.queue.writeBuffer(block.buffer, 0, data),
      (failure) =>
        failure && this.faults.propagate([{ operation: 'to', sources: [block], targets: [upload] }], failure),
    );
    this.dependencies.push({ sources: [block, upload], targets: [block], apart: true });
    this.flushSoon();
  }

  /** A pass that does nothing but take the time. */
  mark(timestamps: GPUComputePassTimestampWrites): void {
    this.add([], (encoder) => encoder.inPass(() => {}, timestamps));
  }

  renew(block: GpuBlock): void {
    // Now, and again after the news of earlier batches.
    block.fault = undefined;
    this.dependencies.push({ sources: [], targets: [block], apart: true });
    this.flushSoon();
  }

  flushIfUsed(block: GpuBlock): void {
    if (block.batch === this.number) this.flush();
  }

  flush(): void {
    if (this.commands.length + this.dependencies.length === 0) return;
    this.flushing = true;
    const submitted = this.beforeFlush?.();
    this.flushing = false;
    const { device, commands, dependencies, scalarBytes } = this;
    this.commands = [];
    this.dependencies = [];
    this.scalarBytes = 0;
    this.number++;
    this.faults.watch(
      () => {
        if (commands.length === 0) return;
        const encoder = new Encoder(device.createCommandEncoder());
        for (const command of commands) command(encoder);
        if (scalarBytes > 0) device.queue.writeBuffer(this.uniforms, 0, this.scalars.buffer, 0, scalarBytes);
        device.queue.submit([encoder.outside().finish()]);
      },
      (failure) => this.faults.propagate(dependencies, failure),
    );
    submitted?.();
  }

  private add(blocks: readonly GpuBlock[], command: (encoder: Encoder) => void): void {
    this.commands.push(command);
    for (const block of blocks) block.batch = this.number;
    if (this.flushing) return;
    if (this.commands.length >= BATCH_COMMANDS || blocks.some(({ shared }) => shared)) this.flush();
    else this.flushSoon();
  }

  /** Submits when the caller's synchronous code ends. */
  private flushSoon(): void {
    if (this.scheduled) return;
    this.scheduled = true;
    queueMicrotask(() => {
      this.scheduled = false;
      this.flush();
    });
  }
}
