export type { GraphOptions } from './adjacency.js';
export { connectedComponents } from './components.js';
export { countTriangles, laplacian } from './matrices.js';
export { pagerank, type PageRankOptions } from './pagerank.js';
export { bfs, shortestPaths } from './search.js';
