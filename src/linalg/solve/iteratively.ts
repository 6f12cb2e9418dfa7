/** An iterative attempt: one preconditioner, and a solve for each column. */
import type { AnyArray, DenseArray } from '../../api/arrays.js';
import { zeros } from '../../api/dense.js';
import { stack } from '../../api/dense.js';
import { eye } from '../../api/sparse.js';
import { ArgumentError } from '../../core/errors.js';
import type { SolverResult } from '../iterative/options.js';
import { bicgstab, cg, gmres, type GmresOptions, lsmr, lsqr, minres } from '../iterative/solvers.js';
import { isOperator, type LinearOperator } from '../operator.js';
import { pacer, type Pause } from '../pacer.js';
import { ichol, ilu } from '../precondition/incomplete.js';
import { jacobi } from '../precondition/jacobi.js';
import { amgPaced } from '../precondition/multigrid/amg.js';
import type { Preconditioner } from '../precondition/preconditioner.js';
import type { IterativeMethod, PreconditionerName, SolveOptions, SolveResult } from './options.js';

const SOLVERS = { cg, minres, gmres, bicgstab, lsqr, lsmr };
const MAKERS = { jacobi, ilu, ichol };

async function make(
  name: PreconditionerName,
  A: AnyArray | LinearOperator,
  pause: Pause,
): Promise<Preconditioner | undefined> {
  if (name === 'none') return undefined;
  using block = isOperator(A) ? A.partition?.block?.() : undefined;
  const matrix = isOperator(A) ? block : A;
  if (matrix) return name === 'amg' ? await amgPaced(matrix, pause) : MAKERS[name](matrix);
  throw new ArgumentError(
    `solve: ${name} needs a matrix's entries, and A is an operator. Pass a preconditioner of your own.`,
  );
}

/** Aᴴ·A, or just its diagonal, which is what least squares is preconditioned for. An empty column gets a 1. */
function normalMatrix(A: AnyArray, diagonalOnly: boolean): AnyArray {
  return A.device.scope(() => {
    const lengths = A.norm({ axis: 0 }) as DenseArray;
    const identity = eye(A.shape[1], { device: A.device, dtype: lengths.dtype });
    const filling = identity.scale({ rows: lengths.eq(0) });
    return filling.add(diagonalOnly ? identity.scale({ rows: lengths, cols: lengths }) : A.H.matmul(A));
  });
}

/** Whether the first result is worse than the second. */
function isWorse(first: SolverResult, second: SolverResult): boolean {
  return first.converged === second.converged ? !(first.residual <= second.residual) : second.converged;
}

async function solveColumns(
  method: IterativeMethod,
  A: AnyArray | LinearOperator,
  b: DenseArray,
  options: GmresOptions,
): Promise<SolverResult> {
  const [, count = 1] = b.shape;
  if (count === 1) return SOLVERS[method](A, b, options);
  const results: SolverResult[] = [];
  try {
    for (let k = 0; k < count; k++) {
      using column = b.slice(null, k);
      using x0 = options.x0?.slice(null, k);
      results.push(await SOLVERS[method](A, column, { ...options, x0 }));
    }
    if (count === 0)
      return {
        x: zeros([A.shape[1], 0], { dtype: b.dtype, device: b.device }),
        converged: true,
        reason: 'converged',
        iterations: 0,
        residual: 0,
        history: [0],
      };
    const worst = results.reduce((worst, result) => (isWorse(result, worst) ? result : worst));
    return {
      ...worst,
      x: stack(
        results.map(({ x }) => x),
        { axis: 1 },
      ),
    };
  } finally {
    for (const { x } of results) x.dispose();
  }
}

export async function solveIteratively(
  method: IterativeMethod,
  A: AnyArray | LinearOperator,
  b: DenseArray,
  options: SolveOptions,
): Promise<SolveResult> {
  const { preconditioner: given } = options;
  const isOfNormal = (method === 'lsqr' || method === 'lsmr') && typeof given === 'string' && given !== 'none';
  if (isOfNormal && isOperator(A)) {
    throw new ArgumentError(
      `solve: for ${method}, ${given} is made from AᴴA, which an operator or a distributed matrix does not give. Leave it out, or pass a preconditioner of your own.`,
    );
  }
  using normal = isOfNormal && !isOperator(A) ? normalMatrix(A, given === 'jacobi') : undefined;
  using made = typeof given === 'string' ? await make(given, normal ?? A, pacer(options.signal)) : undefined;
  await made?.ready();
  const result = await solveColumns(method, A, b, {
    ...options,
    ...{ method: undefined, restart: method === 'gmres' ? options.restart : undefined },
    preconditioner: typeof given === 'string' ? made : given,
  });
  return { ...result, method, ...(made && { preconditioner: made.method }) };
}
