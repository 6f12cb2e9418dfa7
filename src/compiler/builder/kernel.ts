import type { Program } from '../ir/program.js';
import { builtin } from './control.js';
import type { Expr } from './expr.js';
import { type ArgumentsOf, type BoundOf, type Params, type Slot, struct } from './params.js';
import { Recorder, recording } from './recorder.js';
import { Workgroup } from './workgroup.js';

/** A program, and how to find its arguments in an object of type `Arguments`. It is built on first use. */
export class Kernel<Arguments = never> {
  private built: { program: Program; slots: Slot<Arguments>[] } | undefined;

  constructor(
    readonly name: string,
    readonly groupSize: number | undefined,
    /** Emits the body, and returns the slots of the parameters. */
    private readonly emit: () => Slot<Arguments>[],
  ) {}

  get program(): Program {
    return this.build().program;
  }

  get slots(): readonly Slot<Arguments>[] {
    return this.build().slots;
  }

  private build(): { program: Program; slots: Slot<Arguments>[] } {
    if (this.built) return this.built;
    const { name, groupSize } = this;
    const recorder = new Recorder(name, groupSize);
    recorder.require(/^[A-Za-z]\w*$/.test(name), 'its name must be an identifier');
    let declared: Slot<Arguments>[] = [];
    const body = recording(recorder, () => recorder.block(() => (declared = this.emit())));
    const slots = declared.filter((slot) => recorder.used.has(slot.param.id));
    const params = slots.map((slot) => slot.param);
    const program = { name, groupSize, params, regions: recorder.regions, body, ids: recorder.ids };
    return (this.built = { program, slots });
  }
}

function define<P extends Params>(
  name: string,
  groupSize: number | undefined,
  params: P,
  body: (args: BoundOf<P>) => void,
): Kernel<ArgumentsOf<P>> {
  return new Kernel(name, groupSize, () => {
    const { bound, slots } = struct(params).bind('');
    body(bound);
    return slots;
  });
}

/**
 * A kernel of independent items, which runs anywhere. A GPU gives each item a thread, and a CPU shares them among its
 * cores, so an item may be one element or a whole range of rows.
 */
export function kernel<P extends Params>(
  name: string,
  params: P,
  body: (args: BoundOf<P>, item: Expr) => void,
): Kernel<ArgumentsOf<P>> {
  return define(name, undefined, params, (args) => body(args, builtin('item')));
}

/** A kernel for the GPU schedule, launched as independent workgroups of `size` threads. */
export function groupKernel<P extends Params>(
  name: string,
  size: number,
  params: P,
  body: (args: BoundOf<P>, group: Workgroup) => void,
): Kernel<ArgumentsOf<P>> {
  return define(name, size, params, (args) => body(args, new Workgroup(size)));
}
