import type { HostArray } from '../../core/dtype.js';
import { DeviceError } from '../../core/errors.js';
import { memo } from '../../core/memo.js';
import { traced } from '../../core/trace.js';
import type { Program } from '../../compiler/ir/program.js';
import { hasUnprovenBarrier } from '../../compiler/wgsl/uniformity.js';
import { Backend, type Capabilities, type Launch, type Span } from '../../runtime/backend.js';
import type { PoolOptions } from '../../runtime/pool.js';
import { checkRequirements } from '../requirements.js';
import { cpu } from '../cpu/device.js';
import { type SimulatedBlock, SimulatedPool } from './memory.js';
import { Simulation } from './simulation.js';

export interface SimulatorSettings extends PoolOptions {
  readonly portable?: boolean;
  /** Changes to the mode's capabilities, to stand for a card that is between the two. */
  readonly capabilities?: Partial<Capabilities>;
  /** Sees each program when this device first launches it. */
  readonly onProgram?: (program: Program) => void;
}

const LIKE_CUDA: Capabilities = {
  schedule: 'gpu',
  workers: 3,
  f64: true,
  subgroups: true,
  tensorCores: true,
  pairedProducts: true,
  groupSize: 1024,
  groupBytes: 227 * 1024,
  buffers: Infinity,
  isAsync: false,
};

/** The least that WebGPU promises. */
const LIKE_WEBGPU: Capabilities = {
  schedule: 'gpu',
  workers: 2,
  f64: false,
  subgroups: false,
  groupSize: 256,
  groupBytes: 16 * 1024,
  buffers: 8,
  isAsync: true,
};

/** Sees the programs of every simulator, as `onProgram` does those of one. */
export const observer: { onProgram?: (program: Program) => void } = {};

const simulationOf = memo((program: Program) => new Simulation(program));

function bytesIn(array: HostArray): Uint8Array {
  return new Uint8Array(array.buffer, array.byteOffset, array.byteLength);
}

/** The GPU schedule run as JavaScript, with every access checked. */
export class Simulator extends Backend<SimulatedBlock> {
  readonly host = cpu() as Backend;
  readonly name: string;
  readonly capabilities: Capabilities;
  readonly pool: SimulatedPool;
  private readonly accepted = new Set<Program>();

  constructor(private readonly settings: SimulatorSettings = {}) {
    super();
    this.name = settings.portable ? 'portable simulator' : 'simulator';
    this.capabilities = { ...(settings.portable ? LIKE_WEBGPU : LIKE_CUDA), ...settings.capabilities };
    this.pool = new SimulatedPool(this.name, { poolLimit: 2 ** 26, ...settings });
  }

  write(block: SimulatedBlock, data: HostArray): void {
    block.data.set(bytesIn(data));
    block.defined.fill(1, 0, data.byteLength);
  }

  read({ block, offset, bytes }: Span<SimulatedBlock>, target: HostArray): Promise<void> | undefined {
    const hole = block.defined.subarray(offset, offset + bytes).indexOf(0);
    if (hole >= 0) {
      const index = Math.floor((offset + hole) / target.BYTES_PER_ELEMENT);
      throw new DeviceError(`${this.name}: the host reads index ${index} of a buffer, which is uninitialised.`);
    }
    const source = block.data.subarray(offset, offset + bytes);
    if (!this.capabilities.isAsync) return void bytesIn(target).set(source);
    return Promise.resolve(source.slice()).then((copy) => bytesIn(target).set(copy));
  }

  copy({ block, offset, bytes }: Span<SimulatedBlock>, target: Span<SimulatedBlock>): void {
    target.block.data.set(block.data.subarray(offset, offset + bytes), target.offset);
    target.block.defined.set(block.defined.subarray(offset, offset + bytes), target.offset);
  }

  clear(block: SimulatedBlock, bytes: number): void {
    block.data.fill(0, 0, bytes);
    // A real device may or may not clear the rest of the last word.
    block.defined.fill(0, bytes, Math.ceil(bytes / 4) * 4).fill(1, 0, bytes);
  }

  launch(launch: Launch<SimulatedBlock>): void {
    const { program } = launch;
    if (!this.accepted.has(program)) traced('compile', program.name, this.name, () => this.accept(launch));
    traced('kernel', program.name, this.name, () => simulationOf(program).run(launch, this.capabilities.isAsync));
  }

  finish(): undefined {}

  private accept(launch: Launch): void {
    const { operation, program } = launch;
    checkRequirements(launch, this);
    if (this.settings.portable && hasUnprovenBarrier(program)) {
      throw new DeviceError(
        `${operation}: kernel ${program.name} has a barrier under a condition that WGSL cannot prove all threads agree on. ` +
          'Base it on scalars, the index of the workgroup, inputs read at such indices, or group.agreed().',
      );
    }
    simulationOf(program);
    this.accepted.add(program);
    this.settings.onProgram?.(program);
    observer.onProgram?.(program);
  }
}
