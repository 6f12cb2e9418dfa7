import assert from 'node:assert/strict';
import { it } from 'node:test';
import fc from 'fast-check';
import {
  bfs,
  connectedComponents,
  countTriangles,
  laplacian,
  pagerank,
  shortestPaths,
  shortestPathTree,
} from '../../src/graph/index.js';
import { type DenseArray, sparse } from '../../src/index.js';
import { assertMatches } from '../support/arrays.js';
import { describeDevices, withoutLeaks } from '../support/devices.js';
import { forAll, randomStream } from '../support/generate.js';

type Edge = [from: number, to: number, weight: number];

const upTo = (count: number) => Array.from({ length: count }, (_, k) => k);
const listOf = async (array: Promise<DenseArray>) => Array.from((await (await array).read()).toTypedArray());

/** Relaxes every edge until nothing changes. */
function relax(start: number[], edges: Edge[]) {
  for (let round = 0; round < start.length; round++)
    for (const [i, j, weight] of edges) start[j] = Math.min(start[j], start[i] + weight);
  return start;
}

const graphs = fc.integer({ min: 1, max: 70 }).chain((count) => {
  const edge = fc.tuple(fc.nat(count - 1), fc.nat(count - 1), fc.nat(5));
  return fc.tuple(
    fc.constant(count),
    fc.uniqueArray(edge, { maxLength: 3 * count, size: 'max', selector: ([i, j]) => i * count + j }),
  );
});

