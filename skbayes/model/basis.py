"""A design matrix in the coordinates of the priors, dense or sparse."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from skbayes.support.types import Array, Index, Matrix


@dataclass
class Basis:
    """The matrix ``columns @ transform``.

    Dense columns are stored already transformed. Sparse ones are not, as centring would fill them.
    """

    columns: Matrix
    transform: Matrix | None

    @property
    def width(self) -> int:
        """The number of columns."""
        return int(self.columns.shape[1])

    def times(self, theta: Array, rows: Index | None = None) -> Array:
        """Multiply (some rows of) the matrix by coefficients."""
        columns = self.columns if rows is None else self.columns[rows]
        return columns @ (theta if self.transform is None else self.transform @ theta)

    def times_points(self, theta: Array, rows: Index) -> Array:
        """Like `times`, with a contiguous column of the result for each column of `theta`."""
        if self.transform is not None:
            return np.asfortranarray(self.times(theta, rows))
        return (theta.T @ self.columns[rows].T).T

    def transposed_times(self, values: Matrix) -> Array:
        """Multiply the transposed matrix by a vector or matrix with one row for each row."""
        product = self.columns.T @ values
        product = product if self.transform is None else self.transform.T @ product
        return product.toarray() if sparse.issparse(product) else product

    def cross(self, weights: Array, other: "Basis") -> Array:
        """The weighted cross-products of these columns with those of `other`."""
        product = self.transposed_times(other.columns * weights[:, None])
        return product if other.transform is None else product @ other.transform

    def squares(self, weights: Array) -> Array:
        """The diagonal of the weighted cross-products, at the cost of the non-zeros."""
        if self.transform is None:
            return np.einsum("n,nj,nj->j", weights, self.columns, self.columns)
        # The first column may be the intercept's, whose row of the transform is full.
        first, shift = self.columns[:, [0]].toarray()[:, 0], self.transform[[0]].toarray()[0]
        rest = self.columns[:, 1:] @ self.transform[1:]
        mixed = 2 * (weights * first) @ rest + shift * (weights @ first**2)
        return np.maximum(weights @ rest**2 + shift * mixed, 0.0)

    def sums_by_level(self, weights: Array, codes: Array, n_levels: int) -> Array:
        """The weighted column sums within each level, of shape (n_levels, width)."""
        if self.transform is None:
            sums = [np.bincount(codes, column * weights, n_levels) for column in self.columns.T]
            return np.array(sums).reshape(self.width, n_levels).T
        levels = sparse.csr_array(
            (weights, codes, np.arange(len(codes) + 1)), (len(codes), n_levels)
        )
        return self.transposed_times(levels).T

    def dense(self, rows: Index = slice(None)) -> Array:
        """Some rows of the matrix itself."""
        return (
            self.columns[rows] if self.transform is None else self.times(np.eye(self.width), rows)
        )
