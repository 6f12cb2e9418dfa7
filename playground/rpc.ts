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

/** Milliseconds that a cancelled call has to end in. Some steps cannot be interrupted, and may take minutes. */
const PATIENCE = 2000;

/** In the page: a worker that calls `serve`. */
export class Client<S extends Service> {
  private calls = 0;
  private readonly waiting = new Map<
    number,
    { order: Order; signal?: AbortSignal; receive: (reply: Reply) => unknown }
  >();
  private failure: string | undefined;
  private worker: Worker;

  /** A worker that does not end a cancelled call is replaced. `restore` then makes the calls that give the new one its state. */
  constructor(
    private readonly makeWorker: () => Worker,
    private readonly restore?: () => void,
  ) {
    this.worker = this.start();
  }

  /** A cancelled call reports nothing more. It rejects, unless the worker finished it first. */
  call<Name extends keyof S & string>(
    name: Name,
    request: Request<S[Name]>,
    { signal, report }: Partial<Task<ProgressOf<S[Name]>>> = {},
  ): Promise<Awaited<ReturnType<S[Name]>>> {
    if (this.failure) return Promise.reject(new Error(this.failure));
    const order = { id: this.calls++, name, request };
    signal?.addEventListener('abort', () => this.cancel(order.id));
    return new Promise((resolve, reject) => {
      const receive = (reply: Reply): unknown => {
        if ('progress' in reply) return signal?.aborted || report?.(reply.progress as ProgressOf<S[Name]>);
        this.waiting.delete(order.id);
        if ('error' in reply) reject(new Error(reply.error));
        else resolve(reply.result as Awaited<ReturnType<S[Name]>>);
      };
      this.waiting.set(order.id, { order, signal, receive });
      this.worker.postMessage(order);
    });
  }

  private start(): Worker {
    const worker = this.makeWorker();
    worker.onmessage = ({ data }: MessageEvent<Reply>) => this.waiting.get(data.id)?.receive(data);
    worker.onerror = ({ message }) => {
      const error = (this.failure = `A worker stopped (${message || 'it did not load'}). Reload the page.`);
      this.waiting.forEach(({ receive }, id) => receive({ id, error }));
    };
    return worker;
  }

  private cancel(id: number): void {
    this.worker.postMessage({ id, cancel: true } satisfies Order);
    setTimeout(() => this.waiting.has(id) && this.restart(), PATIENCE);
  }

  private restart(): void {
    const unanswered = [...this.waiting];
    this.worker.terminate();
    this.worker = this.start();
    this.restore?.();
    for (const [id, { order, signal, receive }] of unanswered) {
      if (signal?.aborted) receive({ id, error: 'It was cancelled.' });
      else this.worker.postMessage(order);
    }
  }
}
