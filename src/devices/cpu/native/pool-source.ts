/**
 * The native tier's thread pool, compiled once for each machine. Every JavaScript thread of a process shares it.
 *
 * A launch is cut into chunks, and thread t starts on the t-th share of them, so a repeated launch finds its data in
 * the same core's cache. A thread that runs out takes chunks from the others. The caller works too, and never waits
 * for a thread that has not started: on a busy machine it just does that thread's share itself.
 */

export const MAX_THREADS = 1024;

/** It follows system-source.ts. */
export const POOL_SOURCE = `
#include <stdatomic.h>
#include <string.h>

enum {
  MAX_THREADS = ${MAX_THREADS},
  /* More chunks even out uneven items, and each costs an atomic addition and a call. */
  CHUNKS_A_THREAD = 16,
  /* Long chunks are multiples of this, so that neighbours write different cache lines. */
  CHUNK_MULTIPLE = 64,
  /* A waiting thread keeps its core this long, then offers it to others, and then sleeps. Waking takes tens of µs. */
  SPIN_NS = 20 * 1000,
  YIELD_NS = 500 * 1000,
  /* Sleepers are woken down a tree with this many children a node, so that no thread makes many system calls. */
  WAKES_A_THREAD = 3,
  STACK_BYTES = 4 << 20,
  COPY_BYTES = 1 << 16,
};

typedef union { char *address; double number; } argument;
typedef void kernel(const argument *args, int begin, int end, int worker);
/* Runs count items, from first on. */
typedef struct { kernel *run; int first, count, threads; argument args[]; } launch;

enum { IDLE, POSTED, RUNNING };

typedef struct {
  /* The caller moves it from IDLE to POSTED, and back if the thread is late; the thread moves it on and round. */
  _Alignas(128) atomic_int state;
  atomic_int asleep;
  const launch *work;
  int grain;
  /* The chunks of this thread's share that nobody has taken. */
  _Alignas(128) atomic_int next;
  int end;
  _Alignas(128) bed bed;
} seat;

/* Seat 0 is the caller's. */
static seat seats[MAX_THREADS];
static int seated;
static atomic_flag busy = ATOMIC_FLAG_INIT;

static void relax(void) {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  __asm__ volatile("isb");
#endif
}

static void wake(seat *sleeper) {
  if (!sleeper->asleep) return;
  lock(&sleeper->bed);
  sleeper->asleep = 0;
  unlock(&sleeper->bed);
  ring_alarm(&sleeper->bed);
}

/* Whoever sets the state calls wake(self) afterwards. Each side writes before it reads, so one sees the other. */
static void await_state(seat *self, atomic_int *state, int wanted) {
  for (int64_t start = 0;;) {
    for (int spin = 0; spin < 32; spin++) {
      if (*state == wanted) return;
      relax();
    }
    int64_t now = nanoseconds();
    if (!start) start = now;
    if (now - start < SPIN_NS) continue;
    if (now - start < YIELD_NS) {
      offer_core();
      continue;
    }
    lock(&self->bed);
    self->asleep = 1;
    while (self->asleep && *state != wanted) await_alarm(&self->bed);
    self->asleep = 0;
    unlock(&self->bed);
    start = 0;
  }
}

static void take_part(const launch *work, int grain, int worker) {
  const int threads = work->threads, first = work->first, end = first + work->count;
  for (int k = 1; k <= WAKES_A_THREAD && worker * WAKES_A_THREAD + k < threads; k++) {
    wake(&seats[worker * WAKES_A_THREAD + k]);
  }
  for (int k = 0; k < threads; k++) {
    seat *share = &seats[(worker + k) % threads];
    while (atomic_load_explicit(&share->next, memory_order_relaxed) < share->end) {
      int chunk = atomic_fetch_add_explicit(&share->next, 1, memory_order_relaxed);
      if (chunk >= share->end) break;
      int begin = first + chunk * grain;
      work->run(work->args, begin, end - begin < grain ? end : begin + grain, worker);
    }
  }
}

static void *serve(void *place) {
  seat *self = place;
  for (;;) {
    await_state(self, &self->state, POSTED);
    int posted = POSTED;
    if (!atomic_compare_exchange_strong(&self->state, &posted, RUNNING)) continue;
    take_part(self->work, self->grain, (int)(self - seats));
    self->state = IDLE;
    wake(seats);
  }
  return 0;
}

/* Starts threads until there are enough, or the system refuses. */
static void grow(int threads) {
  for (; seated < threads; seated++) {
    make_bed(&seats[seated].bed);
    if (seated > 0 && !start_thread(serve, &seats[seated], STACK_BYTES)) break;
  }
}

static void lacuna_launch(launch *work) {
  /* While another JavaScript thread has the pool, the cores are taken anyway. */
  if (work->threads < 2 || atomic_flag_test_and_set(&busy)) {
    work->run(work->args, work->first, work->first + work->count, 0);
    return;
  }
  if (seated < work->threads) grow(work->threads);
  if (seated < work->threads) work->threads = seated;
  const int threads = work->threads;
  int grain = work->count / (threads * CHUNKS_A_THREAD);
  grain = grain > CHUNK_MULTIPLE ? grain - grain % CHUNK_MULTIPLE : grain > 0 ? grain : 1;
  const int chunks = (work->count - 1) / grain + 1;
  for (int t = 0; t < threads; t++) {
    atomic_store_explicit(&seats[t].next, chunks * t / threads, memory_order_relaxed);
    seats[t].end = chunks * (t + 1) / threads;
  }
  for (int t = 1; t < threads; t++) {
    seats[t].work = work;
    seats[t].grain = grain;
    atomic_store_explicit(&seats[t].state, POSTED, memory_order_release);
  }
  atomic_thread_fence(memory_order_seq_cst);
  take_part(work, grain, 0);
  for (int t = 1; t < threads; t++) {
    int state = seats[t].state;
    if (state == POSTED && atomic_compare_exchange_strong(&seats[t].state, &state, IDLE)) continue;
    await_state(seats, &seats[t].state, IDLE);
  }
  atomic_flag_clear(&busy);
}

/* The arguments are the target, the source or null for zeros, and the bytes. An item is COPY_BYTES of them. */
static void move(const argument *args, int begin, int end, int worker) {
  size_t from = (size_t)begin * COPY_BYTES, to = (size_t)end * COPY_BYTES, bytes = (size_t)args[2].number;
  if (to > bytes) to = bytes;
  if (args[1].address) memcpy(args[0].address + from, args[1].address + from, to - from);
  else memset(args[0].address + from, 0, to - from);
}

static void lacuna_move(launch *work) {
  work->run = move;
  work->count = (int)(((size_t)work->args[2].number + COPY_BYTES - 1) / COPY_BYTES);
  lacuna_launch(work);
}
`;
