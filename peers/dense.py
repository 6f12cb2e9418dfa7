"""Dense decompositions, each with its vectors."""

from harness import measure


def decompose(xp, method, D, sync=lambda: None):
    options = {"full_matrices": False} if method == "svd" else {}

    def call():
        return getattr(xp.linalg, method)(D, **options)

    return {"time": measure(call, sync), "result": list(call())}


def with_numpy(method, D):
    import numpy

    return decompose(numpy, method, D)


def with_cupy(method, D):
    import cupy

    return decompose(cupy, method, cupy.asarray(D), cupy.cuda.Device().synchronize)
