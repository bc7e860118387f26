import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import fastknn

pytest.register_assert_rewrite("tests.indexes.support")
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=int(os.environ.get("FASTKNN_EXAMPLES", 60)),
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
os.environ["MPLBACKEND"] = "agg"  # no windows


@pytest.fixture(scope="session")
def data_folder():
    """The public data sets, which are not part of the project."""
    folder = Path(os.environ.get("FASTKNN_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip(f"the public data sets are not in {folder}; set FASTKNN_DATA")
    return folder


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
