/** Choosing the codings of a layout's values, from the values alone. */
import { bytesOf, type DType } from '../../../core/dtype.js';
import { MAX_ENTRIES } from '../../../core/limits.js';
import type { DeviceBuffer, Indices } from '../../../runtime/buffer.js';
import type { Job, Steps } from '../../../runtime/job.js';
import { gather } from '../../primitives/move.js';
import { scanToTotal } from '../../primitives/scan.js';
import {
  ALIKE,
  bytesASlot,
  type CodedValues,
  type Coding,
  CODINGS,
  codingsIn,
  FULL,
  maskOf,
  narrowerThan,
  STEPWISE,
  TABLE_SIZE,
  TABLED,
  typesIn,
} from './codings.js';
import { type Examination, examine } from './examine.js';
import type { Parcels } from './parcels.js';
import { bucketsOf, sight, type Sighting, spreadOver } from './table.js';
import { alignmentFor, sizeKernel, tagKernel, writeParcels } from './write.js';

/** Values in the sample: enough to meet nearly all of a full table's, unless the host's work on so many would show. */
const SAMPLE = { most: 8 * TABLE_SIZE, least: TABLE_SIZE, oneIn: 64 };

/** A coding is tried if this share of the sample suits it. */
const LEAST_SEEN = 1 / 16;

/** Each coding is a branch of the product's kernel, and must save this share of the bytes that a product moves. */
const LEAST_SAVING = 1 / 32;

/** About what the index and the vectors add to those bytes, as a share of the values in full. */
const BESIDES_VALUES = 1 / 2;

/** Looking a value up in the table takes as long as streaming so many bytes. */
const LOOKUP_BYTES = { gpu: 0.5, cpu: 2.5 };

/** Each round can add to the table the rare values that the last one found. */
const ROUNDS = 3;

/** The buffers that a product's kernel takes, besides one for each type that the values are seen in. */
const LAYOUT_BUFFERS = 6;

/** In bytes streamed. */
function costASlot({ capabilities }: Job, { values, lanes }: Parcels, coding: Coding): number {
  return bytesASlot(coding, values.type, lanes) + (coding === TABLED ? LOOKUP_BYTES[capabilities.schedule] : 0);
}

/** Those that the sample speaks for, less any that a better one would always beat. */
function codingsToTry(job: Job, parcels: Parcels, sample: readonly Sighting[], size: number): Coding[] {
  const { values, lanes } = parcels;
  const holds = (coding: Coding, { fits }: Sighting, rank: number): boolean =>
    coding.narrowing ? (fits & maskOf(coding)) !== 0 : rank < TABLE_SIZE;
  const seenIn = (coding: Coding): number => {
    // Any value is seen once, and among more than a table holds, many are seen twice by chance.
    const byChance = coding.narrowing ? 0 : coding !== STEPWISE && sample.length > TABLE_SIZE ? 2 : 1;
    const needed = coding.narrowing ? maskOf(coding) : 0;
    let seen = 0;
    for (let rank = 0; rank < sample.length && sample[rank].count > byChance; rank++)
      if ((sample[rank].fits & needed) === needed) seen += sample[rank].count - byChance;
    return seen;
  };
  const likely = narrowerThan(values.type).filter(
    (coding) => seenIn(coding) >= LEAST_SEEN * size && (coding !== STEPWISE || lanes > 1),
  );
  const costOf = (coding: Coding): number => costASlot(job, parcels, coding);
  const bySlot = likely.filter(({ per }) => per === 'slot').sort((a, b) => costOf(a) - costOf(b));
  // A value that was seen once stands for others that were not, which the table may have no room for.
  const isSure = (coding: Coding): boolean => coding !== TABLED || sample.every(({ count }) => count > 1);
  const isBeaten = (coding: Coding): boolean =>
    bySlot
      .slice(0, Math.max(bySlot.indexOf(coding), 0))
      .filter(isSure)
      .some((better) => sample.every((seen, rank) => holds(better, seen, rank) || !holds(coding, seen, rank)));
  return likely.filter((coding) => !isBeaten(coding));
}

/** The share of the slots that each coding would hold, if these were offered. */
function sharesWith({ slots }: Parcels, { tallies }: Examination, offered: number): number[] {
  const shares = CODINGS.map(() => 0);
  for (const [fits, count] of tallies) shares[31 - Math.clz32((fits & offered) | maskOf(FULL))] += count / slots;
  return shares;
}

/** What the values then cost, over what they cost in full. */
function costWith(job: Job, parcels: Parcels, shares: readonly number[]): number {
  const cost = CODINGS.reduce((sum, coding, k) => sum + shares[k] * costASlot(job, parcels, coding), 0);
  return cost / costASlot(job, parcels, FULL);
}

