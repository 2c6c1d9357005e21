"""Families of counts with no upper limit."""

from typing import Any

import numpy as np
from scipy import special

from skbayes.model.families.count_sums import CountRatio, count_cdf
from skbayes.model.families.family import Family, Parameter, Parameters
from skbayes.model.links import LOG, LOGIT, Log
from skbayes.model.special import (
    exp,
    expit,
    log,
    log_rising,
    log_rising_derivative,
    portable,
    softplus,
)
from skbayes.support.types import Array, Numeric

# Beyond this rate NumPy's Poisson sampler overflows, and the relative noise is below 1e-9.
_LARGEST_RATE = 1e18


class _Counts(Family):
    links, kernel_scale, support, discrete = (LOG,), LOG, LOG, True

    def constant(self, y: Numeric, trials: Numeric) -> Numeric:
        return -special.gammaln(y + 1.0)


class Poisson(_Counts):
    """Counts whose variance is their mean."""

    name, self_concordant, takes_rates = "poisson", True, True

    @staticmethod
    @portable
    def kernel(y: Numeric, trials: Numeric, log_mu: Numeric) -> Numeric:
        return y * log_mu - exp(log_mu)

    @staticmethod
    @portable
    def gradient(y: Numeric, trials: Numeric, log_mu: Numeric) -> tuple[Numeric, ...]:
        return (y - exp(log_mu),)

    @staticmethod
    def information(y: Numeric, trials: Numeric, log_mu: Numeric) -> Numeric:
        return exp(log_mu)

    def variance(self, p: Parameters) -> Numeric:
        return self.mu(p)

    def cdf(self, y: Numeric, p: Parameters) -> Numeric:
        return count_cdf(self, y, p, CountRatio(self.mu(p), 1.0, 0), self._cdf)

    def _cdf(self, y: Numeric, p: Parameters) -> Numeric:
        return (y >= 0) * special.gammaincc(np.floor(np.abs(y)) + 1.0, self.mu(p))

    def sample(self, rng: np.random.Generator, p: Parameters) -> Array:
        return _poisson(rng, self.mu(p))

    def pymc(self, pm: Any, mu: Any, p: Parameters) -> tuple[Any, dict[str, Any]]:
        return pm.Poisson, {"mu": mu}

    def check(self, y: Array, trials: Array | None, fitting: bool) -> None:
        self.refuse(y, y < 0, "non-negative")
        if not fitting:
            self.refuse(y, y % 1 != 0, "a whole number to have a probability")


class _LogToPoisson(Log):
    """Stops at a dispersion that is the Poisson's to every digit. Larger ones would overflow."""

    @staticmethod
    @portable
    def inverse(eta: Numeric) -> Numeric:
        return exp(np.minimum(eta, 100.0))

    derivative = inverse


class NegativeBinomial(_Counts):
    """Counts with the variance ``mu + mu**2 / dispersion``."""

    name = "negative_binomial"
    others = (Parameter("dispersion", link=_LogToPoisson(), has_limit=True),)

    @staticmethod
    @portable
    def kernel(y: Numeric, trials: Numeric, log_mu: Numeric, dispersion: Numeric) -> Numeric:
        return y * log_mu - (y + dispersion) * softplus(log_mu - log(dispersion))

    @staticmethod
    @portable
    def gradient(
        y: Numeric, trials: Numeric, log_mu: Numeric, dispersion: Numeric
    ) -> tuple[Numeric, ...]:
        log_odds = log_mu - log(dispersion)
        expected = (y + dispersion) * expit(log_odds)
        return y - expected, expected / dispersion - softplus(log_odds)

    @staticmethod
    def information(y: Numeric, trials: Numeric, log_mu: Numeric, dispersion: Numeric) -> Numeric:
        return (y + dispersion) * LOGIT.derivative(log_mu - log(dispersion))

    @staticmethod
    @portable
    def normalizer(y: Numeric, dispersion: Numeric) -> Numeric:
        return log_rising(dispersion, y)

    @staticmethod
    @portable
    def normalizer_gradient(y: Numeric, dispersion: Numeric) -> tuple[Numeric, ...]:
        return (log_rising_derivative(dispersion, y),)

    def other_information(self, name: str, y: Array, p: Parameters, score: Array) -> Numeric:
        # This joins the Poisson and gamma limits of the Fisher information, to within a factor of 2.
        size, excess = p.dispersion, expit(p.eta - log(p.dispersion))
        return excess**2 * (0.5 + excess / (2 + 6 * size)) * (1 - (1 - excess) ** size / (size + 1))

    def variance(self, p: Parameters) -> Numeric:
        mu = self.mu(p)
        return mu + mu**2 / p.dispersion

    def cdf(self, y: Numeric, p: Parameters) -> Numeric:
        ratio = CountRatio(1 / (1 + p.dispersion * exp(-p.eta)), p.dispersion, 1)
        return count_cdf(self, y, p, ratio, self._cdf)

    def _cdf(self, y: Numeric, p: Parameters) -> Numeric:
        success = special.expit(log(p.dispersion) - p.eta)
        return (y >= 0) * special.betainc(p.dispersion, np.floor(np.abs(y)) + 1.0, success)

    def sample(self, rng: np.random.Generator, p: Parameters) -> Array:
        noise = rng.standard_gamma(p.dispersion, p.eta.shape)
        return _poisson(rng, noise * exp(p.eta - log(p.dispersion)))

    def pymc(self, pm: Any, mu: Any, p: Parameters) -> tuple[Any, dict[str, Any]]:
        return pm.NegativeBinomial, {"mu": mu, "alpha": p.dispersion}


def _poisson(rng: np.random.Generator, rate: Array) -> Array:
    return np.where(rate < _LARGEST_RATE, rng.poisson(np.minimum(rate, _LARGEST_RATE)), rate)
