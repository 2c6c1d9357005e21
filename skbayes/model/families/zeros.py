"""Families with zeros of their own, as wrappers over a plain family.

The chance of such a zero is held as its odds. These are positive, like every other parameter, and
keep their digits near 0 and 1 alike.
"""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from skbayes import priors
from skbayes.model.densities import PositivePrior
from skbayes.model.families.counts import NegativeBinomial, Poisson
from skbayes.model.families.family import Family, Parameter, Parameters, instance
from skbayes.model.families.gamma import Gamma
from skbayes.model.families.positive import Lognormal
from skbayes.model.families.truncated import TruncatedNegativeBinomial, TruncatedPoisson
from skbayes.model.links import LOG, Link, Log
from skbayes.model.special import exp, log, log1p, portable, where
from skbayes.support.types import Array, Numeric


class _LogOdds(Log):
    """The log of the odds, which is the logit of the chance."""

    name = "logit"

    @staticmethod
    @portable
    def inverse(eta: Numeric) -> Numeric:
        return exp(np.minimum(np.maximum(eta, -300.0), 300.0))

    derivative = inverse

    def log_likeness(self, eta: Numeric) -> Numeric:
        return 0.0


ZERO_ODDS = Parameter(
    "zero_odds",
    PositivePrior(priors.Beta(1, 1)),
    role="zero",
    link=_LogOdds(),
    has_limit=True,
    sharpness=0.7,
    information_power=0.0,
    stem="zero",
)


class _WithZeros(Family):
    """A mixture of zero and of a `plain` family, whose parameters follow the odds of a zero."""

    wraps: ClassVar[Any]  # The plain family's class.
    pymc_name: ClassVar[str]
    links, kernel_scale, support = (LOG,), LOG, LOG

    def __init_subclass__(cls) -> None:
        if "wraps" in vars(cls):
            cls.others, cls.discrete = (ZERO_ODDS, *cls.wraps.others), cls.wraps.discrete
        super().__init_subclass__()

    def __init__(self, link: Link) -> None:
        super().__init__(link)
        self.plain = plain = instance(self.wraps, link)
        self.has_atom, self.has_normal_noise = not self.discrete, plain.has_normal_noise
        normalizer, normalizer_gradient = plain.normalizer, plain.normalizer_gradient

        @portable
        def own(y: Numeric, odds: Numeric, *others: Numeric) -> Numeric:
            return (y > 0) * normalizer(y, *others)

        @portable
        def own_gradient(y: Numeric, odds: Numeric, *others: Numeric) -> tuple[Numeric, ...]:
            return 0.0, (y > 0) * normalizer_gradient(y, *others)[0]

        if plain.others:
            vars(self).update(normalizer=own, normalizer_gradient=own_gradient)

    def constant(self, y: Numeric, trials: Numeric) -> Numeric:
        return (y > 0) * self.plain.constant(np.where(y > 0, y, 1.0), trials)

    def mean(self, p: Parameters) -> Numeric:
        return self.plain.mean(p) / (1 + p.zero_odds)

    def variance(self, p: Parameters) -> Numeric:
        mean, variance = self.plain.mean(p), self.plain.variance(p)
        return (variance + mean**2 * (p.zero_odds / (1 + p.zero_odds))) / (1 + p.zero_odds)

    def latent_variance(self, p: Parameters) -> Numeric:
        return np.nan

    def cdf(self, y: Numeric, p: Parameters) -> Numeric:
        return ((y >= 0) * p.zero_odds + self.plain.cdf(y, p)) / (1 + p.zero_odds)

    def sample(self, rng: np.random.Generator, p: Parameters) -> Array:
        is_zero = rng.random(p.eta.shape) * (1 + p.zero_odds) < p.zero_odds
        return np.where(is_zero, 0.0, self.plain.sample(rng, p))

    def pymc(self, pm: Any, mu: Any, p: Parameters) -> tuple[Any, dict[str, Any]]:
        arguments = self.plain.pymc(pm, mu, p)[1]
        return getattr(pm, self.pymc_name), {"psi": 1 / (1 + p.zero_odds), **arguments}

    def pooled_eta(self, y: Array, weights: Array, trials: Array) -> float:
        if not (kept := y > 0).any() and not self.discrete:
            raise ValueError(f"y is 0 in every row, but the {self.name} family needs some above.")
        kept |= not kept.any()
        return self.plain.pooled_eta(y[kept], weights[kept], trials[kept])

    def pooled_others(self, y: Array, weights: Array) -> dict[str, float]:
        return {
            ZERO_ODDS.name: float(np.log((weights @ (y == 0) + 0.5) / (weights @ (y > 0) + 0.5)))
        }

    def report(self, named: dict[str, Any]) -> dict[str, Any]:
        return dict(
            ("zero_prob", v / (1 + v)) if name == ZERO_ODDS.name else (name, v)
            for name, v in named.items()
        )

    @property
    def shown_as(self) -> dict[str, tuple[str, str]]:
        return {ZERO_ODDS.name: ("zero_prob", "the parameter")}

    def check(self, y: Array, trials: Array | None, fitting: bool) -> None:
        self.refuse(y, y < 0, "non-negative")
        self.refuse(y, self.discrete & (y % 1 != 0), "a whole number")


