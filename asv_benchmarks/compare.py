"""Print fastknn's times beside its peers', as Markdown tables.

    python -m asv_benchmarks.compare [FILTER ...]

A filter is a regular expression for the names of cases, such as "^cosine" or "MNIST"; "budgets" selects the
costs that have no peer. A ratio is the fastest peer's time over fastknn's, so below 1 is a loss.
"""

import argparse
import collections
import dataclasses
import math
import multiprocessing
import os
import re
import statistics
import sys
import time
import timeit
from concurrent.futures import ProcessPoolExecutor
from unittest import mock

from . import budgets, registry

SECONDS = 0.25  # a call is repeated until it has had this long
ONCE = 0.7  # and runs at least twice, unless it takes this long


def best_time(run, *inputs, at_least=1):
    """The least time that a call took, and its answers."""
    times = []
    while sum(counted := times[at_least - 1 :]) < (SECONDS if len(counted) > 1 else ONCE):
        start = time.perf_counter()
        answers = run(*inputs)
        times.append(time.perf_counter() - start)
    return min(times), answers


def peer_time(peer, stored, queries):
    """For a share of the queries, only the time beyond that of one query is scaled up: a fit counts once."""
    stored, some = peer.convert(stored), peer.convert(queries[: math.ceil(peer.share * len(queries))])
    peer.run(stored, some[:1])
    seconds, answers = best_time(peer.run, stored, some)
    if len(some) < len(queries):
        fixed = min(seconds, *timeit.repeat(lambda: peer.run(stored, some[:1]), number=1, repeat=2))
        seconds = fixed + (seconds - fixed) * len(queries) / len(some)
    return seconds, answers


def race(case):
    """fastknn's seconds, and for each peer its seconds and the share of its answers that were right."""
    inputs, peers = case.data(), {}
    seconds, ours = best_time(case.run, *inputs, at_least=2)  # the first call may compile
    for label, peer in case.peers.items():
        try:
            taken, theirs = peer_time(peer, *inputs)
        except (ImportError, registry.Unavailable) as error:
            print(f"{case.name}: left out {label}: {error}", file=sys.stderr)
        else:
            peers[label] = taken, case.right(*inputs, ours, theirs)
    return seconds, peers


def _race_by_name(name):
    return race(registry.cases()[name])


def race_in_its_environment(case):
    if not case.environment:
        return race(case)
    with (
        mock.patch.dict(os.environ, case.environment),
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process,
    ):
        return process.submit(_race_by_name, case.name).result()


def milliseconds(seconds):
    return f"{seconds * 1e3:,.0f}" if seconds >= 0.1 else f"{seconds * 1e3:.3g}"


def digits(value):
    """Two significant digits, or all before the point."""
    return f"{value:,.0f}" if value >= 9.95 else f"{value:#.2g}"


def if_wrong(right):
    """The share of right answers, rounded down, unless it is all of them."""
    return f" ({math.floor(right * 1e4 + 1e-6) / 1e4:.2%})" if right < 1 else ""


@dataclasses.dataclass
class Outcome:
    """A case, and what `race` gave for it."""

    case: registry.Case
    seconds: float
    peers: dict

    HEAD = "Case", "fastknn, ms", "Ratio", "Target", "Peers, ms (answers right, if not all)"

    @property
    def ratio(self):
        return min(self.peers.values())[0] / self.seconds

    @property
    def missed(self):
        return self.ratio < (self.case.target or 0)

    @property
    def contested(self):
        """Whether any peer is another library. One whose name starts with "fastknn" is a yardstick."""
        return not all(peer.startswith("fastknn") for peer in self.peers)

    def cells(self):
        case, verdict = self.case, ["", ""]
        if self.peers:
            verdict = [
                digits(self.ratio),
                f"{case.target:g}{', missed' * self.missed}" if case.target else "",
            ]
        extrapolated = [label for label, peer in case.peers.items() if peer.share < 1]
        notes = [
            f"{label} {'~' * (label in extrapolated)}{milliseconds(taken)}{if_wrong(right)}"
            for label, (taken, right) in self.peers.items()
        ]
        return case.name, milliseconds(self.seconds), *verdict, ", ".join(notes)


def print_row(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def print_head(*cells):
    print_row(*cells)
    print_row(*["---"] * len(cells))


def print_cases(cases):
    print_head(*Outcome.HEAD)
    ratios = collections.defaultdict(list)
    for case in cases:
        try:
            outcome = Outcome(case, *race_in_its_environment(case))
        except registry.Unavailable as error:
            print(f"{case.name}: skipped: {error}", file=sys.stderr)
            continue
        if outcome.peers:
            ratios[case.group].append(outcome.ratio)
        print_row(*outcome.cells())
    means = [f"{group} {statistics.geometric_mean(own):.1f}" for group, own in ratios.items()]
    print(f"\n~ is extrapolated from a share of the queries. Geometric means: {', '.join(means)}.\n")


def print_budgets():
    print_head("Cost", "Measured", "Limit")
    for measure, (_, limit) in budgets.LIMITS.items():
        print_row(measure.__name__.replace("_", " "), f"{measure():.3g}", f"{limit:g}" if limit else "")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("filters", nargs="*", default=[""], metavar="FILTER")
    wanted = re.compile("|".join(parser.parse_args().filters)).search
    cases = [case for name, case in registry.cases().items() if wanted(name)]
    if not cases and not wanted("budgets"):
        parser.error("no case matches. The cases are:\n" + "\n".join(registry.cases()))
    if cases:
        print_cases(cases)
    if wanted("budgets"):
        print_budgets()


if __name__ == "__main__":
    main()
