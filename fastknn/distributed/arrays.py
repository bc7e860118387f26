"""Users' arrays: checked as far as is possible without computing them, and cut into chunks of whole rows."""

import dataclasses
import math
from typing import Any, TypeAlias

import dask.array as da
import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from ..indexes.shards import Chunk
from ..inputs import checks, layouts
from ..runtime import capacity, threads

Rows: TypeAlias = da.Array | Chunk

BATCH_BYTES = 2**26  # of one task's queries and results: more would mean fewer tasks, and fuller workers
SPARSE_VALUES = 1000  # assumed of a sparse row, since counting them would mean reading it


def chunk_count(array: da.Array) -> int:
    return math.prod(array.numblocks)


def size_in_bytes(array: da.Array) -> float:
    return array.size * array.dtype.itemsize


def checked(values: Any, name: str, series: bool, layout: layouts.Layout) -> Rows:
    """A Dask array for what is lazy or stored in chunks; else a NumPy array or a sparse matrix."""
    if hasattr(values, "__dask_graph__") or isinstance(getattr(values, "chunks", None), tuple):
        array: Rows = _of_known_shape(da.asarray(values), name)
    elif sparse.issparse(values):
        array = values.tocsr()
    elif series and (listed := layouts.as_list(values, name)):
        return _series_objects(listed, name, layout)
    else:
        array = checks.real_array(values, name, missing=True)
        capacity.require(array.nbytes, f"a copy of {name} in the graph", "pass a Dask or Zarr array")
    if array.ndim != 2 and not (series and array.ndim == 3) and (name, array.shape) != ("queries", (0,)):
        shapes = "(series, length) or (series, channels, length)" if series else "(rows, columns)"
        raise ValueError(f"{name} must have shape {shapes}, not {array.shape}")
    return array


def _series_objects(listed: list[ArrayLike], name: str, layout: layouts.Layout) -> np.ndarray:
    """The layout is decided for all the series at once, since one chunk's might leave it in doubt.

    Dask copies an array that goes into a graph, but not the objects in it.
    """
    series = [layouts.oriented(one, f"series {i} of {name}", layout) for i, one in enumerate(listed)]
    if name == "data":
        layouts.check_shapes(series, f"each series of {name}")
    copies = (dataclasses.replace(one, samples=one.samples.copy(), certain=True) for one in series)
    return np.fromiter(copies, object)


def _of_known_shape(array: da.Array, name: str) -> da.Array:
    if math.isnan(array.size):
        raise ValueError(
            f"{name} has chunks of unknown size, so its rows have no numbers; pass "
            f"{name}.compute_chunk_sizes(), or for a DataFrame {name}.to_dask_array(lengths=True)"
        )
    return array


def sample(array: Rows) -> Chunk:
    """At most one row like the array's, made without computing anything."""
    if not isinstance(array, da.Array):
        return array[:1]
    blank = sparse.csr_array if sparse.issparse(array._meta) else np.zeros
    return blank((min(len(array), 1), *array.shape[1:]), dtype=array.dtype)


def checked_mask(values: ArrayLike | None, rows: int) -> tuple[da.Array | np.ndarray | None, int]:
    """The mask, and the most rows that it may allow."""
    if isinstance(values, da.Array):
        if _of_known_shape(values, "mask").shape != (rows,) or values.dtype != bool:
            error = ValueError if values.dtype == bool else TypeError
            raise error(
                f"mask must hold {rows} booleans, one for each row, not {values.shape} of {values.dtype}"
            )
        return values, rows
    if values is None:
        return None, rows
    mask = checks.mask(values, rows).copy()  # the search runs later
    return mask, int(np.count_nonzero(mask))


def _rows_in_a_batch(array: Rows, result_bytes: int) -> int:
    values = math.prod(array.shape[1:])
    if sparse.issparse(getattr(array, "_meta", array)):
        values = min(values, SPARSE_VALUES)
    return max(1, BATCH_BYTES // (values * array.dtype.itemsize + result_bytes))


def in_whole_rows(array: Rows, result_bytes: int = 0) -> da.Array:
    """A Dask array that is chunked along its first axis alone."""
    if isinstance(array, da.Array):
        return rechunked(array, array.chunks[0])
    chunks = _rows_in_a_batch(array, result_bytes), *array.shape[1:]
    return da.from_array(array, chunks, asarray=False)


def rechunked(array: da.Array, sizes: tuple[int, ...]) -> da.Array:
    # On a cluster the default may be a shuffle, which holds back every chunk until the last has been read.
    return array.rechunk((sizes, *array.shape[1:]), method="tasks")


def mask_like(data: da.Array, mask: da.Array | np.ndarray) -> da.Array:
    if isinstance(mask, da.Array):
        return rechunked(mask, data.chunks[0])
    return da.from_array(mask, data.chunks[:1])


def in_batches(queries: da.Array, data: da.Array, result_bytes: int) -> da.Array:
    """The queries, joined so that the searches are about as many as the chunks of the array that has more.

    Every search of a chunk of data needs all its rows, so more would tempt Dask to copy them between workers.
    """
    most = _rows_in_a_batch(queries, result_bytes)
    enough, sizes = len(queries) / math.ceil(chunk_count(queries) / chunk_count(data)), [0]
    for chunk in queries.chunks[0]:
        for span in threads.spans(chunk, most):
            size = span.stop - span.start
            if sizes[-1] >= enough or sizes[-1] + size > most:
                sizes.append(0)
            sizes[-1] += size
    return rechunked(queries, tuple(sizes))
