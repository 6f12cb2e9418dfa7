/**
 * The sums of a tile's rows, from terms that lie in workgroup memory in CSR's order. A team of threads gives each row
 * one thread, or several where the tile has few rows.
 */
import {
  constant,
  type Expr,
  forRange,
  SUBGROUP,
  type Value,
  type Variable,
  variable,
  when,
  whileLoop,
  type Workgroup,
} from '../../compiler/language.js';
import { subgroupReduce } from '../primitives/collective.js';
import type { Tile } from './csr-tiles.js';
import type { Terms } from './product.js';

/** Past this many terms a thread, a row would keep its subgroup waiting, so the whole subgroup sums it. */
const LONG_SHARE = 32;

/** The threads that take one tile: a subgroup, or the workgroup. */
export interface RowTeam {
  readonly group: Workgroup;
  readonly size: number;
  readonly subgroups: boolean;
}

export class RowSums {
  /** A row has 2^`sharersLog` threads. */
  private readonly sharersLog: Expr;
  /** This thread's place in the team. */
  private readonly member: Expr;
  private readonly upcoming: Variable[];

  /** Asks for the first rows' bounds, which then arrive while the terms do. */
  constructor(
    private readonly team: RowTeam,
    private readonly tile: Tile,
    private readonly terms: Terms,
  ) {
    const spareBits = tile.rowCount
      .sub(1)
      .max(0)
      .clz()
      .sub(32 - Math.log2(team.size));
    this.sharersLog = spareBits.max(0).min(Math.log2(SUBGROUP));
    this.member = team.group.thread.and(team.size - 1);
    this.upcoming = this.boundsAt(this.member).map((bound) => variable(bound));
  }

  /** Emits each row's sum. `termAt` counts from the tile's first entry. */
  emit(termAt: (place: Expr) => Value): void {
    const { team, tile, terms, sharersLog, member, upcoming } = this;
    const { group, size } = team;
    const [lane, sharers] = [member.and(SUBGROUP - 1), constant('i32', 1).shl(sharersLog)];
    const [share, seats] = [member.and(sharers.sub(1)), tile.rowCount.shl(sharersLog)];

    const sumOf = (begin: Expr, end: Expr, step: Expr | number): Variable<Value> => {
      const sum = variable(terms.zero);
      forRange(begin, end, (place) => sum.set(terms.add(sum, termAt(place))), step);
      return sum;
    };

    const byShuffles = (begin: Expr, end: Expr): Value => {
      const isLong = end.sub(begin).gt(sharers.mul(LONG_SHARE));
      const total = sumOf(begin.add(share), isLong.select(begin, end), sharers);
      forRange(0, sharersLog, (level) =>
        total.set(terms.add(total, group.shuffle('xor', total.get(), level.like(1).shl(level)))),
      );
      const waiting = variable(group.ballot(isLong.and(share.eq(0))));
      const sumLongRow = (): void => {
        const owner = waiting
          .clz()
          .to('i32')
          .xor(SUBGROUP - 1);
        const [from, to] = [begin, end].map((bound) => group.shuffle('index', bound, owner));
        const own = sumOf(from.add(lane), to, SUBGROUP);
        const [sum] = subgroupReduce<[Value]>(group, [own], ([a], [b]) => [terms.add(a, b)]);
        total.set(lane.eq(owner).select(sum, total));
        waiting.set(waiting.xor(waiting.like(1).shl(owner)));
      };
      whileLoop(() => waiting.ne(0), sumLongRow);
      return total;
    };

    const byMemory = (begin: Expr, end: Expr): Value => {
      const [total, shares] = [sumOf(begin.add(share), end, sharers), group.shared(terms.zero.type, size)];
      // Rows are shared only where one round takes them all.
      when(sharers.gt(1), () => {
        shares.store(member, total);
        group.barrier();
        when(share.eq(0), () =>
          forRange(1, sharers, (other) => total.set(terms.add(total, shares.at(member.add(other))))),
        );
      });
      return total;
    };

    const round = (first: Expr): void => {
      const seat = first.add(team.subgroups ? lane : member);
      const [begin, end] = upcoming.map((bound) => bound.sub(tile.begin));
      when(first.add(size).lt(seats), () =>
        this.boundsAt(seat.add(size)).forEach((bound, k) => upcoming[k].set(bound)),
      );
      const total = (team.subgroups ? byShuffles : byMemory)(begin, seat.lt(seats).select(end, begin));
      when(seat.lt(seats).and(share.eq(0)), () => tile.emit(tile.firstRow.add(seat.shr(sharersLog)), total));
    };
    forRange(team.subgroups ? member.sub(lane) : 0, seats, round, size);
  }

  private boundsAt(seat: Expr): Expr[] {
    const { tile, sharersLog } = this;
    return tile.entriesOf(tile.firstRow.add(seat.shr(sharersLog).min(tile.lastRow.sub(tile.firstRow))));
  }
}
