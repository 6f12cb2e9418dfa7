import { basename } from 'node:path';
import { Command, InvalidArgumentError, Option } from 'commander';
import type { AnyArray, DenseArray } from '../../api/arrays.js';
import { Opener } from '../../api/call.js';
import { ones } from '../../api/dense.js';
import { matmul } from '../../api/products.js';
import { ShapeError } from '../../core/errors.js';
import { sameList } from '../../core/shape.js';
import { show } from '../../core/show.js';
import type { Labelled } from '../../io/index.js';
import { printable } from '../../io/origin.js';
import {
  type LinearOperator,
  solve,
  type SolveOptions,
  type SolveResult,
  type SolverProgress,
} from '../../linalg/index.js';
import { KRYLOV_NAMES } from '../../ops/krylov/methods.js';
import { workingType } from '../../ops/krylov/operator.js';
import { DIRECT_METHODS, isDirect, PRECONDITIONERS } from '../../ops/solve/request.js';
import type { Range, World } from '../../mpi/index.js';
import { checkMatrix } from '../../ops/checks.js';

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
import { asRank, deviceOfRank, type MpiFlags, mpiOption } from '../mpi.js';
import {
  checkFolderOf,
  deviceFrom,
  deviceOption,
  dtypeOption,
  examples,
  jsonOption,
  threadsOption,
  wholeNumber,
} from '../options.js';
import { addInputOptions } from '../reading.js';
import { print, printError, printFacts, showProgress, toJson } from '../terminal.js';

type Settings = Pick<SolveOptions, 'method' | 'preconditioner' | 'rtol' | 'atol' | 'maxIterations' | 'restart'>;

