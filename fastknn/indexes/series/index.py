"""The index of time series."""

from typing import Any

import numpy as np

from ...inputs import checks
from ...inputs.layouts import Layout
from ...metrics.elastic import DTW
from ...runtime import subnormals
from ..base import ExtensibleIndex
from . import series
from .collection import pack
from .snapshot import SeriesScan


class DTWIndex(ExtensibleIndex):
    """Exact search among time series by dynamic time warping.

    Parameters
    ----------
    data : collection of series
        An array (series, length) or (series, channels, length), or a list of arrays (length,) or (channels,
        length). Lengths may differ, and trailing NaN is padding. Queries are collections too. Frames are
        read by their labels: one for each series, or either of sktime's for them all.
    window, band, normalize, layout
        As for `dtw`.
    n_jobs : int, optional
        The most threads to use. None uses every core that the process may.
    device : {"cpu", "cuda"}
        Where series are ruled out. The answers are the same.
    copy : bool
        Accepted as by the other indexes. Series are always copied.

    Examples
    --------
    >>> import fastknn as fk
    >>> fk.DTWIndex([[0, 5, 0, 0], [1, 1, 1]]).query([[0, 0, 0, 5, 0]], k=1)
    (array([[0.]]), array([[0]]))
    """

    __module__ = "fastknn"
    snapshot: SeriesScan

    @subnormals.kept
    def __init__(
        self,
        data: Any,
        *,
        window: float | None = None,
        band: int | None = None,
        normalize: bool = False,
        layout: Layout = None,
        n_jobs: int | None = None,
        device: str = "cpu",
        copy: bool = True,
    ) -> None:
        super().__init__(n_jobs)
        checks.device(device)
        metric = DTW(window, band, normalize, layout)
        rows = series.collection(data, "data", normalize=normalize, layout=layout, n_jobs=n_jobs)
        self.snapshot = SeriesScan(metric, rows)
        self.snapshot.device = device

    def __repr__(self) -> str:
        rows = self.snapshot.rows
        return f"<DTWIndex: {len(rows)} series, {rows.channels} channels, up to {rows.longest} long>"

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        names = state.pop("channel_names", None)  # format 1 has none
        if isinstance(data := state.get("data"), tuple):  # as a collection it is not normalised a second time
            values, lengths, channels = data
            stored = pack(values, np.array(lengths, np.int64), channels, values.dtype.char)
            stored.names, state["data"] = names, stored
        super().__setstate__(state)
