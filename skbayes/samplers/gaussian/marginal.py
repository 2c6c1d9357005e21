"""A Gaussian model with groups, with its coefficients and effects integrated out or drawn exactly.

The largest grouping is eliminated level by level; the coefficients and the other groupings' effects
form one small dense block.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from skbayes.model.data import Model
from skbayes.samplers.gaussian.directions import draw_given_factor
from skbayes.samplers.gaussian.level_statistics import LevelStatistics
from skbayes.samplers.modes.starts import starting_point
from skbayes.samplers.planes import invert_cholesky
from skbayes.samplers.request import Part, Request
from skbayes.support.parallel import map_threads
from skbayes.support.slices import blocks
from skbayes.support.types import Array

_BLOCK_VALUES = 2**17
_MAX_HYPERPARAMETERS, _MAX_THIN = 12, 128
# Beyond this distance from the start, a log scale has no mass and the algebra overflows.
_REACH = 35.0


class Marginal:
    """In the arrays here, small matrices take the leading axes and the points take the last."""

    def __init__(self, model: Model, levels: LevelStatistics, n_jobs: int | None) -> None:
        self.spec, self.levels, self.n_jobs = model.spec, levels, n_jobs
        self.hyper, self.start = model.spec.hyper, starting_point(model).t
        self.max_thin = _affordable_thinning(model, levels)
        self.total = model.data.weights.sum()
        self.block_size = _BLOCK_VALUES / ((levels.width + 1) ** 2 + 2 * levels.roots.size)

    def log_likelihood(self, t: Array) -> Array:
        """The log marginal likelihood of hyperparameters, of shape (size, n_points)."""
        inside = (np.abs(t.T - self.start) < _REACH).all(axis=1)
        t = np.where(inside, t, self.start[:, None])
        values = self._map(lambda part: self._where_computable(t[:, part]), t.shape[1])
        return np.where(inside, np.concatenate(values), -np.inf)

    def _where_computable(self, t: Array) -> Array:
        """Far from all the mass, variances can differ so much that rounding spoils the algebra."""
        try:
            return self._eliminate(t)[0]
        except np.linalg.LinAlgError:
            if t.shape[1] == 1:
                return np.array([-np.inf])
            return np.concatenate(list(map(self._where_computable, np.array_split(t, 2, axis=1))))

    def log_density(self, t: Array) -> Array:
        """The same with the prior."""
        return self.log_likelihood(t) + self.hyper.log_prior(t)

    def coefficients(self, t: Array) -> tuple[Array, Array]:
        """The mean of the coefficients given one point, and a root of their covariance."""
        lower, origin = self._eliminate(t[:, None])[1][0], self.levels.origin
        root = np.linalg.inv(lower[:-1, :-1].T)[: len(origin)]
        return origin + root @ lower[-1, :-1], np.linalg.qr(root.T, mode="r").T

    def _map(self, function: Callable[[slice], Any], n_points: int) -> list[Any]:
        parts = blocks(n_points, self.block_size)
        return map_threads(function, parts, self.n_jobs if len(parts) > 4 else 1)

    def _eliminate(self, t: Array) -> tuple[Array, Array]:
        """Return the log marginal likelihood, and the Cholesky factor of the dense block with y."""
        levels, roots = self.levels, self.hyper.roots(t)
        variance, width = np.exp(2 * t[0]), levels.width
        spread = np.einsum("uij,jks->ikus", levels.roots, roots[levels.main])
        inverse = _inverse_cholesky(np.einsum("ikus,jkus->ijus", spread, spread), variance)
        value = levels.counts @ np.log(inverse.diagonal()).sum(axis=-1)
        value -= (self.total - levels.counts.sum() * len(inverse)) * t[0]
        weights = np.einsum("kius,kjus->ijus", inverse, inverse).reshape(-1, t.shape[1])
        block = np.vstack([weights, 1 / variance, np.ones_like(variance)]).T @ levels.products
        block = block.reshape(-1, width + 1, width + 1)
        for k, span in levels.others.items():
            whitening = _inverse_cholesky(np.einsum("iks,jks->ijs", roots[k], roots[k]), 0.0)
            size, n_levels = len(whitening), self.spec.groups[k].n_levels
            value += n_levels * np.log(whitening.diagonal()).sum(axis=-1)
            places = np.arange(span.start, span.stop).reshape(n_levels, size)
            precision = np.einsum("kis,kjs->sij", whitening, whitening)
            block[:, places[:, :, None], places[:, None, :]] += precision[:, None]
        diagonal = np.einsum("sii->si", block)
        for term, log_scale in zip(self.spec.learnt, t[self.hyper.learnt]):
            precision = np.exp(-2 * log_scale[:, None]) / term.units**2
            diagonal[:, term.positions] += precision
            block[:, -1, term.positions] -= precision * levels.origin[term.positions]
            diagonal[:, -1] += precision @ levels.origin[term.positions] ** 2
            value -= len(term.positions) * log_scale
        diagonal *= 1 + 1e-13 * width  # Rounding must not make a far-out proposal indefinite.
        lower = np.linalg.cholesky(block)
        pivots = np.einsum("sii->si", lower)
        return value - np.log(pivots[:, :-1]).sum(axis=1) - pivots[:, -1] ** 2 / 2, lower

    def draw_dense(self, t: Array, rng: np.random.Generator) -> Array:
        """Draw the dense block given each column of `t`."""
        dense = rng.standard_normal((self.levels.width, t.shape[1]))

        def fill(part: slice) -> None:
            draw_given_factor(self._eliminate(t[:, part])[1], dense[:, part])

        self._map(fill, t.shape[1])
        return dense

    def draw_effects(self, t: Array, dense: Array, request: Request) -> list[Array]:
        """Draw the main grouping's effects given the rest, and return those of all groupings."""
        levels, n_draws = self.levels, t.shape[1]
        n_levels, size = levels.shared.shape[:2]
        main = np.empty((n_levels, size, n_draws))

        def fill(part: slice) -> None:
            values = dense[:, part]
            sigma, prior_root = np.exp(t[0, part]), self.hyper.roots(t[:, part])[levels.main]
            spread = np.einsum("uij,jks->ikus", levels.roots, prior_root / sigma)
            inverse = _inverse_cholesky(np.einsum("kius,kjus->ijus", spread, spread), 1.0)
            roots = np.einsum("iks,jkus->uijs", prior_root, inverse)
            rng = request.rng(Part.EFFECTS, part.start)
            for some in blocks(n_levels, _BLOCK_VALUES / (size**2 * len(sigma))):
                root, shared = roots[levels.pattern_of[some]], levels.shared[some]
                score = (shared[..., -1:] - np.tensordot(shared[..., :-1], values, 1)) / sigma**2
                unit = np.einsum("gjis,gjs->gis", root, score) + rng.standard_normal(score.shape)
                main[some, :, part] = np.einsum("gijs,gjs->gis", root, unit)

        n_jobs = self.n_jobs if main.size > _BLOCK_VALUES else 1
        map_threads(
            fill, blocks(n_draws, min(self.block_size, 1000, 2**22 / main[..., 0].size)), n_jobs
        )
        return [
            main
            if k == levels.main
            else dense[levels.others[k]].reshape(group.n_levels, -1, n_draws)
            for k, group in enumerate(self.spec.groups)
        ]


