"""Machine code on disk, one checksummed file for each kernel, signature and CPU.

Numba's own cache looks only at the file of the kernel itself, so it runs old code after an edit to a
function that the kernel calls. It also shares an index between signatures, which processes race to write.

Here each file's checksum includes a stamp: a digest of the packages that hold compiled code. A kernel
that could contain code from anywhere else is not kept.
"""

import contextlib
import functools
import hashlib
import inspect
import marshal
import os
import pkgutil
import sys
import tempfile
import uuid
from collections.abc import Callable, Iterator, Sequence
from importlib import resources
from importlib.machinery import ModuleSpec
from importlib.resources.abc import Traversable
from importlib.util import find_spec
from pathlib import Path

import llvmlite
import numba
import numpy as np
import platformdirs
from numba import config, types

from . import cpu, internals

_PACKAGE = resources.files("fastknn")
_STAMPED = "runtime", "kernels", "metrics"
_PREFIXES = tuple(f"fastknn.{name}." for name in _STAMPED)
# Installations keep separate files. A program frozen into one file unpacks to a new folder on every run.
_INSTALLATION = sys.executable if getattr(sys, "frozen", False) else str(_PACKAGE)
# Numba's settings that change the machine code.
_SETTINGS = (
    "BOUNDSCHECK", "OPT", "LOOP_VECTORIZE", "SLP_VECTORIZE", "DISABLE_INTEL_SVML", "DEBUGINFO_DEFAULT",
    "EXTEND_VARIABLE_LIFETIMES",
)  # fmt: skip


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


def _bytecode(spec: ModuleSpec | None) -> Iterator[bytes]:
    """The code of a package whose modules are not files, as in a frozen program. It imports none of them."""
    if spec is None or spec.loader is None or not hasattr(spec.loader, "get_code"):
        return
    if code := spec.loader.get_code(spec.name):
        yield marshal.dumps(code, 2)  # later formats depend on reference counts
    modules = pkgutil.iter_modules(spec.submodule_search_locations or [], f"{spec.name}.")
    for module in sorted(modules, key=lambda module: module.name):
        yield from _bytecode(module.module_finder.find_spec(module.name, None))


def _stamp() -> bytes | None:
    """A digest of all the code that can end up in a kernel, and of the tools. None if it cannot be read."""
    folders = [_PACKAGE / name for name in _STAMPED]
    code = [source for folder in folders if folder.is_dir() for source in _sources(folder)]
    code = code or [module for name in _STAMPED for module in _bytecode(find_spec(f"fastknn.{name}"))]
    if len(code) <= len(_STAMPED):  # the packages could not be listed
        return None
    tools = f"{numba.__version__} {llvmlite.__version__} {np.__version__}".encode()
    return hashlib.sha256(b"".join([tools, *code])).digest()


_STAMP = _stamp()
saves: list[OSError | None] = []  # for each kernel that this process has tried to save, what stopped it


def _checksum(payload: bytes) -> bytes:
    return hashlib.sha256((_STAMP or b"") + payload).digest()


def _is_stamped(definition: type | Callable[..., object]) -> bool:
    """One that is made inside a function may capture anything."""
    return f"{definition.__module__}.".startswith(_PREFIXES) and "<locals>" not in definition.__qualname__


def _flattened(kinds: Sequence[types.Type]) -> Iterator[types.Type]:
    """The types, and those inside their tuples."""
    for kind in kinds:
        yield kind
        if isinstance(kind, types.BaseTuple):
            yield from _flattened(kind.types)


def _brings_other_code(kind: types.Type) -> bool:
    """Whether an argument of this type could put code in a kernel that the stamp does not cover."""
    if not isinstance(kind, types.BaseNamedTuple):
        return isinstance(kind, types.Dispatcher)
    cls = kind.instance_class
    if not issubclass(cls, tuple(internals.classes_with_methods)):
        return not cls.__module__.startswith("fastknn.")
    methods = [method for name, method in inspect.getmembers(cls, inspect.isfunction) if name[0] != "_"]
    return not all(map(_is_stamped, [cls, *methods]))


@functools.cache
def _announce() -> None:
    if sys.stderr is not None and sys.stderr.isatty():
        print("fastknn: compiling kernels for this CPU. Later runs reuse them.", file=sys.stderr)


class KernelCache:
    """A file that is stale, damaged or unreadable is a miss, and the kernel is compiled again."""

    def __init__(self, function: Callable[..., object]) -> None:
        self._function = function

    def _path(self, signature: Sequence[types.Type]) -> Path | None:
        """None for a kernel that must not be kept."""
        function, kinds = self._function, list(_flattened(signature))
        if _STAMP is None or not _is_stamped(function) or any(map(_brings_other_code, kinds)):
            return None
        tuples = [
            (kind.instance_class, kind.fields) for kind in kinds if isinstance(kind, types.BaseNamedTuple)
        ]
        settings = [getattr(config, name, None) for name in _SETTINGS]
        machine = sys.version, cpu.TRIPLE, cpu.NAME, sorted(cpu.FEATURES)
        key = repr((_INSTALLATION, machine, settings, str(signature), tuples)).encode()
        return folder() / f"{function.__module__}.{function.__name__}-{hashlib.sha256(key).hexdigest()[:24]}"

    def load(self, signature: Sequence[types.Type]) -> bytes | None:
        if (path := self._path(signature)) is None:
            return None
        with contextlib.suppress(OSError):
            content = path.read_bytes()
            checksum, payload = content[:32], content[32:]
            if checksum == _checksum(payload):
                return payload
        _announce()
        return None

    def save(self, signature: Sequence[types.Type], dump: Callable[[], bytes]) -> None:
        if (path := self._path(signature)) is None:
            return
        temporary = path.with_name(uuid.uuid4().hex)
        try:
            # Source that changed under this process may have been imported in either version.
            if _stamp() != _STAMP:
                return
            payload = dump()
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            try:
                temporary.write_bytes(_checksum(payload) + payload)
                os.replace(temporary, path)
            finally:
                temporary.unlink(missing_ok=True)
        except OSError as error:
            saves.append(error.with_traceback(None))
        else:
            saves.append(None)
