"""Gaussian pseudo-data for the coefficients that share a learnt scale.

In the eigenvectors of their information, such coefficients are independent whatever the scale. So
their mean and sd are known for every scale, and standardising by those leaves no funnel: neither for
a straight line, whose wiggles follow their prior, nor for a curve that the data determine.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from skbayes.model.densities import PositivePrior, positive_log_density
from skbayes.samplers.laplace.quadratic import Point, Quadratic, inverse_root
from skbayes.support.types import Array, Numeric

_SHIFTS = np.arange(-12.0, 8.0, 0.04)  # Of a log scale. Any higher, and rounding is information.


@dataclass
class Block:
    """The pseudo-data of one learnt scale's coefficients, in its units.

    Attributes
    ----------
    directions : ndarray of shape (rank, width)
        Orthonormal. Only a wide block has fewer than its width.
    information, scores : ndarray of shape (rank,)
        Along each direction: the information, and that times the pseudo-observation.
    diagonal : ndarray of shape (width,)
        The information about each coefficient that the directions leave.
    coupling : ndarray of shape (n_earlier, rank)
        How the scores follow the coefficients that are conditioned on.
    """

    directions: Array
    information: Array
    scores: Array
    diagonal: Array
    coupling: Array

    def variances(self, log_scale: Array, precision: Numeric = 1.0) -> Array:
        """Those along each direction for each scale, with the pseudo-data `precision` times as strong."""
        return 1 / (self.information[:, None] * precision + np.exp(-2 * log_scale))

    def scan(self, log_scale: float, prior: PositivePrior) -> tuple[Array, Array]:
        """A grid of log scales about this one, and their posterior probabilities."""
        grid = log_scale + _SHIFTS
        variances = self.variances(grid)
        values = 0.5 * (self.scores**2 @ variances + np.log(variances).sum(axis=0))
        values += positive_log_density(grid, prior.constants())[0] - len(variances) * grid
        if self.diagonal.any():
            typical = np.quantile(self.diagonal, np.linspace(0.005, 0.995, 100))
            share = (len(self.diagonal) - len(variances)) / len(typical)
            values -= 0.5 * share * np.log1p(np.outer(typical, np.exp(2 * grid))).sum(axis=0)
        if not np.isfinite(values).all():
            raise np.linalg.LinAlgError("The pseudo-data have left the range of floats.")
        return grid, special.softmax(values)


class Blocks:
    """Finds the pseudo-data in the approximation at a point."""

    def __init__(self, point: Point, quadratic: Quadratic) -> None:
        self.quadratic, self.frame, self.spec = quadratic, quadratic.frame, quadratic.model.spec
        self.precisions = np.exp(-2 * point.t[self.spec.hyper.learnt])
        self.mean = point.theta + quadratic.theta_step
        self.columns = self.frame.blocks if self.frame else [t.positions for t in self.spec.learnt]

    def places(self, positions: Array) -> Array:
        """Where some coefficients outside wide blocks stand in the curvature."""
        return positions if self.frame is None else self.frame.places[positions]

    def _reading(self, k: int) -> Array:
        """The matrix that takes a block's coefficients to the amounts of its columns."""
        term = self.spec.learnt[k]
        if len(self.columns[k]) == len(term.units):
            return np.eye(len(term.units))
        assert self.frame is not None
        return self.frame.inverse[np.ix_(self.columns[k], term.positions)]

    def _block(self, k: int, covariance: Array, regression: Array) -> Block:
        """From the covariance of a block's amounts, and their regression on earlier coefficients."""
        term, reading = self.spec.learnt[k], self._reading(k)
        is_whole = len(reading) == len(term.units)
        units = term.units if is_whole else np.ones(len(reading))
        variances, vectors = np.linalg.eigh(covariance / np.outer(units, units))
        # Rounding may choose their signs, and would then change the draws that a seed gives.
        vectors *= np.copysign(1.0, np.sqrt(np.arange(1, len(vectors) + 1)) @ vectors)
        precision = 1 / np.maximum(variances, 1e-15 * variances[-1])
        precision = np.maximum(precision, self.precisions[k])
        information, diagonal = precision - self.precisions[k], np.zeros(len(term.units))
        directions = vectors.T if is_whole else vectors.T @ reading * term.units
        if not is_whole:
            assert self.frame is not None
            diagonal = self.frame.diagonal[term.positions] * term.units**2
            diagonal = np.maximum(diagonal - information @ directions**2, 0.0)
        scores = precision * (directions @ (self.mean[term.positions] / term.units))
        coupling = regression.T / units @ vectors * precision
        return Block(np.ascontiguousarray(directions), information, scores, diagonal, coupling)

    def marginal(self, k: int) -> Block:
        """One block, with all else integrated out."""
        root = self.quadratic.framed_root[self.columns[k]]
        return self._block(k, root @ root.T, root[:, :0])

    def in_sequence(self, first: Array) -> list[Block]:
        """Each block given the coefficients at `first` and the blocks before it."""
        columns = [self.places(first), *self.columns]
        # In a triangular root, each diagonal block is a root of a conditional covariance.
        lower = np.linalg.qr(self.quadratic.framed_root[np.concatenate(columns)].T, mode="r").T
        inverse, start, found = np.linalg.inv(lower), len(first), []
        for k, own in enumerate(self.columns):
            span = slice(start, start := start + len(own))
            regression = -lower[span, span] @ inverse[span, : span.start]
            root = lower[span, span]
            found.append(
                self._block(k, root @ root.T, self._on_coefficients(regression, len(first), k))
            )
        return found

    def _on_coefficients(self, regression: Array, n_first: int, n_blocks: int) -> Array:
        """Turn a regression on amounts into one on the coefficients themselves."""
        if self.frame is None:
            return regression
        parts = np.split(
            regression, np.cumsum([n_first, *map(len, self.columns[:n_blocks])]), axis=1
        )
        return np.hstack([parts[0], *(parts[k + 1] @ self._reading(k) for k in range(n_blocks))])

    def free(self, positions: Array, first: Array) -> tuple[Array, Array]:
        """A covariance root of the other coefficients given `first` and the blocks, and their regression."""
        own, given = self.places(positions), np.concatenate([self.places(first), *self.columns])
        root = inverse_root(self.quadratic.curvature[np.ix_(own, own)])
        regression = -root @ (root.T @ self.quadratic.curvature[np.ix_(own, given)])
        return root, self._on_coefficients(regression, len(first), len(self.columns))
