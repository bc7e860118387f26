"""Data for the cases, as (rows, queries).

FASTKNN_DATA names the folder of real sets. FASTKNN_BENCH_SCALE, such as 0.01, shrinks the generated ones.
"""

import os
from pathlib import Path

import numpy as np

from .registry import Unavailable


def scaled(count):
    """`count` times FASTKNN_BENCH_SCALE, though a small count stays as it is."""
    return max(int(count * float(os.environ.get("FASTKNN_BENCH_SCALE", 1))), min(count, 200))


def real(name):
    """The path of a file among the real sets."""
    if "FASTKNN_DATA" not in os.environ or not (path := Path(os.environ["FASTKNN_DATA"], name)).exists():
        raise Unavailable(f"{name} is not in the folder named by FASTKNN_DATA")
    return path


def gaussian(width, rows=100_000, queries=5000, dtype=np.float32):
    rng = np.random.default_rng(0)
    return tuple(rng.standard_normal((scaled(count), width), dtype) for count in (rows, queries))


def mnist():
    with np.load(real("vectors/mnist.npz")) as file:
        return tuple(file[part].reshape(-1, 784) for part in ("x_train", "x_test"))


def optdigits():
    return tuple(
        np.loadtxt(real(f"vectors/optdigits.{part}"), delimiter=",")[:, :-1] for part in ("tra", "tes")
    )


def against_itself(name):
    rows = np.load(real(f"vectors/{name}.npy"))
    return rows, rows


def standardised(rows, queries):
    mean, deviation = rows.mean(axis=0, dtype=np.float32), rows.std(axis=0, dtype=np.float32)
    return tuple((part - mean) / np.where(deviation, deviation, 1) for part in (rows, queries))
