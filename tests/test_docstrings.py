"""Public classes give `fastknn` as their module, which hides their examples from ``--doctest-modules``."""

import doctest
import inspect

import pytest

import fastknn as fk


@pytest.mark.parametrize("name", [name for name in fk.__all__ if inspect.isclass(getattr(fk, name))])
def test_the_examples_of_a_public_class(name):
    runner = doctest.DocTestRunner()
    for examples in doctest.DocTestFinder().find(getattr(fk, name), module=False):
        runner.run(examples)
    assert runner.tries and not runner.failures
