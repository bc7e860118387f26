"""Dynamic time warping.

The referee is one recurrence in float64, with channels added in order and nothing fused:

    cost(i, j)  = (a[0, i] - b[0, j]) ** 2 + (a[1, i] - b[1, j]) ** 2 + ...
    total(i, j) = cost(i, j) + min(total(i - 1, j), total(i, j - 1), total(i - 1, j - 1))

A cell's bits do not depend on the order in which cells are visited. So `referee`, which warps many pairs at
once, and `diagonals`, which warps one, agree exactly.
"""
