/** The worker's side of a background device. An error in a command ends the worker, and the device with it. */
import type { MessagePort } from 'node:worker_threads';
import { LimitError } from '../../../core/errors.js';
import { showBytes } from '../../../core/show.js';
import { trace, type TraceEvent } from '../../../core/trace.js';
import type { Program } from '../../../compiler/ir/program.js';
import { Allocation, DeviceBuffer } from '../../../runtime/buffer.js';
import { cpu, type CpuDevice } from '../device.js';
import { HostBlock } from '../memory.js';
import { LONGEST_VIEW, memoryAt } from '../native/foreign.js';
import { heedLatch } from '../native/latch.js';
import { reachRawMemory, tiers } from '../tiers.js';
import type { LaunchCommand, Loan, MoveCommand, Reply, Request, WorkerData } from './protocol.js';

const NO_MEMORY = new ArrayBuffer(0);

/** Another thread's memory. It may be touched only during a command that names it. */
class LentBlock extends HostBlock {
  private window: ArrayBuffer | undefined;

  constructor(address: number, bytes: number) {
    super(NO_MEMORY, 0, bytes);
    this.start = BigInt(address);
    this.isExposed = true;
  }

  override get memory(): ArrayBufferLike {
    return (this.window ??= memoryAt(this.start as bigint, this.bytes));
  }
}

function eventsOf(work: () => void): TraceEvent[] {
  const events: TraceEvent[] = [];
  trace.listener = (event) => events.push({ ...event, start: event.start + performance.timeOrigin });
  work();
  trace.listener = undefined;
  return events;
}

class Server {
  private readonly programs = new Map<number, Program>();
  private readonly blocks = new Map<number, Allocation<LentBlock>>();

  constructor(readonly device: CpuDevice) {}

  move({ source, target, bytes }: MoveCommand): void {
    for (let done = 0; done < bytes; done += LONGEST_VIEW) {
      const piece = (address: number): LentBlock => new LentBlock(address + done, Math.min(LONGEST_VIEW, bytes - done));
      const block = piece(target);
      if (source === undefined) this.device.clear(block, block.bytes);
      else this.device.copy(piece(source).whole, block.whole);
    }
  }

  launch(command: LaunchCommand): void {
    const { operation, id, count, work } = command;
    if (command.program) this.programs.set(id, command.program);
    const args = command.args.map((arg) => (typeof arg === 'number' ? arg : this.borrow(arg)));
    this.deviceFor(command).launch({ operation, program: this.programs.get(id) as Program, count, work, args });
  }

  forget(id: number): void {
    this.programs.delete(id);
    this.blocks.delete(id);
  }

  /** A block keeps its identity, and follows its owner's version, so that the Wasm heap can keep a copy of it. */
  private borrow({ type, length, id, address, bytes, version }: Loan): DeviceBuffer<Loan['type'], LentBlock> {
    let allocation = this.blocks.get(id);
    if (!allocation) this.blocks.set(id, (allocation = new Allocation(new LentBlock(address, bytes))));
    allocation.block.version = version;
    return new DeviceBuffer(type, length, allocation);
  }

  /** Only native code can reach a buffer that is too long for a view. */
  private deviceFor({ operation, args }: LaunchCommand): CpuDevice {
    if (args.every((arg) => typeof arg === 'number' || arg.bytes <= LONGEST_VIEW)) return this.device;
    const { threads, tier = 'native' } = this.device;
    if (tier === 'native' && tiers.native.start()) return cpu({ threads, tier }) as CpuDevice;
    throw new LimitError(
      `${operation}: in the background, a buffer over ${showBytes(LONGEST_VIEW)} needs the native tier.`,
    );
  }
}

/** Runs the commands that arrive at `parent`, and hands each call to `answer`, with the device to run it on. */
export function serve(
  parent: MessagePort,
  { settings, latch, mayBeTerminated }: WorkerData,
  answer: (port: MessagePort, device: CpuDevice) => void,
): void {
  heedLatch(latch);
  const reply = (message: Reply): void => parent.postMessage(message);
  process.on('warning', ({ message, code }: NodeJS.ErrnoException) => reply({ kind: 'warning', message, code }));
  if (!reachRawMemory(mayBeTerminated)) throw new Error("its thread cannot load koffi's binary");
  const server = new Server(cpu(settings) as CpuDevice);
  parent.on('message', (request: Request) => {
    if (request.kind === 'call') return answer(request.port, server.device);
    const traces: TraceEvent[][] = [];
    for (const command of request.commands) {
      if (command.kind === 'move') server.move(command);
      else if (command.timed) traces.push(eventsOf(() => server.launch(command)));
      else server.launch(command);
    }
    for (const id of request.forgotten) server.forget(id);
    // After any warning, which Node emits on the next tick.
    process.nextTick(reply, { kind: 'done', traces });
  });
}
