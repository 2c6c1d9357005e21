"""Catch ids that lost digits or leading zeros on the way, and would pass for other labels."""

import re
from collections.abc import Collection
from typing import Any

import numpy as np

from skbayes.design.column import Column
from skbayes.support.messages import listing

_WHOLE = re.compile(r"0*([0-9]+?)(?:\.0+)?")
_SCIENTIFIC = re.compile(r"[1-9]\.([0-9]+)[eE]\+[0-9]{2}")
_KEEP_IDS = "Keep ids as integers or text from the moment they are read, as with read_csv's dtype."


def check_not_rounded(column: Column, labels: list[Any]) -> None:
    """Raise if training labels are floats so large that neighbouring ids would be one float."""
    if column.float_type is None:
        return
    digits, kind = np.finfo(column.float_type).precision, column.float_type.type
    # A round number, such as 2e9, was probably never anything else.
    rounded = [x for x in _inexact(column, labels) if kind(f"{x:.{digits - 1}e}") != kind(x)]
    if rounded:
        raise ValueError(
            f"Column {column.name!r} holds labels as {column.float_type}, which has too few digits "
            f"for {listing(rounded, 3)}: different ids may have become one. {_KEEP_IDS}"
        )


def _inexact(column: Column, labels: Collection[Any]) -> list[Any]:
    """The labels beyond the range in which the column's floats hold every whole number."""
    if column.float_type is None:
        return []
    limit = 2 ** (np.finfo(column.float_type).nmant + 1)
    return [label for label in labels if abs(label) >= limit]


def check_not_damaged(column: Column, labels: list[Any], known: Collection[Any]) -> None:
    """Raise if any of a column's `labels` is what rounding or retyping makes of a `known` one."""
    unseen = [label for label in labels if label not in known]
    if column.kind == "numbers":
        found = _rounded(column, labels, unseen, known)
    else:
        found = _retyped(unseen, known) if column.kind == "text" else []
    if found:
        now, before = zip(*found)
        cause = "precision" if column.kind == "numbers" else "leading zeros or digits"
        raise ValueError(
            f"Column {column.name!r} has {listing(now, 3)} where fit had {listing(before, 3)}: one "
            f"of the two seems to have lost {cause}, so they cannot be matched. {_KEEP_IDS}"
        )


def _rounded(
    column: Column, labels: list[Any], unseen: list[Any], known: Collection[Any]
) -> list[tuple[Any, Any]]:
    """Pair labels with the known ones that round to them."""
    # Rounding can turn one known id into another, so that nothing need be unseen.
    large = set(_inexact(column, labels))
    if large and (found := _rounding_to(large, known, column.float_type)):
        return found
    if not unseen:
        return []
    # Single precision leaves its mark even after the column has been widened again.
    single = np.dtype(np.float32)
    fractions = [label for label in unseen if isinstance(label, float)]
    if fractions:
        old = [label for label in known if isinstance(label, float)]
        narrowed = _rounding_to(set(fractions), old, single)
        return narrowed or [pair[::-1] for pair in _rounding_to(set(old), fractions, single)]
    # One or two whole numbers could be such roundings by chance, and so could a run of ids.
    if len(unseen) < 3 or min(map(abs, unseen)) < 2**24:
        return []
    found = _rounding_to(set(unseen), known, single)
    return found if len(found) == len(unseen) else []


def _rounding_to(targets: set[Any], labels: Collection[Any], dtype: Any) -> list[tuple[Any, Any]]:
    """Pair each of `targets` with a different label that `dtype` would round to it, if one does."""
    numbers = [label for label in labels if not isinstance(label, str)]
    with np.errstate(over="ignore"):
        rounded = np.array(numbers, dtype=np.float64).astype(dtype).tolist()
    found = {new: old for new, old in zip(rounded, numbers) if new != old and new in targets}
    return list(found.items())


def _retyped(unseen: list[str], known: Collection[Any]) -> list[tuple[str, str]]:
    """Pair unseen text with known text that spells the same whole number."""
    whole = {text: match[1] for text in unseen if (match := _WHOLE.fullmatch(text))}
    short = {text: len(match[1]) for text in unseen if (match := _SCIENTIFIC.fullmatch(text))}
    if not whole and not short:
        return []
    pairs = [(match[1], text) for text in known if (match := _WHOLE.fullmatch(str(text)))]
    spellings = dict(pairs)
    if len(spellings) < len(pairs):  # Both "01" and "001" had rows, so the zeros mean something.
        return []
    found = [(text, spellings[number]) for text, number in whole.items() if number in spellings]
    for digits in set(short.values()):  # A spreadsheet writes a long id as 1.23457E+11.
        written = {f"{float(number):.{digits}E}": text for number, text in pairs}
        found += [(text, written[text.upper()]) for text in short if text.upper() in written]
    return found
