/** Turns A·x = λ·M·x into the standard problem op·x = θ·x whose extreme θ are the λ that are wanted. */
import type { Tensor } from '../../arrays/array.js';
import { epsilonOf } from '../../core/dtype.js';
import { SingularError } from '../../core/errors.js';
import type { Complex } from '../../core/scalar.js';
import type { Term } from '../../kernels/map/term.js';
import { predictedCost } from '../direct/analysis.js';
import { type Factored, factorize, type FactorMethod } from '../direct/factor.js';
import { solveInto } from '../direct/solve.js';
import { systemOf } from '../direct/system.js';
import { map, mapStored } from '../elementwise/map.js';
import type { Apply } from '../krylov/operator.js';
import { eye } from '../structure/generate.js';
import type { Eigenproblem } from './eigenproblem.js';
import type { Pencil } from './pencil.js';
import type { Rank } from './ritz.js';
import { complex, distance, magnitude } from './small-matrix.js';

/** It owns its factors. */
export interface Transform extends Disposable {
  eigenvalue(theta: Complex): Complex;
  /** The problem whose solutions have residuals of `rtol` times their λ. */
  problem(rtol: number): Eigenproblem;
}

/** 1 or −1: the sign that makes the wanted end of a real spectrum the lower one. */
export type Side = 1 | -1;

/** F⁻¹·B, where an absent B is the identity. */
function solving({ work }: Pencil, F: Factored, B: Apply | undefined): Apply {
  return (x, out) => {
    B?.(x, out);
    work.run((job) => solveInto(job, F.data.value, (B ? out : x).data.value, out.data.value));
  };
}

/** M⁻¹·A, with θ = λ. */
export async function dividedByMass(pencil: Pencil, rank: Rank): Promise<Transform> {
  const { space, hermitian, recordable, A, mass, units } = pencil;
  const { task, device, dtype } = space;
  const F = mass && (await task.finish(device, () => factorize(task.operation, hermitian ? 'cholesky' : 'lu', mass)));
  const apply = F ? solving(pencil, F, A) : A;
  const floor = epsilonOf(dtype) * units.least;
  return {
    eigenvalue: (theta) => theta,
    problem: (rtol) => {
      const tolerance = (theta: Complex): number => Math.max(rtol * magnitude(theta), floor);
      return { hermitian, recordable, apply, rank, tolerance };
    },
    [Symbol.dispose]: () => task.free(F),
  };
}

/** For each pencil, M, and A on the pattern of both, so that every shift shares one analysis. */
const aligned = new WeakMap<Pencil, readonly [A: Tensor, M: Tensor]>();

/** side·(A − σ·M). */
function shiftedMatrix(pencil: Pencil, sigma: Complex, side: Side): Tensor {
  const { task, device, dtype, n } = pencil.space;
  const both =
    aligned.get(pencil) ??
    task.run(() => {
      const M = pencil.mass ?? eye(task.operation, n, { device });
      return [map(task.operation, [pencil.matrix as Tensor, M], (a: Term) => a.astype(dtype)), M] as const;
    });
  aligned.set(pencil, both);
  const shift = sigma.im === 0 ? sigma.re : sigma;
  return mapStored(task.operation, both, (a: Term, m: Term) => a.sub(m.astype(dtype).mul(shift)).mul(side));
}

/** The flops of a factorisation that take as long as reading one number from memory. */
const FLOPS_A_READ = 10;

/** Reads of each vector's worth of memory that a step of a search makes, beside its product. */
const READS_A_STEP = 20;

/** Solves that a search by an inverse usually takes. */
const USUAL_SOLVES = 60;

/** About how many steps with products alone take as long as finding the values by a shift. */
export function stepsWorthAShift(pencil: Pencil): Promise<number> {
  const { task, device, n } = pencil.space;
  const A = task.run(() => shiftedMatrix(pencil, complex(0), 1));
  return task
    .fetch(device, function* (job) {
      const system = yield* systemOf(job, 'cholesky', A);
      const { entries, flops } = yield* predictedCost(job, system);
      return (flops / FLOPS_A_READ + 2 * USUAL_SOLVES * entries) / (system.matrix.values.length + READS_A_STEP * n);
    })
    .finally(() => task.free(A));
}

