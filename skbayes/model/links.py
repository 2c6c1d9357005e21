"""Links: from a parameter to the scale on which its terms add up, and back."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special

from skbayes.model.special import (
    LOG_SQRT_2PI,
    exp,
    expit,
    exponential_cdf,
    log,
    portable,
    scaled_normal_tail,
)
from skbayes.support.types import Array, Numeric

Map = Callable[[Numeric], Numeric]


class Link:
    """A smooth, increasing function from a parameter to its linear predictor `eta`."""

    name: str
    units: str | None = None  # What to call the scale of eta, unless it is that of y.
    domain = "finite"  # The values that `forward` takes, in words.

    def forward(self, value: Numeric) -> Numeric:
        """From the parameter to eta."""
        raise NotImplementedError

    @staticmethod
    def inverse(eta: Numeric) -> Numeric:
        """From eta to the parameter. This and `derivative` must be `portable`."""
        raise NotImplementedError

    @staticmethod
    def derivative(eta: Numeric) -> Numeric:
        """The derivative of `inverse`."""
        raise NotImplementedError

    def pymc(self, pt: Any, eta: Any) -> Any:
        """`inverse`, written with the functions of ``pytensor.tensor``."""
        raise NotImplementedError

    def onto(self, scale: "Link") -> tuple[Map, Map]:
        """The map from eta to the parameter on the scale of another link, and its derivative."""
        if scale is self:
            return IDENTITY.inverse, IDENTITY.derivative
        if scale is IDENTITY:
            return self.inverse, self.derivative
        raise NotImplementedError(f"The {self.name} link has no map onto the {scale.name} scale.")

    def match_moments(self, mean: Numeric, variance: Numeric) -> tuple[Numeric, Numeric]:
        """Roughly the mean and variance of eta that give the parameter these."""
        eta = self.forward(mean)
        return eta, variance / self.derivative(eta) ** 2

    def typical_offset(self, offset: Array, weights: Array | None) -> float:
        """The one offset that does about as much to the mean of y as those of the rows."""
        return float(np.average(offset, weights=weights))

    def log_likeness(self, eta: Numeric) -> Numeric:
        """From 0 to 1, how far the parameter is an exponential of eta here, or one less that."""
        return 0.0


class Identity(Link):
    """The parameter itself."""

    name = "identity"

    def forward(self, value: Numeric) -> Numeric:
        return value

    @staticmethod
    @portable
    def inverse(eta: Numeric) -> Numeric:
        return eta

    @staticmethod
    @portable
    def derivative(eta: Numeric) -> Numeric:
        return 1.0

    def pymc(self, pt: Any, eta: Any) -> Any:
        return eta


class Log(Link):
    """The log of a positive parameter."""

    name, units, domain = "log", "log scale", "positive"

    def forward(self, value: Numeric) -> Numeric:
        return np.log(value)

    @staticmethod
    @portable
    def inverse(eta: Numeric) -> Numeric:
        return exp(eta)

    derivative = inverse

    def pymc(self, pt: Any, eta: Any) -> Any:
        return pt.exp(eta)

    def match_moments(self, mean: Numeric, variance: Numeric) -> tuple[Numeric, Numeric]:
        spread = np.log1p(variance / mean / mean)
        return np.log(mean) - spread / 2, spread

    def typical_offset(self, offset: Array, weights: Array | None) -> float:
        largest = offset.max()
        return float(largest + np.log(np.average(np.exp(offset - largest), weights=weights)))

    def log_likeness(self, eta: Numeric) -> Numeric:
        return 1.0


class BoundedLog(Log):
    """Stops where the family has reached its limit to every digit. Going on would overflow."""

    @staticmethod
    @portable
    def inverse(eta: Numeric) -> Numeric:
        return exp(np.minimum(eta, 100.0))

    derivative = inverse


class ProbabilityLink(Link):
    """The inverse CDF of a latent noise with this `variance`.

    Families work with the log odds, which keep their digits however close the probability is to 1.
    """

    domain, variance = "strictly between 0 and 1", 1.0
    log_odds: Any
    log_odds_derivative: Any

    def pymc_log_odds(self, pm: Any, eta: Any) -> Any:
        """`log_odds`, written with PyMC's functions."""
        raise NotImplementedError

    def onto(self, scale: Link) -> tuple[Map, Map]:
        if scale is LOGIT and self is not LOGIT:
            return self.log_odds, self.log_odds_derivative
        return super().onto(scale)

    def log_likeness(self, eta: Numeric) -> Numeric:
        return np.interp(np.abs(self.onto(LOGIT)[0](eta)), (4.0, 7.0), (0.0, 1.0))


