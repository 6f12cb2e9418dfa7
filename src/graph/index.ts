export type { GraphOptions } from './adjacency.js';
export { bfs } from './bfs.js';
export { connectedComponents } from './components.js';
export { countTriangles, laplacian } from './matrices.js';
export { pagerank, type PageRankOptions } from './pagerank.js';
export { shortestPaths } from './shortest-paths.js';
