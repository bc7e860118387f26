"""Distances on a sphere, through every interface."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import fastknn as fk
from tests import naive
from tests.indexes.support import assert_same, check_nearest, check_within, on_the_host, table

SPHERE = {"metric": "haversine"}
rng = np.random.default_rng(0)
ANYWHERE = rng.uniform(-1, 1, (700, 2)) * [np.pi / 2, 4 * np.pi]
SIDES, STEPS = rng.choice([-1, 1], (700, 2)), 10.0 ** rng.integers(-17, -1, (700, 2)) * rng.random((700, 2))
PLACES = {
    "anywhere": ANYWHERE,
    "poles": np.c_[SIDES[:, 0] * (np.pi / 2 - STEPS[:, 0]), ANYWHERE[:, 1]],
    "float32 poles": np.c_[SIDES[:, 0] * (np.pi / 2 - STEPS[:, 0]), ANYWHERE[:, 1] / 4].astype(np.float32),
    "date line": SIDES * ([0, np.pi] - STEPS),
    "antipodes": STEPS + np.repeat([[-0.5, np.pi], [0.5, 0]], [30, 670], axis=0),
    "one street": [0.8, 0.1] + rng.random((700, 2)) * 1e-7,
    "graticule": np.radians(rng.integers(-3, 4, (700, 2)) * [30, 60]),
    "underflow": ANYWHERE * 1e-300,
}
each_set = pytest.mark.parametrize("places", PLACES.values(), ids=PLACES)


@each_set
def test_the_referee_follows_the_definition(places):
    found = fk.pairwise_distances(places[:30], places, **SPHERE)
    # The chord is compared, because an angle near pi is ill-conditioned.
    assert_allclose(np.sin(found / 2), np.sin(naive.haversine(places[:30], places) / 2), rtol=0, atol=4e-15)
    assert not found.diagonal().any()


@each_set
def test_every_index(build, places):
    queries, data = np.r_[places[:30], places[-5:]], places[30:].astype(float)
    index, distances = build(data[:600], **SPHERE).add(data[600:]), table(queries, data, SPHERE)
    for k in (1, 9):
        check_nearest(index, queries, distances, k)
    check_within(index, queries, distances, np.sort(distances)[:, 5])
    check_within(index, queries, distances, np.pi, np.arange(len(data)) % 2 > 0)


def test_known_answers_and_degrees(build):
    index = build(np.radians([[60, 10], [67, 0]]), **SPHERE)
    assert_allclose(index.query(np.radians([[60, 0]]), 2)[0], [[0.0871834, 0.1221730]], atol=1e-7)
    others = [lambda rows: build(rows, **SPHERE), lambda rows: fk.pairwise_distances(rows, **SPHERE)]
    for call in [index.query, index.add, *others]:
        with pytest.raises(ValueError, match=r"latitude 60.* in row 1.*radians"):
            call([[0, 0], [60, 0]])
    with pytest.raises(ValueError, match="needs 2 columns"):
        build([[0, 0, 0]], **SPHERE)


@pytest.mark.parametrize("algorithm", ["auto", "brute", "ball_tree"])
def test_an_estimator_that_grows(algorithm):
    on_the_host()
    data, queries, targets = ANYWHERE[30:], ANYWHERE[:30], np.arange(670.0)
    model = fk.KNeighborsRegressor(3, algorithm=algorithm, **SPHERE).fit(data[:400], targets[:400])
    nearest = naive.nearest(naive.haversine(queries, data), 3)[1]
    assert_allclose(model.partial_fit(data[400:], targets[400:]).predict(queries), nearest.mean(axis=1))


def test_sparse_rows_refuse_it():
    rows = sparse.csr_array(ANYWHERE)
    for call in (fk.NearestNeighbors(**SPHERE).fit, lambda rows: fk.search(rows, **SPHERE)):
        with pytest.raises(ValueError, match="haversine"):
            call(rows)


def test_cities(data_folder):
    on_the_host()
    data = np.radians(np.loadtxt(data_folder / "vectors" / "cities_latlon.csv", delimiter=",", skiprows=1))
    queries = np.r_[data[::53], np.radians([[90, 0], [-90, 77], [-17, 180], [-17, -180], [66, 179.99]])]
    tree, scan = fk.BallTree(data, **SPHERE), fk.BruteForce(data, **SPHERE)
    assert_same(tree.query(queries, 10), scan.query(queries, 10))
    assert_array_equal(*(index.query_radius(queries, 0.05, count_only=True) for index in (tree, scan)))
