import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { literal } from '../../src/compiler/builder/expr.js';
import type { Kernel } from '../../src/compiler/builder/kernel.js';
import * as L from '../../src/compiler/language.js';
import { printKernel } from '../../src/compiler/ptx/printer.js';
import type { ElementType } from '../../src/core/dtype.js';
import { needsProgram } from '../support/needs.js';
import { assemble } from '../support/ptxas.js';

const opcodes = (kernel: Kernel, pattern: RegExp) =>
  printKernel(kernel.program)
    .source.split(/\s+/)
    .filter((word) => pattern.test(word));

const copy = (type: ElementType, lanes: number, access = {}) =>
  L.kernel('copy', { x: L.input(type), y: L.output(type) }, ({ x, y }, i) =>
    y.store(i.mul(lanes), x.vectorAt(i.mul(lanes), lanes, access), access),
  );

describe('the PTX printer', () => {
  test('moves an aligned vector 16 bytes at a time, and any other an element at a time', () => {
    const moves = /^(ld|st)\.global/;
    assert.deepEqual(opcodes(copy('f32', 4, { aligned: true }), moves), ['ld.global.nc.v4.f32', 'st.global.v4.f32']);
    assert.deepEqual(opcodes(copy('f16', 8, { aligned: true }), moves), ['ld.global.nc.v4.b32', 'st.global.v4.b32']);
    assert.deepEqual(opcodes(copy('c128', 1), moves), ['ld.global.nc.v2.f64', 'st.global.v2.f64']);
    assert.deepEqual(opcodes(copy('f64', 2), /^st\./), ['st.global.f64', 'st.global.f64']);
  });

  test('never reads a written buffer through the read-only cache', () => {
    const double = L.kernel('double', { y: L.output('f32') }, ({ y }, i) => y.update(i, (old) => old.mul(2)));
    assert.deepEqual(opcodes(double, /^ld\.global/), ['ld.global.f32']);
  });

  test('rounds every float operation explicitly, so that only mulAdd fuses', () => {
    const mixed = L.kernel('mixed', { y: L.output('f32') }, ({ y }, i) =>
      y.update(i, (v) => v.mul(v).add(1).mulAdd(v, v).sub(v).div(v)),
    );
    const expected = ['mul.rn.f32', 'add.rn.f32', 'fma.rn.f32', 'sub.rn.f32', 'div.rn.f32'];
    assert.deepEqual(opcodes(mixed, /^(add|sub|mul|div|fma).*f32$/), expected);
  });

  test('asks for shared memory at launch only past 48 KiB', () => {
    const sharing = (words: number) =>
      L.groupKernel('sharing', 32, {}, (_, group) => group.shared('i32', words).store(group.thread, 0)).program;
    assert.equal(printKernel(sharing(12288)).dynamicBytes, 0);
    assert.equal(printKernel(sharing(12292)).dynamicBytes, 49168);
  });

  test('prints what ptxas accepts for every width of every type', needsProgram('ptxas'), () => {
    const types = ['bool', 'u8', 'i16', 'u16', 'f16', 'i32', 'u32', 'f32', 'f64', 'c64', 'c128'] as const;
    const accesses = [{}, { aligned: true }, { aligned: true, streaming: true }];
    const copies = types.flatMap((type) =>
      [1, 2, 4, 8].flatMap((lanes) => accesses.map((access) => copy(type, lanes, access))),
    );
    assemble(copies.map(({ program }) => printKernel(program)));
  });

  test('prints what ptxas accepts when every operand is a constant', needsProgram('ptxas'), () => {
    const constants = L.groupKernel('constants', 64, { y: L.output('f64'), n: L.output('i32') }, ({ y, n }, group) => {
      const [yes, word] = [literal('bool', 1), literal('u32', 2 ** 32 - 1)];
      const floats = [literal('f32', NaN), literal('f64', -Infinity)];
      const integers = [literal('i32', -(2 ** 31)), word];
      const results = [
        ...[...floats, ...integers].flatMap((c) => [
          ...[c.add(c), c.sub(c), c.mul(c), c.div(c), c.min(c), c.lt(c), c.ne(c), yes.select(c, c)],
          ...[c.to('i32'), c.to('u32'), c.to('f32'), group.shuffle('up', c, 1), L.variable(c)],
        ]),
        ...floats.flatMap((c) => [c.neg(), c.abs(), c.sqrt(), c.floor(), c.round(), c.mulAdd(c, c)]),
        ...integers.flatMap((c) => [c.not(), c.xor(c), c.rem(c), c.shl(1), c.shr(1), c.clz(), c.popcount()]),
        ...[word.bitcast('f32'), floats[0].bitcast('i32'), floats[1].highWord(), L.fromWords(word, word)],
        ...[word.mulHigh(word), yes.not(), yes.and(yes), yes.select(yes, yes), group.ballot(yes)],
        n.atomic('compareExchange', 0, -1, 1),
      ];
      const [shared, local] = [group.shared('f64', 8192), L.localArray('f64', 4)];
      for (const memory of [shared, local]) memory.store(1, 0.5);
      L.when(yes, () => y.prefetch(2 ** 31 - 1));
      [...results, shared.at(1), local.at(1)].forEach((result, k) => y.store(k, result.to('f64')));
    });
    assemble([printKernel(constants.program)]);
  });
});
