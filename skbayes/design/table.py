"""The user's X, whatever its container, as named columns."""

import functools
import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import check_array

from skbayes.design.column import Column, read_column
from skbayes.design.dates import zone_of
from skbayes.support.messages import listing, suggestion
from skbayes.support.parallel import kept_warning_filters
from skbayes.support.types import Array, Index, Matrix


@dataclass
class Table:
    """Columns by name. Only those that are asked for are read and checked.

    Attributes
    ----------
    data : DataFrame, ndarray or CSR array of shape (n_rows, n_columns)
    names : tuple of str
        The frame's column names as text, or ``x0, x1, ...``.
    named : bool
        Whether the names are the user's own.
    converted : bool
        Whether `data` was made from another library's frame.
    zones : dict or None
        The time zones in which to read date columns, as `Design.zones` has them.
    """

    data: Any
    names: tuple[str, ...]
    named: bool
    converted: bool = False
    zones: dict[str, str] | None = field(default_factory=dict)
    _columns: dict[str, Column] = field(default_factory=dict)

    @property
    def n_rows(self) -> int:
        """The number of rows."""
        return int(self.data.shape[0])

    @property
    def is_numeric_array(self) -> bool:
        """Whether the data is one array of numbers, so that no column needs a look."""
        return not isinstance(self.data, pd.DataFrame) and self.data.dtype.kind in "fiub"

    @property
    def has_text_names(self) -> bool:
        """Whether every column name is a string, as `feature_names_in_` requires."""
        return self.named and all(isinstance(name, str) for name in self.data.columns.tolist())

    def position(self, name: str) -> int:
        """Return where a column stands, or say what was probably meant."""
        positions = _positions(self.names)
        if name in positions:
            return positions[name]
        hint = suggestion(name, self.names)
        if not self.named:
            hint = (
                " An array's columns are named x0, x1, ...; to keep names through a transformer, "
                'use set_output(transform="pandas") and verbose_feature_names_out=False.'
            )
        elif any(other.endswith(f"__{name}") for other in self.names):
            hint += (
                " A ColumnTransformer keeps the plain names with verbose_feature_names_out=False "
                'and set_output(transform="pandas").'
            )
        elif len(self.names) == 1 and any(mark in self.names[0] for mark in ",;\t|"):
            hint = " The file seems to have been read with the wrong separator: see read_csv's sep."
        elif any(other.startswith("Unnamed: ") for other in self.names[1:]):
            hint += " If the file has lines above its header, see read_csv's skiprows."
        raise ValueError(f"X has no column {name!r}. Its columns are {listing(self.names)}.{hint}")

    def name_of(self, key: Any, argument: str) -> str:
        """Resolve a column given by name or by position."""
        if isinstance(key, str):
            return self.names[self.position(key)]
        if not isinstance(key, int | np.integer) or isinstance(key, bool):
            raise TypeError(
                f"{argument} takes the name or position of a column of X, not {str(key)[:60]!r}. "
                "Put the values themselves in X."
            )
        if self.named and key in self.data.columns:
            return str(key)
        if not -len(self.names) <= key < len(self.names):
            raise ValueError(f"{argument}={key} is out of range: X has {len(self.names)} columns.")
        return self.names[key]

    def values_of(self, key: Any, argument: str) -> Any:
        """Return the column that `key` names or numbers, or `key` itself if it holds values."""
        return self.raw(self.name_of(key, argument)) if np.isscalar(key) else key

    def raw(self, name: str) -> Any:
        """Return a column's values as they are stored, unchecked."""
        position = self.position(name)
        if isinstance(self.data, pd.DataFrame):
            return series_values(self.data[self.data.columns[position]])
        if sparse.issparse(self.data):
            return self.data[:, [position]].toarray()[:, 0]
        return self.data[:, position]

    def column(self, name: str) -> Column:
        """Read and check one column."""
        if name not in self._columns:
            raw = self.raw(name)
            if self.zones is None and self.converted and isinstance(raw.dtype, pd.DatetimeTZDtype):
                raw = raw.tz_convert(None)
            column = read_column(name, raw, with_times=self.zones is not None)
            zone = (self.zones or {}).get(name)
            self._columns[name] = column if zone is None else column.in_zone(zone)
        return self._columns[name]

    def zones_read(self) -> dict[str, str]:
        """The time zone of each date column that has been read."""
        return {name: zone_of(c.times) for name, c in self._columns.items() if c.times is not None}

    def in_zones(self, zones: dict[str, str] | None) -> "Table":
        """The same table, with its dates read in other time zones."""
        if zones == self.zones:
            return self
        read, wanted = self.zones_read(), zones or {}
        same = {
            name: column
            for name, column in self._columns.items()
            if read.get(name) == wanted.get(name) and self.zones is not None
        }
        return replace(self, zones=zones, _columns=same)

    def numeric_block(self, names: tuple[str, ...]) -> Matrix:
        """Return columns of a numeric array together, without a copy where they are all of it."""
        block = self.data
        if names != self.names:
            block = block[:, [self.position(name) for name in names]]
        with np.errstate(all="ignore"):  # A sum is the quickest way to notice NaN or infinity.
            if block.dtype.kind == "f" and not np.isfinite(block.sum()):
                for position in np.flatnonzero(~np.isfinite(block.sum(axis=0))):
                    self.column(names[position])
        return block

    def take(self, rows: Index) -> "Table":
        """Select rows by position."""
        data = self.data.iloc[rows] if isinstance(self.data, pd.DataFrame) else self.data[rows]
        return replace(self, data=data, _columns={})

    def aligned(self, names: tuple[str, ...], named: bool, owner: str) -> "Table":
        """Name the columns as in `fit`: by name where both tables have names, else by position."""
        if self.named and (named or set(self.names) <= set(names)):
            return self
        if len(self.names) != len(names):
            raise ValueError(
                f"X has {len(self.names)} features, but {owner} is expecting {len(names)} "
                "features as input."
            )
        if self.named != named and not all(map(str.isdecimal, names if named else self.names)):
            had, has = ("with", "does not have valid") if named else ("without", "has")
            warnings.warn(
                f"X {has} feature names, but {owner} was fitted {had} feature names. Its columns "
                "are matched by position.",
                stacklevel=2,
            )
        return replace(self, names=names, _columns={})


