import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import fastknn


@pytest.fixture
def start():
    """Starts a new interpreter on some code. Keywords set its environment, and None unsets."""
    started = []

    def start(code, cwd=Path(fastknn.__file__).parents[1], stderr=subprocess.PIPE, **environment):
        environment = {**os.environ, "PYTHONDONTWRITEBYTECODE": 1, **environment}
        process = subprocess.Popen(
            [sys.executable, "-c", textwrap.dedent(code)],
            cwd=cwd,
            env={name: str(value) for name, value in environment.items() if value is not None},
            stdout=subprocess.PIPE,
            stderr=stderr,
            text=True,
        )
        started.append(process)
        return process

    yield start
    for process in started:
        with process:
            process.kill()


@pytest.fixture
def run(start):
    """Runs code as `start` does, and returns what it prints."""

    def run(*args, **options):
        process = start(*args, **options)
        printed, errors = process.communicate(timeout=200)
        assert process.returncode == 0, errors
        return printed.strip()

    return run
