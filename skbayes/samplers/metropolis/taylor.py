"""A surrogate for the log likelihood of a large logistic or Poisson model, which visits no rows.

For these families the fourth derivative in the linear predictor is at most the second, and the
second grows by at most exp(|d|) times over a step d. So the cubic Taylor polynomial at the mode
errs by at most ``exp(max |d|) * sum(information * d**4) / 24``, and both are polynomials in the
coefficients. Metropolis needs the true value only where this bound leaves its decision open, so
the chain is the very one that the true values would give.
"""

import numpy as np

from skbayes.model.data import Model
from skbayes.samplers.laplace.likelihood import Likelihood
from skbayes.samplers.modes.survey import Survey
from skbayes.samplers.request import Part, Request
from skbayes.support.parallel import map_threads
from skbayes.support.slices import blocks
from skbayes.support.types import Array

_MAX_WIDTH = 80
_MAX_QUARTIC_WIDTH = 40
_N_TRIALS, _USEFUL_BOUND = 24, 0.1


def taylor_surrogate(survey: Survey, request: Request) -> "TaylorSurrogate | None":
    """Return one if the bound holds and is tight, and the model is long and narrow enough to pay."""
    model, mode, width = survey.model, survey.modes[0], survey.model.data.bases[0].width
    is_long = width <= _MAX_WIDTH and len(model.data.y) > 40 * width
    if not (model.spec.family.self_concordant and is_long and len(survey.modes) == 1):
        return None
    surrogate = TaylorSurrogate(model, mode.point.theta, mode.root, request.n_jobs)
    noise = request.rng(Part.SURROGATE).standard_normal((width, _N_TRIALS))
    error_bounds = surrogate(mode.point.theta[:, None] + mode.root @ noise)[1]
    return surrogate if np.median(error_bounds) < _USEFUL_BOUND else None


class TaylorSurrogate:
    """The `Surrogate` of a log likelihood around `centre`, where `root` spans the posterior."""

    def __init__(self, model: Model, centre: Array, root: Array, n_jobs: int | None) -> None:
        self.likelihood, self.n_jobs = Likelihood(model), n_jobs
        self.centre, self.root = centre, root
        data, family, width = model.data, model.spec.family, len(centre)
        self.pairs = np.triu_indices(width)
        eta = data.bases[0].times(centre) + data.offsets[0]
        columns = data.bases[0].times(root)
        lengths = np.einsum("ij,ij->i", columns, columns)
        # Rows of high leverage would spoil the bound, so they are always computed in full.
        near = lengths * (np.sqrt(width) + 1) ** 2 < 1
        self.far_rows, self.longest = np.flatnonzero(~near), np.sqrt(lengths[near].max(initial=0))
        weights = data.weights * near
        self.value = weights @ family.kernel(data.y, data.trials, eta)
        self.gradient = (weights * family.gradient(data.y, data.trials, eta)[0]) @ columns
        below, second, above = (
            weights * family.information(data.y, data.trials, eta + step)
            for step in (-1e-5, 0.0, 1e-5)
        )
        third = (above - below) / 2e-5
        # The exact sum of fourth powers is costly; Cauchy-Schwarz will do where it is tiny anyway.
        self.exact_quartic = width <= _MAX_QUARTIC_WIDTH and width * (second @ lengths**2) > 0.7

        def reduce(rows: slice) -> list[Array]:
            sums: list[Array] = []
            for part in blocks(rows.stop - rows.start, 2**16 / len(self.pairs[0]) + 64):
                x, w = np.ascontiguousarray(columns[rows][part].T), second[rows][part]
                products = self._products(x)
                cubic = products @ (x * third[rows][part]).T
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

    def __call__(self, points: Array) -> tuple[Array, Array]:
        """Return the approximate log likelihood of each column of `points`, and its error bound."""
        theta = points[: len(self.centre)]
        units = np.linalg.solve(self.root, theta - self.centre[:, None])
        parts = [self._polynomial(units[:, part]) for part in blocks(units.shape[1], 512)]
        value, error_bound = np.hstack(parts)
        return value + self.likelihood.kernel_of_many(
            theta, theta[:0], self.n_jobs, self.far_rows
        ), error_bound

    def _polynomial(self, unit: Array) -> Array:
        products = self._products(unit)
        products[self.pairs[0] != self.pairs[1]] *= 2
        higher = self.quadratic @ unit / 2 + self.cubic.T @ products / 6
        value = self.value + self.gradient @ unit - (unit * higher).sum(axis=0)
        radius = np.sqrt((unit**2).sum(axis=0))
        fourth = products if self.exact_quartic else unit * radius
        bound = (fourth * (self.quartic @ fourth)).sum(axis=0) * np.exp(self.longest * radius) / 24
        return np.array([value, bound + 1e-7])
