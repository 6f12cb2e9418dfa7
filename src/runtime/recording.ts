import { ArgumentError, DisposedError } from '../core/errors.js';
import { checkArgumentCount, checkInteger } from '../core/options.js';
import { show } from '../core/show.js';
import { currentContext, type CommandSink, within } from './context.js';
import type { Recording } from './device.js';
import { checkFlags, type Flag, type FlagDevice } from './overflow.js';
import type { WorkQueue } from './queue.js';
import { releaseAll, type Resource, retainAll } from './resource.js';
import type { Scopes } from './scopes.js';

/** Recorded commands, made ready to run. */
export interface Replayer {
  run(times: number): void;
  dispose(): void;
}

/** As much of a device as a recording needs. */
interface Player extends FlagDevice {
  readonly queue: WorkQueue;
  readonly scopes: Scopes;
  replayer(commands: readonly (() => void)[]): Replayer;
  sharesMemoryWith(other: never): boolean;
}

export function unrecordable(operation: string, reason = 'it reads a value or a size back'): ArgumentError {
  return new ArgumentError(`${operation}: it cannot be recorded, since ${reason}. Call it outside record().`);
}

/**
 * The commands of some operations, kept to be run with no checks, allocations or choices: on CUDA, as a graph. They see
 * the same buffers and the same scalars each time, so whatever changes must live on the device.
 */
export class CommandList implements CommandSink, Disposable {
  readonly flags: Flag[] = [];
  private readonly commands: (() => void)[] = [];
  private readonly held: Resource[] = [];
  private readonly written = new Set<Resource>();
  private failure: { error: unknown } | undefined;
  private replayer: Replayer | undefined;

  /** Records `work`, and runs none of it. Only what `derive` works out from earlier arrays is computed at once. */
  constructor(
    private readonly device: Player,
    work: () => void,
  ) {
    try {
      within({ recording: this }, work);
      if (this.failure) throw this.failure.error;
    } catch (error) {
      this.dispose();
      throw error;
    }
  }

  covers(device: unknown): boolean {
    return this.device.sharesMemoryWith(device as never);
  }

  add(command: () => void, uses: readonly unknown[], written: readonly Resource[]): void {
    retainAll(uses, this.held);
    for (const allocation of written) this.written.add(allocation);
    this.commands.push(command);
  }

  writes(allocation: Resource): boolean {
    return this.written.has(allocation);
  }

  fail(error: unknown): void {
    this.failure ??= { error };
  }

  /** Runs the commands in their turn. Inside another recording, they become part of it. */
  replay(times = 1): void {
    const { device, commands } = this;
    const outer = currentContext().recording;
    if (outer && !outer.covers(device)) throw unrecordable('run', 'it runs on another device');
    device.queue.add(() => {
      if (this.failure) throw this.failure.error;
      if (!outer) {
        (this.replayer ??= device.replayer(commands)).run(times);
        return checkFlags(device, this.flags);
      }
      outer.flags.push(...this.flags);
      const repeat = (): void => {
        for (let turn = 0; turn < times; turn++) for (const command of commands) command();
      };
      outer.add(repeat, this.held, [...this.written]);
    });
  }

  dispose(): void {
    this.device.queue.add(() => {
      this.replayer?.dispose();
      this.replayer = undefined;
      this.written.clear();
      return void releaseAll(this.held.splice(0));
    });
  }

  [Symbol.dispose](): void {
    this.dispose();
  }
}

const dropped = new FinalizationRegistry<CommandList>((commands) => commands.dispose());

/** What `device.record` gives. */
export class UserRecording implements Recording {
  readonly #scopes: Scopes;
  #commands: CommandList | undefined;

  /** A sparse array or a plan never changes, so one that each run would compute afresh cannot outlive `fn`. */
  constructor(device: Player, fn: () => unknown) {
    if (typeof fn !== 'function') throw new ArgumentError(`record: expected a function, not ${show(fn)}.`);
    if (currentContext().recording) throw unrecordable('record', 'a recording is being made already');
    const close = device.scopes.begin();
    try {
      this.#commands = new CommandList(device, () => {
        const result = fn();
        if (!(result instanceof Promise)) return;
        result.catch(() => {});
        throw new ArgumentError('record: the function must be synchronous.');
      });
    } finally {
      close(undefined, (made) => made.isWritable === true);
    }
    (this.#scopes = device.scopes).add(this);
    dropped.register(this, this.#commands, this);
  }

  run(times = 1): void {
    checkArgumentCount('run', arguments, 1);
    if (!this.#commands) throw new DisposedError('run: the recording has been disposed.');
    this.#commands.replay(checkInteger('run', 'the number of times', times));
  }

  dispose(): void {
    checkArgumentCount('dispose', arguments, 0);
    this.#commands?.dispose();
    this.#commands = undefined;
    this.#scopes.remove(this);
    dropped.unregister(this);
  }

  [Symbol.dispose](): void {
    this.dispose();
  }
}
