"""Which instructions the kernels may use, on this CPU and on imitated ones, and that they work."""

import ctypes
import runpy
import sys
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest
from llvmlite import binding
from numba import config
from numpy._core import _multiarray_umath
from numpy.testing import assert_equal
from scipy import sparse

import fastknn as fk
from fastknn.runtime import cpu, packed
from fastknn.runtime.jit import uncached
from fastknn.runtime.memory import load, store
from tests import naive, naive_dtw

ARM_LINUX, MAC, ARM_WINDOWS = "aarch64-unknown-linux-gnu", "arm64-apple-darwin24", "aarch64-pc-windows-msvc"
LISTED = {"crc": True, "neon": True}  # as LLVM describes an Arm CPU, with sdot or without
UNLISTED = RuntimeError("failed to get host cpu features")
NEOVERSE_N1, CORTEX_A72 = 0x119FFB, 0x8FB  # their AT_HWCAP under QEMU


@pytest.fixture
def detect(monkeypatch):
    """The instruction that `cpu` would choose for 8-bit products on another machine."""

    def detect(platform, triple, listed, hwcap=0, present=(), chosen=None):
        libc = SimpleNamespace(getauxval={16: hwcap}.get)
        kernel32 = SimpleNamespace(IsProcessorFeaturePresent=lambda feature: feature in present)
        with monkeypatch.context() as patch:
            patch.setattr(sys, "platform", platform)
            patch.setattr(binding, "get_process_triple", lambda: triple)
            patch.setattr(binding, "get_host_cpu_features", mock.Mock(side_effect=[listed]))
            patch.setattr(config, "CPU_FEATURES", chosen)
            patch.setattr(ctypes, "CDLL", lambda name: libc)
            patch.setattr(ctypes, "windll", SimpleNamespace(kernel32=kernel32), raising=False)
            return runpy.run_path(cpu.__file__)["DOT"]

    return detect


def test_arm_uses_sdot_where_the_system_reports_it(detect):
    assert detect("linux", ARM_LINUX, LISTED, hwcap=NEOVERSE_N1) == "sdot"
    assert detect("linux", ARM_LINUX, LISTED, hwcap=CORTEX_A72) is None
    assert detect("win32", ARM_WINDOWS, LISTED, present=[19, 43]) == "sdot"
    assert detect("win32", ARM_WINDOWS, LISTED, present=[19]) is None
    assert detect("darwin", MAC, UNLISTED) == "sdot"


def test_x86_never_uses_sdot(detect):
    assert detect("linux", "x86_64-unknown-linux-gnu", {"sse2": True}, hwcap=-1) is None
    assert detect("darwin", "x86_64-apple-darwin24", {"sse2": True}) is None


@pytest.mark.parametrize(("enabled", "instruction"), [(True, "pmaddubsw"), (False, None)])
def test_avx_is_used_only_if_numba_uses_it(detect, monkeypatch, enabled, instruction):
    monkeypatch.setattr(config, "ENABLE_AVX", enabled)
    assert detect("linux", "x86_64-unknown-linux-gnu", {"avx2": True, "avxvnni": False}) == instruction


def test_the_features_that_a_user_sets_overrule_the_host(detect):
    assert detect("linux", ARM_LINUX, LISTED, hwcap=NEOVERSE_N1, chosen="") is None
    assert detect("darwin", MAC, UNLISTED, chosen="+neon,-dotprod") is None
    assert detect("linux", ARM_LINUX, LISTED, hwcap=CORTEX_A72, chosen="+dotprod") == "sdot"


@pytest.mark.skipif(
    sys.platform != "linux" or config.CPU_FEATURES is not None, reason="needs Linux's own CPU"
)
def test_numpy_agrees_about_sdot():
    assert (cpu.DOT == "sdot") == _multiarray_umath.__cpu_features__["ASIMDDP"]


@pytest.mark.skipif(cpu.DOT is None, reason="this CPU has no 8-bit dot product")
def test_the_chosen_instruction_is_in_the_machine_code():
    @uncached
    def dot(total, a, b):
        store(total, 0, packed.dot(load(total, 0, 16), load(a, 0, 16), load(b, 0, 16)))

    dot(*np.zeros((3, 16), np.int32))
    assert cpu.DOT in dot.inspect_asm(dot.signatures[0])


# One search of each family, few enough for an emulated CPU. All their integers have 32 bits, as NumPy 1 gave
# on Windows.
ROWS, QUERIES = np.split(np.random.default_rng(0).integers(-999, 999, (3100, 24), np.int32), [3000])
K = np.int32(3)


@pytest.mark.parametrize(
    ("index", "form"),
    [
        (fk.BruteForce, np.array),
        (fk.KDTree, np.array),
        (fk.BallTree, np.array),
        (fk.build_index, sparse.csr_array),
    ],
    ids=["scan", "kd", "ball", "sparse"],
)
def test_vectors_give_the_naive_bits(index, form):
    expected = naive.nearest(naive.ordered_table(QUERIES, ROWS, "euclidean"), K)
    assert_equal(index(form(ROWS)).query(form(QUERIES), K), expected)


def test_series_give_the_naive_bits():
    expected = naive_dtw.nearest(naive_dtw.table(QUERIES[:4], ROWS[:100], band=3), K)
    assert_equal(fk.DTWIndex(ROWS[:100], band=np.int32(3)).query(QUERIES[:4], K), expected)
