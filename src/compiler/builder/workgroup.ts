import type { ElementType } from '../../core/dtype.js';
import type { ShuffleMode } from '../ir/program.js';
import { builtin } from './control.js';
import { coerce, Expr, type Value, type ValueOf } from './expr.js';
import { fixedArray, type Memory, type Source } from './memory.js';
import { recorder } from './recorder.js';

/** Threads a subgroup, on the devices whose capabilities offer subgroups. */
export const SUBGROUP = 32;

/** What a thread of a workgroup kernel knows of its place, and how it works with the others. */
export class Workgroup {
  /** Which workgroup this is. */
  readonly index = builtin('group');
  /** Which of the workgroup's threads this is. */
  readonly thread = builtin('thread');

  constructor(readonly size: number) {}

  /** An uninitialised array that the workgroup shares. */
  shared<T extends ElementType>(type: T, length: number): Memory<ValueOf<T>> {
    return fixedArray('workgroup', type, length);
  }

  /** Waits for the whole workgroup, whose writes to shared arrays (with `global`, to buffers too) are then visible. */
  barrier({ global = false } = {}): void {
    recorder().emit({ op: 'barrier', scope: 'workgroup', global });
  }

  /**
   * One element of a shared array, for every thread, with a barrier on each side. WGSL allows a barrier under a
   * condition only if it can see that all threads agree on it: that holds for scalars, the group's index, inputs
   * read at such indices, and values read this way.
   */
  agreed<V extends Value>(shared: Source<V>, index: Expr | number): V {
    this.barrier();
    const value = shared.at(index, { uniform: true });
    this.barrier();
    return value;
  }

  /** As `barrier`, for this thread's subgroup alone. */
  subgroupBarrier({ global = false } = {}): void {
    recorder().emit({ op: 'barrier', scope: 'subgroup', global });
  }

  /** `value` as another thread of the subgroup has it. */
  shuffle<V extends Value>(mode: ShuffleMode, value: V, lane: Expr | number): V {
    const from = coerce(lane, 'i32').operand;
    return value.mapParts((part) => {
      recorder().require(part.lanes === 1, 'a shuffle moves scalars');
      const { operand } = part.type === 'bool' ? part.to('i32') : part;
      const result = recorder().register(operand.type);
      recorder().emit({ op: 'shuffle', result, mode, value: operand, lane: from }, [operand, from]);
      return new Expr(result).to(part.type);
    });
  }

  /** A u32 with bit k set if `condition` holds in thread k of the subgroup. */
  ballot(condition: Expr): Expr {
    const { operand } = coerce(condition, 'bool');
    const result = recorder().register('u32');
    recorder().emit({ op: 'ballot', result, condition: operand }, [operand]);
    return new Expr(result);
  }
}