interface Flags extends InputFlags, OutputFlags, MpiFlags, Settings {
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

/** One axis of the matrix. */
interface Axis {
  readonly length: number;
  readonly labels?: Labelled['rowLabels'];
}

/** Columns that lie along `axis`. A file may hold one as a row, or as a sparse matrix. */
async function readColumns(path: string, axis: Axis, flags: Flags): Promise<DenseArray> {
  const given = await readInput(path, flags, 'dense');
  const isRow = sameList(given.array.shape, [1, axis.length]) && axis.length !== 1;
  return alignedTo(axis.labels, isRow ? transposed(given) : given, `solve: ${inputName(path)}`).array as DenseArray;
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

/** The system as this process holds it: the whole, or one rank's rows. */
interface System {
  readonly A: AnyArray | LinearOperator;
  readonly b: DenseArray;
  readonly x0?: DenseArray;
  readonly normOfB: number;
  readonly labels?: Labelled['columnLabels'];
  /** Whether this process speaks for the job. */
  readonly reports: boolean;
  /** All of x, in the process that reports. */
  whole(x: DenseArray): DenseArray | undefined;
}

async function readGuess(axis: Axis, b: DenseArray, flags: Flags): Promise<DenseArray | undefined> {
  const cols = axis.length;
  const guess = flags.x0 === undefined ? undefined : await readColumns(flags.x0, axis, flags);
  const fits = guess?.shape[0] === cols && (guess.shape[1] ?? 1) === (b.shape[1] ?? 1);
  return fits ? guess.reshape([cols, ...b.shape.slice(1)]) : guess;
}

async function readSystem(matrixPath: string, rhsPath: string | undefined, flags: Flags): Promise<System> {
  const { array: A, rowLabels, columnLabels: labels } = await readInput(matrixPath, flags);
  const [rows, cols] = checkMatrix('solve', new Opener('solve').array(A));
  const b =
    rhsPath === undefined
      ? defaultRightHandSide(A)
      : await readColumns(rhsPath, { length: rows, labels: rowLabels }, flags);
  const normOfB = (await b.norm().read()).item();
  return {
    A,
    b,
    x0: await readGuess({ length: cols, labels }, b, flags),
    normOfB,
    labels,
    reports: true,
    whole: (x) => x,
  };
}

/** Each rank reads its share of the matrix. It reads all of a vector, and keeps its own rows. */
async function readShare(world: World, matrixPath: string, rhsPath: string | undefined, given: Flags): Promise<System> {
  const { gather, norm, read } = await import('../../mpi/index.js');
  const flags = { ...given, device: deviceOfRank(world, given.device) };
  const device = await deviceFrom(flags);
  const A = await read(matrixPath, { device, dtype: flags.dtype });
  const [rows, cols] = A.shape;
  const own = (name: string, columns: DenseArray, length: number, range: Range): DenseArray => {
    if (columns.shape[0] === length) return columns.slice(range);
    throw new ShapeError(
      `solve: A has shape ${show(A.shape)}, so ${name} must have ${length} rows, not ${columns.shape[0]}.`,
    );
  };
  const b =
    rhsPath === undefined
      ? A.matmul(ones([A.partition.shape[1]], { device, dtype: workingType(device, [A.dtype]) }))
      : own('b', await readColumns(rhsPath, { length: rows }, flags), rows, A.rows);
  const guess = await readGuess({ length: cols }, b, flags);
  const x0 = guess && own('x0', guess, cols, A.cols);
  return { A, b, x0, normOfB: norm(b), reports: world.rank === 0, whole: (x) => gather(x, { to: 0 }) };
}

async function run(matrixPath: string, rhsPath: string | undefined, flags: Flags): Promise<void> {
  const { output, plot, mpi } = flags;
  checkPaths(command, [matrixPath, rhsPath ?? '', flags.x0 ?? ''], output, flags);
  if (plot !== undefined && !/\.(svg|html)$/i.test(plot)) command.error('error: the plot is saved as .svg or .html.');
  checkFolderOf(plot);
  const title = basename(inputName(matrixPath));
  if (!mpi) return solveAndReport(await readSystem(matrixPath, rhsPath, flags), title, rhsPath === undefined, flags);
  if ([matrixPath, rhsPath, flags.x0].includes('-')) command.error('error: the ranks cannot share standard input.');
  return asRank(async (world) =>
    solveAndReport(await readShare(world, matrixPath, rhsPath, flags), title, rhsPath === undefined, flags),
  );
}

async function solveAndReport(system: System, title: string, isDefaultB: boolean, flags: Flags): Promise<void> {
  const { output, plot, method, preconditioner, rtol, atol, maxIterations, restart } = flags;
  const { A, b, x0, normOfB, reports } = system;
  if (reports) showProgress('Solving');
  const start = performance.now();
  const result = await solve(A, b, {
    method,
    preconditioner,
    rtol,
    atol,
    maxIterations,
    restart,
    x0,
    onProgress: reports && !isDirect(method ?? 'auto') ? liveResidual() : undefined,
  });
  const seconds = (performance.now() - start) / 1000;
  const { x: part, ...facts } = result;
  const x = output === undefined ? undefined : system.whole(part);
  if (!reports) return;

  const stream = output === '-' ? process.stderr : process.stdout;
  if (!flags.json) {
    printFacts(
      { b: isDefaultB ? 'A times a vector of ones' : undefined, ...describe(result, normOfB, seconds) },
      stream,
    );
  }
  if (output !== undefined && x) {
    await writeOutput(output, { array: x, rowLabels: system.labels }, flags);
    await reportOutput(output, x, flags, { ...facts, seconds });
  } else if (flags.json)
    print(toJson({ shape: [A.shape[1], ...part.shape.slice(1)], dtype: part.dtype, ...facts, seconds }));
  if (plot !== undefined) {
    const { convergence } = await import('../../plot/index.js');
    await (await convergence({ [result.method]: result }, { title })).save(plot);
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
  .addOption(new Option('--method <name>', 'how to solve').choices(['auto', ...DIRECT_METHODS, ...KRYLOV_NAMES]))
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
  .addOption(mpiOption('format', 'member', 'shape', 'indexBase', 'relabel', 'duplicates', 'columns'))
  .addOption(jsonOption())
  .addHelpText(
    'after',
    examples(
      'lacuna solve A.mtx b.npy -o x.npy',
      'lacuna solve A.mtx b.mtx -o x.mtx --method cg --preconditioner amg --plot residuals.svg --device cuda',
      'mpirun -n 4 lacuna solve A.mtx b.npy -o x.npy --mpi --method cg --preconditioner ichol',
    ),
  )
  .action(run);

addOutputOptions(addInputOptions(command));
