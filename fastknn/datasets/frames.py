"""Turn a pandas or polars frame into a collection of series and their labels."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

import numpy as np

from .dataset import Name, Request, Series, check_missing

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl


def series_from_frame(
    frame: "pd.DataFrame | pl.DataFrame",
    *,
    id: Name | Sequence[Name] | None = None,
    time: Name | None = None,
    labels: Name | None = "auto",
    channels: Name | Sequence[Name] | None = None,
    missing: Literal["keep", "interpolate"] = "keep",
) -> tuple[Series, np.ndarray | None]:
    """Take time series and their labels from a long or wide frame, or from one of sktime's.

    Parameters
    ----------
    frame : pandas.DataFrame or polars.DataFrame
        Named levels of the index count as columns. An index of several levels is (series, time), as in
        sktime. A frame with a whole series in each cell has a column for each channel.
    id, time, labels, channels, missing
        As for `load_series`.

    Returns
    -------
    X : ndarray or list of ndarray
        As from `load_series`. It shares no memory with the frame.
    y : ndarray of shape (series,) or None
        The labels, in the type that the frame holds them. None if it has none.

    Examples
    --------
    >>> import pandas as pd
    >>> frame = pd.DataFrame(
    ...     {"who": ["b", "a", "a", "b"], "at": [1, 1, 0, 0], "ax": [4, 2, 1, 3], "move": [7, 5, 5, 7]}
    ... )
    >>> series_from_frame(frame, id="who", time="at", labels="move")
    (array([[1., 2.],
           [3., 4.]]), array([5, 7]))
    """
    from ..runtime import subnormals  # Numba and pandas are slow to import
    from .frame_tables import read_frame

    check_missing(missing)
    dataset = subnormals.kept(read_frame)(frame, Request.checked(id, time, labels, channels), missing)
    return dataset.X, dataset.y
