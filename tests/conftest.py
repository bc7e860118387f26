import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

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
