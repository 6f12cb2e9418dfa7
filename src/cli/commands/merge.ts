import { Command } from 'commander';
import type { SparseArray } from '../../api/arrays.js';
import { DenseArray } from '../../api/arrays.js';
import { fromDense } from '../../api/sparse.js';
import { merge, type MergeOptions } from '../../api/tensors.js';
import { ArgumentError, ShapeError } from '../../core/errors.js';
import { sameList } from '../../core/shape.js';
import { show } from '../../core/show.js';
import type { Labelled } from '../../io/index.js';
import { MERGE_ALGORITHMS, MERGE_OPS } from '../../ops/merge/merge.js';
import {
  addOutputOptions,
  checkPaths,
  type InputFlags,
  inputName,
  type OutputFlags,
  readInput,
  reportOutput,
  writeOutput,
} from '../files.js';
import { deviceOption, dtypeOption, examples, jsonOption, oneOf, threadsOption } from '../options.js';
import { addInputOptions } from '../reading.js';
import { showProgress } from '../terminal.js';

interface Flags extends InputFlags, OutputFlags, Pick<MergeOptions, 'op' | 'algorithm'> {
  readonly output: string;
}

/** Positions are merged by number, so each file must mean the same thing by one. */
function checkAlike(paths: readonly string[], inputs: readonly Labelled[]): void {
  const labelsOf = ({ rowLabels, columnLabels }: Labelled): string => JSON.stringify([rowLabels, columnLabels]);
  const [first, name] = [inputs[0], inputName(paths[0])];
  inputs.forEach((input, k) => {
    const [other, { shape }] = [inputName(paths[k]), input.array];
    if (labelsOf(input) !== labelsOf(first)) {
      throw new ArgumentError(
        `merge: ${other} labels its rows or columns differently from ${name}. Join the tables into one file, and convert that.`,
      );
    }
    if (sameList(shape, first.array.shape)) return;
    throw new ShapeError(
      `merge: ${other} has shape ${show(shape)}, and ${name} has ${show(first.array.shape)}. If the files do not state one, give --shape.`,
    );
  });
}

async function mergeFiles(paths: string[], flags: Flags): Promise<void> {
  checkPaths(command, paths, flags.output, flags);
  const inputs: Labelled[] = [];
  for (const path of paths) inputs.push(await readInput(path, flags));
  checkAlike(paths, inputs);
  showProgress('Merging');
  const arrays = inputs.map(({ array }): SparseArray => (array instanceof DenseArray ? fromDense(array) : array));
  const array = await merge(arrays, { op: flags.op, algorithm: flags.algorithm }).ready();
  await writeOutput(flags.output, { ...inputs[0], array }, flags);
  await reportOutput(flags.output, array, flags);
}

export const command = new Command('merge')
  .description('write the sum, minimum or maximum of arrays of one shape')
  .argument('<files...>', 'the arrays, or - for standard input')
  .requiredOption('-o, --output <file>', 'where the result goes, or - for standard output')
  .option('--op <name>', `how values combine: ${MERGE_OPS.join(', ')} (default: add)`, oneOf(MERGE_OPS))
  .option('--algorithm <name>', `${MERGE_ALGORITHMS.join(', ')}; all give the same result`, oneOf(MERGE_ALGORITHMS))
  .addOption(deviceOption())
  .addOption(dtypeOption())
  .addOption(threadsOption())
  .addOption(jsonOption())
  .addHelpText(
    'after',
    examples('lacuna merge day*.mtx -o week.mtx', 'lacuna merge a.tns b.tns --shape 100,100,24 --op max -o peak.tns'),
  )
  .action(mergeFiles);

addOutputOptions(addInputOptions(command));
