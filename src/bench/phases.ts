import { profile } from '../api/profile.js';

/** Runs `work` as a rehearsal, and gives the microseconds that went on compiling or loading its kernels. */
export async function compileTime(work: () => unknown): Promise<number> {
  return 1000 * (await profile(work)).totals.compile.milliseconds;
}
