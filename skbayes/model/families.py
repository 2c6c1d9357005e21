"""The families. To add one, write its class here and list it in `FAMILIES`."""

from typing import Any

import numpy as np
from scipy import special

from skbayes import priors
from skbayes.model.densities import PositivePrior
from skbayes.model.family import CountRatio, Family, Parameters
from skbayes.model.special import (
    LOG_SQRT_2PI,
    exp,
    expit,
    log,
    log1p,
    log_rising,
    log_rising_slope,
    portable,
    softplus,
    stirling_error,
    stirling_error_slope,
)
from skbayes.model.student import student_cdf
from skbayes.support.types import Array, Numeric

# One over the square root of a dispersion or shape is a coefficient of variation.
_RELATIVE_SPREAD = PositivePrior(priors.Exponential(1), power=-0.5)
# Beyond this rate NumPy's Poisson sampler overflows, and the relative noise is below 1e-9.
_LARGEST_RATE = 1e18


class _Symmetric(Family):
    """A location-scale family whose two tails mirror each other."""

    def tail(self, y: Array, p: Parameters, upper: Array) -> Array:
        return self.cdf(0.0, p._replace(eta=np.where(upper, y - p.eta, p.eta - y)))


class Gaussian(_Symmetric):
    """Normal errors."""

    name, link = "gaussian", "identity"

    @staticmethod
    @portable
    def kernel(y: Numeric, trials: Numeric, eta: Numeric, aux: Numeric) -> Numeric:
        return -0.5 * (y - eta) ** 2

    @staticmethod
    @portable
    def gradient(
        y: Numeric, trials: Numeric, eta: Numeric, aux: Numeric
    ) -> tuple[Numeric, Numeric]:
        return y - eta, 0.0

    def constant(self, y: Numeric, trials: Numeric) -> Numeric:
        return -LOG_SQRT_2PI

    def information(self, y: Numeric, trials: Numeric, eta: Numeric, aux: Numeric) -> Numeric:
        return 1.0

    def variance(self, mean: Numeric, mean_square: Numeric, p: Parameters) -> Numeric:
        return p.sigma**2

    def cdf(self, y: Numeric, p: Parameters) -> Numeric:
        return special.ndtr((y - p.eta) / p.sigma)

    def sample(self, rng: np.random.Generator, p: Parameters) -> Array:
        return p.eta + p.sigma * rng.standard_normal(p.eta.shape)

    def pymc(self, pm: Any, p: Parameters) -> tuple[Any, dict[str, Any]]:
        return pm.Normal, {"mu": p.eta, "sigma": p.sigma}


class StudentT(_Symmetric):
    """Student-t errors with `nu` degrees of freedom."""

    name, link, aux_name, heavy_tailed = "student_t", "identity", "nu", True
    default_aux = PositivePrior(priors.Gamma(2, 0.1), shift=2.0)

    @staticmethod
    @portable
    def kernel(y: Numeric, trials: Numeric, eta: Numeric, aux: Numeric) -> Numeric:
        return -0.5 * (aux + 1.0) * log1p((y - eta) ** 2 / aux)

    @staticmethod
    @portable
    def gradient(
        y: Numeric, trials: Numeric, eta: Numeric, aux: Numeric
    ) -> tuple[Numeric, Numeric]:
        ratio = (y - eta) ** 2 / aux
        weight = (aux + 1.0) / (aux + (y - eta) ** 2)
        return weight * (y - eta), 0.5 * (weight * ratio - log1p(ratio))

    @staticmethod
    @portable
    def normalizer(y: Numeric, aux: Numeric) -> Numeric:
        return log_rising(0.5 * aux, 0.5)

    @staticmethod
    @portable
    def normalizer_slope(y: Numeric, aux: Numeric) -> Numeric:
        return 0.5 * log_rising_slope(0.5 * aux, 0.5)

    def constant(self, y: Numeric, trials: Numeric) -> Numeric:
        return -LOG_SQRT_2PI

    def information(self, y: Numeric, trials: Numeric, eta: Numeric, aux: Numeric) -> Numeric:
        # The second factor has a mean of 1. Without it, Newton steps towards distant rows would crawl.
        return (aux + 1.0) / (aux + 3.0) * (aux + 1.0) / (aux + (y - eta) ** 2)

    def variance(self, mean: Numeric, mean_square: Numeric, p: Parameters) -> Numeric:
        return p.sigma**2 * p.aux / (p.aux - 2.0)

    def cdf(self, y: Numeric, p: Parameters) -> Numeric:
        return student_cdf((y - p.eta) / p.sigma, p.aux)

    def outcome_derivatives(self, y: Numeric, p: Parameters) -> tuple[Numeric, Numeric]:
        gap, width = p.eta - y, p.aux * p.sigma**2
        inverse = 1 / (width + gap**2)
        pull = (p.aux + 1.0) * inverse
        return pull * gap, pull * (1.0 - 2.0 * width * inverse)

    def sample(self, rng: np.random.Generator, p: Parameters) -> Array:
        return p.eta + p.sigma * rng.standard_t(p.aux, p.eta.shape)

    def pymc(self, pm: Any, p: Parameters) -> tuple[Any, dict[str, Any]]:
        return pm.StudentT, {"nu": p.aux, "mu": p.eta, "sigma": p.sigma}


