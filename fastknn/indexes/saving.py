"""Saving an index or a model to a file, and opening it again."""

import os
import pickle
import shutil
import uuid
from pathlib import Path
from typing import Any

import joblib

from ..inputs import files


def save(model: object, path: str | os.PathLike[str]) -> None:
    """Write an index, an estimator or a pipeline to a file, as joblib's pickle.

    The file is replaced atomically: whatever interrupts the call, it holds either its old content or the new.

    Parameters
    ----------
    model : object
        What to save. It may be mapped from `path` itself, except on Windows, which refuses to replace a
        mapped file.
    path : str or path-like

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import fastknn as fk
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     fk.save(fk.BruteForce([[0], [10]]), pathlib.Path(folder, "rows.index"))
    ...     fk.load(pathlib.Path(folder, "rows.index"))
    <BruteForce: 2 rows, 1 columns, euclidean>
    """
    if isinstance(model, str | os.PathLike) or not isinstance(path, str | os.PathLike):
        raise TypeError(
            f"save takes a model and then a path, not {type(model).__name__} and {type(path).__name__}"
        )
    target = Path(path).resolve()  # a link keeps pointing to the file
    if target.exists() and not (target.is_file() and os.access(target, os.W_OK)):
        raise OSError(f"path {os.fspath(path)!r} is not a file that can be written")
    if not target.parent.is_dir():
        raise FileNotFoundError(f"path is in {target.parent}, which is not a folder")
    draft = target.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            joblib.dump(model, file)
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    finally:
        draft.unlink(missing_ok=True)


def load(path: str | os.PathLike[str], *, mmap: bool = False) -> Any:
    """Open what `save`, joblib or pickle wrote. A pickle can run any code, so open only files that you trust.

    Parameters
    ----------
    path : str or path-like
    mmap : bool
        Leave the rows of a scan in the file, and stream them for each search. Trees, series, sparse rows
        and labels are read into memory, as is all of a file that `pickle` wrote.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import fastknn as fk
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     fk.save(fk.KNeighborsClassifier(1).fit([[0], [10]], [4, 5]), pathlib.Path(folder, "model"))
    ...     fk.load(pathlib.Path(folder, "model")).predict([[9]])
    array([5])
    """
    if not isinstance(mmap, bool):
        raise TypeError(f"mmap must be True or False, not {mmap!r}")
    token = files.keep_mapped.set(mmap)
    try:
        return joblib.load(os.fspath(path), mmap_mode="r" if mmap else None)
    except (EOFError, LookupError, pickle.UnpicklingError) as error:
        raise ValueError(f"{os.fspath(path)} is not a saved model, or has been cut short") from error
    except ValueError as error:  # joblib's, for a file that ends within an array
        error.add_note(f"It was raised while opening {os.fspath(path)}.")
        raise
    finally:
        files.keep_mapped.reset(token)
