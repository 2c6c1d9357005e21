"""Bracket the log likelihood of a large logistic or Poisson model without visiting its rows.

For these families the fourth derivative in the linear predictor is at most the second, and the
second grows by at most a factor exp(|d|) over a step d. So the cubic Taylor polynomial at the mode
errs by at most ``exp(max |d|) * sum(information * d**4) / 24``, and both are polynomials in the
coefficients. Metropolis needs the true value only where this bound leaves its decision open, so
the chain is the very one that the true values would give.
"""

import numpy as np

from skbayes.model.description import Model
from skbayes.samplers.likelihood import Likelihood
from skbayes.support.parallel import map_threads
from skbayes.support.slices import blocks
from skbayes.support.types import Array

_MAX_WIDTH = 80
_MAX_QUARTIC_WIDTH = 40


class TaylorBracket:
    """The `Bracket` of a log likelihood around `centre`, where `factor` spans the posterior."""

    @staticmethod
    def applies(model: Model) -> bool:
        """Whether the bound holds, and the model is long and narrow enough for it to pay."""
        n_rows, width = len(model.data.y), model.data.bases[0].width
        return model.prior.family.self_concordant and width <= _MAX_WIDTH and n_rows > 40 * width

    def __init__(self, model: Model, centre: Array, factor: Array, n_jobs: int | None) -> None:
        self.likelihood, self.n_jobs = Likelihood(model), n_jobs
        self.centre, self.factor = centre, factor
        data, family, width = model.data, model.prior.family, len(centre)
        self.pairs = np.triu_indices(width)
        eta = data.bases[0].times(centre) + data.offsets[0]
        columns = data.bases[0].times(factor)
        lengths = np.einsum("ij,ij->i", columns, columns)
        # Rows of high leverage would spoil the bound, so they are always computed in full.
        near = lengths * (np.sqrt(width) + 1) ** 2 < 1
        self.far_rows, self.longest = np.flatnonzero(~near), np.sqrt(lengths[near].max(initial=0))
        weights = data.weights * near
        self.value = weights @ family.kernel(data.y, data.trials, eta, 1.0)
        self.slope = (weights * family.gradient(data.y, data.trials, eta, 1.0)[0]) @ columns
        below, bend, above = (
            weights * family.information(data.y, data.trials, eta + step, 1.0)
            for step in (-1e-5, 0.0, 1e-5)
        )
        twist = (above - below) / 2e-5
        # The exact sum of fourth powers is costly; Cauchy-Schwarz will do where it is tiny anyway.
        self.exact_quartic = width <= _MAX_QUARTIC_WIDTH and width * (bend @ lengths**2) > 0.7

        def reduce(rows: slice) -> list[Array]:
            sums: list[Array] = []
            for part in blocks(rows.stop - rows.start, 2**16 / len(self.pairs[0]) + 64):
                x, w = np.ascontiguousarray(columns[rows][part].T), bend[rows][part]
                products = self._products(x)
                cubic = products @ (x * twist[rows][part]).T
                fourth = products if self.exact_quartic else x * np.sqrt(lengths[rows][part])
                fourth *= np.sqrt(w)
                terms = [(x * w) @ x.T, cubic, fourth @ fourth.T]
                sums = list(map(np.add, sums, terms)) if sums else terms
            return sums

        parts = map_threads(reduce, blocks(len(eta), max(4096, len(eta) / 16)), n_jobs)
        self.quadratic, self.cubic, self.quartic = (np.sum(terms, axis=0) for terms in zip(*parts))

    def _products(self, x: Array) -> Array:
        """The products of each pair of rows of `x`, in the order of `pairs`."""
        products = np.empty((len(self.pairs[0]), x.shape[1]))
        start = 0
        for k in range(len(x)):
            np.multiply(x[k], x[k:], out=products[start : (start := start + len(x) - k)])
        return products

    def __call__(self, theta: Array) -> tuple[Array, Array]:
        """Return the approximate log likelihood of each column of `theta`, and its error bound."""
        units = np.linalg.solve(self.factor, theta - self.centre[:, None])
        parts = [self._polynomial(units[:, part]) for part in blocks(units.shape[1], 512)]
        value, slack = np.hstack(parts)
        return value + self.likelihood.kernel_of_many(theta, {}, self.n_jobs, self.far_rows), slack

    def _polynomial(self, unit: Array) -> Array:
        products = self._products(unit)
        products[self.pairs[0] != self.pairs[1]] *= 2
        higher = self.quadratic @ unit / 2 + self.cubic.T @ products / 6
        value = self.value + self.slope @ unit - (unit * higher).sum(axis=0)
        radius = np.sqrt((unit**2).sum(axis=0))
        fourth = products if self.exact_quartic else unit * radius
        bound = (fourth * (self.quartic @ fourth)).sum(axis=0) * np.exp(self.longest * radius) / 24
        return np.array([value, bound + 1e-7])
