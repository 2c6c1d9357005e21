"""Positive amounts whose log is a location plus scaled noise."""

from typing import Any

import numpy as np
from scipy import special

from skbayes import priors
from skbayes.model.densities import PositivePrior
from skbayes.model.families.family import Family, Parameter, Parameters, get_family
from skbayes.model.families.location_scale import SIGMA, Gaussian
from skbayes.model.links import LOG
from skbayes.model.special import LOG_SQRT_2PI, exp, exponential_cdf, log, portable, where
from skbayes.support.types import Array, Numeric

_normal_kernel, _normal_gradient = Gaussian.kernel, Gaussian.gradient
_ZETA = special.zeta([2, 3, 4])


class Positive(Family):
    """A family of positive amounts, under the log link."""

    links, kernel_scale, support = (LOG,), LOG, LOG

    def advice(self, y: Array) -> str:
        if (y < 0).any():
            return "use family='gaussian' with link='log', which takes any number"
        return "keep the zeros with family='hurdle_gamma' or 'hurdle_lognormal'"


class _LogLocation(Positive):
    """The log of y is eta plus noise."""

    def cdf(self, y: Numeric, p: Parameters) -> Numeric:
        return self.tail(y, p, np.array(False))

    def residual(self, y: Numeric, p: Parameters) -> Numeric:
        """log y less eta, for any real y."""
        with np.errstate(divide="ignore"):
            return np.log(np.maximum(y, 0.0)) - p.eta


class Lognormal(_LogLocation):
    """log y is normal about eta. It is fitted as that Gaussian model, so `mu` is the median."""

    name, others, has_normal_noise = "lognormal", (SIGMA,), True
    information = staticmethod(Gaussian.information)
    normalizer = staticmethod(Gaussian.normalizer)
    normalizer_gradient = staticmethod(Gaussian.normalizer_gradient)

    @staticmethod
    @portable
    def kernel(y: Numeric, trials: Numeric, log_mu: Numeric, sigma: Numeric) -> Numeric:
        return _normal_kernel(log(y), trials, log_mu, sigma)

    @staticmethod
    @portable
    def gradient(
        y: Numeric, trials: Numeric, log_mu: Numeric, sigma: Numeric
    ) -> tuple[Numeric, ...]:
        return _normal_gradient(log(y), trials, log_mu, sigma)

    @staticmethod
    def log_tail(y: Numeric, side: Numeric, log_mu: Numeric, sigma: Numeric) -> Numeric:
        return Gaussian.log_tail(log(y), side, log_mu, sigma)

    @staticmethod
    def tail_gradient(y: Numeric, *arguments: Numeric) -> tuple[Numeric, ...]:
        return Gaussian.tail_gradient(log(y), *arguments)

    def constant(self, y: Numeric, trials: Numeric) -> Numeric:
        return -log(y) - LOG_SQRT_2PI

    def other_information(self, name: str, y: Array, p: Parameters, score: Array) -> Numeric:
        return 2.0

    def mean(self, p: Parameters) -> Numeric:
        return exp(p.eta + p.sigma**2 / 2)

    def variance(self, p: Parameters) -> Numeric:
        return self.mean(p) ** 2 * np.expm1(p.sigma**2)

    def tail(self, y: Array, p: Parameters, upper: Any) -> Array:
        return special.ndtr(self.residual(y, p) * (np.where(upper, -1.0, 1.0) / p.sigma))

    def outcome_derivatives(self, y: Numeric, p: Parameters) -> tuple[Numeric, Numeric]:
        power = -1.0 - self.residual(y, p) / p.sigma**2
        return power / y, -(power + p.sigma**-2) / y**2

    def sample(self, rng: np.random.Generator, p: Parameters) -> Array:
        return exp(p.eta + p.sigma * rng.standard_normal(p.eta.shape))

    def pymc(self, pm: Any, mu: Any, p: Parameters) -> tuple[Any, dict[str, Any]]:
        return pm.LogNormal, {"mu": p.eta, "sigma": p.sigma}

    def pooled_eta(self, y: Array, weights: Array, trials: Array) -> float:
        return float(np.average(np.log(y), weights=weights))

    def stand_in(self, y: Array) -> tuple[Family, Array]:
        return get_family(Gaussian.name), np.log(y)


# One over the shape is the scale of the noise in log y.
_SHAPE = Parameter(
    "shape",
    PositivePrior(priors.Exponential(1), power=-1.0),
    sharpness=3.0,
    information_power=2.0,
)


