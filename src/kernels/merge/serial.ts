/** The plain P-way merge, by one thread: a binary heap holds each input's next entry. */
import {
  breakIf,
  constant,
  type Expr,
  forRange,
  input,
  int,
  kernel,
  loop,
  output,
  variable,
  when,
} from '../../compiler/language.js';
import type { Indices } from '../../runtime/buffer.js';
import type { Job } from '../../runtime/job.js';
import { compareKeys } from '../primitives/runs.js';

/** Entries a launch on a GPU, whose driver ends a kernel that runs for seconds. */
const GPU_STEPS = 2 ** 14;

const lists = { fibres: input('i32'), idx: input('i32'), firsts: input('i32') };
const params = { ...lists, inputs: int, begin: int, end: int, heap: output('i32'), order: output('i32') };

/** A node of the heap is an input's next entry and its end. One that has run out sinks to the bottom. */
const heapKernel = kernel('mergeSerially', params, ({ fibres, idx, firsts, inputs, begin, end, heap, order }) => {
  const nodeAt = (node: Expr): Expr[] => [heap.at(node.mul(2)), heap.at(node.mul(2).add(1))];
  const put = (node: Expr, words: readonly Expr[]): void =>
    words.forEach((word, k) => heap.store(node.mul(2).add(k), word));
  const precedes = ([a, endA]: readonly Expr[], [b, endB]: readonly Expr[]): Expr => {
    const [hasA, hasB] = [a.lt(endA), b.lt(endB)];
    const sign = compareKeys([fibres, idx], hasA.select(a, 0), hasB.select(b, 0), a.sub(b));
    return hasA.and(hasB.not().or(sign.lt(0)));
  };
  function sink(start: Expr, words: readonly Expr[]): void {
    const node = variable(start);
    loop(() => {
      const left = node.mul(2).add(1);
      breakIf(left.ge(inputs));
      const right = left.add(1).min(inputs.sub(1));
      const child = precedes(nodeAt(right), nodeAt(left)).select(right, left);
      const least = nodeAt(child);
      breakIf(precedes(least, words).not());
      put(node, least);
      node.set(child);
    });
    put(node, words);
  }

  when(begin.eq(0), () =>
    forRange(0, inputs, (step) => {
      const source = inputs.sub(step).sub(1);
      sink(source, [firsts.at(source), firsts.at(source.add(1))]);
    }),
  );
  forRange(begin, end, (k) => {
    const root = constant('i32', 0);
    const [entry, past] = nodeAt(root);
    order.store(k, entry);
    sink(root, [entry.add(1), past]);
  });
});

/** The entries in order of (fibre, index), and then of input. Input p has those from firsts[p] to firsts[p + 1] − 1. */
export function mergeSerially(job: Job, fibres: Indices, idx: Indices, firsts: Indices): Indices {
  const [inputs, { length }] = [firsts.length - 1, idx];
  const [heap, order] = [job.alloc('i32', 2 * inputs), job.alloc('i32', length)];
  const steps = job.onGpu ? GPU_STEPS : length;
  for (let begin = 0; begin < length; begin += steps) {
    const end = Math.min(begin + steps, length);
    job.run(heapKernel, 1, { fibres, idx, firsts, inputs, begin, end, heap, order }, 8 * (end - begin));
  }
  return order;
}
