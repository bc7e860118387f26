"""Searching rows a piece at a time, so that each is read once and memory does not grow with their number."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ...runtime import threads
from ...runtime.threads import Progress
from ...searching.plans import Plan, Queries, Snapshot

RADIUS_QUERIES = 2**14  # that share one pass, since the size of their results is unknown

Piece = slice | np.ndarray  # a run of rows, or their ascending indices


def cut(indices: np.ndarray, size: int) -> list[np.ndarray]:
    return [indices[span] for span in threads.spans(len(indices), size)]


def _scaled(advance: Progress, scale: float, pairs: float) -> None:
    advance(pairs * scale)


def in_pieces(
    pieces: Sequence[Piece],
    snapshot_of: Callable[[Any, int], Snapshot],
    rows: int,
    queries: Queries,
    k: int | None,
    mask: np.ndarray | None,
    n_jobs: int | None,
) -> Plan:
    """Take every query through one piece before the next. `snapshot_of(piece, queries)` holds its rows."""

    def task(batch: Queries, _: slice, found: Any, advance: Progress) -> None:
        for piece in pieces:
            snapshot = snapshot_of(piece, len(batch))
            numbers = piece.start if isinstance(piece, slice) else piece
            plan = snapshot.plan(batch, k, None if mask is None else mask[piece], n_jobs)
            report = functools.partial(_scaled, advance, rows / len(pieces) / len(snapshot))
            branch = functools.partial(found.branch, numbers=numbers)
            plan.run(branch, functools.partial(found.absorb, numbers=numbers), report)

    return Plan(task, queries, rows, 1, len(queries) if k else RADIUS_QUERIES)
