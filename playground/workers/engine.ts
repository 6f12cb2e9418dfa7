/** The worker that holds the matrix, and does all the arithmetic. */
import { type Survey, survey } from '../../src/cli/survey.js';
import { LimitError, ShapeError, type SparseArray } from '../../src/index.js';
import { countRowLengths } from '../../src/plot/row-lengths.js';
import { serve, type Task } from '../rpc.js';
import { listDevices } from './devices.js';
import { type FileSource, type Notice, readFile, type Reading } from './files.js';
import type { Pattern } from './painter.js';
import { type Lap, race, type RaceRequest } from './race.js';
import { type Sample, SAMPLES } from './samples.js';
import { solveRandom, type SolveRequest } from './solve.js';

export type Source = FileSource | { readonly sample: Sample; readonly rows: number };

export interface Loaded {
  readonly survey: Survey;
  /** How many rows have each length, shortest first. */
  readonly lengths: readonly { readonly length: number; readonly rows: number }[];
  readonly pattern: Pattern;
  readonly reading?: Reading;
}

/** A matrix may be far larger and still be drawn, but a product needs dense vectors, and a solver dozens of them. */
const LONGEST_VECTOR = 2 ** 23;

let matrix: SparseArray | undefined;

/** If it throws or gives a notice, the matrix before stays. */
async function load(source: Source, { signal }: Task): Promise<Loaded | { notice: Notice }> {
  const found: { A: SparseArray; reading?: Reading } | { notice: Notice } =
    'file' in source ? await readFile(source, signal) : { A: SAMPLES[source.sample](source.rows) };
  if ('notice' in found) return found;
  const { A, reading } = found;
  const [rows, columns] = A.asFormat('coo').toCoords().coords;
  const pattern = { shape: A.shape, rows, columns };
  const loaded = { survey: await survey(A), lengths: await countRowLengths('load', A), pattern, reading };
  matrix?.dispose();
  matrix = A;
  return loaded;
}

function operand(): SparseArray {
  if (!matrix) throw new ShapeError('Choose a matrix first.');
  if (Math.max(...matrix.shape) <= LONGEST_VECTOR) return matrix;
  throw new LimitError(
    `The playground multiplies matrices of up to ${LONGEST_VECTOR.toLocaleString('en')} rows and columns. This one can only be drawn.`,
  );
}

const engine = {
  listDevices,
  load,
  race: (request: RaceRequest, task: Task<Lap>) => race(operand(), request, task),
  solve: (request: SolveRequest, task: Task<number[]>) => solveRandom(operand(), request, task),
};

export type Engine = typeof engine;

serve(engine);
