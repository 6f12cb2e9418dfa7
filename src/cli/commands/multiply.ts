import { Command } from 'commander';
import { matmul } from '../../api/products.js';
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
import { alignedTo, transposed } from '../labels.js';
import { deviceOption, dtypeOption, examples, jsonOption, threadsOption } from '../options.js';
import { addInputOptions } from '../reading.js';
import { showProgress } from '../terminal.js';

interface Flags extends InputFlags, OutputFlags {
  readonly output: string;
  readonly transposeA?: boolean;
  readonly transposeB?: boolean;
}

async function multiply(left: string, right: string, flags: Flags): Promise<void> {
  checkPaths(command, [left, right], flags.output, flags);
  const first = await readInput(left, flags);
  const second = right === left ? first : await readInput(right, flags);
  const a = flags.transposeA ? transposed(first) : first;
  const b = alignedTo(a.columnLabels, flags.transposeB ? transposed(second) : second, `multiply: ${inputName(right)}`);
  showProgress('Multiplying');
  const array = await matmul(a.array, b.array).ready();
  const labels = array.shape.length === 2 && { rowLabels: a.rowLabels, columnLabels: b.columnLabels };
  await writeOutput(flags.output, { array, ...labels }, flags);
  await reportOutput(flags.output, array, flags);
}

export const command = new Command('multiply')
  .description('write the matrix product of two arrays, sparse or dense')
  .argument('<a>', 'the left operand, or - for standard input')
  .argument('<b>', 'the right operand, likewise')
  .requiredOption('-o, --output <file>', 'where the product goes, or - for standard output')
  .option('--transpose-a', 'transpose the left operand')
  .option('--transpose-b', 'transpose the right operand')
  .addOption(deviceOption())
  .addOption(dtypeOption())
  .addOption(threadsOption())
  .addOption(jsonOption())
  .addHelpText(
    'after',
    examples(
      'lacuna multiply A.mtx x.npy -o y.npy',
      'lacuna multiply A.npz A.npz --transpose-a -o gram.npz --device cuda',
    ),
  )
  .action(multiply);

addOutputOptions(addInputOptions(command));
