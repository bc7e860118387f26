"""`fastknn warmup` and `fastknn info`, which need processes of their own."""

import re

import pytest

from fastknn import metrics
from fastknn.cli import main, warmup

COMMAND = "from fastknn.cli import main; raise SystemExit(main({!r}))"

# A kernel that is loaded or compiled adds a signature, so this holds whatever the cache has in it.
NOTHING_LEFT = """
import gc, numba, numpy as np, fastknn as fk
from fastknn.cli import main
from sklearn.datasets import load_digits

def signatures():
    kernels = [own for own in gc.get_objects() if type(own) is numba.core.registry.CPUDispatcher]
    return {(own.__name__, str(kinds)) for own in kernels if own.__module__.startswith("fastknn")
            for kinds in own.signatures}

assert main(["warmup", "--metric", "euclidean", "dtw", "--dtype", "float64"]) == 0
before, rng = signatures(), np.random.default_rng(1)
assert len(before) > 20

X, y = load_digits(return_X_y=True)
fk.KNeighborsClassifierCV(range(1, 20)).fit(X, y).predict_proba(X)
fk.RadiusNeighborsRegressor(30, weights="distance").fit(X, y).predict(X)
fk.LocalOutlierFactor().fit(X[:, 20:23] + rng.random((len(X), 3)))
for width in 2, 5, 30, 300:
    rows = rng.normal(size=(20_000, width)) + 1e4 * rng.integers(3, size=(20_000, 1))
    for k in 1, 50:
        fk.search(rows, rows[:1000], k, mask=np.arange(20_000) % 3 > 0)
fk.search(rng.integers(2, size=(20_000, 9)) / 3, k=3, algorithm="brute")
series = [rng.normal(size=(2, 40 + i % 9)) for i in range(60)]
fk.DTWClassifier(window="learn", normalize=True).fit(series, y[:60]).predict(series)
fk.dtw_matrix(series)
assert signatures() == before, signatures() - before
"""


def test_warmup_leaves_nothing_for_ordinary_work_to_compile(run):
    printed = run(NOTHING_LEFT)
    assert re.search(r"^euclidean, float64: tree +\d+ compiled +[\d.]+ s$", printed, re.MULTILINE)
    assert re.search(r"The cache is .*fastknn \([1-9]\d+ kernels, [\d.]+ MB\)", printed)


def refusal(process):
    printed, errors = process.communicate(timeout=200)
    assert (process.returncode, printed, errors.count("\n")) == (1, "", 1)
    return errors


def test_warmup_refuses_a_cache_that_cannot_be_made(start, run, tmp_path):
    (blocked := tmp_path / "file").touch()
    errors = refusal(start(COMMAND.format(["warmup"]), NUMBA_CACHE_DIR=blocked))
    assert f"cannot keep kernels in {blocked / 'fastknn'}" in errors
    assert "NUMBA_CACHE_DIR" in errors
    assert "(not writable: " in run(COMMAND.format(["info"]), NUMBA_CACHE_DIR=blocked)


def test_warmup_fails_when_the_disk_fills(start, tmp_path):
    pytest.importorskip("resource")
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)); "
    command = COMMAND.format(["warmup", "--metric", "haversine", "--dtype", "float64"])
    assert "File too large" in refusal(start(limit + command, NUMBA_CACHE_DIR=tmp_path))


def test_info_follows_the_environment(run, tmp_path):
    settings = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": "", "NUMBA_NUM_THREADS": 1}
    printed = run(COMMAND.format(["info"]), NUMBA_CACHE_DIR=tmp_path, **settings)
    facts = dict(line.split(None, 1) for line in printed.splitlines())
    assert (facts["CPU"], facts["Threads"]) == ("generic", "1")
    assert facts["Instructions"] in ("128-bit vectors, no 8-bit products", "NEON, no 8-bit products")
    assert facts["Cache"] == f"{tmp_path / 'fastknn'} (0 kernels, 0.0 MB)"


def test_warmup_takes_every_registered_metric_that_has_kernels(monkeypatch, capsys):
    monkeypatch.setitem(metrics.KINDS, "blocks", metrics.minkowski.Manhattan)
    monkeypatch.setitem(metrics.KINDS, "warped", metrics.elastic.DTW)
    steps = [name for name, _ in warmup.steps(["blocks", "warped"], ["uint8"], sparse=True)]
    assert steps[:4] == [*(f"blocks, uint8: {s}" for s in ("scan", "tree", "sparse rows")), "warped, uint8"]
    with pytest.raises(SystemExit, match="2"):
        main(["warmup", "--metric", "blocks", "warped", "precomputed"])
    assert re.search(r"'precomputed' is not one of euclidean, .*blocks, warped", capsys.readouterr().err)
