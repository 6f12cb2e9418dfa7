import { spawnSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { needs } from '../support/needs.js';

/** Each keeps its traffic to shared memory and the loopback interface, and allows more ranks than cores. */
const LAUNCHERS = {
  'Open MPI': {
    programs: ['mpirun.openmpi', 'mpirun'],
    signature: /Open ?(MPI|RTE)/,
    flags: ['--oversubscribe', '--allow-run-as-root'],
    env: {
      OMPI_MCA_mpi_yield_when_idle: '1',
      OMPI_MCA_hwloc_base_binding_policy: 'none',
      OMPI_MCA_pml: 'ob1',
      OMPI_MCA_btl: 'self,vader',
      OMPI_MCA_btl_vader_single_copy_mechanism: 'none',
      OMPI_MCA_oob_tcp_if_include: 'lo',
      OMPI_MCA_odls_base_sigkill_timeout: '0',
    },
  },
  MPICH: {
    programs: ['mpirun.mpich', 'mpirun'],
    signature: /HYDRA/,
    flags: ['-launcher', 'fork', '-hosts', '127.0.0.1', '-iface', 'lo'],
    env: { UCX_TLS: 'self,posix' },
  },
};

/** Past this, a job is taken to have deadlocked. */
const TIMEOUT = 180_000;

export const scriptPath = (name: string) => fileURLToPath(new URL(`${name}.js`, import.meta.url));

export const launchers = Object.entries(LAUNCHERS).map(([name, { programs, signature, flags, env }]) => {
  const program = programs.find((one) => signature.test(String(spawnSync(one, ['--version']).stdout)));
  return {
    name,
    needs: needs(name, program !== undefined),
    /** Runs Node with `args` on each rank, which spends no time on compiling. */
    run(ranks: number, args: string[], options: { cwd?: string } = {}) {
      const { status, stdout, stderr, error } = spawnSync(
        program!,
        [...flags, '-n', String(ranks), process.execPath, ...args],
        {
          cwd: options.cwd,
          env: { ...process.env, ...env, LACUNA_CPU_TIER: 'js' },
          timeout: TIMEOUT,
          encoding: 'utf8',
        },
      );
      if (error) throw new Error(`The job did not end: ${error.message}\n${stdout}${stderr}`);
      return { status, stdout, stderr };
    },
  };
});
