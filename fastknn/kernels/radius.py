"""Collecting the rows within a radius into one flat list, query after query."""

import numpy as np

from ..runtime.jit import jit
from ..runtime.memory import load_some
from ..runtime.simd import bits, least, lowest_bit
from .selection import LANES, sort_pairs


@jit
def keep_within(
    radii: np.ndarray,
    distances: np.ndarray,
    indices: np.ndarray,
    counts: np.ndarray,
    kept_distances: np.ndarray,
    kept_indices: np.ndarray,
    kept_counts: np.ndarray,
) -> int:
    """Pack the candidates that are within their query's radius, and return how many there are."""
    total = 0
    for q in range(radii.size):
        own_indices, before = indices[least(q, indices.shape[0] - 1)], total
        for i in range(0, counts[q], LANES):
            some = load_some(distances[q], i, counts[q] - i, LANES)
            passed = bits(some <= radii[q]) & ((1 << least(counts[q] - i, LANES)) - 1)
            while passed:
                j = i + lowest_bit(passed)
                passed &= passed - 1
                kept_distances[total], kept_indices[total] = distances[q, j], own_indices[j]
                total += 1
        kept_counts[q] = total - before
    return total


@jit
def append_packed(
    values: np.ndarray, queries: np.ndarray, counts: np.ndarray, out: np.ndarray, ends: np.ndarray
) -> None:
    """Move the next counts[i] values to out[ends[q]:] and advance ends[q], where q is queries[i]."""
    taken = 0
    for i in range(counts.size):
        for j in range(counts[i]):
            out[ends[queries[i]] + j] = values[taken + j]
        ends[queries[i]] += counts[i]
        taken += counts[i]


@jit
def sort_lists(keys: np.ndarray, others: np.ndarray, ends: np.ndarray, work: np.ndarray) -> None:
    """Sort each query's list by (key, other). List q stops at ends[q]."""
    start, half = 0, work.size >> 1
    for stop in ends:
        for i in range(stop - start):
            work[i], work[half + i] = keys[start + i], others[start + i]
        at = sort_pairs(work, stop - start)
        for i in range(stop - start):
            keys[start + i], others[start + i] = work[at + i], work[half + at + i]
        start = stop
