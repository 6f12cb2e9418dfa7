import type { Program } from './program.js';
import { splitVectors } from './split-vectors.js';

/** The same program with each vector split into scalars, for targets that have no vector registers. */
export function scalarize(program: Program): Program {
  return splitVectors(program, () => 1);
}