class Logit(ProbabilityLink):
    """The log odds."""

    name, units, variance = "logit", "log odds", np.pi**2 / 3

    def forward(self, value: Numeric) -> Numeric:
        return special.logit(value)

    @staticmethod
    @portable
    def inverse(eta: Numeric) -> Numeric:
        return expit(eta)

    @staticmethod
    @portable
    def derivative(eta: Numeric) -> Numeric:
        rarer = expit(-abs(eta))
        return rarer * (1.0 - rarer)

    def pymc(self, pt: Any, eta: Any) -> Any:
        return pt.sigmoid(eta)

    def pymc_log_odds(self, pm: Any, eta: Any) -> Any:
        return eta


class Probit(ProbabilityLink):
    """The normal quantile of a probability."""

    name, units = "probit", "probit scale"

    def forward(self, value: Numeric) -> Numeric:
        return special.ndtri(value)

    @staticmethod
    @portable
    def inverse(eta: Numeric) -> Numeric:
        rarer = scaled_normal_tail(abs(eta)) * exp(-0.5 * eta * eta)
        return rarer + (eta > 0) * (1.0 - 2.0 * rarer)

    @staticmethod
    @portable
    def derivative(eta: Numeric) -> Numeric:
        return exp(-0.5 * eta * eta - LOG_SQRT_2PI)

    @staticmethod
    @portable
    def log_odds(eta: Numeric) -> Numeric:
        scaled, exponent = scaled_normal_tail(abs(eta)), 0.5 * eta * eta
        return (2.0 * (eta > 0) - 1.0) * (exponent + log(1.0 / scaled - exp(-exponent)))

    @staticmethod
    @portable
    def log_odds_derivative(eta: Numeric) -> Numeric:
        scaled = scaled_normal_tail(abs(eta))
        return exp(-LOG_SQRT_2PI) / (scaled * (1.0 - scaled * exp(-0.5 * eta * eta)))

    def pymc(self, pt: Any, eta: Any) -> Any:
        return pt.erfc(-eta / np.sqrt(2)) / 2

    def pymc_log_odds(self, pm: Any, eta: Any) -> Any:
        return pm.logcdf(pm.Normal.dist(), eta) - pm.logcdf(pm.Normal.dist(), -eta)


@portable
def _hazard(eta: Numeric) -> tuple[Numeric, Numeric]:
    """exp(eta), kept finite and positive, and the chance of an event under that hazard."""
    hazard = exp(np.minimum(np.maximum(eta, -700.0), 700.0))
    return hazard, exponential_cdf(hazard)


class Cloglog(ProbabilityLink):
    """The log of the cumulative hazard that gives an event this probability."""

    name, units, variance = "cloglog", "log hazard", np.pi**2 / 6

    def forward(self, value: Numeric) -> Numeric:
        return np.log(-np.log1p(-value))

    @staticmethod
    @portable
    def inverse(eta: Numeric) -> Numeric:
        return _hazard(eta)[1]

    @staticmethod
    @portable
    def derivative(eta: Numeric) -> Numeric:
        return exp(eta - _hazard(eta)[0])

    @staticmethod
    @portable
    def log_odds(eta: Numeric) -> Numeric:
        hazard, chance = _hazard(eta)
        return hazard + eta + log(chance / hazard)

    @staticmethod
    @portable
    def log_odds_derivative(eta: Numeric) -> Numeric:
        hazard, chance = _hazard(eta)
        return hazard / chance

    def pymc(self, pt: Any, eta: Any) -> Any:
        return -pt.expm1(-pt.exp(eta))

    def pymc_log_odds(self, pm: Any, eta: Any) -> Any:
        return pm.math.exp(eta) + pm.logcdf(pm.Exponential.dist(1), pm.math.exp(eta))


IDENTITY, LOG, LOGIT, PROBIT, CLOGLOG = Identity(), Log(), Logit(), Probit(), Cloglog()
