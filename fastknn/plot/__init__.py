"""Pictures of alignments, scores and neighbours. They need Matplotlib, which is the extra ``plot``.

Each function draws on the axes that it is given, or on a new figure, and returns the axes.
"""

try:
    import matplotlib  # noqa: F401
except ImportError as error:
    raise ImportError("pictures need Matplotlib, which is the extra 'plot': pip install '.[plot]'") from error

from .gallery import mistakes, neighbors
from .tuning import scores
from .warping import alignment, warping_path

__all__ = ["alignment", "mistakes", "neighbors", "scores", "warping_path"]
