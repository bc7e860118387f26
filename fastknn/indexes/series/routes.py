"""Choosing the route of a search among series: a pure function of sizes and `costs`."""

import functools
from typing import NamedTuple

from ...kernels.elastic.codes import LANES
from ...searching import costs
from .warping import STEPS, TASK_CELLS

TABLE = 2**17  # the most pairs whose bounds or distances are held at once; so few stay in cache
CHUNK = 1024  # the most queries that share a kernel call
SEGMENT_VALUES = 2**20  # series are encoded in segments of about this many values, and `add` redoes the last
FIRST_BLOCK = 100_000  # cycles; a shorter block would cost more in Python than its thresholds could save


class Sizes(NamedTuple):
    """What the planner knows about the pairs."""

    values: int  # in the longest series
    stored_values: int  # in the longest of the stored ones
    cells: int  # the most that a pair has, times channels
    warped: bool  # whether any pair has a path besides the diagonal
    bounded: bool  # whether the cascade can serve


class Stage(NamedTuple):
    """How one method cuts up the search."""

    chunk: int  # queries in a task
    block: int  # stored series in a kernel call
    cycles: float  # what threads can share


class Route(NamedTuple):
    """The search goes through the cascade of lower bounds if codes for it exist, or repay making."""

    scan: Stage  # by exact distances alone, with early abandoning
    cascade: Stage | None
    gain: float  # the cycles that codes would save
    segment: int  # series that are encoded together
    first_block: int  # a scan's blocks grow from this, so that the first give thresholds to the rest


@functools.lru_cache(256)
def choose(sizes: Sizes, rows: int, allowed: int, queries: int, k: int | None) -> Route:
    """`allowed` counts the series that a mask allows, and `k` is None for a radius search."""
    values, stored, cells, warped, bounded = sizes
    pair = costs.series_pair(values, cells, warped)
    scanning = costs.series_scan(pair, stored, allowed, queries, k or 1, warped)
    filtering = costs.series_cascade(pair, stored, allowed, queries, k or 1)
    segment = min(8192, SEGMENT_VALUES // stored // LANES * LANES + LANES)

    def stage(pairs: int, block: int, cycles: float) -> Stage:
        return Stage(max(1, min(CHUNK, pairs // min(block, rows), 2**22 // values)), block, cycles)

    pairs = min(TABLE, TASK_CELLS // cells + 1)
    scan = stage(pairs, min(pairs, max(1024, pairs // max(queries, 1))), scanning / 2)
    first = rows
    if k and warped:
        first = max(8 * k, int(FIRST_BLOCK / (min(max(queries, 1), scan.chunk) * pair)))
    if not bounded:
        return Route(scan, None, 0.0, segment, first)
    pairs = min(TABLE, max(LANES, 8 * TASK_CELLS // (cells + 20 * values)))
    cascade = stage(pairs, min(segment, pairs // LANES * LANES), filtering / STEPS)
    return Route(scan, cascade, max(scanning - filtering, 0.0), segment, first)
