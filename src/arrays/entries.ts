import type { DType } from '../core/dtype.js';
import type { Csr, CsrIndex } from '../kernels/levels/csr.js';
import { type Level, positionCounts } from '../kernels/levels/level.js';
import type { DeviceBuffer } from '../runtime/buffer.js';
import type { Job } from '../runtime/job.js';
import { Shared } from './shared.js';

/** Which positions a sparse array stores. It knows levels, not axes, so a transpose has the same pattern. */
export class Pattern extends Shared {
  readonly nnz: number;

  private constructor(readonly levels: readonly Level[]) {
    super(levels);
    this.nnz = positionCounts(levels).at(-1) ?? 1;
  }

  /** The levels must be canonical, and each list exactly as long as its content. */
  static of(job: Job, levels: readonly Level[]): Pattern {
    return job.own(new Pattern(levels));
  }

  static ofCsr(job: Job, { rows, cols, ptr, idx }: Omit<CsrIndex, 'nnz'>): Pattern {
    return Pattern.of(job, [
      { kind: 'dense', size: rows },
      { kind: 'compressed', size: cols, ptr, idx },
    ]);
  }

  /** This pattern as rows of its first level, if it is a dense level over a compressed one. */
  get csr(): CsrIndex {
    const [outer, inner] = this.levels;
    if (this.levels.length !== 2 || outer.kind !== 'dense' || inner.kind !== 'compressed') {
      throw new TypeError('The pattern is not in compressed rows.');
    }
    return { rows: outer.size, cols: inner.size, nnz: this.nnz, ptr: inner.ptr, idx: inner.idx };
  }
}

/** A pattern, and a value for each of its positions. */
export class Entries extends Shared {
  private constructor(
    readonly pattern: Pattern,
    readonly values: DeviceBuffer<DType>,
  ) {
    super([pattern, values]);
  }

  static of(job: Job, pattern: Pattern, values: DeviceBuffer<DType>): Entries {
    if (values.length !== pattern.nnz)
      throw new TypeError(`${job.operation}: ${values.length} values for ${pattern.nnz} entries`);
    return job.own(new Entries(pattern, values));
  }

  static ofCsr(job: Job, csr: Omit<Csr, 'nnz'>): Entries {
    return Entries.of(job, Pattern.ofCsr(job, csr), csr.values);
  }

  get csr(): Csr {
    const { rows, cols, nnz, ptr, idx } = this.pattern.csr;
    return { rows, cols, nnz, ptr, idx, values: this.values };
  }
}
