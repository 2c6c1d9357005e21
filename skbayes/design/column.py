"""One column of the user's table, as numbers or as labels."""

from dataclasses import dataclass, replace
from numbers import Number
from typing import Any

import numpy as np
import pandas as pd

from skbayes.design.dates import NAIVE, date_labels, parse_times, read_times, zone_of
from skbayes.support.messages import listing
from skbayes.support.types import Array

_NUMBERS = {"integer", "floating", "mixed-integer-float", "boolean", "decimal", "empty"}
_DATES = {"datetime64", "datetime", "date", "timedelta64", "timedelta", "time", "period"}


@dataclass
class Column:
    """Values of one kind, with none missing.

    Attributes
    ----------
    name : str
    kind : {"numbers", "text", "dates"}
    values : ndarray of shape (n_rows,)
        The numbers themselves, or positions in `labels`.
    labels : list or None
        The distinct values, where `values` holds positions.
    declared : bool
        Whether `labels` are the categories of a categorical type, in their declared order.
    times : DatetimeIndex or None
        What `labels` stand for, if they are points in time.
    float_type : dtype or None
        The type that the numbers came in, if it can have rounded them.
    """

    name: str
    kind: str
    values: Array
    labels: list[Any] | None = None
    declared: bool = False
    times: pd.DatetimeIndex | None = None
    float_type: np.dtype[Any] | None = None

    def numbers(self) -> Array:
        """Return the values as floats."""
        if self.kind != "numbers":
            raise ValueError(
                f"Column {self.name!r} must hold numbers here, but holds {self.kind}, such as "
                f"{listing(self.labels or [], 3)}. Convert it, for example with pandas.to_numeric."
            )
        values = self.values if self.labels is None else np.array(self.labels)[self.values]
        return values.astype(np.float64, copy=False)

    def coded(self) -> tuple[Array, list[Any]]:
        """Return a position for each row, and the labels that the positions point to."""
        if self.labels is not None:
            return self.values, self.labels
        codes, uniques = pd.factorize(self.values)
        return codes, _as_labels(uniques, "numbers")

    def in_zone(self, zone: str) -> "Column":
        """Read the column as dates in the time zone that it had in `fit`."""
        times = parse_times(self.labels or []) if self.kind == "text" else self.times
        if times is None:
            raise ValueError(
                f"Column {self.name!r} held dates in fit, but now holds values such as "
                f"{listing(self.coded()[1], 3)}. Convert it with pandas.to_datetime."
            )
        if (times.tz is None) != (zone == NAIVE):
            raise ValueError(
                f"Column {self.name!r} had {f'the time zone {zone}' if zone else 'no time zone'} in "
                f"fit, but now has {zone_of(times) or 'none'}, as in {listing(self.coded()[1], 1)}. "
                "Give it a zone in both, with .dt.tz_localize, or in neither."
            )
        if self.times is not None and zone_of(times) == zone:
            return self
        times = times.tz_convert(zone) if zone else times
        return replace(self, kind="dates", labels=date_labels(times), times=times)


def read_column(name: str, raw: Any, with_times: bool = True) -> Column:
    """Read a one-dimensional array or pandas array, whatever its storage type.

    Without `with_times`, dates are known only by how they are written.
    """
    if isinstance(raw, np.ndarray) and raw.dtype.kind in "fiub":
        check_finite(f"Column {name!r}", raw)
        return Column(name, "numbers", raw, float_type=raw.dtype if raw.dtype.kind == "f" else None)
    declared = isinstance(raw.dtype, pd.CategoricalDtype)
    try:
        codes, uniques = (raw.codes, raw.categories) if declared else pd.factorize(raw)
    except (TypeError, NotImplementedError) as error:
        raise _unreadable(name, str(error)) from error
    stored = getattr(uniques.dtype, "numpy_dtype", uniques.dtype)
    uniques = np.asarray(uniques, dtype=None if uniques.dtype.kind in "mM" else object)
    kind = _kind(name, uniques)
    times = read_times(uniques) if with_times and kind == "dates" and _is_dated(uniques) else None
    labels = _as_labels(uniques, kind) if times is None else date_labels(times)
    absent = [not label.strip() if kind != "numbers" else _not_finite(label) for label in labels]
    if n_missing := int(np.array([*absent, True])[codes].sum()):
        raise _missing(f"Column {name!r}", n_missing, len(codes))
    float_type = _float_type(stored, uniques) if kind == "numbers" else None
    return Column(
        name, kind, codes.astype(np.intp, copy=False), labels, declared, times, float_type
    )


def _float_type(stored: Any, uniques: Array) -> np.dtype[Any] | None:
    if isinstance(stored, np.dtype) and stored.kind != "O":
        return stored if stored.kind == "f" else None
    floats = (value for value in uniques if isinstance(value, float | np.floating))
    return next((np.dtype(type(value)) for value in floats), None)


def _is_dated(uniques: Array) -> bool:
    return bool(pd.api.types.infer_dtype(uniques).startswith("date"))


def check_finite(what: str, values: Array) -> None:
    """Raise if any row of `values` holds NaN or inf."""
    if values.dtype.kind == "f" and not (finite := np.isfinite(values)).all():
        n_bad = len(values) - int(finite.reshape(len(values), -1).all(axis=1).sum())
        raise _missing(what, n_bad, len(values))


def _not_finite(label: Any) -> bool:
    return isinstance(label, float) and not np.isfinite(label)


def _missing(what: str, n_missing: int, n_rows: int) -> ValueError:
    return ValueError(
        f"{what} has a missing or infinite value (NaN, None, inf or a blank) in {n_missing:,} of "
        f"{n_rows:,} rows. No row is dropped for you: remove those rows, or fill them in, for "
        "example with SimpleImputer."
    )


def _unreadable(name: str, found: str) -> TypeError:
    return TypeError(
        f"Column {name!r} cannot be read ({found}): each cell of the argument must be a string, "
        "a number or a boolean."
    )


def _kind(name: str, uniques: Array) -> str:
    inferred = pd.api.types.infer_dtype(uniques)
    if inferred == "complex":
        raise ValueError(f"Complex data not supported, as in column {name!r}.")
    if inferred in _DATES:
        return "dates"
    if inferred in _NUMBERS or all(isinstance(value, Number | np.bool_) for value in uniques):
        return "numbers"
    for value in uniques if inferred != "string" else ():
        if not isinstance(value, str | bytes | Number | pd.Interval):
            raise _unreadable(name, f"it holds a {type(value).__name__}")
    return "text"


def _as_labels(uniques: Array, kind: str) -> list[Any]:
    """Turn distinct values into plain Python values, so that 60 and 60.0 are one label."""
    if kind == "dates":
        return date_labels(map(pd.Timestamp, uniques) if _is_dated(uniques) else pd.Index(uniques))
    if kind == "text":
        return [value.decode() if isinstance(value, bytes) else str(value) for value in uniques]
    plain = (value.item() if isinstance(value, np.generic) else value for value in uniques.tolist())
    return [
        value
        if isinstance(value, int)
        else int(value)
        if float(value).is_integer()
        else float(value)
        for value in plain
    ]
