"""Kinds of rows. Each function takes (rng, rows, columns)."""

import numpy as np


def gaussian(rng, n, d):
    return rng.standard_normal((n, d), np.float32)


def _clusters(rng, n, d, count, apart):
    return gaussian(rng, n, d) + (apart * gaussian(rng, count, d))[rng.integers(count, size=n)]


def clustered(rng, n, d):
    return _clusters(rng, n, d, 50, 3)


def tight_clusters(rng, n, d):
    return _clusters(rng, n, d, 20, 10)


def distant_clusters(rng, n, d):
    return _clusters(rng, n, d, 5, 100)


def heavy_tailed(rng, n, d):
    return rng.standard_t(2, (n, d)).astype(np.float32)


def log_normal(rng, n, d):
    return np.exp(2 * gaussian(rng, n, d))


def one_hot(rng, n, d):
    """Categories of eight levels each."""
    return np.eye(8, dtype=np.float32)[rng.integers(8, size=(n, d // 8))].reshape(n, d)


def mostly_zero(rng, n, d):
    return (rng.random((n, d), np.float32) < 0.05).astype(np.float32)


def embeddings(rng, n, d):
    """Of unit length, with three dominant columns."""
    rows = gaussian(rng, n, d)
    rows[:, :3] = 8 * rows[:, :3] + 30
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def unscaled(rng, n, d):
    """Columns whose units span four decades."""
    return gaussian(rng, n, d) * np.logspace(0, 4, d, dtype=np.float32)


def one_wide_column(rng, n, d):
    rows = gaussian(rng, n, d)
    rows[:, 0] *= 1000
    return rows


def correlated(rng, n, d):
    """Directions whose variances fall off as a power, as those of images and signals do."""
    return (gaussian(rng, n, d) / np.arange(1, d + 1, dtype=np.float32)) @ gaussian(rng, d, d)


def in_order(rng, n, d):
    """A slow drift, as in a log."""
    return np.cumsum(gaussian(rng, n, d), axis=0) / 30 + gaussian(rng, n, d)


KINDS = [
    clustered,
    tight_clusters,
    distant_clusters,
    heavy_tailed,
    log_normal,
    one_hot,
    mostly_zero,
    embeddings,
    unscaled,
    one_wide_column,
    correlated,
    in_order,
]
