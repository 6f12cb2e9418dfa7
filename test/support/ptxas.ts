/**
 * Checks PTX without a GPU. If LACUNA_TEST_PTX names a folder, every kernel that a simulator runs is assembled when
 * its test file ends. The folder keeps the kernels, so that no other file assembles them again, and so that
 * test/heavy/architectures.test.ts can.
 */
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { after } from 'node:test';
import type { Program } from '../../src/compiler/ir/program.js';
import { printKernel, printModule, type PtxKernel } from '../../src/compiler/ptx/printer.js';
import { AMPERE, HOPPER } from '../../src/compiler/ptx/tensor.js';
import { observer } from '../../src/devices/simulator/device.js';

/** Notes, and the warning that a card with smaller multiprocessors ignores the hint of how many workgroups to fit. */
const HARMLESS = /^(ptxas info|.*\.minnctapersm.* ignored).*\n/gm;

/** Assembles one module, unoptimised, and fails with the lines that ptxas refuses or warns of. */
function assembleModule(kernels: readonly PtxKernel[], card: number) {
  const source = printModule(kernels.map((kernel, k) => ({ ...kernel, source: kernel.source.replace('(', `_${k}(`) })));
  const folder = mkdtempSync(join(tmpdir(), 'lacuna-ptx-'));
  try {
    writeFileSync(join(folder, 'all.ptx'), source);
    const target = `sm_${card}${kernels[0].architecture === HOPPER ? 'a' : ''}`;
    const flags = [`-arch=${target}`, '--opt-level=0', 'all.ptx', '-o', 'all.cubin'];
    const { status, stderr, error } = spawnSync('ptxas', flags, { cwd: folder, encoding: 'utf8' });
    assert.ifError(error);
    const lines = source.split('\n');
    const complaints = stderr
      .replace(HARMLESS, '')
      .replace(/line (\d+)/g, (place, number) => `${place} (${lines[number - 1].trim()})`);
    assert.ok(status === 0 && complaints === '', complaints.slice(0, 4000));
  } finally {
    rmSync(folder, { recursive: true });
  }
}

/**
 * Each kernel goes in a module that names the oldest architecture it claims, and ptxas refuses any newer instruction.
 * With no `card`, that checks them all at the cost of one.
 */
export function assemble(kernels: readonly PtxKernel[], card?: number) {
  for (const architecture of new Set(kernels.map((kernel) => kernel.architecture))) {
    const alike = kernels.filter((kernel) => kernel.architecture === architecture);
    assembleModule(alike, card ?? Math.max(architecture, AMPERE));
  }
}

export const ledger = process.env.LACUNA_TEST_PTX;
if (ledger) {
  mkdirSync(ledger, { recursive: true });
  const fresh = new Map<string, PtxKernel>();
  observer.onProgram = (program: Program) => {
    const usual = printKernel(program, AMPERE);
    for (const kernel of usual.architecture === AMPERE ? [usual, printKernel(program, HOPPER)] : [usual]) {
      const entry = join(ledger, createHash('sha256').update(kernel.source).digest('hex'));
      if (!existsSync(entry)) fresh.set(entry, kernel);
    }
  };
  after(() => {
    assemble([...fresh.values()]);
    for (const [entry, kernel] of fresh) writeFileSync(entry, JSON.stringify(kernel));
  });
}
