"""Estimates of CPU cycles, from which routes are chosen. A wrong one costs time, and never changes an answer.

``python -m asv_benchmarks.refit`` times the routes on this machine, and prints the constants that fit best.
"""

import math

from ..kernels.results import FEW
from ..kernels.scan import in_place
from ..kernels.scan.filters import BLOCK, Filter
from ..kernels.scan.quantised import SINGLY, TILE
from ..kernels.trees import LEAF
from ..metrics.vector import VectorMetric
from ..runtime import cpu

# Exact distances between rows.
PAIR = 3.0  # for each, beside its operations
OPERATION = 1.0  # see `VectorMetric.operations`
BYTE = 1 / 16  # read from beyond the core's own caches
CANDIDATE, REFINING = 25.0, 1.5  # to list and fetch a candidate, and the factor on its exact distance
SECOND_ROUND, SECOND_ROUND_NEIGHBOUR = 300.0, 40.0
TABLE_CALL, TRANSPOSED = 30_000.0, 0.6  # in Python; and the factor on a distance when each row has a lane
RADIUS_ROWS = 16  # a radius is priced as this many neighbours

# Scans of rows in place.
FEW_PAIR, FEW_REGISTER = 2.3, 1.1  # for a pair and for each register of its columns, among a few queries
MANY_PAIR, MANY_INSTRUCTION = 0.6, 1.0  # likewise among more, for which the rows are transposed
TRANSPOSING = 5.0  # a register of a row
IN_PLACE_QUERY = 500.0
MERGING = 6.0  # for each neighbour and each block

# Scans of encoded rows.
ENCODED_CALL, PLANNING = 5000.0, 50_000.0  # in Python; the second is saved once a route has settled
FITTING = 900_000.0  # in Python, once, to fit a quantiser and start encoding
ENCODED_QUERY = 1300.0  # to select among its scores
SCORE, INSTRUCTION = 5.0, 1.0  # for a register of scores, and for each instruction on a register of codes
ENCODING_ROW, ENCODING_BYTE, ENCODING_FLOAT = 50.0, 1.2, 1.8  # for a row, and for a column of each type
GATHERING_CALL, MASK_ROW, COPYING_BYTE = 100_000.0, 0.5, 1 / 4
MULTIPLYING, PROJECTED_CALL = 0.55, 200_000.0  # for PCA: a register of products, and a call's part in Python
HASHING_ROW = 20.0  # to find its copies
CLUSTER_VISIT = 1_000_000.0  # in Python, for each piece that is gathered
CLUSTER_SAMPLE = 400_000.0  # in Python, to look for clusters
ABSORBING = 40.0  # a neighbour that was found among some of the rows, for each query and one more

# Trees. The second of two figures is for rows that do not fit in the cache.
TREE_CALL = 350_000.0  # in Python, to build even a small one
BUILDING_ROW, BUILDING_VALUE = (60.0, 130.0), (2.5, 14.0)
TRANSFORMING_ROW, TRANSFORMING_VALUE, TRANSFORMING_QUERY = 150.0, 22.0, 400.0
LEAF_REGISTER = 48.0, 96.0  # a column of a leaf, over the float64 lanes in a register
READ_FEW, READ_MANY = 35.0, 120.0  # a leaf or node, while the nearest fit in registers and when they do not
TREE_QUERY, TREE_NEIGHBOUR = 140.0, 50.0
ROUGH_QUERY, ROUGH_NEIGHBOUR = 300.0, 100.0  # times a factor for the width
TAIL_TREE = 200_000.0  # a tree over the rows that `add` has left outside, for one call
SUMMARY_READS = 3.0  # summarising a mask for the nodes costs as much as reading every leaf this often
SCAN_OVER_TREE = 1.2  # the factor on a scan's estimate, to compare it with those of a tree
SAMPLING = 3_000_000.0  # unless a tree could save this much, sampling the rows costs more than a wrong guess

# Sparse rows and tables.
SPARSE_ROW, SPARSE_VALUE, SPARSE_INDEXING = 2.0, 30.0, 50.0  # to score a row, refine a value and index one
TABLE_ENTRY, GRAPH_ENTRY = 4.0, 40.0  # to offer a known distance to a result set
FUNCTION_PAIR, FUNCTION_VALUE, PYTHON_PAIR = 10.0, 4.0, 5000.0

# Series. A pair's figures are for a whole register of pairs.
WARPED_PAIR, WARPED_VALUE, WARPED_CELL = 150.0, 12.0, 1.3
UNWARPED_PAIR, UNWARPED_VALUE = 10.0, 1.1
SERIES_ROW = 5.0  # to offer a series to a query
CASCADE_CALL, CLASS_CALL = 250_000.0, 500_000.0  # in Python; the second for two classes of lengths
CASCADE_VALUE, CASCADE_ROW, CASCADE_NEIGHBOUR = 10.0, 15.0, 300.0  # for a query: its values, rows and results
SERIES_ENCODING_ROW, SERIES_ENCODING_VALUE = 50.0, 4.0
SERIES_STEPS = 6  # a thread takes the GIL back between kernels, which costs as much as waking it this often


def exact(metric: VectorMetric) -> float:
    """One exact distance."""
    return PAIR + OPERATION * (metric.fixed_operations + metric.operations * metric.width / cpu.DOUBLES)


def candidate(metric: VectorMetric) -> float:
    """Listing, fetching and measuring a row that has passed a filter."""
    return CANDIDATE + REFINING * exact(metric)


