// What Lacuna aims for, which each page's summary is held to. A goal is the mean ratio of the rows that it picks,
// unless it has a `most`: then it is the greatest of `measure`. `each` is a floor under every row.
const isStandard = ({ group = 'generated' }) => group === 'generated' || group === 'real';

/** Picks a suite's rows by any of their fields: equal to a string, or matching an expression. */
function rows(suite, fields) {
  const fits = (row) => Object.entries(fields).every(([key, want]) => want.test?.(row[key]) ?? row[key] === want);
  return { suite, picks: (row) => fits(row) && ('group' in fields || 'workload' in fields || isStandard(row)) };
}

const planned = (dtype) => rows('spmv', { variant: 'auto', dtype });
const atOwnSize = (variant) => rows('spmv', { variant, dtype: 'f64', group: 'own size' });
const merged = rows('merge', { variant: /^(auto|levels csr)/, workload: /^\w+$/ });
const multiplied = rows('spgemm', { variant: 'A·A' });
const wide = rows('spmm', { variant: 'S·D', dtype: 'f32', group: 'generated' });
const micros = ({ time }) => time.median;

/** Rows with a matrix's own values, if it has few enough for a table or if it has more. */
function ownValues(areFew) {
  const { suite, picks } = rows('spmv', { variant: 'auto, own values', dtype: 'f64' });
  return { suite, picks: (row) => picks(row) && row.details.distinct <= 256 === areFew };
}

function spmvGoals({ own, random, single }) {
  return [
    { work: 'Planned matrix × vector, own values, f64', ...ownValues(true), target: own },
    { work: 'The same with over 256 distinct values', ...ownValues(false), target: random, each: 1 },
    { work: 'Planned matrix × vector, random values, f64', ...planned('f64'), target: random, each: 1 },
    { work: 'Planned matrix × vector, random values, f32', ...planned('f32'), target: single, each: 0.95 },
    {
      work: 'Planning it',
      ...rows('spmv', { variant: /^auto/ }),
      measure: ({ details }) => Number(details['plan/peer']),
      most: 20,
      unit: " of the peer's products",
    },
  ];
}

function structureGoals(target, columnSums) {
  return [
    { work: 'Triplets → CSR', ...rows('build', { variant: 'triplets' }), target },
    { work: 'Transpose', ...rows('build', { variant: 'transpose' }), target },
    { work: 'A + B, two patterns', ...rows('elementwise', { variant: 'A + B' }), target: 1.5 },
    { work: 'Row sums', ...rows('elementwise', { variant: 'row sums' }), target: 1.5 },
    { work: 'Column sums', ...rows('elementwise', { variant: 'column sums' }), target: columnSums },
    {
      work: '`axpy`, and arithmetic on one pattern',
      ...rows('elementwise', { variant: /axpy|same pattern|scalar/ }),
      target: 0.9,
    },
  ];
}

function algebraGoals({ dense, spectra }) {
  return [
    {
      work: 'Dense `qr`, `eigh` and `svd`, middle sizes',
      ...rows('dense', { workload: /square|tall/ }),
      target: dense,
      each: dense,
    },
    { work: '`eigsh` and `svds`', ...rows('spectra', { variant: /eigsh|svds/ }), target: spectra },
    { work: '`expmMultiply`', ...rows('spectra', { variant: /expm/ }), target: 2 },
  ];
}

function factorGoals({ factor, refactor, solve, dense }) {
  const factored = rows('factor', { variant: /^(cholesky|ldl|lu)$/ });
  return [
    { work: 'Cholesky', ...rows('factor', { variant: 'cholesky' }), ...factor },
    { work: 'LDL and LU', ...rows('factor', { variant: /^(ldl|lu)$/ }), ...factor },
    { work: '`refactor`', ...factored, column: 'refactor ratio', ...refactor },
    { work: 'A solve with the factors', ...factored, column: 'solve ratio', ...solve },
    {
      work: 'Fill',
      ...factored,
      measure: ({ details }) => Number(details['fill/peer']),
      most: 1.05,
      unit: " of the peer's",
    },
    { work: 'Dense `lu`, 600²', ...rows('factor', { variant: 'dense lu' }), target: dense },
  ];
}

function inMilliseconds(work, picked, measure, most) {
  return { work, ...picked, measure: (row) => measure(row) / 1000, most, unit: ' ms' };
}

const multigrid = (problem, workload, most) =>
  inMilliseconds(`Multigrid with set-up, ${problem}`, rows('solve', { variant: 'cg + amg', workload }), micros, most);

const firstUse = (work, workload, measure, most) => inMilliseconds(work, rows('startup', { workload }), measure, most);

const everyFunction = ['large', 'small'].map((workload) => ({
  work: `Every public function, ${workload} inputs`,
  ...rows('calls', { workload }),
  target: 1,
  each: 1,
}));