/** (side·(A − σ·M))⁻¹·M, so that the λ nearest σ have the largest θ; or the error, if `method` finds it singular. */
async function inverted(
  pencil: Pencil,
  method: FactorMethod,
  shift: Complex,
  side: Side = 1,
): Promise<Transform | SingularError> {
  const { space, hermitian, M, units } = pencil;
  const { task, device } = space;
  let F: Factored;
  try {
    F = await task.finish(device, () => factorize(task.operation, method, shiftedMatrix(pencil, shift, side)));
  } catch (error) {
    if (error instanceof SingularError) return error;
    throw error;
  }
  const eigenvalue = (theta: Complex): Complex => {
    const size = magnitude(theta);
    return complex(shift.re + (side * theta.re) / size / size, shift.im - (side * theta.im) / size / size);
  };
  const floor = epsilonOf(space.dtype) * units.least;
  const apply = solving(pencil, F, M);
  return {
    eigenvalue,
    problem: (rtol) => ({
      hermitian,
      apply,
      recordable: true,
      purifies: true,
      rank: (theta) => -magnitude(theta),
      // An error in θ is θ² times one in λ.
      tolerance(theta) {
        const size = magnitude(theta);
        return size === 0 ? 0 : size * Math.max(rtol * Math.min(1, size * magnitude(eigenvalue(theta))), size * floor);
      },
    }),
    [Symbol.dispose]: () => task.free(F),
  };
}

const failed = (outcome: Transform | SingularError): outcome is SingularError => outcome instanceof SingularError;

/** How much further a shift is moved at each try. */
const NUDGE_GROWTH = 1000;

/** Distances to move a shift by: from just above the rounding of the least row, to past the greatest. */
function nudgesFor({ units, space }: Pencil, sigma: number): number[] {
  const nudges = [epsilonOf(space.dtype) ** (2 / 3) * Math.max(units.least, sigma)];
  while (nudges[nudges.length - 1] < units.greatest) nudges.push(nudges[nudges.length - 1] * NUDGE_GROWTH);
  return nudges;
}

/** The inverse about σ, or if that is an eigenvalue, about the nearest point below it that is not. */
export async function invertedAbout(pencil: Pencil, sigma: Complex): Promise<Transform> {
  const methods: FactorMethod[] = pencil.hermitian ? ['cholesky', 'ldl'] : ['lu'];
  let failure: SingularError | undefined;
  for (const nudge of [0, ...nudgesFor(pencil, magnitude(sigma))]) {
    for (const method of methods) {
      const outcome = await inverted(pencil, method, complex(sigma.re - nudge, sigma.im));
      if (!failed(outcome)) return outcome;
      failure ??= outcome;
    }
  }
  throw failure;
}

/** A step aside, as a share of the distance to the furthest value found, or if that is more, of the least unit. */
const STEP_ASIDE = { furthest: 1e-3, unit: 1e-6 };

/** After a step aside, so many more values are found, of which the nearest to σ are kept. */
export const SPARE_VALUES = 2;

/**
 * The inverse about a point beside σ, if a search has `found` a value all but on it. An inverse's rounding error is ε
 * times its largest value, and locking removes all of that only if its factors are Hermitian and stable.
 */
export async function invertedAside(
  pencil: Pencil,
  sigma: Complex,
  found: readonly { readonly value: Complex }[],
): Promise<Transform | undefined> {
  const distances = found.map(({ value }) => distance(value, sigma));
  const step = Math.max(STEP_ASIDE.furthest * Math.max(...distances), STEP_ASIDE.unit * pencil.units.least);
  const isOnValue = Math.min(...distances) < step / 2 && step < Infinity;
  return isOnValue ? invertedAbout(pencil, complex(sigma.re - step, sigma.im)) : undefined;
}

/** Steps back from an estimate of the end, in units of its error, and halvings of a bracket's logarithm. */
const STEPS_BACK = [2, 16];
const BISECTIONS = 4;

/**
 * The inverse about a point just beyond one end of a real spectrum, as a Cholesky factorisation proves it to be. The
 * end is thought to be within `error` of `estimate`.
 */
export async function invertedBeyond(
  pencil: Pencil,
  side: Side,
  { estimate, error }: { readonly estimate: number; readonly error: number },
): Promise<Transform | undefined> {
  const tryAt = (shift: number): Promise<Transform | SingularError> =>
    inverted(pencil, 'cholesky', complex(side * shift), side);
  const nudges = nudgesFor(pencil, 0);
  const backs = STEPS_BACK.map((steps) => steps * Math.max(error, nudges[0]));
  const near = backs.filter((back) => back < Math.abs(estimate)).map((back) => side * estimate - back);
  for (const shift of [...near, 0, -nudges[0]]) {
    const outcome = await tryAt(shift);
    if (!failed(outcome)) return outcome;
  }
  for (const nudge of nudges.slice(1)) {
    let best = await tryAt(-nudge);
    if (failed(best)) continue;
    for (let halving = 0, [inside, outside] = [nudge / NUDGE_GROWTH, nudge]; halving < BISECTIONS; halving++) {
      const middle = Math.sqrt(inside) * Math.sqrt(outside);
      const outcome = await tryAt(-middle);
      if (failed(outcome)) inside = middle;
      else {
        best[Symbol.dispose]();
        [best, outside] = [outcome, middle];
      }
    }
    return best;
  }
  return undefined;
}
