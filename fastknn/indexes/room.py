"""How much memory a result may take, and refusing one that would take more.

Linux grants far more than it has, and kills the process once the pages are used. So a failed allocation
cannot be waited for.
"""

import contextlib
import math
import os
import re
import threading
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

SMALL = 2**24  # bytes; reading the limits would show in the time of a result below this
ROOT = Path("/")
SAMPLE = 32  # queries whose counts forecast a radius search


def _numbers(path: Path) -> dict[str, int]:
    return {name: int(number) for name, number in re.findall(r"(\w+):? +(\d+)", path.read_text())}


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


def free_bytes() -> float:
    """Physical memory. On Linux, what programs leave of it, within a container's limit. Caches give way."""
    try:
        used = _numbers(ROOT / "proc/meminfo")
        machine = 1024 * (used["MemTotal"] - used["AnonPages"] - used["Shmem"])
        return max(0, min([machine, *_left_by_containers()]))
    except (OSError, KeyError):
        return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if os.name == "posix" else math.inf


def _refusal(what: str, size: float, free: float, advice: str) -> ValueError:
    return ValueError(f"{what} {size / 1e9:,.2f} GB, and {free / 1e9:,.2f} GB of memory is free; {advice}")


def require(size: float, what: str, advice: str) -> None:
    """Refuse a result of `size` bytes, unless it fits."""
    if size > SMALL and size > (free := free_bytes()):
        raise _refusal(f"{what} would take", size, free, advice)


def _long_lists(how: str, size: float, free: float) -> ValueError:
    advice = "use a smaller radius or fewer queries, or only count the rows"
    return _refusal(f"the rows within the radius would take {how}", size, free, advice)


class Growth:
    """Follows a radius search, whose size is unknown at the start, and refuses it before memory runs out."""

    def __init__(self, row_bytes: int, queries: int, count: Callable[[int], int]) -> None:
        """Each row found keeps `row_bytes`. `count(q)` searches for the number of rows that query q finds."""
        self._row_bytes, self._queries, self._count = row_bytes, queries, count
        self._size, self._done, self._sampled, self._lock = 0, 0, False, threading.Lock()
        self._free: float | None = None

    def add(self, queries: int, rows: int) -> None:
        """Report some queries as done, with the number of rows that they found."""
        with self._lock:
            self._size, self._done = self._size + rows * self._row_bytes, self._done + queries
            if self._size <= SMALL:
                return
            if self._free is None:
                self._free = 0.9 * free_bytes()  # the rest is for the chunks under way
            if self._size / self._done * self._queries > self._free and not self._sampled:
                self._sampled = True  # the queries so far may not be typical
                self._forecast(self._free)
            if self._size > self._free:
                raise _long_lists("more than", self._size, self._free)

    def _forecast(self, free: float) -> None:
        """Refuse early if a sample shows several times too much, even without its longest lists."""
        if self._queries >= 8 * SAMPLE:
            picks = np.random.default_rng(0).integers(self._queries, size=SAMPLE).tolist()
            sizes = np.array([self._count(q) for q in picks], float) * self._row_bytes * self._queries
            if np.minimum(sizes, np.quantile(sizes, 0.75)).mean() > 4 * free:
                raise _long_lists("about", sizes.mean(), free)
