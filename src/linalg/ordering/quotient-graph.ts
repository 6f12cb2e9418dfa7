/**
 * Elimination on a quotient graph, with the approximate degrees of Amestoy, Davis and Duff (1996).
 *
 * A node is a variable, or an element: the clique that an eliminated variable leaves behind. An element lists its
 * variables. A variable lists its elements, then the variables it is joined to directly. Variables that have become
 * indistinguishable are merged into one, whose weight counts them.
 */
import { groupedBy, type Lists, listCount } from './graph.js';

const NONE = -1;

/** Room for new elements, as a multiple of the first lists' size. More room means fewer compactions. */
const POOL_GROWTH = 1.5;

/**
 * What the next pivot has least of: its degree, or the fill that it would cause for each variable that it stands for
 * (Rothberg and Eisenstat, 1998), which leaves far less fill on meshes.
 */
export type Criterion = 'degree' | 'fill';

/** The square root of the fill is rounded to this many scores a unit. More break fewer ties, and leave more to scan. */
const FILL_RESOLUTION = 4;

export class QuotientGraph {
  private readonly variables: number;
  private pool: Int32Array;
  private poolEnd = 0;
  private readonly start: Int32Array;
  /** The length of a node's list; 0 once it has been absorbed or merged. */
  private readonly length: Int32Array;
  private readonly elementCount: Int32Array;
  /** How many variables this one stands for; 0 if it is merged, eliminated or left out. */
  private readonly weight: Int32Array;
  /** A bound on a variable's external degree; the total weight of an element's variables. */
  private readonly degree: Int32Array;
  /** The pivot whose step last met this node: a variable in its element, or an element that overlaps it. */
  private readonly metBy: Int32Array;
  /** The weight of an element's variables outside the pivot's element. */
  private readonly outside: Int32Array;
  private readonly mergedInto: Int32Array;
  private remaining = 0;

  // Variables wait in doubly linked lists, one for each score.
  private readonly score: Int32Array;
  private readonly firstOfScore: Int32Array;
  private readonly next: Int32Array;
  private readonly previous: Int32Array;
  private leastScore = 0;
  private waiting = 0;

  // Candidates for merging meet in a hash table of their lists.
  private readonly hash: Int32Array;
  private readonly firstOfHash: Int32Array;
  private readonly seenWith: Float64Array;
  private comparisons = 0;

  /**
   * `lists` holds a list for each variable and then for each element. A variable lists only variables if there are no
   * elements, and only elements if there are. A variable is eliminated after all those of an earlier `stage`; one of
   * stage −1 is left out, and comes last.
   */
  constructor(
    lists: Lists,
    private readonly stage: Int32Array,
    private readonly criterion: Criterion,
  ) {
    const nodes = listCount(lists);
    const n = (this.variables = stage.length);
    this.pool = new Int32Array(Math.ceil(POOL_GROWTH * lists.ptr[nodes]) + n);
    this.start = new Int32Array(nodes);
    this.length = new Int32Array(nodes);
    this.degree = new Int32Array(nodes);
    this.metBy = new Int32Array(nodes).fill(NONE);
    this.outside = new Int32Array(nodes);
    this.seenWith = new Float64Array(nodes);
    this.elementCount = new Int32Array(n);
    this.weight = new Int32Array(n);
    this.mergedInto = new Int32Array(n).fill(NONE);
    this.firstOfScore = new Int32Array(FILL_RESOLUTION * n + 1).fill(NONE);
    this.score = new Int32Array(n);
    this.next = new Int32Array(n);
    this.previous = new Int32Array(n);
    this.hash = new Int32Array(n);
    this.firstOfHash = new Int32Array(2 ** (32 - Math.clz32(Math.min(n, 2 ** 15)))).fill(NONE);
    this.load(lists);
  }

  private load({ ptr, idx }: Lists): void {
    const { variables, stage, pool, start, length, degree } = this;
    let end = 0;
    for (let node = 0; node < start.length; node++) {
      if (node < variables && stage[node] === NONE) continue;
      start[node] = end;
      for (let p = ptr[node]; p < ptr[node + 1]; p++) {
        const other = idx[p];
        if (other !== node && (other >= variables || stage[other] !== NONE)) pool[end++] = other;
      }
      degree[node] = length[node] = end - start[node];
      if (node < variables) this.remaining += this.weight[node] = 1;
    }
    this.poolEnd = end;
    for (let i = 0; i < variables && start.length > variables; i++) {
      let bound = 0;
      for (let p = start[i]; p < start[i] + length[i]; p++) bound += degree[pool[p]] - 1;
      this.elementCount[i] = length[i];
      degree[i] = Math.min(bound, variables - 1);
    }
  }

