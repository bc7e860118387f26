import argparse
import re
import statistics
import sys
import time
from pathlib import Path

from .. import budgets, choosing, compare, cores, peak, registry, report, sweep
from . import chart, tables
from .figures import Figures, setting


def _rounded(value):
    return float(f"{value:.4g}")


def _race(case, earlier):
    seconds, peers = compare.race_in_its_environment(case)
    # Without its fastest peer a ratio would flatter fastknn.
    expected = case.peers.keys() & earlier["peers"].keys() if earlier else set()
    if expected - peers.keys() or (case.peers and not peers):
        raise registry.Unavailable(
            f"it needs {', '.join(sorted((expected or case.peers.keys()) - peers.keys()))}"
        )
    peers = {peer: (_rounded(taken), float(right)) for peer, (taken, right) in peers.items()}
    return {"seconds": _rounded(seconds), "peers": peers}


def _choice(metric):
    ratios = [times[0] / min(times[1:]) for _, times in choosing.cells(metric)]
    return {
        "cells": len(ratios),
        "missed": sum(ratio > choosing.LIMIT for ratio in ratios),
        "worst": _rounded(max(ratios)),
        "median": _rounded(statistics.median(ratios)),
    }


def _sweep(part):
    outcomes = sweep.raced(sweep.cells(part))
    weak = [
        (own.case.name, _rounded(own.seconds), min(own.peers, key=own.peers.get), _rounded(own.ratio))
        for own in outcomes
        if own.ratio <= 2
    ]
    return {
        "cells": len(outcomes),
        "median": _rounded(statistics.median(own.ratio for own in outcomes)),
        "weak": weak,
    }


def _jobs(figures):
    """What measures each figure, by its name."""
    return {
        **{
            name: lambda case=case: _race(case, figures.get(case.name))
            for name, case in registry.cases().items()
        },
        **{tables.budget_name(own): lambda own=own: {"value": _rounded(own())} for own in budgets.LIMITS},
        **{tables.choice_name(metric): lambda metric=metric: _choice(metric) for metric in choosing.SHAPES},
        **{
            f"cores: {name}": lambda name=name: {"gains": [*map(_rounded, cores.speed_ups(name))]}
            for name in cores.JOBS
        },
        **{f"sweep: {part}": lambda part=part: _sweep(part) for part in sweep.PARTS},
        **{
            f"peak: {own.name}": lambda own=own: {"rates": [*map(_rounded, own.rates())]}
            for own in peak.KERNELS
        },
    }


def write_pages(folder, figures):
    measured = tables.outcomes(registry.cases().values(), figures)
    texts = tables.blocks(measured, figures)
    for page in folder.glob("performance*.md"):
        page.write_text(tables.filled(page.read_text("utf-8"), texts), "utf-8")
    chart.draw(measured, folder / "performance.svg")


def main(arguments=None):
    parser = argparse.ArgumentParser(
        description=report.__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    add = parser.add_argument
    add("filters", nargs="*", default=["^(?!choice of index|sweep)"], metavar="FILTER")
    add("--older-than", type=float, default=-1, metavar="MINUTES", help="keep newer figures: resume a run")
    add("--pages-only", action="store_true", help="measure nothing")
    add("--docs", type=Path, default=Path(__file__).parents[2] / "docs", help="the folder of the pages")
    options = parser.parse_args(arguments)
    if not (options.docs / "performance.md").exists():
        parser.error(f"{options.docs} has no performance.md")
    figures, where = Figures(options.docs / "performance.json"), setting()
    jobs, wanted = _jobs(figures), re.compile("|".join(options.filters)).search
    if not any(map(wanted, jobs)):
        parser.error("no figure matches. They are:\n" + "\n".join(jobs))
    due = [name for name in jobs if wanted(name) and figures.minutes_old(name) > options.older_than]
    try:
        for number, name in enumerate([] if options.pages_only else due, 1):
            start = time.monotonic()
            try:
                figures.record(where, name, **jobs[name]())
                news = f"{time.monotonic() - start:.1f} s"
            except registry.Unavailable as error:
                news = f"not measured: {error}"
            print(f"{number}/{len(due)} {name}: {news}", file=sys.stderr)
    finally:
        figures.keep_only(jobs)
        write_pages(options.docs, figures)


if __name__ == "__main__":
    main()
