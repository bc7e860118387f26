"""Measure some commits of the main branch, and build asv's site of their history in .asv/html.

    python -m asv_benchmarks.history [RANGE] [--steps N]

Results are kept in .asv/results, and a commit is not measured twice. `asv preview` serves the site.
"""

import argparse
import sys

from .tracking import QUICK, asv, describe_machine, measuring


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("range", nargs="?", default="main~10..main", help="(default: main~10..main)")
    parser.add_argument("--steps", type=int, default=3, help="how many commits to sample (default: 3)")
    parser.add_argument("--bench", action="append", metavar="REGEX", help="run these benchmarks instead")
    options = parser.parse_args()
    describe_machine()
    chosen = f"--steps={options.steps}", "--skip-existing", *measuring(options.bench or [QUICK])
    status = asv("run", *chosen, options.range)
    # Status 2 is a benchmark that failed, as one does on a commit from before its feature.
    return asv("publish") if status in (0, 2) else status


if __name__ == "__main__":
    sys.exit(main())
