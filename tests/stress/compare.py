"""Compare fastknn with the naive references on random problems, large enough to reach every fast path.

    python -m tests.stress.compare [--first SEED] [--rounds N] [--size FACTOR] [KIND ...]

A round depends only on its kind, its seed and the size. A failure prints the command that repeats it.
"""

import argparse
import collections
import contextlib
import functools
import itertools
import pickle
import sys
import tempfile
import traceback
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from tqdm import tqdm

import fastknn as fk
from asv_benchmarks.sweep import shapes
from tests import hard, hard_series, naive, naive_dtw
from tests.indexes.support import assert_same, table

SOURCES = [*hard.GENERATORS.values(), *(kind for kind in shapes.KINDS if kind is not shapes.one_hot)]


def pick(rng, *choices):
    return choices[rng.integers(len(choices))]


def spread(rng, low, high):
    """A whole number whose logarithm is uniform."""
    return int(np.exp(rng.uniform(np.log(low), np.log(max(low, high) + 1))))


def some_of(rng, count, most=48):
    """The queries that the references answer too, the first and the last among them."""
    return np.unique([0, count - 1, *rng.integers(count, size=most - 2)])


def check_calls(rng, index, queries, picks, distances):
    """Nearest rows, lists and counts. `distances` go from the queries at `picks` to every stored row."""
    count, rows = picks[-1] + 1, len(index)
    mask = pick(rng, None, None, rng.permutation(rows) < spread(rng, 2, rows))
    allowed = np.tile(np.ones(rows, bool) if mask is None else mask, (len(picks), 1))
    most = allowed[0].sum() - (queries is None)
    if queries is None:
        allowed[np.arange(len(picks)), picks] = False
    k = min(most, pick(rng, 1, 2, 10, spread(rng, 1, 2000)), 2**22 // count)
    expected = naive_dtw.nearest(distances, k, allowed)
    assert_same([part[picks] for part in index.query(queries, k, mask=mask)], expected)

    radii = np.zeros(count)
    radii[picks] = expected[0][:, -1]
    inside = (distances <= radii[picks, None]) & allowed
    counts = index.query_radius(queries, radii, count_only=True, mask=mask)
    assert_array_equal(counts[picks], inside.sum(axis=1))
    if counts.sum() < 2**23:
        by_distance = pick(rng, False, True)
        indices, found = index.query_radius(queries, radii, True, sort_results=by_distance, mask=mask)
        for q, own, wanted in zip(picks, distances, map(np.flatnonzero, inside), strict=True):
            wanted = wanted[np.argsort(own[wanted], kind="stable")] if by_distance else wanted
            assert_same((found[q], indices[q]), (own[wanted], wanted))


def is_finite(distances):
    return distances is not None and np.isfinite(distances).all()


@contextlib.contextmanager
def unless_too_large(whole_table):
    """Forgive the refusal of a distance that overflows, if the table of all the queries has one."""
    try:
        yield
    except ValueError as error:
        if "too large for float64" not in str(error) or is_finite(whole_table()):
            raise


def check_history(rng, build, rows, count, queries, tabulate):
    """Build on some of the `count` rows, add the rest, and search at each stop.

    `tabulate(some)` gives the distances from some queries to all the rows, or None if one is too large.
    """
    source = rows if queries is None else queries
    stops = np.unique([*rng.integers(2, count + 1, pick(rng, 0, 0, 1, 2)), count])
    index = build(rows[: stops[0]], n_jobs=pick(rng, None, None, 1, 3))
    for stop in stops:
        if stop > len(index):
            index.add(rows[len(index) : stop])
        if rng.random() < 0.1:
            index = pickle.loads(pickle.dumps(index))
        asked = stop if queries is None else source.shape[0] if sparse.issparse(source) else len(source)
        picks = some_of(rng, asked, 12 if isinstance(source, list) else 48)  # series are slow
        distances = tabulate([source[q] for q in picks] if isinstance(source, list) else source[picks])
        if not is_finite(distances):
            return
        with unless_too_large(functools.partial(tabulate, source)):
            for _ in range(2):  # a second call may find codes that the first went without
                check_calls(rng, index, queries, picks, distances[:, :stop])


def refereed(rng, rows, options, queries):
    """The table of exact distances, which filters nothing, with a few entries held to the definition."""
    distances = table(queries, rows, options)
    if distances is not None and rows.shape[1] <= 100:
        error = (rows.shape[1] / 8 + 8) * 2.0**-52 / min(options.get("p", 1), 1)
        floor = error if options["metric"] == "cosine" else rows.shape[1] * 5e-324
        q, row = rng.integers(distances.shape)
        assert_allclose(distances[q, row], naive.distance(queries[q], rows[row], **options), error, floor)
    return distances


def draw(rng, count, width, asked):
    """Rows, and queries from the same source with some rows among them. None stands for all the rows."""
    both = pick(rng, *SOURCES)(rng, count + asked, width)
    if both.dtype == np.float64 and np.abs(both).max() < 1e30 and rng.random() < 0.3:
        both = both.astype(np.float32)
    queries = both[count:].copy()
    queries[::5] = both[rng.integers(count, size=len(queries[::5]))]
    return both[:count], None if count <= 4 * asked and rng.random() < 0.3 else queries


def any_metric(rng, width):
    usual = pick(rng, "euclidean", "euclidean", "cosine", "manhattan")
    return hard.weighted(hard.METRICS[pick(rng, usual, pick(rng, *hard.METRICS))], rng.integers(2**32), width)


def scans(rng, size):
    width = pick(rng, spread(rng, 1, 40), spread(rng, 8, 300), spread(rng, 64, 2000))
    count = spread(rng, pick(rng, 2, 2000 * size + 2), size * min(200_000, 6e6 / width))
    options = any_metric(rng, width)
    budget = size * 1e9 / (30 if "p" in options else 1)
    rows, queries = draw(rng, count, width, spread(rng, 1, min(3000, budget / count / width)))
    build = functools.partial(fk.BruteForce, copy=pick(rng, True, False), **options)
    check_history(rng, build, rows, count, queries, functools.partial(refereed, rng, rows, options))


def one_shots(rng, size):
    """`search`, which builds only what its one call repays, on rows in memory or in a file."""
    width = pick(rng, spread(rng, 1, 40), spread(rng, 8, 1000))
    count, options = spread(rng, 100 * size + 2, size * min(300_000, 8e6 / width)), any_metric(rng, width)
    budget = size * 2e9 / (30 if "p" in options else 1)
    rows, queries = draw(rng, count, width, spread(rng, 1, min(5000, budget / count / width)))
    queries = rows[:500] if queries is None else queries
    picks, k = some_of(rng, len(queries)), min(count, pick(rng, 1, 10, spread(rng, 1, 500)))
    distances = refereed(rng, rows, options, queries[picks])
    whole = functools.partial(table, queries, rows, options)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder, unless_too_large(whole):
        if rng.random() < 0.3:
            np.save(f"{folder}/rows.npy", pick(rng, rows, np.asfortranarray(rows)))
            rows = np.load(f"{folder}/rows.npy", mmap_mode="r")
        if distances is not None:
            found = fk.search(rows, queries, k, algorithm="brute", **options)
            assert_same([part[picks] for part in found], naive.nearest(distances, k))


def structured(rng, size):
    """Batches large enough for the scan to study the rows, which lie near a subspace or in clusters."""
    width, count = spread(rng, 24, 24 + size * 600), spread(rng, size * 15_000, size * 40_000)
    asked, rank = spread(rng, size * 1500, size * 4000), spread(rng, 2, 40)
    flat = shapes.gaussian(rng, count + asked, rank) @ shapes.gaussian(rng, rank, width)
    both = pick(rng, shapes.correlated, shapes.tight_clusters, shapes.distant_clusters, shapes.gaussian)(
        rng, count + asked, width
    )
    both = pick(rng, both, both, flat + both * pick(rng, 0, 1e-3, 0.1))
    outliers = rng.integers(len(both), size=pick(rng, 0, 5, len(both) // 10))
    both[outliers] = pick(rng, both[outliers[::-1]], 100 * shapes.gaussian(rng, len(outliers), width))
    both = pick(rng, both, both.round(), both * np.float64(pick(rng, 1e-150, 1e120)), both + np.float64(1e7))
    rows, queries = np.split(both, [count])
    metric = pick(rng, "euclidean", "euclidean", "sqeuclidean", "cosine", "manhattan")
    options = pick(rng, {"metric": metric}, hard.weighted({"metric": metric}, rng.integers(2**32), width))
    build = functools.partial(fk.BruteForce, **options)
    check_history(rng, build, rows, count, queries, functools.partial(refereed, rng, rows, options))


def adding(rng, size):
    """Queries while another thread adds. Each answer must be that of some whole number of adds."""
    width = spread(rng, 1, 100)
    count = spread(rng, 100, size * min(100_000, 2e6 / width))
    source = pick(rng, hard.gaussian, hard.ties, shapes.correlated, shapes.distant_clusters)
    rows, queries = np.split(source(rng, count + spread(rng, 1, 300 if width > 4 else 30), width), [count])
    stops, picks = np.unique([*rng.integers(5, count, 20), count]), some_of(rng, len(queries))
    distances = fk.pairwise_distances(queries[picks], rows)
    answers = {naive.nearest(distances[:, :stop], 5)[1].tobytes() for stop in stops}
    index = pick(rng, fk.BruteForce, fk.build_index)(rows[: stops[0]])

    def ask(_):
        assert index.query(queries, 5)[1][picks].tobytes() in answers

    with ThreadPoolExecutor(3) as pool:
        for start, stop in itertools.pairwise(stops):
            asking = pool.map(ask, range(3))
            index.add(rows[start:stop])
            list(asking)


def tables(rng, size):
    """The table that the other rounds rely on, to the bit."""
    width, count = spread(rng, 1, 200), spread(rng, 1, size * 1000)
    source = pick(rng, hard.gaussian, hard.float32, hard.pixels, hard.ties, hard.offset, hard.column_scales)
    a, b = (source(rng, n, width) for n in (spread(rng, 1, size * 1000), count))
    a, b = pick(rng, (a, b), (b, None))
    metric, picks = pick(rng, *naive.ORDERS, "hamming"), some_of(rng, len(a))
    expected = naive.ordered_table(a[picks], a if b is None else b, metric)
    assert_array_equal(fk.pairwise_distances(a, b, metric)[picks], expected)


def trees(rng, size):
    width, count = pick(rng, 1, 2, 3, spread(rng, 1, 20)), spread(rng, 2, size * 200_000)
    options = pick(rng, {"metric": "euclidean"}, any_metric(rng, width))
    kinds = [fk.KDTree] * (options["metric"] not in ("cosine", "hamming"))
    kinds += [fk.BallTree] * (options["metric"] != "sqeuclidean" and options.get("p", 1) >= 1)
    rows, queries = draw(rng, count, width, spread(rng, 1, min(5000, size * 3e7 / count / width)))
    build = functools.partial(pick(rng, *kinds, fk.build_index), **options)
    check_history(rng, build, rows, count, queries, functools.partial(refereed, rng, rows, options))


def places(rng, size):
    count, asked = spread(rng, 2, size * 50_000), spread(rng, 1, size * 300)
    centre = pick(rng, (0, 0), (np.pi / 2, 0), (0.3, np.pi))
    both = centre + rng.uniform(-1, 1, (count + asked, 2)) * pick(rng, 3, 0.01, 1e-9)
    both[:, 0] = both[:, 0].clip(-np.pi / 2, np.pi / 2)
    rows, queries = both[:count], both[count:]

    def tabulate(some):
        distances = fk.pairwise_distances(some, rows, "haversine")
        assert_allclose(distances, naive.haversine(some, rows), atol=1e-7)
        return distances

    build = functools.partial(pick(rng, fk.BruteForce, fk.BallTree), metric="haversine")
    check_history(rng, build, rows, count, queries, tabulate)


def sparse_rows(rng, size):
    width = spread(rng, 2, 500)
    count = spread(rng, 2, size * min(50_000, 4e6 / width))
    both = np.concatenate([draw(rng, count, width, 1)[0], hard.gaussian(rng, spread(rng, 1, 300), width)])
    both = both * (rng.random(both.shape) < rng.random(width) ** pick(rng, 1, 10, 50))
    options = {"metric": pick(rng, "euclidean", "sqeuclidean", "cosine", "manhattan")}
    rows, queries = sparse.csr_array(both[:count]), sparse.csr_array(both[count // 2 :][-400:])
    build = functools.partial(fk.SparseIndex, **options)
    check_history(rng, build, rows, count, queries, lambda some: table(some.toarray(), both[:count], options))


def any_band(rng, length):
    return pick(rng, {}, {"window": rng.random() ** 3}, {"band": spread(rng, 1, length) - 1})


def series(rng, size):
    length, channels = spread(rng, 1, 400), pick(rng, 1, 1, 1, 2, 5)
    count = spread(rng, 2, size * min(5000, 2e7 / length**2 / channels))
    name, ragged = pick(rng, "walks", pick(rng, *hard_series.GENERATORS)), pick(rng, None, None, 0.8, 0)
    source = hard_series.Source(name, rng.integers(2**32), length, channels, ragged)
    rows, queries = source.draw(count, spread(rng, 1, 100))
    options = {**any_band(rng, length), "normalize": pick(rng, False, True)}
    tabulate = functools.partial(naive_dtw.table, rows=rows, **options)
    queries = None if count < 200 and rng.random() < 0.2 else queries
    check_history(rng, functools.partial(fk.DTWIndex, **options), rows, count, queries, tabulate)

    a, b = rows[0], rows[-1]
    path, distance = naive_dtw.path(a, b, **options)
    if is_finite(distances := tabulate(rows[:5])):
        assert_array_equal(fk.dtw_matrix(rows[:5], rows, **options), distances)
        assert fk.dtw_path(a, b, **options) == (path, distance)
        assert fk.dtw(a, b, **options) == distance


def subsequences(rng, size):
    length = spread(rng, 1, 150)
    samples = length + spread(rng, 100, size * 20_000)
    source = hard_series.GENERATORS[pick(rng, "walks", pick(rng, *hard_series.GENERATORS))]
    recording = source(rng, 4, samples // 4 + 1).ravel()
    pattern = pick(rng, recording[rng.integers(20) :][:length], source(rng, 1, length)[0])
    if rng.random() < 0.3:
        recording = np.where(rng.random(recording.size) < 0.05 / length, np.nan, recording)
    options = {**any_band(rng, length), "normalize": pick(rng, False, True)}
    if np.isnan(np.lib.stride_tricks.sliding_window_view(recording, length)).any(axis=1).all():
        return
    distances, starts = naive_dtw.matches(recording, pattern, **options)
    if k := min(np.isfinite(distances).sum(), spread(rng, 1, 50)):
        assert_same(fk.search_subsequences(recording, pattern, k, **options), (distances[:k], starts[:k]))


def votes(rng, size):
    count, width = spread(rng, 2, size * 20_000), spread(rng, 1, 20)
    X, queries = np.split(rng.integers(0, 6, (count + spread(rng, 1, size * 5000), width)) * 1.0, [count])
    y, weights = rng.integers(spread(rng, 1, count), size=count), rng.integers(1, 4, count)
    k, rule = spread(rng, 1, min(count, 500)), pick(rng, "lowest", "nearest")
    options = {"weights": pick(rng, "uniform", "distance"), "algorithm": "brute"}
    labels = fk.KNeighborsClassifier(k, tie_break=rule, **options).fit(X, y, weights).predict(queries)
    means = fk.KNeighborsRegressor(k, **options).fit(X, y, weights).predict(queries)
    picks = some_of(rng, len(queries))
    found = naive.nearest(naive.ordered_table(queries[picks], X, "euclidean"), k)
    for q, distances, indices in zip(picks, *found, strict=True):
        shares = naive.vote_weights(distances, options["weights"]) * weights[indices]
        assert labels[q] == naive.winner(y[indices], shares, distances, y if rule == "nearest" else None)
        assert_allclose(means[q], np.average(y[indices], weights=shares))


def smallest(rng, size):
    length = spread(rng, 1, size * 500_000)
    values = pick(rng, *hard.GENERATORS.values())(rng, spread(rng, 1, size * 1e6 / length), length)
    k = spread(rng, 1, length)
    assert_same(fk.smallest_k(values, k), naive.nearest(values, k))


SCANS = scans, one_shots, structured, adding, tables
KINDS = {
    kind.__name__: kind
    for kind in (*SCANS, trees, places, sparse_rows, series, subsequences, votes, smallest)
}
USUAL = [*KINDS, "scans", "scans", "one_shots", "one_shots", "series"]


def play(kind, seed, size):
    KINDS[kind](np.random.default_rng(seed), size)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("kinds", nargs="*", metavar="KIND", help=f"of {', '.join(KINDS)}; all by default")
    parser.add_argument("--first", type=int, default=0, metavar="SEED")
    parser.add_argument("--rounds", type=int, default=3000, metavar="N")
    parser.add_argument("--size", type=float, default=1.0, metavar="FACTOR")
    options = parser.parse_args()
    if unknown := set(options.kinds) - KINDS.keys():
        parser.error(f"no such kind: {', '.join(unknown)}")
    seeds, passed = range(options.first, options.first + options.rounds), collections.Counter()
    for seed, kind in zip(tqdm(seeds), itertools.cycle(options.kinds or USUAL)):
        try:
            play(kind, seed, options.size)
            passed[kind] += 1
        except Exception:
            again = f"python -m tests.stress.compare {kind} --first {seed} --rounds 1 --size {options.size}"
            tqdm.write(f"{traceback.format_exc()}FAILED: {again}\n")
    print(f"{passed.total()} of {len(seeds)} rounds passed: {dict(passed)}")
    sys.exit(passed.total() < len(seeds))


if __name__ == "__main__":
    main()
