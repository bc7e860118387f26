"""The index of time series."""

import dataclasses
import functools
from collections.abc import Iterator
from typing import Any

import numpy as np

from ...kernels.dtw.bounds import LANES, Codes
from ...kernels.dtw.series import Series
from ...runtime import threads
from ..base import Index
from ..collectors import Collector
from ..plans import Plan
from . import series
from .codes import SeriesFrame, widest_radius
from .scanning import Cascade, settle
from .series import Collection
from .warping import STEPS, TASK_CELLS, band_of, fit_lanes

SEGMENT_VALUES = 2**20  # series are encoded in segments of about this many values, and `add` redoes the last
TABLE = 2**17  # the most pairs whose bounds are held at once; so few stay in cache
CHUNK = 1024  # the most queries that share a kernel call


@dataclasses.dataclass(frozen=True)
class _Coded:
    frame: SeriesFrame
    size: int  # series in a segment
    segments: tuple[Codes, ...] = ()
    count: int = 0

    def block(self, span: slice) -> Codes:
        """The codes of a run of series within one segment."""
        codes, start = self.segments[span.start // self.size], span.start % self.size
        stop, (values, starts, lengths, channels) = start + span.stop - span.start, codes.series
        groups = slice(start // LANES, -(-stop // LANES))
        own = Series(values, starts[start:stop], lengths[start:stop], channels)
        return Codes(own, codes.planes, codes.sketches[groups], codes.peaks[start : groups.stop * LANES])


class DTWIndex(Index):
    """Exact search among time series by dynamic time warping.

    Parameters
    ----------
    data : collection of series
        An array (series, length) or (series, channels, length), or a list of arrays (length,) or (channels,
        length). Lengths may differ, and trailing NaN is padding. Queries are collections too.
    window, band, normalize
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

    def __init__(
        self,
        data: Any,
        *,
        window: float | None = None,
        band: int | None = None,
        normalize: bool = False,
        n_jobs: int | None = None,
        device: str = "cpu",
        copy: bool = True,
    ) -> None:
        super().__init__(n_jobs, device)
        self._band, self._normalize = band_of(window, band), normalize
        self._stored = series.collection(data, "data", normalize=normalize, n_jobs=n_jobs)
        self._coded: _Coded | None = None
        self._on_device: Any = None

    def __repr__(self) -> str:
        stored = self._stored
        return f"<DTWIndex: {len(stored)} series, {stored.channels} channels, up to {stored.longest} long>"

    def _arguments(self) -> dict[str, Any]:
        values, _, lengths, channels = self._stored.series
        data, band = (values[: lengths.sum() * channels], lengths, channels), self._band
        return {"data": data, "window": band.window, "band": band.radius, "normalize": self._normalize}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if isinstance(data := state.get("data"), tuple):  # as a collection it is not normalised a second time
            values, lengths, channels = data
            stored = series.pack(values, np.array(lengths, np.int64), channels, values.dtype.char)
            state = {**state, "data": stored}
        super().__setstate__(state)

    def _checked(self, values: Any, name: str) -> Collection:
        return series.collection(
            values, name, channels=self._stored.channels, normalize=self._normalize, n_jobs=self.n_jobs
        )

    def _extended(self, stored: Collection, rows: Collection) -> Collection:
        return stored.extended(rows)

    def _plan(
        self, stored: Collection, queries: Collection | None, k: int | None, mask: np.ndarray | None
    ) -> Plan:
        queries, count = stored if queries is None else queries, len(stored)
        cells = self._band.cells(queries, stored)
        values, in_lanes = (
            max(queries.longest, stored.longest) * stored.channels,
            fit_lanes(queries, stored, cells),
        )
        if self.device == "cuda" and in_lanes:
            return self._device_cascade(stored, queries).plan(queries, k, mask)

        # `pairs` is the most that one step may take on, and `size` the most stored series among them.
        allowed = count if mask is None else np.count_nonzero(mask)
        if in_lanes and allowed > max(2 * (k or 0), 8 / len(queries)):
            coded = self._codes(stored, queries)
            pairs = min(TABLE, max(LANES, 8 * TASK_CELLS // (cells + 20 * values)))
            size = min(coded.size, pairs // LANES * LANES)
            search = functools.partial(self._filter, coded, stored, queries, mask, size)
        else:
            pairs = min(TABLE, TASK_CELLS // cells + 1)
            size = min(1024, pairs)
            search = functools.partial(self._measure_all, stored, queries, mask, size)

        cycles = count * (30 + cells / 100) + (k or 1) * (cells / 2 + 20 * values)
        team = threads.count(self.n_jobs, len(queries) * cycles / STEPS)
        chunk = min(CHUNK, pairs // min(size, count), 2**22 // values)
        if len(queries) < 2 * team and count >= 4 * LANES * team:
            shares = threads.spans(count, count, team, LANES)
            return Plan(search, team, threads.spans(len(queries), chunk), shares)
        return Plan(search, team, threads.spans(len(queries), chunk, team), [slice(0, count)])

    def _filter(
        self,
        coded: _Coded,
        stored: Collection,
        queries: Collection,
        mask: np.ndarray | None,
        size: int,
        chunk: slice,
        share: slice,
        collector: Collector,
    ) -> Iterator[float]:
        own, at = queries.part(chunk), share.start
        cascade = Cascade(coded.frame, self._band, stored, own, collector)
        while at < share.stop:
            span = slice(at, min(at + size, share.stop, at - at % coded.size + coded.size))
            cascade.scan(coded.block(span), at, None if mask is None else mask[span])
            yield len(own) * (span.stop - at)
            at = span.stop

    def _measure_all(
        self,
        stored: Collection,
        queries: Collection,
        mask: np.ndarray | None,
        size: int,
        chunk: slice,
        share: slice,
        collector: Collector,
    ) -> Iterator[float]:
        own = queries.part(chunk)
        for at in range(share.start, share.stop, size):
            wanted = np.ones((len(own), min(size, share.stop - at)), bool)
            if mask is not None:
                wanted &= mask[at : at + wanted.shape[1]]
            settle(own, stored, self._band, wanted, at, collector.bounds(), collector)
            yield wanted.size

    def _device_cascade(self, stored: Collection, queries: Collection) -> Any:
        from ..gpu.cascade import DeviceCascade

        kept, radius = self._on_device, widest_radius(self._band, queries, stored)
        if kept is None or kept.rows is not stored or not kept.frame.suits(radius):
            kept = self._on_device = DeviceCascade(stored, self._band, radius, self.n_jobs)
        return kept

    def _codes(self, stored: Collection, queries: Collection) -> _Coded:
        """Codes for every stored series, kept for as long as their envelopes suit the queries' lengths."""
        coded, radius = self._coded, widest_radius(self._band, queries, stored)
        if (
            coded is None
            or not coded.frame.suits(radius)
            or not coded.count <= len(stored) <= 2 * coded.frame.fitted_on
        ):
            size = min(8192, SEGMENT_VALUES // (stored.longest * stored.channels) // LANES * LANES + LANES)
            coded = _Coded(SeriesFrame(stored, radius), size)
        if coded.count < len(stored):
            whole = coded.count // coded.size
            spans = [slice(at, at + coded.size) for at in range(whole * coded.size, len(stored), coded.size)]
            fresh = [coded.frame.encode(stored, span, False, self.n_jobs) for span in spans]
            coded = self._coded = _Coded(
                coded.frame, coded.size, (*coded.segments[:whole], *fresh), len(stored)
            )
        return coded
