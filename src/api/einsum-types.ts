/** The kind of an einsum's result, which the compiler works out from its subscripts as `givesSparse` does. */
import type { AnyArray, DenseArray, SparseArray, SparseTensor } from './arrays.js';

/** A union of the letters in a text. */
type Letters<Text> = Text extends `${infer First}${infer Rest}` ? Exclude<First, ' ' | ','> | Letters<Rest> : never;

type Repeated<Text> = Text extends `${infer First}${infer Rest}`
  ? Extract<First, Letters<Rest>> | Repeated<Rest>
  : never;

/** The letters of the operands that are a `Kind`; or with a union of kinds, that may be. */
type LettersOf<Inputs, Operands, Kind> = Operands extends readonly [infer First, ...infer Rest]
  ? Inputs extends `${infer Own},${infer Others}`
    ? (First extends Kind ? Letters<Own> : never) | LettersOf<Others, Rest, Kind>
    : First extends Kind
      ? Letters<Inputs>
      : never
  : never;

/** Whether a union has a member for each item of `Count`. */
type HasAtLeast<Union, Count extends unknown[], Each = Union> = Count extends [unknown, ...infer Fewer]
  ? [Union] extends [never]
    ? false
    : Each extends unknown
      ? HasAtLeast<Exclude<Union, Each>, Fewer>
      : never
  : true;

type SparseWith<Output> = HasAtLeast<Output, [1, 2, 3]> extends true ? SparseTensor : SparseArray;

/** An operand that may be of either kind is taken as both, and the result is known if they agree. */
type Kinds<Inputs, Output, Operands extends readonly unknown[]> =
  | (HasAtLeast<
      Extract<Output, LettersOf<Inputs, Operands, SparseArray>>,
      true extends IsSure<Operands, DenseArray>[number] ? [1, 2] : [1]
    > extends true
      ? SparseWith<Output>
      : never)
  | (HasAtLeast<
      Extract<Output, LettersOf<Inputs, IsSure<Operands, SparseArray>, true>>,
      [Extract<Operands[number], DenseArray>] extends [never] ? [1] : [1, 2]
    > extends true
      ? never
      : DenseArray);

type IsSure<Operands extends readonly unknown[], Kind> = {
  [K in keyof Operands]: [Operands[K]] extends [Kind] ? true : false;
};

/** What `einsum` gives. It is `AnyArray` where the subscripts have `...`, or they or the operands are not known. */
export type Contracted<Subscripts extends string, Operands extends readonly unknown[]> = string extends Subscripts
  ? AnyArray
  : number extends Operands['length']
    ? AnyArray
    : Subscripts extends `${string}.${string}`
      ? AnyArray
      : Subscripts extends `${infer Inputs}->${infer Output}`
        ? Kinds<Inputs, Letters<Output>, Operands>
        : Kinds<Subscripts, Exclude<Letters<Subscripts>, Repeated<Subscripts>>, Operands>;
