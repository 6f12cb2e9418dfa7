import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { describe, it } from 'node:test';
import { readDense, readLabelled } from '../../src/io/index.js';
import { FILE_OPTIONS } from '../../src/io/options.js';
import { MAIN, matrixMarket, workspace } from '../support/cli.js';
import { needsProgram, needsSamples, samplePath } from '../support/needs.js';

const A = [
  [4, 0, 0, -2],
  [0, 0, 0, 0],
  [1, 5, 3, 0],
];
const banner = (rest: string) => `%%MatrixMarket matrix coordinate ${rest}`;

const { lacuna, path, text, folder } = workspace({
  'a.mtx': matrixMarket(A),
  'x.csv': '1\n10\n100\n1000\n',
  'broken.mtx': banner('real general\n2 2 1\n0 1 1\n'),
  'unclear.csv': '1,2,3\n4,5,6\n',
  'years.csv': '2019,2020\n0.5,1\n2,3\n',
  'two.mtx': matrixMarket([
    [4, 0],
    [0, 4],
  ]),
  'loops.csv': 'from,to,weight\nann,ann,2\nbob,bob,4\nann,bob,1\n',
  'people.csv': 'from,to,weight\nann,bob,2\nbob,cy,3\n',
});

describe('the command line', () => {
  it('takes right-hand sides of whole numbers as a table, though they look like an edge list', () => {
    const run = lacuna('solve two.mtx - -o - --to csv', { input: '4 8\n12 16\n' });
    assert.equal(run.stdout, '1.,2.\n3.,4.\n');
  });

  it('matches the labels of two files by name, and refuses those that partly agree', () => {
    const solved = lacuna('solve loops.csv - -o - --to csv', { input: 'name,b\nbob,8\nann,4\n' });
    assert.equal(solved.stdout, ',0\nann,1.0\nbob,2.0\n');
    const times = (input: string) => lacuna('multiply loops.csv - -o - --to csv', { input });
    assert.equal(
      times('from,to\nbob,ann\n').stdout,
      '# row labels:/ann/bob\n# column labels:/bob/ann\nrow,col,value\nann,ann,1\nbob,ann,4\n',
    );
    assert.match(times('from,to\nbob,cy\n').stderr, /standard input lacks the label "ann"/);
  });

  it('gives reading flags to the inputs that use them, or to one, and refuses those that none uses', () => {
    const product = (flags: string) => lacuna(`multiply years.csv unclear.csv -o - --to csv ${flags}`.trim());
    assert.match(product('').stderr, /Pass --header or --no-header\. Put --for years\.csv first/);
    assert.match(product('--format dense --for years.csv --header').stdout, /^4\.5,6\.0,7\.5\n/);
    assert.equal(lacuna('multiply two.mtx unclear.csv -o - --format dense').status, 0);
    assert.equal(lacuna('solve two.mtx years.csv --for years.csv --header').status, 0);
    assert.match(lacuna('multiply two.mtx a.mtx -o - --no-header').stderr, /--header has no effect on any/);
    assert.match(lacuna('info a.mtx --index-base 1').stderr, /--index-base has no effect/);
    assert.equal(lacuna('info a.mtx --for b.mtx --header').status, 2);
  });

  it('has a flag for every option that a file may need', () => {
    const help = lacuna('info --help').stdout;
    for (const option of FILE_OPTIONS)
      assert.ok(help.includes(`--${option.replace(/[A-Z]/, '-$&').toLowerCase()}`), option);
  });

  it('exits 2 for bad usage, and 1 for bad input, with no stack trace', () => {
    const cases = {
      frobnicate: [2, /unknown command/],
      info: [2, /missing required argument/],
      'info a.mtx --threads 0': [2, /whole number/],
      'info a.mtx --device tpu': [2, /cpu, cuda/],
      'convert a.mtx a.what': [2, /--to/],
      'spy a.mtx -o a.jpg': [2, /\.png or \.svg/],
      'multiply - - -o c.mtx': [2, /only once/],
      'bench --suite none': [2, /spmv/],
      'bench --json a.mtx': [2, /\.json/],
      'info absent.mtx': [1, /FileError.*absent\.mtx/],
      'info broken.mtx': [1, /FormatError: broken\.mtx, line 3/],
      'info unclear.csv': [1, /Pass --format dense, --format edges or --format triplets\./],
      'multiply a.mtx a.mtx -o absent/c.mtx': [1, /FileError.*no folder absent/],
      'info a.mtx --device cuda:99': [1, /DeviceError/],
      'multiply a.mtx a.mtx -o c.mtx': [1, /ShapeError.*--transpose-a/],
    } as const;
    for (const [args, [status, message]] of Object.entries(cases)) {
      const run = lacuna(args);
      assert.deepEqual([run.status, run.stdout], [status, ''], args);
      assert.match(run.stderr, message);
      assert.doesNotMatch(run.stderr, /\n\s+at /);
    }
    assert.equal(text('a.mtx'), matrixMarket(A));
    assert.ok(!existsSync(path('c.mtx')));
  });

  it('has help, with examples, for every command that it lists', () => {
    const commands = [...lacuna('--help').stdout.matchAll(/^ {2}(\w+) \[options]/gm)].map(([, name]) => name);
    for (const name of ['bench', 'convert', 'devices', 'info', 'multiply', 'spy']) assert.ok(commands.includes(name));
    for (const name of commands)
      assert.match(lacuna(`${name} --help`).stdout, new RegExp(`Examples:\n.*lacuna ${name}`));
  });

  it('shows progress and colour only on a terminal, and no colour under NO_COLOR', needsProgram('script'), () => {
    const onTerminal = (NO_COLOR: string) =>
      spawnSync('script', ['-qec', '"$NODE" "$MAIN" info a.mtx', '/dev/null'], {
        cwd: folder,
        env: { ...process.env, NODE: process.execPath, MAIN, NO_COLOR, TERM: 'xterm' },
        encoding: 'utf8',
      }).stdout;
    const [coloured, plain, piped] = [onTerminal(''), onTerminal('1'), lacuna('info a.mtx')];
    assert.ok(coloured.includes('\x1b[1m') && !plain.includes('\x1b[1m'));
    assert.match(plain, /█.*Reading a\.mtx/);
    assert.deepEqual([piped.stderr, piped.stdout.includes('\x1b')], ['', false]);
  });

  it("keeps a file's name as text", { skip: process.platform === 'win32' && 'Windows forbids this name' }, () => {
    const name = 'odd\x1b[31m<b>.mtx';
    writeFileSync(path(name), matrixMarket([[1]]));
    for (const command of ['info', 'spy']) assert.ok(!lacuna([command, name]).stdout.includes('\x1b'));
    lacuna(['spy', name, '-o', 'odd.svg']);
    assert.match(text('odd.svg'), /odd.\[31m&#60;b&#62;/);
  });

  it('profiles a command, and saves its trace', () => {
    const run = lacuna('multiply a.mtx x.csv -o y.npy --profile --trace trace.json');
    assert.match(run.stderr, /operation +matmul +cpu +1 /);
    assert.ok(JSON.parse(text('trace.json')).traceEvents.some(({ cat }: { cat: string }) => cat === 'kernel'));
  });
});

describe('lacuna devices', () => {
  it('lists the CPU, and says why any other device is missing', () => {
    const [cpu, ...others] = lacuna('devices --json --threads 3').json();
    assert.deepEqual([cpu.name, cpu.available, cpu.threads], ['cpu', true, 3]);
    assert.ok(others.length >= 2 && others.every(({ description }: { description: string }) => description));
  });

  it('says that a compiler would help where there is none', () => {
    const env = { PATH: folder, CC: '', LACUNA_CC: '', LACUNA_CACHE_DIR: path('cache') };
    assert.match(lacuna('devices', { env }).stdout, /native +not available[^]*faster: Install GCC/);
  });
});

describe('lacuna info', () => {
  const info = (input: string) => lacuna('info - --json', { input }).json();

  it('surveys a matrix', () => {
    const { shape, nnz, dtype, sum, density, frobenius, symmetry, bandwidth, rowLengths, bytes, plan } = info(
      text('a.mtx'),
    );
    assert.deepEqual(
      { shape, nnz, dtype, sum, density, symmetry, bandwidth, rowLengths, bytes },
      {
        ...{ shape: [3, 4], nnz: 5, dtype: 'f64', sum: 11, density: 5 / 12, symmetry: 'none' },
        bandwidth: { lower: 2, upper: 3 },
        rowLengths: { min: 0, median: 2, mean: 5 / 3, max: 3, empty: 1 },
        bytes: 4 * 4 + 5 * 12,
      },
    );
    assert.ok(Math.abs(frobenius - Math.sqrt(55)) < 1e-14);
    assert.ok(plan.layout && plan.reason);
  });

  it('tells the kinds of symmetry apart', () => {
    const files = {
      symmetric: 'real general\n3 3 3\n1 2 3\n2 1 3\n1 3 0\n',
      'skew-symmetric': 'real general\n2 2 2\n1 2 3\n2 1 -3\n',
      hermitian: 'complex general\n2 2 2\n1 2 3 1\n2 1 3 -1\n',
      'pattern only': 'real general\n2 2 2\n1 2 3\n2 1 4\n',
      none: 'real general\n2 2 1\n1 2 3\n',
    };
    for (const [symmetry, file] of Object.entries(files)) assert.equal(info(banner(file)).symmetry, symmetry);
  });

  it('takes huge, empty and many-sided arrays, and sums that are not finite', () => {
    const huge = info(banner('real general\n2000000000 2000000000 1\n2000000000 1 inf\n'));
    assert.deepEqual([huge.sum, huge.bandwidth.lower, huge.rowLengths.empty], ['Infinity', 2e9 - 1, 2e9 - 1]);
    assert.deepEqual(info(banner('real general\n0 3 0\n')).shape, [0, 3]);
    const tensor = lacuna('info - --format tns --json', { input: '1 2 3 1.5\n2 1 1 2\n' }).json();
    assert.deepEqual([tensor.shape, tensor.sum], [[2, 2, 3], 3.5]);
  });

  it('agrees with the recorded facts of sample files', needsSamples(), () => {
    const expected = JSON.parse(readFileSync(samplePath('expected.json'), 'utf8'));
    for (const name of ['matrices/lp_e226.mtx.gz', 'formats/matrix-market/array_skew-symmetric.mtx']) {
      const [found, want] = [lacuna(['info', samplePath(name), '--json']).json(), expected[name]];
      assert.deepEqual([found.shape, found.nnz], [want.shape, want.nnz]);
      for (const key of ['sum', 'frobenius']) assert.ok(Math.abs(found[key] - want[key]) <= 1e-12 * want.frobenius);
    }
  });
});

describe('lacuna convert', () => {
  it('goes through a pipe in a binary format, and into a gzipped file', async () => {
    const piped = lacuna('convert a.mtx - --to npz --json');
    assert.equal(JSON.parse(piped.stderr).nnz, 5);
    assert.match(lacuna('convert - b.mtx.gz', { input: piped.bytes }).stdout, /b\.mtx\.gz: 3 × 4, f64, 5 entries/);
    assert.deepEqual((await readDense(path('b.mtx.gz'))).toArray(), A);
  });

  it('keeps labels, and changes the dtype when asked', async () => {
    lacuna('convert people.csv people.tsv --relabel');
    assert.deepEqual((await readLabelled(path('people.tsv'), { relabel: true })).rowLabels, ['ann', 'bob', 'cy']);
    lacuna('convert a.mtx a.npy --dtype f32');
    assert.equal((await readDense(path('a.npy'))).dtype, 'f32');
  });
});

describe('lacuna multiply', () => {
  it('multiplies by a vector, on any device', async () => {
    for (const device of ['cpu', 'simulator']) {
      const { bytes } = lacuna(`multiply - x.csv -o - --device ${device}`, { input: text('a.mtx') });
      assert.deepEqual((await readDense(bytes)).toArray(), [[-1996], [0], [351]]);
    }
  });

  it('multiplies sparse matrices, transposed', async () => {
    assert.equal(lacuna('multiply a.mtx a.mtx --transpose-b -o gram.npz --json').json().nnz, 4);
    const gram = (await readDense(path('gram.npz'))).toArray() as number[][];
    assert.deepEqual(gram.flat(), [20, 0, 4, 0, 0, 0, 4, 0, 35]);
  });
});

describe('lacuna spy', () => {
  it('draws in the terminal, or saves a PNG', () => {
    assert.match(lacuna('spy a.mtx --size 4').stdout, /│⠥⠌│\n└──┘\na\.mtx: 3 × 4, 5 entries/);
    lacuna('spy a.mtx -o a.png');
    assert.deepEqual(readFileSync(path('a.png')), lacuna('spy a.mtx -o -').bytes);
  });
});
