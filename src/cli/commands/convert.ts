import { Command } from 'commander';
import {
  addOutputOptions,
  checkPaths,
  type InputFlags,
  type OutputFlags,
  readInput,
  reportOutput,
  writeOutput,
} from '../files.js';
import { dtypeOption, examples, jsonOption, threadsOption } from '../options.js';
import { addInputOptions } from '../reading.js';

async function convert(input: string, output: string, flags: InputFlags & OutputFlags): Promise<void> {
  checkPaths(command, [input], output, flags);
  const labelled = await readInput(input, flags);
  await writeOutput(output, labelled, flags);
  await reportOutput(output, labelled.array, flags);
}

export const command = new Command('convert')
  .description('rewrite an array in another format')
  .argument('<in>', 'a file or a 10x folder, or - for standard input')
  .argument('<out>', 'a file, whose name gives the format, or - for standard output')
  .addOption(dtypeOption())
  .addOption(threadsOption())
  .addOption(jsonOption())
  .addHelpText(
    'after',
    examples(
      'lacuna convert bridge.mtx.gz bridge.npz',
      'lacuna convert friends.csv friends.mtx --relabel --columns from,to',
      'cat counts.npz | lacuna convert - - --to tsv | head',
    ),
  )
  .action(convert);

addOutputOptions(addInputOptions(command));
