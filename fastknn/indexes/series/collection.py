"""Series as an index holds them."""

import numpy as np
from numpy.typing import DTypeLike

from ...inputs import checks
from ...inputs.frames import Names
from ...kernels.elastic.series import SPARE, Series, normalise
from ...runtime import capacity
from ...runtime.buffers import frozen
from ...runtime.lazy import lazy
from ...searching.storage import Rows


class Collection:
    """Finite series, without padding, end to end. It never changes."""

    names: Names | None = None  # of the channels, where frames gave them

    def __init__(
        self, series: Series, shortest: int, longest: int, buffers: tuple[list[np.ndarray], ...] = ()
    ) -> None:
        """`buffers` are those of `Rows`, for the three arrays, once the collection has been extended."""
        self.series, self.channels, self.shortest, self.longest = series, series.channels, shortest, longest
        self._buffers = buffers

    def __len__(self) -> int:
        return len(self.series.lengths)

    @property
    def has_outliers(self) -> bool:
        """Whether the longest series is several times the mean length."""
        return self.longest * self.channels * len(self) > 4 * self.series.values.size

    @lazy
    def can_underflow(self) -> bool:
        """Whether two values could differ by so little that the square of their gap is lost."""
        values = self.series.values
        blocks = (np.abs(values[at : at + 2**16]) for at in range(0, values.size, 2**16))
        return values.dtype == np.float64 and any(((some < 2.0**-400) & (some > 0)).any() for some in blocks)

    def flat(self, i: int) -> np.ndarray:
        """A float64 copy of series i, laid out as [channel][time]."""
        values, starts, lengths, channels = self.series
        return values[starts[i] : starts[i] + lengths[i] * channels].astype(np.float64)

    def __getitem__(self, span: slice) -> "Collection":
        values, starts, lengths, channels = self.series
        if span.stop - span.start == len(lengths):
            return self
        start, lengths = starts[span.start], lengths[span]
        return _around(values[start : start + lengths.sum() * channels + SPARE], lengths, channels)

    def taken(self, indices: np.ndarray) -> "Collection":
        """A copy of these series."""
        values, starts, lengths, channels = self.series
        spans = map(slice, starts[indices].tolist(), (starts[indices] + lengths[indices] * channels).tolist())
        return _around(
            np.concatenate([*map(values.__getitem__, spans), values[-SPARE:]]), lengths[indices], channels
        )

    @property
    def in_float64(self) -> Series:
        """As kernels take queries, so that they compile only for each type of stored series."""
        values = self.series.values
        return (
            self.series
            if values.dtype == np.float64
            else self.series._replace(values=frozen(values.astype(float)))
        )

    def normalised(self) -> "Collection":
        values, starts, lengths, channels = self.series
        runs = (starts[:, None] + lengths[:, None] * np.arange(channels)).ravel()
        return normalised_runs(values, runs, lengths, channels)

    def extended(self, more: "Collection") -> "Collection":
        (values, starts, lengths, channels), new = self.series, more.series
        used = len(values) - SPARE
        olds, news = (values[:used], starts, lengths), (new.values, new.starts + used, new.lengths)
        parts = zip(olds, self._buffers or ([], [], []), news, strict=True)
        grown = [Rows(old, buffer).extended(added) for old, buffer, added in parts]
        series = Series(grown[0].array, grown[1].array, grown[2].array, channels)
        extremes = min(self.shortest, more.shortest), max(self.longest, more.longest)
        longer = Collection(series, *extremes, tuple(rows.buffer for rows in grown))
        longer.names = self.names
        return longer


def _around(values: np.ndarray, lengths: np.ndarray, channels: int) -> Collection:
    shortest = lengths.item(lengths.argmin()) if lengths.size else 1  # min() has several times the overhead
    longest = lengths.item(lengths.argmax()) if lengths.size else 1
    if shortest == longest:
        starts = np.arange(0, lengths.size * longest * channels, longest * channels)
    else:
        starts = (lengths.cumsum() - lengths) * channels
    return Collection(Series(frozen(values), frozen(starts), frozen(lengths), channels), shortest, longest)


def pack(
    values: np.ndarray, lengths: np.ndarray, channels: int, dtype: DTypeLike, n_jobs: int | None = 1
) -> Collection:
    """A collection with its own copy of `values`, which hold the series in order."""
    capacity.require(values.size * np.dtype(dtype).itemsize, "a copy of the series", "search them in parts")
    packed = np.empty(values.size + SPARE, dtype)
    copy, packed[values.size :] = packed[: values.size].reshape(values.shape), 0
    if copy.nbytes < checks.SMALL_BYTES:
        copy[:] = values
    else:
        checks.in_blocks(lambda part: copy.__setitem__(part, values[part]), copy, n_jobs)
    return _around(packed, lengths, channels)


def normalised_runs(values: np.ndarray, runs: np.ndarray, lengths: np.ndarray, channels: int) -> Collection:
    """A z-normalised collection whose channels start at `runs` in `values`."""
    out = np.empty(lengths.sum() * channels + SPARE)
    out[-SPARE:] = 0
    normalise(values, runs, np.repeat(lengths, channels), out)
    return _around(out, lengths, channels)
