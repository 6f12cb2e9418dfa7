/**
 * Checks PTX without a GPU. If LACUNA_TEST_PTX names a folder, every kernel that a simulator runs is assembled when
 * its test file ends. The folder remembers what other files have assembled already.
 */
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { after } from 'node:test';
import type { Program } from '../../src/compiler/ir/program.js';
import { printKernel, printModule } from '../../src/compiler/ptx/printer.js';
import { observer } from '../../src/devices/simulator/device.js';

/** Assembles the programs in one run of ptxas, unoptimised, and fails with the lines that it refuses. */
export function assemble(programs: readonly Program[], card = 80) {
  const source = printModule(programs.map((program, k) => printKernel(program, card, `${program.name}_${k}`)));
  const folder = mkdtempSync(join(tmpdir(), 'lacuna-ptx-'));
  try {
    writeFileSync(join(folder, 'all.ptx'), source);
    const flags = [
      card === 90 ? '-arch=sm_90a' : `-arch=sm_${card}`,
      '--opt-level=0',
      '--warning-as-error',
      'all.ptx',
      '-o',
      'all.cubin',
    ];
    const { status, stderr, error } = spawnSync('ptxas', flags, { cwd: folder, encoding: 'utf8' });
    assert.ifError(error);
    const lines = source.split('\n');
    const quoted = stderr.replace(/line (\d+)/g, (place, number) => `${place} (${lines[number - 1].trim()})`);
    assert.equal(status, 0, quoted.slice(0, 4000));
  } finally {
    rmSync(folder, { recursive: true });
  }
}

const ledger = process.env.LACUNA_TEST_PTX;
if (ledger) {
  mkdirSync(ledger, { recursive: true });
  const fresh = new Map<string, Program>();
  observer.onProgram = (program) => {
    const entry = join(ledger, createHash('sha256').update(printKernel(program).source).digest('hex'));
    if (!existsSync(entry)) fresh.set(entry, program);
  };
  after(() => {
    const programs = [...fresh.values()];
    const forHopper = programs.filter((program) => printKernel(program, 90).architecture === 90);
    if (programs.length > 0) assemble(programs);
    if (forHopper.length > 0) assemble(forHopper, 90);
    for (const entry of fresh.keys()) writeFileSync(entry, '');
  });
}
