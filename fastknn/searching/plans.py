"""How an index splits one call into tasks, and running those."""

import dataclasses
from collections.abc import Callable, Iterator
from typing import Any

from ..runtime import threads
from .results import ALL, Collector, Crowded, Within

ROUND = 8  # chunks that each thread takes between two reports of progress


@dataclasses.dataclass
class Plan:
    """How an index will answer one call.

    `search(queries, rows, collector)` is a generator. It gives the collector every row in `rows` that may be
    wanted by the queries in `queries`, and yields the number of pairs dealt with since its last yield.
    """

    search: Callable[[slice, slice, Collector], Iterator[float]]
    threads: int
    chunks: list[slice]  # of the queries
    shares: list[slice]  # of the rows: several where the queries are too few to keep the threads busy

    def run(
        self, begin: Callable[[slice], Any], finish: Callable[[slice, Any], None], progress: bool = False
    ) -> None:
        """Give each chunk of queries a collector from `begin`, fill it, and hand it to `finish`."""

        def search_chunk(chunk: slice) -> Iterator[float]:
            collector = begin(chunk)
            yield from self.search(chunk, self.shares[0], collector)
            finish(chunk, collector)

        if self.threads == len(self.shares) == 1 and not progress:  # a bar's plumbing shows in a small call
            threads.run(search_chunk, self.chunks, 1)
            return
        with threads.bar(progress, self.chunks[-1].stop * self.shares[-1].stop) as advance:
            if len(self.shares) == 1:
                threads.run(search_chunk, self.chunks, self.threads, advance)
                return
            for chunk in self.chunks:
                found = begin(chunk)
                branches = [found.branch(ALL) for _ in self.shares[1:]]
                parts = [(chunk, *own) for own in zip(self.shares, [found, *branches], strict=True)]
                threads.run(lambda part: self.search(*part), parts, self.threads, advance)
                for branch in branches:
                    found.absorb(ALL, branch)
                finish(chunk, found)

    def run_in_rounds(
        self, begin: Callable[[slice], Any], finish: Callable[[slice, Any], None]
    ) -> Iterator[int]:
        """`run` as part of another plan's search. It yields, now and then, how many more queries are done."""
        for part in threads.spans(len(self.chunks), ROUND * self.threads, 1, self.threads):
            chunks = self.chunks[part]
            Plan(self.search, self.threads, chunks, self.shares).run(begin, finish)
            yield chunks[-1].stop - chunks[0].start

    def run_uncrowded(
        self, begin: Callable[[slice], Within], finish: Callable[[slice, Within], None], progress: bool
    ) -> None:
        """`run`, going on with shorter chunks whenever one finds too many rows to hold at once."""
        crowded, finished = False, set()

        def search(chunk: slice, share: slice, found: Collector) -> Iterator[float]:
            nonlocal crowded
            try:
                yield from () if crowded else self.search(chunk, share, found)
            except Crowded:
                crowded = True

        def finish_whole(chunk: slice, found: Within) -> None:
            if not crowded:
                finish(chunk, found)
                finished.add(chunk.start)

        Plan(search, self.threads, self.chunks, self.shares).run(begin, finish_whole, progress)
        if shorter := [
            slice(chunk.start + part.start, chunk.start + part.stop)
            for chunk in self.chunks
            if chunk.start not in finished
            for part in threads.spans(chunk.stop - chunk.start, (chunk.stop - chunk.start) // 8)
        ]:
            dataclasses.replace(self, chunks=shorter).run_uncrowded(begin, finish, progress)
