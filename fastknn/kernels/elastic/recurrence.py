"""The recurrence for one cell of a warping matrix, whose rows are a's samples and whose columns are b's.

The exact distance runs it in float64, with channels joined in order. A cell's bits do not depend on the order
in which cells are visited, so `lanes`, which warps many pairs at once, `diagonals` and the GPU agree exactly.
"""

from ...runtime.jit import inline
from ...runtime.simd import fma, minimum
from ...runtime.vector import Lanes


class Recurrence:
    """The compiled methods of an elastic metric. The defaults are DTW's (Sakoe and Chiba, 1978).

    The total before the first cell is 0, and the rest of the border is infinite. No total may be below the
    one that it came from, since early abandoning relies on that.
    """

    rooted: bool  # whether the distance is the square root of the last cell's total

    def local_cost(
        self, mask: Lanes, gap: Lanes, a: Lanes, b: Lanes, a_before: Lanes, b_before: Lanes
    ) -> Lanes:
        """One channel's cost plus `mask`, which is 0 inside the band and infinity outside.

        `gap` is a - b, and before a first sample stands an arbitrary number. Moves that differ in cost may
        have a tuple of costs, with a `join` to suit.
        """
        return fma(gap, gap, mask)  # fusing an addition of 0 changes no bit

    def join(self, cost: Lanes, other: Lanes) -> Lanes:
        """The costs of two channels as one."""
        return cost + other

    def moves(
        self, cost: Lanes, corner: Lanes, up: Lanes, left: Lanes, i: Lanes, j: Lanes, longer: Lanes
    ) -> tuple[Lanes, Lanes, Lanes, Lanes]:
        """What any move into cell (i, j) adds, then the totals by way of (i-1, j-1), (i-1, j) and (i, j-1).

        `longer` is the length of the longer series.
        """
        return cost, corner, up, left


@inline
def best_move(shared: Lanes, corner: Lanes, up: Lanes, left: Lanes) -> Lanes:
    """A cell's total, from its `moves`."""
    return shared + minimum(left, minimum(up, corner))
