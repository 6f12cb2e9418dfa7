"""Serves `lacuna bench --peers`: one request a line of JSON on standard input, with arrays in files.

A request names a function in another file of this folder. Such a function usually returns
`{"time": measure(call), "result": call()}`, and imports its library itself, so that a missing one costs only that peer.
"""

import functools
import importlib.util
import json
import os
import sys
import time
import warnings

FOLDER = os.path.dirname(os.path.abspath(__file__))
# A suite's file may share its name with a library, so the folder is kept off the import path.
sys.path[:] = [path for path in sys.path if os.path.abspath(path) != FOLDER]
sys.modules["harness"] = sys.modules[__name__]

DTYPES = {
    "bool": "bool",
    "i32": "int32",
    "f16": "float16",
    "f32": "float32",
    "f64": "float64",
    "c64": "complex64",
    "c128": "complex128",
}

# Samples that a budget is cut into, as on the TypeScript side.
SAMPLES = 9

request = {}


def measure(call, sync=lambda: None, samples=3, warm_up=True, budget=None):
    """Microseconds a call, in batches if it is short. On a GPU, `sync` must wait for the device."""

    def run_batch(count):
        sync()
        start = time.perf_counter()
        for _ in range(count):
            call()
        sync()
        return 1000 * (time.perf_counter() - start)

    budget = budget or request["budget"]
    if warm_up:
        run_batch(1)
    count, spent, times = 1, 0, []
    while len(times) < samples or spent < budget:
        elapsed = run_batch(count)
        if elapsed < budget / SAMPLES / 2:
            count, spent, times = int(count * min(budget / SAMPLES / max(elapsed, 1e-6), 16)) + 1, 0, []
        else:
            times.append(1000 * elapsed / count)
            spent += elapsed
    return {"$": "timing", "samples": times}


def unpack(value):
    if "$" not in value:
        return value
    if value["$"] == "csr":
        import scipy.sparse

        return scipy.sparse.csr_array((value["values"], value["indices"], value["indptr"]), shape=value["shape"])
    import numpy

    dtype = DTYPES[value["dtype"]]
    array = numpy.fromfile(value["file"], "float32" if dtype == "float16" else dtype).astype(dtype, copy=False)
    return array.reshape(value.get("shape", -1))


def pack(value):
    """An array of NumPy, SciPy, CuPy or PyTorch, in a form that JSON can carry."""
    import numpy

    library = type(value).__module__.split(".")[0]
    if library in ("cupy", "cupyx"):
        return value.get()
    if library == "torch":
        if not value.is_sparse and not value.is_sparse_csr:
            return value.cpu().numpy()
        csr = value.to_sparse_csr()
        lists = {"indptr": csr.crow_indices(), "indices": csr.col_indices(), "values": csr.values()}
        return {"$": "csr", "shape": list(csr.shape), **lists}
    if library == "scipy":
        csr = value.tocsr()
        return {"$": "csr", "shape": csr.shape, "indptr": csr.indptr, "indices": csr.indices, "values": csr.data}
    if isinstance(value, numpy.generic):
        return value.item()
    array = numpy.asarray(value)
    array = array.astype({"i": "int32", "u": "int32"}.get(array.dtype.kind, array.dtype), copy=False)
    array = array.astype("float32") if array.dtype == "float16" else array
    dtype = {name: ours for ours, name in DTYPES.items()}[array.dtype.name]
    file = os.path.join(request["folder"], f"out{len(os.listdir(request['folder']))}")
    numpy.ascontiguousarray(array).tofile(file)
    return {"$": "dense", "file": file, "dtype": dtype, "shape": array.shape}


@functools.cache
def load(name):
    spec = importlib.util.spec_from_file_location(f"peers_{name}", os.path.join(FOLDER, f"{name}.py"))
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def answer(line):
    try:
        request.update(json.loads(line, object_hook=unpack))
        function = getattr(load(request["module"]), request["name"])
        return json.dumps({"value": function(**request.pop("args"))}, default=pack, allow_nan=False)
    except ImportError as error:
        return json.dumps({"error": f"{error}. Set LACUNA_PYTHON to a Python that has it."})
    except Exception as error:
        return json.dumps({"error": f"{type(error).__name__}: {error}"})


def release_gpu_memory():
    if "cupy" in sys.modules:
        sys.modules["cupy"].get_default_memory_pool().free_all_blocks()
    if "torch" in sys.modules:
        sys.modules["torch"].cuda.empty_cache()


def serve():
    warnings.simplefilter("ignore")
    # Whatever a library prints must not be taken for a reply.
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    for line in sys.stdin:
        reply = answer(line)
        release_gpu_memory()
        print(reply, file=replies, flush=True)


if __name__ == "__main__":
    serve()
