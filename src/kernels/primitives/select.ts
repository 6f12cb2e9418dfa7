/**
 * Compaction. A selection is one bit a position, with the count of set bits before each word of 32. So the predicate
 * is evaluated once, scratch is a quarter of a byte a position, and any position's rank costs two loads.
 */
import {
  type ArgumentsOf,
  type BoundOf,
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
  type Params,
  struct,
  SUBGROUP,
  variable,
  view,
  when,
  whileLoop,
} from '../../compiler/language.js';
import type { ElementType } from '../../core/dtype.js';
import { sequence } from '../../core/shape.js';
import type { DeviceBuffer, Indices } from '../../runtime/buffer.js';
import type { Job, Steps } from '../../runtime/job.js';
import { carried, carrierOf } from './move.js';
import { scan } from './scan.js';

const WORD = SUBGROUP;
const WORD_BITS = Math.log2(WORD);
const GROUP = 256;
/** Positions a GPU thread tests: enough loads in flight to fill the bus. */
const PER_THREAD = 4;

/** `count` of the positions below `length`. */
export interface Selection {
  readonly length: number;
  readonly count: number;
  readonly masks: DeviceBuffer<'u32'>;
  readonly before: Indices;
}

const bit = (at: Expr): Expr => constant('u32', 1).shl(at.and(WORD - 1));

/** A selection as a kernel's parameter. It takes two buffers. */
export const selected = view(struct({ masks: input('u32'), before: input('i32') }), ({ masks, before }) => ({
  has: (at: Expr): Expr => masks.at(at.shr(WORD_BITS)).and(bit(at)).ne(0),
  /** How many selected positions are below `at`, which may be `length`. */
  rank(at: Expr): Expr {
    const word = at.shr(WORD_BITS);
    return before.at(word).add(masks.at(word).and(bit(at).sub(1)).popcount().to('i32'));
  },
  /** Visits the selected positions of one word, with their ranks. */
  forEachIn(word: Expr, visit: (at: Expr, rank: Expr) => void): void {
    const [left, rank] = [variable(masks.at(word)), variable(before.at(word))];
    whileLoop(
      () => left.ne(0),
      () => {
        const rest = left.and(left.sub(1));
        visit(
          word
            .mul(WORD)
            .add(WORD - 1)
            .sub(left.xor(rest).clz().to('i32')),
          rank.get(),
        );
        left.set(rest);
        rank.set(rank.add(1));
      },
    );
  },
}));

export type Selector<Arguments> = (job: Job, length: number, args: Arguments) => Steps<Selection>;

/** Makes a function that selects the positions where `holds`, which runs once for each. Like a kernel, make it once. `params` may have 6 buffers. */
/* @__NO_SIDE_EFFECTS__ */
export function selector<P extends Params>(
  name: string,
  params: P,
  holds: (args: BoundOf<P>, at: Expr) => Expr,
): Selector<ArgumentsOf<P>> {
  const all = { args: struct(params), length: int, masks: output('u32'), counts: output('i32') };

  const byWord = kernel(name, all, ({ args, length, masks, counts }, word) => {
    const [begin, mask] = [word.mul(WORD), variable(constant('u32', 0))];
    forRange(begin, begin.add(WORD).min(length), (at) =>
      mask.set(mask.or(holds(args, at).to('u32').shl(at.sub(begin)))),
    );
    masks.store(word, mask);
    counts.store(word, mask.popcount().to('i32'));
  });

  const byBallot = groupKernel(name, GROUP, all, ({ args, length, masks, counts }, group) => {
    const places = sequence(PER_THREAD).map((k) => group.index.mul(PER_THREAD).add(k).mul(GROUP).add(group.thread));
    const flags = places.map((at) => choose(at.lt(length), () => holds(args, at), constant('bool', 0)));
    places.forEach((at, k) => {
      const mask = group.ballot(flags[k]);
      when(
        at
          .and(WORD - 1)
          .eq(0)
          .and(at.le(length)),
        () => {
          masks.store(at.shr(WORD_BITS), mask);
          counts.store(at.shr(WORD_BITS), mask.popcount().to('i32'));
        },
      );
    });
  });

  return function* (job, length, args) {
    const words = Math.floor(length / WORD) + 1;
    const [masks, counts] = [job.alloc('u32', words), job.alloc('i32', words + 1)];
    const values = { args, length, masks, counts };
    if (job.capabilities.subgroups) job.run(byBallot, Math.floor(length / (GROUP * PER_THREAD)) + 1, values);
    else job.run(byWord, words, values, length);
    scan(job, counts);
    return { length, count: yield* job.readInt(counts, words), masks, before: counts };
  };
}

const nonzeroSelector = memo((type: ElementType) =>
  selector('selectNonzero', { flags: input(type) }, ({ flags }, at) => flags.at(at).ne(0)),
);

/** The positions whose flag is not 0. */
export function selectNonzero(job: Job, flags: DeviceBuffer): Steps<Selection> {
  return nonzeroSelector(flags.type)(job, flags.length, { flags });
}

/** With no type, it writes the positions themselves. */
const compactKernel = memo((type: ElementType | undefined, onGpu: boolean) => {
  const params = { selection: selected, source: input(type ?? 'i32'), out: output(type ?? 'i32') };
  return kernel('compact', params, ({ selection, source, out }, item) => {
    const keep = (at: Expr, rank: Expr): void => out.store(rank, type ? source.at(at) : at);
    if (onGpu) when(selection.has(item), () => keep(item, selection.rank(item)));
    else selection.forEachIn(item, keep);
  });
});

function compactInto(job: Job, selection: Selection, source: DeviceBuffer | undefined, out: DeviceBuffer): void {
  const items = job.onGpu ? selection.length : selection.masks.length;
  job.run(compactKernel(source?.type, job.onGpu), items, { selection, source, out }, selection.length);
}

/** The selected elements, in order: `source` itself, if that is all of them. */
export function compact<T extends ElementType>(
  job: Job,
  selection: Selection,
  source: DeviceBuffer<T>,
): DeviceBuffer<T> {
  if (selection.count === source.length) return source;
  const out = job.alloc(source.type, selection.count);
  compactInto(job, selection, carried(source), out.as(carrierOf(out.type)));
  return out;
}

/** The selected positions, in order. */
export function positionsOf(job: Job, selection: Selection): Indices {
  const out = job.alloc('i32', selection.count);
  compactInto(job, selection, undefined, out);
  return out;
}

const ranksKernel = kernel(
  'ranks',
  { selection: selected, places: input('i32'), out: output('i32') },
  ({ selection, places, out }, at) => out.store(at, selection.rank(places.at(at))),
);

/** How many selected positions are below each of `places`. Given a `ptr`, it is the `ptr` of what is selected. */
export function ranksOf(job: Job, selection: Selection, places: Indices): Indices {
  const out = job.alloc('i32', places.length);
  job.run(ranksKernel, out.length, { selection, places, out });
  return out;
}
