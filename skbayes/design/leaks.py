"""Refuse a predictor that is y itself, even after a scaler or a target transform."""

import math
from typing import Any

import numpy as np

from skbayes.design.column import Column, read_column
from skbayes.design.table import Table
from skbayes.design.text_checks import quoted
from skbayes.support.types import Array


def check_no_leak(table: Table, predictors: list[str], y: Any) -> None:
    """Raise if a data frame's predictor column is y itself."""
    if not table.named or table.n_rows < 3:
        return
    target = read_column("y", y)
    for name in predictors:
        if name in table.names and (how := _likeness(table.column(name), target)) is not None:
            raise ValueError(
                f"The predictor {name!r} is identical to y{how}, so the model would predict y "
                f"from itself. Drop that column from X, or name it as the response: '{quoted(name)} ~ .'."
            )


def _likeness(first: Column, second: Column) -> str | None:
    """What keeps the columns from being identical, in words, or None if they are unlike."""
    if first.kind != second.kind:
        return None
    if first.kind == "numbers":
        a, b = first.numbers(), second.numbers()
    else:
        a, b = (np.array(column.labels, dtype=object)[column.values] for column in (first, second))
    if a[0] == b[0] and np.array_equal(a, b):
        return "" if (a != a[0]).any() else None
    if first.kind != "numbers" or len(a) < 10:
        return None
    # The first rows rule out nearly every column at once.
    (a0, a1, a2), (b0, b1, b2) = a[:3].tolist(), b[:3].tolist()
    is_linear = math.isclose((a1 - a0) * (b2 - b0), (a2 - a0) * (b1 - b0), rel_tol=1e-6)
    with np.errstate(all="ignore"):
        if is_linear and (
            _agree((a - a.mean()) / a.std(), b) or _agree((b - b.mean()) / b.std(), a)
        ):
            return " but for standardising"
        for log, shift in ((np.log, 0), (np.log1p, 1)):
            if a0 + shift > 0 and math.isclose(math.log(a0 + shift), b0) and _agree(log(a), b):
                return " but for a logarithm"
    return None


def _agree(a: Array, b: Array) -> bool:
    return bool(np.abs(a - b).max() < 1e-9 * np.ptp(b))
