/** `lacuna/io`, `lacuna/plot` and the command line. */
import { execFileSync } from 'node:child_process';
import { statSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import * as io from '../../io/index.js';
import * as plot from '../../plot/index.js';
import type { Python } from '../peers/python.js';
import { type Call, type Calls, type Inputs, prepared } from './inputs.js';

/** The calls whose files go in `folder`, which all work on the host. Python writes the formats that Lacuna only reads, if it is there. */
export function fileCalls(folder: string, python: Python | undefined): Calls {
  const path = (name: string): string => join(folder, name);
  const saved = async (name: string, array: Parameters<typeof io.write>[1]): Promise<string> => (
    await io.write(path(name), array),
    path(name)
  );
  const quoted = (name: string): string => JSON.stringify(path(name));

  const reading = (
    name: string,
    pick: 'A' | 'X',
    reader: 'read' | 'readSparse' | 'readDense',
    peer?: string,
  ): Call<unknown> =>
    prepared({
      prepare: (inputs) => saved(name, inputs[pick]),
      run: ({ on: { device } }, file) => io[reader](file, { device }),
      peer: peer?.replace('FILE', quoted(name)),
    });
  /** Files differ in size between writers, so the answer is the matrix. */
  const writing = (name: string, peer?: string): Call<unknown> => ({
    run: async ({ A }) => (await saved(name, A), A),
    peer: peer && `(${peer.replace('FILE', quoted(`peer-${name}`))}, A)[1]`,
  });
  const foreign = (name: string, format: 'h5ad' | 'mat'): Call<unknown> =>
    prepared({
      prepare: () => (python as Python).call('calls', `write_${format}`, { path: path(name) }),
      run: ({ on: { device } }) => io.read(path(name), { device }),
      peer: `read_${format}(${quoted(name)})`,
    });

  const calls: Calls = {
    'read, npz': reading('A.npz', 'A', 'read', 'sp.load_npz(FILE)'),
    'read, mtx': reading('A.mtx', 'A', 'read', 'scipy.io.mmread(FILE).tocsr()'),
    'read, mtx.gz': reading('A.mtx.gz', 'A', 'read', 'scipy.io.mmread(FILE).tocsr()'),
    'readSparse, edges': reading('A.edges', 'A', 'readSparse'),
    'readDense, npy': reading('X.npy', 'X', 'readDense', 'np.load(FILE)'),
    'readDense, csv': reading('X.csv', 'X', 'readDense', 'np.loadtxt(FILE, delimiter=",")'),
    readLabelled: prepared({
      prepare: ({ A }) => saved('A.csv', A),
      run: async ({ on: { device } }, file) => (await io.readLabelled(file, { device })).array,
    }),
    ...(python && { 'read, h5ad': foreign('A.h5ad', 'h5ad'), 'read, mat': foreign('A.mat', 'mat') }),
    'write, npz': writing('out.npz', 'sp.save_npz(FILE, A, False)'),
    'write, mtx': writing('out.mtx', 'scipy.io.mmwrite(FILE, A)'),
    'write, csv': writing('out.csv'),
    encode: { run: ({ A }) => io.encode(A, { format: 'npz' }).length },
    spy: { run: async ({ A }) => (await plot.spy(A)).png().length },
    rowLengthHistogram: { run: async ({ A }) => (await plot.rowLengthHistogram(A)).html().length },
    convergence: { run: async ({ x }) => (await plot.convergence(x.slice([0, 200]).toTypedArray())).html().length },
  };
  return Object.fromEntries(Object.entries(calls).map(([name, call]) => [name, { ...call, onHost: true }]));
}

export const programPath = (): string => fileURLToPath(new URL('cli/main.js', import.meta.resolve('lacuna')));

/** The commands, each in a process of its own that runs in `folder`. */
export function commandCalls(folder: string): Calls {
  let savedFor: Inputs | undefined;
  async function save(inputs: Inputs): Promise<void> {
    const { A, B, L, x } = inputs;
    if (savedFor === inputs) return;
    const files = Object.entries({ 'A.mtx': A, 'B.npz': B, 'L.npz': L, 'x.npy': x });
    for (const [name, array] of files) await io.write(join(folder, name), array);
    savedFor = inputs;
  }
  const command = (line: string, onHost = false): Call<unknown> => ({
    onHost,
    prepare: save,
    run({ on }) {
      const words = line.split(' ');
      const place = onHost ? [] : ['--device', on.device.name];
      execFileSync(process.execPath, [programPath(), ...words, ...place], { cwd: folder, stdio: 'ignore' });
      return words.includes('-o') ? statSync(join(folder, words[words.length - 1])).size : 0;
    },
  });
  return {
    'lacuna info': command('info A.mtx', true),
    'lacuna convert': command('convert A.mtx out.npz', true),
    'lacuna multiply': command('multiply B.npz x.npy -o out.npy'),
    'lacuna merge': command('merge B.npz L.npz -o out.npz'),
    'lacuna solve': command('solve L.npz x.npy -o out.npy'),
    'lacuna spy': command('spy B.npz -o out.png', true),
  };
}