  /** Eliminates every variable, least score first, and returns them in that order. */
  eliminateAll(): Int32Array {
    const { variables, stage, weight, firstOfScore } = this;
    const step = new Int32Array(variables).fill(NONE);
    const lastStage = stage.reduce((most, value) => Math.max(most, value), 0);
    let steps = 0;
    for (let current = 0; current <= lastStage; current++) {
      for (let i = 0; i < variables; i++) if (stage[i] === current && weight[i] > 0) this.enqueue(i, this.degree[i]);
      while (this.waiting > 0) {
        while (firstOfScore[this.leastScore] === NONE) this.leastScore++;
        const pivot = firstOfScore[this.leastScore];
        step[pivot] = steps++;
        this.eliminate(pivot);
      }
    }
    return groupedBy(this.shareSteps(step, steps), steps + 1).idx;
  }

  /** Gives each merged variable the step of the pivot that it went with, and `last` to those left out. */
  private shareSteps(step: Int32Array, last: number): Int32Array {
    const { mergedInto } = this;
    for (let i = 0; i < step.length; i++) {
      let root = i;
      while (step[root] === NONE && mergedInto[root] !== NONE) root = mergedInto[root];
      if (step[root] === NONE) step[root] = last;
      for (let j = i; j !== root; j = mergedInto[j]) step[j] = step[root];
    }
    return step;
  }

  /**
   * The score of a variable, `clique` of whose neighbours have just been joined. Until that first happens its score is
   * its degree, which is low beside a score for fill: so the first pivots spread over the whole graph.
   */
  private scoreOf(i: number, clique: number): number {
    const degree = this.degree[i];
    if (this.criterion === 'degree') return degree;
    return (FILL_RESOLUTION * Math.sqrt((degree * degree - clique * clique) / this.weight[i])) | 0;
  }

  private enqueue(i: number, score: number): void {
    this.score[i] = score;
    this.waiting++;
    const first = (this.next[i] = this.firstOfScore[score]);
    if (first !== NONE) this.previous[first] = i;
    this.previous[i] = NONE;
    this.firstOfScore[score] = i;
    if (score < this.leastScore) this.leastScore = score;
  }

  private dequeue(i: number): void {
    this.waiting--;
    const before = this.previous[i];
    const after = this.next[i];
    if (after !== NONE) this.previous[after] = before;
    if (before !== NONE) this.next[before] = after;
    else this.firstOfScore[this.score[i]] = after;
  }

  private eliminate(pivot: number): void {
    this.dequeue(pivot);
    this.remaining -= this.weight[pivot];
    this.weight[pivot] = 0;
    if (this.poolEnd + this.remaining > this.pool.length) this.compact();
    this.formElement(pivot);
    this.measureOverlaps(pivot);
    const from = this.start[pivot];
    const to = from + this.length[pivot];
    for (let p = from; p < to; p++) this.updateVariable(this.pool[p], pivot);
    for (let p = from; p < to; p++) this.mergeAlike(this.pool[p]);
    this.requeue(pivot);
  }

  /** Copies the live lists to a new pool. They never total more than the first lists did. */
  private compact(): void {
    const { pool, start, length } = this;
    const fresh = new Int32Array(pool.length);
    let end = 0;
    for (let node = 0; node < start.length; node++) {
      const from = start[node];
      start[node] = end;
      for (let p = from; p < from + length[node]; p++) fresh[end++] = pool[p];
    }
    this.pool = fresh;
    this.poolEnd = end;
  }

  /** The pivot becomes the element that holds its neighbours and absorbs its elements. */
  private formElement(pivot: number): void {
    const { pool, start, length } = this;
    const first = this.poolEnd;
    const elementsEnd = start[pivot] + this.elementCount[pivot];
    this.degree[pivot] = 0;
    for (let p = start[pivot]; p < elementsEnd; p++) {
      const element = pool[p];
      this.collect(pivot, start[element], start[element] + length[element]);
      length[element] = 0;
    }
    this.collect(pivot, elementsEnd, start[pivot] + length[pivot]);
    start[pivot] = first;
    length[pivot] = this.poolEnd - first;
  }

