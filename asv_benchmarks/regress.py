"""Compare two commits with `asv continuous`. Exit with 1 on a regression, and with 2 if they cannot be run.

    python -m asv_benchmarks.regress [BASE [HEAD]]

One pass of asv flags the machine's noise too, and can miss a slowdown in it. So calls are timed in two
passes, those that look slower in up to seven, and a time fails only if it stays worse throughout.
"""

import argparse
import itertools
import json
import math
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from .tracking import QUICK, ROOT, asv, describe_machine, git, measuring

PASSES = 7
SUSPECT = 1.1  # a time that has grown by more is measured again
LIMITS = {"seconds": 1.15, "bytes": 1.1}
COUNT_LIMIT = 1.02
LOG = ROOT / ".asv" / "regress.log"


class Readings:
    """One benchmark's (base, head) from each pass. None is a failure."""

    def __init__(self, unit):
        self.unit, self.pairs = unit, []

    @property
    def failed(self):
        return any(head is None for _, head in self.pairs)

    @property
    def comparable(self):
        return all(None not in pair for pair in self.pairs)

    @property
    def best(self):
        return [min(side) for side in zip(*self.pairs, strict=True)]

    @property
    def ratio(self):
        """The change that both the best readings and the typical pass show.

        One lucky pass can set the commits' best readings apart, and a noisy spell can sway most passes.
        """
        typical = statistics.median_high(_over(head, base) for base, head in self.pairs)
        return min(typical, _over(*reversed(self.best)))

    @property
    def suspect(self):
        return self.unit == "seconds" and self.comparable and self.ratio > SUSPECT

    @property
    def regressed(self):
        return self.failed or (self.comparable and self.ratio > LIMITS.get(self.unit, COUNT_LIMIT))

    def __str__(self):
        if not self.comparable:
            return "fails" if self.failed else "fails at the base, so it was not compared"
        base, head = self.best
        return f"{self.ratio:.2f} times, from {base:.4g} to {head:.4g} {self.unit}"


def _over(head, base):
    return head / base if base else math.inf if head else 1.0


def read(folder, commit):
    """A commit's least reading of each benchmark that ran, by the name that asv's filter matches."""
    (path,) = folder.glob(f"*/{commit[:8]}-*.json")
    saved, readings = json.loads(path.read_text()), {}
    for benchmark, cells in saved["results"].items():
        row = dict(zip(saved["result_columns"], cells, strict=False))
        for place, params in enumerate(itertools.product(*row["params"])):
            value, samples = ((row.get(key) or {place: None})[place] for key in ("result", "samples"))
            if value is None or not math.isnan(value):
                name = f"{benchmark}({', '.join(params)})" if params else benchmark
                readings[name] = min(samples) if samples else value
    return readings


def continuous(base, head, patterns):
    """One pass. Returns each benchmark's unit and two readings, which asv keeps apart from the history."""
    settings = json.loads((ROOT / "asv.conf.json").read_text())
    with tempfile.TemporaryDirectory() as name, LOG.open("a") as log:
        folder, config = Path(name), Path(name, "asv.conf.json")
        settings |= {key: str(ROOT / settings[key]) for key in ("repo", "benchmark_dir", "env_dir")}
        config.write_text(json.dumps(settings | {"results_dir": name}))
        options = f"--config={config}", f"--factor={SUSPECT}", *measuring(patterns)
        asv("continuous", *options, base, head, stdout=log, stderr=log)
        if len(list(folder.glob("*/????????-*.json"))) != 2:
            raise RuntimeError("asv measured nothing")
        units = json.loads((folder / "benchmarks.json").read_text())
        before, after = read(folder, base), read(folder, head)
    return {
        name: (units[name.split("(")[0]]["unit"], before.get(name), value)
        for name, value in after.items()
        if any(re.search(pattern, name) for pattern in patterns)
    }


def compare(base, head, patterns, measure=continuous):
    """Every benchmark's readings, after as many passes as it needed."""
    readings = {}
    for number in range(1, PASSES + 1):
        for name, (unit, *pair) in measure(base, head, patterns).items():
            readings.setdefault(name, Readings(unit)).pairs.append(pair)
        again = {name for name, own in readings.items() if own.suspect}
        print(f"After pass {number}, {len(again)} of {len(readings)} look slower.", flush=True)
        if number == 1:  # a noisy spell on the base would hide a slowdown
            again |= {name for name, own in readings.items() if ".time_" in name and own.comparable}
        patterns = [f"^{re.escape(name)}$" for name in again]
        if not patterns:
            break
    if not any(own.comparable or own.failed for own in readings.values()):
        raise RuntimeError("no benchmark ran on the base")
    return readings


def _twin(commit):
    """The same files under another hash. asv keeps one result for a hash, which always equals itself."""
    fields = {"NAME": "asv", "EMAIL": "", "DATE": git("show", "--no-patch", "--format=%cI", commit)}
    who = {f"GIT_{role}_{key}": value for role in ("AUTHOR", "COMMITTER") for key, value in fields.items()}
    return git("commit-tree", f"{commit}^{{tree}}", "-p", commit, "-m", "The same", env=os.environ | who)


def _commit(name):
    try:
        return git("rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}")
    except subprocess.CalledProcessError:
        raise argparse.ArgumentTypeError(f"{name!r} is not a commit") from None


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("base", type=_commit, nargs="?", default="HEAD~1", help="(default: HEAD~1)")
    parser.add_argument("head", type=_commit, nargs="?", default="HEAD", help="(default: HEAD)")
    parser.add_argument("--bench", action="append", metavar="REGEX", help="run these benchmarks instead")
    options, start = parser.parse_args(), time.monotonic()
    base, head = options.base, _twin(options.head) if options.head == options.base else options.head
    print(f"Comparing {base[:8]} with {options.head[:8]}. asv's output is in {LOG}.", flush=True)
    LOG.parent.mkdir(exist_ok=True)
    LOG.write_text("")
    describe_machine()
    try:
        readings = compare(base, head, options.bench or [QUICK])
    except RuntimeError as error:
        parser.exit(2, f"{error}; see {LOG}\n")
    for name, own in readings.items():
        if own.regressed or not own.comparable:
            print(f"{name}: {own}")
    count = sum(own.regressed for own in readings.values())
    print(f"{count} of {len(readings)} benchmarks regressed. It took {time.monotonic() - start:.0f} s.")
    return 1 if count else 0


if __name__ == "__main__":
    sys.exit(main())
