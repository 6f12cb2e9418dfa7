import { basename } from 'node:path';
import { Command, InvalidArgumentError, Option } from 'commander';
import { type AnyArray, type DenseArray, SparseArray } from '../../api/arrays.js';
import { ones } from '../../api/dense.js';
import { matmul } from '../../api/products.js';
import { printable } from '../../io/origin.js';
import { solve, type SolveOptions, type SolveResult, type SolverProgress } from '../../linalg/index.js';
import { workingType } from '../../linalg/operator.js';
import { DIRECT_METHODS, isDirect, ITERATIVE_METHODS, PRECONDITIONERS } from '../../linalg/solve/options.js';
import { checkMatrix } from '../../ops/checks.js';
import { Opener } from '../../api/call.js';
import {
  addInputOptions,
  addOutputOptions,
  checkPaths,
  type InputFlags,
  inputName,
  type OutputFlags,
  readInput,
  reportOutput,
  writeOutput,
} from '../files.js';
import { deviceOption, dtypeOption, examples, jsonOption, threadsOption, wholeNumber } from '../options.js';
import { print, printError, printFacts, showProgress, toJson } from '../terminal.js';

type Settings = Pick<SolveOptions, 'method' | 'preconditioner' | 'rtol' | 'atol' | 'maxIterations' | 'restart'>;

interface Flags extends InputFlags, OutputFlags, Settings {
  readonly output?: string;
  readonly x0?: string;
  readonly plot?: string;
}

/** Milliseconds between showings of the residual. */
const REFRESH = 100;

function tolerance(text: string): number {
  if (text.trim() !== '' && Number(text) >= 0 && Number.isFinite(Number(text))) return Number(text);
  throw new InvalidArgumentError('It must be a number, 0 or more.');
}

/** The bar shows how many of the digits that are needed have been gained. */
function liveResidual(): (progress: SolverProgress) => void {
  let [first, shownAt] = [0, -Infinity];
  return ({ iteration, residual, tolerance }) => {
    first ||= residual;
    if (performance.now() - shownAt < REFRESH) return;
    shownAt = performance.now();
    const gained = Math.log(first / residual) / Math.log(first / tolerance);
    showProgress(`Iteration ${iteration}: residual ${residual.toExponential(2)}`, gained > 0 ? gained : 0);
  };
}

/** Columns of `length` elements. A file may hold one as a row, or as a sparse matrix. */
async function readColumns(
  path: string,
  length: number,
  { device, threads, dtype, decimal }: Flags,
): Promise<DenseArray> {
  const { array } = await readInput(path, { device, threads, dtype, decimal });
  const columns = array instanceof SparseArray ? array.toDense() : array;
  const [rows, cols] = columns.shape;
  return columns.shape.length === 2 && rows === 1 && cols === length ? columns.T : columns;
}

/** A·1, so that the solution is known. */
function defaultRightHandSide(A: AnyArray): DenseArray {
  const { device, dtype: given } = new Opener('solve').array(A);
  const dtype = workingType(device, [given]);
  return matmul(A.astype(dtype), ones([A.shape[1]], { device, dtype }));
}

function describe(result: SolveResult, ofB: number, seconds: number): Record<string, string | number | undefined> {
  const { method, preconditioner, reason, iterations, residual, normalResidual } = result;
  return {
    method: preconditioner ? `${method} with ${preconditioner}` : method,
    outcome: reason,
    iterations: iterations > 0 || !isDirect(method) ? iterations : undefined,
    residual: residual.toExponential(2) + (ofB > 0 ? `, or ${(residual / ofB).toExponential(2)} of ‖b‖` : ''),
    'normal residual': normalResidual?.toExponential(2),
    time: `${seconds.toPrecision(3)} s`,
  };
}

const WAYS_OUT = {
  'max-iterations': 'Raise --max-iterations, or try a --preconditioner.',
  stagnation: 'Rounding may allow no better: loosen --rtol. Or try another --method.',
  breakdown: 'The method does not suit this matrix: try --method gmres or lu, or if it is singular, lsmr.',
  'not-finite': 'The matrix or the right-hand side has a NaN or an infinity, or the iteration overflowed.',
};

