// Two seeded vectors on a device, y += alpha·x there, and the error against the same sum on the host.
// Pass `cuda` to run it on an NVIDIA GPU.
import assert from 'node:assert/strict';
import { axpy, cpu, dense } from 'lacuna';
import { cuda } from 'lacuna/cuda';

const device = process.argv[2] === 'cuda' ? cuda() : cpu();
const length = 10_000;
const alpha = 2.5;

using x = dense.uniform([length], { seed: 1, device });
using y = dense.uniform([length], { seed: 2, low: -1, high: 1, device });
axpy(alpha, x, y);

const result = await y.read();
console.log(`y + ${alpha}·x on ${device.name}:`, result);

// A seed gives the same numbers everywhere, so the host can draw its own copies.
const hostX = dense.uniform([length], { seed: 1 }).toTypedArray();
const hostY = dense.uniform([length], { seed: 2, low: -1, high: 1 }).toTypedArray();
const expected = dense.from(Float64Array.from(hostY, (value, k) => value + alpha * hostX[k]));

const error = result.sub(expected).norm({ ord: Infinity }).item();
console.log('Largest error:', error);
assert.equal(error, 0);