def read_table(X: Any) -> Table:
    """Wrap a pandas or polars frame, an array, a sparse matrix or a list of rows."""
    if isinstance(X, Table):
        return X
    if not isinstance(X, np.ndarray | pd.DataFrame) and nw.dependencies.is_into_dataframe(X):
        return replace(read_table(_as_pandas(nw.from_native(X, eager_only=True))), converted=True)
    if isinstance(X, pd.DataFrame):
        names = tuple(map(str, X.columns.tolist()))
        if len(_positions(names)) < len(names):
            repeated = [name for name, count in Counter(names).items() if count > 1]
            raise ValueError(f"X has duplicate column names: {listing(repeated)}. Rename them.")
        if not len(X):
            raise ValueError("X has 0 rows, and at least 1 is required.")
        return Table(X, names, named=True)
    if isinstance(X, Mapping) and not sparse.issparse(X):
        raise TypeError("X is a dict, not a table: pass pandas.DataFrame(X).")
    if isinstance(X, np.ma.MaskedArray):
        X = np.ma.filled(X.astype(float if X.dtype.kind in "fiub" else object), np.nan)
    if type(X) is not np.ndarray or X.ndim != 2 or X.dtype.kind not in "fiub" or not X.size:
        if isinstance(X, list | tuple) and np.asarray(X).dtype.kind in "US":
            X = np.array(X, dtype=object)  # Keep numbers beside text from becoming text.
        with kept_warning_filters():
            X = check_array(
                X, accept_sparse="csr", dtype=None, ensure_all_finite=False, input_name="X"
            )
    data = sparse.csr_array(X, dtype=np.float64) if sparse.issparse(X) else X
    return Table(data, _array_names(data.shape[1]), named=False)


def _as_pandas(frame: Any) -> pd.DataFrame:
    """Convert column by column, which needs no Arrow."""
    columns = {series.name: _as_array(series) for series in frame.iter_columns()}
    return pd.DataFrame(columns, copy=False)


def series_values(series: Any) -> Any:
    """The values of a pandas, polars or Arrow column, with any categories and their order."""
    if not isinstance(series, pd.Series | pd.Index):
        return _as_array(nw.from_native(series, series_only=True))
    if getattr(getattr(series.dtype, "pyarrow_dtype", None), "ordered", False):
        return series.array.__arrow_array__().to_pandas().array
    return series.to_numpy() if isinstance(series.dtype, np.dtype) else series.array


def _as_array(series: Any) -> Any:
    """Keep a column's time zone, and the categories of an enum or an ordered Arrow dictionary."""
    dtype = series.dtype
    is_dictionary = dtype == nw.Categorical and series.implementation.is_pyarrow()
    if is_dictionary and series.to_native().type.ordered:
        return series.to_native().to_pandas().array
    if dtype == nw.Struct:
        return np.fromiter(series.to_list(), object, len(series))
    values = series.to_numpy()
    if dtype == nw.Enum:
        return pd.Categorical(values, categories=list(dtype.categories), ordered=True)
    if dtype == nw.Datetime and dtype.time_zone and values.dtype.kind == "M":
        return pd.DatetimeIndex(values, tz="UTC").tz_convert(dtype.time_zone).array
    return values if values.ndim == 1 else np.fromiter(values, object, len(values))


@functools.lru_cache(maxsize=32)
def _array_names(n_columns: int) -> tuple[str, ...]:
    return tuple(f"x{position}" for position in range(n_columns))


@functools.lru_cache(maxsize=32)
def _positions(names: Sequence[str]) -> dict[str, int]:
    return {name: position for position, name in enumerate(names)}


def take_as_given(values: Any, rows: Array) -> Any:
    """Select rows by position from a user's table or column, and keep its type."""
    if isinstance(values, list | tuple):
        return [values[row] for row in rows]
    if hasattr(values, "iloc") or type(values).__module__.startswith("pyarrow"):
        return values.take(rows)
    return (values.tocsr() if sparse.issparse(values) else values)[rows]
