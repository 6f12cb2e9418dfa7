/** Supernodes as host arrays: runs of columns of a Cholesky factor that share their rows. */

export interface Supernodes {
  /** The vertex of each column, and the column of each vertex. */
  readonly order: Int32Array;
  readonly position: Int32Array;
  /** Supernode `s` has the columns from `first[s]` up to `first[s + 1]`. */
  readonly first: Int32Array;
  /** How many rows it has, its own columns among them. */
  readonly height: Int32Array;
  readonly parent: Int32Array;
}