class ZeroInflated(_WithZeros):
    """A zero comes from the plain counts, or is an extra one."""

    is_coupled = True

    def __init__(self, link: Link) -> None:
        super().__init__(link)
        plain_kernel, plain_gradient = self.plain.kernel, self.plain.gradient

        @portable
        def kernel(y: Numeric, n: Numeric, mu: Numeric, odds: Numeric, *others: Numeric) -> Numeric:
            plain = plain_kernel(y, n, mu, *others)
            zero = exp(np.minimum(plain, 0.0))
            return where(y > 0, plain, 0.0) + log(where(y > 0, 1.0, odds + zero) / (1.0 + odds))

        @portable
        def gradient(
            y: Numeric, n: Numeric, mu: Numeric, odds: Numeric, *others: Numeric
        ) -> tuple[Numeric, ...]:
            zero = exp(np.minimum(plain_kernel(y, n, mu, *others), 0.0))
            inverse, own = 1.0 / (odds + zero), plain_gradient(y, n, mu, *others)
            share, in_odds = where(y > 0, 1.0, zero * inverse), (y == 0) * inverse
            return share * own[0], in_odds - 1.0 / (1.0 + odds), share * own[-1]

        vars(self).update(kernel=kernel, gradient=gradient)

    def _at_zero(self, mu: Numeric, odds: Numeric, *others: Numeric) -> tuple[Numeric, ...]:
        """The plain chance of a zero, its log's derivative, and the chance that a zero is extra."""
        zero = exp(self.plain.kernel(0.0, 1.0, mu, *others))
        return zero, self.plain.gradient(0.0, 1.0, mu, *others)[0], odds / (odds + zero)

    def information(
        self, y: Numeric, trials: Numeric, mu: Numeric, odds: Numeric, *others: Numeric
    ) -> Numeric:
        """Fisher's, as the observed information can be negative at a zero."""
        zero, score, extra = self._at_zero(mu, odds, *others)
        plain = self.plain.information(exp(mu), trials, mu, *others)
        return (plain - zero * score**2 * extra) / (1 + odds)

    def other_information(self, name: str, y: Array, p: Parameters, score: Array) -> Numeric:
        if name != ZERO_ODDS.name:
            return self.plain.other_information(name, y, p, score) / (1 + p.zero_odds)
        zero, _, extra = self._at_zero(p.eta, *self.other_values(p))
        return extra * (1 - zero) * p.zero_odds / (1 + p.zero_odds) ** 2

    def derivatives(
        self, y: Numeric, p: Parameters, modelled: Sequence[Parameter] = ()
    ) -> tuple[list[Array], dict[tuple[int, int], Array]]:
        scores, information = super().derivatives(y, p, modelled)
        if ZERO_ODDS in modelled:
            zero, score, extra = self._at_zero(p.eta, *self.other_values(p))
            information[0, 1] = information[1, 0] = zero * score * extra / (1 + p.zero_odds)
        return scores, information

    def pooled_others(self, y: Array, weights: Array) -> dict[str, float]:
        # Take half of the zeros for extra ones.
        odds = np.exp(super().pooled_others(y, weights)[ZERO_ODDS.name])
        return {ZERO_ODDS.name: float(np.log(odds / (2 + odds)))}


