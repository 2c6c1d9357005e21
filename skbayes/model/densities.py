"""The mathematics of the priors: log densities with their gradients, and direct draws.

Each kind of prior is a row of constants for one of two formulas, so the samplers need no cases.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from skbayes import priors
from skbayes.model.special import exp, log1p, portable
from skbayes.support.types import Array, Numeric


@dataclass(frozen=True)
class PositivePrior:
    """``(parameter - shift) ** power`` follows `prior`, which is already scaled.

    Under a `Beta` prior, the parameter is the odds of the probability that follows it.
    """

    prior: Any
    power: float = 1.0
    shift: float = 0.0

    def constants(self) -> tuple[float, ...]:
        """The argument of `positive_log_density` for this prior."""
        scale, shape, linear, inverse, square, tail, df = 1.0, 1.0, 0.0, 0.0, 0.0, 0.0, 1.0
        match self.prior:
            case priors.Exponential(rate):
                scale, linear = 1 / rate, 1.0
            case priors.Gamma(shape, rate):
                scale, linear = 1 / rate, 1.0
            case priors.InverseGamma(shape, scale):
                shape, inverse = -shape, 1.0
            case priors.HalfNormal(scale):
                square = 0.5
            case priors.HalfStudentT(df, scale):
                tail = (df + 1) / 2
            case priors.HalfCauchy(scale):
                tail = 1.0
            case priors.Beta(a, b):
                return 0.5, 0.0, 2 * a, 0.0, 0.0, 0.0, a + b, 1.0
            case other if not _has_no_density(other):
                raise _unknown(other)
        return self.power, math.log(scale), shape, linear, inverse, square, tail, df

    def typical_log(self) -> float:
        """A value of ``log(parameter - shift)`` in the bulk of the prior, or 0 if it is flat."""
        if isinstance(self.prior, priors.Beta):
            return math.log(self.prior.a / self.prior.b)
        power, log_scale, shape = self.constants()[:3]
        return (log_scale + math.copysign(1, shape) * math.log(max(abs(shape), 1.0))) / power

    def sample_log(self, rng: np.random.Generator, size: int) -> Array:
        """Draw ``log(parameter - shift)``."""
        if isinstance(self.prior, priors.Beta):
            a, b = (PositivePrior(priors.Gamma(shape, 1)) for shape in (self.prior.a, self.prior.b))
            return np.clip(a.sample_log(rng, size) - b.sample_log(rng, size), -300.0, 300.0)
        return np.log(sample_prior(self.prior, rng, size)) / self.power

    def describe(self, name: str) -> str:
        """Say what has which prior."""
        if (self.power, self.shift) == (1, 0):
            return describe(self.prior)
        base = f"{name} - {self.shift:g}" if self.shift else name
        subject = {1: base, -0.5: f"1/sqrt({base})"}.get(self.power, f"{base}^{self.power:g}")
        return f"{subject} ~ {describe(self.prior)}"


@portable
def positive_log_density(t: Numeric, constants: Any) -> tuple[Numeric, Numeric]:
    """The log density of ``t = log(parameter - shift)``, up to a constant, and its derivative."""
    power, shape, tail = constants[0], constants[2], constants[6]
    log_x = power * t - constants[1]
    x = exp(log_x)
    linear, inverse, square = constants[3] * x, constants[4] / x, constants[5] * x * x
    ratio = x * x / constants[7]
    value = shape * log_x - linear - inverse - square - tail * log1p(ratio)
    return value, power * (shape - linear + inverse - 2.0 * (square + tail * ratio / (1.0 + ratio)))


def location_constants(prior: Any) -> tuple[float, ...]:
    """The argument of `location_log_density`: all zeros but df for a flat or a joint prior."""
    match prior:
        case priors.Normal(loc, scale):
            return loc, 1 / scale, 0.5, 0.0, 0.0, 1.0
        case priors.Laplace(loc, scale):
            return loc, 1 / scale, 0.0, 1.0, 0.0, 1.0
        case priors.StudentT(df, loc, scale):
            return loc, 1 / scale, 0.0, 0.0, (df + 1) / 2, df
        case priors.Cauchy(loc, scale):
            return loc, 1 / scale, 0.0, 0.0, 1.0, 1.0
    if not _has_no_density(prior):
        raise _unknown(prior)
    return 0.0, 0.0, 0.0, 0.0, 0.0, 1.0


@portable
def location_log_density(theta: Numeric, constants: Any) -> tuple[Numeric, Numeric]:
    """The log density of a coefficient, up to a constant, and its derivative."""
    square, linear, tail, df = constants[2], constants[3], constants[4], constants[5]
    z = (theta - constants[0]) * constants[1]
    value = -square * z * z - linear * abs(z) - tail * log1p(z * z / df)
    derivative = -2.0 * z * (square + tail / (df + z * z)) - linear * (2.0 * (z > 0) - 1.0)
    return value, derivative * constants[1]


def location_precision(theta: Array, constants: Array) -> Array:
    """The precision of a normal prior with about the real one's gradient at `theta`."""
    loc, inverse_scale, square, linear, tail, df = constants
    z = (theta - loc) * inverse_scale
    return inverse_scale**2 * (2 * square + linear / np.sqrt(1 + z * z) + 2 * tail / (df + z * z))


