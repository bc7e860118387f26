"""``fastknn info``: what the kernels run on, and where they are kept."""

import argparse
import importlib.metadata
import platform

import fastknn as fk

_LIBRARIES = "numba", "llvmlite", "numpy", "scipy", "scikit-learn"


def facts() -> dict[str, str]:
    from ..runtime import cache, cpu, threads

    vectors = {64: "AVX-512", 32: "AVX2"}.get(cpu.REGISTER_BYTES, "NEON" if cpu.ARM else "128-bit vectors")
    try:
        cache.check_writable()
        state = cache.summary()
    except OSError as error:
        state = f"not writable: {error.strerror}"
    return {
        "fastknn": fk.__version__,
        "Python": f"{platform.python_version()} on {platform.system()} {platform.machine()}",
        "Libraries": ", ".join(f"{name} {importlib.metadata.version(name)}" for name in _LIBRARIES),
        "CPU": cpu.NAME,
        "Instructions": f"{vectors}, " + (f"8-bit products by {cpu.DOT}" if cpu.DOT else "no 8-bit products"),
        "Threads": str(threads.count(None, 1e18)),
        "Cache": f"{cache.folder()} ({state})",
    }


def run(_: argparse.Namespace) -> None:
    for name, fact in facts().items():
        print(f"{name:<14}{fact}")
