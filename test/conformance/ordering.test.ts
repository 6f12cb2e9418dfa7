import assert from 'node:assert/strict';
import { it } from 'node:test';
import { cpu, type Device, sparse } from '../../src/index.js';
import type { OrderingName } from '../../src/kernels/ordering/choice.js';
import { columnOrder } from '../../src/kernels/ordering/column-order.js';
import { symmetricGraph, symmetryOf, transposedPattern } from '../../src/kernels/ordering/graph.js';
import { supernodesOf } from '../../src/kernels/ordering/supernodes.js';
import { amd, rcm } from '../../src/linalg/factorisations.js';
import type { Backend } from '../../src/runtime/backend.js';
import { within } from '../../src/runtime/context.js';
import type { Job } from '../../src/runtime/job.js';
import { fetchFrom } from '../../src/runtime/perform.js';
import { describeDevices, withoutLeaks } from '../support/devices.js';
import { skipRest } from '../support/effort.js';
import { randomStream } from '../support/generate.js';

/** The sorted columns of each row. */
type Rows = number[][];

const range = (n: number) => Array.from({ length: n }, (_, k) => k);
const sorted = (list: Iterable<number>) => [...new Set(list)].sort((a, b) => a - b);

function randomRows(m: number, n: number, each: number, seed: number): Rows {
  const random = randomStream(seed);
  return range(m).map(() => sorted(range(Math.floor(random() * (2 * each + 1))).map(() => Math.floor(random() * n))));
}

function transposed(rows: Rows, n = rows.length): Rows {
  const columns: Rows = range(n).map(() => []);
  rows.forEach((row, i) => row.forEach((j) => columns[j].push(i)));
  return columns;
}

const symmetrised = (rows: Rows) => transposed(rows).map((column, i) => sorted([...column, ...rows[i]]));

/** Each vertex of one graph replaced by a copy of the other, as in a Kronecker product. */
const product = (A: Rows, B: Rows) => A.flatMap((a) => B.map((b) => a.flatMap((i) => b.map((j) => i * B.length + j))));
const path = (n: number) => range(n).map((i) => [i - 1, i, i + 1].filter((j) => j >= 0 && j < n));
const clique = (n: number) => range(n).map(() => range(n));
const apart = (n: number) => range(n).map((i) => [i]);
const box = (...sides: number[]) => sides.map(path).reduce(product);
const squareGrid = (side: number) =>
  box(side, side).map((row, i) => row.filter((j) => Math.abs(i - j) <= 1 || Math.abs(i - j) === side));
const withHub = (rows: Rows) => symmetrised([...rows, range(rows.length + 1)]);

const AWKWARD: Record<string, Rows> = {
  nothing: [],
  'one vertex': [[]],
  'no edges': range(300).map(() => []),
  'a clique': clique(130),
  'a star': withHub(apart(400)),
  'a path': path(700),
  'a mesh with a dense row': withHub(box(25, 20)),
  'a square grid': squareGrid(26),
  'many components': product(apart(40), box(4, 3)),
  'a random forest': symmetrised(randomRows(500, 500, 0.6, 1)),
  'a random graph': symmetrised(randomRows(300, 300, 3, 2)),
  'a solid of three unknowns a node': product(box(6, 6, 5), clique(3)),
  'a plane numbered by component': product(clique(2), box(24, 22)),
};

function patternOf(job: Job, rows: Rows, cols = rows.length) {
  let nnz = 0;
  const ptr = job.upload('i32', Int32Array.from([0, ...rows.map((row) => (nnz += row.length))]));
  return { rows: rows.length, cols, nnz, ptr, idx: job.upload('i32', Int32Array.from(rows.flat())) };
}

function* rowsOf(job: Job, { ptr, idx }: ReturnType<typeof patternOf>) {
  const [starts, members] = [yield* job.read(ptr), yield* job.read(idx)];
  return range(starts.length - 1).map((i) => [...members.subarray(starts[i], starts[i + 1])]);
}

/** The rows of each column of the Cholesky factor, by eliminating one vertex at a time. */
function factorColumns(graph: Rows, order: number[]): Rows {
  const position: number[] = [];
  order.forEach((vertex, k) => (position[vertex] = k));
  const columns = order.map((vertex, k) => [k, ...graph[vertex].map((i) => position[i]).filter((i) => i > k)]);
  order.forEach((_, k) => {
    const below = (columns[k] = sorted(columns[k])).slice(1);
    if (below.length > 0) columns[below[0]].push(...below);
  });
  return columns;
}

function analyse(device: Device, graph: Rows, ordering: OrderingName) {
  return fetchFrom('analyse', device as Backend, function* (job) {
    const found = yield* supernodesOf(job, patternOf(job, graph), ordering);
    const lists: Rows = [];
    for (const list of [found.order, found.position, found.first, found.height, found.parent])
      lists.push([...(yield* job.read(list))]);
    const [order, position, first, height, parent] = lists;
    return { order, position, first, height, parent, entries: found.entries, flops: found.flops };
  });
}

function matrixOf(rows: Rows, device: Device) {
  const [i, j] = [rows.flatMap((row, k) => row.map(() => k)), rows.flat()];
  return sparse.fromTriplets(
    { rows: i, cols: j, values: j.map(() => 1), shape: [rows.length, rows.length] },
    { dtype: 'f32', device },
  );
}

