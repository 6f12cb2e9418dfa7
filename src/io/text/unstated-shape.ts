/** For formats with no size line. Their shape comes from the caller, a comment `# shape: 3 4`, or the largest index. */
import { LimitError } from '../../core/errors.js';
import { MAX_AXIS } from '../../core/limits.js';
import type { Shape } from '../../core/shape.js';
import { show } from '../../core/show.js';
import { offering } from '../choices.js';
import type { Origin } from '../origin.js';
import type { Scanner } from './scanner.js';

/** How many of the comments that start a file are looked at. */
export const MOST_COMMENTS = 10_000;

const SHAPE_COMMENT = /^# shape: (\d+(?: \d+){0,40})[\s,;]*$/;

/** Starts a `.tns` file, which by its content alone could be any table. */
export const TENSOR_COMMENT = '# tns: indices count from 1';

export function shapeComment(shape: Shape): string {
  return `# shape: ${shape.join(' ')}\n`;
}

/** The shape that the caller gave, or else that one of a file's first comments does. */
export function statedShape(origin: Origin, comments: readonly string[]): Shape | undefined {
  const sizes = comments.map((line) => SHAPE_COMMENT.exec(line)?.[1]).findLast(Boolean);
  return origin.settings.shape ?? (sizes ? origin.checkShape(sizes.split(' ').map(Number)) : undefined);
}

/** Moves to the first line that is not empty or a comment, and returns the first of the comments. */
export async function readComments(text: Scanner): Promise<string[]> {
  const comments: string[] = [];
  for (; (await text.more()) && !text.hasField(); text.skipLine()) {
    if (comments.length < MOST_COMMENTS) comments.push(text.restOfLine());
  }
  return comments;
}

/** The least and the greatest index seen along an axis, and the lines they were on. */
export class IndexRange {
  least = Infinity;
  greatest = -1;
  private leastLine = 0;
  private greatestLine = 0;

  constructor(
    private readonly origin: Origin,
    /** Ends a message about an id that is no index, where ids can be relabelled. */
    readonly hint = '',
  ) {}

  see(index: number, line: number): number {
    if (index > this.greatest) {
      if (index > MAX_AXIS) this.refuseHuge(index, line);
      this.greatest = index;
      this.greatestLine = line;
    }
    if (index < this.least) {
      this.least = index;
      this.leastLine = line;
    }
    return index;
  }

  /** Renumbers `indices` from 0, and returns the length of the axis. */
  settle(indices: Int32Array, base: number, stated: number | undefined): number {
    const { origin, least, greatest } = this;
    if (least < base) throw origin.error(`index ${least} is out of range: indexBase is ${base}.`, this.leastLine);
    const needed = Math.max(greatest + 1 - base, 0);
    if (needed > MAX_AXIS) this.refuseHuge(greatest, this.greatestLine);
    if (stated !== undefined && needed > stated) {
      const problem = `index ${greatest} is out of range for an axis of length ${stated}, counted from ${base}.`;
      throw origin.error(problem, this.greatestLine);
    }
    if (base !== 0) for (let k = 0; k < indices.length; k++) indices[k] -= base;
    return stated ?? needed;
  }

  private refuseHuge(index: number, line: number): never {
    const problem = `index ${index} is too large: an axis is under 2³¹ long.${this.hint}`;
    throw offering(new LimitError(this.origin.describe(problem, line)), this.hint ? [{ relabel: true }] : []);
  }
}

export function checkRank(origin: Origin, shape: Shape | undefined, rank: number): void {
  if (shape && shape.length !== rank)
    throw origin.error(`its entries have ${rank} indices, but the shape is ${show(shape)}.`);
}

/** Files that count from 1 by custom are taken to count from 0 if they hold a 0. */
export function baseOf(origin: Origin, ranges: readonly IndexRange[]): number {
  return origin.settings.indexBase ?? (ranges.some((range) => range.least === 0) ? 0 : 1);
}
