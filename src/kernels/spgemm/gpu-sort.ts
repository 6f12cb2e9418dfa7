/** A workgroup's sort of the numbers in a hash table. */
import {
  choose,
  constant,
  type Expr,
  forRange,
  type Memory,
  unpack,
  variable,
  when,
  whileLoop,
  type Workgroup,
} from '../../compiler/language.js';
import { MAX_AXIS } from '../../core/limits.js';
import { sequence } from '../../core/shape.js';
import type { Capabilities } from '../../runtime/backend.js';
import { groupSum } from '../primitives/collective.js';

/** No column is this large, so empty slots sort last. */
export const EMPTY = MAX_AXIS;

/** A thread holds 2³ numbers, and takes them through three stages of the network between two barriers. */
const HELD = 8;
/** Up to so many numbers leave most threads of the network idle, and are quicker to rank. */
const MOST_RANKED = 128;

/** The slot of the k-th number. Those that neighbouring threads hold at once lie in different banks. */
const slotOf = (k: Expr): Expr => k.xor(k.shr(5).and(7)).xor(k.shr(3).and(24));

/** The least power of two that is not below `count`, which is over 1. */
export const powerAbove = (count: Expr): Expr => constant('i32', 1).shl(count.sub(1).clz().neg().add(32));

/** The stages of a bitonic network that merge runs of `run` of these, which rise and fall in turn. */
function merged(numbers: readonly Expr[], run: number): Expr[] {
  let now = [...numbers];
  for (let distance = run / 2; distance >= 1; distance /= 2) {
    now = now.map((own, k, all) =>
      ((k & distance) === 0) === ((k & run) === 0) ? own.min(all[k ^ distance]) : own.max(all[k ^ distance]),
    );
  }
  return now;
}

function bitonicSort(group: Workgroup, table: Memory, length: Expr): void {
  /** Each thread takes numbers that lie `stride` apart. Where their run falls, it sorts their complements. */
  function pass(run: Expr, stride: Expr, network: (numbers: Expr[]) => Expr[]): void {
    function exchange(holder: Expr): void {
      const within = holder.and(stride.sub(1));
      const first = holder.sub(within).mul(HELD).add(within);
      const [slots, flip] = [sequence(HELD).map((k) => slotOf(first.add(stride.mul(k)))), first.and(run).min(1).neg()];
      network(slots.map((slot) => table.at(slot).xor(flip))).forEach((number, k) =>
        table.store(slots[k], number.xor(flip)),
      );
    }
    forRange(group.thread, length.div(HELD), exchange, group.size);
    group.barrier();
  }
  const run = variable(HELD);
  pass(run, constant('i32', 1), (numbers) => [2, 4, HELD].reduce(merged, numbers));
  whileLoop(
    () => run.lt(length),
    () => {
      run.set(run.mul(2));
      const stride = variable(run);
      whileLoop(
        () => stride.gt(1),
        () => {
          // The last pass may repeat a stage, which changes nothing.
          stride.set(stride.div(HELD).max(1));
          pass(run, stride, (numbers) => merged(numbers, HELD));
        },
      );
    },
  );
}

type Emit = (rank: Expr, number: Expr) => void;

/** Ranks the numbers in the first `slots` by comparing every pair. A thread takes two at a time. */
function rankAll({ thread, size }: Workgroup, table: Memory, slots: Expr, emit: Emit): void {
  function rankTwo(first: Expr): void {
    const own = [first, first.add(size)].map((slot) => choose(slot.lt(slots), () => table.at(slot), EMPTY));
    const ranks = own.map(() => variable(0));
    function compare(slot: Expr): void {
      for (const other of unpack(table.vectorAt(slot, HELD, { aligned: true })))
        ranks.forEach((rank, k) => rank.set(rank.sub(other.sub(own[k]).shr(31))));
    }
    forRange(0, slots, compare, HELD);
    own.forEach((number, k) => when(number.ne(EMPTY), () => emit(ranks[k], number)));
  }
  forRange(thread, slots, rankTwo, 2 * size);
}

/** Gives `emit` each of the `count` numbers that the first `slots` of `table` hold, with its rank. The table is lost. */
export function sortTable(
  group: Workgroup,
  capabilities: Capabilities,
  table: Memory,
  slots: Expr,
  count: Expr,
  emit: Emit,
): void {
  const [{ thread, size }, kept, length] = [group, variable(0), powerAbove(count.max(HELD))];
  function compactFrom(first: Expr): void {
    const places = sequence(HELD).map((k) => first.add(thread).add(k * size));
    const numbers = places.map((slot) => choose(slot.lt(slots), () => table.at(slot), EMPTY));
    const flags = numbers.map((number) => number.ne(EMPTY).to('i32'));
    const { before, total } = groupSum(
      group,
      capabilities,
      flags.reduce((a, b) => a.add(b)),
    );
    numbers.reduce((place, number, k) => {
      when(number.ne(EMPTY), () => table.store(slotOf(place), number));
      return place.add(flags[k]);
    }, kept.add(before));
    kept.set(kept.add(total));
  }
  forRange(0, slots, compactFrom, HELD * size);
  forRange(count.add(thread), length, (k) => table.store(slotOf(k), EMPTY), size);
  group.barrier();
  when(
    count.le(MOST_RANKED),
    // `slotOf` moves a number only among 32 slots.
    () => rankAll(group, table, count.add(31).and(-32).min(length), emit),
    () => {
      bitonicSort(group, table, length);
      forRange(thread, count, (k) => emit(k, table.at(slotOf(k))), size);
    },
  );
}