def _selecting_in_blocks(metric: VectorMetric, rows: int, k: int) -> float:
    """Ever fewer of each block's rows pass."""
    blocks = rows // BLOCK
    return IN_PLACE_QUERY + k * (candidate(metric) * (1 + (blocks // 2).bit_length()) + MERGING * blocks / 2)


def exact_scan(metric: VectorMetric, rows: int, queries: int, k: int) -> float:
    """A whole scan that measures every pair."""
    pair = exact(metric) * (TRANSPOSED if metric.transposes(queries) else 1) + 1
    return TABLE_CALL + queries * (rows * pair + _selecting_in_blocks(metric, rows, k))


def in_place_scan(
    metric: VectorMetric, kind: type[Filter], itemsize: int, rows: int, queries: int, k: int
) -> float:
    """A whole scan through the metric's in-place filter."""
    registers, batches = metric.width * max(itemsize, 4) / cpu.REGISTER_BYTES, -(-queries // in_place.BATCH)
    if queries <= in_place.TILE:
        each = queries * (FEW_PAIR + FEW_REGISTER * math.ceil(registers))
    else:
        pair = MANY_PAIR + MANY_INSTRUCTION * kind.instructions * registers
        each = (queries + 2) * pair + batches * TRANSPOSING * math.ceil(registers)
    reading = batches * rows * metric.width * itemsize * BYTE
    return max(rows * each + queries * _selecting_in_blocks(metric, rows, k), reading)


def scoring(kind: type[Filter], width: int, queries: int) -> float:
    """One row's scores for all the queries, from codes."""
    scored = queries if queries <= SINGLY else max(queries, TILE)
    return max(scored * score(kind, width), width / kind.columns * kind.word_bytes * BYTE)


def score(kind: type[Filter], width: int) -> float:
    """One pair's score, from codes."""
    words = -(-width // kind.columns)
    return (SCORE + INSTRUCTION * kind.instructions * words) * kind.word_bytes / cpu.REGISTER_BYTES


def encoding(kind: type[Filter], width: int) -> float:
    """One row's codes."""
    return ENCODING_ROW + width * (ENCODING_BYTE if kind.columns > 1 else ENCODING_FLOAT)


def selecting(metric: VectorMetric, k: int) -> float:
    """What a query spends, after scoring codes, on its candidates."""
    return ENCODED_QUERY + 2 * k * candidate(metric)


def two_rounds(k: int) -> float:
    """What refining a query's likeliest candidates first adds to its time."""
    return SECOND_ROUND + SECOND_ROUND_NEIGHBOUR * k


def gathering(rows: int, allowed: int, row_bytes: int) -> float:
    """Copying the rows that a mask allows."""
    return GATHERING_CALL + rows * MASK_ROW + allowed * row_bytes * COPYING_BYTE


def finding_clusters(metric: VectorMetric) -> float:
    """Turning down rows that are not clustered, from a sample's distances."""
    return CLUSTER_SAMPLE + 12_000 * exact(metric)


def assigning(metric: VectorMetric) -> float:
    """Comparing a row with one centre."""
    return TRANSPOSED * exact(metric) + TABLE_ENTRY


def product(count: float) -> float:
    return count * MULTIPLYING / cpu.FLOATS


def building(metric: VectorMetric, rows: int, cached: bool) -> float:
    transforming = TRANSFORMING_ROW + TRANSFORMING_VALUE * metric.width if metric.transforms else 0
    each = BUILDING_ROW[not cached] + BUILDING_VALUE[not cached] * metric.width + transforming
    return TREE_CALL * (1 + metric.transforms) + rows * each


def walking(metric: VectorMetric, k: int, reads: float, cached: bool) -> float:
    """One query that reads this many leaves and nodes."""
    leaf = LEAF_REGISTER[not cached] * metric.width / cpu.DOUBLES
    if not metric.transforms and metric.operations > 1:
        leaf = LEAF * exact(metric)
    transformed = TRANSFORMING_QUERY + 2 * k * exact(metric) if metric.transforms else 0
    return (
        TREE_QUERY + transformed + k * TREE_NEIGHBOUR + reads * (leaf + (READ_FEW if k <= FEW else READ_MANY))
    )


def rough_walk(width: int, rows: int, k: int) -> float:
    """One query, without knowing what it reads. Enough to choose a number of threads."""
    return (ROUGH_QUERY + ROUGH_NEIGHBOUR * k) * min(1.5 ** min(width, 20) / 3, 1 + rows / 500)


def series_pair(values: int, cells: int, warped: bool) -> float:
    """One exact distance between series, if no threshold cuts it short."""
    if not warped:
        return (UNWARPED_PAIR + UNWARPED_VALUE * values) / cpu.DOUBLES
    return (WARPED_PAIR + WARPED_VALUE * values + WARPED_CELL * cells) / cpu.DOUBLES


def series_scan(pair: float, values: int, rows: int, queries: int, k: int, warped: bool) -> float:
    """A search by exact distances alone. After the first few, pairs are abandoned a third of the way."""
    whole = min(rows, 16 * k) if warped else rows
    return queries * (SERIES_ROW * rows + pair * (whole + (rows - whole) / 3)) + rows * values / 2


def series_cascade(pair: float, values: int, rows: int, queries: int, k: int) -> float:
    """A search through lower bounds, once there are codes. About one pair in twenty is warped."""
    each = CASCADE_VALUE * values + rows * (CASCADE_ROW + (values + pair) / 20)
    return CASCADE_CALL + queries * (each + k * (3 * pair + 6 * values + CASCADE_NEIGHBOUR))