class Binomial(Family):
    """Successes out of `trials`; with one trial, a two-class label."""

    name, link, discrete, self_concordant = "binomial", "logit", True, True

    @staticmethod
    @portable
    def kernel(y: Numeric, trials: Numeric, eta: Numeric, aux: Numeric) -> Numeric:
        return y * eta - trials * softplus(eta)

    @staticmethod
    @portable
    def gradient(
        y: Numeric, trials: Numeric, eta: Numeric, aux: Numeric
    ) -> tuple[Numeric, Numeric]:
        return y - trials * expit(eta), 0.0

    def constant(self, y: Numeric, trials: Numeric) -> Numeric:
        return -np.log1p(trials) - special.betaln(y + 1.0, trials - y + 1.0)

    def information(self, y: Numeric, trials: Numeric, eta: Numeric, aux: Numeric) -> Numeric:
        rarer = expit(-abs(eta))
        return trials * rarer * (1.0 - rarer)

    def variance(self, mean: Numeric, mean_square: Numeric, p: Parameters) -> Numeric:
        return np.maximum(mean - mean_square / np.maximum(p.trials, 1.0), 0.0)

    def cdf(self, y: Numeric, p: Parameters) -> Numeric:
        count, failure = np.floor(y), special.expit(-p.eta)
        if np.any(p.trials > 1):
            failure = special.betainc(np.maximum(p.trials - count, 1), np.abs(count) + 1, failure)
        return np.where(count < 0, 0.0, np.where(count >= p.trials, 1.0, failure))

    def count_ratio(self, p: Parameters) -> CountRatio | None:
        return CountRatio(exp(p.eta), p.trials, -1) if np.any(p.trials > 1) else None

    def sample(self, rng: np.random.Generator, p: Parameters) -> Array:
        if np.all(p.trials == 1):
            return rng.random(p.eta.shape) * (1.0 + np.exp(-p.eta)) < 1.0
        return rng.binomial(np.asarray(p.trials, dtype=np.int64), special.expit(p.eta))

    def pymc(self, pm: Any, p: Parameters) -> tuple[Any, dict[str, Any]]:
        return pm.Binomial, {"n": np.asarray(p.trials, dtype=np.int64), "logit_p": p.eta}

    def check(self, y: Array, trials: Array | None, fitting: bool) -> None:
        self.refuse(y, (y < 0) | (y % 1 != 0), "a whole number of successes, at least 0")
        if trials is None:
            self.refuse(y, y > 1, "0 or 1 unless `trials` names the column with the trials")
        else:
            self.refuse(y, y > trials, "at most the number of trials")


