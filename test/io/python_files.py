"""The other side of python.test.ts.

make FOLDER, make_hdf5 FOLDER, make_mat FOLDER: writes files as SciPy, NumPy, tarfile and h5py do. Those named same-* hold M.
load FOLDER: prints, as JSON, what those libraries read from each file.
"""

import json
import os
import sys
import tarfile
import zipfile

import numpy as np
import scipy.io
import scipy.sparse as sp

M = np.array([[1.0, 0, 0, 2], [0, 0, -3, 0]])
A = sp.csr_array(M)


def make():
    for kind in ("csr", "csc", "coo", "dia"):
        sp.save_npz(f"same-{kind}.npz", A.asformat(kind))
    sp.save_npz("same-bsr.npz", A.tobsr(blocksize=(2, 2)), compressed=False)
    unsorted = (np.array([1, 1, 1, -3], "i1"), np.array([3, 0, 3, 2], "i8"), np.array([0, 3, 4], "i8"))
    sp.save_npz("same-unsorted.npz", sp.csr_array(unsorted, shape=M.shape))
    roomy = A.copy()
    roomy.data, roomy.indices = np.append(A.data, 9), np.append(A.indices, 0)
    sp.save_npz("same-roomy.npz", roomy)
    np.savez("same-named-format.npz", format=M)
    sp.save_npz("tensor.npz", sp.coo_array(M.reshape(2, 2, 2)))
    np.savez_compressed("same-dense.npz", M)
    np.savez("two.npz", a=M, b=[7.0])
    np.savez("future.npz", a=M, lacuna=b'{"version": 2}')
    np.savez("outside.npz", format=b"coo", shape=[2, 2], data=[1.0], row=[2**32], col=[0])
    for code in ("f2", "f4", "f8", "i1", "i2", "i4", "i8", "c8", "c16"):
        np.save(f"same-{code}.npy", M.astype("<" + code))
        np.save(f"same-{code}-big-fortran.npy", np.asfortranarray(M.astype(">" + code)))
    np.save("pickled.npy", np.array([{}], dtype=object))
    np.save("huge.npy", np.array([2**53 + 1]))
    np.savetxt("same-savetxt-dense.txt", M)
    scipy.io.hb_write("same-hb.rua", A.tocsc())
    scipy.io.mmwrite("same-market.mtx", A)
    scipy.io.mmwrite("other.mtx", np.ones((2, 1)))
    with zipfile.ZipFile("same-comment.zip", "w") as archive:
        archive.write("same-market.mtx")
        archive.comment = b"PK\x05\x06 is how the end record starts"
    with open("same-market.mtx", "rb") as file, open("same-v7.tar", "wb") as archive:
        text, member = file.read(), tarfile.TarInfo("A.mtx")
        member.size = len(text)
        header = bytearray(member.tobuf()[:257].ljust(512, b"\0"))
        header[148:156] = b"%06o\0 " % tarfile.calc_chksums(header)[0]
        archive.write(header + text.ljust(1536, b"\0"))
    name = "n" * 70
    for flavour in (tarfile.USTAR_FORMAT, tarfile.GNU_FORMAT, tarfile.PAX_FORMAT):
        with tarfile.open(f"same-{flavour}.tar.gz", "w:gz", format=flavour) as archive:
            archive.add("other.mtx", f"{name}/{name}_b.mtx")
            archive.add("same-market.mtx", f"{name}/{name}.mtx")
            archive.add("other.mtx", f"{name}/{name}_coord.mtx")


