/** Turns A·x = λ·M·x into the standard problem op·x = θ·x whose extreme θ are the λ that are wanted. */
import { type AnyArray, type DenseArray, Opener } from '../../api/arrays.js';
import { eye } from '../../api/sparse.js';
import { promote } from '../../core/dtype.js';
import { LacunaError, SingularError } from '../../core/errors.js';
import type { Complex } from '../../core/scalar.js';
import { checkOnHost } from '../dense/operands.js';
import { complex, over, plus } from '../dense/vector.js';
import { type Factorization, factorPaced } from '../direct/factorization.js';
import type { Apply } from '../operator.js';
import type { Pause } from '../pacer.js';

export interface Transformed extends Disposable {
  readonly apply: Apply;
  readonly eigenvalue: (theta: Complex) => Complex;
}

/** F⁻¹·B, where an absent B is the identity. */
function solving(F: Factorization, B: Apply | undefined, eigenvalue: Transformed['eigenvalue']): Transformed {
  const apply = (x: DenseArray, out: DenseArray): void => {
    B?.(x, out);
    out.device.scope(() => void out.copyFrom(F.solve(B ? out : x).astype(out.dtype)));
  };
  return { apply, eigenvalue, [Symbol.dispose]: () => F.dispose() };
}

/** The matrix of something that has to be factored. */
export function factorable(operation: string, value: unknown, name: string): AnyArray {
  checkOnHost(operation, new Opener(operation).array(value, name), name);
  return value as AnyArray;
}

interface Factoring {
  readonly hermitian: boolean;
  readonly pause: Pause;
}

/** M⁻¹·A, with θ = λ. An absent M is the identity. */
export async function dividedByMass(
  A: Apply,
  M: AnyArray | undefined,
  { hermitian, pause }: Factoring,
): Promise<Transformed> {
  const eigenvalue = (theta: Complex): Complex => theta;
  if (!M) return { apply: A, eigenvalue, [Symbol.dispose]: () => {} };
  return solving(await factorPaced(hermitian ? 'cholesky' : 'lu', M, pause), A, eigenvalue);
}

/** Cholesky if the matrix turns out to be positive definite, and otherwise LU. */
async function factorEither(matrix: AnyArray, { hermitian, pause }: Factoring): Promise<Factorization> {
  try {
    if (hermitian) return await factorPaced('cholesky', matrix, pause);
  } catch (error) {
    if (!(error instanceof SingularError)) throw error;
  }
  return factorPaced('lu', matrix, pause);
}

/** How far a shift that is an eigenvalue is moved, in turn, in units of ‖A‖ / ‖M‖. A defective one needs the larger. */
const NUDGES = [1e-10, 1e-7, 1e-4];

/** ‖A‖ / ‖M‖, by their largest entries. */
function unitOf(A: AnyArray, mass: AnyArray | undefined): number {
  const largest = (matrix?: AnyArray): number => matrix?.abs().max().item() || 1;
  return A.device.scope(() => largest(A) / largest(mass));
}

/** The factors of A − σ·M. They are in double precision anyway, and a small shift would be lost in single. */
async function factorShifted(
  A: AnyArray,
  mass: AnyArray | undefined,
  sigma: Complex,
  factor: (matrix: AnyArray) => Promise<Factorization>,
): Promise<Factorization> {
  const widen = (matrix: AnyArray): AnyArray => matrix.astype(promote(matrix.dtype, sigma.im === 0 ? 'f64' : 'c128'));
  using shifted = A.device.scope(() => {
    const M = widen(mass ?? eye(A.shape[0], { device: A.device }));
    return widen(A).sub(M.mul(sigma.im === 0 ? sigma.re : sigma));
  });
  return await factor(shifted);
}

/**
 * A σ at or just under 0 that is below every eigenvalue, as a Cholesky factorisation of A − σ·M proves. There is none
 * if A is indefinite, or cannot be factored.
 */
export async function shiftBelowSpectrum(
  A: AnyArray,
  mass: AnyArray | undefined,
  pause: Pause,
): Promise<number | undefined> {
  const unit = unitOf(A, mass);
  for (const shift of [0, ...NUDGES.map((nudge) => -nudge * unit)]) {
    try {
      (await factorShifted(A, mass, complex(shift), (matrix) => factorPaced('cholesky', matrix, pause))).dispose();
      return shift;
    } catch (error) {
      if (!(error instanceof LacunaError)) throw error;
      if (!(error instanceof SingularError)) break;
    }
  }
  return undefined;
}

/** (A − σ·M)⁻¹·M, with θ = 1 / (λ − σ), so that the λ nearest σ have the largest θ. */
export async function shiftInverted(
  A: AnyArray,
  mass: { readonly matrix: AnyArray; readonly apply: Apply } | undefined,
  sigma: Complex,
  how: Factoring,
): Promise<Transformed> {
  for (let attempt = 0, shift = sigma; ; attempt++) {
    try {
      const F = await factorShifted(A, mass?.matrix, shift, (matrix) => factorEither(matrix, how));
      return solving(F, mass?.apply, (theta) => plus(shift, over(complex(1), theta)));
    } catch (error) {
      if (!(error instanceof SingularError) || attempt === NUDGES.length) throw error;
      shift = plus(sigma, complex(-NUDGES[attempt] * unitOf(A, mass?.matrix)));
    }
  }
}
