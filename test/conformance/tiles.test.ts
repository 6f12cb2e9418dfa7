import assert from 'node:assert/strict';
import { it } from 'node:test';
import { choose, constant, type Expr, groupKernel, output, pack, unpack } from '../../src/compiler/language.js';
import { sequence } from '../../src/core/shape.js';
import { fragmentSums, multiplyGpuTile, threadSums } from '../../src/kernels/gemm/gpu-tile.js';
import { fetchFrom } from '../../src/runtime/perform.js';
import { describeDevices } from '../support/devices.js';

const [SIDE, DEPTH] = [32, 21];

describeDevices("a workgroup's tile of a product", ({ device }) => {
  const { schedule, tensorCores } = device.capabilities;
  for (const [type, threads] of [
    ['f32', 64],
    ['f32', 256],
    ['f64', 64],
    ['f64', 256],
  ] as const) {
    const skip = schedule === 'cpu' || (type === 'f64' && !tensorCores);
    it(
      `multiplies factors that are worked out as they are read, in ${type} on ${threads} threads`,
      { skip },
      async () => {
        const tile = groupKernel('tile', threads, { c: output(type) }, ({ c }, group) => {
          const factor = (entry: (outer: Expr, p: Expr) => Expr) => ({
            linesAlongDepth: false,
            at: (outer: Expr, p: Expr, lanes: number) =>
              pack(
                sequence(lanes).map((k) =>
                  choose(p.lt(DEPTH), () => entry(outer.add(k), p).to(type), constant(type, 0)),
                ),
              ),
          });
          const sums = type === 'f64' ? fragmentSums(group, SIDE, SIDE, 2) : threadSums(group, type, SIDE);
          const factors = [factor((i, p) => i.sub(p)), factor((j, p) => j.xor(p))] as const;
          multiplyGpuTile(group, sums, factors, constant('i32', DEPTH), { depth: 8, padding: 4 });
          for (const run of sums.runs(constant('i32', 0), constant('i32', 0)))
            unpack(run.sums).forEach((sum, k) => c.store(run.row.mul(SIDE).add(run.column).add(k), sum));
        });
        const got = await fetchFrom('test', device, (job) => {
          const c = job.alloc(type, SIDE * SIDE);
          job.run(tile, 1, { c });
          return job.read(c);
        });
        const entry = (i: number, j: number) => sequence(DEPTH).reduce((sum, p) => sum + (i - p) * (j ^ p), 0);
        assert.deepEqual(
          [...got],
          sequence(SIDE).flatMap((i) => sequence(SIDE).map((j) => entry(i, j))),
        );
      },
    );
  }
});
