"""The two inequalities on which every screen rests, checked for every pair."""

import numpy as np
import pytest
from hypothesis import assume, given

import fastknn as fk
from fastknn.indexes.metric import resolve
from fastknn.indexes.scan.ladder import MOST_COLUMNS, Rung
from fastknn.inputs import checks
from fastknn.kernels.scan import filters
from fastknn.kernels.scan.screened import BLOCK, WORDS, Scratch, Shortlists, scan
from fastknn.runtime.buffers import frozen
from tests import hard
from tests.indexes.support import table
from tests.kernels.support import each_rung

TILE = filters.TILE


def scores(screen, rows, queries):
    """Scan one tile of queries for radii of zero, and read the scores that are left in the scratch space."""
    lists = Shortlists(
        np.empty((TILE, BLOCK), np.int64),
        *np.empty((2, TILE, BLOCK), np.float32),
        *np.zeros((2, TILE), np.int64),
        np.zeros(TILE, np.float32),
        np.zeros(TILE, np.int64),
        2**40,
    )
    floats, marks = np.empty((TILE + 2, BLOCK), np.float32), np.zeros((TILE, WORDS), np.int64)
    scratch = Scratch(
        floats[:TILE], marks, marks.view(np.uint8), floats[TILE:], np.empty(2 * BLOCK, np.int32)
    )
    scan(screen, rows, 0, 0, rows.slacks.size, BLOCK, queries, lists, scratch, True)
    return scratch.scores


def check_bounds(kind, options, data, queries, distances):
    data, queries = frozen(checks.vectors(data, "data")), frozen(checks.vectors(queries, "queries"))
    rung = Rung(kind, resolve(width=data.shape[1], **options), data)
    (screen, frame, in_frame), rows, asked = rung.fitted, rung.encode(data), rung.encode(queries, query=True)
    approximate = scores(screen, rows, asked)[:, : len(data)].astype(np.float64)
    if issubclass(kind, filters.Squares):
        approximate = np.sqrt(approximate.clip(0))
    slacks = asked.slacks[:, None].astype(np.float64) + rows.slacks[: len(data)]
    s, t = frame.margin, screen.stretch / frame.margin
    with np.errstate(over="ignore", invalid="ignore"):
        true = in_frame(distances)
        assert (approximate <= s * true + slacks).all()
        assert t == np.inf or (true <= t * (approximate + slacks)).all()
    assert np.isnan(rows.slacks[len(data) :]).all()


@each_rung
def test_both_inequalities_on_every_generator(kind, options):
    for seed, name in enumerate(3 * list(hard.GENERATORS)):
        data, queries = hard.draw(name, seed, 200, [1, 9, 40][seed % 3], TILE)
        if (distances := table(queries, data, options)) is not None:
            check_bounds(kind, options, data, queries, distances)


@each_rung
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


@each_rung
@pytest.mark.parametrize("width", [5000, MOST_COLUMNS])
def test_the_largest_sums_do_not_overflow(kind, options, width):
    data = np.array([1.0, -1, 0, 0.5, -0.3, 0.01])[:, None] * np.ones(width)
    check_bounds(kind, options, data, data, fk.pairwise_distances(data, **options))