async function run(matrixPath: string, rhsPath: string | undefined, flags: Flags): Promise<void> {
  const { output, plot, method, preconditioner, rtol, atol, maxIterations, restart } = flags;
  checkPaths(command, [matrixPath, rhsPath ?? '', flags.x0 ?? ''], output, flags);
  if (plot !== undefined && !/\.(svg|html)$/i.test(plot)) command.error('error: the plot is saved as .svg or .html.');
  const { array: A, columnLabels } = await readInput(matrixPath, flags);
  const [rows, cols] = checkMatrix('solve', new Opener('solve').array(A));
  const b = rhsPath === undefined ? defaultRightHandSide(A) : await readColumns(rhsPath, rows, flags);
  const guess = flags.x0 === undefined ? undefined : await readColumns(flags.x0, cols, flags);
  const x0 =
    guess?.shape[0] === cols && (guess.shape[1] ?? 1) === (b.shape[1] ?? 1)
      ? guess.reshape([cols, ...b.shape.slice(1)])
      : guess;

  showProgress('Solving');
  const start = performance.now();
  const result = await solve(A, b, {
    method,
    preconditioner,
    rtol,
    atol,
    maxIterations,
    restart,
    x0,
    onProgress: liveResidual(),
  });
  const seconds = (performance.now() - start) / 1000;
  const { x, ...facts } = result;

  const stream = output === '-' ? process.stderr : process.stdout;
  if (!flags.json) {
    const ofB = (await b.norm().read()).item();
    printFacts(
      { b: rhsPath === undefined ? 'A times a vector of ones' : undefined, ...describe(result, ofB, seconds) },
      stream,
    );
  }
  if (output !== undefined) {
    await writeOutput(output, { array: x, rowLabels: columnLabels }, flags);
    await reportOutput(output, x, flags, { ...facts, seconds });
  } else if (flags.json) print(toJson({ shape: x.shape, dtype: x.dtype, ...facts, seconds }));
  if (plot !== undefined) {
    const { convergence } = await import('../../plot/index.js');
    await (await convergence({ [result.method]: result }, { title: basename(inputName(matrixPath)) })).save(plot);
    if (!flags.json) print(`Wrote ${printable(plot)}.`, stream);
  }
  if (result.reason === 'converged') return;
  printError(`solve: the residual did not meet the tolerance (${result.reason}). ${WAYS_OUT[result.reason]}`);
  process.exitCode = 1;
}

export const command = new Command('solve')
  .description('solve A·x = b, or least squares if A is not square')
  .argument('<A>', 'the matrix, or - for standard input')
  .argument('[b]', 'the right-hand side, of one column or several (default: A times a vector of ones)')
  .option('-o, --output <file>', 'where x goes, or - for standard output; it is written even if it has not converged')
  .addOption(new Option('--method <name>', 'how to solve').choices(['auto', ...DIRECT_METHODS, ...ITERATIVE_METHODS]))
  .addOption(new Option('--preconditioner <name>', 'for an iterative method').choices(PRECONDITIONERS))
  .option('--rtol <number>', 'the residual to reach, as a share of ‖b‖ (default: 1e-8, or 1e-5 in f32)', tolerance)
  .option('--atol <number>', 'a residual that is small enough whatever b is (default: 0)', tolerance)
  .option('--max-iterations <n>', 'when to give up (default: ten an unknown)', wholeNumber(0))
  .option('--restart <n>', "GMRES's iterations between restarts (default: 30)", wholeNumber(1))
  .option('--x0 <file>', 'where an iterative method starts (default: zero)')
  .option('--plot <file>', 'draw the residual at each iteration, as .svg or .html')
  .addOption(deviceOption())
  .addOption(dtypeOption())
  .addOption(threadsOption())
  .addOption(jsonOption())
  .addHelpText(
    'after',
    examples(
      'lacuna solve A.mtx b.npy -o x.npy',
      'lacuna solve A.mtx b.mtx -o x.mtx --method cg --preconditioner amg --plot residuals.svg --device cuda',
    ),
  )
  .action(run);

addOutputOptions(addInputOptions(command));
