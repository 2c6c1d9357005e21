"""Pieces of error messages, and checks of plain arguments."""

import difflib
from collections.abc import Collection, Iterable
from numbers import Integral, Real
from typing import Any


def listing(values: Iterable[Any], most: int = 8) -> str:
    """Quote the first few values and count the rest."""
    values = list(values)
    shown = ", ".join(repr(value)[:80] for value in values[:most])
    return shown + (f" and {len(values) - most:,} more" if len(values) > most else "")


def suggestion(name: str, choices: Iterable[str]) -> str:
    """Return " Did you mean ...?" if one of the choices is close to `name`."""
    folded = {choice.strip().casefold(): choice for choice in choices}
    close = difflib.get_close_matches(name.strip().casefold()[:100], folded, n=1)
    return f" Did you mean {folded[close[0]]!r}?" if close else ""


def check_choice(name: str, value: Any, choices: Collection[Any]) -> None:
    """Raise unless `value` is one of `choices`."""
    if not isinstance(value, str | Real) or value not in choices:
        raise ValueError(f"{name}={value!r} is not valid: choose from {listing(choices, 20)}.")


def check_count(name: str, value: Any, least: int = 1) -> None:
    """Raise unless `value` is a whole number of at least `least`."""
    if not isinstance(value, Integral) or isinstance(value, bool) or value < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}.")


def check_between(name: str, value: Any, low: float, high: float) -> None:
    """Raise unless `value` is a number strictly between `low` and `high`."""
    if not isinstance(value, Real) or not low < float(value) < high:
        raise ValueError(
            f"{name} must be a number above {low:g} and below {high:g}, not {value!r}."
        )
