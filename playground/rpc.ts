/** Calls to a worker's functions, which may report progress and be cancelled. */

export interface Task<Progress = never> {
  readonly signal: AbortSignal;
  report(progress: Progress): void;
}

type Service = Record<string, (request: never, task: Task<never>) => unknown>;
type Request<Handler> = Handler extends (request: infer R, task: never) => unknown ? R : never;
type ProgressOf<Handler> = Handler extends (request: never, task: Task<infer P>) => unknown ? P : never;

type Order = { id: number; name: string; request: unknown } | { id: number; cancel: true };
type Reply = { id: number } & ({ progress: unknown } | { result: unknown } | { error: string });

/** In a worker: answers calls one at a time, in order. */
export function serve(service: Service): void {
  const controllers = new Map<number, AbortController>();
  const send = (reply: Reply): void => postMessage(reply);
  let last = Promise.resolve();
  onmessage = ({ data: order }: MessageEvent<Order>) => {
    const { id } = order;
    if ('cancel' in order) return controllers.get(id)?.abort();
    const controller = new AbortController();
    const task = { signal: controller.signal, report: (progress: unknown) => send({ id, progress }) };
    controllers.set(id, controller);
    last = last.then(async () => {
      try {
        task.signal.throwIfAborted();
        send({ id, result: await service[order.name](order.request as never, task) });
      } catch (error) {
        send({ id, error: error instanceof Error ? error.message : String(error) });
      }
      controllers.delete(id);
    });
  };
}

/** In the page: a worker that calls `serve`. */
export class Client<S extends Service> {
  private calls = 0;
  private readonly waiting = new Map<number, (reply: Reply) => void>();
  private failure: string | undefined;

  constructor(private readonly worker: Worker) {
    worker.onmessage = ({ data }: MessageEvent<Reply>) => this.waiting.get(data.id)?.(data);
    worker.onerror = ({ message }) => {
      const error = (this.failure = `A worker stopped (${message || 'it did not load'}). Reload the page.`);
      this.waiting.forEach((receive, id) => receive({ id, error }));
    };
  }

  /** A cancelled call reports nothing more. It rejects, unless the worker finished it first. */
  call<Name extends keyof S & string>(
    name: Name,
    request: Request<S[Name]>,
    { signal, report }: Partial<Task<ProgressOf<S[Name]>>> = {},
  ): Promise<Awaited<ReturnType<S[Name]>>> {
    if (this.failure) return Promise.reject(new Error(this.failure));
    const id = this.calls++;
    const send = (order: Order): void => this.worker.postMessage(order);
    signal?.addEventListener('abort', () => send({ id, cancel: true }));
    return new Promise((resolve, reject) => {
      this.waiting.set(id, (reply) => {
        if ('progress' in reply) return signal?.aborted || report?.(reply.progress as ProgressOf<S[Name]>);
        this.waiting.delete(id);
        if ('error' in reply) reject(new Error(reply.error));
        else resolve(reply.result as Awaited<ReturnType<S[Name]>>);
      });
      send({ id, name, request });
    });
  }
}