describeDevices('graphs', (target) => {
  const { device } = target;
  const matrixOf = (count: number, edges: Edge[], dtype: 'f32' | 'f64' = 'f32') => {
    const [rows, cols, values] = [0, 1, 2].map((k) => edges.map((edge) => edge[k]));
    return sparse.fromTriplets({ rows, cols, values, shape: [count, count] }, { dtype, device });
  };
  const floats = device.capabilities.f64 ? (['f32', 'f64'] as const) : (['f32'] as const);
  const few = { runs: 6, compiledRuns: 3 };

  it('have the distances, components and triangles that plain loops find, with a stored zero as an edge', () =>
    forAll(
      target,
      graphs,
      async ([count, edges]) => {
        const A = matrixOf(count, edges);
        const fromFirst = () => upTo(count).map((k) => (k === 0 ? 0 : Infinity));
        const hops = relax(
          fromFirst(),
          edges.map(([i, j]) => [i, j, 1]),
        );
        assert.deepEqual(
          await listOf(bfs(A, 0)),
          hops.map((level) => (level === Infinity ? -1 : level)),
        );
        assert.deepEqual(await listOf(shortestPaths(A, 0)), relax(fromFirst(), edges));

        const both = edges.flatMap(([i, j]): Edge[] => [
          [i, j, 0],
          [j, i, 0],
        ]);
        const roots = relax(upTo(count), both);
        assert.deepEqual(
          await listOf(connectedComponents(A)),
          roots.map((root) => [...new Set(roots)].indexOf(root)),
        );
        const linked = new Set(both.map(([i, j]) => `${i} ${j}`));
        const has = (i: number, j: number) => linked.has(`${i} ${j}`);
        const triangles = upTo(count).flatMap((i) =>
          upTo(i).flatMap((j) => upTo(j).filter((k) => has(i, j) && has(j, k) && has(i, k))),
        );
        assert.equal(await countTriangles(A), triangles.length);
      },
      few,
    ));

  it('have strong components whose vertices all reach one another', () =>
    forAll(
      target,
      graphs,
      async ([count, edges]) => {
        const reaches = upTo(count).map((from) =>
          relax(
            upTo(count).map((k) => (k === from ? 0 : Infinity)),
            edges,
          ),
        );
        const least = upTo(count).map((i) => upTo(count).find((j) => reaches[i][j] + reaches[j][i] < Infinity));
        assert.deepEqual(
          await listOf(connectedComponents(matrixOf(count, edges), { strong: true })),
          least.map((root) => [...new Set(least)].indexOf(root)),
        );
      },
      few,
    ));

  it('joins a long ring, however its vertices are numbered', () =>
    withoutLeaks(device, async () => {
      const count = 701;
      for (const stride of [1, 350, 700]) {
        const ring = upTo(count).map((k): Edge => [(k * stride) % count, ((k + 1) * stride) % count, 1]);
        for (const strong of [false, true]) {
          const labels = await listOf(connectedComponents(matrixOf(count + 1, ring), { strong }));
          assert.deepEqual(labels, [...Array(count).fill(0), 1]);
        }
      }
    }));

  it('joins cliques through a long path whose edges come after theirs', () =>
    withoutLeaks(device, async () => {
      const [size, count] = [40, 420];
      const cliques = upTo(3 * size).flatMap((i) => upTo(size).map((k): Edge => [i, i - (i % size) + k, 1]));
      const path = upTo(count - 3 * size - 1).map((k): Edge => [count - 1 - k, count - 2 - k, 1]);
      const A = matrixOf(count, [...cliques, ...path, [3 * size, 2 * size, 1], [count - 1, 0, 1]]);
      const wanted = upTo(count).map((vertex) => Number(vertex >= size && vertex < 2 * size));
      assert.deepEqual(await listOf(connectedComponents(A)), wanted);
    }));

  it('search from a hub that is given as a 64-bit index', () =>
    withoutLeaks(device, async () => {
      const count = 9001;
      const star = upTo(count - 1).map((k): Edge => [count - 1, k, 1]);
      const levels = await listOf(bfs(matrixOf(count, star), BigInt64Array.of(BigInt(count - 1))));
      assert.deepEqual(levels, [...Array(count - 1).fill(1), 0]);
    }));

  it('give a tree of shortest ways, which stops at a limit or a target', () =>
    forAll(
      target,
      fc.tuple(graphs, fc.constantFrom('plain', 'limit', 'target', 'unweighted', 'negative')),
      async ([[count, given], kind]) => {
        const edges = given.map(([i, j, w]): Edge => [
          i,
          j,
          kind === 'negative' ? w + ((7 * i) % 9) - ((7 * j) % 9) : w,
        ]);
        const used = kind === 'unweighted' ? edges.map(([i, j]): Edge => [i, j, 1]) : edges;
        const all = relax(
          upTo(count).map((k) => (k === 0 ? 0 : Infinity)),
          used,
        );
        const options = { limit: { limit: 4 }, target: { target: count >> 1 }, unweighted: { unweighted: true } }[
          kind as 'limit'
        ];
        const cutoff = kind === 'limit' ? 4 : kind === 'target' ? all[count >> 1] : Infinity;
        const expected = all.map((distance) => (distance <= cutoff ? distance : Infinity));
        const tree = await shortestPathTree(matrixOf(count, edges), 0, options);
        const [distances, parents] = await Promise.all(
          [tree.distances, tree.parents].map(async (one) => listOf(Promise.resolve(one))),
        );
        assert.deepEqual(distances, expected);
        assert.deepEqual(
          parents.map((parent) => parent === -1),
          expected.map((distance, k) => k === 0 || distance === Infinity),
        );
        for (const end of upTo(count).filter((k) => expected[k] < Infinity)) {
          let [at, length] = [end, 0];
          for (let hops = 0; at !== 0 && hops < count; hops++, at = parents[at])
            length += used.find(([i, j]) => i === parents[at] && j === at)![2];
          assert.deepEqual([at, length], [0, expected[end]]);
        }
      },
      { runs: 20, compiledRuns: 10 },
    ));

  it('take a cycle that sums to 0 for no negative one, whatever rounding does on the way round', () =>
    withoutLeaks(device, async () => {
      for (const dtype of floats) {
        for (const cycle of [
          [0.7, 0.2, -0.7, -0.2],
          [0.3, -0.1, -0.2],
          [1e-30, 3.3e8, -1e-30, -3.3e8],
        ]) {
          const edges = cycle.map((weight, k): Edge => [k + 1, ((k + 1) % cycle.length) + 1, weight]);
          const values = [0, ...cycle.map((_, k) => cycle.slice(0, k).reduce((a, b) => a + b, 7.5))];
          const A = matrixOf(cycle.length + 1, [[0, 1, 7.5], ...edges], dtype);
          await assertMatches(await shortestPaths(A, 0), { dtype, shape: [values.length], values }, { ulps: 3 });
        }
      }
    }));

  it('judge a cycle by its weights in the dtype that they were given in', () =>
    withoutLeaks(device, async () => {
      const cycleOf = (values: number[], dtype: 'f16' | 'i32') =>
        sparse.fromTriplets({ rows: [0, 1, 2], cols: [1, 2, 0], values, shape: [3, 3] }, { dtype, device });
      for (const sign of [1, -1]) {
        const distances = await shortestPaths(cycleOf([0.3 * sign, -0.1 * sign, -0.2 * sign], 'f16'), 0);
        await assertMatches(
          distances,
          { dtype: 'f32', shape: [3], values: [0, 0.3 * sign, 0.2 * sign] },
          { absolute: 1e-3 },
        );
      }
      await assert.rejects(shortestPaths(cycleOf([0.3, -0.1, -0.202], 'f16'), 0), /negative cycle on the way/);
      await assert.rejects(shortestPaths(cycleOf([1e9, 0, -1e9 - 1], 'i32'), 0), /negative cycle/);
    }));

  it('find a small negative cycle behind or beside a huge weight, and keep the digits that cancel', () =>
    withoutLeaks(device, async () => {
      for (const dtype of floats) {
        for (const huge of [1e17, -1e17, 1e38]) {
          const behind: Edge[] = [
            [0, 1, huge],
            [1, 2, 1],
            [2, 1, -1.001],
          ];
          const beside: Edge[] = [
            [0, 1, huge],
            [1, 2, -1],
            [2, 0, -huge],
          ];
          for (const edges of [behind, beside])
            await assert.rejects(shortestPaths(matrixOf(3, edges, dtype), 0), /negative cycle/);
          const path: Edge[] = [
            [0, 1, huge],
            [1, 2, -0.25],
            [2, 3, -huge],
            [3, 4, Infinity],
          ];
          assert.deepEqual((await listOf(shortestPaths(matrixOf(5, path, dtype), 0))).slice(3), [-0.25, Infinity]);
        }
      }
    }));

  it('have a Laplacian that costs nothing for vertices with no edges', () =>
    withoutLeaks(device, async () => {
      const last = 2e9 - 1;
      const A = matrixOf(2e9, [
        [5, last, 4],
        [last, 5, 1],
        [last, 7, 15],
      ]);
      for (const [normalized, values] of [
        [false, [4, -4, -1, -15, 16]],
        [true, [1, -0.5, -0.125, -3.75, 1]],
      ] as const) {
        const found = (await laplacian(A, { normalized }).read()).toCoords();
        assert.deepEqual(
          found.coords.map((list) => [...list]),
          [
            [5, 5, last, last, last],
            [5, last, 5, 7, last],
          ],
        );
        values.forEach((value, k) => assert.ok(Math.abs(found.values[k] - value) < 1e-5));
      }
      assert.equal(await countTriangles(A), 0);
    }));

  it('counts the triangles of a fan whose hub is numbered in the middle', () =>
    withoutLeaks(device, async () => {
      const [n, hub] = [401, 200];
      const rim = upTo(n).filter((vertex) => vertex !== hub);
      const [rows, cols] = [
        [...rim, ...rim.slice(1)],
        [...rim.map(() => hub), ...rim.slice(0, -1)],
      ];
      const A = sparse.fromTriplets({ rows, cols, values: rows.map(() => 1), shape: [n, n] }, { device });
      assert.equal(await countTriangles(A), rim.length - 1);
    }));

  // A ladder with rungs of random weight, whose far end leads to a crowd: frontiers are small, then large, then small.
  const [rungs, crowd] = [45, device.capabilities.schedule === 'cpu' ? 300 : 30];
  const ladder = (shift: (vertex: number) => number) => {
    const random = randomStream(1);
    const [hub, last] = [2 * rungs - 1, 2 * rungs + crowd];
    const links = [
      ...upTo(hub - 1).flatMap((i) => [
        [i, i + 2],
        [i, i ^ 1],
        [i + 2, i],
      ]),
      ...upTo(crowd).flatMap((k) => [
        [hub, hub + 1 + k],
        [hub + 1 + k, last],
      ]),
      ...upTo(3).map((k) => [last + k, last + k + 1]),
    ];
    const edges = links.map(([i, j]): Edge => [i, j, Math.floor(9 * random()) + shift(i) - shift(j)]);
    return { count: last + 200, edges };
  };

  it('are searched along long paths, with weights of either sign', () =>
    withoutLeaks(device, async () => {
      for (const shift of [() => 0, (vertex: number) => (7 * vertex) % 20]) {
        const { count, edges } = ladder(shift);
        const fromFirst = () => upTo(count).map((k) => (k === 0 ? 0 : Infinity));
        const hops = relax(
          fromFirst(),
          edges.map(([i, j]) => [i, j, 1]),
        );
        const A = matrixOf(count, edges);
        assert.deepEqual(await listOf(shortestPaths(A, 0)), relax(fromFirst(), edges));
        assert.deepEqual(
          await listOf(bfs(A, 0)),
          hops.map((level) => (level === Infinity ? -1 : level)),
        );
      }
    }));

  it('name a vertex of a negative cycle, and not one that merely follows it', () =>
    withoutLeaks(device, async () => {
      const path = upTo(199).map((i): Edge => [i, i + 1, 1]);
      await assert.rejects(shortestPaths(matrixOf(200, [...path, [4, 2, -3]]), 0), /cycle on the way to vertex [234],/);
    }));

  it('rank vertices by the fixed point of the walk, with dangling vertices and personalisation', () =>
    withoutLeaks(device, async () => {
      // Vertex 2 has no edges out. With s = r₂/2 + 1/2: r₀ = r₁/2 + 3s/4, r₁ = r₀/8, r₂ = 3r₀/8 + s/4.
      const A = matrixOf(3, [
        [0, 1, 1],
        [0, 2, 3],
        [1, 0, 2],
      ]);
      await assertMatches(
        await pagerank(A, { damping: 0.5, personalization: [3, 0, 1] }),
        { dtype: 'f32', shape: [3], values: [16 / 29, 2 / 29, 11 / 29] },
        { absolute: 1e-5 },
      );
    }));

  it('have a Laplacian that ignores loops', () =>
    withoutLeaks(device, async () => {
      const A = matrixOf(3, [
        [0, 1, 4],
        [1, 0, 4],
        [1, 1, 9],
      ]);
      const expected = (scale: number) => ({
        dtype: 'f32' as const,
        shape: [3, 3],
        values: [1, -1, 0, -1, 1, 0, 0, 0, 0].map((value) => scale * value),
      });
      await assertMatches(laplacian(A), expected(4));
      await assertMatches(laplacian(A, { normalized: true }), expected(1), { ulps: 4 });
    }));

  it('allow negative weights, and report a negative cycle or a bad source', () =>
    withoutLeaks(device, async () => {
      const edges: Edge[] = [
        [0, 1, 5],
        [1, 2, -3],
        [0, 2, 4],
      ];
      assert.deepEqual(await listOf(shortestPaths(matrixOf(3, edges), 0)), [0, 5, 2]);
      await assert.rejects(shortestPaths(matrixOf(3, [...edges, [2, 1, 1]]), 0), {
        name: 'ArgumentError',
        message: /negative cycle/,
      });
      await assert.rejects(pagerank(matrixOf(3, edges)), { name: 'ArgumentError', message: /negative/ });
      await assert.rejects(bfs(matrixOf(3, edges), 3), { name: 'IndexError' });
    }));
});
