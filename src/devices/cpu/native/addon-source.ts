/**
 * The thread pool as a Node-API addon. `koffi` aborts the process if its thread is terminated while it loads, and a
 * worker may be at any time. Here a call into Node that fails just has no effect. Node-API's ABI is stable, so its few
 * declarations stand in for headers that a machine may not have. Its functions are found by name, since Windows would link
 * to them only through an import library.
 */
import { POOL_SOURCE } from './pool-source.js';
import { SYSTEM_SOURCE } from './system-source.js';

const NODE_API = {
  napi_get_cb_info: 'call, size_t *count, value *args, value *self, void **data',
  napi_get_typedarray_info: 'value, int *type, size_t *length, void **data, value *buffer, size_t *offset',
  napi_get_value_double: 'value, double *',
  napi_create_bigint_uint64: 'uint64_t, value *',
  napi_create_string_utf8: 'const char *, size_t length, value *',
  napi_create_external_arraybuffer: 'void *data, size_t bytes, void *finalize, void *hint, value *',
  napi_create_function: 'const char *name, size_t length, value (*)(env, call), void *data, value *',
  napi_set_named_property: 'value object, const char *name, value',
};

export const addonSource = (): string => `${SYSTEM_SOURCE}${POOL_SOURCE}
typedef void *env, *value, *call;
${Object.entries(NODE_API)
  .map(([name, parameters]) => `static int (*${name})(env, ${parameters});`)
  .join('\n')}

/* An argument that is a typed array, or null. */
static void *bytes_at(env node, call given, int place) {
  size_t count = 2;
  value args[2];
  void *data;
  if (napi_get_cb_info(node, given, &count, args, 0, 0)) return 0;
  return napi_get_typedarray_info(node, args[place], 0, 0, &data, 0, 0) ? 0 : data;
}

/* An argument that is a whole number, or 0. */
static uintptr_t number_at(env node, call given, int place) {
  size_t count = 2;
  value args[2];
  double number;
  if (napi_get_cb_info(node, given, &count, args, 0, 0)) return 0;
  return napi_get_value_double(node, args[place], &number) ? 0 : (uintptr_t)number;
}

static value call_launch(env node, call given) {
  launch *work = bytes_at(node, given, 0);
  if (work) lacuna_launch(work);
  return 0;
}

static value call_move(env node, call given) {
  launch *work = bytes_at(node, given, 0);
  if (work) lacuna_move(work);
  return 0;
}

/* Loads a kernel for the life of the process. Returns what went wrong, or an empty string. */
static value call_open(env node, call given) {
  const char *path = bytes_at(node, given, 0);
  void **run = bytes_at(node, given, 1);
  if (!path || !run) return 0;
  const char *failure = load_function(path, "lacuna_kernel", run);
  value text;
  return napi_create_string_utf8(node, failure, strlen(failure), &text) ? 0 : text;
}

static value call_address(env node, call given) {
  value address;
  return napi_create_bigint_uint64(node, (uintptr_t)bytes_at(node, given, 0), &address) ? 0 : address;
}

static value call_view(env node, call given) {
  value view;
  void *start = (void *)number_at(node, given, 0);
  return napi_create_external_arraybuffer(node, start, number_at(node, given, 1), 0, 0, &view) ? 0 : view;
}

static value call_advise(env node, call given) {
#ifdef MADV_HUGEPAGE
  madvise((void *)number_at(node, given, 0), number_at(node, given, 1), MADV_HUGEPAGE);
#endif
  return 0;
}

EXPORTED value napi_register_module_v1(env node, value exports) {
  static const struct { const char *name; value (*body)(env, call); } functions[] = {
    {"launch", call_launch}, {"move", call_move}, {"open", call_open},
    {"address", call_address}, {"view", call_view}, {"adviseHugePages", call_advise},
  };
  /* The threads run this library's code until the process ends, so it must outlive the JavaScript thread that loaded it. */
  if (!keep_loaded(seats)) return exports;
  ${Object.keys(NODE_API)
    .map((name) => `if (!(${name} = host_function("${name}"))) return exports;`)
    .join('\n  ')}
  for (size_t k = 0; k < sizeof functions / sizeof *functions; k++) {
    value function;
    if (napi_create_function(node, 0, 0, functions[k].body, 0, &function)) break;
    napi_set_named_property(node, exports, functions[k].name, function);
  }
  return exports;
}
`;