class Poisson(Family):
    """Counts whose variance is their mean."""

    name, link, discrete, self_concordant = "poisson", "log", True, True

    @staticmethod
    @portable
    def kernel(y: Numeric, trials: Numeric, eta: Numeric, aux: Numeric) -> Numeric:
        return y * eta - exp(eta)

    @staticmethod
    @portable
    def gradient(
        y: Numeric, trials: Numeric, eta: Numeric, aux: Numeric
    ) -> tuple[Numeric, Numeric]:
        return y - exp(eta), 0.0

    def constant(self, y: Numeric, trials: Numeric) -> Numeric:
        return -special.gammaln(y + 1.0)

    def information(self, y: Numeric, trials: Numeric, eta: Numeric, aux: Numeric) -> Numeric:
        return exp(eta)

    def variance(self, mean: Numeric, mean_square: Numeric, p: Parameters) -> Numeric:
        return mean

    def cdf(self, y: Numeric, p: Parameters) -> Numeric:
        return (y >= 0) * special.gammaincc(np.floor(np.abs(y)) + 1.0, exp(p.eta))

    def count_ratio(self, p: Parameters) -> CountRatio:
        return CountRatio(exp(p.eta), 1.0, 0)

    def sample(self, rng: np.random.Generator, p: Parameters) -> Array:
        return _poisson(rng, exp(p.eta))

    def pymc(self, pm: Any, p: Parameters) -> tuple[Any, dict[str, Any]]:
        return pm.Poisson, {"mu": pm.math.exp(p.eta)}

    def check(self, y: Array, trials: Array | None, fitting: bool) -> None:
        self.refuse(y, y < 0, "non-negative")
        if not fitting:
            self.refuse(y, y % 1 != 0, "a whole number to have a probability")


class NegativeBinomial(Family):
    """Counts with variance ``mean + mean**2 / dispersion``."""

    name, link, discrete, aux_name = "negative_binomial", "log", True, "dispersion"
    default_aux = _RELATIVE_SPREAD

    @staticmethod
    @portable
    def kernel(y: Numeric, trials: Numeric, eta: Numeric, aux: Numeric) -> Numeric:
        return y * eta - (y + aux) * softplus(eta - log(aux))

    @staticmethod
    @portable
    def gradient(
        y: Numeric, trials: Numeric, eta: Numeric, aux: Numeric
    ) -> tuple[Numeric, Numeric]:
        odds = eta - log(aux)
        expected = (y + aux) * expit(odds)
        return y - expected, expected / aux - softplus(odds)

    @staticmethod
    @portable
    def normalizer(y: Numeric, aux: Numeric) -> Numeric:
        return log_rising(aux, y)

    @staticmethod
    @portable
    def normalizer_slope(y: Numeric, aux: Numeric) -> Numeric:
        return log_rising_slope(aux, y)

    def constant(self, y: Numeric, trials: Numeric) -> Numeric:
        return -special.gammaln(y + 1.0)

    def information(self, y: Numeric, trials: Numeric, eta: Numeric, aux: Numeric) -> Numeric:
        rarer = expit(-abs(eta - log(aux)))
        return (y + aux) * rarer * (1.0 - rarer)

    def variance(self, mean: Numeric, mean_square: Numeric, p: Parameters) -> Numeric:
        return mean + mean_square / p.aux

    def cdf(self, y: Numeric, p: Parameters) -> Numeric:
        success = special.expit(log(p.aux) - p.eta)
        return (y >= 0) * special.betainc(p.aux, np.floor(np.abs(y)) + 1.0, success)

    def count_ratio(self, p: Parameters) -> CountRatio:
        return CountRatio(1 / (1 + p.aux * exp(-p.eta)), p.aux, 1)

    def sample(self, rng: np.random.Generator, p: Parameters) -> Array:
        return _poisson(rng, Gamma().sample(rng, p))

    def pymc(self, pm: Any, p: Parameters) -> tuple[Any, dict[str, Any]]:
        return pm.NegativeBinomial, {"mu": pm.math.exp(p.eta), "alpha": p.aux}

    def check(self, y: Array, trials: Array | None, fitting: bool) -> None:
        self.refuse(y, (y < 0) | (y % 1 != 0), "a non-negative whole number")


