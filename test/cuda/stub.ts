/** A stand-in for NVIDIA's driver, for the cards, versions and failures that no test machine has. It runs no kernels. */
import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { SIGNATURES } from '../../src/devices/cuda/driver.js';

/** STUB_ variables of the environment set what it reports. At exit it prints how many objects were never destroyed. */
const SOURCE = `
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
static long setting(const char *name, long usual) { return getenv(name) ? atol(getenv(name)) : usual; }
static long objects, buffers;
static int make(void **out, size_t bytes) { *out = calloc(bytes, 1); objects++; return 0; }
static int destroy(void *object) { free(object); objects--; return 0; }
__attribute__((destructor)) static void report(void) { fprintf(stderr, "%ld objects left\\n", objects); }

int cuGetErrorName(int status, const char **text) { *text = "NAME"; return 0; }
int cuGetErrorString(int status, const char **text) { *text = "meaning"; return 0; }
int cuDriverGetVersion(int *out) { *out = setting("STUB_VERSION", 12040); return 0; }
int cuDeviceGetCount(int *out) { *out = 1; return 0; }
int cuDeviceGetName(char *out) { strcpy(out, "Stub"); return 0; }
int cuDeviceGetAttribute(int *out, int which) {
  long card = setting("STUB_CARD", 90);
  *out = which == 75 ? card / 10 : which == 76 ? card % 10 : which == 97 ? 99 * 1024 : which == 16 ? 8 : 1024;
  return 0;
}
int cuDevicePrimaryCtxRetain(long *out) { *out = 1; objects++; return 0; }
int cuDevicePrimaryCtxRelease_v2(int card) { objects--; return 0; }
int cuMemGetInfo_v2(size_t *free, size_t *total) { *free = setting("STUB_FREE", *total = 1 << 30); return 0; }
int cuMemAlloc_v2(void **out, size_t bytes) { buffers++; return make(out, bytes); }
int cuMemFree_v2(void *address) { buffers--; return destroy(address); }
int cuMemHostAlloc(void **out, size_t bytes) { return make(out, bytes); }
int cuMemFreeHost(void *address) { return destroy(address); }
int cuMemcpyHtoDAsync_v2(void *to, void *from, size_t bytes) { memcpy(to, from, bytes); return 0; }
int cuMemcpyDtoHAsync_v2(void *to, void *from, size_t bytes) { memcpy(to, from, bytes); return 0; }
int cuModuleLoadDataEx(void **out, const char *source) {
  if (strstr(source, "sm_90a") && setting("STUB_VERSION", 12040) < 12000) return 222;
  return buffers > setting("STUB_ROOM_FOR_CODE_BESIDE", 1000) ? 2 : make(out, 1);
}
int cuModuleUnload(void *module) { return destroy(module); }
int cuStreamCreate(void **out) { return make(out, 1); }
int cuStreamDestroy_v2(void *stream) { return destroy(stream); }
int cuStreamSynchronize(void *stream) { return setting("STUB_FAULT", 0); }
int cuEventCreate(void **out) { return make(out, 1); }
int cuEventDestroy_v2(void *event) { return destroy(event); }
`;

/** Builds it in `folder`. Every function not written above succeeds, and does nothing. */
export function buildStubDriver(folder: string, missing?: string) {
  const idle = Object.keys(SIGNATURES).filter((name) => name !== missing && !SOURCE.includes(` ${name}(`));
  const input = SOURCE + idle.map((name) => `int ${name}() { return 0; }\n`).join('');
  const flags = ['-shared', '-fPIC', '-w', '-Wl,-z,nodelete', '-xc', '-'];
  execFileSync('cc', [...flags, '-o', join(folder, 'libcuda.so.1')], { input });
}
