/** All that the thread pool and its addon ask of the operating system, in C, for Windows and for POSIX. */

const WINDOWS = `
#define WIN32_LEAN_AND_MEAN
#include <windows.h>
#include <stdio.h>

#define EXPORTED __declspec(dllexport)

typedef struct { SRWLOCK lock; CONDITION_VARIABLE alarm; } bed;
static void make_bed(bed *self) { InitializeSRWLock(&self->lock); InitializeConditionVariable(&self->alarm); }
static void lock(bed *self) { AcquireSRWLockExclusive(&self->lock); }
static void unlock(bed *self) { ReleaseSRWLockExclusive(&self->lock); }
static void await_alarm(bed *self) { SleepConditionVariableSRW(&self->alarm, &self->lock, INFINITE, 0); }
static void ring_alarm(bed *self) { WakeConditionVariable(&self->alarm); }
static void offer_core(void) { SwitchToThread(); }

static int64_t nanoseconds(void) {
  LARGE_INTEGER ticks, a_second;
  QueryPerformanceCounter(&ticks);
  QueryPerformanceFrequency(&a_second);
  return (int64_t)(1e9 * ticks.QuadPart / a_second.QuadPart);
}

static int start_thread(void *(*body)(void *), void *argument, size_t stack) {
  HANDLE thread = CreateThread(0, stack, (LPTHREAD_START_ROUTINE)body, argument, STACK_SIZE_PARAM_IS_A_RESERVATION, 0);
  return thread && CloseHandle(thread);
}

static const char *load_function(const char *path, const char *name, void **function) {
  static char failure[64];
  WCHAR wide[4096];
  HMODULE library = MultiByteToWideChar(CP_UTF8, 0, path, -1, wide, 4096) ? LoadLibraryW(wide) : 0;
  if (library && (*function = (void *)GetProcAddress(library, name))) return "";
  snprintf(failure, sizeof failure, "%s did not load: Windows error %lu", name, GetLastError());
  return failure;
}

static void *host_function(const char *name) { return (void *)GetProcAddress(GetModuleHandleW(0), name); }

static int keep_loaded(void *inside) {
  HMODULE self;
  return GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN, inside, &self);
}`;

const POSIX = `
#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <time.h>

#define EXPORTED

/* Where a thread sleeps. It holds the lock to await the alarm. */
typedef struct { pthread_mutex_t lock; pthread_cond_t alarm; } bed;
static void make_bed(bed *self) { pthread_mutex_init(&self->lock, 0); pthread_cond_init(&self->alarm, 0); }
static void lock(bed *self) { pthread_mutex_lock(&self->lock); }
static void unlock(bed *self) { pthread_mutex_unlock(&self->lock); }
static void await_alarm(bed *self) { pthread_cond_wait(&self->alarm, &self->lock); }
static void ring_alarm(bed *self) { pthread_cond_signal(&self->alarm); }
static void offer_core(void) { sched_yield(); }

static int64_t nanoseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000000000LL + now.tv_nsec;
}

/* False if the system refuses. The thread leaves signals to Node's own. */
static int start_thread(void *(*body)(void *), void *argument, size_t stack) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, stack);
  pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  pthread_t thread;
  int refusal = pthread_create(&thread, &attributes, body, argument);
  pthread_sigmask(SIG_SETMASK, &before, 0);
  pthread_attr_destroy(&attributes);
  return !refusal;
}

/* Loads a library for the life of the process. Returns what went wrong, or an empty string. */
static const char *load_function(const char *path, const char *name, void **function) {
  void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  return library && (*function = dlsym(library, name)) ? "" : dlerror();
}

/* A function of Node's, or null. */
static void *host_function(const char *name) { return dlsym(RTLD_DEFAULT, name); }

/* Keeps the library that holds an address for the life of the process. False if it cannot. */
static int keep_loaded(void *inside) {
  Dl_info self;
  return dladdr(inside, &self) && dlopen(self.dli_fname, RTLD_NOW | RTLD_NODELETE);
}`;

export const SYSTEM_SOURCE = `
#define _GNU_SOURCE
#include <stdint.h>
#ifdef _WIN32${WINDOWS}
#else${POSIX}
#endif`;
