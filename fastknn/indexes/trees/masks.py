"""What a walk needs to know about a mask."""

import numpy as np

from ...kernels.trees import FAN, LEAF
from ...kernels.trees.walk import Allowed, Tree

EVERY_ROW = Allowed(np.empty(0, bool), np.empty(0))


def summarised(mask: np.ndarray, tree: Tree, planes: np.ndarray) -> Allowed:
    """The mask, with what stands for plane 0 of the nodes under it.

    A child with no allowed row counts as absent. Otherwise, only allowed copies count as standing before it.
    """
    leaves = len(tree.leaves)
    allowed = np.zeros(leaves * LEAF, np.uint8)
    allowed[: len(tree.order)] = mask[tree.offset :].take(tree.order)
    counts = allowed.reshape(leaves, LEAF).sum(axis=1, dtype=np.int64)
    continues = planes[:, 0].reshape(-1)[:leaves] > 0  # whether a leaf has only copies of the row before it
    copies = np.cumsum(counts * continues)
    before = copies - np.maximum.accumulate(copies * ~continues) - counts * continues
    level, levels = np.where(counts > 0, before, np.inf), []
    for _ in tree.levels:
        levels.append(np.append(level, np.full(-len(level) % FAN, np.inf)))
        level = levels[-1].reshape(-1, FAN).min(axis=1)
    return Allowed(mask, np.concatenate(levels))
