"""Race every cell of the sweep, and print them from the worst ratio to the best.

    python -m asv_benchmarks.sweep [FILTER ...]

A filter is a regular expression for the names of cells. A ratio is the fastest peer's time over fastknn's.
"""

import argparse
import importlib
import pkgutil
import re
import sys
import warnings
from pathlib import Path

from tqdm import tqdm

from .. import compare, registry


def cells():
    modules = [module.name for module in pkgutil.iter_modules([str(Path(__file__).parent)])]
    own = [importlib.import_module(f".{name}", __package__) for name in modules if name != "__main__"]
    return [case for module in own for case in getattr(module, "CASES", [])]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("filters", nargs="*", default=[""], metavar="FILTER")
    wanted = re.compile("|".join(parser.parse_args().filters)).search
    compare.SECONDS = 0.1
    warnings.simplefilter("ignore", UserWarning)  # peers repeat theirs on every call
    results = []
    for case in tqdm([case for case in cells() if wanted(case.name)], disable=None):
        try:
            seconds, peers = compare.race(case)
        except registry.Unavailable as error:
            print(f"{case.name}: skipped: {error}", file=sys.stderr)
            continue
        if peers:
            peer, (taken, right) = min(peers.items(), key=lambda item: item[1])
            results.append((taken / seconds, case.name, seconds, peer, taken, right))
    for ratio, name, seconds, peer, taken, right in sorted(results):
        print(f"{ratio:7.2f}  {name}: {seconds * 1e3:.3g} ms, {peer} {taken * 1e3:.3g} ms, {right:.0%} right")
    ratios = [result[0] for result in results]
    print(f"{len(ratios)} cells: {sum(r < 1 for r in ratios)} below 1, {sum(r > 2 for r in ratios)} above 2")


if __name__ == "__main__":
    main()
