"""polars does not load everywhere that these tests run, so only its own cases need it."""

import importlib.util

import pytest


def with_polars(make):
    """A parameter that `make` builds from the module, or that is skipped."""
    if importlib.util.find_spec("polars"):
        return make(importlib.import_module("polars"))
    return pytest.param(None, marks=pytest.mark.skip(reason="needs polars"))
