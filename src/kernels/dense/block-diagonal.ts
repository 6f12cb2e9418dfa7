/** The D of L·D·U. It is diagonal, except that `ldl`'s has a 2 × 2 block wherever two steps make a *pair*. */
import type { Expr, Source, Value } from '../../compiler/language.js';
import { roughSize } from './trapezoid.js';

export type FactorMethod = 'cholesky' | 'ldl' | 'lu';

export interface PivotLists {
  readonly pivots: Source<Value>;
  /** Of `ldl`: D[k, k − 1] at place k. It has one place more than `pivots`. */
  readonly couplings: Source<Value>;
}

/** A column of D or of its inverse: the entry on the diagonal, and for `ldl` that in the row of `partner`, which may be zero. */
export interface BlockColumn {
  readonly own: Value;
  readonly pair?: { readonly partner: Expr; readonly entry: Value };
}

/** own·at(k) + entry·at(partner): row k of Dᵀ, or of its inverse, times whatever `at` reads. */
export function combined({ own, pair }: BlockColumn, k: Expr, at: (step: Expr) => Value): Value {
  const term = at(k).mul(own);
  return pair ? term.add(at(pair.partner).mul(pair.entry)) : term;
}

export function conjugated({ own, pair }: BlockColumn): BlockColumn {
  return { own, pair: pair && { ...pair, entry: pair.entry.conj() } };
}

/** The part of D from step `first` on. */
export class BlockDiagonal {
  constructor(
    private readonly method: FactorMethod,
    private readonly lists: PivotLists,
    private readonly first: Expr | number = 0,
  ) {}

  /** Whether step `k` is the second of a pair. */
  continues(k: Expr): Expr {
    return this.lists.couplings.at(k.add(this.first)).ne(0);
  }

  column(k: Expr): BlockColumn {
    const own = this.pivotAt(k);
    if (this.method !== 'ldl') return { own };
    const [before, after] = [0, 1].map((side) => this.lists.couplings.at(k.add(this.first).add(side)));
    const partner = k.add(after.ne(0).to('i32')).sub(before.ne(0).to('i32'));
    return { own, pair: { partner, entry: after.add(before.conj()) } };
  }

  /** A pivot of zero counts as 1, which leaves its column of L as it is, for the caller to find. */
  inverseColumn(k: Expr): BlockColumn {
    const { own, pair } = this.column(k);
    const single = own.eq(0).select(1, own.like(1).div(own));
    if (!pair) return { own: single };
    const [isPair, size] = [pair.partner.ne(k), roughSize(pair.entry)];
    const scaled = (value: Value): Value => value.div(size).div(this.reducedDeterminant(k, pair));
    const entry = isPair.select(scaled(pair.entry).neg(), 0);
    return { own: isPair.select(scaled(this.pivotAt(pair.partner)), single), pair: { ...pair, entry } };
  }

  /** Step k's factor of the determinant. Those of a pair have the signs, and about the sizes, of its eigenvalues. */
  factorAt(k: Expr): Value {
    const { own, pair } = this.column(k);
    if (!pair) return own;
    const paired = pair.partner.gt(k).select(roughSize(pair.entry), this.reducedDeterminant(k, pair));
    return pair.partner.eq(k).select(own, paired);
  }

  private pivotAt(k: Expr): Value {
    const pivot = this.lists.pivots.at(k.add(this.first));
    return this.method === 'lu' ? pivot : pivot.parts[0];
  }

  /** A pair's determinant over the size of its coupling, which is its largest entry: that cannot overflow. */
  private reducedDeterminant(k: Expr, { partner, entry }: NonNullable<BlockColumn['pair']>): Expr {
    const size = roughSize(entry);
    const [a, c] = [k, partner].map((step) => this.pivotAt(step).parts[0].div(size));
    return a.mul(c).sub(entry.div(size).abs2()).mul(size);
  }
}
