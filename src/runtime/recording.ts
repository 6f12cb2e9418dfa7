import type { Backend, BackendStream } from './backend.js';
import { releaseAll, type Resource, retainAll } from './resource.js';

type Command = (stream?: BackendStream) => void;

/**
 * The commands of some operations, kept to be run again with no checks, allocations or choices: on CUDA, as a graph.
 * They see the same buffers and the same scalars each time, so whatever changes must live on the device.
 */
export class Recording implements Disposable {
  private readonly commands: Command[] = [];
  private readonly held: Resource[] = [];
  private replayer: ReturnType<Backend['replayer']> | undefined;

  /** Runs `work` once, and records it. The device's queue must be empty, and `work` may not copy to or from the host. */
  constructor(
    private readonly device: Backend,
    work: () => void,
  ) {
    if (device.queue.busy || device.recording) throw new TypeError('Recording needs an idle device.');
    device.recording = this;
    try {
      work();
    } catch (error) {
      this.dispose();
      throw error;
    } finally {
      device.recording = undefined;
    }
  }

  add(uses: readonly unknown[], command: Command): void {
    retainAll(uses, this.held);
    this.commands.push(command);
  }

  replay(): void {
    this.device.queue.add(() => void (this.replayer ??= this.device.replayer(this.commands)).run());
  }

  dispose(): void {
    this.device.queue.add(() => {
      this.replayer?.dispose();
      this.replayer = undefined;
      this.commands.length = 0;
      return void releaseAll(this.held.splice(0));
    });
  }

  [Symbol.dispose](): void {
    this.dispose();
  }
}
