import type { CudaContext } from './context.js';
import { fetched, type DriverHandle } from './driver.js';
import type { Timeline, Use } from './timeline.js';

/** A capture that leaves other threads, and other libraries' streams, free to call the driver. */
const CAPTURE_RELAXED = 2;

/** Commands on the main stream, captured as a CUDA graph, which launches them all for about the price of one. */
export class CudaGraph {
  private readonly executable: DriverHandle;
  private uses: readonly Use[] = [];

  /** The commands that `work` gives are captured, not run. */
  constructor(
    private readonly context: CudaContext,
    private readonly timeline: Timeline,
    work: () => void,
  ) {
    const { api } = context;
    const stream = timeline.main.handle;
    this.executable = context.within(() => {
      let graph = 0;
      try {
        api.cuStreamBeginCapture_v2(stream, CAPTURE_RELAXED);
        try {
          this.uses = timeline.capture(work);
        } finally {
          graph = fetched((output) => api.cuStreamEndCapture(stream, output));
        }
        return context.create('cuGraphExecDestroy', (output) => api.cuGraphInstantiateWithFlags(output, graph, 0));
      } finally {
        if (graph !== 0) api.cuGraphDestroy(graph);
      }
    });
  }

  run(): void {
    const { context, timeline, executable } = this;
    timeline.submit(timeline.main, this.uses, (on) =>
      context.withRoom(() => context.api.cuGraphLaunch(executable, on)),
    );
  }

  /** A launch that is in flight still completes. */
  dispose(): void {
    this.context.destroy('cuGraphExecDestroy', this.executable);
  }
}
