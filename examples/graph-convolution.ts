// A two-layer graph convolution (Kipf and Welling): softmax(Â·relu(Â·X·W₁)·W₂), where Â = D^-½·(A + I)·D^-½.
import assert from 'node:assert/strict';
import { dense, sparse } from 'lacuna';

const [vertices, features, hidden, classes] = [600, 100, 16, 4];
const options = { dtype: 'f32' } as const;

const edges = sparse.random([vertices, vertices], { density: 0.005, seed: 1 });
const adjacency = edges.or(edges.T).or(sparse.eye(vertices)).astype('f32');
const weights = adjacency.sum({ axis: 1 }).pow(-0.5);
const smoothing = adjacency.scale({ rows: weights, cols: weights });

// Features such as word counts are sparse too.
const X = sparse.random([vertices, features], { density: 0.1, seed: 2, ...options });
const W1 = dense.normal([features, hidden], { seed: 3, ...options });
const W2 = dense.normal([hidden, classes], { seed: 4, ...options });

// Multiplying by the weights first leaves fewer columns to carry along the edges.
const H = smoothing.matmul(X.matmul(W1)).maximum(0);
const scores = smoothing.matmul(H.matmul(W2));
const probabilities = scores.softmax({ axis: 1 });
console.log('Class probabilities:', probabilities);

// The same network by plain loops.
type Rows = number[][];
const times = (a: Rows, b: Rows): Rows =>
  a.map((row) => b[0].map((_, j) => row.reduce((sum, value, k) => sum + value * b[k][j], 0)));
const [links, x, w1, w2] = [adjacency, X, W1, W2].map((array) => array.toArray() as Rows);
const degrees = links.map((row) => row.reduce((sum, link) => sum + link));
const normalised = links.map((row, i) => row.map((link, j) => link / Math.sqrt(degrees[i] * degrees[j])));
const activations = times(normalised, times(x, w1)).map((row) => row.map((value) => Math.max(value, 0)));
const expected = times(normalised, times(activations, w2)).flat();
scores.toTypedArray().forEach((score, k) => assert.ok(Math.abs(score - expected[k]) < 1e-4));
