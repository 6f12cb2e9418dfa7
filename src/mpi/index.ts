import { isMainThread } from 'node:worker_threads';
import { findLaunch } from './native.js';
import { world } from './world.js';

export { fromRows, fromTriplets, merge, type Merged, type TripletOptions } from './create.js';
export { DistributedMatrix } from './matrix.js';
export type { Range } from './ranges.js';
export { read } from './read.js';
export { dot, gather, max, min, norm, type Part, sum } from './reduce.js';
export { type World, world } from './world.js';

// A rank joins before its program starts, so that its very first error ends the job, and `cpu()` has its fair threads.
if (isMainThread && findLaunch()) world();
