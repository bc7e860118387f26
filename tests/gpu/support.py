import contextlib
from unittest import mock

import pytest

from fastknn.runtime import gpu


def needs_device():
    """Skip the test without a device, real or simulated."""
    try:
        gpu.arrays()
    except RuntimeError as error:
        pytest.skip(f"no CUDA device: {error.__cause__}")


@contextlib.contextmanager
def on_device():
    needs_device()
    yield


@contextlib.contextmanager
def cramped(free):
    """A device with so little memory that rows are streamed and queries take several tiles."""
    with mock.patch.object(gpu, "free_bytes", lambda: free):
        yield