/** Drops the coding that would be missed least, until all are worth a branch and the device can bind them. */
function worthOffering(job: Job, parcels: Parcels, examination: Examination, tried: number): number {
  const costOf = (offered: number): number => costWith(job, parcels, sharesWith(parcels, examination, offered));
  const lossWithout = (coding: Coding): number => costOf(tried & ~maskOf(coding)) - costOf(tried);
  const offered = codingsIn(tried).sort((a, b) => lossWithout(a) - lossWithout(b));
  const narrow = offered.filter(({ stored }) => stored);
  const buffers = LAYOUT_BUFFERS + typesIn(parcels.values.type, narrow).length;
  const dropped =
    offered.find((coding) => lossWithout(coding) < LEAST_SAVING * (costOf(tried) + BESIDES_VALUES)) ??
    (buffers > job.capabilities.buffers ? narrow[0] : undefined);
  return dropped ? worthOffering(job, parcels, examination, tried & ~maskOf(dropped)) : tried;
}

/** The table's values, with the first repeated to fill a whole number of aligned units. */
function tableOf(job: Job, values: DeviceBuffer<DType>, table: readonly Sighting[]): DeviceBuffer<DType> {
  const unit = alignmentFor(job) / bytesOf(values.type);
  const entries = new Int32Array(unit * Math.ceil(table.length / unit)).map((_, k) => (table[k] ?? table[0]).entry);
  return gather(job, values, job.upload('i32', entries));
}

interface Choice extends Examination {
  readonly table: readonly Sighting[];
  readonly buckets: Indices;
  readonly tried: number;
}

function* lookOver(job: Job, parcels: Parcels): Steps<Choice | undefined> {
  const { values } = parcels;
  const size = Math.min(Math.max(Math.ceil(values.length / SAMPLE.oneIn), SAMPLE.least), SAMPLE.most, values.length);
  const sample = yield* sight(job, values, spreadOver(values.length, size));
  const tried = maskOf(...codingsToTry(job, parcels, sample, size));
  if (tried === 0) return undefined;
  for (let [round, table] = [1, sample.slice(0, TABLE_SIZE)]; ; round++) {
    const buckets = bucketsOf(job, table);
    const examination = yield* examine(job, parcels, tried, buckets, table.length < TABLE_SIZE);
    const wide = sharesWith(parcels, examination, tried).slice(0, CODINGS.indexOf(TABLED));
    const { length: missing } = examination.strays;
    const isSettled =
      missing === 0 ||
      table.length + missing > TABLE_SIZE ||
      wide.reduce((sum, share) => sum + share) < LEAST_SAVING * BESIDES_VALUES;
    if (isSettled || round === ROUNDS) return { ...examination, table, buckets, tried };
    table = [...table, ...(yield* sight(job, values, examination.strays))];
  }
}

function codedAs(headers: Indices, elements: DeviceBuffer<DType>, shares: readonly number[]): CodedValues {
  const used = CODINGS.filter((_, k) => shares[k] > 0);
  const views = Object.fromEntries(typesIn(elements.type, used).map((type) => [type, elements.as(type)]));
  return { codings: maskOf(...used), headers, elements, views, shares };
}

/** Values that a layout has put in place itself, or else that are copied to their slots. */
export function inFull(job: Job, parcels: Parcels): CodedValues {
  const { values, headers, slots, lanes } = parcels;
  const elements = lanes === 1 ? values : job.alloc(values.type, slots);
  if (elements !== values) writeParcels(job, parcels, FULL, elements);
  return codedAs(headers, elements, [1]);
}

/** A recording may compute other values at each run, so there they stay in full. */
export function* narrowest(job: Job, parcels: Parcels): Steps<CodedValues> {
  const choice = job.recording ? undefined : yield* lookOver(job, parcels);
  const offered = choice ? worthOffering(job, parcels, choice, choice.tried) : 0;
  if (!choice || offered === 0) return inFull(job, parcels);

  const { values, count, lanes } = parcels;
  const shares = sharesWith(parcels, choice, offered);
  const [starts, args] = [job.alloc('i32', count + 1), { ...parcels, findings: choice.findings, codings: offered }];
  job.run(sizeKernel(values.type, lanes, alignmentFor(job)), count, { ...args, sizes: starts });
  const table = tableOf(job, values, offered & maskOf(ALIKE, TABLED) ? choice.table : []);
  const length = table.length + (yield* scanToTotal(job, starts));
  // Seen as bytes, the buffer must still be within reach of an index.
  if (length * bytesOf(values.type) > MAX_ENTRIES) return inFull(job, parcels);

  const [headers, elements] = [job.clone(parcels.headers), job.alloc(values.type, length)];
  job.run(tagKernel, count + 1, { ...args, starts, tableLength: table.length, tagged: headers });
  job.copy(table, elements);
  const coded = codedAs(headers, elements, shares);
  for (const coding of codingsIn(coded.codings))
    writeParcels(job, { ...parcels, headers }, coding, elements, choice.buckets);
  return coded;
}
