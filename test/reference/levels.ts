// Level trees, built and walked in the plainest way.
import type { Level, LevelFormat, Shape } from '../../src/index.js';

/**
 * The canonical levels over distinct coordinates, and for each last-level position the number of the coordinate that
 * it holds, or undefined where a dense level stores a position that was not listed.
 */
export function buildLevels(shape: Shape, { levels: kinds, order }: LevelFormat, coordinates: number[][]) {
  const compare = (a: number, b: number) =>
    order.map((axis) => coordinates[a][axis] - coordinates[b][axis]).find(Boolean) ?? 0;
  let nodes = [coordinates.map((_, entry) => entry).sort(compare)];
  const levels = kinds.map((kind, depth): Level<Int32Array> => {
    const size = shape[order[depth]];
    const at = (entry: number) => coordinates[entry][order[depth]];
    if (kind === 'dense') {
      nodes = nodes.flatMap((node) => {
        const children = Array.from({ length: size }, (): number[] => []);
        for (const entry of node) children[at(entry)].push(entry);
        return children;
      });
      return { kind, size };
    }
    if (kind === 'singleton') return { kind, size, idx: Int32Array.from(nodes, (node) => at(node[0])) };
    let end = depth + 1;
    while (kinds[end] === 'singleton') end++;
    const differ = (a: number, b: number) =>
      order.slice(depth, end).some((axis) => coordinates[a][axis] !== coordinates[b][axis]);
    const children: number[][] = [];
    const ptr = [0];
    for (const node of nodes) {
      node.forEach((entry, k) =>
        k === 0 || differ(entry, node[k - 1]) ? children.push([entry]) : children.at(-1)!.push(entry),
      );
      ptr.push(children.length);
    }
    nodes = children;
    return { kind, size, ptr: Int32Array.from(ptr), idx: Int32Array.from(nodes, (node) => at(node[0])) };
  });
  return { levels, entries: nodes.map((node): number | undefined => node[0]) };
}

/** The coordinates of each last-level position, by axis. */
export function walkLevels(levels: readonly Level<Int32Array>[], order: readonly number[]): number[][] {
  let paths: number[][] = [[]];
  for (const level of levels) {
    paths = paths.flatMap((path, parent) => {
      if (level.kind === 'dense') return Array.from({ length: level.size }, (_, i) => [...path, i]);
      if (level.kind === 'singleton') return [[...path, level.idx[parent]]];
      return Array.from(level.idx.subarray(level.ptr[parent], level.ptr[parent + 1]), (i) => [...path, i]);
    });
  }
  return paths.map((path) => order.map((_, axis) => path[order.indexOf(axis)]));
}
