/**
 * Cuts the entries of P inputs into equal tiles, by bisection over the key (fibre, index).
 *
 * The weight of a key is the number of entries below it, in all inputs, plus w for each fibre below it, so that a stretch of
 * empty fibres is shared out too. Cut t is the last key of weight at most t·share. Equal keys are never parted, and one
 * key has at most P entries, so tiles agree within P + w, even inside one huge fibre.
 */
import {
  bisect,
  type BoundOf,
  choose,
  constant,
  type Expr,
  forRange,
  groupKernel,
  input,
  int,
  kernel,
  localArray,
  memo,
  output,
  struct,
  SUBGROUP,
  variable,
  view,
  when,
  type Workgroup,
} from '../../compiler/language.js';
import type { Indices } from '../../runtime/buffer.js';
import type { Job } from '../../runtime/job.js';
import { subgroupReduce } from '../primitives/collective.js';
import type { Chain } from '../primitives/chain.js';
import { stacked, type StackedLevel } from './stack.js';

/** The most inputs: on a GPU each has a thread of a workgroup. */
export const MOST_INPUTS = 256;
/** The numbers of GPU threads that find one cut together. Each is a kernel to compile. */
const TEAM_SIZES = [8, 32, 64, MOST_INPUTS];
const LEAST_GROUP = 64;

export interface Cuts {
  readonly tiles: number;
  /** A record a cut: its fibre, the entries below it, and then each input's next entry and next parent. */
  readonly table: Indices;
  readonly stride: number;
}

export interface Cut {
  readonly fibre: Expr;
  readonly rank: Expr;
  entry(source: Expr): Expr;
  parent(source: Expr): Expr;
}

/** Cuts as a kernel's parameter. */
export const cutsParam = view(struct({ table: input('i32'), stride: int }), ({ table, stride }) => (cut: Expr): Cut => {
  const record = cut.mul(stride);
  return {
    fibre: table.at(record),
    rank: table.at(record.add(1)),
    entry: (source: Expr): Expr => table.at(record.add(source.mul(2)).add(2)),
    parent: (source: Expr): Expr => table.at(record.add(source.mul(2)).add(3)),
  };
});

/** An integer for each input. */
interface PerInput {
  at(source: Expr): Expr;
  store(source: Expr, value: Expr): void;
}

/** Whoever finds one cut: a CPU thread that visits the inputs in turn, or a GPU thread for each. */
interface Team {
  perInput(): PerInput;
  each(visit: (source: Expr) => void): void;
  total(term: (source: Expr) => Expr): Expr;
}

function alone(inputs: Expr): Team {
  const each: Team['each'] = (visit) => forRange(0, inputs, visit);
  return {
    each,
    perInput: () => localArray('i32', MOST_INPUTS),
    total(term) {
      const sum = variable(0);
      each((source) => sum.set(sum.add(term(source))));
      return sum.get();
    },
  };
}

function together(group: Workgroup, size: number, subgroups: boolean, inputs: Expr): Team {
  const source = group.thread.and(size - 1);
  const each: Team['each'] = (visit) => when(source.lt(inputs), () => visit(source));
  const width = subgroups ? Math.min(size, SUBGROUP) : 1;
  const partials = width < size ? group.shared('i32', group.size) : undefined;
  return {
    each,
    perInput() {
      const own = variable(0);
      return { at: () => own.get(), store: (_, value) => own.set(value) };
    },
    total(term) {
      const own = choose(source.lt(inputs), () => term(source), 0);
      const [partial] = subgroupReduce<[Expr]>(group, [own], ([a], [b]) => [a.add(b)], width);
      if (!partials) return partial;
      partials.store(group.thread, partial);
      group.barrier();
      const [first, sum] = [group.thread.sub(source), variable(0)];
      forRange(first, first.add(size), (at) => sum.set(sum.add(partials.at(at))), width);
      group.barrier();
      return sum.get();
    },
  };
}

const paramsOf = memo((mapped: boolean, links: number) => {
  const sizes = { share: int, fibreWeight: int, cuts: int, stride: int, fibreBits: int, indexBits: int };
  return { level: stacked(mapped, links), ...sizes, table: output('i32') };
});

