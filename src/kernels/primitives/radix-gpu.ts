/**
 * A radix pass on a GPU. Each team of 32 threads ranks a stretch of the tile, 32 keys at a time, by finding which of
 * them share a digit (the warp-level multisplit of Ashkiani et al.). The tile is then put in order in workgroup
 * memory, one word at a time, so that the writes for one digit are contiguous.
 */
import {
  choose,
  constant,
  type Expr,
  fromWords,
  groupKernel,
  input,
  list,
  type Memory,
  memo,
  output,
  struct,
  SUBGROUP,
  type Value,
  when,
  type Workgroup,
} from '../../compiler/language.js';
import type { ElementType } from '../../core/dtype.js';
import { sequence } from '../../core/shape.js';
import type { Capabilities } from '../../runtime/backend.js';
import type { Job } from '../../runtime/job.js';
import { groupSum } from './collective.js';
import { countParams, type Move, moveParams, type RadixSchedule } from './radix-pass.js';

const TEAM = SUBGROUP;

/** A workgroup has a thread for each digit, or more. A larger tile makes longer writes, and costs registers. */
interface Tiling {
  readonly subgroups: boolean;
  readonly bits: number;
  readonly size: number;
  readonly perThread: number;
  readonly residents?: number;
}

const LARGE: Tiling = { subgroups: true, bits: 8, size: 512, perThread: 12, residents: 2 };
const PORTABLE: Tiling = { subgroups: false, bits: 7, size: 128, perThread: 8 };

/** The threads of the team whose digit is this one's, as a mask. */
export function ballotPeers(group: Workgroup, bits: number, digit: Expr): Expr {
  return sequence(bits)
    .map((bit) => {
      const isSet = digit.and(1 << bit).ne(0);
      const voters = group.ballot(isSet);
      return isSet.select(voters, voters.not());
    })
    .reduce((a, b) => a.and(b));
}

/** Each key's place in the sorted tile, and where in it the digit numbered as this thread begins. */
function rankTile(group: Workgroup, tiling: Tiling, digits: readonly Expr[]): { places: Expr[]; digitStart: Expr } {
  const { thread, size } = group;
  const [teams, radix] = [sequence(size / TEAM), 2 ** tiling.bits];
  const counts = group.shared('i32', teams.length * radix);
  const votes = tiling.subgroups ? undefined : group.shared('u32', teams.length * radix);
  const teamBarrier = (): void => (tiling.subgroups ? group.subgroupBarrier() : group.barrier());
  for (const k of sequence(radix / TEAM)) for (const table of [counts, votes]) table?.store(thread.add(k * size), 0);
  group.barrier();

  const self = constant('u32', 1).shl(thread.and(TEAM - 1));
  const ownTable = thread.shr(Math.log2(TEAM)).mul(radix);
  const ranks = digits.map((digit) => {
    const slot = ownTable.add(digit);
    if (votes) {
      votes.atomic('or', slot, self);
      teamBarrier();
    }
    const peers = votes ? votes.at(slot) : ballotPeers(group, tiling.bits, digit);
    const [seen, earlier] = [counts.at(slot), peers.and(self.sub(1)).popcount().to('i32')];
    teamBarrier();
    when(earlier.eq(0), () => {
      counts.store(slot, seen.add(peers.popcount().to('i32')));
      votes?.store(slot, 0);
    });
    teamBarrier();
    return seen.add(earlier);
  });
  group.barrier();

  const slots = teams.map((team) => thread.add(team * radix));
  const total = choose(thread.lt(radix), () => slots.map((slot) => counts.at(slot)).reduce((a, b) => a.add(b)), 0);
  const digitStart = groupSum(group, tiling, total).before;
  when(thread.lt(radix), () => {
    let start = digitStart;
    for (const slot of slots) {
      const count = counts.at(slot);
      counts.store(slot, start);
      start = start.add(count);
    }
  });
  group.barrier();
  return { places: ranks.map((rank, k) => rank.add(counts.at(ownTable.add(digits[k])))), digitStart };
}

