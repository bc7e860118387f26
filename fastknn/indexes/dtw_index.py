"""The index of time series."""

import dataclasses
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..kernels.dtw.bounds import LANES, Codes
from ..runtime import threads
from . import series
from .base import Index, Plan
from .collectors import Collector
from .dtw_codes import SeriesFrame, widest_radius
from .dtw_scanning import Cascade, settle
from .series import Collection
from .warping import LONGEST_IN_LANES, TASK_CELLS, band_of

SEGMENT_VALUES = 2**20  # series are encoded in segments of about this many values, and `add` redoes the last
TABLE = 2**19  # the most pairs whose bounds are held at once
CHUNK = 512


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
        own = type(codes.series)(values, starts[start:stop], lengths[start:stop], channels)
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
        self._stored = series.collection(data, "data", normalize=normalize)
        self._coded: _Coded | None = None
        self._on_device: Any = None

    def __repr__(self) -> str:
        return f"<DTWIndex: {len(self)} series, {self._stored.channels} channels, up to {self._stored.longest} long>"

    def _arguments(self) -> dict[str, Any]:
        stored = self._stored
        values, _, lengths, channels = stored.series
        data = values[: lengths.sum() * channels], lengths, channels
        return {
            "data": data,
            "window": self._band.window,
            "band": self._band.radius,
            "normalize": self._normalize,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        if isinstance(data := state.get("data"), tuple):  # as a collection it is not normalised a second time
            values, lengths, channels = data
            state = {
                **state,
                "data": series.pack(values, np.array(lengths, np.int64), channels, values.dtype.char),
            }
        super().__setstate__(state)

    def _checked(self, values: Any, name: str) -> Collection:
        return series.collection(values, name, channels=self._stored.channels, normalize=self._normalize)

    def _extended(self, stored: Collection, rows: Collection) -> Collection:
        return stored.extended(rows)

    def _plan(
        self, stored: Collection, queries: Collection | None, k: int | None, mask: np.ndarray | None
    ) -> Plan:
        queries, band, count = stored if queries is None else queries, self._band, len(stored)
        cells, values = band.cells(queries, stored), max(queries.longest, stored.longest) * stored.channels
        in_lanes = 2 * cells <= TASK_CELLS and values <= LONGEST_IN_LANES
        if self.device == "cuda" and in_lanes:
            from .gpu.warping import DeviceCascade

            kept, radius = self._on_device, widest_radius(band, queries, stored)
            if kept is None or kept.rows is not stored or not kept.frame.suits(radius):
                kept = self._on_device = DeviceCascade(stored, band, radius, self.n_jobs)
            return kept.plan(queries, k, mask)
        allowed = count if mask is None else np.count_nonzero(mask)
        coded = (
            self._codes(stored, queries)
            if in_lanes and allowed > max(2 * (k or 0), 8 / len(queries))
            else None
        )
        pairs = min(
            TABLE, max(LANES, 8 * TASK_CELLS // (cells + 20 * values)) if coded else TASK_CELLS // cells + 1
        )
        size = min(coded.size, pairs // LANES * LANES) if coded else min(1024, pairs)

        def search(chunk: slice, share: slice, collector: Collector) -> Iterator[float]:
            own, at = queries.part(chunk), share.start
            cascade = Cascade(coded.frame, band, stored, own, collector) if coded else None
            while at < share.stop:
                span = slice(at, min(at + size, share.stop))
                if coded and cascade:
                    span = slice(at, min(span.stop, at - at % coded.size + coded.size))
                    cascade.scan(coded.block(span), at, None if mask is None else mask[span])
                else:
                    wanted = np.ones(span.stop - at, bool) if mask is None else mask[span]
                    settle(
                        own, stored, band, np.tile(wanted, (len(own), 1)), at, collector.bounds(), collector
                    )
                yield len(own) * (span.stop - at)
                at = span.stop

        team = threads.count(
            self.n_jobs, len(queries) * (count * (10 + cells / 100) + (k or 1) * (cells / 2 + 20 * values))
        )
        chunk = min(CHUNK, pairs // min(size, count), 2**22 // values)
        if len(queries) < 2 * team and count >= 4 * LANES * team:
            return Plan(
                search, team, threads.spans(len(queries), chunk), threads.spans(count, count, team, LANES)
            )
        return Plan(search, team, threads.spans(len(queries), chunk, team), [slice(0, count)])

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
            whole, segments = coded.count // coded.size, []
            for at in range(whole * coded.size, len(stored), coded.size):
                segments.append(coded.frame.encode(stored, slice(at, at + coded.size), False, self.n_jobs))
            coded = self._coded = _Coded(
                coded.frame, coded.size, (*coded.segments[:whole], *segments), len(stored)
            )
        return coded
