"""Y = A·X."""

from harness import measure


def with_torch(A, X, threads):
    """On a CPU, where it calls its own copy of MKL. The result is written in place, as ours is."""
    import torch

    torch.set_num_threads(threads)
    lists = [torch.from_numpy(part.copy()) for part in (A.indptr, A.indices, A.data)]
    matrix, dense = torch.sparse_csr_tensor(*lists, A.shape), torch.from_numpy(X.copy())
    out = torch.zeros(A.shape[0], X.shape[1], dtype=dense.dtype)
    time = measure(lambda: torch.addmm(out, matrix, dense, beta=0, out=out))
    return {"time": time, "result": out.numpy()}
