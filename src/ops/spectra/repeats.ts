/** Commands that come again and again, such as the steps of a restarted method, replayed from recordings. */
import type { Backend } from '../../runtime/backend.js';
import { CommandList } from '../../runtime/recording.js';

/**
 * Commands are recorded when they are about to run for this time. Many never come again, and the first run fills
 * caches. Making and destroying a GPU's graph takes as long as several runs.
 */
const RECORDED_RUN = { cpu: 3, gpu: 10 };

export class Repeats implements Disposable {
  /** For each key, the number of its next run, or its recording. */
  private readonly lists = new Map<string, number | CommandList>();

  constructor(private readonly device: Backend) {}

  /** Runs commands that are the same whenever their `key` is. */
  run(key: string, commands: () => void): void {
    let list = this.lists.get(key) ?? 1;
    if (list === RECORDED_RUN[this.device.capabilities.schedule]) list = new CommandList(this.device, commands);
    this.lists.set(key, list instanceof CommandList ? list : list + 1);
    if (list instanceof CommandList) list.replay();
    else commands();
  }

  [Symbol.dispose](): void {
    for (const list of this.lists.values()) if (list instanceof CommandList) list.dispose();
    this.lists.clear();
  }
}
