import assert from 'node:assert/strict';
import { it } from 'node:test';
import fc from 'fast-check';
import { peakBytes } from '../../src/bench/memory.js';
import { dense, type DType, einsum, type LevelFormat, sparse, SparseArray } from '../../src/index.js';
import type { Backend } from '../../src/runtime/backend.js';
import { einsumPlains } from '../reference/einsum.js';
import { type Plain, type PlainSparse, positions } from '../reference/plain.js';
import { assertMatches, denseOn, entriesOf, sparseOn } from '../support/arrays.js';
import { describeDevices, withoutLeaks } from '../support/devices.js';
import { runsInFull } from '../support/effort.js';
import { dtypesOn, forAll, formats, orders, plains, randomStream, sparsePlains } from '../support/generate.js';

const LETTERS = [...'ijklm'];

type Operand = readonly [Plain, number[]] | readonly [PlainSparse, LevelFormat];

const place = (device: Backend, [plain, layout]: Operand) =>
  Array.isArray(layout) ? denseOn(device, plain, layout) : sparseOn(device, plain as PlainSparse, layout);

function operands(dtype: DType, shape: number[], isSparse: boolean, anyFill = false): fc.Arbitrary<Operand> {
  const rank = shape.length;
  if (!isSparse || rank === 0) return fc.tuple(plains(dtype, shape), orders(rank));
  return fc.tuple(sparsePlains(dtype, shape, { anyFill }), formats(rank));
}

/** Operands for these subscripts, where `kinds` has an s for each sparse one. */
function problems(device: Backend, inputs: string[], output: string, kinds: string, anyFill = false) {
  const size = fc.oneof({ arbitrary: fc.integer({ min: 2, max: 3 }), weight: 30 }, fc.constantFrom(1, 1, 1, 0));
  const sizes = fc.array(size, { minLength: LETTERS.length, maxLength: LETTERS.length });
  return fc.tuple(sizes, fc.constantFrom(...dtypesOn(device))).chain(([lengths, dtype]) => {
    const shapeOf = (input: string) => [...input].map((letter) => lengths[LETTERS.indexOf(letter)]);
    const all = inputs.map((input, k) => operands(dtype, shapeOf(input), kinds[k] === 's', anyFill));
    return fc.tuple(...all).map((list) => ({ inputs, output, list }));
  });
}

/** Subscripts, which operands are sparse, and whether the result is. */
const KINDS = [
  ['ijk->ij', 's', true],
  ['ijk->jk', 's', true],
  ['iji->', 's', false],
  ['ijk,k->ij', 'sd', true],
  ['ijk,j,k->i', 'sdd', false],
  ['ijk,jl->ilk', 'sd', true],
  ['ijk,il,kl->jl', 'sdd', false],
  ['ijkl,im,jm,km->lm', 'sddd', false],
  ['ij,ik,kj->ij', 'sdd', true],
  ['ij,jk->ki', 'ds', false],
  ['ij,jk->ik', 'ss', true],
  ['lij,ljk->lik', 'ss', true],
  ['lij,ljk->lik', 'dd', false],
  ['ij,kl->ikjl', 'ss', true],
  ['ijk,kji->', 'ss', false],
  ['ij,jk,ki->', 'sss', false],
  ['ij,jk,ki->kji', 'sss', true],
  ['lij,ljk,lki->l', 'sss', true],
  ['ij,jk,kil->l', 'sss', true],
  ['ilj,jk,ki->lj', 'sss', true],
  ['ij,ik,il,jk,jl,kl->', 'ssssss', false],
] as const;

