/** The worker that holds the matrix, and does all the arithmetic. */
import { type Survey, survey } from '../../src/cli/survey.js';
import { LimitError, ShapeError, type SparseArray } from '../../src/index.js';
import { readSparse } from '../../src/io/index.js';
import { countRowLengths } from '../../src/plot/row-lengths.js';
import { serve, type Task } from '../rpc.js';
import { listDevices } from './devices.js';
import type { Pattern } from './painter.js';
import { type Lap, race, type RaceRequest } from './race.js';
import { type Sample, SAMPLES } from './samples.js';
import { solveRandom, type SolveRequest } from './solve.js';

export type Source = File | { readonly sample: Sample; readonly rows: number };

export interface Loaded {
  readonly survey: Survey;
  /** How many rows have each length, shortest first. */
  readonly lengths: readonly { readonly length: number; readonly rows: number }[];
  readonly pattern: Pattern;
}

/** A matrix may be far larger and still be drawn, but a product needs dense vectors, and a solver dozens of them. */
const LONGEST_VECTOR = 2 ** 23;

let matrix: SparseArray | undefined;

/** If it throws, the matrix before stays. */
async function load(source: Source, { signal }: Task): Promise<Loaded> {
  const A = source instanceof File ? await readSparse(source, { signal }) : SAMPLES[source.sample](source.rows);
  if (A.shape.length !== 2) {
    throw new ShapeError(`This array has shape [${A.shape.join(', ')}]. The playground shows only matrices.`);
  }
  const [rows, columns] = A.asFormat('coo').toCoords().coords;
  const pattern = { shape: A.shape, rows, columns };
  const loaded = { survey: await survey(A), lengths: await countRowLengths('load', A), pattern };
  matrix?.dispose();
  matrix = A;
  return loaded;
}

function operand(): SparseArray {
  if (!matrix) throw new ShapeError('Choose a matrix first.');
  if (Math.max(...matrix.shape) <= LONGEST_VECTOR) return matrix;
  throw new LimitError(
    `The playground multiplies matrices of up to ${LONGEST_VECTOR.toLocaleString('en')} rows and columns. For this one, use the command line.`,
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