class Gamma(Family):
    """Positive amounts with variance ``mean**2 / shape``."""

    name, link, aux_name = "gamma", "log", "shape"
    default_aux = _RELATIVE_SPREAD

    @staticmethod
    @portable
    def kernel(y: Numeric, trials: Numeric, eta: Numeric, aux: Numeric) -> Numeric:
        return aux * (log(y) - eta + 1.0 - y * exp(-eta))

    @staticmethod
    @portable
    def gradient(
        y: Numeric, trials: Numeric, eta: Numeric, aux: Numeric
    ) -> tuple[Numeric, Numeric]:
        ratio = y * exp(-eta)
        return aux * (ratio - 1.0), log(y) - eta + 1.0 - ratio

    @staticmethod
    @portable
    def normalizer(y: Numeric, aux: Numeric) -> Numeric:
        return 0.5 * log(aux) - stirling_error(aux)

    @staticmethod
    @portable
    def normalizer_slope(y: Numeric, aux: Numeric) -> Numeric:
        return 0.5 / aux - stirling_error_slope(aux)

    def constant(self, y: Numeric, trials: Numeric) -> Numeric:
        return -log(y) - LOG_SQRT_2PI

    def information(self, y: Numeric, trials: Numeric, eta: Numeric, aux: Numeric) -> Numeric:
        return aux * y * exp(-eta)

    def variance(self, mean: Numeric, mean_square: Numeric, p: Parameters) -> Numeric:
        return mean_square / p.aux

    def cdf(self, y: Numeric, p: Parameters) -> Numeric:
        return special.gammainc(p.aux, p.aux * np.maximum(y, 0.0) * exp(-p.eta))

    def tail(self, y: Array, p: Parameters, upper: Array) -> Array:
        found = p.aux * np.maximum(y, 0.0) * exp(-p.eta)
        shape = np.broadcast_to(p.aux, found.shape)
        for side, function in ((upper, special.gammaincc), (~upper, special.gammainc)):
            found[side] = function(shape[side], found[side])
        return found

    def outcome_derivatives(self, y: Numeric, p: Parameters) -> tuple[Numeric, Numeric]:
        power = (p.aux - 1.0) / y
        return power - p.aux * exp(-p.eta), -power / y

    def sample(self, rng: np.random.Generator, p: Parameters) -> Array:
        return rng.standard_gamma(p.aux, p.eta.shape) * exp(p.eta - log(p.aux))

    def pymc(self, pm: Any, p: Parameters) -> tuple[Any, dict[str, Any]]:
        return pm.Gamma, {"alpha": p.aux, "beta": p.aux * pm.math.exp(-p.eta)}

    def check(self, y: Array, trials: Array | None, fitting: bool) -> None:
        self.refuse(y, y <= 0, "positive")


class Softmax(Family):
    """One of three or more classes. `eta` has a leading axis with one entry for each class."""

    name, link, discrete = "softmax", "softmax", True

    def mean(self, p: Parameters) -> Numeric:
        return special.softmax(p.eta, axis=0)

    def log_kernel(self, y: Numeric, p: Parameters) -> Numeric:
        shifted = p.eta - p.eta.max(axis=0)
        chosen = sum((y == label) * eta for label, eta in enumerate(shifted))
        return chosen - np.log(np.exp(shifted).sum(axis=0))

    def sample(self, rng: np.random.Generator, p: Parameters) -> Array:
        return (self.mean(p)[:-1].cumsum(axis=0) < rng.random(p.eta.shape[1:])).sum(axis=0)

    def pymc(self, pm: Any, p: Parameters) -> tuple[Any, dict[str, Any]]:
        return pm.Categorical, {"logit_p": p.eta.T}


def _poisson(rng: np.random.Generator, rate: Array) -> Array:
    return np.where(rate < _LARGEST_RATE, rng.poisson(np.minimum(rate, _LARGEST_RATE)), rate)


FAMILIES: dict[str, Family] = {
    family.name: family
    for family in (Gaussian(), StudentT(), Poisson(), NegativeBinomial(), Binomial(), Gamma())
}
"""The families that the regressors offer, by name."""

SOFTMAX = Softmax()


def get_family(name: str) -> Family:
    """Look up any family, the multiclass one included."""
    return SOFTMAX if name == SOFTMAX.name else FAMILIES[name]