describeDevices('einsum', (target) => {
  const { device } = target;
  const check = async ({ inputs, output, list }: { inputs: string[]; output: string; list: Operand[] }) => {
    const result = einsum(`${inputs.join()}->${output}`, ...list.map((operand) => place(device, operand)));
    await assertMatches(
      result,
      einsumPlains(
        inputs,
        output,
        list.map(([plain]) => plain),
      ),
    );
    return result;
  };

  it('gives what dense arithmetic does, for any subscripts of orders 0 to 5 in any formats', async () => {
    const subscript = fc.array(fc.constantFrom(...LETTERS), { maxLength: 5 }).map((letters) => letters.join(''));
    const cases = fc
      .array(fc.tuple(subscript, fc.constantFrom('s', 'd')), { minLength: 1, maxLength: 3 })
      .chain((terms) => {
        const [inputs, kinds] = [terms.map(([input]) => input), terms.map(([, kind]) => kind).join('')];
        const outputs = fc.shuffledSubarray([...new Set(inputs.join(''))]);
        return outputs.chain((output) => problems(device, inputs, output.join(''), kinds));
      });
    await forAll(target, cases, check, {
      runs: runsInFull(target) ? 200 : 12,
      compiledRuns: target.name === 'cuda' ? 30 : 2,
    });
  });

  for (const [subscripts, kinds, isSparse] of KINDS) {
    it(`gives a ${isSparse ? 'sparse' : 'dense'} ${subscripts} of ${kinds}`, async () => {
      const [inputs, output] = subscripts.split('->');
      const cases = problems(device, inputs.split(','), output, kinds);
      const checkKind = async (problem: Parameters<typeof check>[0]) =>
        assert.equal((await check(problem)) instanceof SparseArray, isSparse);
      await forAll(target, cases, checkKind, { runs: runsInFull(target) ? 6 : 1, compiledRuns: 1 });
    });
  }

  it('counts a fill, in a lone operand and in a dense result', async () => {
    const cases = fc.oneof(
      problems(device, ['ijik'], 'ki', 's', true),
      problems(device, ['ijk', 'jl', 'kl'], 'il', 'sdd', true),
    );
    await forAll(target, cases, check, { runs: 6, compiledRuns: 1 });
  });

  it('adds up a slice that is too long for one worker, at any number of columns', () =>
    withoutLeaks(device, async () => {
      const random = randomStream(3);
      const plain = (shape: number[], holds: (at: number[]) => boolean = () => true): PlainSparse => {
        const stored = positions(shape).map(holds);
        return {
          dtype: 'f32',
          shape,
          fill: 0,
          stored,
          values: stored.map((has) => (has ? Math.floor(random() * 7) - 3 : 0)),
        };
      };
      const tensor = plain([3, 35, 34], ([i]) => i === 2 || (i === 0 && random() < 0.02));
      for (const columns of [1, 6, 19]) {
        const list: Operand[] = [[tensor, { levels: ['compressed', 'compressed', 'compressed'], order: [2, 0, 1] }]];
        list.push([plain([35, columns]), [0, 1]], [plain([34, columns]), [1, 0]]);
        await check({ inputs: ['ijk', 'jl', 'kl'], output: 'il', list });
      }
    }));

  it('costs only the entries of hypersparse operands', () =>
    withoutLeaks(device, async () => {
      const [N, options] = [1e9, { device, dtype: 'f32' } as const];
      const T = sparse.fromCoords(
        {
          coords: [
            [3, N - 1, N - 1],
            [0, 5, 5],
            [7, 7, N - 2],
          ],
          values: [2, 3, 5],
          shape: [N, N, N],
        },
        options,
      );
      assert.deepEqual(await entriesOf(einsum('ijk,lmk->ijlm', T, T).asFormat('coo')), {
        coordinates: [
          [3, 0, 3, 0],
          [3, 0, N - 1, 5],
          [N - 1, 5, 3, 0],
          [N - 1, 5, N - 1, 5],
        ],
        values: [4, 6, 6, 34],
        fill: 0,
      });
      await assertMatches(einsum('ijk,ijk,r', T, T, dense.from([1, 2], options)), {
        dtype: 'f32',
        shape: [2],
        values: [38, 76],
      });
    }));

  it('closes the cycles of a wheel without listing the paths through its hub', () =>
    withoutLeaks(device, async () => {
      // The rim is a cycle of n vertices, so there are n triangles, each in 6 orders, and no clique of four.
      const n = runsInFull(target) ? 20_000 : 200;
      const ends = Array.from({ length: n }, (_, k) => [
        [0, k + 1],
        [k + 1, ((k + 1) % n) + 1],
      ]).flat();
      const [rows, cols] = [0, 1].map((side) => [
        ...ends.map((edge) => edge[side]),
        ...ends.map((edge) => edge[1 - side]),
      ]);
      const A = sparse.fromTriplets(
        { rows, cols, values: rows.map(() => 1), shape: [n + 1, n + 1] },
        { device, dtype: 'f32' },
      );
      const batch = A.reshape([1, n + 1, n + 1]);
      const counts = [
        [() => einsum('ij,jk,ki->', A, A, A), 6 * n],
        [() => einsum('ij,jk,ik->i', A, A, A), 6 * n],
        [() => einsum('ij,jk,ki->ijk', A, A, A), 6 * n],
        [() => einsum('bij,bjk,bki->b', batch, batch, batch), 6 * n],
        [() => einsum('ij,ik,il,jk,jl,kl->', A, A, A, A, A, A), 0],
      ] as const;
      for (const [count, expected] of counts) {
        assert.ok((await peakBytes(device, () => count())) < 4000 * n, String(count));
        assert.equal((await count().sum().read()).item(), expected, String(count));
      }
    }));

  it('skips implicit zeros, so that NaN reaches only what stores its index', () =>
    withoutLeaks(device, async () => {
      const options = { device, dtype: 'f32' } as const;
      const T = sparse.fromDense([[[0, -3]], [[2, 0]]], options);
      const result = einsum('ijk,k->ij', T, dense.from([NaN, 1], options));
      await assertMatches(result, { dtype: 'f32', shape: [2, 1], values: [-3, NaN] });
    }));
});