def make_hdf5():
    import h5py

    def store(group, matrix):
        group.create_dataset("data", data=matrix.data.astype("f4"), compression="gzip" if matrix.format == "csc" else "lzf")
        group["indices"] = matrix.indices.astype("i8")
        group["indptr"] = matrix.indptr
        return group

    rows, columns = np.array(["r0", "r1"], "S"), np.array(["c0", "c1", "c2", "c3"], "S")
    for path, top, genes in (("v3.h5", "matrix", "features/id"), ("v2.h5", "GRCh38", "genes")):
        with h5py.File(path, "w") as file:
            group = store(file.create_group(top), A.tocsc())
            group[genes], group["barcodes"] = rows, columns
            # Cell Ranger's lists are chunked, shuffled, gzipped and extendable, even the shape.
            packed = dict(chunks=(80000,), maxshape=(None,), compression="gzip", shuffle=True)
            group.create_dataset("shape", data=np.array(M.shape, "u8" if top == "matrix" else "i4"), **packed)
    for kind in ("csr", "csc", "dense"):
        with h5py.File(f"{kind}.h5ad", "w") as file:
            if kind == "dense":
                file["X"] = M
            else:
                group = store(file.create_group("X"), A.asformat(kind))
                group.attrs.update({"encoding-type": f"{kind}_matrix", "shape": M.shape})
            for frame, labels in (("obs", rows), ("var", columns)):
                file.create_dataset(f"{frame}/names", data=labels.astype(object), dtype=h5py.string_dtype())
                file[frame].attrs["_index"] = "names"
    with h5py.File("dense.h5ad", "a") as file:
        file["obsm/pca"], file["varm/loadings"], file["layers/complex"] = M, M.T, M * 1j
        del file["var/names"]
        file["var/names/categories"], file["var/names/codes"] = columns[::-1], np.array([3, 2, 1, 0], "i1")
    with h5py.File("block.h5", "w", userblock_size=2048) as file:
        file["M"] = M


def make_mat():
    import h5py

    S = sp.csc_array(M)
    for name, packed in (("plain", False), ("packed", True)):
        scipy.io.savemat(f"same-{name}.mat", {"note": "text", "A": S, "b": [1.0, 2]}, do_compression=packed)
    scipy.io.savemat("same-problem.mat", {"Problem": {"name": "x", "A": S, "Zeros": S * 2, "aux": {"c": M}}})
    scipy.io.savemat("fourth.mat", {"A": S}, format="4")
    scipy.io.savemat("same-dense.mat", {"M": M.astype("i2")})
    cells = np.empty(2, object)
    cells[:] = ["text", S]
    scipy.io.savemat("same-cell.mat", {"C": cells})
    scipy.io.savemat("kinds.mat", {"Z": S * 1j, "L": S != 0, "T": M.reshape(2, 2, 2).astype("f4"), "E": S * 0})

    def mark(entity, kind, **more):
        entity.attrs.update({"MATLAB_class": np.bytes_(kind), **more})
        return entity

    def store(parent, name, kind, data):
        group = mark(parent.create_group(name), kind, MATLAB_sparse=np.uint64(2))
        group["jc"] = S.indptr.astype("u8") * (data is not None)
        if data is not None:
            group["data"], group["ir"] = data, S.indices.astype("u8")

    with h5py.File("same-hdf5.mat", "w", userblock_size=512) as file:
        store(mark(file.create_group("Problem"), "struct"), "A", "double", S.data)
        store(file, "Z", "double", (S.data * 1j).view([("real", "f8"), ("imag", "f8")]))
        store(file, "L", "logical", np.ones(3, "u1"))
        store(file, "E", "double", None)
        mark(file.create_dataset("T", data=M.reshape(2, 2, 2).astype("f4").T), "single")
    with open("same-hdf5.mat", "r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\x02IM")


def load_one(name):
    if ".mtx" in name:
        return scipy.io.mmread(name)
    if name.endswith(".csv"):
        return np.loadtxt(name, delimiter=",")
    if name.endswith(".npy"):
        return np.load(name)
    return np.load(name)["arr_0"] if name.startswith("dense") else sp.load_npz(name)


def load():
    found = {}
    for name in os.listdir():
        try:
            array = load_one(name)
        except ValueError:
            found[name] = "refused"
            continue
        values = (array.toarray() if sp.issparse(array) else array).astype(complex)
        found[name] = [values.real.tolist(), values.imag.tolist()]
    print(json.dumps(found))


os.chdir(sys.argv[2])
{"make": make, "make_hdf5": make_hdf5, "make_mat": make_mat, "load": load}[sys.argv[1]]()
