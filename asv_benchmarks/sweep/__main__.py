"""Race the cells of the sweep, and print them from the worst ratio to the best.

    python -m asv_benchmarks.sweep [FILTER ...]

A filter is a regular expression for the names of cells. A ratio is the fastest peer's time over fastknn's.
"""

import argparse
import re

from .. import compare, sweep


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("filters", nargs="*", default=[""], metavar="FILTER")
    parser.add_argument("--part", nargs="+", choices=sweep.PARTS, default=sweep.PARTS)
    options = parser.parse_args()
    wanted = re.compile("|".join(options.filters)).search
    outcomes = sweep.raced([case for part in options.part for case in sweep.cells(part) if wanted(case.name)])
    compare.print_head(*compare.Outcome.HEAD)
    for outcome in outcomes:
        compare.print_row(*outcome.cells())
    ratios = [outcome.ratio for outcome in outcomes]
    print(
        f"\n{len(ratios)} cells: {sum(r < 1 for r in ratios)} below 1, {sum(r > 2 for r in ratios)} above 2"
    )


if __name__ == "__main__":
    main()
