"""Many short races, to find where fastknn gains least. Each of PARTS is a module that lists `CASES`."""

import importlib
import sys
import warnings
from unittest import mock

from tqdm import tqdm

from .. import compare, registry

PARTS = "vectors", "trees", "estimators", "series"
SECONDS = 0.05  # for each library in each cell


def cells(part):
    return importlib.import_module(f".{part}", __package__).CASES


def raced(cases):
    """The outcomes that have a peer, from the worst ratio to the best."""
    outcomes = []
    with mock.patch.object(compare, "SECONDS", SECONDS), warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # peers repeat theirs on every call
        for case in tqdm(cases, disable=None):
            try:
                outcomes.append(compare.Outcome(case, *compare.race(case)))
            except registry.Unavailable as error:
                print(f"{case.name}: skipped: {error}", file=sys.stderr)
    return sorted((outcome for outcome in outcomes if outcome.peers), key=lambda outcome: outcome.ratio)