class Weibull(_LogLocation):
    """`mu` is the scale: P(Y > y) is ``exp(-(y / mu) ** shape)``."""

    name, others, is_coupled = "weibull", (_SHAPE,), True

    def advice(self, y: Array) -> str:
        if (y < 0).any():
            return "choose another family"
        return (
            "give an event at time 0 the smallest time that could have been recorded, and mark it as "
            "censored on the 'left'. For amounts with true zeros, use family='hurdle_gamma'"
        )

    @staticmethod
    @portable
    def kernel(y: Numeric, trials: Numeric, log_mu: Numeric, shape: Numeric) -> Numeric:
        z = shape * (log(y) - log_mu)
        return z - exp(z)

    @staticmethod
    @portable
    def gradient(
        y: Numeric, trials: Numeric, log_mu: Numeric, shape: Numeric
    ) -> tuple[Numeric, ...]:
        excess = exp(shape * (log(y) - log_mu)) - 1.0
        return shape * excess, (log_mu - log(y)) * excess

    @staticmethod
    def information(y: Numeric, trials: Numeric, log_mu: Numeric, shape: Numeric) -> Numeric:
        return shape**2 * exp(shape * (log(y) - log_mu))

    @staticmethod
    @portable
    def normalizer(y: Numeric, shape: Numeric) -> Numeric:
        return log(shape)

    @staticmethod
    @portable
    def normalizer_gradient(y: Numeric, shape: Numeric) -> tuple[Numeric, ...]:
        return (1.0 / shape,)

    @staticmethod
    @portable
    def log_tail(y: Numeric, side: Numeric, log_mu: Numeric, shape: Numeric) -> Numeric:
        z = shape * (log(y) - log_mu)
        lower = log(exponential_cdf(exp(np.maximum(z, -50.0)))) + np.minimum(z + 50.0, 0.0)
        return where(side > 0, -exp(z), lower)

    @staticmethod
    @portable
    def tail_gradient(
        y: Numeric, side: Numeric, log_tail: Numeric, log_mu: Numeric, shape: Numeric
    ) -> tuple[Numeric, ...]:
        z = shape * (log(y) - log_mu)
        rise = where(side > 0, log_tail, exp(z - exp(z) - log_tail))  # The derivative in z.
        return -shape * rise, z / shape * rise

    def constant(self, y: Numeric, trials: Numeric) -> Numeric:
        return -log(y)

    def other_information(self, name: str, y: Array, p: Parameters, score: Array) -> Numeric:
        return np.pi**2 / 6 + (1 - np.euler_gamma) ** 2

    def mean(self, p: Parameters) -> Numeric:
        return exp(p.eta + special.gammaln(1 + 1 / p.shape))

    def variance(self, p: Parameters) -> Numeric:
        r = 1 / p.shape
        first, second = special.gammaln(1 + r), special.gammaln(1 + 2 * r)
        series = r * r * (_ZETA[0] - r * (2 * _ZETA[1] - r * 3.5 * _ZETA[2]))  # Where those cancel.
        return exp(2 * (p.eta + first)) * np.expm1(np.where(r < 5e-4, series, second - 2 * first))

    def latent_variance(self, p: Parameters) -> Numeric:
        return np.pi**2 / 6 / p.shape**2

    def tail(self, y: Array, p: Parameters, upper: Any) -> Array:
        hazard = exp(p.shape * self.residual(y, p))
        return np.where(upper, exp(-hazard), -np.expm1(-hazard))

    def outcome_derivatives(self, y: Numeric, p: Parameters) -> tuple[Numeric, Numeric]:
        rate = p.shape * exp(p.shape * self.residual(y, p))
        return (p.shape - 1 - rate) / y, (1 - p.shape) * (1 + rate) / y**2

    def sample(self, rng: np.random.Generator, p: Parameters) -> Array:
        return exp(p.eta) * rng.standard_exponential(p.eta.shape) ** (1 / p.shape)

    def pymc(self, pm: Any, mu: Any, p: Parameters) -> tuple[Any, dict[str, Any]]:
        return pm.Weibull, {"alpha": p.shape, "beta": mu}

    def pooled_others(self, y: Array, weights: Array) -> dict[str, float]:
        variance = np.cov(np.log(y), aweights=weights, bias=True)
        return {"shape": float(0.5 * np.log(np.pi**2 / 6 / variance))} if variance > 0 else {}
