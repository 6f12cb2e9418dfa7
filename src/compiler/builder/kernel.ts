import type { Program } from '../ir/program.js';
import { builtin } from './control.js';
import type { Expr } from './expr.js';
import { type ArgumentsOf, type BoundOf, type Params, type Slot, struct } from './params.js';
import { Recorder, recording } from './recorder.js';
import { SlotReader } from './slot-reader.js';
import { Workgroup } from './workgroup.js';

/** A workgroup's threads, and how many workgroups should fit on a multiprocessor: fewer may use more registers. */
interface GroupShape {
  readonly size: number;
  readonly residents?: number;
}

interface Built {
  readonly program: Program;
  readonly slots: readonly Slot[];
  readonly slotReader: SlotReader;
  readonly mayOverflow: boolean;
}

/** A program, and how to find its arguments in an object of type `Arguments`. It is built on first use. */
export class Kernel<Arguments = never> {
  /** Never set: it carries the type of what a launch passes. */
  declare readonly takes?: (values: Arguments) => void;
  private built: Built | undefined;

  constructor(
    readonly name: string,
    private readonly group: GroupShape | undefined,
    /** Emits the body, and returns the slots of the parameters. */
    private readonly emit: () => Slot[],
  ) {}

  get program(): Program {
    return (this.built ?? this.build()).program;
  }

  get slots(): readonly Slot[] {
    return (this.built ?? this.build()).slots;
  }

  get slotReader(): SlotReader {
    return (this.built ?? this.build()).slotReader;
  }

  /** Whether it calls `refuseOverflow`, and so takes an argument named `overflowFlag`. */
  get mayOverflow(): boolean {
    return (this.built ?? this.build()).mayOverflow;
  }

  private build(): Built {
    const { name } = this;
    const { size: groupSize, residents } = this.group ?? {};
    const recorder = new Recorder(name, groupSize);
    recorder.require(/^[A-Za-z]\w*$/.test(name), 'its name must be an identifier');
    let declared: Slot[] = [];
    const body = recording(recorder, () => recorder.block(() => (declared = this.emit())));
    for (const { index, part, param } of recorder.callScalars.values()) {
      declared.push({ name: `the call's scalar ${index}`, param, path: [index], part, isOfCall: true });
    }
    const slots = declared.filter((slot) => recorder.used.has(slot.param.id));
    const flag = recorder.overflowFlag;
    if (flag)
      slots.push({ name: 'overflowFlag', param: flag, element: 'i32', path: ['overflowFlag'], part: undefined });
    const params = slots.map((slot) => slot.param);
    const program = { name, groupSize, residents, params, regions: recorder.regions, body, ids: recorder.ids };
    return (this.built = { program, slots, slotReader: new SlotReader(slots), mayOverflow: flag !== undefined });
  }
}

function define<P extends Params>(
  name: string,
  group: GroupShape | undefined,
  params: P,
  body: (args: BoundOf<P>) => void,
): Kernel<ArgumentsOf<P>> {
  return new Kernel(name, group, () => {
    const { bound, slots } = struct(params).bind('');
    body(bound);
    return slots;
  });
}

/**
 * A kernel of independent items, which runs anywhere. A GPU gives each item a thread, and a CPU shares them among its
 * cores, so an item may be one element or a whole range of rows.
 */
/* @__NO_SIDE_EFFECTS__ */
export function kernel<P extends Params>(
  name: string,
  params: P,
  body: (args: BoundOf<P>, item: Expr) => void,
): Kernel<ArgumentsOf<P>> {
  return define(name, undefined, params, (args) => body(args, builtin('item')));
}

/** A kernel for the GPU schedule, launched as independent workgroups of so many threads. */
/* @__NO_SIDE_EFFECTS__ */
export function groupKernel<P extends Params>(
  name: string,
  threads: number | GroupShape,
  params: P,
  body: (args: BoundOf<P>, group: Workgroup) => void,
): Kernel<ArgumentsOf<P>> {
  const group = typeof threads === 'number' ? { size: threads } : threads;
  return define(name, group, params, (args) => body(args, new Workgroup(group.size)));
}
