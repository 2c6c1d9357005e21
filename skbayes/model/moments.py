"""Weighted means and centred cross-products: all that a linear model needs of its rows."""

import functools
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from skbayes.model.ties import Ties
from skbayes.support.parallel import map_threads
from skbayes.support.slices import blocks
from skbayes.support.types import Array, Matrix

_BLOCK_VALUES = 2**18
_MAX_PARTS, _MAX_PART_WIDTH = 16, 300  # Wider products are left to the threads of BLAS.
# Directions weaker than this, relative to unit columns, are measured again from the rows.
_WEAK = 1e-6
EPS = float(np.finfo(np.float64).eps)


@dataclass
class SparseRoot:
    """The matrix ``rows - outer(ones, gap)``, which centring would fill.

    If some columns are indicators of `levels` that no row shares, the first of the `rows` is for
    the rows that have none of them, the next are one for each, and the last are within levels.
    """

    rows: Matrix
    ones: Array
    gap: Array
    levels: slice | None = None

    def __mul__(self, factor: float) -> "SparseRoot":
        return replace(self, rows=self.rows * factor, ones=self.ones * factor)

    def dense(self) -> Array:
        """A matrix with the same cross-products, and about no more rows than columns."""
        if self.levels or len(self.ones) <= len(self.gap):
            return _ShiftedRows.centred(self.rows, self.ones, self.gap)
        products = (self.rows.T @ self.rows).toarray()
        products -= self.ones @ self.ones * np.outer(self.gap, self.gap)
        parts = [(self.rows[p], self.ones[p]) for p in blocks(len(self.ones), _BLOCK_VALUES // 8)]
        return _root_of_products(products, parts, self.gap)


@dataclass
class Moments:
    """Statistics of the columns of ``[X, y]``.

    Attributes
    ----------
    total : float
        The sum of the weights.
    mean : ndarray of shape (n_columns + 1,)
    root : ndarray of shape (rank, n_columns + 1), or SparseRoot
        ``root.T @ root`` is the centred cross-product matrix. Keeping the root keeps the accuracy
        of a QR decomposition.
    weight_norm : float or None
        The root of the sum of the squared weights. This and the two flags are filled in only for
        moments that later batches may join.
    whole_weights, whole_outcomes : bool
        Whether every weight, and every outcome, was a whole number.
    ties : Ties or None
        Those of X, if a ridge needs them.
    """

    total: float
    mean: Array
    root: Array | SparseRoot
    weight_norm: float | None = None
    whole_weights: bool = True
    whole_outcomes: bool = False
    ties: Ties | None = None

    @functools.cached_property
    def dense_root(self) -> Array:
        """`root` as an array, which for a wide model is costly."""
        root = self.root
        return root.dense() * (self.squares > 0) if isinstance(root, SparseRoot) else root

    @functools.cached_property
    def squares(self) -> Array:
        """The centred sum of squares of each column."""
        if not isinstance(root := self.root, SparseRoot):
            return np.einsum("ij,ij->j", root, root)
        about_shift = (root.rows**2).sum(axis=0)
        found = about_shift - self.total * root.gap**2
        return found * (found > 1e-12 * about_shift + self.total * (4 * EPS * self.mean) ** 2)

    @functools.cached_property
    def sds(self) -> Array:
        """The sample sd of each column."""
        return np.sqrt(self.squares / self._divisor)

    @property
    def _divisor(self) -> float:
        return max(self.total - 1, self.total / 2)

    def products_with_outcome(self) -> Array:
        """The centred cross-product of each column with the last."""
        if not isinstance(root := self.root, SparseRoot):
            return root[:, -1] @ root
        last = root.rows[:, [-1]].toarray()[:, 0] - root.ones * root.gap[-1]
        return (last @ root.rows) * (self.squares > 0)

    def mixed(self, mix: Matrix) -> "Moments":
        """The moments of ``X @ mix``. Where levels are empty, a column can cancel to a constant."""
        mix = sparse.block_diag([mix, sparse.eye_array(1)], format="csr")
        if isinstance(root := self.root, SparseRoot):
            mixed = SparseRoot(root.rows @ mix, root.ones, root.gap @ mix)
            return Moments(self.total, self.mean @ mix, mixed)
        columns = root @ mix
        columns *= self.spread(columns) > 1e-11 * self.sds @ abs(mix)
        return Moments(self.total, self.mean @ mix, columns)

    def spread(self, columns: Array) -> Array:
        """The sample sd of each of `columns`, which are combinations of those of `root`."""
        squares = np.einsum("ij,ij->j", columns, columns)
        return np.sqrt(squares / self._divisor)

    def outcome_summary(self) -> tuple[float, float]:
        """The mean and sd of the last column."""
        return float(self.mean[-1]), float(self.sds[-1])

    def uncentred_root(self) -> Array:
        """A root of the cross-products about zero."""
        return np.vstack([np.sqrt(self.total) * self.mean, self.dense_root])

    def merged(self, other: "Moments") -> "Moments":
        """The statistics of both sets of rows together."""
        total, gap = self.total + other.total, other.mean - self.mean
        between = np.sqrt(self.total * (other.total / total)) * gap
        root = np.linalg.qr(np.vstack([self.dense_root, other.dense_root, between]), mode="r")
        first, second = self.weight_norm, other.weight_norm
        return Moments(
            total,
            self.mean + gap * (other.total / total),
            root,
            None if first is None or second is None else math.hypot(first, second),
            self.whole_weights and other.whole_weights,
            self.whole_outcomes and other.whole_outcomes,
            self.ties and other.ties and self.ties.merged(other.ties, other.total / total),
        )

    def reweighted(self, factor: float) -> "Moments":
        """The sums with every weight multiplied by `factor`."""
        return Moments(
            self.total * factor, self.mean, self.root * math.sqrt(factor), ties=self.ties
        )


def compute_moments(X: Matrix, y: Array, weights: Array | None, n_jobs: int | None = 1) -> Moments:
    """Reduce the rows, in blocks.

    Cross-products are fast but square the condition number. So the few directions in which the
    columns nearly cancel (collinearity, an almost perfect fit) get a second pass, with QR.
    """
    rows = _ShiftedRows(X, y, weights)
    n_rows, width = len(y), X.shape[1] + 1
    wide = n_rows <= width

    def reduce(part: slice) -> tuple[Array, Array]:
        sums, products = np.zeros(width), np.zeros((width, width))
        for block, root_weights in rows.blocks(part):
            sums += root_weights @ block
            if not wide:
                product = block.T @ block
                products += product.toarray() if sparse.issparse(product) else product
        return sums, products

    # The parts depend only on the shape, so the rounding does not depend on the threads.
    n_parts = min(n_rows * width // _BLOCK_VALUES, _MAX_PARTS) if width <= _MAX_PART_WIDTH else 1
    with np.errstate(over="ignore", invalid="ignore"):
        parts = map_threads(reduce, blocks(n_rows, -(-n_rows // max(n_parts, 1))), n_jobs)
        sums, products = (functools.reduce(np.add, terms) for terms in zip(*parts))
    total = float(n_rows if weights is None else weights.sum())
    gap = sums / total
    check_squares(gap, products)
    if wide:
        root = np.linalg.qr(np.vstack([rows.centred(*part, gap) for part in rows]), mode="r")
    else:
        root = _root_of_products(products - total * np.outer(gap, gap), rows, gap)
    mean = rows.shift + gap
    noise = np.sqrt(total) * 4 * EPS * np.abs(mean)
    root[:, np.sqrt(np.einsum("ij,ij->j", root, root)) <= noise] = 0.0
    return Moments(total, mean, root)


def shifted(X: Matrix, shift: Array) -> Matrix:
    """``X - shift`` as a sparse matrix."""
    if not sparse.issparse(X):
        return sparse.csr_array(X - shift)
    return X - sparse.csr_array(np.ones((X.shape[0], 1))) @ sparse.csr_array(shift[None])


def check_squares(*sums: Array) -> None:
    """Raise if sums over the rows have overflowed."""
    if not all(np.isfinite(values).all() for values in sums):
        raise ValueError("X or y has values too large to square. Divide them by a power of ten.")


def _root_of_products(products: Array, rows: Iterable[tuple[Matrix, Array]], gap: Array) -> Array:
    norms = np.sqrt(np.maximum(products.diagonal(), 0.0))
    varies = norms > 0
    inverse = np.divide(1.0, norms, out=np.zeros_like(norms), where=varies)
    # A constant column gets a unit diagonal, which spares it the second pass, and a norm of 0.
    values, vectors = np.linalg.eigh(products * inverse * inverse[:, None] + np.diag(~varies))
    n_weak = int(np.searchsorted(values, _WEAK))
    sizes = np.sqrt(values[n_weak:, None])
    root = sizes * vectors[:, n_weak:].T
    if n_weak:
        weak, strong = vectors[:, :n_weak], vectors[:, n_weak:]
        directions = inverse[:, None] * weak
        triangle, overlap = np.zeros((0, n_weak)), np.zeros_like(weak)
        for block, root_weights in rows:
            part = block @ directions - np.outer(root_weights, gap @ directions)
            overlap += block.T @ part - np.outer(gap, root_weights @ part)
            triangle = np.linalg.qr(np.vstack([triangle, part]), mode="r")
        coupling = strong.T @ (inverse[:, None] * overlap) / sizes
        root = np.vstack([root + coupling @ weak.T, triangle @ weak.T])
    return root * norms


class _ShiftedRows:
    """Blocks of ``sqrt(weights) * ([X, y] - shift)``, with the shift close to the mean."""

    def __init__(self, X: Matrix, y: Array, weights: Array | None) -> None:
        self.X, self.y, self.weights = X, y, weights
        sample = slice(None, None, 1 if weights is not None else max(1, len(y) // 256))
        share = np.ones(len(y[sample])) if weights is None else weights
        share = share / share.sum()
        self.shift = np.append(share @ X[sample], share @ y[sample])
        if sparse.issparse(X):
            # A column that is mostly zeros has a mean below its sd, so nothing cancels.
            self.shift[:-1] *= share @ (X[sample] != 0) > 0.5

    def __iter__(self) -> Iterator[tuple[Matrix, Array]]:
        return self.blocks(slice(0, len(self.y)))

    def blocks(self, part: slice) -> Iterator[tuple[Matrix, Array]]:
        """Yield each block of a run of rows, with the square roots of its weights."""
        width = len(self.shift)
        is_sparse = sparse.issparse(self.X)
        size = _BLOCK_VALUES // 8 if is_sparse else max(_BLOCK_VALUES // width, 4 * width)
        for start in range(part.start, part.stop, size):
            rows = slice(start, min(start + size, part.stop))
            y = self.y[rows]
            root_weights = np.ones(len(y)) if self.weights is None else np.sqrt(self.weights[rows])
            if is_sparse:
                block = sparse.hstack([self.X[rows], sparse.csr_array(y[:, None])], "csr")
                yield sparse.diags_array(root_weights) @ shifted(block, self.shift), root_weights
                continue
            by_row = self.X.flags.c_contiguous and width > 16
            block = np.empty((len(y), width), order="C" if by_row else "F")
            np.subtract(self.X[rows], self.shift[:-1], out=block[:, :-1])
            np.subtract(y, self.shift[-1], out=block[:, -1])
            if self.weights is not None:
                block *= root_weights[:, None]
            yield block, root_weights

    @staticmethod
    def centred(block: Matrix, root_weights: Array, gap: Array) -> Array:
        """Move a block from the shift to the mean."""
        return np.asarray(block - np.outer(root_weights, gap))
