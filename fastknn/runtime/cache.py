"""Machine code on disk, one checksummed file for each kernel, signature and CPU.

Numba's own cache looks only at the file of the kernel itself, so it runs old code after an edit to a
function that the kernel calls. It also shares an index between signatures, which processes race to write.
"""

import contextlib
import hashlib
import os
import pickle
import sys
import tempfile
import uuid
from collections.abc import Callable, Iterator
from importlib import resources
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
import platformdirs
from numba.core import caching, compiler, config, serialize

from . import cpu

_PACKAGE = resources.files("fastknn")


def folder() -> Path:
    """Where compiled kernels are kept: under NUMBA_CACHE_DIR if set, else in the user's cache folder."""
    if config.CACHE_DIR:
        return Path(config.CACHE_DIR, "fastknn")
    with contextlib.suppress(RuntimeError):
        return Path(platformdirs.user_cache_dir(), "fastknn").expanduser()
    return Path(os.devnull, "fastknn")  # the user has no home, and every access here fails


def check_writable() -> None:
    """Make the folder, and raise OSError if a file cannot be written there."""
    folder().mkdir(mode=0o700, parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=folder()).close()


def summary() -> str:
    sizes = [path.stat().st_size for path in folder().glob("fastknn.*")]
    return f"{len(sizes)} kernels, {sum(sizes) / 1e6:.1f} MB"


def _sources(package: Traversable) -> Iterator[bytes]:
    for entry in sorted(package.iterdir(), key=str):
        if entry.name.endswith((".py", ".pyc")):
            yield entry.read_bytes()
        elif entry.name != "__pycache__" and entry.is_dir():
            yield from _sources(entry)


def _stamp() -> bytes:
    """A digest of all the source that can end up inside a kernel, and of the tools that compile it."""
    tools = f"{numba.__version__} {llvmlite.__version__} {np.__version__}".encode()
    return hashlib.sha256(
        b"".join([tools, *_sources(_PACKAGE / "runtime"), *_sources(_PACKAGE / "kernels")])
    ).digest()


_STAMP = _stamp()
saves: list[OSError | None] = []  # for each kernel that this process has tried to save, what stopped it


def _seal(payload: bytes) -> bytes:
    return hashlib.sha256(_STAMP + payload).digest()


class KernelCache(caching.NullCache):
    """A file that is stale, damaged or out of reach is a miss, and the kernel is compiled again."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._name = f"{function.__module__}.{function.__name__}"

    def _path(self, signature: Any) -> Path:
        settings = config.BOUNDSCHECK, config.OPT, config.DEBUGINFO_DEFAULT
        key = str(_PACKAGE), sys.version, cpu.TRIPLE, cpu.NAME, sorted(cpu.FEATURES), settings, str(signature)
        return folder() / f"{self._name}-{hashlib.sha256(repr(key).encode()).hexdigest()[:24]}"

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            content = self._path(signature).read_bytes()
        except OSError:
            return None
        seal, payload = content[:32], content[32:]
        if seal != _seal(payload):
            return None
        return compiler.CompileResult._rebuild(context, *pickle.loads(payload))

    def save_overload(self, signature: Any, compiled: Any) -> None:
        path = self._path(signature)
        draft = path.with_name(uuid.uuid4().hex)
        try:
            # Source that changed under this process may have been imported in either version.
            if compiled.library.has_dynamic_globals or _stamp() != _STAMP:
                return
            payload = serialize.dumps(compiled._reduce())
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            try:
                draft.write_bytes(_seal(payload) + payload)
                os.replace(draft, path)
            finally:
                draft.unlink(missing_ok=True)
        except OSError as error:
            saves.append(error.with_traceback(None))
        else:
            saves.append(None)
