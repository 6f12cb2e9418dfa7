/** The Krylov methods by name. */
import { BICGSTAB } from './bicgstab.js';
import { LSMR, LSQR } from './bidiagonal.js';
import { CG } from './cg.js';
import { restartedGmres } from './gmres.js';
import type { KrylovMethod } from './method.js';
import { MINRES } from './minres.js';

export const KRYLOV_NAMES = ['cg', 'minres', 'gmres', 'bicgstab', 'lsqr', 'lsmr'] as const;
export type KrylovName = (typeof KRYLOV_NAMES)[number];

const USUAL_RESTART = 30;

/** GMRES keeps no more vectors than it could use in `mostSteps`. */
export function krylovMethod(name: KrylovName, mostSteps: number, restart = USUAL_RESTART): KrylovMethod {
  if (name === 'gmres') return restartedGmres(Math.min(restart, mostSteps));
  return { cg: CG, minres: MINRES, bicgstab: BICGSTAB, lsqr: LSQR, lsmr: LSMR }[name];
}
