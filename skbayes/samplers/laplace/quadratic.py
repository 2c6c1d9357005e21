"""The Gaussian approximation of a posterior around one point, given the hyperparameters."""

import itertools
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from skbayes.model.data import Model
from skbayes.model.densities import location_log_density, location_precision
from skbayes.samplers.laplace.likelihood import Derivatives
from skbayes.samplers.laplace.subspace import find_frame, is_wide, multiply
from skbayes.support.slices import spans
from skbayes.support.types import Array, Matrix


@dataclass
class Point:
    """Basis coefficients, each grouping's (n_levels, n_effects) effects, and hyperparameters.

    Under a horseshoe, `shrunk_sds` are the sds of the normal priors that stand in for it.
    """

    theta: Array
    effects: list[Array]
    t: Array
    shrunk_sds: Array | None = None


class Quadratic:
    """The normal equations of the pseudo-data, with the group effects eliminated.

    Attributes
    ----------
    within : list of ndarray of shape (n_levels, n_effects, n_effects)
        The information about each level's effects.
    between : dict of CSR array
        The information shared by the effects of two groupings, flattened level by level.
    precisions : list of ndarray of shape (n_effects, n_effects)
        The prior precision of each grouping's effects.
    prior_precision : ndarray of shape (n_coefficients,)
    frame : Frame or None
        For a wide model, the directions of the coefficients that are approximated in full.
    curvature : ndarray
        The marginal precision of the coefficients, or of the amounts of any frame's directions.
    root : ndarray of shape (n_coefficients, n_directions)
        ``root @ root.T`` is their covariance. `framed_root` is the same for those amounts.
    regression : list of ndarray of shape (n_levels, n_effects, n_coefficients)
        How the effects' conditional means move with the coefficients.
    theta_step, effect_steps
        The Newton step to the mean, and `decrement`, twice the rise that it promises.
    """

    def __init__(
        self, model: Model, point: Point, roots: list[Array], derivatives: Derivatives
    ) -> None:
        self.model, self.information = model, derivatives.information
        spec, data = model.spec, model.data
        self.precisions = [inverse.T @ inverse for inverse in map(np.linalg.inv, roots)]
        densities = spec.densities_given(point.t)
        self.prior_precision = location_precision(point.theta, densities)
        gradient = location_log_density(point.theta, densities)[1]
        if spec.shrinkage is not None and point.shrunk_sds is not None:
            shrunk = spec.shrinkage.positions
            self.prior_precision[shrunk] = point.shrunk_sds**-2
            gradient[shrunk] = -point.theta[shrunk] / point.shrunk_sds**2
        for basis, span, score in zip(data.bases, spec.spans, derivatives.scores):
            gradient[span] += basis.transposed_times(score)
        self.frame = frame = None
        if is_wide(model):
            self.frame = frame = find_frame(
                model, self.information, self.prior_precision, point.theta, gradient
            )
            gradient = gradient @ frame.columns
        self.curvature = curvature = self._curvature()

        self.within = [self._within(k) for k in range(len(spec.groups))]
        self.between = {
            (j, k): self._between(j, k)
            for j, k in itertools.combinations(range(len(spec.groups)), 2)
            if (spec.groups[j].predictor, spec.groups[k].predictor) in self.information
        }
        self.between |= {(k, j): matrix.T for (j, k), matrix in self.between.items()}
        self.spans = spans(effects.size for effects in point.effects)
        solved = np.zeros((0, len(gradient) + 1))
        self.decrement = 0.0
        if spec.groups:
            sides = np.vstack([self._sides(k, point, derivatives) for k in range(len(spec.groups))])
            if frame is not None:
                sides = np.column_stack([sides[:, :-1] @ frame.columns, sides[:, -1]])
            solved = self._solve(sides)
            # This form stays positive definite however roughly the system was solved.
            removed = sides.T @ solved + solved.T @ (sides - self._multiply(solved))
            curvature -= removed[:-1, :-1]
            gradient -= removed[:-1, -1]
            self.decrement = removed[-1, -1]
        self.framed_root = root = inverse_root(curvature)
        whitened = root.T @ gradient
        self.root = root if frame is None else frame.columns @ root
        self.theta_step = self.root @ whitened
        self.decrement += whitened @ whitened
        parts = [solved[s].reshape(*b.shape, -1) for s, b in zip(self.spans, point.effects)]
        self.regression = [-part[..., :-1] for part in parts]
        if frame is not None:
            self.regression = [own @ frame.inverse for own in self.regression]
        self.effect_steps = [
            part[..., -1] + own @ self.theta_step for part, own in zip(parts, self.regression)
        ]

    def root_given_effects(self) -> Array:
        """Like `root`, if the effects were known."""
        if not self.within:
            return self.root
        root = inverse_root(self._curvature())
        return root if self.frame is None else self.frame.columns @ root

    def _curvature(self) -> Array:
        """The precision of the coefficients, or of the frame's amounts, given the effects."""
        if self.frame is not None:
            columns = self.frame.columns
            image = multiply(self.model, self.information, columns)
            return columns.T @ (image + self.prior_precision[:, None] * columns)
        curvature, bases, own = (
            np.diag(self.prior_precision),
            self.model.data.bases,
            self.model.spec.spans,
        )
        for (j, k), weights in self.information.items():
            curvature[own[j], own[k]] += bases[j].cross(weights, bases[k])
        return curvature

    def _within(self, k: int) -> Array:
        group, data = self.model.spec.groups[k], self.model.data
        weights = self.information[group.predictor, group.predictor]
        return products_by_level(data.group_columns[k], weights, data.codes[k], group.n_levels)

    def _between(self, j: int, k: int) -> Matrix:
        groups, data = self.model.spec.groups, self.model.data
        left, right = (
            effect_columns(data.group_columns[i], data.codes[i], groups[i].n_levels) for i in (j, k)
        )
        weights = self.information[groups[j].predictor, groups[k].predictor]
        return sparse.csr_array(left.T @ (sparse.diags_array(weights) @ right))

    def _sides(self, k: int, point: Point, derivatives: Derivatives) -> Array:
        """The information that one grouping shares with the coefficients, then its gradient."""
        spec, data = self.model.spec, self.model.data
        group, codes = spec.groups[k], data.codes[k]
        sides = np.zeros((*point.effects[k].shape, len(point.theta) + 1))
        for effect, column in enumerate(data.group_columns[k].T):
            for predictor, (basis, span) in enumerate(zip(data.bases, spec.spans)):
                if (weights := self.information.get((group.predictor, predictor))) is not None:
                    sides[:, effect, span] = basis.sums_by_level(
                        weights * column, codes, len(sides)
                    )
            score = column * derivatives.scores[group.predictor]
            sides[:, effect, -1] = np.bincount(codes, score, len(sides))
        sides[..., -1] -= point.effects[k] @ self.precisions[k]
        return sides.reshape(-1, sides.shape[-1])

    def _by_level(self, matrices: list[Array], values: Array) -> Array:
        parts = [m @ values[s].reshape(*m.shape[:2], -1) for m, s in zip(matrices, self.spans)]
        return np.vstack([part.reshape(-1, values.shape[1]) for part in parts])

    def _multiply(self, values: Array) -> Array:
        product = self._by_level(list(map(np.add, self.within, self.precisions)), values)
        for (j, k), matrix in self.between.items():
            product[self.spans[j]] += matrix @ values[self.spans[k]]
        return product

    def _solve(self, sides: Array) -> Array:
        """Conjugate gradients on all columns at once. One grouping needs only the preconditioner."""
        inverses = [np.linalg.inv(h + p) for h, p in zip(self.within, self.precisions)]
        direction = self._by_level(inverses, sides)
        if not self.between:
            return direction
        solution, residual = np.zeros_like(sides), sides.copy()
        size = first = np.einsum("ij,ij->j", residual, direction) + 1e-300
        for _ in range(300):
            image = self._multiply(direction)
            length = size / (np.einsum("ij,ij->j", direction, image) + 1e-300)
            solution += length * direction
            residual -= length * image
            scaled = self._by_level(inverses, residual)
            previous, size = size, np.einsum("ij,ij->j", residual, scaled) + 1e-300
            if (size <= 1e-10 * first + 1e-290).all():
                break
            direction = scaled + size / previous * direction
        return solution


