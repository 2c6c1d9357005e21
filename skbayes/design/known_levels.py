"""Let the fits on parts of a table know the levels in all of it.

Cross-validation could cast text columns to a categorical dtype instead, but that would change what
a pipeline's column selectors see, and would silence the checks on text.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import pandas as pd

from skbayes.design.column import read_column
from skbayes.design.table import Table

_whole: ContextVar[Table | None] = ContextVar("whole_table", default=None)


@contextmanager
def levels_from(table: Table) -> Iterator[None]:
    """Within this context, categorical predictors take their levels from `table`."""
    token = _whole.set(table)
    try:
        yield
    finally:
        _whole.reset(token)


def with_known_levels(name: str, labels: list[Any]) -> list[Any]:
    """Return the whole table's labels for this column if they include `labels`, else `labels`."""
    table = _whole.get()
    if table is None:
        return labels
    # A pipeline may have put a prefix on the name, or lost it; text is then known by its labels.
    named = [
        candidate for candidate in (name, name.rpartition("__")[2]) if candidate in table.names
    ]
    for candidate in [*named, *(table.names if isinstance(labels[0], str) else ())]:
        values = table.raw(candidate)
        if candidate in named or (
            values.dtype.kind in "OU" and pd.Series(values).isin(labels).any()
        ):
            known = read_column(candidate, values[~pd.isna(values)]).coded()[1]
            if set(labels) <= set(known):
                return list(dict.fromkeys(known))
    return labels
