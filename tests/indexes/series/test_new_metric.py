"""An elastic metric is one class and one line in the registry, and then reaches every interface."""

import copy
import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fastknn as fk
from fastknn import metrics
from fastknn.metrics.elastic import ElasticMetric
from fastknn.runtime import cpu, work
from fastknn.runtime.simd import where
from tests import naive_dtw
from tests.hard_series import Source, routed
from tests.indexes.series.test_index import assert_same, assert_searches


class ADTW(ElasticMetric):
    """Amerced DTW (Herrmann and Webb, 2023): each step off the diagonal costs `penalty`."""

    name, above_dtw = "test_adtw", True
    option_names = *ElasticMetric.option_names, "penalty"
    fields = *ElasticMetric.fields, "penalty"

    def __init__(self, penalty=1.0, **shared):
        super().__init__(**shared)
        self.penalty = float(penalty)

    def moves(self, cost, corner, up, left, i, j, longer):
        return cost, corner, up + self.penalty, left + self.penalty


class Edits(ElasticMetric):
    """Like TWE, it has a cost for each move, and no root. It reads every argument of the recurrence."""

    name, rooted = "test_edits", False

    def local_cost(self, mask, gap, a, b, a_before, b_before):
        return mask + abs(gap), mask + abs(a - a_before), mask + abs(b - b_before)

    def join(self, cost, other):
        return cost[0] + other[0], cost[1] + other[1], cost[2] + other[2]

    def moves(self, cost, corner, up, left, i, j, longer):
        return where(i > j, 2 / longer, 0.0), corner + cost[0], up + cost[1], left + cost[2]


@pytest.fixture(autouse=True, scope="module")
def registered():
    tables = metrics.KINDS, metrics.VALID_METRICS
    before = copy.deepcopy(tables)
    metrics.register(ADTW, Edits)
    yield
    for table, entries in zip(tables, before, strict=True):
        table.clear()
        table.update(entries)


def last_total(a, b, band, cell):
    """`cell(i, j, corner, up, left)` is the recurrence."""
    n, m, totals = a.shape[1], b.shape[1], {(-1, -1): 0.0}
    for i in range(n):
        for j in range(max(0, i - band - max(0, n - m)), min(m, i + 1 + band + max(0, m - n))):
            before = (totals.get(place, np.inf) for place in [(i - 1, j - 1), (i - 1, j), (i, j - 1)])
            totals[i, j] = cell(i, j, *before)
    return totals[n - 1, m - 1]


def adtw(a, b, band, penalty):
    costs = sum((x[:, None] - y) ** 2 for x, y in zip(a, b, strict=True))

    def cell(i, j, corner, up, left):
        return costs[i, j] + min(corner, up + penalty, left + penalty)

    return np.sqrt(last_total(a, b, band, cell))


def edits(a, b, band):
    gaps = sum(abs(x[:, None] - y) for x, y in zip(a, b, strict=True))
    a_steps, b_steps = (sum(abs(np.diff(one, prepend=0))) for one in (a, b))

    def cell(i, j, corner, up, left):
        return (i > j) * 2 / max(gaps.shape) + min(corner + gaps[i, j], up + a_steps[i], left + b_steps[j])

    return last_total(a, b, band, cell)


def table(distance, queries, rows, **options):
    return np.array([[distance(query, row, **options) for row in rows] for query in queries])


SOURCES = [Source("walks", length=21), Source("warped_copies", length=37, channels=2, ragged=0.7)]


@pytest.mark.parametrize("source", [*SOURCES, Source("tiny", length=9)], ids=str)
@pytest.mark.parametrize(("band", "penalty"), [(0, 1), (3, 0.5), (99, 20)])
def test_adtw_on_every_route(source, band, penalty):
    rows, queries = source.draw(50, 3)
    index = fk.build_index(rows, "test_adtw", band=band, penalty=penalty)
    distances = table(adtw, queries, rows, band=band, penalty=penalty)
    assert_searches(pickle.loads(pickle.dumps(index)), queries, distances, 3)


@pytest.mark.parametrize("source", SOURCES, ids=str)
@pytest.mark.parametrize("in_lanes", [True, False])
@pytest.mark.parametrize("band", [0, 3, 99])
def test_a_metric_without_lower_bounds_is_scanned(monkeypatch, source, in_lanes, band):
    if not in_lanes:
        monkeypatch.setattr("fastknn.indexes.series.exact.LONGEST_IN_LANES", 0)
    rows, queries = source.draw(30, 2)
    index = fk.build_index(rows, "test_edits", band=band)
    assert index.explain(queries).cascade is None
    assert_searches(index, queries, table(edits, queries, rows, band=band), 2)


def test_lower_bounds_and_early_abandoning_save_work():
    rows, queries = Source("walks").draw(2000, 20)
    with work.counted() as bounded:
        routed(fk.build_index(rows, "test_adtw", band=4), "cascade").query(queries)
    with work.counted() as scanned:
        fk.search(rows, queries, metric="test_edits")
    assert bounded["exact distances"] < 20 * 2000 / 10
    share = 0.9 if cpu.REGISTER_BYTES == 64 else 0.8  # a group lasts as long as its best lane
    assert scanned["DTW cells"] < share * 20 * 2000 * 40 * 40


def test_search_and_estimators():
    rows, queries = SOURCES[1].draw(30, 4)
    options, y = {"band": 2, "penalty": 3.0}, np.arange(30) % 4
    expected = naive_dtw.nearest(table(adtw, queries, rows, **options), 1)
    assert_same(fk.search(rows, queries, metric="test_adtw", **options), expected)
    model = fk.KNeighborsClassifier(1, metric="test_adtw", metric_params=options).fit(rows, y)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(queries), y[expected[1][:, 0]])
    assert "test_adtw" in fk.VALID_METRICS["brute"]


def test_options_belong_to_their_metric():
    with pytest.raises(TypeError, match="penalty is not an option for metric 'dtw'"):
        fk.DTWIndex([[1, 2]], penalty=1)
    with pytest.raises(ValueError, match="'cosine' is not one of dtw"):
        fk.DTWIndex([[1, 2]], metric="cosine")