class Hurdle(_WithZeros):
    """Every zero is the mixture's own. The plain family has none."""

    def __init__(self, link: Link) -> None:
        super().__init__(link)
        positive_kernel, positive_gradient = self.plain.kernel, self.plain.gradient

        @portable
        def kernel(y: Numeric, n: Numeric, mu: Numeric, odds: Numeric, *others: Numeric) -> Numeric:
            positive = positive_kernel(y + (y == 0), n, mu, *others)
            return where(y > 0, positive, log(odds)) - log1p(odds)

        @portable
        def gradient(
            y: Numeric, n: Numeric, mu: Numeric, odds: Numeric, *others: Numeric
        ) -> tuple[Numeric, ...]:
            own = positive_gradient(y + (y == 0), n, mu, *others)
            in_odds = where(y > 0, -1.0, 1.0 / odds) / (1.0 + odds)
            return where(y > 0, own[0], 0.0), in_odds, where(y > 0, own[-1], 0.0)

        vars(self).update(kernel=kernel, gradient=gradient)

    def information(
        self, y: Numeric, trials: Numeric, mu: Numeric, odds: Numeric, *others: Numeric
    ) -> Numeric:
        """That of the plain family, in the rows above zero."""
        return (y > 0) * self.plain.information(y, trials, mu, *others)

    def other_information(self, name: str, y: Array, p: Parameters, score: Array) -> Numeric:
        if name == ZERO_ODDS.name:
            return p.zero_odds / (1 + p.zero_odds) ** 2
        return (y > 0) * self.plain.other_information(name, y, p, score)

    def best_eta(self, y: Numeric, trials: Numeric) -> Numeric:
        return self.plain.best_eta(y + (y == 0), trials)

    def tail(self, y: Array, p: Parameters, upper: Array) -> Array:
        atom = ((y < 0) == upper) * p.zero_odds
        return (atom + self.plain.tail(y, p, upper)) / (1 + p.zero_odds)


class ZeroInflatedPoisson(ZeroInflated):
    """Poisson counts, and extra zeros."""

    name, wraps, pymc_name = "zero_inflated_poisson", Poisson, "ZeroInflatedPoisson"


class ZeroInflatedNegativeBinomial(ZeroInflated):
    """Negative binomial counts, and extra zeros."""

    name, wraps = "zero_inflated_negative_binomial", NegativeBinomial
    pymc_name = "ZeroInflatedNegativeBinomial"


class HurdlePoisson(Hurdle):
    """Zeros, or else Poisson counts above zero."""

    name, wraps, pymc_name = "hurdle_poisson", TruncatedPoisson, "HurdlePoisson"


class HurdleNegativeBinomial(Hurdle):
    """Zeros, or else negative binomial counts above zero."""

    name, wraps = "hurdle_negative_binomial", TruncatedNegativeBinomial
    pymc_name = "HurdleNegativeBinomial"


class HurdleGamma(Hurdle):
    """Zeros, or else gamma amounts."""

    name, wraps, pymc_name = "hurdle_gamma", Gamma, "HurdleGamma"


class HurdleLognormal(Hurdle):
    """Zeros, or else lognormal amounts."""

    name, wraps, pymc_name = "hurdle_lognormal", Lognormal, "HurdleLogNormal"
