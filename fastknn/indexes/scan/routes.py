"""Choosing a scan's route. Everything here is a pure function of sizes, statistics and `costs`."""

import functools
import math
from typing import NamedTuple

from ...kernels.scan import in_place
from ...kernels.scan.filters import BLOCK, LANES, WORD, Filter
from ...kernels.scan.quantised import Quantised
from ...metrics.vector import VectorMetric
from ...searching import costs
from .pca import PassRate, projecting_cost

CHUNK = 510  # queries that share one pass over the codes
CANDIDATES = 2**18  # the places in all of a chunk's lists, unless one query needs more
BLOCK_BYTES = 2**18  # of codes, which every tile of queries reads from the second-level cache
SEGMENT_BYTES = 2**23  # codes are made, kept and scanned in segments of this size
STREAM_BYTES = 2**26  # what a streamed piece may take for its codes and its converted values
GATHER_BYTES = 2**24  # of rows, copied at a time
CALL_CYCLES = 2e8  # the most work in a kernel call, which Ctrl-C has to wait for
STREAMED_QUERIES = 500  # with fewer, short pieces cost less than new pages for the codes of long ones
CLUSTERED_QUERIES = 200  # fewer would not repay gathering the rows of each cluster
TABLE_PAIRS = 2**16  # exact distances that are held at once
DUPLICATED = 32, 4096  # for fewer queries or rows, measuring duplicates costs little more than finding them


class Data(NamedTuple):
    """What the planner knows about the rows."""

    metric: VectorMetric
    rows: int
    itemsize: int
    usable: bool = True  # whether kernels can read them as they are
    mapped: bool = False
    reused: bool = True  # whether there may be later calls, to share the cost of codes


class Stage(NamedTuple):
    """One filter of a cascade. It hands the remaining rows to the next once it lets too many pass."""

    kind: type[Filter] | None  # None measures every pair
    block: int  # rows that are scored at a time
    segment: int  # rows for each kernel call: whole blocks, which are also encoded together
    components: int = 0  # if it reads a PCA projection, the number of these
    cycles: float = math.inf  # for the whole search, if it starts here
    gain: float = math.inf  # the cycles that codes for it would save, if the search may start here
    encoding: float = 0.0  # cycles for a row
    saving: float = math.inf  # cycles for a pair, over the next stage

    @property
    def encoded(self) -> bool:
        return self.kind is not None and issubclass(self.kind, Quantised)

    def __repr__(self) -> str:
        name = self.kind.__name__ if self.kind else "exact distances"
        return name + f" on {self.components} principal components" * bool(self.components)


class Route(NamedTuple):
    """The search starts at the first stage whose codes exist or repay making, or that needs none."""

    stages: tuple[Stage, ...]
    chunk: int  # queries in a task
    capacity: int  # candidates for each
    streamed: int = 0  # if not 0, rows are read in pieces of this many, each with a route of its own
    gathered: int = 0  # likewise, but only the allowed rows are copied into the pieces
    duplicates: bool = False  # mask surplus duplicates first, if a sample shows many
    clusters: bool = False  # search cluster by cluster, if a sample shows that it pays


def encoded_width(metric: VectorMetric) -> int:
    return metric.width + (metric.transforms and not metric.normalises)


def quantised_filters(metric: VectorMetric, cuda: bool = False) -> list[type[Quantised]]:
    kinds = metric.filters if metric.on_cuda or not cuda else ()
    return [kind for kind in kinds if kind.serves(encoded_width(metric), cuda)]


