"""Benchmarks: tracked by asv (`suite`), and raced against peers (`compare`). See docs/benchmarking.md."""

import os

# asv installs every commit at one path, where each would replace the last one's kernels and compile again.
if "ASV_COMMIT" in os.environ and "ASV_ENV_DIR" in os.environ:
    os.environ["NUMBA_CACHE_DIR"] = os.path.join(
        os.environ["ASV_ENV_DIR"], "kernels", os.environ["ASV_COMMIT"]
    )
