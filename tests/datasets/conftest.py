import pytest

from fastknn.datasets import load_series


@pytest.fixture(scope="session")
def load(tmp_path_factory):
    """Load text or bytes through a file named sample.txt."""
    path = tmp_path_factory.mktemp("files") / "sample.txt"

    def load(content, **options):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_series(path, **options)

    return load
