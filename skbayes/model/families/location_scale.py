"""Families of errors about a mean, with a scale in the units of y."""

from typing import Any

import numpy as np
from scipy import special

from skbayes import priors
from skbayes.model.densities import PositivePrior
from skbayes.model.families.family import Family, Parameter, Parameters
from skbayes.model.families.student_cdf import student_cdf
from skbayes.model.links import IDENTITY, LOG, Link
from skbayes.model.special import (
    LOG_SQRT_2PI,
    exp,
    log,
    log1p,
    log_rising,
    log_rising_derivative,
    portable,
    where,
)
from skbayes.model.tails import STEP, log_beta_cdf, log_normal_tail
from skbayes.support.types import Array, Numeric

SIGMA = Parameter(
    "sigma",
    PositivePrior(priors.Exponential(1, autoscale=True)),
    role="sigma",
    is_scale=True,
    sharpness=3.0,
    information_power=-2.0,
)


class Symmetric(Family):
    """A location-scale family whose two tails mirror each other."""

    def standard_cdf(self, z: Numeric, p: Parameters) -> Numeric:
        """The CDF of the error over sigma."""
        raise NotImplementedError

    def cdf(self, y: Numeric, p: Parameters) -> Numeric:
        return self.standard_cdf((y - self.mu(p)) / p.sigma, p)

    def tail(self, y: Array, p: Parameters, upper: Array) -> Array:
        z = (y - self.mu(p)) / p.sigma
        return self.standard_cdf(np.where(upper, -z, z), p)

    def constant(self, y: Numeric, trials: Numeric) -> Numeric:
        return -LOG_SQRT_2PI

    def spread(self, p: Parameters) -> Numeric:
        return p.sigma

    def other_information(self, name: str, y: Array, p: Parameters, score: Array) -> Numeric:
        return 2 * p.sigma**2 * self.information(y, 1.0, self.mu(p), *self.other_values(p))


class Gaussian(Symmetric):
    """Normal errors."""

    name, links, others = "gaussian", (IDENTITY, LOG), (SIGMA,)

    def __init__(self, link: Link) -> None:
        super().__init__(link)
        self.is_normal = self.has_normal_noise = self.is_linear

    @staticmethod
    @portable
    def kernel(y: Numeric, trials: Numeric, mu: Numeric, sigma: Numeric) -> Numeric:
        return (y - mu) ** 2 * (-0.5 / sigma**2)

    @staticmethod
    @portable
    def gradient(y: Numeric, trials: Numeric, mu: Numeric, sigma: Numeric) -> tuple[Numeric, ...]:
        z = (y - mu) / sigma
        return z / sigma, z * z / sigma

    @staticmethod
    def information(y: Numeric, trials: Numeric, mu: Numeric, sigma: Numeric) -> Numeric:
        return 1 / sigma**2

    @staticmethod
    @portable
    def normalizer(y: Numeric, sigma: Numeric) -> Numeric:
        return -log(sigma)

    @staticmethod
    @portable
    def normalizer_gradient(y: Numeric, sigma: Numeric) -> tuple[Numeric, ...]:
        return (-1.0 / sigma,)

    @staticmethod
    @portable
    def log_tail(y: Numeric, side: Numeric, mu: Numeric, sigma: Numeric) -> Numeric:
        return log_normal_tail(side * (y - mu) / sigma)

    @staticmethod
    @portable
    def tail_gradient(
        y: Numeric, side: Numeric, log_tail: Numeric, mu: Numeric, sigma: Numeric
    ) -> tuple[Numeric, ...]:
        z = side * (y - mu) / sigma
        hazard = where(z < 1e4, exp(-0.5 * z * z - LOG_SQRT_2PI - log_tail), z) / sigma
        return side * hazard, z * hazard

    def variance(self, p: Parameters) -> Numeric:
        return p.sigma**2

    def standard_cdf(self, z: Numeric, p: Parameters) -> Numeric:
        return special.ndtr(z)

    def outcome_derivatives(self, y: Numeric, p: Parameters) -> tuple[Numeric, Numeric]:
        return (self.mu(p) - y) / p.sigma**2, -1 / p.sigma**2

    def sample(self, rng: np.random.Generator, p: Parameters) -> Array:
        return self.mu(p) + p.sigma * rng.standard_normal(p.eta.shape)

    def pymc(self, pm: Any, mu: Any, p: Parameters) -> tuple[Any, dict[str, Any]]:
        return pm.Normal, {"mu": mu, "sigma": p.sigma}


