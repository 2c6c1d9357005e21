"""Positive amounts whose sd is in proportion to their mean."""

from typing import Any

import numpy as np
from scipy import special

from skbayes.model.families.family import Parameter, Parameters
from skbayes.model.families.positive import Positive
from skbayes.model.special import (
    LOG_SQRT_2PI,
    exp,
    gamma_information,
    log,
    portable,
    stirling_error,
    stirling_error_derivative,
)
from skbayes.model.tails import STEP, log_gamma_tail, log_gamma_weight
from skbayes.support.types import Array, Numeric


class Gamma(Positive):
    """The variance is ``mu**2 / shape``."""

    name, others = "gamma", (Parameter("shape"),)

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

    @staticmethod
    @portable
    def log_tail(y: Numeric, side: Numeric, log_mu: Numeric, shape: Numeric) -> Numeric:
        return log_gamma_tail(shape, shape * y * exp(-log_mu), side)

    @staticmethod
    @portable
    def tail_gradient(
        y: Numeric, side: Numeric, log_tail: Numeric, log_mu: Numeric, shape: Numeric
    ) -> tuple[Numeric, ...]:
        ratio, step = y * exp(-log_mu), STEP * shape
        ahead = log_gamma_tail(shape + step, (shape + step) * ratio, side)
        hazard = exp(log_gamma_weight(shape, shape * ratio) - log_tail)
        return side * hazard, (ahead - log_tail) / step

    def constant(self, y: Numeric, trials: Numeric) -> Numeric:
        return -log(y) - LOG_SQRT_2PI

    def other_information(self, name: str, y: Array, p: Parameters, score: Array) -> Numeric:
        return gamma_information(p.shape)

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
