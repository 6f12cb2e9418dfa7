/**
 * Communication that cannot deadlock. Every collective call, and the end of the process too, starts with a roll call:
 * one gather of a fixed size, which says what each rank is doing and whether it has failed. Whatever one rank does
 * wrong, the others are waiting in that same gather, and all learn of it there. Between a roll call and the messages
 * that it announces, nothing can fail.
 */
import { writeSync } from 'node:fs';
import { ShapeError } from '../core/errors.js';
import { sequence } from '../core/shape.js';
import { agreedError, blame, culpritOf, describeFailure, type Failure } from './failure.js';
import type { Library, Transfer } from './library.js';

/** Data for, or room for data from, another rank. */
export interface Message {
  readonly peer: number;
  readonly data: ArrayBufferView;
}

/** What a rank says at a roll call. */
export interface Answer {
  /** What must be the same on every rank, in words for an error message. It must settle how many numbers there are. */
  readonly facts?: string;
  readonly numbers?: ArrayLike<number>;
}

/** A roll call has two hashes, and room for the inner products of a solver's step, so that these cost nothing more. */
const [OPERATION, FACTS, NUMBERS, ROLL_CALL] = [0, 1, 2, 8];
const FAILED = -1;

/** MPI counts in 32 bits. */
const LONGEST_TRANSFER = 2 ** 30;

/** Milliseconds for the launcher to pass a message on before the job is ended, and for another rank to end it. */
const [TIME_TO_FORWARD, TIME_TO_REPORT] = [100, 3000];

/** A whole number below 2⁵³, from two 32-bit multiplicative hashes. */
function hash(text: string): number {
  let [low, high] = [0x811c9dc5, 0];
  for (let k = 0; k < text.length; k++) {
    low = Math.imul(low ^ text.charCodeAt(k), 0x01000193);
    high = Math.imul(high ^ (high >>> 15) ^ low, 0x2c1b3c6d);
  }
  return (high >>> 11) * 2 ** 32 + (low >>> 0);
}

function transfersOf(messages: readonly Message[]): Transfer[] {
  const transfers: Transfer[] = [];
  for (const { peer, data } of messages) {
    for (let done = 0; done < data.byteLength; done += LONGEST_TRANSFER) {
      const length = Math.min(LONGEST_TRANSFER, data.byteLength - done);
      transfers.push({ peer, bytes: new Uint8Array(data.buffer, data.byteOffset + done, length) });
    }
  }
  return transfers;
}

function pause(milliseconds: number): void {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, milliseconds);
}

export class Communicator {
  readonly rank: number;
  readonly size: number;
  readonly ranks: readonly number[];
  private readonly mine = new Float64Array(ROLL_CALL);
  private readonly all: Float64Array;

  constructor(private readonly library: Omit<Library, 'name'>) {
    this.rank = library.rank;
    this.size = library.size;
    this.ranks = sequence(this.size);
    this.all = new Float64Array(ROLL_CALL * this.size);
  }

  /**
   * Runs `work`, and takes a roll call. If it throws on any rank, or the ranks' facts differ, every rank throws the same
   * error, from whichever roll call it is waiting in. So `work` may make collective calls of its own.
   */
  together<T>(operation: string, work: () => T, answerOf?: (result: T) => Answer): T {
    const { mine, all, ranks } = this;
    let outcome: { result: T; facts: string } | { error: unknown };
    try {
      const result = work();
      const { facts = '', numbers = [] } = answerOf?.(result) ?? {};
      if (numbers.length <= ROLL_CALL - NUMBERS) mine.set(numbers, NUMBERS);
      outcome = { result, facts };
    } catch (error) {
      if (this.size === 1 || culpritOf(error) !== undefined) throw error;
      outcome = { error };
    }
    mine[OPERATION] = hash(operation);
    mine[FACTS] = 'error' in outcome ? FAILED : hash(outcome.facts);
    this.library.allGather(mine, all);

    if ('error' in outcome) throw agreedError(this.allValues(describeFailure(outcome.error)), outcome.error);
    if (ranks.some((rank) => all[rank * ROLL_CALL + FACTS] === FAILED))
      throw agreedError(this.allValues<Failure | null>(null), undefined);
    const dissenter = (slot: number): number => ranks.findIndex((rank) => all[rank * ROLL_CALL + slot] !== all[slot]);
    const [astray, differing] = [dissenter(OPERATION), dissenter(FACTS)];
    if (astray >= 0) this.endOutOfStep(operation, astray);
    if (differing < 0) return outcome.result;
    const facts = this.allValues(outcome.facts);
    const problem = `rank 0 has ${facts[0]}, and rank ${differing} has ${facts[differing]}`;
    throw blame(new ShapeError(`${operation}: the ranks disagree: ${problem}.`), 0);
  }

