"""Time series for the cases."""

import numpy as np

import fastknn as fk

from . import data

# Twenty sets of the UCR archive, with the window that its table gives as learned, in percent.
SMALL_UCR = {
    "GunPoint": 0, "ItalyPowerDemand": 0, "Coffee": 0, "ECG200": 0, "BME": 4, "UMD": 6, "PowerCons": 3,
    "FaceFour": 2, "Lightning7": 5, "ArrowHead": 0, "Trace": 3, "Plane": 5,
}  # fmt: skip
LARGE_UCR = {
    "SyntheticControl": 6, "CBF": 11, "MedicalImages": 20, "SwedishLeaf": 2, "OSULeaf": 7, "FiftyWords": 6,
    "FacesUCR": 12, "CricketX": 10,
}  # fmt: skip
UCR = {**SMALL_UCR, **LARGE_UCR}


def labelled(name):
    """((training series, labels), test series) from a folder such as "uea/Libras"."""
    train, test = (fk.load_series(next(data.real(name).glob(f"*_{part}.*"))) for part in ("TRAIN", "TEST"))
    return train, test[0]


def _normalised(series):
    return (series - series.mean(axis=-1, keepdims=True)) / series.std(axis=-1, keepdims=True)


def ucr(name):
    """A set as `labelled` gives it, z-normalised beforehand because the peers cannot."""
    (series, labels), queries = labelled(f"ucr/{name}")
    return (_normalised(series), labels), _normalised(queries)


def walks(count, length, seed=0):
    """z-normalised random walks."""
    return _normalised(np.random.default_rng(seed).standard_normal((count, length)).cumsum(axis=1))
