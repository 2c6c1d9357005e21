"""How many rows share a column's commonest value, in a form that batches can be merged in."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from skbayes.support.slices import blocks
from skbayes.support.types import Array, Matrix


@dataclass
class Ties:
    """The `values` are each column's least, its greatest and zero, as (3, n_columns).

    `shares` are the parts of the total weight that lie on them.
    """

    values: Array
    shares: Array

    def merged(self, other: "Ties", share: float) -> "Ties":
        """Those of both sets of rows, of which the `other` has this `share` of the weight."""
        values = np.minimum(self.values, other.values)
        values[1] = np.maximum(self.values[1], other.values[1])
        mine, theirs = (each.shares * (each.values == values) for each in (self, other))
        return Ties(values, mine + share * (theirs - mine))

    def majority(self) -> tuple[Array, Array]:
        """The value that over half the weight lies on, and its share; or else 0 and its share."""
        which = np.where(self.shares.max(axis=0) > 0.5, self.shares.argmax(axis=0), 2)
        columns = np.arange(len(which))
        return self.values[which, columns], self.shares[which, columns]


def count_ties(X: Matrix, weights: Array | None) -> Ties:
    """Count them, alike for dense and sparse rows."""
    n_rows, width = X.shape
    weights = np.ones(n_rows) if weights is None else weights
    if sparse.issparse(X):
        values = np.array([X.min(0).toarray().ravel(), X.max(0).toarray().ravel(), np.zeros(width)])
        entries = sparse.coo_array(X)
        own = weights[entries.row] / weights.sum() * (entries.data != 0)
        on = [
            np.bincount(entries.col, own * (entries.data == v[entries.col]), width) for v in values
        ]
        return Ties(values, np.where(values == 0, 1 - np.bincount(entries.col, own, width), on))

    found, total = None, 0.0
    for rows in blocks(n_rows, 64 + 2**15 / (width + 1)):
        columns, own = np.ascontiguousarray(X[rows].T), weights[rows]
        values = np.array([columns.min(axis=1), columns.max(axis=1), np.zeros(width)])
        ties, total = (
            Ties(values, np.einsum("vjn,n->vj", columns == values[..., None], own / own.sum())),
            total + own.sum(),
        )
        found = found.merged(ties, own.sum() / total) if found else ties
    assert found is not None
    return found