  /** As `together`, for work that is asynchronous. */
  async settle<T>(operation: string, work: () => Promise<T>, answerOf?: (result: T) => Answer): Promise<T> {
    const [outcome] = await Promise.allSettled([work()]);
    const replay = (): T => {
      if (outcome.status === 'rejected') throw outcome.reason;
      return outcome.value;
    };
    return this.together(operation, replay, answerOf);
  }

  /** Every rank's numbers, by rank. */
  gatherNumbers(operation: string, work: () => Answer): Float64Array[] {
    const { numbers = [] } = this.together(operation, work, (answer) => answer);
    const { length } = numbers;
    if (length <= ROLL_CALL - NUMBERS)
      return this.ranks.map((rank) => this.all.slice(rank * ROLL_CALL + NUMBERS, rank * ROLL_CALL + NUMBERS + length));
    const all = new Float64Array(length * this.size);
    this.library.allGather(Float64Array.from(numbers), all);
    return this.ranks.map((rank) => all.subarray(rank * length, (rank + 1) * length));
  }

  /** The sums of the ranks' numbers, taken in rank order, so that every rank and every run has the same bits. */
  sum(operation: string, work: () => Answer): Float64Array {
    const [sums, ...others] = this.gatherNumbers(operation, work);
    for (const terms of others) for (let k = 0; k < sums.length; k++) sums[k] += terms[k];
    return sums;
  }

  // What follows takes no roll call of its own, and must come straight after one.

  /** Every rank's number. */
  allNumbers(number: number): number[] {
    const all = new Float64Array(this.size);
    this.library.allGather(Float64Array.of(number), all);
    return Array.from(all);
  }

  /** The sums of the ranks' whole numbers, which are exact in any order. */
  sumCounts(counts: readonly number[]): number[] {
    const sums = new Float64Array(counts.length);
    this.library.allSum(Float64Array.from(counts), sums);
    return Array.from(sums);
  }

  /** Given how much this rank has for each, how much each has for this one. */
  swapCounts(counts: readonly number[]): number[] {
    const received = new Float64Array(this.size);
    this.library.allToAll(Float64Array.from(counts), received);
    return Array.from(received);
  }

  /** Starts messages, and returns the function that waits for them. Those between two ranks arrive in order. */
  start(receives: readonly Message[], sends: readonly Message[]): () => void {
    const [incoming, outgoing] = [transfersOf(receives), transfersOf(sends)];
    const isOwn = ({ peer }: Transfer): boolean => peer === this.rank;
    const kept = outgoing.filter(isOwn);
    incoming.filter(isOwn).forEach(({ bytes }, k) => bytes.set(kept[k].bytes));
    const remote = (transfers: Transfer[]): Transfer[] => transfers.filter((transfer) => !isOwn(transfer));
    return this.library.start(remote(incoming), remote(outgoing));
  }

  /** Every rank's value, by way of JSON. */
  allValues<T>(value: T): T[] {
    const text = Buffer.from(JSON.stringify(value));
    const lengths = this.allNumbers(text.length);
    const words = Math.ceil(lengths.reduce((a, b) => Math.max(a, b)) / 8);
    const [mine, all] = [new Float64Array(words), new Float64Array(words * this.size)];
    text.copy(new Uint8Array(mine.buffer));
    this.library.allGather(mine, all);
    return lengths.map((length, rank) => JSON.parse(Buffer.from(all.buffer, 8 * words * rank, length).toString()) as T);
  }

  /** Ends every rank. If all are about to do this, `reporter` goes first, so that the message appears once. */
  abort(message: string, reporter = this.rank): never {
    if (reporter !== this.rank) pause(TIME_TO_REPORT);
    try {
      writeSync(process.stderr.fd, `${message}\n`);
      pause(TIME_TO_FORWARD);
    } finally {
      this.library.abort(1);
    }
    return process.exit(1);
  }

  /** The ranks are in different calls, and there is no telling how they could meet again. */
  private endOutOfStep(operation: string, astray: number): never {
    const operations = this.allValues(operation);
    const problem = `rank 0 has reached ${operations[0]}, and rank ${astray} has reached ${operations[astray]}`;
    return this.abort(`mpi: ${problem}. Every rank must make the same collective calls, in the same order.`, 0);
  }
}
