/**
 * Parses lines of numbers on every core. It takes only what programs write, and stops at anything else (a comment,
 * `nan`, a mistake, a number that it cannot round), which the scanner then reads or explains.
 */
import {
  breakIf,
  constant,
  type Expr,
  forRange,
  input,
  int,
  kernel,
  list,
  localArray,
  loop,
  memo,
  output,
  reduceTree,
  scalar,
  splat,
  unpack,
  variable,
  when,
} from '../../compiler/language.js';
import { sequence } from '../../core/shape.js';
import { CR, EACH_BYTE, LF, SPACE, TAB } from './ascii.js';
import { TextCursor } from './cursor.js';
import { Decimals } from './decimals.js';

/** Words that are searched at once, and their bytes. */
const [LANES, STRIDE] = [8, 32];

/**
 * The line feeds in each segment: the most entries that it can hold, unless its lines end otherwise. `words` is the
 * same memory as `text`.
 */
export const countLines = kernel(
  'countLines',
  { text: input('u8'), words: input('i32'), starts: input('i32'), counts: output('i32') },
  ({ text, words, starts, counts }, segment) => {
    const [start, end] = [starts.at(segment), starts.at(segment.add(1))];
    const head = start.add(3).and(-4).min(end);
    const tail = end.sub(end.sub(head).rem(STRIDE));
    const lanes = variable(splat(constant('i32', 0), LANES));
    const countWords = (at: Expr): void => {
      const others = words.vectorAt(at.shr(2), LANES).xor(LF * EACH_BYTE);
      // 1 in each byte that is 0 in `others`, and then their sum.
      const feeds = others
        .and(0x7f * EACH_BYTE)
        .add(0x7f * EACH_BYTE)
        .or(others)
        .not()
        .shr(7)
        .and(EACH_BYTE);
      lanes.set(lanes.add(feeds.mul(EACH_BYTE).shr(24)));
    };
    forRange(head, tail, countWords, STRIDE);
    const count = variable(reduceTree(unpack(lanes), (a, b) => a.add(b)));
    const countByte = (at: Expr): void => count.set(count.add(text.at(at).eq(LF).to('i32')));
    forRange(start, head, countByte);
    forRange(tail, end, countByte);
    counts.store(segment, count);
  },
);

/** Lines that are scanned before their numbers are rounded. They stay in the first-level cache. */
const BLOCK = 64;

function skipSeparator(cursor: TextCursor, delimiter: number, isFirst: boolean): void {
  if (!isFirst) {
    const isThere = cursor
      .byte()
      .eq(delimiter)
      .or(cursor.byte().eq(delimiter === SPACE ? TAB : delimiter));
    when(
      isThere,
      () => cursor.step(),
      () => cursor.require(isThere),
    );
  }
  if (delimiter !== TAB) cursor.skipBlanks();
}

/**
 * One item a segment of whole lines, each `rank` indices in [least, least + size) and then `parts` numbers, with blanks
 * or `delimiter` between them. Entries go to the segment's own slots. It gives how many it took, and their bytes.
 */
export const parseLines = memo((rank: number, parts: number, delimiter: number) =>
  kernel(
    'parseLines',
    {
      text: input('u8'),
      starts: input('i32'),
      slots: input('i32'),
      powers: input('f64'),
      least: int,
      largest: scalar('f64'),
      sizes: list(sequence(rank).map(() => int)),
      coords: list(sequence(rank).map(() => output('i32'))),
      values: output('f64'),
      outcomes: output('i32'),
    },
    ({ text, starts, slots, powers, least, largest, sizes, coords, values, outcomes }, segment) => {
      const [firstSlot, endSlot, end] = [slots.at(segment), slots.at(segment.add(1)), starts.at(segment.add(1))];
      const [slot, next] = [variable(firstSlot), variable(starts.at(segment))];
      const lineStarts = localArray('i32', BLOCK + 1);
      const numbers = sequence(parts).map(() => new Decimals(powers, BLOCK));

      /** Returns how many plain lines there are from `next` on, up to a block. */
      function scanBlock(): Expr {
        const [line, most] = [variable(0), endSlot.sub(slot).min(BLOCK)];
        loop(() => {
          lineStarts.store(line, next);
          breakIf(next.ge(end).or(line.ge(most)));
          const cursor = new TextCursor(text, next);
          coords.forEach((axis, field) => {
            skipSeparator(cursor, delimiter, field === 0);
            const index = cursor.whole().bitcast('u32').sub(least.bitcast('u32'));
            cursor.require(index.lt(sizes[field].bitcast('u32')));
            axis.store(slot.add(line), index.bitcast('i32'));
          });
          numbers.forEach((decimals, part) => {
            skipSeparator(cursor, delimiter, rank + part === 0);
            decimals.scan(cursor, line);
          });
          when(cursor.accept(LF).not(), () => {
            cursor.skipBlanks();
            const hasReturn = cursor.accept(CR);
            cursor.require(cursor.accept(LF).or(hasReturn));
          });
          breakIf(cursor.plain.not());
          line.set(line.add(1));
          next.set(cursor.at);
        });
        return line;
      }

      /** Returns how many of the lines come before the first number that could not be rounded. */
      function storeValues(lines: Expr): Expr {
        for (const decimals of numbers) decimals.round(lines);
        const line = variable(0);
        loop(() => {
          breakIf(line.ge(lines));
          const value = parts === 0 ? [constant('f64', 1)] : numbers.map(({ rounded }) => rounded.at(line));
          // Past 2⁵³ an integer may have been rounded, which the scanner can tell.
          for (const part of value) breakIf(part.abs().le(largest).not());
          value.forEach((part, k) => values.store(slot.add(line).mul(value.length).add(k), part));
          line.set(line.add(1));
        });
        return line;
      }

      loop(() => {
        const taken = storeValues(scanBlock());
        slot.set(slot.add(taken));
        next.set(lineStarts.at(taken));
        breakIf(taken.lt(BLOCK));
      });
      outcomes.store(segment.mul(2), slot.sub(firstSlot));
      outcomes.store(segment.mul(2).add(1), next.sub(starts.at(segment)));
    },
  ),
);
