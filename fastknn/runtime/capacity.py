"""How much memory a result may take, and refusing one that would take more.

Linux grants far more than it has, and kills the process once the pages are used. So a failed allocation
cannot be waited for.
"""

import contextlib
import functools
import math
import re
import sys
import threading
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

SMALL = 2**24  # bytes; reading the limits would show in the time of a result below this
ROOT = Path("/")
RESERVE = 2**30  # bytes, or a tenth of memory if that is less, for a radius search's unfinished chunks
SAMPLE = 32  # queries that are counted at a time, to forecast a radius search


def _numbers(path: Path) -> dict[str, int]:
    return {name: int(number) for name, number in re.findall(r"(\w+):?[ \t]+(\d+)", path.read_text())}


def _left_by_containers() -> Iterator[int]:
    """For each control group around this process, its limit less the memory that it cannot drop."""
    groups = ROOT / "sys/fs/cgroup"
    for kind, name in re.findall(r"^\d+:(memory|):/(.*)", (ROOT / "proc/self/cgroup").read_text(), re.M):
        for group in (Path(name), *Path(name).parents):
            with contextlib.suppress(OSError, KeyError, ValueError):  # not mounted here, or without a limit
                used = _numbers(groups / kind / group / "memory.stat")
                if kind:  # version 1
                    yield used["hierarchical_memory_limit"] - used["total_rss"] - used.get("total_shmem", 0)
                else:
                    yield int((groups / group / "memory.max").read_text()) - used["anon"] - used["shmem"]


def _left_by_ulimits() -> Iterator[int]:
    """What `ulimit -v` and `ulimit -d` still allow this process."""
    import resource  # not on Windows

    used = _numbers(ROOT / "proc/self/status")
    for kind, name in [(resource.RLIMIT_AS, "VmSize"), (resource.RLIMIT_DATA, "VmData")]:
        limit, _ = resource.getrlimit(kind)
        if limit != resource.RLIM_INFINITY:
            yield limit - 1024 * used[name]


def _left_by_programs() -> Iterator[int]:
    """Unlike MemAvailable, this counts every cache as free, ZFS's too."""
    used = _numbers(ROOT / "proc/meminfo")
    yield 1024 * (used["MemTotal"] - used["AnonPages"] - used["Shmem"])


def free_bytes() -> float:
    """The physical memory that this process can still take. Swap does not count."""
    if sys.platform != "linux":  # Windows and macOS page other programs out, so only our own use counts
        import psutil

        return max(0, psutil.virtual_memory().total - psutil.Process().memory_info().rss)
    free = math.inf
    for left in _left_by_programs, _left_by_containers, _left_by_ulimits:
        with contextlib.suppress(OSError, KeyError):  # a sandbox may hide part of /proc
            free = min([free, *left()])
    return max(0, free)


def _refusal(what: str, size: float, free: float, advice: str) -> ValueError:
    return ValueError(f"{what} {size / 1e9:,.2f} GB, and {free / 1e9:,.2f} GB of memory is free; {advice}")


def require(size: float, what: str, advice: str) -> None:
    """Refuse a result of `size` bytes, unless it fits."""
    if size > SMALL and size > (free := free_bytes()):
        raise _refusal(f"{what} would take", size, free, advice)


def _long_lists(how: str, size: float, free: float) -> ValueError:
    advice = "use a smaller radius or fewer queries, or only count the rows"
    return _refusal(f"the rows within the radius would take {how}", size, free, advice)


class _Forecast:
    """A sequential test, on random queries, that a radius search needs more than `limit` bytes.

    Let x be a random query's bytes, over limit / queries. If the search fits, x has a mean of at most 1. For
    any rate from 0 to 1, the running product of 1 + rate * (x - 1) is then a non-negative supermartingale,
    and by Ville's inequality it ever passes c with a probability below 1 / c. That holds however skewed the
    sizes are. High rates decide soonest where the sizes are alike, and low ones where a few are very large.
    """

    RATES = 0.9 / 2.0 ** np.arange(10)
    RISK = 1e-12  # the most probability of refusing a search that fits
    THRESHOLD = math.log(len(RATES) / RISK)

    def __init__(self, limit: float, queries: int, size: Callable[[int], int]) -> None:
        self.limit, self._queries, self._size = limit, queries, functools.cache(size)
        self._random = np.random.default_rng(0)
        self._totals: list[int] = []  # for each sampled query, the search's size if all were like it
        self._log_products = np.zeros(len(self.RATES))

    def sample(self) -> None:
        """Count more queries, and raise if the search is now shown to be too large."""
        for q in self._random.integers(self._queries, size=SAMPLE).tolist():
            self._totals.append(self._size(q) * self._queries)
            self._log_products += np.log1p(self.RATES * (self._totals[-1] / max(self.limit, 1) - 1))
            if self._log_products.max() > self.THRESHOLD:
                raise _long_lists("about", sum(self._totals) / len(self._totals), self.limit)


class Growth:
    """Follows a radius search, whose size is unknown at the start, and refuses it before memory runs out."""

    def __init__(self, row_bytes: int, queries: int, count: Callable[[int], int]) -> None:
        """Each row found keeps `row_bytes`. `count(q)` searches for the number of rows that query q finds."""
        self._row_bytes, self._queries, self._count = row_bytes, queries, count
        self._size, self._left, self._lock = 0, queries, threading.Lock()
        self._forecast: _Forecast | None = None

    def add(self, queries: int, rows: int) -> None:
        """Report some queries as done, with the number of rows that they found."""
        size = rows * self._row_bytes
        with self._lock:
            self._size, self._left = self._size + size, self._left - queries
            if self._size <= SMALL:
                return
            self._forecast = self._forecast or self._start_forecast()
            limit = self._forecast.limit
            if self._left and self._size + size / queries * self._left > limit:  # if the rest are like these
                self._forecast.sample()
            if self._size > limit:
                raise _long_lists("more than", self._size, limit)

    def _start_forecast(self) -> _Forecast:
        free = free_bytes()
        limit = max(free - RESERVE, 0.9 * free)
        return _Forecast(limit, self._queries, lambda q: self._count(q) * self._row_bytes)
