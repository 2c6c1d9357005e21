"""Successes out of trials; with one trial, a two-class label."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special

from skbayes.model.families.count_sums import CountRatio, count_cdf
from skbayes.model.families.family import Family, Parameters
from skbayes.model.links import CLOGLOG, LOGIT, PROBIT, Link, ProbabilityLink
from skbayes.model.special import exp, expit, log, log1p, portable
from skbayes.support.types import Array, Numeric


class Binomial(Family):
    """`mu` is the probability of a success."""

    name, links, kernel_scale = "binomial", (LOGIT, PROBIT, CLOGLOG), LOGIT
    discrete = takes_trials = True

    def __init__(self, link: Link) -> None:
        super().__init__(link)
        self.is_logistic = self.self_concordant = link is LOGIT

    @staticmethod
    @portable
    def kernel(y: Numeric, trials: Numeric, log_odds: Numeric) -> Numeric:
        return (y - trials * (log_odds > 0)) * log_odds - trials * log1p(exp(-abs(log_odds)))

    @staticmethod
    @portable
    def gradient(y: Numeric, trials: Numeric, log_odds: Numeric) -> tuple[Numeric, ...]:
        return (y - trials * expit(log_odds),)

    @staticmethod
    def information(y: Numeric, trials: Numeric, log_odds: Numeric) -> Numeric:
        return trials * LOGIT.derivative(log_odds)

    def constant(self, y: Numeric, trials: Numeric) -> Numeric:
        return -np.log1p(trials) - special.betaln(y + 1.0, trials - y + 1.0)

    def mean(self, p: Parameters) -> Numeric:
        return p.trials * self.mu(p)

    def variance(self, p: Parameters) -> Numeric:
        return self.information(0.0, p.trials, self.to_kernel(p.eta))

    def cdf(self, y: Numeric, p: Parameters) -> Numeric:
        if not np.any(p.trials > 1):
            return self._cdf(y, p)
        ratio = CountRatio(exp(self.to_kernel(p.eta)), p.trials, -1)
        return count_cdf(self, y, p, ratio, self._cdf)

    def _cdf(self, y: Numeric, p: Parameters) -> Numeric:
        count, failure = np.floor(y), special.expit(-self.to_kernel(p.eta))
        if np.any(p.trials > 1):
            failure = special.betainc(np.maximum(p.trials - count, 1), np.abs(count) + 1, failure)
        return np.where(count < 0, 0.0, np.where(count >= p.trials, 1.0, failure))

    def sample(self, rng: np.random.Generator, p: Parameters) -> Array:
        if np.all(p.trials == 1):
            return rng.random(p.eta.shape) * (1.0 + np.exp(-self.to_kernel(p.eta))) < 1.0
        return rng.binomial(np.asarray(p.trials, dtype=np.int64), self.mu(p))

    def pymc(self, pm: Any, mu: Any, p: Parameters) -> tuple[Any, dict[str, Any]]:
        assert isinstance(self.link, ProbabilityLink)
        log_odds = self.link.pymc_log_odds(pm, p.eta)
        return pm.Binomial, {"n": np.asarray(p.trials, dtype=np.int64), "logit_p": log_odds}

    def best_eta(self, y: Numeric, trials: Numeric) -> Numeric:
        return self.link.forward((y + 0.5) / (trials + 1.0))

    def pooled_eta(self, y: Array, weights: Array, trials: Array) -> float:
        return float(self.best_eta(weights @ y, weights @ trials))

    def latent_variance(self, p: Parameters) -> Numeric:
        assert isinstance(self.link, ProbabilityLink)
        return self.link.variance

    def check(self, y: Array, trials: Array | None, fitting: bool) -> None:
        self.refuse(y, (y < 0) | (y % 1 != 0), "a whole number of successes, at least 0")
        if trials is None:
            self.refuse(y, y > 1, "0 or 1 unless `trials` names the column with the trials")
        else:
            self.refuse(y, y > trials, "at most the number of trials")

    def own_loop(self, trials: Array, weights: Array) -> Callable[..., float] | None:
        is_plain = self.is_logistic and (trials == 1).all() and (weights == 1).all()
        return bernoulli_loop if is_plain else None


def bernoulli_loop(
    y: Array, trials: Array, weights: Array, etas: Array, constants: Array, tally: Array
) -> float:
    """For single, unweighted trials, one log of a product replaces a log a row.

    Each factor is at most 2, so a block's product cannot overflow.
    """
    value, product, eta = 0.0, 1.0, etas[0]
    for i in range(len(y)):
        at = eta[i]
        value += y[i] * at - 0.5 * (at + abs(at))
        product *= 1.0 + exp(-abs(at))
        eta[i] = y[i] - expit(at)
    return value - log(product)
