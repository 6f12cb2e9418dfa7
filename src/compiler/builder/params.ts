/** A kernel's parameters: what its body sees for each, and what a launch passes. */
import type { ElementType } from '../../core/dtype.js';
import type { Scalar } from '../../core/scalar.js';
import type { Region, Register } from '../ir/program.js';
import { assemble, partTypeOf } from './complex.js';
import { Expr, type ValueOf } from './expr.js';
import { Memory, Source, storedOf } from './memory.js';
import { recorder } from './recorder.js';

/** As much of a device's buffer as the compiler needs to know. */
export interface BufferLike {
  readonly type: ElementType;
}

/** One parameter of the program, and the way to its argument. */
export interface Slot {
  readonly name: string;
  readonly param: Region | Register;
  /** For a buffer, the type of its elements. */
  readonly element?: ElementType;
  /** The keys that lead from the launch's arguments to this one's; or its place among the call's scalars. */
  readonly path: readonly (string | number)[];
  readonly isOfCall?: boolean;
  /** For a scalar, 0 for its real part and 1 for its imaginary part. */
  readonly part?: number;
}

export interface Param<Bound = unknown, Argument = never> {
  /** Makes what the body sees, and lists the slots behind it. */
  bind(name: string): { bound: Bound; slots: Slot[] };
  /** Never set: it carries the type of what a launch passes. */
  readonly takes?: (argument: Argument) => void;
}

export type Params = Readonly<Record<string, Param>>;
export type BoundOf<P extends Params> = { [K in keyof P]: P[K] extends Param<infer Bound> ? Bound : never };
export type ArgumentsOf<P extends Params> = {
  readonly [K in keyof P]: P[K] extends Param<unknown, infer Argument> ? Argument : never;
};

function buffer<Bound>(element: ElementType, wrap: (region: Region) => Bound): Param<Bound, BufferLike | undefined> {
  return {
    bind(name) {
      const param = recorder().region('global', storedOf(element));
      return { bound: wrap(param), slots: [{ name, param, element, path: [] }] };
    },
  };
}

/** A buffer that is only read. As with any buffer, a variant of the kernel that never touches it need not be given one. */
/* @__NO_SIDE_EFFECTS__ */
export function input<T extends ElementType>(type: T): Param<Source<ValueOf<T>>, BufferLike | undefined> {
  return buffer(type, (region) => new Source(type, region));
}

/** A buffer that is written, and perhaps read. No other parameter may be given the same one. */
/* @__NO_SIDE_EFFECTS__ */
export function output<T extends ElementType>(type: T): Param<Memory<ValueOf<T>>, BufferLike | undefined> {
  return buffer(type, (region) => new Memory(type, region));
}

/** A value that is the same for the whole launch. Changing it compiles nothing. */
/* @__NO_SIDE_EFFECTS__ */
export function scalar<T extends ElementType>(type: T): Param<ValueOf<T>, Scalar> {
  return {
    bind(name) {
      const slots: Slot[] = [];
      const bound = assemble(type, (k) => {
        const param = recorder().register(type === 'bool' ? 'i32' : partTypeOf(type));
        slots.push({ name, param, path: [], part: k });
        return new Expr(param).to(partTypeOf(type));
      });
      return { bound, slots };
    },
  };
}

/**
 * One of the numbers in a user's function that is called deep inside a kernel, as a semiring's are. The public call
 * gives them to each of its launches, so the kernel need not declare them, and changing one compiles nothing.
 */
export function callScalar<T extends ElementType>(type: T, index: number): ValueOf<T> {
  const { callScalars } = recorder();
  const passed = type === 'bool' ? 'i32' : partTypeOf(type);
  return assemble(type, (part) => {
    const key = `${index} ${part} ${passed}`;
    const known = callScalars.get(key) ?? { index, part, param: recorder().parameter(passed) };
    callScalars.set(key, known);
    return new Expr(known.param).to(partTypeOf(type));
  });
}

/** An i32 scalar: a size, a stride or an offset. */
export const int = scalar('i32');

/** Parameters that travel together. The argument is any object with these properties. */
/* @__NO_SIDE_EFFECTS__ */
export function struct<P extends Params>(fields: P): Param<BoundOf<P>, ArgumentsOf<P>> {
  return {
    bind(name) {
      const bound: Record<string, unknown> = {};
      const slots = Object.entries(fields).flatMap(([key, field]) => {
        const inner = field.bind(name ? `${name}.${key}` : key);
        bound[key] = inner.bound;
        const step = /^\d+$/.test(key) ? Number(key) : key;
        // Listing every field gives all slots one shape, which a launch reads faster.
        return inner.slots.map(({ name, param, element, path, part }) => ({
          name,
          param,
          element,
          path: [step, ...path],
          part,
        }));
      });
      return { bound: bound as BoundOf<P>, slots };
    },
  };
}

/** A list of parameters, whose argument is a list too. */
/* @__NO_SIDE_EFFECTS__ */
export function list<Bound, Argument>(items: readonly Param<Bound, Argument>[]): Param<Bound[], readonly Argument[]> {
  const fields = struct({ ...items } as unknown as Params) as Param<unknown, unknown>;
  return view(fields, (bound) => Object.values(bound as Record<string, Bound>));
}

/** The same arguments, seen by the body through `present`: a way to give a format its own methods. */
/* @__NO_SIDE_EFFECTS__ */
export function view<Bound, Argument, View>(
  param: Param<Bound, Argument>,
  present: (bound: Bound) => View,
): Param<View, Argument> {
  return {
    bind(name) {
      const { bound, slots } = param.bind(name);
      return { bound: present(bound), slots };
    },
  };
}
