/** How a kernel tells its job that an integer does not fit. */
import { when } from './control.js';
import type { Expr } from './expr.js';
import { Memory } from './memory.js';
import { recorder } from './recorder.js';
import { foldLanes } from './vector.js';

/**
 * Fails the job if `condition` holds in any lane. The kernel runs on, and gains one buffer, the job's overflow flag,
 * which its launch need not pass.
 */
export function refuseOverflow(condition: Expr): void {
  const active = recorder();
  const flag = new Memory('i32', (active.overflowFlag ??= active.region('global', 'i32')));
  when(foldLanes(condition.to('i32'), (a, b) => a.or(b)).ne(0), () => flag.store(0, 1));
}
