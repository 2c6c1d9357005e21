"""Shares between 0 and 1, and successes whose chance is such a share."""

from typing import Any

import numpy as np
from scipy import special

from skbayes.model.families.beta_binomial_cdf import beta_binomial_cdf
from skbayes.model.families.binomial import Binomial
from skbayes.model.families.family import Family, Parameter, Parameters
from skbayes.model.links import CLOGLOG, LOGIT, PROBIT, BoundedLog, Link
from skbayes.model.special import (
    LOG_SQRT_2PI,
    expit,
    gamma_information,
    log,
    log1p,
    log_rising,
    log_rising_derivative,
    portable,
    softplus,
    stirling_error,
    stirling_error_derivative,
    where,
)
from skbayes.model.tails import STEP, beta_cdf, log_beta_cdf
from skbayes.support.types import Array, Numeric

_binomial_kernel, _binomial_gradient = Binomial.kernel, Binomial.gradient
_MOST_FOR_LOG_GAMMA = 1e4


@portable
def _shapes(log_odds: Numeric, precision: Numeric) -> tuple[Numeric, Numeric]:
    return precision * expit(log_odds), precision * expit(-log_odds)


@portable
def _log_ratios(y: Numeric, log_odds: Numeric) -> tuple[Numeric, Numeric]:
    """The logs of y over mu, and of 1 - y over 1 - mu."""
    return log(y) + softplus(-log_odds), log1p(-y) + softplus(log_odds)


@portable
def _log_tail(y: Numeric, side: Numeric, log_odds: Numeric, precision: Numeric) -> Numeric:
    a, b = _shapes(-side * log_odds, precision)
    return log_beta_cdf(a, b, where(side > 0, 1.0 - y, y), where(side > 0, y, 1.0 - y))


def _shapes_of(family: Family, p: Parameters) -> tuple[Array, Array]:
    a, b = _shapes(family.to_kernel(p.eta), p.precision)
    return np.maximum(a, 1e-300), np.maximum(b, 1e-300)


def _pymc_shapes(link: Link, mu: Any, p: Parameters) -> dict[str, Any]:
    """One less mu comes from eta, because the difference soon rounds to 0."""
    import pytensor.tensor as pt

    rest = pt.exp(-pt.exp(p.eta)) if link is CLOGLOG else link.pymc(pt, -p.eta)
    return {"alpha": mu * p.precision, "beta": rest * p.precision}


class Beta(Family):
    """The variance is ``mu * (1 - mu) / (1 + precision)``."""

    name, links, others = "beta", (LOGIT, PROBIT, CLOGLOG), (Parameter("precision"),)
    kernel_scale = support = LOGIT
    log_tail, is_coupled = staticmethod(_log_tail), True

    @staticmethod
    @portable
    def kernel(y: Numeric, trials: Numeric, log_odds: Numeric, precision: Numeric) -> Numeric:
        (a, b), (first, second) = _shapes(log_odds, precision), _log_ratios(y, log_odds)
        rest = 0.5 * (softplus(log_odds) + softplus(-log_odds))
        return a * first + b * second - rest - stirling_error(a) - stirling_error(b)

    @staticmethod
    @portable
    def gradient(
        y: Numeric, trials: Numeric, log_odds: Numeric, precision: Numeric
    ) -> tuple[Numeric, ...]:
        (a, b), (first, second) = _shapes(log_odds, precision), _log_ratios(y, log_odds)
        in_a, in_b = first - stirling_error_derivative(a), second - stirling_error_derivative(b)
        return (a * b * (in_a - in_b) + 0.5 * (b - a)) / precision, (
            a * in_a + b * in_b
        ) / precision

    @staticmethod
    def information(y: Numeric, trials: Numeric, log_odds: Numeric, precision: Numeric) -> Numeric:
        a, b = _shapes(log_odds, precision)
        return (a * b * precision + b**2 * gamma_information(a) + a**2 * gamma_information(b)) / (
            precision**2
        )

    @staticmethod
    @portable
    def normalizer(y: Numeric, precision: Numeric) -> Numeric:
        return 0.5 * log(precision) + stirling_error(precision)

    @staticmethod
    @portable
    def normalizer_gradient(y: Numeric, precision: Numeric) -> tuple[Numeric, ...]:
        return (0.5 / precision + stirling_error_derivative(precision),)

    @staticmethod
    @portable
    def tail_gradient(
        y: Numeric, side: Numeric, log_tail: Numeric, log_odds: Numeric, precision: Numeric
    ) -> tuple[Numeric, ...]:
        in_mu = _log_tail(y, side, log_odds + STEP, precision) - log_tail
        in_precision = _log_tail(y, side, log_odds, precision * (1.0 + STEP)) - log_tail
        return in_mu / STEP, in_precision / (STEP * precision)

    def constant(self, y: Numeric, trials: Numeric) -> Numeric:
        return -log(y) - log1p(-y) - LOG_SQRT_2PI

    def other_information(self, name: str, y: Array, p: Parameters, score: Array) -> Numeric:
        return sum(map(gamma_information, _shapes_of(self, p))) - gamma_information(p.precision)

    def variance(self, p: Parameters) -> Numeric:
        return LOGIT.derivative(self.to_kernel(p.eta)) / (1 + p.precision)

    def latent_variance(self, p: Parameters) -> Numeric:
        of_log_odds = sum(special.polygamma(1, shape) for shape in _shapes_of(self, p))
        return of_log_odds / self.to_kernel_derivative(p.eta) ** 2

    def cdf(self, y: Numeric, p: Parameters) -> Numeric:
        return special.betainc(*_shapes_of(self, p), np.clip(y, 0.0, 1.0))

    def tail(self, y: Array, p: Parameters, upper: Array) -> Array:
        (a, b), y = _shapes_of(self, p), np.clip(y, 0.0, 1.0)
        mirrored = zip((b, a, 1 - y, y), (a, b, y, 1 - y))
        return beta_cdf(*(np.where(upper, *pair) for pair in mirrored))

    def outcome_derivatives(self, y: Numeric, p: Parameters) -> tuple[Numeric, Numeric]:
        a, b = _shapes_of(self, p)
        first, second = (a - 1) / y, (b - 1) / (1 - y)
        return first - second, -first / y - second / (1 - y)

    def sample(self, rng: np.random.Generator, p: Parameters) -> Array:
        # Rounding must not reach the ends, which the family itself refuses.
        return rng.beta(*_shapes_of(self, p)).clip(1e-300, 1 - 2.0**-53)

    def pymc(self, pm: Any, mu: Any, p: Parameters) -> tuple[Any, dict[str, Any]]:
        return pm.Beta, _pymc_shapes(self.link, mu, p)

    def advice(self, y: Array) -> str:
        if ((y < 0) | (y > 1)).any():
            return "divide percentages by 100"
        return (
            "model the counts behind the shares with family='beta_binomial' and trials. If there "
            "are none, put such rows at the limit of measurement, and mark them as censored"
        )


