"""What can be checked of the CUDA back end on any machine."""

import importlib.util
import os
import pickle
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import fastknn as fk
from fastknn.kernels.scan import quantised
from fastknn.runtime import gpu

needs_compiler = pytest.mark.skipif(
    importlib.util.find_spec("numba_cuda") is None, reason="needs numba-cuda, from the extra 'cuda-compiler'"
)


@needs_compiler
def test_in_the_simulator():
    command = (
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "-p",
        "no:cacheprovider",
        str(Path(__file__).with_name("test_small.py")),
    )
    run = subprocess.run(
        command, env={**os.environ, "NUMBA_ENABLE_CUDASIM": "1"}, capture_output=True, text=True
    )
    assert run.returncode == 0 and "skipped" not in run.stdout, run.stdout


@pytest.fixture
def ptx(monkeypatch):
    """Compiles a kernel for Hopper, for arguments like the given ones. That needs no driver."""
    from numba import cuda, typeof

    monkeypatch.setattr(
        cuda.dispatcher, "get_current_device", lambda: SimpleNamespace(compute_capability=(9, 0))
    )
    return lambda kernel, *args: cuda.compile_ptx(kernel.py_func, tuple(map(typeof, args)), cc=(9, 0))[0]


def arrays(*codes):
    """One array for each code, such as "f2": a NumPy type character and a number of dimensions."""
    return [np.empty((2,) * int(code[1]), code[0]) for code in codes]


@needs_compiler
@pytest.mark.parametrize(
    "kind", ["Int8Euclidean", "Float32Euclidean", "Float32Manhattan", "Float32Chebyshev", "Float32Minkowski"]
)
def test_vector_kernels_compile_and_keep_their_tiles_in_registers(ptx, kind):
    from fastknn.kernels.gpu import vectors

    filter = getattr(quantised, kind).bounding(3.0, 16, 1.0, 0.0)
    own = vectors.kernels_for(filter)
    words, table = ("b2", "i2") if kind == "Int8Euclidean" else ("f2", "f2")
    compiled = [
        ptx(own.encode, filter, vectors.Limits(True, 1.0), *arrays("d1", "d1", "B2", words, "f2")),
        ptx(own.bound_groups, filter, *arrays(table, "f2", "f2", "f2", "f2")),
        ptx(own.collect, filter, *arrays(table, "f2", "f2", "f1", "q1", "?2"), 1),
        *([] if kind == "Int8Euclidean" else [ptx(own.differences, filter, *arrays("f2", "f2", "f2"))]),
    ]
    assert not any(".local" in text for text in compiled)


@needs_compiler
@pytest.mark.parametrize("several", [False, True])
def test_dtw_kernels_compile_and_float64_fuses_nothing(ptx, several):
    from fastknn.kernels.gpu import warping

    def warp(real):
        c = np.dtype(real).char
        series, pairs = (
            arrays(c + "2", "q2") * 2,
            arrays("q1", "q1", "q1", c + "1", c + "1", c + "2", c + "1"),
        )
        return ptx(warping.warp(real, several), *series, 1, *pairs)

    rough, exact = warp(np.float32), warp(np.float64)
    assert "mul.rn.f64" in exact and "fma" not in exact and "mul.f64" not in exact
    paa = ptx(warping.lb_paa, *arrays("f3", "f3"), np.float32(1), *arrays("f2", "f2"))
    webb = ptx(warping.lb_webb, *arrays("f2", "q2") * 2, 1, *arrays("q1", "q1", "f2"))
    assert not any(".local" in text or ".f64" in text for text in (rough, paa, webb))


@pytest.fixture
def no_cupy(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    gpu.arrays.cache_clear()


@pytest.mark.parametrize(
    "call",
    [
        fk.search,
        fk.BruteForce,
        fk.DTWIndex,
        fk.dtw_matrix,
        lambda X, device: fk.NearestNeighbors(device=device).fit(X),
    ],
)
def test_the_error_says_what_to_install(no_cupy, call):
    with pytest.raises(RuntimeError, match=r"NVIDIA GPU.*pip install '\.\[cuda\]'"):
        call(np.eye(3), device="cuda")
    with pytest.raises(ValueError, match="device"):
        call(np.eye(3), device="gpu")


def test_a_pickle_made_for_a_device_opens_without_one(no_cupy):
    index = fk.BruteForce(np.eye(3))
    index.device = "cuda"
    loaded = pickle.loads(pickle.dumps(index))
    with pytest.raises(RuntimeError, match="NVIDIA GPU"):
        loaded.query(np.eye(3))
    loaded.device = "cpu"
    assert loaded.query(np.eye(3))[1].ravel().tolist() == [0, 1, 2]
