import { bytesOf, type ElementType, type HostArray, hostArray, newMemory } from '../core/dtype.js';
import { ArgumentError, DTypeError, FormatError, LimitError, OutOfMemoryError } from '../core/errors.js';
import { MAX_AXIS, MAX_RANK } from '../core/limits.js';
import { nodeModule, totalMemory } from '../core/node.js';
import type { Shape } from '../core/shape.js';
import { show, showBytes } from '../core/show.js';
import { type Choices, either, offering, spell } from './choices.js';
import { DEFAULT_LIMITS, FILE_OPTIONS, type FileOption, type Findings, type Limits, type Settings } from './options.js';

/** Allocations below this are not worth a question to the operating system. */
const LARGE_ALLOCATION = 2 ** 28;

/** From here on, the CPU's own memory is quicker to fill. */
const HUGE_PAGES = 2 ** 22;

/** Text from a file or its name, with nothing left in it that a terminal would obey. */
export function printable(text: string): string {
  return text.replace(/[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu, '\ufffd');
}

export function showCount(count: number): string {
  return count.toLocaleString('en-US');
}

/** The file that is being read: it names the file in errors, and holds it to the caller's limits. */
export class Origin {
  constructor(
    readonly name: string,
    readonly settings: Settings,
  ) {}

  /** A file inside this one. */
  member(name: string): Origin {
    return new Origin(`${this.name}/${name}`, this.settings);
  }

  /** The same file, to be read with other settings. */
  with(settings: Partial<Settings>): Origin {
    return new Origin(this.name, { ...this.settings, ...settings });
  }

  /** For scratch space and lists that are not the array's entries. */
  withoutLimits(): Origin {
    return this.with({ limits: DEFAULT_LIMITS });
  }

  /** `problem`, after the file and line that it is in. */
  describe(problem: string, line?: number): string {
    return printable(`${this.name}${line === undefined ? '' : `, line ${line}`}: ${problem}`);
  }

  error(problem: string, line?: number, cause?: unknown): FormatError {
    return new FormatError(this.describe(problem, line), { line, ...(cause !== undefined && { cause }) });
  }

  /** An error that asks the caller to choose. */
  doubt(problem: string, choices: Choices, line?: number): FormatError {
    return offering(this.error(`${problem}. Pass ${either(choices.map(spell))}.`, line), choices);
  }

  found(finding: Omit<Findings, 'name'>): void {
    this.settings.onFinding?.({ ...finding, name: this.name });
  }

  undecodable(line: number, more = ''): FormatError {
    const { encoding = 'UTF-8' } = this.settings;
    const choices = [{ encoding: 'windows-1252' }, { encoding: 'utf-16le' }];
    const problem = `it is not text in ${encoding}${more}. Name its encoding, as in ${either(choices.map(spell))}.`;
    return offering(this.error(problem, line), more ? [] : choices);
  }

  /** Refuses an integer that no double equals, unless the caller chose a dtype to round it to. */
  allowRounding(integer: string, line?: number): void {
    if (this.settings.dtype) return;
    const problem = `no dtype holds ${integer.slice(0, 40)} exactly. To round it, pass { dtype: 'f64' }.`;
    throw offering(new DTypeError(this.describe(problem, line)), [{ dtype: 'f64' }]);
  }

  /** Refuses `option`, if it was given, since it would have no effect on `what` this file is. */
  refuse(option: FileOption, what: string): void {
    const { [option]: given, onUnused } = this.settings;
    if (given === undefined) return;
    if (!onUnused)
      throw new ArgumentError(this.describe(`it is ${what}, so { ${option} } has no effect. Leave it out.`));
    onUnused(option);
  }

  /** Refuses every option for files but those `used`. */
  takes(what: string, used: readonly FileOption[]): void {
    this.found({ what });
    for (const option of FILE_OPTIONS) if (option !== 'format' && !used.includes(option)) this.refuse(option, what);
  }

  checkLimit(limit: keyof Limits, amount: number, line?: number): void {
    const most = this.settings.limits[limit];
    if (amount <= most) return;
    const unit = { maxBytes: 'bytes', maxEntries: 'entries', maxLineBytes: 'bytes in a line' }[limit];
    const problem = `${showCount(amount)} ${unit} are more than limits.${limit} allows (${showCount(most)}).`;
    throw new LimitError(this.describe(problem, line));
  }

  checkShape(shape: Shape, line?: number): Shape {
    if (!shape.every((size) => Number.isInteger(size) && size >= 0)) {
      throw this.error(`${show(shape)} is not a shape.`, line);
    }
    if (shape.length <= MAX_RANK && shape.every((size) => size <= MAX_AXIS)) return shape;
    const problem = `shape ${show(shape)} is too large: an array has at most ${MAX_RANK} axes, each under 2³¹ long.`;
    throw new LimitError(this.describe(problem, line));
  }

  /** Zeros, unless the caller will write every element that it uses. */
  allocate<T extends ElementType>(type: T, length: number, isCleared = true): HostArray<T> {
    const bytes = length * bytesOf(type);
    try {
      if (bytes < LARGE_ALLOCATION || bytes < (totalMemory() ?? Infinity))
        return (
          (bytes >= HUGE_PAGES && this.settings.cpu?.blank?.(type, length, isCleared)) ||
          hostArray(type, length, newMemory(bytes, isCleared))
        );
    } catch (error) {
      if (!(error instanceof RangeError)) throw error;
    }
    const free = totalMemory() ? nodeModule('os').freemem() : 0;
    const problem = `there is no room for a block of ${showBytes(bytes)}${free ? `; ${showBytes(free)} is free` : ''}.`;
    throw new OutOfMemoryError(this.describe(problem), bytes, free);
  }
}