class BetaBinomial(Binomial):
    """The variance is the binomial's times ``(precision + trials) / (precision + 1)``."""

    name, is_coupled = "beta_binomial", True
    others = (Parameter("precision", link=BoundedLog(), has_limit=True, information_power=0.0),)

    def __init__(self, link: Link) -> None:
        super().__init__(link)
        self.is_logistic = self.self_concordant = False

    @staticmethod
    @portable
    def kernel(y: Numeric, trials: Numeric, log_odds: Numeric, precision: Numeric) -> Numeric:  # type: ignore[override]
        a, b = _shapes(log_odds, precision)
        excess = log_rising(a, y) + log_rising(b, trials - y) - log_rising(precision, trials)
        return _binomial_kernel(y, trials, log_odds) + excess

    @staticmethod
    @portable
    def gradient(  # type: ignore[override]
        y: Numeric, trials: Numeric, log_odds: Numeric, precision: Numeric
    ) -> tuple[Numeric, ...]:
        a, b = _shapes(log_odds, precision)
        in_a, in_b = log_rising_derivative(a, y), log_rising_derivative(b, trials - y)
        in_mu = _binomial_gradient(y, trials, log_odds)[0] + a * b / precision * (in_a - in_b)
        return in_mu, (a * in_a + b * in_b) / precision - log_rising_derivative(precision, trials)

    @staticmethod
    def information(y: Numeric, trials: Numeric, log_odds: Numeric, precision: Numeric) -> Numeric:  # type: ignore[override]
        return trials * LOGIT.derivative(log_odds) * (precision + 1) / (precision + trials)

    def log_kernel(self, y: Numeric, p: Parameters) -> Numeric:
        """In NumPy, plain log-gamma functions take half the time, until their digits cancel."""
        (a, b), log_gamma = _shapes_of(self, p), special.gammaln
        found = log_gamma(a + y) - log_gamma(a) + log_gamma(b + (p.trials - y)) - log_gamma(b)
        found = np.asarray(found - log_gamma(p.precision + p.trials) + log_gamma(p.precision))
        is_rough = (p.precision + p.trials > _MOST_FOR_LOG_GAMMA) | (np.minimum(a, b) < 1e-290)
        if (is_rough := np.broadcast_to(is_rough, found.shape)).any():
            arguments = np.broadcast_arrays(y, p.trials, self.to_kernel(p.eta), p.precision)
            found[is_rough] = self.kernel(*(values[is_rough] for values in arguments))
        return found

    def other_information(self, name: str, y: Array, p: Parameters, score: Array) -> Numeric:
        # This joins the binomial and beta limits, and falls off as the true one does near zero.
        n_pairs = p.trials * (p.trials - 1) / 2
        return n_pairs / (p.precision + p.trials) ** 2 * p.precision / (p.precision + 1)

    def variance(self, p: Parameters) -> Numeric:
        binomial = p.trials * LOGIT.derivative(self.to_kernel(p.eta))
        return binomial * (p.precision + p.trials) / (p.precision + 1)

    def latent_variance(self, p: Parameters) -> Numeric:
        return np.nan

    def cdf(self, y: Numeric, p: Parameters) -> Numeric:
        return beta_binomial_cdf(np.floor(y), p.trials, *_shapes_of(self, p))

    def sample(self, rng: np.random.Generator, p: Parameters) -> Array:
        return rng.binomial(np.asarray(p.trials, dtype=np.int64), rng.beta(*_shapes_of(self, p)))

    def pymc(self, pm: Any, mu: Any, p: Parameters) -> tuple[Any, dict[str, Any]]:
        shapes = _pymc_shapes(self.link, mu, p)
        return pm.BetaBinomial, {"n": np.asarray(p.trials, dtype=np.int64), **shapes}

    def check(self, y: Array, trials: Array | None, fitting: bool) -> None:
        if trials is None:
            raise ValueError(
                "The beta_binomial family needs `trials`, the column of X with each row's number "
                "of trials. For shares use family='beta', and for 0 or 1 family='binomial'."
            )
        super().check(y, trials, fitting)
