/** A radix pass on the CPU: one long tile a thread, with its counters in the first-level cache. */
import { forRange, kernel, localArray, memo } from '../../compiler/language.js';
import type { ElementType } from '../../core/dtype.js';
import { countParams, moveParams, type RadixSchedule } from './radix-pass.js';

/** Wider digits save passes, until the lines being written no longer fit the second-level cache. */
const MOST_BITS = 11;
/** A shorter tile is not worth a thread. */
const SHORTEST_TILE = 2 ** 14;

const count = kernel('radixCount', countParams, ({ keys, length, tiles, tileLength, digit, counts }, tile) => {
  const [own, begin, radix] = [localArray('i32', 2 ** MOST_BITS), tile.mul(tileLength), digit.mask.add(1)];
  forRange(0, radix, (value) => own.store(value, 0));
  forRange(begin, begin.add(tileLength.min(length.sub(begin))), (at) =>
    own.update(digit.of(keys.at(at)), (n) => n.add(1)),
  );
  forRange(0, radix, (value) => counts.store(value.mul(tiles).add(tile), own.at(value)));
});

const move = memo((...types: ElementType[]) =>
  kernel(
    'radixMove',
    moveParams(types),
    ({ keys, length, tiles, tileLength, digit, offsets, keysOut, columns }, tile) => {
      const [next, begin] = [localArray('i32', 2 ** MOST_BITS), tile.mul(tileLength)];
      forRange(0, digit.mask.add(1), (value) => next.store(value, offsets.at(value.mul(tiles).add(tile))));
      forRange(begin, begin.add(tileLength.min(length.sub(begin))), (at) => {
        const key = keys.at(at);
        const value = digit.of(key);
        const place = next.at(value);
        next.store(value, place.add(1));
        keysOut.store(place, key);
        for (const { from, to } of columns) to.store(place, from.at(at));
      });
    },
  ),
);

/** A stable sort has one answer, so the tiles may follow the number of threads. */
export function cpuRadix(length: number, workers: number): RadixSchedule {
  const bits = Math.min(MOST_BITS, Math.ceil(Math.log2(length)));
  return { bits, tileLength: Math.max(SHORTEST_TILE, Math.ceil(length / workers)), count, move };
}