  private collect(pivot: number, from: number, to: number): void {
    const { pool, weight, metBy, stage } = this;
    for (let p = from; p < to; p++) {
      const i = pool[p];
      if (weight[i] === 0 || metBy[i] === pivot) continue;
      metBy[i] = pivot;
      pool[this.poolEnd++] = i;
      this.degree[pivot] += weight[i];
      if (stage[i] === stage[pivot]) this.dequeue(i);
    }
  }

  /** outside[e] = |Lₑ \ Lₚ| for each element that shares a variable with the pivot's. */
  private measureOverlaps(pivot: number): void {
    const { pool, start, elementCount, metBy, outside, degree } = this;
    for (let p = start[pivot], end = p + this.length[pivot]; p < end; p++) {
      const i = pool[p];
      const weight = this.weight[i];
      for (let q = start[i], elementsEnd = q + elementCount[i]; q < elementsEnd; q++) {
        const element = pool[q];
        outside[element] = (metBy[element] === pivot ? outside[element] : degree[element]) - weight;
        metBy[element] = pivot;
      }
    }
  }

  /** Drops from a variable's list whatever the new element covers, and bounds its degree outside that element. */
  private updateVariable(i: number, pivot: number): void {
    const { pool, length, weight, outside, metBy } = this;
    const first = this.start[i];
    const elementsEnd = first + this.elementCount[i];
    let end = first;
    let external = 0;
    let hash = 0;
    for (let p = first; p < elementsEnd; p++) {
      const element = pool[p];
      if (outside[element] === 0) length[element] = 0;
      if (length[element] === 0) continue;
      external += outside[element];
      hash = (hash + element) | 0;
      pool[end++] = element;
    }
    const elements = end - first;
    for (let p = elementsEnd, listEnd = first + length[i]; p < listEnd; p++) {
      const j = pool[p];
      if (weight[j] === 0 || metBy[j] === pivot) continue;
      external += weight[j];
      hash = (hash + j) | 0;
      pool[end++] = j;
    }

    if (end === first && this.stage[i] === this.stage[pivot]) {
      // With no neighbour outside the element, it can go with the pivot at no cost in fill.
      this.degree[pivot] -= weight[i];
      this.remaining -= weight[i];
      this.retire(i, pivot);
      return;
    }
    // There is room, since the list has lost the pivot or an element that the pivot absorbed.
    pool[end] = pool[first + elements];
    pool[first + elements] = pool[first];
    pool[first] = pivot;
    this.elementCount[i] = elements + 1;
    length[i] = end + 1 - first;
    this.degree[i] = Math.min(this.degree[i], external);

    const bucket = (this.hash[i] = hash) & (this.firstOfHash.length - 1);
    this.next[i] = this.firstOfHash[bucket];
    this.firstOfHash[bucket] = i;
  }

  private retire(i: number, into: number): void {
    this.mergedInto[i] = into;
    this.weight[i] = this.length[i] = 0;
  }

  /** Merges the variables with equal lists in the hash bucket of `member`, and empties it. */
  private mergeAlike(member: number): void {
    const { next, weight, hash, length, stage } = this;
    if (weight[member] === 0) return;
    const bucket = hash[member] & (this.firstOfHash.length - 1);
    for (let i = this.firstOfHash[bucket]; i !== NONE; i = next[i]) {
      for (let j = next[i]; j !== NONE && weight[i] > 0; j = next[j]) {
        if (hash[j] !== hash[i] || length[j] !== length[i] || stage[j] !== stage[i] || !this.alike(i, j)) continue;
        weight[i] += weight[j];
        this.retire(j, i);
      }
    }
    this.firstOfHash[bucket] = NONE;
  }

  private alike(i: number, j: number): boolean {
    const { pool, start, seenWith } = this;
    const count = this.length[i];
    const mark = ++this.comparisons;
    for (let k = 0; k < count; k++) seenWith[pool[start[i] + k]] = mark;
    for (let k = 0; k < count; k++) if (seenWith[pool[start[j] + k]] !== mark) return false;
    return true;
  }

  /** Adds the new element to its variables' degrees, and lets them be chosen again. */
  private requeue(pivot: number): void {
    const { pool, weight, degree, stage } = this;
    const first = this.start[pivot];
    let end = first;
    for (let p = first; p < this.poolEnd; p++) {
      const i = pool[p];
      if (weight[i] === 0) continue;
      degree[i] = Math.min(degree[i] + degree[pivot], this.remaining) - weight[i];
      if (stage[i] === stage[pivot]) this.enqueue(i, this.scoreOf(i, degree[pivot] - weight[i]));
      pool[end++] = i;
    }
    this.length[pivot] = end - first;
    this.poolEnd = end;
  }
}