function findCut(mapped: boolean, args: BoundOf<ReturnType<typeof paramsOf>>, team: Team, cut: Expr): void {
  const { level, table } = args;
  const { ptr, idx, firstParent, fibreOf, fibres } = level;
  const target = cut.to('u32').mul(args.share.to('u32'));
  const weightOf = (entries: Expr, fibre: Expr): Expr => entries.to('u32').add(fibre.mul(args.fibreWeight).to('u32'));
  /** Each input's place is known to be from `low` to `high`. `probe` is its place for the key that is being tried. */
  const [low, high, probe, firstEntry, parent] = [0, 1, 2, 3, 4].map(() => team.perInput());

  /** The largest number of so many bits whose weight is within the target, from its top bit down. */
  function descend(bits: Expr, weigh: (candidate: Expr) => Expr): Expr {
    const found = variable(0);
    forRange(0, bits, (step) => {
      const candidate = found.or(constant('i32', 1).shl(bits.sub(step).sub(1)));
      const fits = weigh(candidate).le(target);
      found.set(fits.select(candidate, found));
      team.each((source) => {
        low.store(source, fits.select(probe.at(source), low.at(source)));
        high.store(source, fits.select(high.at(source), probe.at(source)));
      });
    });
    return found.get();
  }
  function search(source: Expr, isPast: (at: Expr) => Expr): Expr {
    const place = bisect(low.at(source), high.at(source), isPast);
    probe.store(source, place);
    return place;
  }

  team.each((source) => {
    low.store(source, firstParent(source));
    high.store(source, firstParent(source.add(1)));
    firstEntry.store(source, ptr.at(firstParent(source)));
  });
  const fibre = descend(args.fibreBits, (candidate) => {
    const wanted = candidate.min(fibres);
    const below = team.total((source) => {
      if (mapped) search(source, (at) => fibreOf.at(at).ge(wanted));
      else probe.store(source, source.mul(fibres).add(wanted));
      return ptr.at(probe.at(source)).sub(firstEntry.at(source));
    });
    return weightOf(below, wanted);
  }).min(fibres);

  team.each((source) => {
    const next = low.at(source);
    const exists = next.lt(firstParent(source.add(1)));
    const inFibre = choose(exists, () => level.fibreAt(source, next).eq(fibre).to('i32'), 0);
    parent.store(source, next);
    low.store(source, ptr.at(next));
    high.store(source, ptr.at(next.add(inFibre)));
  });
  descend(args.indexBits, (index) => {
    const below = team.total((source) => search(source, (at) => idx.at(at).ge(index)).sub(firstEntry.at(source)));
    return weightOf(below, fibre);
  });

  const rank = team.total((source) => low.at(source).sub(firstEntry.at(source)));
  const record = cut.mul(args.stride);
  when(cut.lt(args.cuts), () =>
    team.each((source) => {
      table.store(record.add(source.mul(2)).add(2), low.at(source));
      table.store(record.add(source.mul(2)).add(3), parent.at(source));
      when(source.eq(0), () => [fibre, rank].forEach((word, k) => table.store(record.add(k), word)));
    }),
  );
}

const cpuKernel = memo((mapped: boolean) =>
  kernel('mergeCuts', paramsOf(mapped, 1), (args, cut) => findCut(mapped, args, alone(args.level.inputs), cut)),
);

const gpuKernel = memo((mapped: boolean, links: number, size: number, subgroups: boolean) =>
  groupKernel('mergeCuts', Math.max(size, LEAST_GROUP), paramsOf(mapped, links), (args, group) => {
    const cut = group.index.mul(group.size / size).add(group.thread.shr(Math.log2(size)));
    findCut(mapped, args, together(group, size, subgroups, args.level.inputs), cut);
  }),
);

/** The bits that write `number`. */
export const bitsIn = (number: number): number => 32 - Math.clz32(number);

/** Tiles that weigh less than `capacity`, which is well above the number of inputs and a fibre's weight. */
export function cutIntoTiles(job: Job, stack: StackedLevel<Chain<'i32'>>, capacity: number, fibreWeight = 1): Cuts {
  const { inputs, fibres, size, idx, fibreOf } = stack;
  const share = capacity - inputs - fibreWeight;
  const tiles = Math.floor((idx.length + fibreWeight * fibres) / share) + 1;
  const [cuts, stride, mapped] = [tiles + 1, 2 * inputs + 2, fibreOf !== undefined];
  const table = job.alloc('i32', cuts * stride);
  const [fibreBits, indexBits] = [bitsIn(fibres), bitsIn(size - 1)];
  const args = { level: stack, share, fibreWeight, cuts, stride, fibreBits, indexBits, table };
  if (job.onGpu) {
    const team = TEAM_SIZES.find((threads) => threads >= inputs) as number;
    const groups = Math.ceil((cuts * team) / Math.max(team, LEAST_GROUP));
    job.run(gpuKernel(mapped, idx.links.length, team, job.capabilities.subgroups), groups, args);
  } else job.run(cpuKernel(mapped), cuts, args, cuts * inputs * (fibreBits + indexBits) ** 2);
  return { tiles, table, stride };
}
