"""A model's log likelihood and its derivatives in the linear predictors, in NumPy."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.polynomial import Chebyshev

from skbayes.model.data import Model
from skbayes.model.families import Family, Parameters
from skbayes.support.parallel import map_threads
from skbayes.support.slices import blocks
from skbayes.support.types import Array, Index

_BLOCK_BYTES = 2**20
_THREADED_BYTES = 10**7
_DEGREE = 24


@dataclass
class Derivatives:
    """Weighted derivatives for each row: `scores` by linear predictor, `information` by pair."""

    scores: list[Array]
    information: dict[tuple[int, int], Array]


class Likelihood:
    """The methods take `etas`, an array of shape (n_points, n_rows) for each linear predictor, and
    hyperparameters `t`, of shape (size, n_points), of which they read only the constants."""

    def __init__(self, model: Model) -> None:
        self.spec, self.data, self.family = model.spec, model.data, model.spec.family

    @functools.cached_property
    def tally(self) -> tuple[Array, Array]:
        """The values of y on which the family's `normalizer` differs, and their total weights.

        There are none if a formula makes it differ in every row.
        """
        data = self.data
        if self.spec.noise_is_modelled or self.family.normalizer is Family.normalizer:
            return data.y[:0], data.y[:0]
        if not self.family.discrete:
            counted = data.weights[data.y > 0] if self.family.has_atom else data.weights
            return data.y.max(keepdims=True), counted.sum(keepdims=True)
        values, codes = np.unique(data.y, return_inverse=True)
        return values, np.bincount(codes, data.weights)

    def linear_predictors(
        self, theta: Array, effects: list[Array], rows: Index = slice(None)
    ) -> list[Array]:
        """Take theta as (n_coefficients, n_points) and effects as (n_levels, n_effects, n_points)."""
        parts = [theta[span] for span in self.spec.spans]
        return [eta.T for eta in self.data.linear_predictors(self.spec, parts, effects, rows)]

    def at(self, theta: Array, effects: list[Array]) -> list[Array]:
        """The linear predictors of one point, whose arrays have no axis of points."""
        return self.linear_predictors(theta[:, None], [values[..., None] for values in effects])

    def parameters(self, etas: list[Array], t: Array, rows: Index = slice(None)) -> Parameters:
        """Arrange the arguments of the family's methods."""
        constants = self.spec.hyper.constants(t[..., None])
        p = self.spec.parameters(etas, constants, self.data.trials[rows])
        return p if self.data.censored is None else p.replace(censored=self.data.censored[rows])

    def kernel(self, etas: list[Array], t: Array, rows: Index = slice(None)) -> Array:
        """The sum over `rows` of the terms that depend on the linear predictors."""
        family, y, p = self.family, self.data.y[rows], self.parameters(etas, t, rows)
        terms = family.log_kernel(y, p)
        if self.spec.noise_is_modelled:
            terms += family.normalizer(y, *family.other_values(p))
        return terms @ self.data.weights[rows]

    def normalizer(self, t: Array) -> Any:
        """The sum over all rows of the terms that depend only on the constants."""
        values = self.tally[0]
        if not len(values):
            return 0.0
        if len(t) > 1 or t.shape[1] < 8 * _DEGREE or len(values) < 4:
            return self._tallied(t)
        # Over the bulk of many points, a polynomial is as exact as the sums, and far quicker.
        ends = np.quantile(t[0], [0.01, 0.99]) + np.array([-0.1, 0.1])
        series = Chebyshev.interpolate(lambda logs: self._tallied(logs[None]), _DEGREE, ends)
        is_exact = np.abs(series.coef[-4:]).max() < 1e-9
        found, is_rest = series(t[0]), ~(is_exact & (ends[0] < t[0]) & (t[0] < ends[1]))
        found[is_rest] = self._tallied(t[:, is_rest])
        return found

    def _tallied(self, t: Array) -> Array:
        (values, weights), sums = self.tally, [np.zeros(0)]
        for part in blocks(t.shape[1], _BLOCK_BYTES / 16 / values.nbytes):
            constants = self.spec.hyper.constants(t[:, part, None])
            others = (constants.get(parameter.name) for parameter in self.family.others)
            terms = self.family.normalizer(values, *others)
            sums.append(np.broadcast_to(terms, (part.stop - part.start, len(values))) @ weights)
        return np.concatenate(sums)

    def kernel_of_many(
        self, theta: Array, t: Array, n_jobs: int | None, rows: Array | None = None
    ) -> Array:
        """`kernel` at many points of a model with no groups, in cache-sized blocks."""
        n_rows = len(self.data.y if rows is None else rows)
        row_blocks = [part if rows is None else rows[part] for part in blocks(n_rows, 1024)]

        def total(points: slice) -> Array:
            value = np.zeros(points.stop - points.start)
            for part in row_blocks:
                etas = self.linear_predictors(theta[:, points], [], part)
                value += self.kernel(etas, t[:, points], part)
            return value

        parts = blocks(theta.shape[1], _BLOCK_BYTES / theta.itemsize / min(max(n_rows, 1), 1024))
        threads = n_jobs if n_rows * theta.shape[1] * theta.itemsize > _THREADED_BYTES else 1
        return np.concatenate(map_threads(total, parts, threads))

    def derivatives(self, etas: list[Array], t: Array) -> Derivatives:
        """The derivatives, averaged over the points."""
        p = self.parameters(etas, t)
        scores, information = self.family.derivatives(self.data.y, p, self.spec.modelled)

        def average(values: Array) -> Array:
            return values.sum(axis=0) * self.data.weights / len(values)

        return Derivatives(
            list(map(average, scores)), {key: average(v) for key, v in information.items()}
        )
