#!/usr/bin/env node
/** The command line. A command is one file in `commands/` that exports `command`, and its name is the file's. */
import { Command, CommanderError } from 'commander';
import { loadModule, modulesIn } from '../bench/folders.js';
import { LacunaError } from '../core/errors.js';
import { environment, isForbidden, requirePackage } from '../core/node.js';
import { FILE_OPTIONS } from '../io/options.js';
import { addProfileOptions } from './profiling.js';
import { clearProgress, printError } from './terminal.js';

const [FAILED, BAD_USAGE] = [1, 2];

async function createProgram(firstWord: string): Promise<Command> {
  const program = new Command('lacuna')
    .description('Sparse matrices and tensors on CPUs and GPUs.')
    .version(requirePackage<{ version: string }>('lacuna/package.json').version)
    .showHelpAfterError('Add --help for usage.')
    .exitOverride()
    .addHelpText('after', '\nEach command has its own help, with examples: lacuna info --help');
  const names = modulesIn('cli/commands');
  // Loading only the command that is asked for keeps start-up short.
  for (const name of names.includes(firstWord) ? [firstWord] : names) {
    const { command } = await loadModule<{ command: Command }>('cli/commands', name);
    program.addCommand(addProfileOptions(command.copyInheritedSettings(program)));
  }
  return program;
}

function flagOf(option: string): string {
  const [name, value = 'true'] = option.split(': ');
  const flag = name.replace(/[A-Z]/g, (capital) => `-${capital.toLowerCase()}`);
  if (value === 'true' || value === 'false') return `--${value === 'true' ? '' : 'no-'}${flag}`;
  return `--${flag} ${value.replace(/['[\] ]/g, '')}`;
}

/** A message's advice, such as `{ format: 'edges' }`, as it is typed here: `--format edges`. */
function withFlags(message: string): string {
  const advice = new RegExp(
    `\\{ ((?:${[...FILE_OPTIONS, 'dtype', 'symmetry', 'pattern'].join('|')})\\b[^}]*) \\}`,
    'g',
  );
  const transposing = (_: string, operand: string): string => `mean --transpose-${operand.toLowerCase()}?`;
  return message.replace(/mean ([AB])\.T\?/, transposing).replace(advice, (_, options: string) =>
    options
      .split(/, (?=\w+: )/)
      .map(flagOf)
      .join(' '),
  );
}

function exitStatusOf(error: unknown): number {
  if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : BAD_USAGE;
  const { name, message, stack } = error instanceof Error ? error : new Error(String(error));
  if (error instanceof LacunaError || isForbidden(error)) printError(`${name}: ${withFlags(message)}`);
  else if (environment('LACUNA_DEBUG')) console.error(stack);
  else printError(`${name}: ${message} (Set LACUNA_DEBUG=1 to see where.)`);
  return FAILED;
}

// A reader such as `head` may leave before we have finished.
process.stdout.on('error', ({ code, message }: NodeJS.ErrnoException) => {
  if (code !== 'EPIPE') printError(`Cannot write to standard output: ${message}`);
  process.exit(code === 'EPIPE' ? undefined : FAILED);
});

try {
  await (await createProgram(process.argv[2])).parseAsync();
} catch (error) {
  process.exitCode = exitStatusOf(error);
} finally {
  clearProgress();
}
