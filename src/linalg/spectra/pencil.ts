/** Turns A·x = λ·M·x into the standard problem op·x = θ·x whose extreme θ are the λ that are wanted. */
import { type AnyArray, type DenseArray, Opener } from '../../api/arrays.js';
import { eye } from '../../api/sparse.js';
import { promote } from '../../core/dtype.js';
import { LacunaError, SingularError } from '../../core/errors.js';
import type { Complex } from '../../core/scalar.js';
import { checkOnHost } from '../dense/operands.js';
import { complex, over, plus } from '../dense/vector.js';
import { cholesky, type Factorization, lu } from '../direct/factorization.js';
import type { Apply } from '../operator.js';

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

/** M⁻¹·A, with θ = λ. An absent M is the identity. */
export function dividedByMass(A: Apply, M: AnyArray | undefined, hermitian: boolean): Transformed {
  const eigenvalue = (theta: Complex): Complex => theta;
  if (!M) return { apply: A, eigenvalue, [Symbol.dispose]: () => {} };
  return solving(hermitian ? cholesky(M) : lu(M), A, eigenvalue);
}

/** Cholesky if the matrix turns out to be positive definite, and otherwise LU. */
function factorEither(matrix: AnyArray, hermitian: boolean): Factorization {
  try {
    if (hermitian) return cholesky(matrix);
  } catch (error) {
    if (!(error instanceof SingularError)) throw error;
  }
  return lu(matrix);
}

/** How far a shift that is an eigenvalue is moved, in turn, in units of ‖A‖ / ‖M‖. A defective one needs the larger. */
const NUDGES = [1e-10, 1e-7, 1e-4];

/** A and M, ready to be shifted, and ‖A‖ / ‖M‖ by their largest entries. */
function widened(A: AnyArray, mass: AnyArray | undefined, dtype: 'f64' | 'c128'): [AnyArray, AnyArray, number] {
  // The factors are in double precision anyway, and a small shift would be lost in single.
  const [stiffness, M] = [A, mass ?? eye(A.shape[0], { device: A.device })].map((matrix) =>
    matrix.astype(promote(matrix.dtype, dtype)),
  );
  const largest = (matrix: AnyArray): number => matrix.abs().max().item() || 1;
  return [stiffness, M, largest(stiffness) / largest(M)];
}

/**
 * A σ at or just under 0 that is below every eigenvalue, as a Cholesky factorisation of A − σ·M proves. There is none
 * if A is indefinite, or cannot be factored.
 */
export function shiftBelowSpectrum(A: AnyArray, mass: AnyArray | undefined): number | undefined {
  return A.device.scope(() => {
    const [stiffness, M, unit] = widened(A, mass, 'f64');
    for (const shift of [0, ...NUDGES.map((nudge) => -nudge * unit)]) {
      try {
        cholesky(stiffness.sub(M.mul(shift))).dispose();
        return shift;
      } catch (error) {
        if (!(error instanceof LacunaError)) throw error;
        if (!(error instanceof SingularError)) break;
      }
    }
    return undefined;
  });
}

/** (A − σ·M)⁻¹·M, with θ = 1 / (λ − σ), so that the λ nearest σ have the largest θ. */
export function shiftInverted(
  A: AnyArray,
  mass: { readonly matrix: AnyArray; readonly apply: Apply } | undefined,
  sigma: Complex,
  hermitian: boolean,
): Transformed {
  const { device } = A;
  const { F, shift } = device.scope(() => {
    const [stiffness, M, unit] = widened(A, mass?.matrix, sigma.im === 0 ? 'f64' : 'c128');
    for (let attempt = 0, shift = sigma; ; attempt++) {
      try {
        return { F: factorEither(stiffness.sub(M.mul(shift.im === 0 ? shift.re : shift)), hermitian), shift };
      } catch (error) {
        if (!(error instanceof SingularError) || attempt === NUDGES.length) throw error;
        shift = plus(sigma, complex(-NUDGES[attempt] * unit));
      }
    }
  });
  return solving(F, mass?.apply, (theta) => plus(shift, over(complex(1), theta)));
}
