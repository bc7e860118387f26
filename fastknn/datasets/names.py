"""What a column's name says about it. docs/files.md lists these words."""

import re
from bisect import insort
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from .parsing import LABEL_NAMES, is_number


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


TARGET_NAMES = _words("target y")
CLASS_NAMES = LABEL_NAMES - TARGET_NAMES
# These name the labels where no column has one of LABEL_NAMES.
OUTCOME_NAMES = _words("activity condition diagnosis digit gesture kind outcome species type")
ROW_NUMBER_NAMES = frozenset({"", "index", "unnamed:_0", "row"})
_ID_NAMES = _words(
    "id case instance instances name participant patient record recording series subject trial user"
)
_TIME_NAMES = _words(
    "t time times timestamp time_stamp timepoint timepoints timestep time_step step frame reading_id"
    " date datetime date_time ds day month year seconds"
)
_ATTRIBUTE_NAMES = _words("age bmi fold gender group height length session sex site split weight")
_TIME_STEMS = _TIME_NAMES | {"", "sample", "hour", "week", "d", "h"}
_CHANNEL_STEMS = _words("ch chan channel dim s sensor var")
_MOST_LIKELY_CHANNELS = 32  # A longer run of numbered columns is taken for samples, unless its stem says not.
_MONTHS = "(jan|febr?)(uary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|(sept?|nov|dec)(ember)?|oct(ober)?"
_NUMBERING = re.compile(rf"\d+_?(am|pm|st|nd|rd|th)?(?![a-z])|(?<![a-z])({_MONTHS})(?![a-z])|[\d\W_]")


def key(name: object) -> str:
    """A name without regard to letter case, and to spaces around it or in place of underscores."""
    return "_".join(str(name).strip().strip("'").lower().split())


def is_id(name: str) -> bool:
    """Whether a name, as written, is one such as ``subject``, ``patient_id`` or ``PatientID``."""
    word = key(re.sub(r"(?<=[a-z])(?=I[Dd]$)", "_", name))
    stem = re.sub(r"[_.-]?(id|no|nr|num|number)$", "", word)
    return word not in _TIME_NAMES and (
        word in _ID_NAMES or stem in _ID_NAMES or re.search(r"^id[_.-]\D|[_.-]id$", word) is not None
    )


def is_time(name: str) -> bool:
    """Whether a name is one such as ``date``, ``time (s)``, ``time_ms`` or ``start_date``."""
    word = re.sub(r"_?[(\[]\D*[)\]]$|_([mun]?s|sec|idx|index)$", "", key(name))
    return word in _TIME_NAMES or word.endswith(("_date", "_time", "_timestamp"))


def is_known(name: str) -> bool:
    """Whether a name is that of something other than a measurement. ``y`` may be either."""
    word = key(name)
    listed = any(word in names for names in (LABEL_NAMES, OUTCOME_NAMES, ROW_NUMBER_NAMES, _ATTRIBUTE_NAMES))
    return (listed and word != "y") or is_id(name) or is_time(name)


def is_placeholder(name: str) -> bool:
    """Whether this is what R, Excel and the like call the first column of a file that has no header."""
    return re.fullmatch(r"[vxc]1|(att|var|col|column|field)_?[01]", key(name)) is not None


class Run(NamedTuple):
    """Columns whose names differ only in a number or a date, such as ``t0, t1, t2``."""

    stem: str
    columns: list[int]

    @property
    def is_long(self) -> bool:
        return len(self.columns) > _MOST_LIKELY_CHANNELS

    @property
    def counts_time(self) -> bool:
        """Whether the numbers clearly count samples, and not channels."""
        return self.stem in _TIME_STEMS or (self.is_long and self.stem not in _CHANNEL_STEMS)


def find_runs(names: Sequence[str], columns: Iterable[int]) -> list[Run]:
    """The runs among some columns, longest first."""
    stems: dict[str, list[int]] = defaultdict(list)
    bare = {}
    for column in columns:
        word = key(names[column])
        if word not in ROW_NUMBER_NAMES and re.search(r"\d", word):
            stems["" if is_number(word) else _NUMBERING.sub("", word)].append(column)
        else:
            bare[word] = column
    for stem, members in stems.items():  # Such as t, t+1, t+2, or the x, x.1, x.2 that pandas makes.
        if stem and stem in bare and re.match(rf"{re.escape(stem)}_?[-+.]", key(names[members[0]])):
            insort(members, bare[stem])
    runs = [Run(stem, members) for stem, members in stems.items() if len(members) > 1]
    return sorted(runs, key=lambda run: -len(run.columns))
