/** The flags that say how to understand a file, and which of a command's inputs each is for. */
import { type Command, InvalidArgumentError } from 'commander';
import { ArgumentError, LacunaError } from '../core/errors.js';
import { checkFormat, type Format, FORMATS } from '../io/format-names.js';
import type { FileOption, ParseOptions, Purpose } from '../io/options.js';
import { printable } from '../io/origin.js';
import { oneOf, wholeNumber } from './options.js';

type FileFlags = Pick<ParseOptions, FileOption>;

/** Flags are for every input that has a use for them, or after `--for`, for one. A flag that none uses is refused. */
export class Reading {
  private readonly shared: FileFlags = {};
  private readonly byPath = new Map<string, FileFlags>();
  private current = this.shared;
  private inputs: Set<string> | undefined;
  private readonly finished = new Set<string>();
  private readonly used = new Set<string>();

  constructor(private readonly command: Command) {}

  turnTo(path: string): string {
    this.byPath.set(path, (this.current = this.byPath.get(path) ?? {}));
    return path;
  }

  note(option: FileOption): void {
    this.current[option] = this.command.getOptionValue(option);
  }

  expect(paths: readonly string[]): Set<string> {
    const stray = [...this.byPath.keys()].find((path) => !paths.includes(path));
    if (stray !== undefined) this.command.error(`error: --for ${printable(stray)} names none of the inputs.`);
    return (this.inputs = new Set(paths.filter(Boolean)));
  }

  /** Vectors share only the flags for spelling: the rest describe the matrix. */
  async read<T>(path: string, isVector: boolean, load: (flags: FileFlags, purpose: Purpose) => Promise<T>): Promise<T> {
    const inputs = this.inputs ?? this.expect([path]);
    const { decimal, missing, encoding } = this.shared;
    const [offered, own] = [isVector ? { decimal, missing, encoding } : this.shared, this.byPath.get(path) ?? {}];
    const used = new Set(Object.keys(offered).filter((option) => !(option in own)));
    const onUnused = (option: FileOption): void => {
      if (!(option in own)) used.delete(option);
      else throw new ArgumentError(printable(`{ ${option} } has no effect on ${path}. Leave it out.`));
    };
    const purpose: Purpose = {
      ...(isVector && { kind: 'dense', expectsRows: true }),
      ...(inputs.size > 1 && { onUnused }),
    };
    const result = await load({ ...offered, ...own }, purpose).catch((error: unknown) => {
      if (error instanceof LacunaError && inputs.size > 1 && /\{ \w+[: ]/.test(error.message))
        error.message += printable(` Put --for ${path} first.`);
      throw error;
    });
    for (const option of used) this.used.add(option);
    const idle = Object.keys(this.shared).find((option) => !this.used.has(option));
    if (this.finished.add(path).size < inputs.size || idle === undefined) return result;
    throw new ArgumentError(`{ ${idle} } has no effect on any of the inputs. Leave it out.`);
  }
}

export function formatName(text: string): Format {
  try {
    return checkFormat('format', text);
  } catch {
    throw new InvalidArgumentError(`Choose from ${FORMATS.join(', ')}.`);
  }
}

function anyNumber(text: string): number {
  if (/^nan$/i.test(text) || (text.trim() !== '' && !Number.isNaN(Number(text)))) return Number(text);
  throw new InvalidArgumentError('It must be a number, or nan.');
}

const DELIMITERS = { comma: ',', semicolon: ';', tab: '\t', bar: '|', space: ' ', colons: '::' } as const;

function delimiter(text: string): string {
  const names = Object.keys(DELIMITERS) as (keyof typeof DELIMITERS)[];
  return Object.values(DELIMITERS).find((mark) => mark === text) ?? DELIMITERS[oneOf(names)(text)];
}

const columnList = (text: string): (string | number)[] =>
  text.split(',').map((column) => (/^\d+$/.test(column) ? Number(column) : column));

/** Adds the flags that say how to understand a file. Call it after the command's own. */
export function addInputOptions(command: Command): Command {
  const own = command.options.length;
  command
    .optionsGroup('Reading:')
    .option('--format <name>', "the input's format, if its content and name do not tell", formatName)
    .option('--member <name>', 'which file of an archive, or array of an .npz, HDF5 or .mat file')
    .option('--encoding <name>', 'of text that is not UTF-8, such as windows-1252')
    .option('--shape <sizes>', 'the shape, as 100,200, for formats that do not record one', (text) =>
      text.split(/[,x]/).map(wholeNumber(0)),
    )
    .option('--index-base <0|1>', 'the first index in those formats', wholeNumber(0, 1))
    .option('--relabel', "number an edge list's ids 0, 1, 2… and keep them as labels")
    .option('--duplicates <rule>', 'sum, last or error', oneOf(['sum', 'last', 'error']))
    .option('--columns <list>', "a table's row, column and value columns, by name or from 0", columnList)
    .option('--header', "a table's first row names its columns")
    .option('--no-header', 'it does not')
    .option('--delimiter <name>', Object.keys(DELIMITERS).join(', '), delimiter)
    .option('--decimal <mark>', "a table's decimal mark: . or ,", oneOf(['.', ',']))
    .option('--missing <number>', "the value of a table's empty cells", anyNumber)
    .option('--comments', "a table's lines that start with # or % are comments")
    .option('--no-comments', 'they are rows')
    .option('--totals <rule>', "skip or keep a table's rows and columns of totals", oneOf(['skip', 'keep']))
    .option('--gene-labels <kind>', "a 10x file's id or name", oneOf(['id', 'name']));
  const reading = new Reading(command);
  for (const option of command.options.slice(own)) {
    command.on(`option:${option.name()}`, () => reading.note(option.attributeName() as FileOption));
  }
  return command
    .option('--for <file>', 'the reading flags after this are for this input alone', (path) => reading.turnTo(path))
    .setOptionValue('reading', reading);
}
