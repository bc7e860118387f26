"""What all the pictures share."""

from typing import Any

import matplotlib.pyplot as plt
from matplotlib.axes import Axes

# For any text that the user wrote, in which "$" and "_" are not markup.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}


def axes_or_new(ax: Axes | None, size: tuple[float, float]) -> Axes:
    if ax is None:
        return plt.subplots(figsize=size, layout="constrained")[1]
    if not isinstance(ax, Axes):
        raise TypeError(f"ax must be one Matplotlib Axes, not {type(ax).__name__}")
    return ax
