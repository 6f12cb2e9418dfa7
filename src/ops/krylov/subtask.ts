import type { Backend } from '../../runtime/backend.js';
import { Task } from '../../runtime/task.js';

/** Runs one phase of a task, and frees what that made when it ends. The outer task holds its result. */
export async function withSubtask<T>(task: Task, device: Backend, body: (subtask: Task) => T | Promise<T>): Promise<T> {
  const subtask = new Task(task.operation, { signal: task.signal });
  try {
    const result = await body(subtask);
    // This throws the error of any job that has yet to fail.
    await subtask.fetch(device, () => {});
    await task.pause();
    return task.hold(result);
  } finally {
    subtask.end();
  }
}