def code_bytes(kind: type[Filter], width: int) -> int:
    return -(-width // kind.columns) * kind.word_bytes + 16


def quantised_stage(kind: type[Quantised], width: int) -> Stage:
    size = code_bytes(kind, width)
    block = min(BLOCK, (BLOCK_BYTES // (size * WORD) + 1) * WORD)
    return Stage(
        kind, block, (SEGMENT_BYTES // (size * block) + 1) * block, encoding=costs.encoding(kind, width)
    )


@functools.lru_cache(256)
def choose(data: Data, allowed: int, queries: int, k: int | None, pca: tuple[PassRate, ...] = ()) -> Route:
    """`allowed` counts the rows that a mask allows, and `k` is None for a radius search."""
    metric, rows = data.metric, data.rows
    capacity = _capacity(metric.width, rows, k)
    chunk = max(1, min(CANDIDATES // capacity, 2**21 // metric.width, CHUNK if rows > BLOCK else 2**12))
    stages = _cascade(data, queries, min(k or costs.RADIUS_ROWS, rows), min(queries, chunk), pca)
    route = Route(stages, chunk, capacity)
    if streamed := _piece_rows(data, queries):
        return route._replace(streamed=streamed)
    if allowed < rows:
        row_bytes = metric.width * data.itemsize
        copy = choose(Data(metric, max(allowed, 1), data.itemsize, reused=False), max(allowed, 1), queries, k)
        gathering = costs.gathering(rows, allowed, row_bytes) + cycles_once(copy, allowed)
        if gathering < 0.7 * min(stage.cycles for stage in stages):
            route = route._replace(gathered=GATHER_BYTES // row_bytes + 1)
    if k is None:
        return route
    scanning = min(stage.cycles for stage in stages) * allowed / rows
    return route._replace(
        duplicates=queries >= DUPLICATED[0] and rows >= DUPLICATED[1],
        clusters=stages[0].encoded
        and queries >= CLUSTERED_QUERIES
        and scanning > 30 * costs.finding_clusters(metric),
    )


def cycles_once(route: Route, rows: int) -> float:
    """The cycles of a search that starts with no codes."""
    return min(stage.cycles + rows * stage.encoding for stage in route.stages)


def _capacity(width: int, rows: int, k: int | None) -> int:
    """Enough for cutting a list to pay. The wider the rows, the more are near ties."""
    wanted = 512 if k is None else k + min(4 * k, 2**14) + 3 * WORD + min(width // 3, 2048)
    return (min(wanted, rows + 2 * WORD) + LANES - 1) // LANES * LANES


def _unencoded(data: Data, queries: int, k: int, chunk: int) -> list[Stage]:
    """The stages that read the rows themselves."""
    metric, rows, kind = data.metric, data.rows, data.metric.in_place
    exact = costs.exact_scan(metric, rows, queries, k)
    block = max(1, min(max(TABLE_PAIRS // chunk, 256), int(CALL_CYCLES * queries * rows / (chunk * exact))))
    last = Stage(None, block, block, cycles=exact)
    if kind is None or metric.width > in_place.MOST_COLUMNS:
        return [last]
    cycles, pairs = costs.in_place_scan(metric, kind, data.itemsize, rows, queries, k), queries * rows
    segment = (int(CALL_CYCLES * pairs / (chunk * cycles)) // WORD + 1) * WORD
    return [Stage(kind, BLOCK, segment, cycles=cycles, saving=max(exact - cycles, exact / 2) / pairs), last]


def _cascade(data: Data, queries: int, k: int, chunk: int, pca: tuple[PassRate, ...]) -> tuple[Stage, ...]:
    metric, rows, width = data.metric, data.rows, encoded_width(data.metric)
    unencoded = _unencoded(data, queries, k, chunk)
    stages, direct = list(unencoded), unencoded[0].cycles
    pair = direct / (queries * rows)
    for place, kind in reversed(list(enumerate(quantised_filters(metric)))):
        stage, score = quantised_stage(kind, width), costs.score(kind, width)
        if place == 0:
            cycles = costs.ENCODED_CALL + rows * costs.scoring(kind, width, queries)
            cycles += queries * (stage.encoding + costs.selecting(metric, k))
            least = min(direct / 3, costs.PLANNING) if data.reused else rows * stage.encoding + costs.FITTING
            if direct - cycles <= least:
                return tuple(unencoded)
            stage = stage._replace(cycles=cycles, gain=direct - cycles, saving=pair - score)
            stages.insert(0, stage._replace(encoding=stage.encoding + costs.FITTING / rows))
        elif pair - score - stage.encoding / chunk > 0.2 * score:  # each task makes its own codes
            stages.insert(0, stage._replace(gain=0, saving=pair - score))
            pair = score
    if pca and stages[0].encoded:
        stages[:0] = _projected(data, stages[0], queries, k, pca)
    return tuple(stages)


def _projected(data: Data, whole: Stage, queries: int, k: int, rates: tuple[PassRate, ...]) -> list[Stage]:
    """The best stage on principal components, if it is well ahead of the one that reads every column."""
    metric, rows, kind = data.metric, data.rows, quantised_filters(data.metric)[0]
    # Twice the cost of each, since thresholds start loose.
    candidate = 2 * (costs.candidate(metric) + metric.width * data.itemsize * costs.BYTE)
    scoring = {rate.components: rows * costs.scoring(kind, rate.components, queries) for rate in rates}
    each, size = min(
        (scoring[rate.components] + queries * candidate * rate.survivors(rows, k), rate.components)
        for rate in rates
    )
    unprojected = rows * costs.scoring(kind, metric.width, queries)
    stage = quantised_stage(kind, size)
    encoding = stage.encoding + whole.encoding + projecting_cost(metric.width, size)
    gain = unprojected - each - queries * encoding - costs.PROJECTED_CALL
    if gain < unprojected / 4:
        return []
    saving = (unprojected - scoring[size]) / (rows * queries)
    cycles = whole.cycles - gain
    return [stage._replace(components=size, cycles=cycles, gain=gain, encoding=encoding, saving=saving)]


def _piece_rows(data: Data, queries: int) -> int:
    """How many rows to stream at a time, or 0. A file's pieces count their values too, to stay in cache."""
    width, filters = data.metric.width, quantised_filters(data.metric)
    codes = code_bytes(filters[0], encoded_width(data.metric)) if filters else 16
    in_memory = data.usable and not data.mapped
    if (
        in_memory
        and data.reused
        and data.rows * codes <= STREAM_BYTES + 0.45 * data.rows * width * data.itemsize
    ):
        return 0
    extra = 3 * codes * (queries < STREAMED_QUERIES) if in_memory else width * max(data.itemsize, 4)
    most = max(1, STREAM_BYTES // (codes + extra))
    return most if data.rows > most or not data.usable else 0
