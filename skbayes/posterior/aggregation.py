"""Running weighted sums over rows, by label, for each draw."""

from typing import Any

import numpy as np
import pandas as pd

from skbayes.design.column import read_column
from skbayes.design.table import read_table
from skbayes.design.target import as_vector, check_row_order, read_weights
from skbayes.support.limits import check_size
from skbayes.support.messages import check_choice, listing
from skbayes.support.types import Array


class Aggregation:
    """The totals behind `Predictive.aggregate`. `by` and `weights` may name columns of `X`."""

    def __init__(
        self,
        X: Any,
        n_rows: int,
        by: Any,
        weights: Any,
        stat: str,
        n_draws: int,
        classes: Array | None,
    ) -> None:
        check_choice("stat", stat, ("mean", "sum"))
        check_row_order(X, by=by, weights=weights)
        name = by if np.isscalar(by) else getattr(by, "name", None)
        table = read_table(X)
        by, weights = table.values_of(by, "by"), table.values_of(weights, "weights")
        by = np.full(n_rows, stat) if by is None else as_vector("by", by, n_rows)
        read_column("by", by)
        self.codes, labels = pd.factorize(by, sort=True)
        self.labels = pd.Index(np.asarray(labels), name=name)
        given = read_weights(weights, n_rows, "weights")
        self.weights = np.ones(n_rows) if given is None else given
        if stat == "mean":
            sums = np.bincount(self.codes, self.weights)
            if not sums.all():
                raise ValueError(f"The weights of {listing(self.labels[sums == 0])} are all zero.")
            self.weights = self.weights / sums[self.codes]
        if classes is not None:
            self.labels = pd.MultiIndex.from_product([self.labels, classes], names=[name, "class"])
        check_size(
            len(self.labels) * n_draws, f"Draws for {len(labels):,} labels", "Use fewer labels."
        )
        self.totals = np.zeros((len(labels), len(self.labels) // len(labels) * n_draws))

    def add(self, rows: Array, values: Array) -> None:
        """Add a block of rows, whose values have the draws on the last axis."""
        kept = self.weights[rows] > 0
        codes, weights = self.codes[rows[kept]], self.weights[rows[kept]]
        values = values.reshape(len(rows), -1)[kept]
        for code in np.unique(codes):
            self.totals[code] += weights[codes == code] @ values[codes == code]

    def frame(self) -> pd.DataFrame:
        """The totals, with a row for each draw."""
        totals = self.totals.reshape(len(self.labels), -1).T
        return pd.DataFrame(totals, columns=self.labels).rename_axis("draw")
