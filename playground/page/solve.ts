/** The solver's controls, and the runs that its chart shows. */
import type { Survey } from '../../src/cli/survey.js';
import type { SolveMethod, StopReason } from '../../src/linalg/index.js';
import { isDirect } from '../../src/ops/solve/request.js';
import type { Client } from '../rpc.js';
import type { DeviceFacts } from '../workers/devices.js';
import type { Engine } from '../workers/engine.js';
import type { SolveRequest } from '../workers/solve.js';
import { ResidualChart, type Run } from './chart.js';
import { byId, tell } from './dom.js';
import { showResidual, showTime, showWhole } from './numbers.js';
import { Runner, type RunnerTask } from './runner.js';

const RUNS_KEPT = 6;

const FOR_ANY_SHAPE = ['lsqr', 'lsmr', 'qr'];

const ENDINGS: Record<StopReason, string> = {
  converged: 'Converged in',
  'max-iterations': 'Not converged after',
  breakdown: 'Broke down after',
  stagnation: 'Stalled after',
  'not-finite': 'Met a NaN or an infinity after',
};

function methodFor({ shape: [rows, columns], symmetry, dtype }: Survey): SolveMethod {
  if (rows !== columns) return 'lsqr';
  return symmetry === (dtype.startsWith('c') ? 'hermitian' : 'symmetric') ? 'minres' : 'gmres';
}

function showIterations({ residuals }: Run): string {
  return `${showWhole(residuals.length - 1)} ${residuals.length === 2 ? 'iteration' : 'iterations'}`;
}

/** The chart's last point, in words. */
function showLast({ residuals }: Run, method: SolveMethod): string {
  const of = method === 'lsqr' || method === 'lsmr' ? ' of the normal equations' : '';
  return `Relative residual${of}: ${showResidual(residuals[residuals.length - 1])}.`;
}

export class SolvePanel {
  private readonly method = byId<HTMLSelectElement>('method');
  private readonly preconditioner = byId<HTMLSelectElement>('preconditioner');
  private readonly device = byId<HTMLSelectElement>('device');
  private readonly runner = new Runner('solve', (task) => this.solve(task));
  private readonly chart = new ResidualChart((error) => tell(byId('solve-status'), error));
  private runs: readonly Run[] = [];

  constructor(
    private readonly engine: Client<Engine>,
    devices: readonly DeviceFacts[],
  ) {
    const present = devices.filter(({ missing }) => !missing);
    this.device.replaceChildren(...present.map(({ name, label }) => new Option(label, name)));
    this.device.selectedIndex = present.findLastIndex(({ name }) => name !== 'webgpu');
    this.method.onchange = () => this.offerPreconditioners();
  }

  reset(survey: Survey): void {
    this.runner.end('A·x = b, where b is A times a random vector.');
    const [rows, columns] = survey.shape;
    for (const option of this.method.options)
      option.disabled = rows !== columns && !FOR_ANY_SHAPE.includes(option.value);
    this.method.value = methodFor(survey);
    this.preconditioner.value = 'none';
    this.offerPreconditioners();
    this.keep([]);
  }

  private offerPreconditioners(): void {
    this.preconditioner.disabled = isDirect(this.method.value);
    if (this.preconditioner.disabled) this.preconditioner.value = 'none';
  }

  private keep(runs: readonly Run[]): void {
    this.chart.show((this.runs = runs));
  }

  private async solve({ signal, progress, onStop }: RunnerTask): Promise<string> {
    const { method, preconditioner, device, runs: earlier } = this;
    const request = {
      method: method.value,
      preconditioner: preconditioner.value,
      device: device.value,
    } as SolveRequest;
    const [solver, helper, place] = [method, preconditioner, device].map((select) => select.selectedOptions[0].text);
    const name = request.preconditioner === 'none' ? solver : `${solver} + ${helper}`;
    const differs = (other: Run): boolean => other.name !== name || other.device !== place;
    let style = 0;
    while (earlier.some((other) => other.style === style)) style++;
    const run: Run = {
      name,
      device: place,
      style,
      isDirect: isDirect(request.method),
      residuals: [],
      remark: 'running',
    };
    this.keep([...earlier, run]);
    if (run.isDirect) progress('Factoring…');

    onStop(() => {
      run.remark = 'stopped';
      this.keep([...earlier.filter((other) => differs(other) || other.remark !== 'stopped'), run]);
      return run.residuals.length > 0
        ? `Stopped after ${showIterations(run)}. ${showLast(run, request.method)}`
        : 'Stopped.';
    });
    const report = (fresh: number[]): void => {
      run.residuals.push(...fresh);
      progress(`Iteration ${showWhole(run.residuals.length - 1)}…`);
      this.keep(this.runs);
    };
    const { reason, residuals, milliseconds } = await this.engine
      .call('solve', request, { signal, report })
      .catch((error: Error) => {
        if (!signal.aborted) this.keep(earlier);
        throw error;
      });
    signal.throwIfAborted();

    Object.assign(run, { residuals, milliseconds, remark: reason === 'converged' ? undefined : 'not converged' });
    this.keep([...earlier.filter(differs), run].slice(-RUNS_KEPT));
    const time = showTime(1000 * milliseconds);
    const solved = reason === 'converged' ? `Solved in ${time}` : `Factored in ${time}, but the answer is not accurate`;
    return `${run.isDirect ? solved : `${ENDINGS[reason]} ${showIterations(run)} and ${time}`}. ${showLast(run, request.method)}`;
  }
}
