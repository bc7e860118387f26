import dask
import dask.array as da
import numpy as np
import pytest

import fastknn as fk
from fastknn import distributed


class Overflow(Exception):
    """A single machine found a distance too large."""


def chunked(array, *sizes):
    """A Dask array of the rows in runs of these sizes, and then the rest."""
    return da.from_array(array, ((*sizes, array.shape[0] - sum(sizes)), *array.shape[1:]), asarray=False)


def _whole(values):
    return values.compute() if isinstance(values, da.Array) else values


def assert_same(found, expected):
    for ours, theirs in zip(found, expected, strict=True):
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
        np.testing.assert_array_equal(ours, theirs)
        assert ours.tobytes() == theirs.tobytes()


def check(data, queries=None, k=1, mask=None, **options):
    """The answer, once checked against a single machine's and against the lazy arrays' shapes and types."""
    try:
        expected = fk.search(_whole(data), _whole(queries), k, mask=_whole(mask), **options)
    except ValueError as error:
        raise Overflow if "too large for float64" in str(error) else error from None
    lazy = distributed.search(data, queries, k, mask=mask, **options)
    assert [(part.shape, part.dtype) for part in lazy] == [(part.shape, part.dtype) for part in expected]
    assert_same(found := dask.compute(*lazy), expected)
    return found


def check_error(data, queries=None, k=1, mask=None, *, match, **options):
    """The graph is built, and computing it raises what a single machine does."""
    with pytest.raises(ValueError, match=match) as expected:
        fk.search(_whole(data), _whole(queries), k, mask=_whole(mask), **options)
    lazy = distributed.search(data, queries, k, mask=mask, **options)
    with pytest.raises(ValueError) as raised:
        dask.compute(*lazy)
    assert str(raised.value) == str(expected.value)
