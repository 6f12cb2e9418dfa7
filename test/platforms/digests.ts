// Every public operation on seeded inputs, with a digest of the bits of each result.
import { createHash, type Hash } from 'node:crypto';
import { ARRAY_CALLS } from '../../src/bench/calls/arrays.js';
import { type Calls, inputsFor, plain } from '../../src/bench/calls/inputs.js';
import { SOLVER_CALLS } from '../../src/bench/calls/solvers.js';
import { cpu, type CpuOptions, DenseArray, map, SparseArray } from '../../src/index.js';
import { encode, readSparse } from '../../src/io/index.js';
import { cholesky, eigh, gmres, lu } from '../../src/linalg/index.js';

/** Of the grid. Threads share the larger launches, and no dense product is so large that the native tier fuses it. */
const SIDE = 42;

const FILE_CALLS: Calls = Object.fromEntries(
  (['mtx', 'csv', 'npz'] as const).flatMap((format) => [
    [`encode, ${format}`, plain(({ A }) => encode(A, { format }))],
    [`read, ${format}`, plain(async ({ A, on }) => readSparse(await encode(A, { format }), on))],
  ]),
);

/** The narrow and the complex dtypes have arithmetic of their own. */
const DTYPE_CALLS: Calls = Object.fromEntries(
  (['f16', 'f32', 'c64', 'c128'] as const).flatMap((dtype) => {
    const turn = dtype.startsWith('c') ? { re: 0.8, im: 0.6 } : 0.8;
    const cast = <T extends DenseArray | SparseArray>(array: T) => array.astype(dtype).mul(turn) as T;
    const arithmetic: Calls = {
      map: plain(({ u, v }) => map([cast(u), cast(v)], (a, b) => a.exp().div(b.sqrt()).add(a.mul(b)))),
      sum: plain(({ u }) => cast(u).sum()),
      'A·x': plain(({ A, x }) => cast(A).matmul(cast(x))),
      'A·X': plain(({ A, X }) => cast(A).matmul(cast(X))),
      'D·D': plain(({ D }) => cast(D).matmul(cast(D))),
    };
    const solvers: Calls = {
      lu: plain(({ L, x }) => lu(cast(L)).solve(cast(x))),
      cholesky: plain(({ L, x }) => cholesky(L.astype(dtype)).solve(cast(x))),
      gmres: plain(async ({ D }) => (await gmres(cast(D), cast(D.slice(0)))).x),
      eigh: plain(({ D }) => eigh(D.astype(dtype)).vectors),
    };
    const calls = { ...arithmetic, ...(dtype === 'c64' && solvers) };
    return Object.entries(calls).map(([name, call]) => [`${name} in ${dtype}`, call]);
  }),
);

/** Processors differ in the sign of the NaN that they make, so every NaN counts as the same. */
function absorbNumbers(hash: Hash, numbers: ArrayLike<number>) {
  const bits = new BigUint64Array(Float64Array.from(numbers).buffer);
  hash.update(bits.map((word, k) => (Number.isNaN(numbers[k]) ? 0x7ff8n << 48n : word)));
}

function absorb(hash: Hash, value: unknown) {
  if (value instanceof DenseArray) absorb(hash, [value.dtype, value.shape, value.toTypedArray()]);
  else if (value instanceof SparseArray) absorb(hash, [value.dtype, value.shape, value.toCoords()]);
  else if (ArrayBuffer.isView(value)) absorbNumbers(hash, value as Float64Array);
  else if (value && typeof value === 'object') for (const part of Object.values(value)) absorb(hash, part);
  else hash.update(`${value};`);
}

export async function digestsOn(tier: CpuOptions['tier']) {
  const inputs = await inputsFor({ device: cpu({ tier, threads: 2 }), dtype: 'f64' }, SIDE, 1);
  const digests: Record<string, string> = {};
  for (const [name, call] of Object.entries({ ...ARRAY_CALLS, ...SOLVER_CALLS, ...FILE_CALLS, ...DTYPE_CALLS })) {
    const hash = createHash('sha256');
    absorb(hash, await call.run(inputs, await call.prepare?.(inputs)));
    digests[name] = hash.digest('hex').slice(0, 16);
  }
  return digests;
}
