"""A screen's codes, kept between calls."""

from typing import NamedTuple

import numpy as np

from ...kernels.scan.filters import Codes
from ...kernels.scan.screened import WORD
from ...runtime import threads
from .ladder import Rung


class Coded(NamedTuple):
    segments: tuple[Codes, ...] = ()
    rows: int = 0  # the segments stand for this many of the first rows


class Kept:
    """Rows get codes once going without has cost as much as making them.

    So one query never pays for encoding, many single queries soon do, and `add` leaves the codes that exist
    in use. Threads that race may encode twice, and each reads a whole `Coded`.
    """

    def __init__(self, rung: Rung) -> None:
        self.rung, self._coded = rung, Coded()
        self._regret = 0.0  # cycles that codes for the other rows would have saved so far

    def forked(self, rows: int) -> "Kept":
        """One that has these codes, if they stand for no more than the first `rows`, and goes on apart."""
        twin, coded = Kept(self.rung), self._coded
        if coded.rows <= rows:
            twin._coded, twin._regret = coded, self._regret
        return twin

    def codes(self, rows: np.ndarray, saving: float, n_jobs: int | None) -> Coded:
        """The codes for a search that would save `saving` cycles if every row had them."""
        rung, coded = self.rung, self._coded
        if coded.rows > len(rows):  # another thread has added rows since this search began
            return Coded()
        if coded.rows < len(rows):
            whole = coded.rows // rung.segment
            self._regret += saving * (1 - coded.rows / len(rows))
            if self._regret > (len(rows) - whole * rung.segment) * rung.encoding_cost:
                segments = coded.segments[:whole] + self._encode(rows[whole * rung.segment :], n_jobs)
                coded = self._coded = Coded(segments, len(rows))
                self._regret = 0
        return coded

    def _encode(self, rows: np.ndarray, n_jobs: int | None) -> tuple[Codes, ...]:
        rung = self.rung
        pieces = [rows[at : at + rung.segment] for at in range(0, len(rows), rung.segment)]
        segments = tuple(rung.blank(len(piece)) for piece in pieces)
        team = threads.count(n_jobs, len(rows) * rung.encoding_cost / 2)
        longest = min(rung.segment, int(1e8 / rung.encoding_cost))
        parts = [
            (codes, piece, places)
            for codes, piece in zip(segments, pieces, strict=True)
            for places in threads.spans(codes.slacks.size, longest, -(-2 * team // len(pieces)), WORD)
        ]
        rung.fill(segments[0], rows, slice(0, 0))  # fit and compile once, not in every thread
        threads.each(lambda part: rung.fill(*part), parts, team)
        return segments
