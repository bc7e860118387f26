"""Quantised copies of an index's rows, made lazily and kept between calls."""

from collections.abc import Callable, Sequence
from typing import Generic, NamedTuple, Self, TypeVar

C = TypeVar("C")


class Segments(NamedTuple, Generic[C]):
    codes: tuple[C, ...] = ()
    rows: int = 0  # they stand for this many of the first rows


class LazyCodes(Generic[C]):
    """Rows are encoded once the time lost for want of codes exceeds the cost of encoding.

    So one query never pays for encoding, many single queries soon do, and `add` leaves the existing codes in
    use. Threads that race may encode twice, and each reads whole `Segments`.
    """

    def __init__(self, segment: int, cost: float) -> None:
        """Codes are kept in segments of that many rows, and a row takes `cost` cycles to encode."""
        self._segment, self._cost, self._lost = segment, cost, 0.0
        self.made: Segments[C] = Segments()

    def copy(self) -> Self:
        """For a snapshot with more rows. The two share the codes made so far, and no later ones."""
        other = type(self)(self._segment, self._cost)
        other._lost, other.made = self._lost, self.made
        return other

    def get(self, rows: int, saving: float, encode: Callable[[list[slice]], Sequence[C]]) -> Segments[C]:
        """The codes for a search that would save `saving` cycles if all the rows had them."""
        made, size = self.made, self._segment
        if made.rows < rows:
            whole = made.rows // size
            self._lost += saving * (1 - made.rows / rows)
            if self._lost > (rows - whole * size) * self._cost:
                spans = [slice(at, min(at + size, rows)) for at in range(whole * size, rows, size)]
                made = self.made = Segments((*made.codes[:whole], *encode(spans)), rows)
                self._lost = 0.0
        return made
