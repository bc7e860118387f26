"""Choosing the route of a search among series: a pure function of sizes and `costs`."""

import functools
import math
from typing import NamedTuple

from ...kernels.elastic.codes import LANES
from ...searching import costs
from .exact import TASK_CELLS

TABLE = 200_000  # the most pairs whose bounds or distances are held at once; so few stay in cache
CHUNK = 1024  # the most queries that share a kernel call
SEGMENT_VALUES = 2**21  # series are encoded in segments of about this many values, and `add` redoes the last
FIRST_BLOCK = 100_000  # cycles; a shorter block would cost more in Python than its thresholds could save
RATIOS = 2**0.25, 2**0.5, 2.0, 4.0  # of the lengths in a class: a finer one prunes better, in more calls


class Sizes(NamedTuple):
    """What the planner knows about the pairs. The first three are as in `Pairs`."""

    values: int
    cells: int
    warped: bool
    stored_values: int  # in the longest stored series
    bounded: bool  # whether the cascade can serve,
    tightens: bool  # and whether it finds its own thresholds
    spreads: tuple[float, float]  # the longest length over the shortest, of the queries and the stored
    banded: bool  # whether the band is narrow enough for envelopes to depend on it
    outliers: bool  # in length


class Stage(NamedTuple):
    """How one method cuts up the search."""

    chunk: int  # queries in a task
    first_block: int  # stored series in its first kernel call,
    block: int  # and the most in a later one
    cycles: float  # what threads can share


class Route(NamedTuple):
    """The search goes through the cascade of lower bounds if codes for it exist, or repay making."""

    scan: Stage  # by exact distances alone, with early abandoning
    cascade: Stage | None
    gain: float  # the cycles that codes would save
    segment: int  # series that are encoded together
    classes: float = 0.0  # if not 0, each class of lengths within this ratio has a route of its own


@functools.lru_cache(256)
def choose(sizes: Sizes, rows: int, allowed: int, queries: int, k: int | None) -> Route:
    """`allowed` counts the series that a mask allows, and `k` is None for a radius search."""
    values, cells, warped, stored, bounded, tightens, *_ = sizes
    pair = costs.series_pair(values, cells, warped)
    scanning = costs.series_scan(pair, stored, allowed, queries, k or 1, warped)
    filtering = costs.series_cascade(pair, stored, allowed, queries, k or 1)
    segment = min(8192, SEGMENT_VALUES // stored // LANES * LANES + LANES)

    def stage(pairs: int, block: int, grows: bool, cycles: float) -> Stage:
        chunk = max(1, min(CHUNK, pairs // min(block, rows), 2**22 // values))
        first = max(8 * k, int(FIRST_BLOCK / (min(queries, chunk) * pair))) if k and grows else block
        return Stage(chunk, first, block, cycles)

    pairs = min(TABLE, TASK_CELLS // cells + 1)
    scan = stage(pairs, min(pairs, max(1024, pairs // queries)), warped, scanning / 2)
    classes = _ratio(sizes, queries, min(scanning, filtering) if bounded else scanning)
    if not bounded:
        return Route(scan, None, 0.0, segment, classes)
    pairs = min(TABLE, max(LANES, 8 * TASK_CELLS // (cells + 20 * values)))
    cascade = stage(pairs, min(segment, pairs // LANES * LANES), not tightens, filtering / costs.SERIES_STEPS)
    cascade = cascade._replace(first_block=cascade.first_block + -cascade.first_block % LANES)
    return Route(scan, cascade, max(scanning - filtering, 0.0), segment, classes)


def _ratio(sizes: Sizes, queries: int, cycles: float) -> float:
    """The finest classes that cost little beside the search. Without a band, only outliers need them."""
    for ratio in RATIOS if sizes.banded else RATIOS[-1:] * sizes.outliers:
        asked, stored = (1 + math.log(spread, ratio) for spread in sizes.spreads)
        if max(asked, stored) > 2 and 10 * min(asked, queries) * stored * costs.CLASS_CALL < cycles:
            return ratio
    return 0.0