export const TARGETS = {
  cuda: [
    ...spmvGoals({ own: 2.5, random: 1.4, single: 1.25 }),
    { work: "Planned, at the files' own size", ...atOwnSize('auto'), target: 1.2 },
    { work: 'The same in a recording', ...atOwnSize('auto, recorded'), target: 2 },
    { work: 'Unplanned matrix × vector', ...rows('spmv', { variant: 'unplanned' }), target: 1, each: 1 },
    {
      work: 'Hybrid sweep, `auto`, from N = 8000',
      ...rows('hybrid', { variant: 'auto', workload: /8000|\d{5}/ }),
      target: 2,
    },
    { work: 'Sparse × dense', ...wide, target: 2 },
    { work: 'Pruned f16 × dense', ...rows('spmm', { variant: 'S·D', dtype: 'f16' }), target: 1.5 },
    { work: 'Dense × sparse', ...rows('spmm', { variant: /^D/ }), target: 1.2 },
    { work: '`sddmm`', ...rows('sddmm', { group: 'generated' }), target: 2 },
    { work: 'Sparse × sparse', ...multiplied, target: 2.5 },
    ...['f64', 'f32', 'f16'].map((dtype) => ({
      work: `Dense 4096³, ${dtype}`,
      ...rows('gemm', { workload: 'square', dtype }),
      target: 0.85,
    })),
    ...algebraGoals({ dense: 0.4, spectra: 2 }),
    { work: 'Merge of eight', ...merged, target: 5 },
    ...structureGoals(2, 1.5),
    { work: 'CG iteration, 300²', ...rows('solve', { variant: 'cg iteration', workload: /300/ }), target: 15 },
    { work: 'CG iteration, 2048²', ...rows('solve', { variant: 'cg iteration', workload: /2048/ }), target: 2 },
    multigrid('1024²', /poisson 1024/, 25),
    multigrid('a surface', /surface/, 25),
    multigrid('128³', /³/, 55),
    ...factorGoals({ factor: { target: 2 }, refactor: { target: 0.8 }, solve: { target: 1 }, dense: 0.4 }),
    ...everyFunction,
    { work: 'A small call', ...rows('startup', { workload: 'call' }), measure: micros, most: 8, unit: ' µs' },
  ],
  webgpu: [{ work: 'Planned matrix × vector, f32', ...planned('f32'), target: 0.8 }],
  cpu: [
    ...spmvGoals({ own: 2, random: 1.5, single: 1.2 }),
    { work: 'Unplanned matrix × vector, one thread', ...rows('spmv', { variant: 'one thread' }), target: 0.9 },
    { work: 'Sparse × dense', ...wide, target: 1.5 },
    { work: 'Sparse × sparse', ...multiplied, target: 1.2 },
    { work: 'Merge of eight', ...merged, target: 2 },
    ...structureGoals(2.5, 1),
    {
      work: 'Poisson 1024², whole solve',
      ...rows('solve', { variant: 'cg + amg', workload: /poisson 1024/ }),
      peer: 'SciPy splu',
      target: 8,
    },
    { work: 'Multigrid with set-up', ...rows('solve', { variant: 'cg + amg' }), peer: 'PyAMG', target: 4 },
    { work: 'GMRES with a threshold `ilu`', ...rows('solve', { variant: 'gmres + ilu' }), target: 1 },
    ...factorGoals({
      factor: { target: 2.5, each: 1.2 },
      refactor: { target: 1, each: 1 },
      solve: { target: 1.2, each: 1.2 },
      dense: 0.6,
    }),
    { work: 'Saddle points', ...rows('factor', { variant: 'ldl', workload: /stokes|kkt/ }), target: 2, each: 1 },
    { work: 'Least squares', ...rows('factor', { variant: 'least squares', workload: /bundle|curve-fit/ }), target: 1 },
    { work: 'A small loop of `refactor` and `solve`', ...rows('factor', { variant: 'loop' }), target: 1 },
    { work: 'The same, recorded', ...rows('factor', { variant: 'recorded loop' }), target: 1 },
    ...algebraGoals({ dense: 0.6, spectra: 3 }),
    ...everyFunction,
    { work: 'Reading Matrix Market', ...rows('read', {}), target: 1.1 },
    firstUse('`import`', /small/, ({ phases }) => phases.import, 50),
    firstUse('A small product, from a cold start', /small/, micros, 150),
    firstUse('A large one, with no kernels cached', /large/, micros, 1500),
    {
      work: 'A small call, beyond its kernels',
      ...rows('startup', { workload: 'call' }),
      measure: ({ details }) => details['beyond µs'],
      most: 3,
      unit: ' µs',
    },
  ],
  wasm: ['f64', 'f32'].map((dtype) => ({
    work: `Planned matrix × vector, ${dtype}`,
    ...planned(dtype),
    peer: 'SciPy',
    target: 1.2,
  })),
};
