"""The index of time series."""

import functools
from typing import Any

import numpy as np

from ...inputs.layouts import Layout
from ...kernels.elastic.codes import LANES
from ...runtime import subnormals, threads
from ...searching.plans import Plan
from ..base import Index
from . import series
from .band import band_of
from .codes import Coded
from .collection import Collection, pack
from .scanning import by_cascade, by_referee
from .warping import STEPS, TASK_CELLS, fit_lanes, is_unwarped, pair_cycles

TABLE = 2**17  # the most pairs whose bounds or distances are held at once; so few stay in cache
CHUNK = 1024  # the most queries that share a kernel call
STARTING = 250_000  # cycles that the cascade takes to set up, in Python


class DTWIndex(Index):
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
        super().__init__(n_jobs, device)
        self._band = band_of(window, band)
        self._reading: dict[str, Any] = {"normalize": normalize, "layout": layout}
        self._stored = series.collection(data, "data", normalize=normalize, layout=layout, n_jobs=n_jobs)
        self._coded: Coded | None = None
        self._forgone = 0.0  # cycles that codes would have saved so far
        self._on_device: Any = None

    def __repr__(self) -> str:
        stored = self._stored
        return f"<DTWIndex: {len(stored)} series, {stored.channels} channels, up to {stored.longest} long>"

    def _arguments(self) -> dict[str, Any]:
        values, _, lengths, channels = self._stored.series
        data, band = (values[: lengths.sum() * channels], lengths, channels), self._band
        options = {"window": band.window, "band": band.radius, **self._reading}
        return {"data": data, "channel_names": self._stored.names, **options}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        names = state.pop("channel_names", None)  # format 1 has none
        if isinstance(data := state.get("data"), tuple):  # as a collection it is not normalised a second time
            values, lengths, channels = data
            stored = pack(values, np.array(lengths, np.int64), channels, values.dtype.char)
            stored.names, state["data"] = names, stored
        super().__setstate__(state)

    def _checked(self, values: Any, name: str) -> Collection:
        return series.collection(values, name, like=self._stored, n_jobs=self.n_jobs, **self._reading)

    def _extended(self, stored: Collection, rows: Collection) -> Collection:
        return stored.extended(rows)

    def _plan(
        self, stored: Collection, queries: Collection | None, k: int | None, mask: np.ndarray | None
    ) -> Plan:
        queries, count, band = stored if queries is None else queries, len(stored), self._band
        cells, values = band.cells(queries, stored), max(queries.longest, stored.longest) * stored.channels
        in_lanes = fit_lanes(queries, stored, cells)
        if self.device == "cuda" and in_lanes:
            return self._device_cascade(stored, queries).plan(queries, k, mask)

        # `pairs` is the most that one step may take on, and `most` the most stored series among them.
        allowed = count if mask is None else int(np.count_nonzero(mask))
        plain, filtered = self._cycles(stored, queries, k, allowed)
        if in_lanes and (coded := self._codes(stored, queries, plain - filtered)):
            pairs = min(TABLE, max(LANES, 8 * TASK_CELLS // (cells + 20 * values)))
            most, cycles = min(coded.size, pairs // LANES * LANES), filtered / STEPS
            search = functools.partial(by_cascade, coded, band, stored, queries, mask, most)
        else:
            pairs = min(TABLE, TASK_CELLS // cells + 1)
            most, cycles = min(pairs, max(1024, pairs // len(queries))), plain / 2
            search = functools.partial(by_referee, band, stored, queries, mask, most)

        team = threads.count(self.n_jobs, cycles)
        chunk = min(CHUNK, pairs // min(most, count), 2**22 // values)
        if len(queries) < 2 * team and count >= 4 * LANES * team:
            shares = threads.spans(count, count, team, LANES)
            return Plan(search, team, threads.spans(len(queries), chunk), shares)
        return Plan(search, team, threads.spans(len(queries), chunk, team), [slice(0, count)])

    def _cycles(
        self, stored: Collection, queries: Collection, k: int | None, rows: int
    ) -> tuple[float, float]:
        """What a search costs by the referee alone, and through the cascade once there are codes."""
        pair, values = pair_cycles(queries, stored, self._band), stored.longest * stored.channels
        whole = rows if is_unwarped(queries, stored, self._band) else min(rows, 16 * (k or 1))
        plain = len(queries) * (5 * rows + pair * (whole + (rows - whole) / 3)) + rows * values / 2
        each = 10 * values + rows * (15 + values / 20 + pair / 20) + (k or 1) * (3 * pair + 6 * values + 300)
        return plain, STARTING + len(queries) * each

    def _device_cascade(self, stored: Collection, queries: Collection) -> Any:
        from ..gpu.cascade import DeviceCascade

        kept, radius = self._on_device, self._band.widest(queries, stored)
        if kept is None or kept.rows is not stored or not kept.frame.suits(radius):
            kept = self._on_device = DeviceCascade(stored, self._band, radius, self.n_jobs)
        return kept

    def _codes(self, stored: Collection, queries: Collection, saving: float) -> Coded | None:
        """Codes for every stored series, once going without has cost as much as making them.

        They are kept for as long as their envelopes suit the queries' lengths.
        """
        coded, radius = self._coded, self._band.widest(queries, stored)
        coded = coded if coded and coded.suits(stored, radius) else None
        missing = len(stored) - (coded.count if coded else 0)
        self._forgone += max(saving, 0)
        if saving <= 0 or self._forgone < missing * (50 + 4 * stored.longest * stored.channels):
            return None
        self._coded = coded = (coded or Coded.none_of(stored, radius)).completed(stored, self.n_jobs)
        self._forgone = 0.0
        return coded
