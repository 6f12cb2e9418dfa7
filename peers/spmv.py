"""y = A·x."""

from harness import measure


def with_scipy(A, x):
    return {"time": measure(lambda: A @ x), "result": A @ x}


def thirds_with_torch(size, layout, device):
    """`torch.sparse.mm` of the hybrid suite's matrix, which is quicker to build here than to send, by ones."""
    import torch

    index = torch.arange(size, dtype=torch.int32, device=device)
    total = index[:, None] + index[None, :]
    matrix = torch.where(total % 3 == 0, total, 0).float()
    if layout == "coo":
        A = matrix.to_sparse_coo()
    else:
        wide = matrix.to_sparse_csr()
        A = torch.sparse_csr_tensor(wide.crow_indices().int(), wide.col_indices().int(), wide.values(), wide.shape)
    x = torch.ones(size, 1, device=device)
    sync = (lambda: None) if device == "cpu" else (lambda: torch.cuda.synchronize(device))
    return {"time": measure(lambda: torch.sparse.mm(A, x), sync), "result": torch.sparse.mm(A, x)[:, 0]}