/** Sends each value to its place in the tile, and returns those at `slots`. */
function exchange(group: Workgroup, stage: Memory, values: Value[], places: Expr[], slots: Expr[]): Value[] {
  const send = (words: Expr[]): Expr[] => {
    group.barrier();
    words.forEach((word, k) => stage.store(places[k], word.bitcast('u32')));
    group.barrier();
    return slots.map((slot) => stage.at(slot));
  };
  const arrived = values[0].parts.map(({ type }, p) => {
    const parts = values.map((value) => value.parts[p]);
    if (type !== 'f64') return send(parts).map((word) => word.bitcast(type as 'i32' | 'f32'));
    const [high, low] = [send(parts.map((part) => part.highWord())), send(parts.map((part) => part.lowWord()))];
    return high.map((word, k) => fromWords(word, low[k]));
  });
  return values.map((value, k) => value.withParts(arrived.map((parts) => parts[k])));
}

const scheduleOf = memo((tiling: Tiling): RadixSchedule => {
  const { bits, size, perThread } = tiling;
  const tileLength = size * perThread;

  const count = groupKernel('radixCount', size, countParams, ({ keys, length, tiles, digit, counts }, group) => {
    const { thread, index: tile } = group;
    const own = group.shared('i32', size);
    own.store(thread, 0);
    group.barrier();
    const places = sequence(perThread).map((k) =>
      tile
        .mul(tileLength)
        .add(thread)
        .add(k * size),
    );
    const digits = places.map((at) => digit.of(keys.at(at.min(length.sub(1)))));
    places.forEach((at, k) => when(at.lt(length), () => void own.atomic('add', digits[k], 1)));
    group.barrier();
    when(thread.le(digit.mask), () => counts.store(thread.mul(tiles).add(tile), own.at(thread)));
  });

  const moveKernel = memo((...types: ElementType[]) =>
    groupKernel(
      'radixMove',
      tiling,
      { ...moveParams, columns: list(types.map((type) => struct({ from: input(type), to: output(type) }))) },
      ({ keys, length, tiles, digit, offsets, keysOut, columns }, group) => {
        const { thread, index: tile } = group;
        const [stage, shifts] = [group.shared('u32', tileLength), group.shared('i32', size)];
        const [begin, lane] = [tile.mul(tileLength), thread.and(TEAM - 1)];
        const first = begin.add(thread.sub(lane).mul(perThread)).add(lane);
        const sourceOf = (k: number): Expr => first.add(k * TEAM).min(length.sub(1));
        const items = sequence(perThread);
        // Past the end, keys of all ones sort to the end of the tile, and are not written.
        const own = items.map((k) =>
          first
            .add(k * TEAM)
            .lt(length)
            .select(keys.at(sourceOf(k)), -1),
        );
        const offset = offsets.at(thread.min(digit.mask).mul(tiles).add(tile));
        const { places, digitStart } = rankTile(group, tiling, own.map(digit.of));
        shifts.store(thread, offset.sub(digitStart));

        const slots = items.map((k) => thread.add(k * size));
        const sorted = exchange(group, stage, own, places, slots) as Expr[];
        const targets = slots.map((slot, k) => shifts.at(digit.of(sorted[k])).add(slot));
        const write = (out: Memory<Value>, values: Value[]): void =>
          slots.forEach((slot, k) => when(slot.lt(length.sub(begin)), () => out.store(targets[k], values[k])));
        write(keysOut, sorted);
        for (const { from, to } of columns) {
          write(
            to,
            exchange(
              group,
              stage,
              items.map((k) => from.at(sourceOf(k))),
              places,
              slots,
            ),
          );
        }
      },
    ),
  );

  const move = (job: Job, args: Move): void =>
    job.run(moveKernel(...args.columns.map(({ from }) => from.type)), args.tiles, args);
  return { bits, tileLength, count, move };
});

/** Workgroup memory that the large tile needs. */
const LARGE_TILE_BYTES = 42 * 1024;

/** A list that would not fill one large tile is shared among several small ones. */
export function gpuRadix(length: number, { subgroups, groupSize, groupBytes }: Capabilities): RadixSchedule {
  const fits = subgroups && groupSize >= LARGE.size && groupBytes >= LARGE_TILE_BYTES;
  return scheduleOf(fits && length > LARGE.size * LARGE.perThread ? LARGE : PORTABLE);
}
