"""Searching a copy of the rows that a sparse mask allows, which a screen then need not pick out."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ...runtime import threads
from ...runtime.buffers import frozen
from ...searching.plans import Plan
from .ladder import Rung

PIECE_BYTES = 2**24  # of rows, gathered at a time
BATCH = 2**16  # queries that share those gathers


def gathering_cost(rung: Rung) -> float:
    """The cycles that it takes to copy a row and encode the copy."""
    return rung.rows.strides[0] / 4 + rung.encoding_cost


def pieces(rows: np.ndarray, numbers: np.ndarray) -> list[np.ndarray]:
    """The numbers of some rows, in runs that are small enough to gather."""
    return [numbers[piece] for piece in threads.spans(len(numbers), PIECE_BYTES // rows.strides[0])]


def gathered(
    plan_part: Callable[[np.ndarray, np.ndarray], Plan],
    rows: np.ndarray,
    queries: np.ndarray,
    mask: np.ndarray,
) -> Plan:
    """A plan for the nearest allowed rows. `plan_part(rows, queries)` plans the search of one piece."""
    allowed = np.flatnonzero(mask)

    def search(batch: slice, _: slice, found: Any) -> Iterator[float]:
        for numbers in pieces(rows, allowed):
            plan = plan_part(frozen(rows.take(numbers, axis=0)), queries[batch])
            for done in plan.run_in_rounds(
                found.branch, functools.partial(found.absorb_among, numbers=numbers)
            ):
                yield done * len(rows) * len(numbers) / len(allowed)

    return Plan(search, 1, threads.spans(len(queries), BATCH), [slice(0, len(rows))])
