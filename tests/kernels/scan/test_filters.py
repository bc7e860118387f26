"""The two inequalities on which every filter rests, checked for every pair."""

import numpy as np
import pytest
from hypothesis import assume, given

import fastknn as fk
from fastknn.indexes.scan.quantiser import Quantiser
from fastknn.inputs import checks
from fastknn.kernels.scan.filters import WORD, Block
from fastknn.kernels.scan.quantised import MOST_COLUMNS, TILE, Encoded, Quantised
from fastknn.runtime.buffers import aligned, frozen
from fastknn.runtime.jit import jit
from fastknn.runtime.memory import load
from fastknn.runtime.simd import lane
from tests import hard
from tests.indexes.support import table
from tests.kernels.support import each_in_place, each_quantised, metric_of


@jit
def sides(metric, filter, data, rows, queries, distances, errors, block, space, out):
    """Set out[0] to each pair's A, and out[1] to its s * D."""
    filter.prepare(metric, data, queries, errors, space)
    filter.row_errors(data, 0, block.errors)
    for q in range(len(queries)):
        if q % filter.batch() == 0:
            filter.score(metric, data, rows, queries, q, errors, block, space)
        for i in range(len(rows)):
            out[0, q, i] = lane(filter.root(load(block.scores, q % filter.batch() * block.pitch + i, 1)), 0)
            out[1, q, i] = filter.threshold_for(metric, distances[q, i], 0.0)


def check_filter(metric, filter, data, rows, queries, distances):
    pitch, errors = -(-len(rows) // WORD) * WORD, np.zeros(64, np.float32)
    block = Block(0, len(rows), np.zeros(pitch, np.float32), np.zeros(64 * pitch, np.float32), pitch)
    space, out = aligned((2**16 + 400 * rows.shape[1],), np.uint8), np.empty((2, *distances.shape))
    sides(metric.compiled, filter, data, rows, queries, distances, errors, block, space, out)
    estimate, scaled = out
    both = errors[: len(queries), None].astype(np.float64) + block.errors[: len(rows)]
    with np.errstate(over="ignore", invalid="ignore"):
        assert not (estimate > (scaled + both).astype(np.float32)).any()
        assert not (scaled > filter.stretch * (estimate + both)).any()


def check_quantiser(quantiser, rows, queries, distances):
    (codes,), (points, errors) = quantiser.encode([rows], 0, 1), quantiser.points(queries, True)
    data = Encoded(quantiser.affine, codes, 0, frozen(points.astype(np.float64)), errors)
    check_filter(quantiser.metric, quantiser.filter, data, rows, queries, distances)
    assert np.isnan(codes.errors[len(rows) :]).all()


def as_kernels_take(data, queries):
    return frozen(checks.vectors(data, "data")), frozen(np.ascontiguousarray(queries, np.float64))


def check_bounds(kind, options, data, queries, distances):
    (rows, queries), metric = as_kernels_take(data, queries), metric_of(options, data.shape[1])
    if issubclass(kind, Quantised):
        rows = frozen(rows.astype(np.float64))  # only their codes are read, so one type will do
        check_quantiser(Quantiser.fit(kind, metric, rows), rows, queries, distances)
    else:
        check_filter(metric, kind.for_width(metric.width), rows.dtype.type(0), rows, queries, distances)


@each_in_place
@pytest.mark.parametrize("count", [2, 9])
def test_both_inequalities_for_float32_rows_in_place(kind, options, count):
    for seed, name in enumerate(3 * list(hard.GENERATORS)):
        data, queries = hard.draw(name, seed, 200, [1, 9, 40][seed % 3], count)
        with np.errstate(over="ignore"):
            data = np.nan_to_num(data.astype(np.float32))
        if (distances := table(queries, data, options)) is not None:
            check_bounds(kind, options, data, queries, distances)


@each_quantised
def test_both_inequalities_on_every_generator(kind, options):
    for seed, name in enumerate(3 * list(hard.GENERATORS)):
        data, queries = hard.draw(name, seed, 200, [1, 9, 40][seed % 3], TILE)
        if (distances := table(queries, data, options)) is not None:
            check_bounds(kind, options, data, queries, distances)


@each_quantised
@given(name=hard.names, strangers=hard.names, seed=hard.seeds, width=hard.widths)
def test_both_inequalities_with_weights_and_queries_unlike_the_rows(
    kind, options, name, strangers, seed, width
):
    data, queries = hard.draw(name, seed, 300, width, TILE)
    queries = np.concatenate([queries[3:], hard.draw(strangers, seed, 1, width, 3)[1]])
    options = hard.weighted(options, seed, width)
    distances = table(queries, data, options)
    assume(distances is not None)
    check_bounds(kind, options, data, queries, distances)


@each_quantised
@pytest.mark.parametrize("width", [5000, MOST_COLUMNS])
def test_the_largest_sums_do_not_overflow(kind, options, width):
    data = np.array([1.0, -1, 0, 0.5, -0.3, 0.01])[:, None] * np.ones(width)
    check_bounds(kind, options, data, data, fk.pairwise_distances(data, **options))


@each_quantised
@pytest.mark.parametrize("count", [1, TILE])
def test_sums_of_a_few_columns_do_not_overflow(kind, options, count):
    """All of a vector's length is in the columns that share 16 bits."""
    columns = np.arange(200)
    some = [
        (columns % 4 // 2 == half) & (columns >= 64) & (columns < 64 + n)
        for half in (0, 1)
        for n in range(65)
    ]
    data = np.concatenate([np.zeros((300, 200)), some, -np.array(some, float)])
    for queries in np.split(data[300:][:: 260 // 12][:12], 12 // count):
        check_bounds(kind, options, data, queries, fk.pairwise_distances(queries, data, **options))
