"""Catch text columns that were never meant to become indicator columns."""

import re
import unicodedata
import warnings
from collections import defaultdict

import numpy as np

from skbayes.design.column import Column
from skbayes.support.messages import listing
from skbayes.support.types import Array

_NUMBER = re.compile(
    r"[-+\u2212(']?[$€£¥]? ?-?[.,]?\d[\d.,'\u00a0\u202f ]{0,40}?(?:[eE][-+]?\d+)?[%)-]?"
    r"(?P<unit>\s?[^\W\d_][\w/²³]{0,9}|\s?[°%$€£¥]\w?)?"
)
_NUMBERED = re.compile(r"\s*\d\d?[.)] [^\W\d_]{2}")  # A survey's label, such as "2. Married".
_DATE = re.compile(
    r"(?:\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{2,4}|\d\d?[- ][A-Za-z]{3,9}[- ]\d{2,4}"
    r"|[A-Za-z]{3,9} \d\d?, \d{4})(?:[ T]\d\d?:\d\d.*)?"
)
# A handful of labels such as "1st", "2nd" or "4WD" are names; more of them are measurements.
_FEW_LABELS = 5
# A bound or a range, such as "3+", "<5", "18-24" or "65 and over".
_AMOUNT = r"[$€£¥]?\d[\d.,]{0,20} ?[%kKM]?"
_BAND = re.compile(
    rf"(?:(?:[<>≤≥]=?|under|over|below|above|up to|(?:less|fewer|more) than) ?{_AMOUNT}"
    rf"|{_AMOUNT} ?(?:\+|plus|(?:or|and|&) (?:more|over|above|up|older|less|fewer|under|below))"
    rf"|{_AMOUNT} ?(?:[-\u2013]|to) ?{_AMOUNT})(?: ?[^\W\d_]{{1,10}})?",
    re.IGNORECASE,
)
# Up to this many labels can be bands, or the arms of a table with one row for each.
_MANY_LABELS = 25


def check_predictor_text(column: Column, weights: Array | None) -> None:
    """Raise if a bare predictor holds dates, numbers written as text, or row identifiers."""
    name = column.name
    codes, labels = column.coded()
    counts = np.bincount(codes, weights, minlength=len(labels))
    as_levels = f"To use its values as categories, write C({quoted(name)}) or a group term."

    def most(flags: list[bool]) -> bool:
        return bool(counts[flags].sum() > counts.sum() / 2)

    if column.kind == "dates" or most([bool(_DATE.fullmatch(text.strip())) for text in labels]):
        raise ValueError(
            f"Column {name!r} holds dates, such as {labels[0]!r}. Encode them as numbers (days "
            f"since a start, or the month), or drop the column. {as_levels}"
        )
    matches = [
        None if _NUMBERED.match(text) else _NUMBER.fullmatch(text.strip()) for text in labels
    ]
    many = len(labels) > _FEW_LABELS
    is_banded = (
        len(labels) <= _MANY_LABELS
        and any(_BAND.fullmatch(text.strip()) for text in labels)
        # Measurements with a detection limit ("<0.5") have fractions, and seldom repeat.
        and (len(codes) >= 2 * len(labels) or not any(m and "." in m[0] for m in matches))
    )
    if not is_banded and most(
        [bool(m and (many or not m["unit"] or not m["unit"][0].isalpha())) for m in matches]
    ):
        at_fault = [text for text in labels if not _is_float(text)]
        cause = (
            f"these cells are not plain numbers: {listing(at_fault)}"
            if at_fault
            else f"they are stored as text: {listing(labels, 3)}"
        )
        raise ValueError(
            f"Column {name!r} is text that is mostly numbers; {cause}. Convert it with "
            "pandas.to_numeric, or read the file with read_csv's decimal, thousands or na_values. "
            + as_levels
        )
    if len(labels) > _MANY_LABELS and counts.max() <= 1 and len(labels) == len(codes):
        raise ValueError(
            f"Column {name!r} has a different value in every row ({listing(labels, 3)}), like an "
            f"identifier. Drop it or encode it as numbers. {as_levels}"
        )


def warn_of_near_duplicates(
    name: str, labels: list[str], only_with: set[str] | None = None
) -> None:
    """Warn of levels that differ only by case, spaces or Unicode form, or of those `only_with` some."""
    spellings = defaultdict(list)
    for label in labels:
        spellings[" ".join(unicodedata.normalize("NFKC", label).split()).casefold()].append(label)
    clashes = [found for found in spellings.values() if len(found) > 1]
    if clashes := [found for found in clashes if only_with is None or only_with & set(found)]:
        warnings.warn(
            f"Column {name!r} has levels that differ only by case, spaces or Unicode form, and they are "
            f"kept apart: {listing(clashes)}. To merge them, use .str.strip().str.lower().",
            stacklevel=2,
        )


def quoted(name: str) -> str:
    """Write a column name as a formula needs it."""
    return name if name.replace(".", "_").isidentifier() else f"`{name}`"


def _is_float(text: str) -> bool:
    try:
        return bool(np.isfinite(float(text)))
    except ValueError:
        return False
