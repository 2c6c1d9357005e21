"""Gaussian models with groups: sample the variances alone, and the rest exactly given them.

Given sigma and the group covariances, all coefficients and effects are jointly normal and
integrate out. What is left has a handful of dimensions and no funnel, so independence Metropolis
suits it. The largest grouping is eliminated level by level; the coefficients and the other
groupings' effects form one small dense block. Nothing is compiled.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from skbayes.model.description import Model
from skbayes.model.draws import Draws, thinning_index
from skbayes.model.hyperparameters import Hyperparameters
from skbayes.samplers.convergence import judge
from skbayes.samplers.level_statistics import LevelStatistics
from skbayes.samplers.metropolis import Target, run_chains
from skbayes.samplers.optimize import find_mode
from skbayes.samplers.pilot import starting_point
from skbayes.samplers.request import Request, Result
from skbayes.support.parallel import map_threads
from skbayes.support.slices import blocks
from skbayes.support.types import Array

_MAX_HYPERPARAMETERS, _MAX_THIN = 12, 32
_BLOCK_VALUES = 2**17
# Beyond this distance from the start, a log scale has no mass and the algebra overflows.
_REACH = 35.0
_MODE = 1.5


def sample(model: Model, request: Request) -> Result | None:
    """Return converged draws, or None where another sampler suits the model better."""
    prior = model.prior
    if not (prior.is_conjugate and prior.groups):
        return None
    hyper = Hyperparameters(prior)
    levels = LevelStatistics(model)
    max_thin = _affordable_thinning(model, levels)
    if hyper.size > _MAX_HYPERPARAMETERS or max_thin < 2:
        return None
    wanted, request, start = request, request.long_enough(), starting_point(model).t
    levels.reduce()
    marginal = _Marginal(model, levels, start, request.n_jobs)
    centre, factor = find_mode(lambda t: marginal.log_likelihood(t) + hyper.log_prior(t), start, 40)
    # A log sd has a long left tail wherever the data allow an sd of zero. So the chain moves x, with
    # sd = knee * sinh(x), which is the log above the knee and ends at zero below it.
    sds = slice(1, len(hyper.constants))
    log_knee = centre[sds, None] - np.log(np.sinh(_MODE))
    centre[sds], factor[sds] = _MODE, factor[sds] * np.tanh(_MODE)

    def to_logs(x: Array) -> Array:
        return np.vstack([x[:1], log_knee + np.log(np.sinh(x[sds])), x[sds.stop :]])

    target = Target(
        lambda x: marginal.log_likelihood(to_logs(x)),
        lambda x: hyper.log_prior(to_logs(x)) - np.log(np.tanh(x[sds])).sum(axis=0),
    )
    runs = run_chains(target, centre, factor, request, max_thin, cheap=max_thin > 12)
    for n_repairs, (x, stats) in enumerate(runs):
        t = to_logs(x)
        dense = marginal.draw_dense(t, request.rng(1, n_repairs))
        theta = levels.origin[:, None] + dense[: len(levels.origin)]
        # Given these the main effects are independent, so they need no check, and can wait for it.
        result = judge(
            prior,
            Draws.from_basis(prior, request.chains, theta, **hyper.unpack(t)),
            "collapsed",
            n_repairs,
        )
        if result.diagnostics["converged"]:
            kept = thinning_index(request.chains, request.draws, wanted.draws)
            t, stats = t[:, kept], {name: values[kept] for name, values in stats.items()}
            effects = marginal.draw_effects(t, dense[:, kept], request)
            result.draws = Draws.from_basis(
                prior,
                request.chains,
                theta[:, kept],
                effects=effects,
                stats=stats,
                **hyper.unpack(t),
            )
            return result
    return None


def _affordable_thinning(model: Model, levels: LevelStatistics) -> int:
    """How many proposals cost as much as one Hamiltonian draw, by rough counts of nanoseconds."""
    (n_patterns, rank, size), width = levels.roots.shape, levels.width + 1
    proposal = n_patterns * (10 + 6 * rank**2 * size + (rank * width) ** 2 / 16)
    proposal += 8 * width**2 + width**3 / 20
    n_effects = sum(len(group.sd) for group in model.prior.groups)
    per_row = 2 + 3 * n_effects + len(model.prior.coefficient_names) / 3
    hamiltonian = 6 * (per_row * len(model.data.y) + 30 * len(levels.pattern_of) * size**2)
    return min(_MAX_THIN, int(max(hamiltonian, 200_000) / proposal))


class _Marginal:
    """In the arrays here, small matrices take the leading axes and the points take the last."""

    def __init__(
        self, model: Model, levels: LevelStatistics, start: Array, n_jobs: int | None
    ) -> None:
        self.prior, self.levels, self.start, self.n_jobs = model.prior, levels, start, n_jobs
        self.hyper = Hyperparameters(model.prior)
        self.total = model.data.weights.sum()
        self.block_size = _BLOCK_VALUES / ((levels.width + 1) ** 2 + 2 * levels.roots.size)

    def log_likelihood(self, t: Array) -> Array:
        """The log marginal likelihood of hyperparameters, of shape (size, n_points)."""
        inside = (np.abs(t.T - self.start) < _REACH).all(axis=1)
        t = np.where(inside, t, self.start[:, None])
        values = self._map(lambda part: self._eliminate(t[:, part])[0], t.shape[1])
        return np.where(inside, np.concatenate(values), -np.inf)

    def _map(self, function: Callable[[slice], Any], n_points: int) -> list[Any]:
        parts = blocks(n_points, self.block_size)
        return map_threads(function, parts, self.n_jobs if len(parts) > 4 else 1)

    def _eliminate(self, t: Array) -> tuple[Array, Array]:
        """Return the log marginal likelihood, and the Cholesky factor of the dense block with y."""
        levels, factors = self.levels, self.hyper.factors(t)
        variance, width = np.exp(2 * t[0]), levels.width
        spread = np.einsum("uij,jks->ikus", levels.roots, factors[levels.main])
        inverse = _inverse_cholesky(np.einsum("ikus,jkus->ijus", spread, spread), variance)
        value = levels.counts @ np.log(inverse.diagonal()).sum(axis=-1)
        value -= (self.total - levels.counts.sum() * len(inverse)) * t[0]
        weights = np.einsum("kius,kjus->ijus", inverse, inverse).reshape(-1, t.shape[1])
        block = np.vstack([weights, 1 / variance, np.ones_like(variance)]).T @ levels.products
        block = block.reshape(-1, width + 1, width + 1)
        for k, span in levels.others.items():
            root = _inverse_lower(factors[k])
            size, n_levels = len(root), self.prior.groups[k].n_levels
            value += n_levels * np.log(root.diagonal()).sum(axis=-1)
            places = np.arange(span.start, span.stop).reshape(n_levels, size)
            precision = np.einsum("kis,kjs->sij", root, root)
            block[:, places[:, :, None], places[:, None, :]] += precision[:, None]
        diagonal = np.einsum("sii->si", block)
        diagonal *= 1 + 1e-13 * width  # Rounding must not make a far-out proposal indefinite.
        lower = np.linalg.cholesky(block)
        pivots = np.einsum("sii->si", lower)
        return value - np.log(pivots[:, :-1]).sum(axis=1) - pivots[:, -1] ** 2 / 2, lower

    def draw_dense(self, t: Array, rng: np.random.Generator) -> Array:
        """Draw the dense block given each column of `t`."""
        dense = rng.standard_normal((self.levels.width, t.shape[1]))

        def fill(part: slice) -> None:
            lower, values = self._eliminate(t[:, part])[1].transpose(1, 2, 0), dense[:, part]
            values += lower[-1, :-1]
            for k in reversed(range(len(dense))):
                values[k] -= np.einsum("js,js->s", lower[k + 1 : -1, k], values[k + 1 :])
                values[k] /= lower[k, k]

        self._map(fill, t.shape[1])
        return dense

    def draw_effects(self, t: Array, dense: Array, request: Request) -> list[Array]:
        """Draw the main grouping's effects given the rest, and return those of all groupings."""
        levels, n_draws = self.levels, t.shape[1]
        n_levels, size = levels.shared.shape[:2]
        main = np.empty((n_levels, size, n_draws))

        def fill(part: slice) -> None:
            values = dense[:, part]
            sigma, factor = np.exp(t[0, part]), self.hyper.factors(t[:, part])[levels.main]
            spread = np.einsum("uij,jks->ikus", levels.roots, factor / sigma)
            inverse = _inverse_cholesky(np.einsum("kius,kjus->ijus", spread, spread), 1.0)
            roots = np.einsum("iks,jkus->uijs", factor, inverse)
            rng = request.rng(2, part.start)
            for some in blocks(n_levels, _BLOCK_VALUES / (size**2 * len(sigma))):
                root, shared = roots[levels.pattern_of[some]], levels.shared[some]
                pull = (shared[..., -1:] - np.tensordot(shared[..., :-1], values, 1)) / sigma**2
                unit = np.einsum("gjis,gjs->gis", root, pull) + rng.standard_normal(pull.shape)
                main[some, :, part] = np.einsum("gijs,gjs->gis", root, unit)

        n_jobs = self.n_jobs if main.size > _BLOCK_VALUES else 1
        map_threads(
            fill, blocks(n_draws, min(self.block_size, 1000, 2**22 / main[..., 0].size)), n_jobs
        )
        return [
            main
            if k == levels.main
            else dense[levels.others[k]].reshape(group.n_levels, -1, n_draws)
            for k, group in enumerate(self.prior.groups)
        ]


def _inverse_cholesky(matrix: Array, ridge: Array | float) -> Array:
    """The inverse Cholesky factor of ``matrix + ridge * I``, for positive semi-definite `matrix`."""
    for j in range(len(matrix)):
        for k in range(j):
            matrix[j:, j] -= matrix[j:, k] * matrix[j, k]
        matrix[j, j] = np.sqrt(np.maximum(matrix[j, j], 0.0) + ridge)
        matrix[j + 1 :, j] /= matrix[j, j]
    return _inverse_lower(matrix)


def _inverse_lower(lower: Array) -> Array:
    """Invert the lower triangle of `lower`."""
    inverse = np.zeros_like(lower)
    for i in range(len(lower)):
        inverse[i, i] = 1 / lower[i, i]
        for k in range(i):
            inverse[i, : k + 1] -= lower[i, k] * inverse[i, i] * inverse[k, : k + 1]
    return inverse
