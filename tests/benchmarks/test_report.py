import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from asv_benchmarks import compare, registry
from asv_benchmarks.registry import Case, Peer
from asv_benchmarks.report import tables
from asv_benchmarks.report.__main__ import main
from asv_benchmarks.report.figures import Figures

DOCS = Path(__file__).parents[2] / "docs"


def test_the_pages_show_the_figures_of_record():
    figures = Figures(DOCS / "performance.json")
    texts = tables.blocks(tables.outcomes(registry.cases().values(), figures), figures)
    for page in DOCS.glob("performance*.md"):
        text = page.read_text("utf-8")
        assert text == tables.filled(text, texts), "run python -m asv_benchmarks.report --pages-only"


class Stopwatch:
    """Each library 'takes' the seconds that it is given here, or raises them."""

    def __init__(self):
        self.seconds = {"ours": 0.002, "quick": 0.001, "slow": 0.016}

    def library(self, name, answers):
        def run(*_):
            if isinstance(self.seconds[name], BaseException):
                raise self.seconds[name]
            return self.seconds[name], np.array(answers)

        return run


@pytest.fixture
def report(tmp_path, monkeypatch):
    for page in DOCS.glob("performance*.md"):
        shutil.copy(page, tmp_path)
    watch = Stopwatch()
    ours = watch.library("ours", [1, 2, 3, 4])
    quick, slow = Peer(watch.library("quick", [1, 2, 3, 0])), Peer(watch.library("slow", [1, 2, 3, 4]))
    cases = [
        Case("kd", label, lambda: (None, [0] * 4), ours, peers, 2)
        for label, peers in [("won", {"slow": slow}), ("lost", {"quick": quick, "slow": slow})]
    ]
    monkeypatch.setattr(registry, "cases", lambda: {case.name: case for case in cases})
    monkeypatch.setattr(compare, "best_time", lambda run, *inputs, **_: run(*inputs))

    def run(*arguments, **seconds):
        watch.seconds |= seconds
        main([*arguments, "--docs", str(tmp_path)])
        (saved,) = json.loads((tmp_path / "performance.json").read_text()).values()
        return [figure["seconds"] for figure in saved.values()]

    return run


def test_the_page_shows_ratios_losses_wrong_answers_and_versions(report, tmp_path):
    report("^kd")
    page = (tmp_path / "performance.md").read_text("utf-8")
    assert "| kd | 2 | **2.0** | 0.50 to 8.0 | 2, missed in 1 | slow 8.0, quick 0.50 (75.00%) |" in page
    assert "| kd: lost | 2 | 0.50 | 2, missed | quick 1 (75.00%), slow 16 |" in page
    assert "kd: won" not in page
    assert "| kd: won | 2 | 8.0 | 2 | slow 16 |" in (tmp_path / "performance-cases.md").read_text("utf-8")
    assert f"numpy {np.__version__}" in page
    assert "<svg" in (tmp_path / "performance.svg").read_text("utf-8")


def test_figures_stay_unless_they_are_measured_in_full(report, tmp_path):
    assert report("^kd") == [0.002, 0.002]
    assert report("won", ours=0.003) == [0.003, 0.002]
    assert report("^kd", "--older-than", "10", ours=0.004) == [0.003, 0.002]
    assert report("^kd", quick=ImportError()) == [0.004, 0.002]
    with pytest.raises(KeyboardInterrupt):
        report("^kd", ours=0.005, quick=KeyboardInterrupt())
    assert "| kd: won | 5 |" in (tmp_path / "performance-cases.md").read_text("utf-8")
    assert report("^kd", "--pages-only") == [0.005, 0.002]
