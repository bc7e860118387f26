"""The index of time series, under any elastic metric."""

from typing import Any

import numpy as np

from ... import metrics
from ...inputs import checks, frames
from ...inputs.layouts import Layout
from ...metrics.elastic import ElasticMetric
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
    metric : str
        The elastic distance.
    window, band, normalize, layout
        As for `dtw`.
    n_jobs : int, optional
        The most threads to use. None uses every core that the process may.
    device : {"cpu", "cuda"}
        Where series are ruled out. The answers are the same.
    copy : bool
        Accepted as by the other indexes. Series are always copied.
    **options
        Any others that the metric has.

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
        data: object,
        *,
        metric: str = "dtw",
        window: float | None = None,
        band: int | None = None,
        normalize: bool = False,
        layout: Layout = None,
        n_jobs: int | None = None,
        device: str = "cpu",
        copy: bool = True,
        **options: Any,
    ) -> None:
        super().__init__(n_jobs)
        checks.device(device)
        if not issubclass(kind := metrics.kind_of(metric), ElasticMetric):
            raise ValueError(
                f"metric {metric!r} is not one of {metrics.names_of(ElasticMetric)}; use build_index"
            )
        checks.known_options(options, kind.option_names, f"metric {metric!r}")
        resolved = kind(window=window, band=band, normalize=normalize, layout=layout, **options)
        self.snapshot = SeriesScan(resolved, series.collection(data, "data", resolved, n_jobs=n_jobs))
        self.snapshot.device = device
        self.columns = frames.column_names(data, "data") if frames.is_frame(data) else None

    def _check_columns(self, values: object, name: str) -> None:
        frames.check_order(values, self.columns, name)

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
