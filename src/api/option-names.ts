/** The names of the options that several operations take. */

export const STREAM = ['stream'];
export const OUT = ['out', ...STREAM];
export const AXIS = ['axis', ...STREAM];
export const REDUCE = ['axis', 'keepDims', ...STREAM];

/** `seed` is among them so that one object of options can serve for every array that a program makes. */
export const CREATE = ['dtype', 'device', 'seed', ...STREAM];
export const FORMAT = ['format', ...CREATE];
export const SPARSE = ['fill', ...FORMAT];
export const ENTRIES = ['duplicates', ...SPARSE];
