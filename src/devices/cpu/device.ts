import type { ElementType, HostArray } from '../../core/dtype.js';
import { memo } from '../../core/memo.js';
import { traced } from '../../core/trace.js';
import type { Program } from '../../compiler/ir/program.js';
import { compileJs } from '../../compiler/js/printer.js';
import { Backend, type Capabilities, type Launch, type Span } from '../../runtime/backend.js';
import type { DeviceBuffer } from '../../runtime/buffer.js';
import type { Device } from '../../runtime/device.js';
import { Pool } from '../../runtime/pool.js';
import { copyBytes, HostBlock, hostHeap } from './memory.js';

export interface CpuOptions {
  readonly threads?: number;
  readonly tier?: 'js' | 'wasm' | 'native';
}

const pool = new Pool('cpu', hostHeap, { poolLimit: 2 ** 30 });
const compiled = memo((program: Program) => traced('compile', program.name, 'cpu js', () => compileJs(program)));

export class CpuDevice extends Backend<HostBlock> {
  readonly name = 'cpu';
  readonly pool = pool;
  readonly capabilities: Capabilities = {
    schedule: 'cpu',
    workers: 1,
    f64: true,
    subgroups: false,
    groupSize: 0,
    groupBytes: 0,
    buffers: Infinity,
    late: false,
  };

  constructor(readonly options: CpuOptions) {
    super();
  }

  override sharesMemoryWith(other: Backend): boolean {
    return other instanceof CpuDevice;
  }

  override wrap(data: HostArray): HostBlock {
    return new HostBlock(data.buffer, data.byteOffset, data.byteLength);
  }

  override view<T extends ElementType>(buffer: DeviceBuffer<T, HostBlock>, access: 'read' | 'write'): HostArray<T> {
    if (access === 'write') buffer.block.version++;
    return buffer.block.view(buffer.type, buffer.length);
  }

  write(block: HostBlock, data: HostArray): void {
    block.version++;
    copyBytes(data.buffer, data.byteOffset, block.memory, block.offset, data.byteLength);
  }

  read({ block, offset, bytes }: Span<HostBlock>, target: HostArray): undefined {
    copyBytes(block.memory, block.offset + offset, target.buffer, target.byteOffset, bytes);
  }

  copy({ block, offset, bytes }: Span<HostBlock>, target: Span<HostBlock>): void {
    target.block.version++;
    copyBytes(block.memory, block.offset + offset, target.block.memory, target.block.offset + target.offset, bytes);
  }

  clear(block: HostBlock, bytes: number): void {
    block.version++;
    block.view('u8', bytes).fill(0);
  }

  launch({ program, count, args }: Launch<HostBlock>): void {
    const run = compiled(program);
    const views = args.map((arg) => (typeof arg === 'number' ? arg : arg.block.view(arg.type, arg.length)));
    traced('kernel', program.name, 'cpu js', () => run(views, 0, count));
  }

  protected finish(): undefined {}
}

const devices = memo((threads?: number, tier?: CpuOptions['tier']) => new CpuDevice({ threads, tier }));

/** The host's processor: the default device. */
export function cpu(options: CpuOptions = {}): Device {
  return devices(options.threads, options.tier);
}
