/** The names of the options that several operations take. */

export const STREAM = ['stream'];
export const OUT = ['out', ...STREAM];
export const AXIS = ['axis', ...STREAM];
export const REDUCE = ['axis', 'keepDims', ...STREAM];
export const NORM = ['ord', ...REDUCE];
export const SPREAD = ['ddof', ...REDUCE];
export const PRODUCT = ['alpha', 'beta', 'semiring', 'mask', 'complement', ...OUT];

export const CREATE = ['dtype', 'device', ...STREAM];
export const FORMAT = ['format', ...CREATE];
export const SPARSE = ['fill', ...FORMAT];
export const ENTRIES = ['duplicates', ...SPARSE];
