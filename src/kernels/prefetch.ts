/** What the CPU's kernels assume of its caches. */

export const CACHE_LINE = 64;

/** Entries asked for ahead of use: the hardware's own prefetching stops at each page, and falls behind the gathers. */
export const AHEAD = 512;