def collapse(model: Model, n_jobs: int | None) -> Marginal | None:
    """Return the marginal of a Gaussian model with groups, unless it would be too costly."""
    spec = model.spec
    if not (spec.is_conjugate and spec.groups):
        return None
    marginal = Marginal(model, LevelStatistics(model), n_jobs)
    if marginal.hyper.size > _MAX_HYPERPARAMETERS or marginal.max_thin < 2:
        return None
    marginal.levels.reduce()
    return marginal


def _affordable_thinning(model: Model, levels: LevelStatistics) -> int:
    """How many proposals cost as much as one Hamiltonian draw, by rough counts of nanoseconds."""
    (n_patterns, rank, size), width = levels.roots.shape, levels.width + 1
    proposal = n_patterns * (10 + 6 * rank**2 * size + (rank * width) ** 2 / 16)
    proposal += 8 * width**2 + width**3 / 20
    n_effects = sum(len(group.sd) for group in model.spec.groups)
    per_row = 2 + 3 * n_effects + len(model.spec.coefficient_names) / 3
    hamiltonian = 6 * (per_row * len(model.data.y) + 30 * len(levels.pattern_of) * size**2)
    return min(_MAX_THIN, int(max(hamiltonian, 200_000) / proposal))


def _inverse_cholesky(matrix: Array, ridge: Array | float) -> Array:
    """The inverse Cholesky factor of ``matrix + ridge * I``, for positive semi-definite `matrix`."""
    invert_cholesky(inverse := np.zeros_like(matrix), matrix, ridge)
    return inverse