_NU = Parameter(
    "nu",
    PositivePrior(priors.Gamma(2, 0.1), shift=2.0),
    link=None,
    has_limit=True,
    sharpness=0.65,
    information_power=0.0,
)


@portable
def _log_student_tail(z: Numeric, nu: Numeric) -> Numeric:
    both = log_beta_cdf(0.5 * nu, 0.5, nu / (nu + z * z), z * z / (nu + z * z))
    return where(z > 0, both + log(0.5), log1p(-0.5 * exp(both)))


class StudentT(Symmetric):
    """Student-t errors with `nu` degrees of freedom."""

    name, links, others, heavy_tailed = "student_t", (IDENTITY,), (SIGMA, _NU), True

    @staticmethod
    @portable
    def kernel(y: Numeric, trials: Numeric, mu: Numeric, sigma: Numeric, nu: Numeric) -> Numeric:
        return -0.5 * (nu + 1.0) * log1p((y - mu) ** 2 * (1.0 / (nu * sigma**2)))

    @staticmethod
    @portable
    def gradient(
        y: Numeric, trials: Numeric, mu: Numeric, sigma: Numeric, nu: Numeric
    ) -> tuple[Numeric, ...]:
        z, ratio = (y - mu) / sigma, (y - mu) ** 2 * (1.0 / (nu * sigma**2))
        weight = (nu + 1.0) / (nu + z * z)
        return weight * z / sigma, weight * z * z / sigma, 0.5 * (weight * ratio - log1p(ratio))

    @staticmethod
    def information(
        y: Numeric, trials: Numeric, mu: Numeric, sigma: Numeric, nu: Numeric
    ) -> Numeric:
        # Unlike its mean, this is small for distant rows, towards which Newton steps would crawl.
        return (nu + 1.0) ** 2 / (nu + 3.0) / (nu * sigma**2 + (y - mu) ** 2)

    @staticmethod
    @portable
    def normalizer(y: Numeric, sigma: Numeric, nu: Numeric) -> Numeric:
        return log_rising(0.5 * nu, 0.5) - log(sigma)

    @staticmethod
    @portable
    def normalizer_gradient(y: Numeric, sigma: Numeric, nu: Numeric) -> tuple[Numeric, ...]:
        return -1.0 / sigma, 0.5 * log_rising_derivative(0.5 * nu, 0.5)

    @staticmethod
    @portable
    def log_tail(y: Numeric, side: Numeric, mu: Numeric, sigma: Numeric, nu: Numeric) -> Numeric:
        return _log_student_tail(side * (y - mu) / sigma, nu)

    @staticmethod
    @portable
    def tail_gradient(
        y: Numeric, side: Numeric, log_tail: Numeric, mu: Numeric, sigma: Numeric, nu: Numeric
    ) -> tuple[Numeric, ...]:
        z, step = side * (y - mu) / sigma, STEP * nu
        log_density = log_rising(0.5 * nu, 0.5) - 0.5 * (nu + 1.0) * log1p(z * z / nu)
        hazard = exp(log_density - LOG_SQRT_2PI - log_tail) / sigma
        return side * hazard, z * hazard, (_log_student_tail(z, nu + step) - log_tail) / step

    def variance(self, p: Parameters) -> Numeric:
        return p.sigma**2 * p.nu / (p.nu - 2.0)

    def moment_limit(self, p: Parameters) -> Numeric:
        return p.nu

    def standard_cdf(self, z: Numeric, p: Parameters) -> Numeric:
        return student_cdf(z, p.nu)

    def outcome_derivatives(self, y: Numeric, p: Parameters) -> tuple[Numeric, Numeric]:
        gap, width = p.eta - y, p.nu * p.sigma**2
        inverse = 1 / (width + gap**2)
        weight = (p.nu + 1.0) * inverse
        return weight * gap, weight * (1.0 - 2.0 * width * inverse)

    def sample(self, rng: np.random.Generator, p: Parameters) -> Array:
        return p.eta + p.sigma * rng.standard_t(p.nu, p.eta.shape)

    def pymc(self, pm: Any, mu: Any, p: Parameters) -> tuple[Any, dict[str, Any]]:
        return pm.StudentT, {"nu": p.nu, "mu": mu, "sigma": p.sigma}
