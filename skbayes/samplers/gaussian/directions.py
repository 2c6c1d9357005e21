"""Normal coefficients given their scales: along orthogonal directions, or as a dense block."""

import functools
from dataclasses import dataclass

import numpy as np

from skbayes.support.limits import check_size
from skbayes.support.slices import blocks
from skbayes.support.types import Array, Index

_BLOCK_VALUES = 2**18


@dataclass
class Directions:
    """Orthogonal directions of the data, which inform the coefficients at `positions`.

    Attributes
    ----------
    sizes : ndarray of shape (rank,)
        The singular values.
    rows : ndarray of shape (rank, n_dense + 1)
        The dense block's columns, and y, along each direction.
    right : ndarray of shape (rank, n_positions), or None
        The right singular vectors. None if each direction has its own coefficient, or if there is
        one more, for a reference level from which the others are measured.
    """

    positions: Array
    sizes: Array
    rows: Array
    is_learnt: bool
    right: Array | None = None

    @functools.cached_property
    def _products(self) -> Array:
        rank, width = self.rows.shape
        check_size(rank * width**2, "This mixture of priors", "Give more coefficients the ridge.")
        return (self.rows[:, :, None] * self.rows[:, None]).reshape(rank, width**2)

    def integrate(self, log_ratio: Array) -> tuple[Array, Array, Array]:
        """Integrate the coefficients out, given the log of their scale over sigma.

        Returns the log determinant, the degrees of freedom used, and the cross-products left.
        """
        nodes, parts = log_ratio.ravel(), []
        which: Index = slice(None)
        if nodes.size * self.rows.size > _BLOCK_VALUES / 16:  # A grid repeats its nodes.
            nodes, which = np.unique(nodes, return_inverse=True)
        for part in blocks(len(nodes), _BLOCK_VALUES / (len(self.sizes) + 1)):
            left = 1 / (1 + np.exp(2 * nodes[part]) * self.sizes[:, None] ** 2)
            sums = -np.log(left).sum(axis=0), len(self.sizes) - left.sum(axis=0)
            parts.append(np.column_stack([*sums, left.T @ self._products]))
        found = np.concatenate(parts)[which].reshape(*log_ratio.shape, -1)
        return found[..., 0], found[..., 1], found[..., 2:]

    def draw(self, rng: np.random.Generator, sigma: Array, scale: Array, dense: Array) -> Array:
        """Draw the coefficients, given the scales and the dense block."""
        right, sizes = self.right, self.sizes[:, None]
        noise = rng.standard_normal((len(sizes) if right is None else right.shape[1], len(sigma)))
        # The symmetric root of the covariance does not depend on how the SVD spans a null space.
        before = noise if right is None else right @ noise
        spread = sizes**2 + (sigma / scale) ** 2
        np.sqrt(spread, out=spread)
        after = before * sigma
        residual = self.rows[:, -1:] - self.rows[:, :-1] @ dense if len(dense) else self.rows
        after += sizes * residual / spread
        after /= spread
        if right is None:
            return after if len(after) == len(self.positions) else after[1:] - after[0]
        if len(right) == len(noise):
            return right.T @ after
        after -= before * scale
        noise *= scale
        noise += right.T @ after
        return noise


def draw_given_factor(lower: Array, noise: Array) -> None:
    """Turn standard normal `noise`, as (width, n_points), into draws of a dense block.

    `lower` holds each point's Cholesky factor of the block's cross-products, with y last.
    """
    lower = lower.transpose(1, 2, 0)
    noise += lower[-1, :-1]
    for k in reversed(range(len(noise))):
        noise[k] -= np.einsum("js,js->s", lower[k + 1 : -1, k], noise[k + 1 :])
        noise[k] /= lower[k, k]
