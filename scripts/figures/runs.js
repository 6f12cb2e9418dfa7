// The runs of `lacuna bench` behind each published page. MATRICES stands for the real matrices: files, or folders of them.
import { availableParallelism } from 'node:os';

const CORES = availableParallelism();

/** With fewer, ranks and threads differ by less than the noise. */
const CORES_FOR_MPI = 8;

function runsOf(page, shared, suites) {
  return Object.entries(suites).map(([suite, own]) => ({
    page,
    name: suite,
    command: `lacuna bench ${own} --suite ${suite} ${shared}`,
  }));
}

const ON_CUDA = runsOf('cuda', '--device cuda --peers', {
  spmv: 'MATRICES --real tiled,permuted,scattered,own',
  spmm: 'MATRICES',
  sddmm: 'MATRICES',
  spgemm: '',
  merge: '',
  build: 'MATRICES',
  elementwise: 'MATRICES',
  gemm: '',
  dense: '',
  solve: '',
  factor: 'MATRICES',
  spectra: '',
  mttkrp: '',
  hybrid: '',
  calls: '',
  startup: '',
});

const ON_WEBGPU = runsOf('webgpu', '--device cuda,webgpu', { spmv: 'MATRICES --dtype f32 --layout auto' });

const ON_CPU = runsOf(`cpu-${CORES}`, '--device cpu --tier native --peers --budget 60', {
  spmv: 'MATRICES --layout auto,unplanned',
  spmm: '',
  spgemm: '',
  merge: '',
  build: '',
  elementwise: '--dtype f64',
  dense: '',
  solve: '',
  factor: 'MATRICES',
  spectra: '',
  calls: '',
  mttkrp: '',
  read: '',
  startup: '',
});

const ON_RANKS = [
  { page: `cpu-${CORES}`, name: 'threads', command: 'lacuna bench --mpi' },
  { page: `cpu-${CORES}`, name: 'ranks', command: `mpirun -n ${CORES} --bind-to none lacuna bench --mpi` },
];

const ON_WASM = runsOf('wasm', '--device cpu --tier wasm --threads 1 --peers --budget 60', {
  spmv: 'MATRICES --layout auto',
  spmm: '',
  spgemm: '',
  factor: 'MATRICES',
  read: '',
});

/** Each run, with the device that it needs. */
export const RUNS = [
  ...ON_CUDA.map((run) => ({ ...run, needs: 'cuda' })),
  ...ON_WEBGPU.map((run) => ({ ...run, needs: 'webgpu' })),
  ...[...ON_CPU, ...(CORES >= CORES_FOR_MPI ? ON_RANKS : []), ...ON_WASM].map((run) => ({ ...run, needs: 'cpu' })),
].map((run) => ({ ...run, command: run.command.replace(/ +/g, ' ') }));