describeDevices('orderings', ({ device }) => {
  it('amd and rcm give the permutation that the CPU gives for A + Aᵀ', async () => {
    for (const rows of [[], [[]], randomRows(90, 90, 2, 3), box(7, 9)]) {
      for (const ordering of [amd, rcm]) {
        await withoutLeaks(device, async () => {
          const order = (await ordering(matrixOf(rows, device)).read()).toArray() as number[];
          assert.deepEqual(sorted(order), range(rows.length));
          assert.deepEqual(order, ordering(matrixOf(symmetrised(rows), cpu())).toArray());
        });
      }
    }
  });

  it('amd and rcm obey a signal', () =>
    withoutLeaks(device, () => {
      const [A, reason] = [matrixOf(path(5), device), new Error('enough')];
      for (const ordering of [amd, rcm])
        assert.throws(() => ordering(A, { signal: AbortSignal.abort(reason) }), reason);
    }));

  if (device.capabilities.schedule === 'gpu') return skipRest('a GPU leaves this work to the host');

  it('patterns are transposed, united and compared with their mirror images', async () => {
    for (const rows of [
      [],
      [[], []],
      randomRows(300, 300, 3, 4),
      symmetrised(randomRows(300, 300, 3, 5)),
      withHub(path(200)),
    ]) {
      await fetchFrom('patterns', device, function* (job) {
        const [A, columns] = [patternOf(job, rows), transposed(rows)];
        const [turned, entries] = [yield* transposedPattern(job, A), rows.flatMap((row, i) => row.map((j) => [i, j]))];
        assert.deepEqual(yield* rowsOf(job, turned), columns);
        assert.deepEqual(
          Array.from(yield* job.read(turned.source), (p) => entries[p]),
          columns.flatMap((column, j) => column.map((i) => [i, j])),
        );
        assert.deepEqual(yield* rowsOf(job, yield* symmetricGraph(job, A)), symmetrised(rows));
        assert.deepEqual(yield* symmetryOf(job, A), {
          diagonal: entries.filter(([i, j]) => i === j).length,
          unmirrored: entries.filter(([i, j]) => !rows[j].includes(i)).length,
        });
      });
    }
  });

  for (const [name, graph] of Object.entries(AWKWARD)) {
    it(`the supernodes of ${name} hold the factor that plain elimination gives`, async () => {
      for (const ordering of ['auto', 'amd', 'nested-dissection', 'rcm'] as const) {
        const { order, position, first, height, parent, entries, flops } = await withoutLeaks(device, () =>
          analyse(device, graph, ordering),
        );
        assert.deepEqual(
          order.map((vertex) => position[vertex]),
          range(graph.length),
        );
        const columns = factorColumns(graph, order);
        assert.equal(entries, columns.flat().length);
        assert.equal(
          flops,
          columns.reduce((sum, { length }) => sum + length ** 2, 0),
        );
        assert.deepEqual([first[0], first.at(-1)], [0, graph.length]);
        height.forEach((count, s) => {
          const rows = sorted(columns.slice(first[s], first[s + 1]).flat());
          const below = rows[first[s + 1] - first[s]];
          assert.equal(count, rows.length);
          assert.equal(parent[s], below === undefined ? -1 : first.findIndex((start) => start > below) - 1);
          // In a postorder, whatever lies between a supernode and its parent descends from that parent.
          for (let between = s + 1; between < parent[s]; between++)
            assert.ok(parent[between] > between && parent[between] <= parent[s]);
        });
      }
    });
  }

  it('the column order is a permutation', async () => {
    const triangular = randomRows(200, 200, 3, 6).map((row, i) => sorted([i, ...row.filter((j) => j < i)]));
    const cases = [
      [[], 0],
      [[[]], 3],
      [triangular, 200],
      [randomRows(400, 150, 2, 7), 150],
      [randomRows(90, 300, 4, 8), 300],
      [withHub(box(20, 15)), 301],
    ] as [Rows, number][];
    for (const [rows, n] of cases) {
      await fetchFrom('columns', device, function* (job) {
        const A = patternOf(job, rows, n);
        const { order } = yield* columnOrder(job, A, yield* transposedPattern(job, A));
        assert.deepEqual([...(yield* job.read(order)).sort()], range(n));
      });
    }
  });

  it('nested dissection gives the order that one thread gives', async () => {
    for (const graph of [box(16, 15, 14), squareGrid(70)]) {
      const alone = await analyse(cpu({ threads: 1 }), graph, 'nested-dissection');
      assert.deepEqual(await analyse(device, graph, 'nested-dissection'), alone);
    }
  });

  it('a cancelled analysis stops between launches, and frees what it made', async () => {
    const [controller, graph] = [new AbortController(), box(9, 9, 9)];
    const cancelled = () =>
      fetchFrom('analyse', device, function* (job) {
        const pattern = patternOf(job, graph);
        controller.abort(new Error('enough'));
        yield* supernodesOf(job, pattern, 'nested-dissection');
      });
    await withoutLeaks(device, () => assert.rejects(within({ signal: controller.signal }, cancelled), /enough/));
  });
});

// The references are the entries of L in CHOLMOD, after its METIS.
it('the default order of a solid fills within 5% of what METIS leaves', async () => {
  const { entries } = await analyse(cpu(), product(box(13, 13, 13), clique(3)), 'auto');
  assert.ok(entries < 1.05 * 1_873_023, `${entries}`);
});

it('the default order of a small cube fills within 5% of what METIS leaves', async () => {
  const { entries } = await analyse(cpu(), box(22, 22, 22), 'auto');
  assert.ok(entries < 1.05 * 2_009_014, `${entries}`);
});

it('nested dissection of a shuffled brick fills within 5% of what METIS leaves', async () => {
  const brick = box(24, 15, 11);
  const [n, step] = [brick.length, 1237];
  const shuffled: Rows = [];
  brick.forEach((row, i) => (shuffled[(i * step) % n] = sorted(row.map((j) => (j * step) % n))));
  const { entries } = await analyse(cpu(), shuffled, 'nested-dissection');
  assert.ok(entries < 1.05 * 449_544, `${entries}`);
});