def products_by_level(columns: Array, weights: Array, codes: Array, n_levels: int) -> Array:
    """The weighted cross-products of `columns` within each level."""
    size = columns.shape[1]
    products = np.empty((n_levels, size, size))
    for i, j in itertools.combinations_with_replacement(range(size), 2):
        terms = weights * columns[:, i] * columns[:, j]
        products[:, i, j] = products[:, j, i] = np.bincount(codes, terms, n_levels)
    return products


def effect_columns(columns: Array, codes: Array, n_levels: int) -> Matrix:
    """The sparse matrix that takes effects, flattened level by level, to the rows."""
    n_rows, size = columns.shape
    places = (size * codes[:, None] + np.arange(size)).ravel()
    starts = np.arange(0, columns.size + 1, size)
    return sparse.csr_array((columns.ravel(), places, starts), (n_rows, n_levels * size))


def inverse_root(curvature: Array) -> Array:
    """A matrix F with ``F @ F.T`` the inverse of `curvature`, whatever the columns' units."""
    scale = 1 / np.sqrt(np.maximum(curvature.diagonal(), 1e-300))
    sizes, directions = np.linalg.eigh(curvature * scale * scale[:, None])
    return (scale[:, None] * directions / np.sqrt(np.maximum(sizes, 1e-15))) @ directions.T
