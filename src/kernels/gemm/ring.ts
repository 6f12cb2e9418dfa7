/** Slices of A and B pass through a ring of stages in shared memory: some are on their way in while one is multiplied. */
import {
  awaitCopies,
  commitCopies,
  constant,
  type Expr,
  forRange,
  variable,
  type Workgroup,
} from '../../compiler/language.js';
import { sequence } from '../../core/shape.js';

export interface Ring {
  /** The depth of a slice. */
  readonly depth: number;
  readonly stages: number;
  /** Products that may still be running when the next starts. Each holds a stage. */
  readonly overlap?: number;
}

/**
 * Walks down a product's depth. `copy` starts to bring in the slice at `from`, which may lie past the end. `multiply` is
 * given a stage that is full, and calls `refill` once its own work is under way.
 */
export function forSlices(
  group: Workgroup,
  end: Expr,
  { depth, stages, overlap = 0 }: Ring,
  copy: (from: Expr, stage: Expr) => void,
  multiply: (stage: Expr, refill: () => void) => void,
): void {
  const fill = (from: Expr, stage: Expr): void => {
    copy(from, stage);
    commitCopies();
  };
  const ahead = stages - 1 - overlap;
  for (const slice of sequence(ahead)) fill(constant('i32', slice * depth), constant('i32', slice));
  const [current, incoming] = [variable(0), variable(ahead)];
  const turn = (from: Expr): void => {
    awaitCopies(ahead - 1);
    group.barrier();
    multiply(current.get(), () => fill(from.add(ahead * depth), incoming.get()));
    for (const stage of [current, incoming]) stage.set(stage.eq(stages - 1).select(0, stage.add(1)));
  };
  forRange(0, end, turn, depth);
  awaitCopies(0);
}
