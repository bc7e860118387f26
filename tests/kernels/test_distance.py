"""The exact distances, through `pairwise_distances`."""

import numpy as np
import pytest
from hypothesis import given
from numpy.testing import assert_allclose, assert_array_equal

import fastknn as fk
from tests import hard, naive
from tests.indexes.support import each_metric


def check_against_the_definition(a, b, options):
    exact = naive.distance(a, b, **options)
    if exact == np.inf:
        with pytest.raises(ValueError, match="too large for float64"):
            fk.pairwise_distances([a], [b], **options)
        return
    error = (len(a) / 8 + 8) * 2.0**-52 / min(options.get("p", 1), 1)
    floor = error if options["metric"] == "cosine" else len(a) * 5e-324
    assert_allclose(fk.pairwise_distances([a], [b], **options), exact, rtol=error, atol=floor)


@each_metric
@given(name=hard.names, seed=hard.seeds, width=hard.widths.filter(lambda width: width < 20))
def test_distances_are_within_a_few_ulp_of_the_definition(options, name, seed, width):
    (a, b), _ = hard.draw(name, seed, 2, width, 1)
    check_against_the_definition(a, b, hard.weighted(options, seed, width))


@each_metric
@pytest.mark.parametrize("weight", [0, 1])
def test_a_difference_that_overflows_is_an_error_only_where_it_counts(options, weight):
    if options["metric"] not in ("cosine", "hamming"):
        options = {**options, "w": [weight, 1]}
    check_against_the_definition([1.5e308, 3], [-1.5e308, 1], options)


@pytest.mark.parametrize("p", [1e-9, 1e-3, 0.3, 1.5, 3, 1e3, 1e15, 1e19, 1e30, np.inf])
def test_one_differing_column_gives_its_gap_for_any_p(p):
    gaps = np.array([1e-300, 0.3, 1, 5, 1e300])
    found = fk.pairwise_distances([[7, 0]], np.c_[np.full(5, 7), gaps], "minkowski", p=p)
    assert_allclose(found, [gaps], rtol=7e-16 / min(p, 1))


def test_cube_roots_of_cubes_are_whole():
    """A plain 1000 ** (1 / 3) is 9.999999999999998."""
    gaps = np.arange(150.0)
    assert_array_equal(fk.pairwise_distances([[0]], gaps[:, None], "minkowski", p=3), [gaps])


@pytest.mark.parametrize("metric", [*naive.ORDERS, "cosine", "hamming"])
@pytest.mark.parametrize("name", ["gaussian", "float32", "pixels", "column_scales"])
def test_the_bits_are_the_same_on_every_instruction_set(metric, name):
    for width in (1, 7, 8, 9, 31, 300):
        data, queries = (part | 1 if name == "pixels" else part for part in hard.draw(name, 0, 37, width, 5))
        assert_array_equal(
            fk.pairwise_distances(queries, data, metric), naive.ordered_table(queries, data, metric)
        )


@each_metric
def test_tables_are_symmetric_with_copies_at_zero(options):
    data = hard.draw("row_scales", 0, 60, 11, 1)[0]
    distances = fk.pairwise_distances(data, **options)
    assert_array_equal(distances, distances.T)
    assert not distances.diagonal().any()
    assert not np.signbit(distances).any()
