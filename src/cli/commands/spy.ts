import { basename } from 'node:path';
import { Command } from 'commander';
import { printable } from '../../io/origin.js';
import { spy, type SpyPlot } from '../../plot/index.js';
import { LARGEST_SIZE } from '../../plot/spy.js';
import { type InputFlags, inputName, readInput, writeToStandardOutput } from '../files.js';
import { checkFolderOf, deviceOption, examples, jsonOption, threadsOption, wholeNumber } from '../options.js';
import { addInputOptions } from '../reading.js';
import { print, toJson } from '../terminal.js';

interface Flags extends InputFlags {
  readonly output?: string;
  readonly size?: number;
  readonly title?: string;
}

/** Lines of the terminal that the frame, the caption and the next prompt take. */
const MARGIN = 5;

/** The most dots a side that fit the terminal, at two a column and four a line. */
function terminalSize(): number {
  const { columns, rows } = process.stdout;
  return Math.max(Math.min(2 * ((columns || 80) - 2), 4 * ((rows || 40) - MARGIN), LARGEST_SIZE), 16);
}

function summaryOf({ shape, nnz, cell, grid }: SpyPlot): object {
  return { shape, nnz, cell, grid };
}

async function draw(file: string, flags: Flags): Promise<void> {
  const { output, json } = flags;
  if (output !== undefined && output !== '-' && !/\.(png|svg)$/i.test(output)) {
    command.error('error: a spy plot is saved as .png or .svg.');
  }
  if (output === '-' && process.stdout.isTTY) command.error('error: a PNG is binary. Send it to a file or a pipe.');
  checkFolderOf(output);
  const { array } = await readInput(file, flags);
  const size = flags.size ?? (output === undefined ? terminalSize() : undefined);
  const plot = await spy(array, { size, title: flags.title ?? basename(inputName(file)) });

  if (output === undefined) return print(json ? toJson({ ...summaryOf(plot), counts: [...plot.counts] }) : plot.text());
  await (output === '-' ? writeToStandardOutput([plot.png()]) : plot.save(output));
  if (json) print(toJson({ output, ...summaryOf(plot) }), output === '-' ? process.stderr : process.stdout);
  else if (output !== '-') print(`Wrote ${printable(output)}.`);
}

export const command = new Command('spy')
  .description("draw where a matrix's entries are")
  .argument('<file>', 'a matrix, or - for standard input')
  .option('-o, --output <file>', 'a .png or .svg, or - for a PNG on standard output (default: draw in the terminal)')
  .option('--size <pixels>', 'the most pixels, or dots, along a side', wholeNumber(1, LARGEST_SIZE))
  .option('--title <text>', "the title (default: the file's name)")
  .addOption(deviceOption())
  .addOption(threadsOption())
  .addOption(jsonOption())
  .addHelpText('after', examples('lacuna spy bridge.mtx.gz', 'lacuna spy web.npz -o web.png --size 2000 --device cuda'))
  .action(draw);

addInputOptions(command);
