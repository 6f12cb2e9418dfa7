/**
 * What a failure spoils. WebGPU drops a whole batch for one error, and the batches sent before that is known run no
 * kernels, so all that any of them was to write is wrong. From then on, a command that uses such content is never sent,
 * and passes the fault to its targets.
 */
import { DeviceError, type LacunaError } from '../../core/errors.js';
import { type GpuFailure, type Fallible, outOfMemory } from './faults.js';
import type { Content, GpuBlock } from './memory.js';

/** A batch's commands, as far as a failure concerns them. */
export class Account {
  readonly operations = new Set<string>();
  readonly sources: Fallible[] = [];
  readonly written: Content[] = [];

  causeOf(failure: GpuFailure): LacunaError {
    const culprit = this.sources.find((source) => source.broken);
    return culprit?.broken ?? refusal([...this.operations].join(', ') || 'copy', failure);
  }
}

export function refusal(operation: string, { message, isOutOfMemory }: GpuFailure): LacunaError {
  return isOutOfMemory ? outOfMemory(operation) : new DeviceError(`${operation}: WebGPU refused the work: ${message}`);
}

export class Ledger {
  private open = new Account();
  /** The batches that have been sent, and neither accepted nor written off. */
  readonly doubtful = new Set<Account>();

  /** Whether a command may be sent. Its `sources` are all that it uses, the targets included. */
  admit(sources: readonly Fallible[], targets: readonly GpuBlock[], operation?: string): boolean {
    const fault = sources.find((source) => source.fault)?.fault;
    if (fault) {
      for (const { content } of targets) content.fault ??= fault;
      return false;
    }
    const { open } = this;
    if (operation) open.operations.add(operation);
    open.sources.push(...sources);
    for (const { content } of targets) open.written.push(content);
    return true;
  }

  /** The commands admitted so far are being sent. */
  close(): Account {
    const sent = this.open;
    this.open = new Account();
    this.doubtful.add(sent);
    return sent;
  }

  writeOff(cause: LacunaError): void {
    for (const { written } of this.doubtful) {
      for (const content of written) content.fault ??= cause;
    }
    this.doubtful.clear();
  }
}
