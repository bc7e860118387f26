"""Trees in flat arrays.

Rows are halved again and again at the median of their widest column, until LEAF are left. The left half is
always full, so leaf i holds places [i * LEAF, (i + 1) * LEAF) of the tree's order and no pointers are needed.
Equal values split by index, so copies of a row stand in order of index.

Three halvings make one node, whose FAN children are bounded at once, one to a lane. The children of node i
are nodes i * FAN, i * FAN + 1, ... of the level below, or leaves at level 0. A leaf is [column][lane].
"""

LEAF = 32
FAN, FAN_BITS = 8, 3
MOST_LEVELS = 10  # enough for 2**31 rows
