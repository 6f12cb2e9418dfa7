/** Runs suites on devices. */
import { cpus, release, totalmem, type } from 'node:os';
import { showBytes } from '../core/show.js';
import type { Backend } from '../runtime/backend.js';
import { Bench, type BenchOptions, type Observer } from './bench.js';
import { describeDevice } from './devices.js';
import { copyBandwidth } from './memory.js';
import { Python } from './peers/python.js';
import { meansOf, type Results, type Section } from './results.js';
import type { Suite } from './suite.js';

function describeMachine(): Results['machine'] {
  return {
    processor: cpus()[0]?.model.trim() ?? 'unknown',
    memory: showBytes(totalmem()),
    system: `${type()} ${release()} ${process.arch}`,
    node: process.version,
    date: new Date().toISOString(),
  };
}

export async function runSuites(
  suites: ReadonlyMap<string, Suite>,
  devices: readonly Backend[],
  options: BenchOptions,
  observer: Observer = {},
): Promise<Results> {
  const sections: Section[] = [];
  for (const device of devices) {
    const suitable = [...suites].filter(([, suite]) => suite.suits?.(device) ?? true);
    if (suitable.length === 0) continue;
    const facts = {
      device: device.name,
      description: describeDevice(device),
      copyBandwidth: await copyBandwidth(device, options.scale / (options.sharers ?? 1)),
    };
    using python = new Python(device, options.budget);
    for (const [name, suite] of suitable) {
      const section: Section = { suite: name, ...facts, rows: [], means: [], notes: [], failures: [] };
      sections.push(section);
      observer.begin?.(section);
      const bench = new Bench(device, options, python, section, observer);
      await bench.attempt(name, () => suite.run(bench));
      section.means.push(...meansOf(section.rows));
      observer.end?.(section);
      device.trim();
    }
  }
  return { machine: describeMachine(), sections, passed: sections.every(({ failures }) => failures.length === 0) };
}
