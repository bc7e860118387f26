"""Searching series of very different lengths a class at a time.

The band widens by the difference in length, and a group of lanes takes as long as its longest series. So the
envelopes, blocks and workspace that suit the farthest pair would slow every other one.
"""

from typing import Any

import numpy as np

from ...runtime.threads import Progress
from ...searching.plans import Plan, Snapshot
from .collection import Collection
from .exact import Pairs

BATCH = 2**14  # queries that are sorted into classes together
Classes = dict[int, tuple[np.ndarray, Collection, Snapshot]]  # each one's indices, series and snapshot


def classes(series: Collection, ratio: float) -> dict[int, np.ndarray]:
    """The indices of the series whose lengths have each whole logarithm to this base."""
    numbers = (np.log(series.series.lengths) / np.log(ratio)).astype(np.intp)
    return {number: np.flatnonzero(numbers == number) for number in np.unique(numbers).tolist()}


def by_class(
    stored: Classes,
    ratio: float,
    queries: Pairs,
    k: int | None,
    mask: np.ndarray | None,
    n_jobs: int | None,
) -> Plan:
    """Each class of queries starts among the series of its own length, where its neighbours are likeliest."""

    def search(chosen: np.ndarray, some: Collection, number: int, found: Any, advance: Progress) -> None:
        indices, rows, snapshot = stored[number]
        plan = snapshot.plan(
            Pairs(queries.metric, some, rows), k, None if mask is None else mask[indices], n_jobs
        )
        plan.run(
            lambda chunk: found.branch(chosen[chunk], indices),
            lambda chunk, branch: found.absorb(chosen[chunk], branch, indices),
            advance,
        )

    def task(batch: Pairs, part: slice, found: Any, advance: Progress) -> None:
        for own, chosen in classes(batch.queries, ratio).items():
            some = batch.queries.taken(chosen)
            for _, number in sorted((abs(number - own), number) for number in stored):
                search(chosen, some, number, found, advance)

    return Plan(task, queries, len(queries.rows), 1, BATCH)
