/**
 * One level of a sparse array's tree. Each position of the level above has a fibre of children here, in rising order
 * of coordinate; above the first level there is one position, and the last level's positions index the values.
 *
 * - `dense`: parent p has every coordinate i, at position p·size + i.
 * - `compressed`: parent p has the positions ptr[p] to ptr[p + 1] − 1, and position q has coordinate idx[q].
 * - `singleton`: parent p has the one child p, with coordinate idx[p].
 *
 * Singleton levels follow a compressed one, and such a run lists coordinate tuples in lexicographic order, as COO
 * does. Only within a run does a coordinate repeat in a fibre. A compressed level lists only what has entries below.
 */
export type Level<List = Int32Array> =
  | { readonly kind: 'dense'; readonly size: number }
  | { readonly kind: 'compressed'; readonly size: number; readonly ptr: List; readonly idx: List }
  | { readonly kind: 'singleton'; readonly size: number; readonly idx: List };

export type LevelKind = Level['kind'];
