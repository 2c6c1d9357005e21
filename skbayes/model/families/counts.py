"""Families of counts with no upper limit."""

from typing import Any

import numpy as np
from scipy import special

from skbayes.model.families.count_sums import CountRatio, count_cdf
from skbayes.model.families.family import Family, Parameter, Parameters
from skbayes.model.links import LOG, LOGIT, BoundedLog
from skbayes.model.special import (
    exp,
    expit,
    log,
    log_rising,
    log_rising_derivative,
    portable,
    softplus,
)
from skbayes.model.tails import beta_cdf
from skbayes.support.types import Array, Numeric

# Beyond this rate NumPy's Poisson sampler overflows, and the relative noise is below 1e-9.
_LARGEST_RATE = 1e18


class Counts(Family):
    """A family whose `kernel` at zero is the whole log probability of a zero."""

    links, kernel_scale, support, discrete = (LOG,), LOG, LOG, True

    def constant(self, y: Numeric, trials: Numeric) -> Numeric:
        return -special.gammaln(y + 1.0)

    def survival(self, y: Numeric, p: Parameters) -> Numeric:
        """P(Y > y) for a whole y of at least 0, accurate where that is small."""
        raise NotImplementedError

    def sample_positive(self, rng: np.random.Generator, p: Parameters) -> Array:
        """Draw outcomes given that they are not zero, however rare that is.

        The count is that of a process over a unit of time: draw its first jump, and then the rest.
        """
        raise NotImplementedError


class Poisson(Counts):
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

    def survival(self, y: Numeric, p: Parameters) -> Numeric:
        return special.gammainc(y + 1.0, self.mu(p))

    def sample_positive(self, rng: np.random.Generator, p: Parameters) -> Array:
        return 1.0 + _poisson(rng, self.mu(p) * _time_left(rng, self.mu(p)))

    def pymc(self, pm: Any, mu: Any, p: Parameters) -> tuple[Any, dict[str, Any]]:
        return pm.Poisson, {"mu": mu}

    def check(self, y: Array, trials: Array | None, fitting: bool) -> None:
        self.refuse(y, y < 0, "non-negative")
        if not fitting:
            self.refuse(y, y % 1 != 0, "a whole number to have a probability")


class NegativeBinomial(Counts):
    """Counts with the variance ``mu + mu**2 / dispersion``."""

    name = "negative_binomial"
    others = (Parameter("dispersion", link=BoundedLog(), has_limit=True, information_power=0.0),)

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
        log_odds = log(p.dispersion) - p.eta
        success, failure = special.expit(log_odds), special.expit(-log_odds)
        return (y >= 0) * beta_cdf(p.dispersion, np.floor(np.abs(y)) + 1.0, success, failure)

    def sample(self, rng: np.random.Generator, p: Parameters) -> Array:
        noise = rng.standard_gamma(p.dispersion, p.eta.shape)
        return _poisson(rng, noise * exp(p.eta - log(p.dispersion)))

    def pymc(self, pm: Any, mu: Any, p: Parameters) -> tuple[Any, dict[str, Any]]:
        return pm.NegativeBinomial, {"mu": mu, "alpha": p.dispersion}

    def survival(self, y: Numeric, p: Parameters) -> Numeric:
        return special.betainc(y + 1.0, p.dispersion, special.expit(p.eta - log(p.dispersion)))

    def sample_positive(self, rng: np.random.Generator, p: Parameters) -> Array:
        log_odds = p.eta - log(p.dispersion)
        left = _time_left(rng, p.dispersion * softplus(log_odds))
        first = rng.logseries(np.minimum(expit(log_odds), 1 - 1e-16))
        return first + _poisson(rng, rng.standard_gamma(p.dispersion * left) * exp(log_odds))


def _time_left(rng: np.random.Generator, rate: Array) -> Array:
    """After the first jump of a Poisson process, given that it jumps within a unit of time."""
    rate = np.maximum(rate, 1e-300)
    return np.maximum(1 + np.log1p(rng.random(rate.shape) * np.expm1(-rate)) / rate, 0.0)


def _poisson(rng: np.random.Generator, rate: Array) -> Array:
    return np.where(rate < _LARGEST_RATE, rng.poisson(np.minimum(rate, _LARGEST_RATE)), rate)
