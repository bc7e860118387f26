"""The figures of record, each with the hardware and versions that gave it."""

import contextlib
import importlib.metadata
import json
import os
import time

from fastknn.cli.info import facts

_PEERS = (
    "scikit-learn-intelex", "faiss-cpu", "pykdtree", "napf", "sparse-dot-topn", "aeon", "wildboar", "tslearn",
    "dtaidistance", "dask", "torch",
)  # fmt: skip
_VARIABLES = "FASTKNN_BENCH_SCALE", "OPENBLAS_CORETYPE"  # either would change what a figure means


def setting():
    own, peers = facts(), []
    for name in _PEERS:
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            peers.append(f"{name} {importlib.metadata.version(name)}")
    hardware = f"{own['Threads']} cores of {own['CPU']} ({own['Instructions']})"
    variables = [f"{name}={os.environ[name]}" for name in _VARIABLES if name in os.environ]
    software = [f"fastknn {own['fastknn']}", f"Python {own['Python']}", own["Libraries"], *peers, *variables]
    return f"{hardware}; {', '.join(software)}"


class Figures:
    """A JSON file of {setting: {name: figure}}, which is saved after each new figure."""

    def __init__(self, path):
        self.path, self.by_setting = path, json.loads(path.read_text()) if path.exists() else {}

    def get(self, name):
        return next((own[name] for own in self.by_setting.values() if name in own), None)

    def minutes_old(self, name):
        return (time.time() - (self.get(name) or {"when": 0})["when"]) / 60

    def record(self, where, name, **figure):
        for own in self.by_setting.values():
            own.pop(name, None)
        self.by_setting.setdefault(where, {})[name] = {**figure, "when": round(time.time())}
        self.save()

    def keep_only(self, names):
        self.by_setting = {
            where: {name: own[name] for name in names if name in own}
            for where, own in self.by_setting.items()
        }
        self.save()

    def save(self):
        """One line for each figure, so that a change reads well."""
        self.by_setting = {where: own for where, own in self.by_setting.items() if own}
        blocks = [
            f"{json.dumps(where)}: {{\n"
            + ",\n".join(f"  {json.dumps(name)}: {json.dumps(figure)}" for name, figure in own.items())
            + "\n}"
            for where, own in self.by_setting.items()
        ]
        draft = self.path.with_suffix(".draft")
        draft.write_text("{" + ",\n".join(blocks) + "}\n")
        draft.replace(self.path)
