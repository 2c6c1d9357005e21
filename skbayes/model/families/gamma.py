"""Positive amounts whose sd is in proportion to their mean."""

from typing import Any

import numpy as np
from scipy import special

from skbayes.model.families.family import Family, Parameter, Parameters
from skbayes.model.links import LOG
from skbayes.model.special import (
    LOG_SQRT_2PI,
    exp,
    log,
    portable,
    stirling_error,
    stirling_error_derivative,
)
from skbayes.support.types import Array, Numeric


class Gamma(Family):
    """The variance is ``mu**2 / shape``."""

    name, links, others = "gamma", (LOG,), (Parameter("shape"),)
    kernel_scale = support = LOG

    @staticmethod
    @portable
    def kernel(y: Numeric, trials: Numeric, log_mu: Numeric, shape: Numeric) -> Numeric:
        return shape * (log(y) + 1.0 - log_mu - y * exp(-log_mu))

    @staticmethod
    @portable
    def gradient(
        y: Numeric, trials: Numeric, log_mu: Numeric, shape: Numeric
    ) -> tuple[Numeric, ...]:
        ratio = y * exp(-log_mu)
        return shape * (ratio - 1.0), log(y) + 1.0 - log_mu - ratio

    @staticmethod
    def information(y: Numeric, trials: Numeric, log_mu: Numeric, shape: Numeric) -> Numeric:
        return shape * y * exp(-log_mu)

    @staticmethod
    @portable
    def normalizer(y: Numeric, shape: Numeric) -> Numeric:
        return 0.5 * log(shape) - stirling_error(shape)

    @staticmethod
    @portable
    def normalizer_gradient(y: Numeric, shape: Numeric) -> tuple[Numeric, ...]:
        return (0.5 / shape - stirling_error_derivative(shape),)

    def constant(self, y: Numeric, trials: Numeric) -> Numeric:
        return -log(y) - LOG_SQRT_2PI

    def other_information(self, name: str, y: Array, p: Parameters, score: Array) -> Numeric:
        return 0.5 + 1 / (2 + 6 * p.shape)  # Within a few percent of the trigamma function's value.

    def variance(self, p: Parameters) -> Numeric:
        return self.mu(p) ** 2 / p.shape

    def cdf(self, y: Numeric, p: Parameters) -> Numeric:
        return special.gammainc(p.shape, p.shape * np.maximum(y, 0.0) * exp(-p.eta))

    def tail(self, y: Array, p: Parameters, upper: Array) -> Array:
        found = p.shape * np.maximum(y, 0.0) * exp(-p.eta)
        shape = np.broadcast_to(p.shape, found.shape)
        for side, function in ((upper, special.gammaincc), (~upper, special.gammainc)):
            found[side] = function(shape[side], found[side])
        return found

    def outcome_derivatives(self, y: Numeric, p: Parameters) -> tuple[Numeric, Numeric]:
        power = (p.shape - 1.0) / y
        return power - p.shape * exp(-p.eta), -power / y

    def sample(self, rng: np.random.Generator, p: Parameters) -> Array:
        return rng.standard_gamma(p.shape, p.eta.shape) * exp(p.eta - log(p.shape))

    def pymc(self, pm: Any, mu: Any, p: Parameters) -> tuple[Any, dict[str, Any]]:
        return pm.Gamma, {"alpha": p.shape, "beta": p.shape / mu}
