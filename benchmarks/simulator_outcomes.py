"""The simulator's distributions of an outcome, with SciPy alone.

Those that SciPy lacks have the two methods that the simulator needs: `rvs`, and `logpmf` or `logpdf`.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special, stats

_INVERSE_LINKS = {
    "logit": special.expit,
    "probit": stats.norm.cdf,
    "cloglog": stats.gumbel_l.cdf,
    "identity": np.asarray,
    "log": np.exp,
}


@dataclass
class Categorical:
    """Classes 0, 1, ..., with a row of `probabilities` for each."""

    probabilities: Any

    @property
    def logs(self) -> Any:
        """The log probabilities."""
        with np.errstate(divide="ignore"):
            return np.log(self.probabilities)

    def rvs(self, random_state: np.random.Generator) -> Any:
        """Draw a class for each column."""
        return (self.logs + random_state.gumbel(size=self.logs.shape)).argmax(axis=0)

    def logpmf(self, y: Any) -> Any:
        """The log probability of each column's class."""
        return self.logs[y, np.arange(len(y))]


@dataclass
class ZeroInflated:
    """Zero with probability `zero`, and otherwise a count from `base`, which may be zero too."""

    base: Any
    zero: Any

    def rvs(self, random_state: np.random.Generator) -> Any:
        """Draw an outcome for each row."""
        y = self.base.rvs(random_state=random_state)
        return y * (random_state.random(len(y)) >= self.zero)

    def logpmf(self, y: Any) -> Any:
        """The log probability of each row's count."""
        plain = np.log1p(-self.zero) + self.base.logpmf(y)
        return np.where(y == 0, np.logaddexp(np.log(self.zero), plain), plain)


@dataclass
class Hurdle:
    """Zero with probability `zero`, and otherwise from `base` given that it is positive."""

    base: Any
    zero: Any

    def rvs(self, random_state: np.random.Generator) -> Any:
        """Draw an outcome for each row, by inverting the upper tail."""
        positive = self.base.sf(0)
        y = self.base.isf(positive * random_state.random(len(positive)))
        y *= random_state.random(len(y)) >= self.zero
        return y.astype(int) if hasattr(self.base, "logpmf") else y

    def logpdf(self, y: Any) -> Any:
        """The log probability of a zero or a count, or the log density of an amount."""
        plain = log_density(self.base, np.where(y == 0, 1, y)) - self.base.logsf(0)
        return np.where(y == 0, np.log(self.zero), np.log1p(-self.zero) + plain)


def log_density(distribution: Any, y: Any) -> Any:
    """The log probability or the log density, whichever the distribution has."""
    return (getattr(distribution, "logpmf", None) or distribution.logpdf)(y)


def ordinal(eta: Any, thresholds: Any, link: str | None) -> Categorical:
    """Ranks with P(y <= k) = F(thresholds[k] - eta)."""
    up_to = _INVERSE_LINKS[link or "logit"](thresholds[:, None] - eta)
    return Categorical(np.diff(up_to, axis=0, prepend=0, append=1))


def plain(family: str, eta: Any, link: str | None, sigma: Any, aux: Any, trials: Any) -> Any:
    """The distribution of a family with one linear predictor and no extra zeros."""
    match family:
        case "gaussian":
            return stats.norm(_INVERSE_LINKS[link or "identity"](eta), sigma)
        case "student_t":
            return stats.t(aux, eta, sigma)
        case "poisson":
            return stats.poisson(np.exp(eta))
        case "negative_binomial":
            return stats.nbinom(aux, aux / (aux + np.exp(eta)))
        case "gamma":
            return stats.gamma(aux, scale=np.exp(eta) / aux)
        case "lognormal":
            return stats.lognorm(sigma, scale=np.exp(eta))
        case "weibull":
            return stats.weibull_min(aux, scale=np.exp(eta))
    chance = _INVERSE_LINKS[link or "logit"](eta)
    match family:
        case "beta":
            return stats.beta(aux * chance, aux * (1 - chance))
        case "beta_binomial":
            return stats.betabinom(trials, aux * chance, aux * (1 - chance))
        case "binomial" | "binary":
            return stats.binom(trials if family == "binomial" else 1, chance)
    raise ValueError(f"The simulator has no family {family!r}.")
