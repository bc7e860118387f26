"""Data for the cases, as (rows, queries).

FASTKNN_DATA names the folder of real sets, and FASTKNN_EMBEDDINGS a .npy file of sentence embeddings.
FASTKNN_BENCH_SCALE, such as 0.01, shrinks the generated ones.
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


def uniform(width, rows=10**6, queries=100_000):
    rng = np.random.default_rng(0)
    return tuple(rng.random((scaled(count), width)) for count in (rows, queries))


def clustered(width, rows=10**6, queries=100_000):
    """A hundred Gaussian clusters, whose sizes span three decades."""
    rng = np.random.default_rng(0)
    centres, sizes = rng.random((100, width)), 10 ** rng.uniform(-4, -1, (100, 1))
    picks = [rng.integers(100, size=scaled(count)) for count in (rows, queries)]
    return tuple(centres[own] + sizes[own] * rng.standard_normal((len(own), width)) for own in picks)


def _held_out(rows):
    """A random quarter of the rows become the queries."""
    asked = np.random.default_rng(0).random(len(rows)) < 0.25
    return rows[~asked], rows[asked]


def bunny():
    return _held_out(np.loadtxt(real("vectors/bunny_xyz.csv"), delimiter=",", skiprows=1))


def skin():
    return _held_out(np.loadtxt(real("vectors/Skin_NonSkin.txt"), usecols=range(3)))


def cities():
    return _held_out(np.radians(np.loadtxt(real("vectors/cities_latlon.csv"), delimiter=",", skiprows=1)))


def pendigits():
    paths = [real(f"vectors/pendigits.{part}") for part in ("tra", "tes")]
    return tuple(np.loadtxt(path, delimiter=",", usecols=range(16)) for path in paths)


def mnist():
    with np.load(real("vectors/mnist.npz")) as file:
        return tuple(file[part].reshape(-1, 784) for part in ("x_train", "x_test"))


def embeddings(count):
    """Rows of length 1, and 2,000 other ones. Those beyond the file's are blends of two of its own."""
    if "FASTKNN_EMBEDDINGS" not in os.environ:
        raise Unavailable("FASTKNN_EMBEDDINGS names no file")
    queries, known = np.split(np.load(os.environ["FASTKNN_EMBEDDINGS"]).astype(np.float32), [2000])
    rng, parts = np.random.default_rng(0), [known[:count]]
    while (missing := count - sum(map(len, parts))) > 0:
        blends = 2 * known[:missing] + rng.permutation(known)[:missing]
        parts.append(blends / np.linalg.norm(blends, axis=1, keepdims=True))
    return np.concatenate(parts), queries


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
