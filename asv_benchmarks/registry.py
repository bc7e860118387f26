"""What a benchmark case is. Every module in `cases/` lists some in `CASES`, and is found here.

Those modules import fastknn's peers only inside functions, so that asv runs without them.
"""

import dataclasses
import functools
import importlib
import pkgutil
from collections.abc import Callable
from pathlib import Path

import numpy as np


class Unavailable(NotImplementedError):
    """This machine lacks a case's data or device, so asv and `compare` skip it."""


def share_close(stored, queries, ours, theirs):
    """The share of queries that the peer answered as fastknn did. Its answers may stop early."""
    return (
        np.isclose(theirs, ours[: len(theirs)], rtol=1e-9, atol=0).reshape(len(theirs), -1).all(axis=1).mean()
    )


@dataclasses.dataclass(frozen=True)
class Peer:
    """Another library's way to do a case. It is left out where it is not installed."""

    run: Callable  # (stored, queries) -> answers
    convert: Callable = lambda values: values  # gives both inputs the form it likes, outside the timing
    share: float = 1  # of the queries, for a slow peer; its time is extrapolated


@dataclasses.dataclass(frozen=True)
class Case:
    group: str  # cases that share a target, and a geometric mean
    label: str
    data: Callable  # () -> (stored, queries); only `queries` must be sliceable
    run: Callable  # (stored, queries) -> answers
    peers: dict[str, Peer]
    target: float | None = None  # the least ratio wanted to the fastest peer
    right: Callable = share_close  # (stored, queries, ours, theirs) -> the share that the peer got right
    environment: dict[str, str] | None = None  # `compare` sets this in a new process; asv omits the case

    @property
    def name(self):
        return f"{self.group}: {self.label}"


@functools.cache
def cases():
    """Every case, by name."""
    modules = pkgutil.iter_modules([str(Path(__file__).with_name("cases"))])
    lists = [importlib.import_module(f".cases.{module.name}", __package__).CASES for module in modules]
    return {case.name: case for own in lists for case in own}
