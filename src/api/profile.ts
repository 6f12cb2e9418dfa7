/** Counting and timing what a piece of code asks of Lacuna. */
import { ArgumentError } from '../core/errors.js';
import { checkArgumentCount } from '../core/options.js';
import { show, showBytes } from '../core/show.js';
import { trace, type TraceEvent } from '../core/trace.js';

const KINDS = ['operation', 'kernel', 'compile', 'allocation', 'transfer'] as const;

/** How many times something happened, for how long in all, and over how many bytes. */
export interface ProfileTotal {
  readonly count: number;
  readonly milliseconds: number;
  readonly bytes: number;
}

/** The total for one name on one device. */
export interface ProfileEntry extends ProfileTotal {
  readonly kind: (typeof KINDS)[number];
  readonly name: string;
  /** With the tier, for a CPU's kernels and compiles. */
  readonly device: string;
}

/** The Trace Event Format, which Perfetto and chrome://tracing open once it is saved as JSON. */
export interface ChromeTrace {
  readonly traceEvents: readonly Readonly<Record<string, unknown>>[];
  readonly displayTimeUnit: 'ms';
}

/** What `profile` found. */
export interface ProfileReport<T = unknown> {
  /** What the function returned. */
  readonly result: T;
  /** The time from start to finish, until the last kernel had run. */
  readonly milliseconds: number;
  /** By kind, and within a kind longest first. */
  readonly entries: readonly ProfileEntry[];
  readonly totals: Readonly<Record<ProfileEntry['kind'], ProfileTotal>>;
  /** Prints the entries as a table, and returns its text. */
  table(): string;
  /** That text, without printing it. */
  toString(): string;
  /** Each event on a time line, up to the first million. */
  trace(): ChromeTrace;
}

/** Events that are kept for the time line. The totals count all of them. */
const MOST_EVENTS = 1_000_000;

type Tally = { -readonly [K in keyof ProfileEntry]: ProfileEntry[K] };
type TimedEvent = TraceEvent & { readonly duration: number };

class Recorder {
  readonly tallies = new Map<string, Tally>();
  readonly events: TimedEvent[] = [];
  /** Kernels whose time a GPU has yet to report. */
  readonly pending = new Set<Promise<unknown>>();

  add(event: TraceEvent): void {
    const { kind, name, device, duration, bytes = 0 } = event;
    if (typeof duration !== 'number') {
      const known: Promise<unknown> = duration.then((milliseconds) => {
        this.pending.delete(known);
        this.add({ ...event, duration: milliseconds });
      });
      return void this.pending.add(known);
    }
    const key = `${kind} ${device} ${name}`;
    const tally = this.tallies.get(key) ?? { kind, name, device, count: 0, milliseconds: 0, bytes: 0 };
    this.tallies.set(key, tally);
    tally.count++;
    tally.milliseconds += duration;
    tally.bytes += bytes;
    if (this.events.length < MOST_EVENTS) this.events.push(event as TimedEvent);
  }
}

/** Profiles may nest or overlap, and each sees all that happens while it is open. */
const recorders = new Set<Recorder>();

function broadcast(event: TraceEvent): void {
  for (const recorder of recorders) recorder.add(event);
}

function totalOf(entries: readonly ProfileEntry[]): ProfileTotal {
  const sum = (field: keyof ProfileTotal): number => entries.reduce((total, entry) => total + entry[field], 0);
  return { count: sum('count'), milliseconds: sum('milliseconds'), bytes: sum('bytes') };
}

function tableOf(entries: readonly ProfileEntry[], elapsed: number): string {
  const words = ['kind', 'name', 'device'];
  const rows = [
    [...words, 'count', 'total ms', 'mean µs', 'bytes'],
    ...entries.map(({ kind, name, device, count, milliseconds, bytes }) => [
      ...[kind, name, device, String(count)],
      ...[milliseconds.toFixed(3), ((1000 * milliseconds) / count).toFixed(1), bytes > 0 ? showBytes(bytes) : ''],
    ]),
  ];
  const widths = rows[0].map((_, column) => Math.max(...rows.map((row) => row[column].length)));
  const lines = rows.map((row) =>
    row.map((cell, column) => (column < words.length ? cell.padEnd(widths[column]) : cell.padStart(widths[column]))),
  );
  return [...lines.map((cells) => cells.join('  ').trimEnd()), `${elapsed.toFixed(3)} ms in all`].join('\n');
}

/** The host has one track, and each device's kernels another. A GPU's kernel is drawn from when the last one ended. */
function traceOf(events: readonly TimedEvent[], origin: number): ChromeTrace {
  const tracks = new Map([['host', { tid: 0, busyUntil: 0 }]]);
  const spans = events
    .toSorted((a, b) => a.start - b.start)
    .map(({ kind, name, device, start, duration, bytes }) => {
      const label = kind === 'kernel' ? device : 'host';
      const track = tracks.get(label) ?? { tid: tracks.size, busyUntil: 0 };
      tracks.set(label, track);
      const [ts, dur] = [Math.max(1000 * (start - origin), track.busyUntil), 1000 * duration || 0];
      if (kind === 'kernel') track.busyUntil = ts + dur;
      return { name, cat: kind, ph: 'X', ts, dur, pid: 0, tid: track.tid, args: { device, bytes } };
    });
  const names = [...tracks].map(([name, { tid }]) => ({ name: 'thread_name', ph: 'M', pid: 0, tid, args: { name } }));
  return { traceEvents: [...names, ...spans], displayTimeUnit: 'ms' };
}

/**
 * Runs `fn`, which may be asynchronous, and counts and times every operation, kernel, compile, allocation and transfer
 * until it is done. An operation's time is the host's; a GPU's kernels are timed by the GPU.
 */
export async function profile<T>(fn: () => T): Promise<ProfileReport<Awaited<T>>> {
  checkArgumentCount('profile', arguments, 1);
  if (typeof fn !== 'function') throw new ArgumentError(`profile: expected a function to run, not ${show(fn)}.`);
  const [recorder, start] = [new Recorder(), performance.now()];
  recorders.add(recorder);
  trace.listener = broadcast;
  let result: Awaited<T>;
  try {
    result = await fn();
  } finally {
    recorders.delete(recorder);
    if (recorders.size === 0) trace.listener = undefined;
  }
  await Promise.all(recorder.pending);

  const milliseconds = performance.now() - start;
  const tallies = [...recorder.tallies.values()].sort((a, b) => b.milliseconds - a.milliseconds);
  const byKind = KINDS.map((kind) => tallies.filter((tally) => tally.kind === kind));
  const entries = byKind.flat();
  return {
    result,
    milliseconds,
    entries,
    totals: Object.fromEntries(KINDS.map((kind, k) => [kind, totalOf(byKind[k])])) as ProfileReport['totals'],
    table() {
      checkArgumentCount('table', arguments, 0);
      const text = tableOf(entries, milliseconds);
      console.log(text);
      return text;
    },
    toString() {
      checkArgumentCount('toString', arguments, 0);
      return tableOf(entries, milliseconds);
    },
    trace() {
      checkArgumentCount('trace', arguments, 0);
      return traceOf(recorder.events, start);
    },
  };
}
