"""The model and rows that a plot is about, under the user's names."""

import functools
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from scipy import sparse

from skbayes.design.column import read_column
from skbayes.design.table import read_table
from skbayes.design.target import as_vector
from skbayes.posterior.predictive import Predictive
from skbayes.support.types import Array
from skbayes.wrappers import unwrap

_LOOKS = {0: ("o", "Observed"), 1: ("^", "At least this"), -1: ("v", "At most this")}


class Subject:
    """X is the user's own table, before any pipeline step."""

    def __init__(self, model: Any, X: Any, y: Any = None) -> None:
        self.model, self.X, self.y = unwrap(model), X, y
        self.table, self.posterior = read_table(X), self.model.estimator._posterior
        self.stage = "Prior" if self.posterior.prior_only else "Posterior"
        named = getattr(y, "name", None)
        self.y_name = (
            str(self.posterior.design.response or "y") if named in (None, "") else str(named)
        )

    @functools.cached_property
    def predictive(self) -> Predictive:
        """The predictive distribution of the rows."""
        return self.predictive_of(self.X)

    def predictive_of(self, X: Any, group_effects: Any = True) -> Predictive:
        """That of any rows, with ordinal classes in the order of their ranks."""
        return self.model.predictive(X, group_effects).replace(classes=self.posterior.classes)

    def observed(self, needed: bool = False) -> Any:
        """The outcomes as floats, or None if they are neither given nor in X, nor `needed`."""
        in_table = self.posterior.design.response in self.predictive.table.names
        if self.y is None and not needed and not in_table:
            return None
        return self.predictive.outcomes(self.y, check=False)

    def kinds_of_rows(self) -> list[tuple[Array, str, str]]:
        """The rows whose outcomes are exact and censored, each with a marker and a name."""
        sides = self.predictive.sides(needed=False)
        sides = np.zeros(self.table.n_rows) if sides is None else sides
        return [(sides == side, *look) for side, look in _LOOKS.items() if side in sides]

    @property
    def mean_name(self) -> str:
        """What the expected value is called."""
        classes = self.posterior.classes
        if classes is None:
            return f"Expected {self.y_name}"
        return (
            f"P({self.y_name} = {classes[1]})"
            if not self.posterior.spec.family.has_classes
            else f"Probability of {self.y_name}"
        )

    def column(self, key: Any, argument: str) -> tuple[str, Any]:
        """Return the name and values of a column of X, or of values given directly."""
        if np.ndim(key):
            name = str(getattr(key, "name", None) or argument)
            return name, as_vector(argument, key, self.table.n_rows)
        name = self.table.name_of(key, argument)
        return name, self.table.raw(name)

    def levels(self, key: Any, argument: str = "by") -> tuple[str | None, Array, list[Any]]:
        """Return a column's name, each row's level, and the levels; one level if `key` is None."""
        if key is None:
            return None, np.zeros(self.table.n_rows, dtype=int), [None]
        name, values = self.column(key, argument)
        read_column(name, values)
        codes, levels = pd.factorize(values, sort=True)
        return name, codes, list(levels)

    def with_rows(self, columns: dict[str, Any], n_rows: int) -> Any:
        """Build a table like X from values for each of its columns."""
        data = self.table.data
        if not isinstance(data, pd.DataFrame):
            array = np.empty(
                (n_rows, data.shape[1]), object if data.dtype.kind not in "fiub" else float
            )
            for position, name in enumerate(self.table.names):
                array[:, position] = columns[name]
            return sparse.csr_array(array) if sparse.issparse(data) else array
        frame = pd.DataFrame(
            {key: columns[name] for key, name in zip(data.columns, self.table.names)}
        )
        if isinstance(self.X, pd.DataFrame):
            return frame
        backend = nw.get_native_namespace(self.X)
        return nw.from_dict(
            {name: frame[name].tolist() for name in frame}, backend=backend
        ).to_native()


def is_number(values: Any) -> bool:
    """Whether a column holds quantities, not labels."""
    if values.dtype == object:
        return pd.api.types.infer_dtype(values) in ("floating", "integer", "mixed-integer-float")
    return values.dtype.kind in "fiu"