@portable
def partial_correlation_log_density(t: Numeric, shape: Numeric) -> tuple[Numeric, Numeric]:
    """The log density of the inverse tanh of one partial correlation, and its derivative.

    Under an LKJ prior the canonical partial correlations are independent, each a symmetric
    beta with this `shape` (Lewandowski, Kurowicka and Joe 2009).
    """
    small = exp(-2.0 * abs(t))
    return -2.0 * shape * (abs(t) + log1p(small)), -2.0 * shape * np.tanh(t)


@portable
def fill_covariance_root(sd: Array, angles: Array, out: Array) -> None:
    """Write the Cholesky factor of a covariance into the lower triangle of `out`.

    ``angles[i, j]`` is the inverse tanh of a canonical partial correlation. In NumPy every
    argument may have a trailing axis of draws.
    """
    for i in range(len(sd)):
        remaining = sd[i]
        for j in range(i):
            out[i, j] = remaining * np.tanh(angles[i, j])
            remaining = remaining / np.cosh(angles[i, j])
        out[i, i] = remaining


def sample_prior(prior: Any, rng: np.random.Generator, size: int) -> Array:
    """Draw from a scaled, proper prior of one parameter."""
    match prior:
        case priors.Normal(loc, scale):
            return rng.normal(loc, scale, size)
        case priors.Laplace(loc, scale):
            return rng.laplace(loc, scale, size)
        case priors.StudentT(df, loc, scale):
            return loc + scale * rng.standard_t(df, size)
        case priors.Cauchy(loc, scale):
            return loc + scale * rng.standard_cauchy(size)
        case priors.Exponential(rate):
            return rng.exponential(1 / rate, size)
        case priors.Gamma(shape, rate):
            return np.maximum(rng.gamma(shape, 1 / rate, size), 1e-300)
        case priors.InverseGamma(shape, scale):
            return 1 / sample_prior(priors.Gamma(shape, scale), rng, size)
        case priors.HalfNormal(scale):
            return np.abs(rng.normal(0, scale, size))
        case priors.HalfStudentT(df, scale):
            return scale * np.abs(rng.standard_t(df, size))
        case priors.HalfCauchy(scale):
            return scale * np.abs(rng.standard_cauchy(size))
    if not priors.is_pymc_prior(prior):
        raise _unknown(prior)
    import pymc

    return np.asarray(pymc.draw(prior, draws=size, random_seed=rng), dtype=float).reshape(size)


def describe(prior: Any) -> str:
    """Print any prior briefly."""
    if priors.is_pymc_prior(prior):
        return "pymc." + type(prior.owner.op).__name__.removesuffix("RV")
    return str(prior)


def _has_no_density(prior: Any) -> bool:
    """Whether the formulas here are to take a prior for flat: it is, or other code sees to it."""
    return isinstance(prior, priors.Flat | priors.JointPrior) or priors.is_pymc_prior(prior)


def _unknown(prior: Any) -> NotImplementedError:
    return NotImplementedError(f"The prior {prior!r} lacks its case in {__name__}.")
