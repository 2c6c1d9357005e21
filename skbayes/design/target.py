"""The user's y and sample weights, as float arrays."""

import itertools
import warnings
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from sklearn.exceptions import DataConversionWarning

from skbayes.design.column import read_column
from skbayes.design.table import Table, read_table, series_values
from skbayes.support.messages import listing
from skbayes.support.types import Array


def as_vector(name: str, values: Any, n_rows: int) -> Any:
    """Return one value a row, by position, as a NumPy or pandas array."""
    if isinstance(values, pd.Index) or nw.dependencies.is_into_series(values):
        values = series_values(values)
    elif isinstance(values, np.ma.MaskedArray):
        values = np.ma.filled(values.astype(object), np.nan)
    elif not isinstance(values, pd.api.extensions.ExtensionArray):
        array = np.asarray(values)
        # NumPy would write a NaN among text as the word "nan".
        values = (
            np.array(values, object)
            if array.dtype.kind == "U" and isinstance(values, list)
            else array
        )
    if values.shape[1:] == (1,) and name == "y":
        warnings.warn(
            "A column-vector y was passed when a 1d array was expected. Please change the shape of "
            "y to (n_samples,), for example using ravel().",
            DataConversionWarning,
            stacklevel=2,
        )
        values = values[:, 0]
    if values.ndim != 1:
        raise ValueError(
            f"{name} should be a 1d array with one value a row, not of shape {values.shape}."
        )
    if len(values) != n_rows:
        raise ValueError(
            f"Found inconsistent numbers of samples: X has {n_rows:,} rows and {name} has {len(values):,}."
        )
    return values


def check_row_order(X: Any, **others: Any) -> None:
    """Raise if pandas objects, which are matched by position, have one index in different orders."""
    given = {"X": X, **others}
    indexes = {k: v.index for k, v in given.items() if isinstance(v, pd.Series | pd.DataFrame)}
    for (first, index), (name, other) in itertools.combinations(indexes.items(), 2):
        if len(index) != len(other) or index.nlevels != other.nlevels or index.equals(other):
            continue
        if index.is_unique and other.is_unique:
            places = index.get_indexer(other)
            moved = np.flatnonzero(places != np.arange(len(places)))
            if moved.size and (places >= 0).all():
                row = moved[0]
                raise ValueError(
                    f"{first} and {name} have the same index labels in different orders: at "
                    f"position {row}, {listing(index[[row]])} and {listing(other[[row]])}. To "
                    f"match rows by label, pass {name}.loc[{first}.index]; to match them by "
                    f"position, pass {name}.to_numpy()."
                )


def read_target(y: Any, table: Table, response: str | None, owner: str) -> Any:
    """Return y unchecked, from the formula's left side if it is not given."""
    if y is not None:
        return as_vector("y", y, table.n_rows)
    if response is None:
        raise ValueError(
            f"{owner} requires y to be passed, but the target y is None. Pass y, or name its "
            "column in the formula, as in 'y ~ x'."
        )
    return table.raw(response)


def read_response(X: Any, table: Table, response: str | None) -> Any:
    """Return the formula's left side, from the user's X or from the `table` that a pipeline made of it."""
    sources = [
        each
        for each in ([table] if X is table else [read_table(X), table])
        if response in each.names
    ]
    found = [read_target(None, each, response, "Scoring") for each in sources or [table]]
    if len(found) == 2 and not np.array_equal(
        *(np.asarray(values)[~pd.isna(values)] for values in found)
    ):
        raise ValueError(
            f"A pipeline step changes the response column {response!r}, so it is unclear which "
            "values to score. Pass y, and keep that column out of the step."
        )
    return found[0]


def read_numbers(name: str, values: Any) -> Array:
    """Check and convert the result of `as_vector`."""
    column = read_column(name, values)
    if column.kind != "numbers":
        labels = column.labels or []
        if values.dtype.kind == "m":
            raise ValueError(f"{name} holds durations: give it a unit, as with {name}.dt.days.")
        words = [label for label in labels if pd.isna(pd.to_numeric(label, errors="coerce"))]
        raise ValueError(
            f"{name} must hold numbers, but holds {column.kind} such as {listing(words or labels, 3)}. "
            "Convert it with pandas.to_numeric, or read the file with read_csv's decimal, thousands "
            "or na_values. For classes, use BayesianLogisticRegression."
        )
    return column.numbers()


def is_whole(values: Array) -> bool:
    """Whether every value is a whole number. The first few usually show that they are not."""
    return all(np.array_equal(part, np.rint(part)) for part in (values[:16], values))


def read_weights(sample_weight: Any, n_rows: int, name: str = "sample_weight") -> Array | None:
    """Check weights of any kind."""
    if sample_weight is None:
        return None
    if np.isscalar(sample_weight):
        sample_weight = np.full(n_rows, sample_weight)
    weights = read_numbers(name, as_vector(name, sample_weight, n_rows))
    if (weights < 0).any():
        raise ValueError(
            f"Negative values in {name}, such as {weights.min():g}: a weight says how much its "
            "row counts, so it must be at least 0."
        )
    if not weights.any():
        raise ValueError(f"Every weight in {name} is zero, which leaves no rows.")
    return weights
