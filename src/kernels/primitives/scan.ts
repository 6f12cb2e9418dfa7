/**
 * Prefix sums of counts, by reduce-then-scan: sum each tile, scan the tiles' sums, then scan each tile from its start.
 * No workgroup waits for another. Sums stick at 2³¹ − 1 instead of wrapping, so that too large a total is noticed.
 */
import {
  choose,
  constant,
  type Expr,
  forRange,
  groupKernel,
  input,
  int,
  kernel,
  memo,
  output,
  type Source,
  variable,
  when,
} from '../../compiler/language.js';
import { checkEntries, MAX_AXIS } from '../../core/limits.js';
import { LimitError } from '../../core/errors.js';
import { sequence } from '../../core/shape.js';
import type { Capabilities } from '../../runtime/backend.js';
import type { Indices } from '../../runtime/buffer.js';
import type { Job, Steps } from '../../runtime/job.js';
import { groupScan, type Scanned } from './collective.js';

const GROUP = 256;
/** Counts a GPU thread: a sector of memory. */
const PER_THREAD = 8;
/** Counts a CPU item: enough to hide the cost of handing it out. */
const CPU_TILE = 16384;

/**
 * `sum` writes each tile's total. `scan` scans a lone tile, and `scanFrom` each of many from its start. With `scanAfter`,
 * a GPU's tile adds up the totals before it for itself, which saves a launch where they are few.
 */
type Pass = 'sum' | 'scan' | 'scanFrom' | 'scanAfter';

const params = { counts: output('i32'), length: int, sums: output('i32'), starts: input('i32') };

const add = (a: Expr, b: Expr): Expr => a.to('u32').add(b.to('u32')).min(MAX_AXIS).to('i32');

const cpuPass = memo((pass: Pass) =>
  kernel('scanTiles', params, ({ counts, length, sums, starts }, tile) => {
    const [begin, running] = [tile.mul(CPU_TILE), variable(pass === 'scanFrom' ? starts.at(tile) : 0)];
    forRange(begin, begin.add(CPU_TILE).min(length), (at) => {
      const count = counts.at(at);
      if (pass !== 'sum') counts.store(at, running);
      running.set(add(running, count));
    });
    if (pass === 'sum') sums.store(tile, running);
    else when(begin.add(CPU_TILE).gt(length), () => counts.store(length, running));
  }),
);

const gpuPass = memo((pass: Pass, capabilities: Capabilities) =>
  groupKernel('scanTiles', GROUP, params, ({ counts, length, sums, starts }, group) => {
    const load = (source: Source, first: Expr, end: Expr): Expr[] =>
      sequence(PER_THREAD).map((k) => choose(first.add(k).lt(end), () => source.at(first.add(k)), 0));
    const scanned = (some: Expr[]): Scanned<[Expr]> =>
      groupScan<[Expr]>(group, capabilities, [some.reduce(add)], [constant('i32', 0)], ([a], [b]) => [add(a, b)]);
    const first = group.index.mul(GROUP).add(group.thread).mul(PER_THREAD);
    const own = load(counts, first, length);
    const { before, total } = scanned(own);
    if (pass === 'sum') return when(group.thread.eq(0), () => sums.store(group.index, total[0]));
    let [running] = before;
    if (pass === 'scanFrom') running = add(running, starts.at(group.index));
    if (pass === 'scanAfter')
      running = add(running, scanned(load(starts, group.thread.mul(PER_THREAD), group.index)).total[0]);
    own.forEach((count, k) => {
      when(first.add(k).le(length), () => counts.store(first.add(k), running));
      running = add(running, count);
    });
  }),
);

/**
 * Turns counts into offsets, in place: counts[k] becomes the sum of those before it. The last element is not read,
 * and receives the total, so n counts need a buffer of n + 1.
 */
export function scan(job: Job, counts: Indices): void {
  const length = counts.length - 1;
  const tiles = Math.floor(length / (job.onGpu ? GROUP * PER_THREAD : CPU_TILE)) + 1;
  const starts = tiles > 1 ? job.alloc('i32', tiles + 1) : undefined;
  const run = (pass: Pass): void =>
    job.run(
      job.onGpu ? gpuPass(pass, job.capabilities) : cpuPass(pass),
      tiles,
      { counts, length, sums: starts, starts },
      length,
    );
  if (!starts) return run('scan');
  run('sum');
  const isShort = job.onGpu && tiles <= GROUP * PER_THREAD;
  if (!isShort) scan(job, starts);
  run(isShort ? 'scanAfter' : 'scanFrom');
  job.free(starts);
}

/** `scan`, and the total, which is refused if an array cannot hold so many entries. */
export function* scanToTotal(job: Job, counts: Indices): Steps<number> {
  scan(job, counts);
  const total = yield* job.readInt(counts, counts.length - 1);
  if (total === MAX_AXIS)
    throw new LimitError(`${job.operation}: the result needs 2³¹ entries or more, which is past the limit.`);
  return checkEntries(job.operation, total);
}
