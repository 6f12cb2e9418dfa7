/** The solver's controls, and a chart of the last few runs' residuals. */
import type { Survey } from '../../src/cli/survey.js';
import type { SolveMethod, StopReason } from '../../src/linalg/index.js';
import { convergence } from '../../src/plot/convergence.js';
import type { Client } from '../rpc.js';
import type { DeviceFacts } from '../workers/devices.js';
import type { Engine } from '../workers/engine.js';
import type { SolveRequest } from '../workers/solve.js';
import { byId, coalesced, tell } from './dom.js';
import { showTime, showWhole } from './numbers.js';
import { Runner } from './runner.js';

const RUNS_KEPT = 6;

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

export class SolvePanel {
  private readonly method = byId<HTMLSelectElement>('method');
  private readonly preconditioner = byId<HTMLSelectElement>('preconditioner');
  private readonly device = byId<HTMLSelectElement>('device');
  private readonly runner = new Runner('solve', (signal, progress) => this.solve(signal, progress));
  private readonly runs = new Map<string, number[]>();

  constructor(
    private readonly engine: Client<Engine>,
    devices: readonly DeviceFacts[],
  ) {
    const present = devices.filter(({ missing }) => !missing);
    this.device.replaceChildren(...present.map(({ name, label }) => new Option(label, name)));
    this.device.selectedIndex = present.findLastIndex(({ name }) => name !== 'webgpu');
  }

  reset(survey: Survey): void {
    this.runner.end('A·x = b, where b is A times a random vector.');
    this.method.value = methodFor(survey);
    this.preconditioner.value = 'none';
    this.runs.clear();
    this.redraw();
  }

  private async solve(signal: AbortSignal, progress: (news: string) => void): Promise<string> {
    const { method, preconditioner, device, runs } = this;
    const request = {
      method: method.value,
      preconditioner: preconditioner.value,
      device: device.value,
    } as SolveRequest;
    const parts = request.preconditioner === 'none' ? [method] : [method, preconditioner];
    const name =
      parts.map((part) => part.selectedOptions[0].text).join(' + ') + (request.device === 'webgpu' ? ', f32' : '');
    const residuals: number[] = [];
    const plot = (history: number[]): void => {
      runs.set(name, history);
      if (runs.size > RUNS_KEPT) runs.delete([...runs.keys()][0]);
      this.redraw();
    };
    const report = (fresh: number[]): void => {
      residuals.push(...fresh);
      progress(`Iteration ${showWhole(residuals.length)}…`);
      plot(residuals);
    };
    const { reason, iterations, relative, history, milliseconds } = await this.engine.call('solve', request, {
      signal,
      report,
    });
    signal.throwIfAborted();
    plot(history);
    const steps = `${showWhole(iterations)} ${iterations === 1 ? 'iteration' : 'iterations'}`;
    return `${ENDINGS[reason]} ${steps} and ${showTime(1000 * milliseconds)}. Relative residual: ${relative.toExponential(1)}.`;
  }

  private redraw(): void {
    this.draw().catch((error: Error) => tell(byId('solve-status'), error));
  }

  private readonly draw = coalesced(async () => {
    const holder = byId('residuals');
    if (this.runs.size === 0) return holder.replaceChildren();
    const chart = await convergence(Object.fromEntries(this.runs), { title: '' });
    holder.replaceChildren(new DOMParser().parseFromString(chart.svg(), 'image/svg+xml').documentElement);
    await new Promise(requestAnimationFrame);
  });
}
