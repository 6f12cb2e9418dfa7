/** Reading and writing the arrays that a command names. `-` is standard input or output. */
import { once } from 'node:events';
import { type Command, Option } from 'commander';
import { type AnyArray, SparseArray } from '../api/arrays.js';
import { isComplex } from '../core/dtype.js';
import { type Format, formatOfName, isPlainText } from '../io/format-names.js';
import { SYMMETRIES } from '../io/formats/symmetry.js';
import { type Labelled, type ReadOptions, write, type WriteOptions } from '../io/index.js';
import { printable } from '../io/origin.js';
import { readFor } from '../io/read.js';
import { encodeChunks, formatFor } from '../io/write.js';
import { optionsOf } from '../io/writers/options.js';
import { checkFolderOf, type CommonFlags, deviceFrom } from './options.js';
import { formatName, type Reading } from './reading.js';
import { clearProgress, print, showProgress, toJson } from './terminal.js';

export interface InputFlags extends CommonFlags {
  readonly reading: Reading;
}

export interface OutputFlags extends CommonFlags, Pick<WriteOptions, 'compress' | 'symmetry' | 'pattern'> {
  readonly to?: Format;
}

/** Adds the flags that say how to write an array. */
export function addOutputOptions(command: Command): Command {
  return command
    .optionsGroup('Writing:')
    .option('--to <format>', "the output's format (default: by its name, or mtx for -)", formatName)
    .option('--compress', 'deflate an .npz, or gzip any other format')
    .addOption(new Option('--symmetry <kind>', 'write one triangle of a Matrix Market file').choices(SYMMETRIES))
    .option('--pattern', 'write positions and no values');
}

export function inputName(path: string): string {
  return path === '-' ? 'standard input' : path;
}

/** An array and its labels, on the device and in the dtype that the flags name. */
export async function readInput(path: string, flags: InputFlags, kind?: 'dense'): Promise<Labelled> {
  const device = await deviceFrom(flags);
  const label = `Reading ${inputName(path)}`;
  const options: ReadOptions = {
    dtype: flags.dtype,
    device: await deviceFrom({ threads: flags.threads }),
    name: path === '-' ? inputName(path) : undefined,
    onProgress: ({ bytesRead, totalBytes }) => showProgress(label, totalBytes && bytesRead / totalBytes),
  };
  const labelled = await flags.reading.read(path, kind === 'dense', (given, purpose) =>
    readFor('read', [path === '-' ? process.stdin : path, { ...given, ...options }], purpose),
  );
  clearProgress();
  const { array } = labelled;
  // Text gives f64, which the user did not ask for and this device cannot hold.
  const narrows = !flags.dtype && !device.capabilities.f64 && (array.dtype === 'f64' || array.dtype === 'c128');
  const fitting = narrows ? array.astype(isComplex(array.dtype) ? 'c64' : 'f32') : array;
  return { ...labelled, array: await fitting.to(device).ready() };
}

/** Refuses, before any work, paths that cannot be used as they are given. */
export function checkPaths(
  command: Command,
  inputs: readonly string[],
  output?: string,
  flags: OutputFlags = {},
): void {
  if (inputs.filter((path) => path === '-').length > 1) command.error('error: standard input can be read only once.');
  command.opts<InputFlags>().reading.expect(inputs);
  if (output === undefined) return;
  if (output !== '-' && !flags.to && !formatOfName(output) && !isPlainText(output)) {
    command.error(
      `error: the name ${printable(output)} does not say which format. End it in .mtx or .npz, or add --to.`,
    );
  }
  if (output === '-' && process.stdout.isTTY && (flags.compress || flags.to === 'npz' || flags.to === 'npy')) {
    command.error('error: this output is binary. Send it to a file or a pipe.');
  }
  checkFolderOf(output);
}

export async function writeToStandardOutput(chunks: Iterable<Uint8Array>): Promise<void> {
  clearProgress();
  for (const chunk of chunks) if (!process.stdout.write(chunk)) await once(process.stdout, 'drain');
}

/** Labels go with the array where its format has a place for them. */
export async function writeOutput(path: string, { array, ...labels }: Labelled, flags: OutputFlags): Promise<void> {
  const { to, compress, symmetry, pattern } = flags;
  const isDense = !(array instanceof SparseArray);
  const format = to ?? (path === '-' ? 'mtx' : formatFor(path, isDense));
  const given = Object.entries(labels).filter(([, list]) => list);
  const kept = given.filter(([option]) => optionsOf(format, isDense).includes(option));
  if (kept.length < given.length)
    print(`Labels are left out, as ${format} has no place for them. A .csv keeps them.`, process.stderr);
  const options = { ...Object.fromEntries(kept), format, compress, symmetry, pattern };
  if (path === '-') return writeToStandardOutput(encodeChunks('write', [await array.read(), options]));
  showProgress(`Writing ${path}`);
  await write(path, array, options).finally(clearProgress);
}

/** Says what was written, with any further `facts` for `--json`. It keeps out of the way of an array on standard output. */
export async function reportOutput(
  path: string,
  array: AnyArray,
  flags: CommonFlags,
  facts: object = {},
): Promise<void> {
  const { shape, dtype } = await array.ready();
  const nnz = array instanceof SparseArray ? array.nnz : undefined;
  if (flags.json) {
    return print(toJson({ output: path, shape, nnz, dtype, ...facts }), path === '-' ? process.stderr : process.stdout);
  }
  const content = nnz === undefined ? 'dense' : `${nnz.toLocaleString('en-US')} entries`;
  if (path !== '-') print(`Wrote ${printable(path)}: ${shape.join(' × ') || 'one value'}, ${dtype}, ${content}.`);
}
