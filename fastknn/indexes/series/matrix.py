"""The table of DTW distances between two collections."""

from math import inf

import numpy as np

from ...inputs import checks, frames
from ...inputs.layouts import Layout
from ...runtime import capacity, subnormals, threads
from ...searching import costs
from . import lengths, routes, series
from .collection import Collection
from .exact import TASK_CELLS, Pairs
from .pairs import TOO_LARGE, dtw_metric


def _blocks(m: int, n: int, pairs: int, jobs: int, triangle: bool) -> list[tuple[slice, slice]]:
    """Cut a table into blocks of about `pairs` at most, and enough for that many threads.

    Its lower `triangle` is cut into squares on the diagonal, and the blocks to their left.
    """
    pairs = min(pairs, m * n // (2 * jobs - 1) + 8)
    height = min(max(16, pairs // n), pairs // 8, max(16, m // 16) if triangle else m)
    strips = threads.spans(m, height, 1, 8 if height >= 8 else 1)
    return [
        (down, across)
        for down in reversed(strips)
        for across in threads.spans(down.start if triangle else n, pairs // (down.stop - down.start), 1, 8)
    ] + [(down, down) for down in strips if triangle]


def _square(pairs: Pairs, first: int) -> np.ndarray:
    """The distances among the queries, which are the stored series from `first` on, each measured once."""
    table = np.zeros((len(pairs), len(pairs)))
    qs, rs = np.divmod(np.flatnonzero(np.tri(len(pairs), k=-1)), len(pairs))
    table[qs, rs] = table[rs, qs] = pairs.measure(
        qs, rs + first, pairs.radii(qs, rs + first), np.full(len(qs), inf)
    )
    return table


def _table(
    pairs: Pairs, symmetric: bool, n_jobs: int | None, device: str, advance: threads.Progress
) -> tuple[np.ndarray, bool]:
    """All the distances, and whether they are finite."""
    m, n, largest = len(pairs), len(pairs.rows), [0.0]
    table = np.empty((m, n))
    cycles = costs.series_pair(pairs.values, pairs.cells, pairs.warped) * m * n / (1 + symmetric)
    mirrored = symmetric and cycles > threads.WAKING  # a small table is quicker done whole
    jobs, most = threads.count(n_jobs, cycles), min(2**16, max(8, TASK_CELLS // 8 // pairs.cells))
    if device == "cuda":
        from ..gpu.pairs import DevicePairs

        jobs, most = 1, min(2**22, max(2**14, 2**38 // pairs.cells))
        pairs = DevicePairs(pairs.metric, pairs.queries, pairs.rows)

    def fill(block: tuple[slice, slice], advance: threads.Progress) -> None:
        down, across = block
        own, indices = pairs[down], np.arange(across.start, across.stop)
        if mirrored and down == across:
            distances = _square(own, down.start)
        else:
            distances = own.table(indices, np.full(len(own), inf))
        table[block] = distances
        if mirrored:
            table[across, down] = distances.T
        largest.append(distances.item(distances.argmax()))
        advance(distances.size * (1 + (mirrored and down != across)))

    threads.run(fill, _blocks(m, n, most, jobs, mirrored), jobs, advance)
    return table, max(largest) < inf


def _table_by_class(
    pairs: Pairs, symmetric: bool, n_jobs: int | None, device: str, advance: threads.Progress
) -> tuple[np.ndarray, bool]:
    """`_table`, in parts where a few long series would otherwise set the size of every block."""
    queries, rows, ratio = pairs.queries, pairs.rows, routes.RATIOS[-1]
    if not (queries.has_outliers or rows.has_outliers):
        return _table(pairs, symmetric, n_jobs, device, advance)
    table, finite = np.empty((len(queries), len(rows))), True

    def by_class(whole: Collection) -> dict[int, tuple[np.ndarray, Collection]]:
        return {number: (at, whole.taken(at)) for number, at in lengths.classes(whole, ratio).items()}

    stored = by_class(rows)
    for one, (down, asked) in (stored if symmetric else by_class(queries)).items():
        for other, (across, own) in stored.items():
            if symmetric and one < other:
                continue
            some = Pairs(pairs.metric, asked, own)
            part, part_finite = _table(some, symmetric and one == other, n_jobs, device, advance)
            table[np.ix_(down, across)], finite = part, finite and part_finite
            if symmetric and one > other:
                table[np.ix_(across, down)] = part.T
                advance(part.size)
    return table, finite


@subnormals.kept
def dtw_matrix(
    A: object,
    B: object = None,
    *,
    window: float | None = None,
    band: int | None = None,
    squared: bool = False,
    normalize: bool = False,
    layout: Layout = None,
    n_jobs: int | None = None,
    device: str = "cpu",
    progress: bool = False,
) -> np.ndarray:
    """The DTW distance from every series of `A` to every series of `B`, bit for bit as `dtw` gives it.

    Parameters
    ----------
    A, B : collections of series
        As for `DTWIndex`. The default for `B` is `A`, which halves the work.
    window, band, squared, normalize, layout, progress
        As for `dtw`.
    n_jobs, device
        As for `DTWIndex`.

    Returns
    -------
    ndarray of float64, shape (len(A), len(B))

    Examples
    --------
    >>> import fastknn as fk
    >>> fk.dtw_matrix([[0, 3, 0], [0, 0, 3, 0], [4, 3, 0]])
    array([[0., 0., 4.],
           [0., 0., 5.],
           [4., 5., 0.]])
    """
    threads.check_jobs(n_jobs)
    checks.device(device)
    metric, name = dtw_metric(window, band, squared, normalize, layout), "A" if B is None else "B"
    rows = series.collection(A if B is None else B, name, metric)
    pairs = Pairs(metric, rows if B is None else series.collection(A, "A", metric, rows), rows)
    frames.check_order(A, frames.column_names(B, "B") if frames.is_frame(B) else None, "A", "B")
    m, n = len(pairs), len(rows)
    capacity.require(8.0 * m * n, f"a table of {m:,} by {n:,} distances", "DTWIndex needs no table")
    with threads.bar(progress, m * n) as advance:
        table, finite = _table_by_class(pairs, B is None, n_jobs, device, advance)
    if not finite:
        i, j = divmod(table.argmax(), n)
        raise ValueError(f"the distance from series {i} of A to series {j} of {name} is {TOO_LARGE}")
    return table
