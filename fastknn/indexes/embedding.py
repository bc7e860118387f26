"""Angles as chords: cosine and haversine distances order pairs as the Euclidean one does on a sphere."""

import numpy as np

from ..runtime.buffers import frozen


def on_sphere(places: np.ndarray) -> np.ndarray:
    """Unit vectors for rows of (latitude, longitude). An angle d is a chord of 2 sin(d / 2)."""
    north, east = places.T.astype(np.float64)
    circle = np.cos(north)
    return frozen(np.stack([circle * np.cos(east), circle * np.sin(east), np.sin(north)], axis=1))


def directions(rows: np.ndarray, query: bool) -> np.ndarray:
    """Unit vectors, with one more column. A cosine distance d is a chord of sqrt(2 d).

    A stored row of zeros points along that column, at distance 1 from every other direction. A query of zeros
    stays at the origin, where all rows are equally far and none seems farther than it is.
    """
    unit = np.zeros((len(rows), rows.shape[1] + 1))
    unit[:, :-1] = rows
    peaks = np.abs(unit).max(axis=1, keepdims=True)
    if not query:
        unit[:, -1:] = peaks == 0
    with np.errstate(under="ignore"):
        unit /= np.where(peaks > 0, peaks, 1)
        unit /= np.maximum(np.sqrt(np.einsum("ij,ij->i", unit, unit)), 1)[:, None]
    return frozen(unit)
