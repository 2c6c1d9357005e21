"""Counts given that they are above zero: what a hurdle has beside its zeros."""

from typing import Any, ClassVar

import numpy as np

from skbayes.model.families.counts import Counts, NegativeBinomial, Poisson
from skbayes.model.families.family import Family, Parameters
from skbayes.model.links import LOG, Link
from skbayes.model.special import exp, exponential_cdf, log, portable
from skbayes.support.types import Array, Numeric


class Truncated(Family):
    """`mu` is the mean before truncation. Users reach it only through a hurdle, so it has no name."""

    wraps: ClassVar[type[Counts]]
    links, kernel_scale, support = (LOG,), LOG, LOG
    discrete = is_coupled = True

    def __init__(self, link: Link) -> None:
        super().__init__(link)
        self.plain = plain = self.wraps(link)
        plain_kernel, plain_gradient = plain.kernel, plain.gradient

        @portable
        def kernel(y: Numeric, n: Numeric, mu: Numeric, *others: Numeric) -> Numeric:
            above = exponential_cdf(-plain_kernel(0.0, n, mu, *others))
            return plain_kernel(y, n, mu, *others) - log(above)

        @portable
        def gradient(y: Numeric, n: Numeric, mu: Numeric, *others: Numeric) -> tuple[Numeric, ...]:
            log_zero = plain_kernel(0.0, n, mu, *others)
            odds = exp(log_zero) / exponential_cdf(-log_zero)
            own, at_zero = plain_gradient(y, n, mu, *others), plain_gradient(0.0, n, mu, *others)
            return own[0] + odds * at_zero[0], own[-1] + odds * at_zero[-1]

        vars(self).update(kernel=kernel, gradient=gradient, constant=plain.constant)
        vars(self).update(
            normalizer=plain.normalizer, normalizer_gradient=plain.normalizer_gradient
        )

    def information(self, y: Numeric, trials: Numeric, mu: Numeric, *others: Numeric) -> Numeric:
        """Fisher's."""
        log_zero = self.plain.kernel(0.0, 1.0, mu, *others)
        above, score = -np.expm1(log_zero), self.plain.gradient(0.0, 1.0, mu, *others)[0]
        plain = self.plain.information(exp(mu), trials, mu, *others)
        return np.maximum(plain / above - exp(log_zero) * (score / above) ** 2, 0.0)

    def other_information(self, name: str, y: Array, p: Parameters, score: Array) -> Numeric:
        return self.plain.other_information(name, y, p, score)

    def _above_zero(self, p: Parameters) -> Numeric:
        return -np.expm1(self.plain.log_kernel(0.0, p))

    def mean(self, p: Parameters) -> Numeric:
        return self.plain.mean(p) / self._above_zero(p)

    def variance(self, p: Parameters) -> Numeric:
        above = self._above_zero(p)
        return np.maximum(self.plain.variance(p) / above - self.mean(p) ** 2 * (1 - above), 0.0)

    def cdf(self, y: Numeric, p: Parameters) -> Numeric:
        log_zero = self.plain.log_kernel(0.0, p)
        found = np.asarray((exp(log_zero) - self.plain.cdf(y, p)) / np.expm1(log_zero))
        if (cancels := np.broadcast_to(log_zero > -1e-3, found.shape)).any():
            own = p.map(lambda values: np.broadcast_to(values, found.shape)[cancels])
            counts = np.broadcast_to(np.floor(np.abs(y)), found.shape)[cancels]
            found[cancels] = 1 - self.plain.survival(counts, own) / self._above_zero(own)
        return (y >= 1) * found.clip(0.0, 1.0)

    def sample(self, rng: np.random.Generator, p: Parameters) -> Array:
        return self.plain.sample_positive(rng, p)

    def pymc(self, pm: Any, mu: Any, p: Parameters) -> tuple[Any, dict[str, Any]]:
        """That of the plain counts, which PyMC's hurdles truncate by themselves."""
        return self.plain.pymc(pm, mu, p)


class TruncatedPoisson(Truncated):
    """Poisson counts above zero."""

    wraps = Poisson


class TruncatedNegativeBinomial(Truncated):
    """Negative binomial counts above zero."""

    wraps, others = NegativeBinomial, NegativeBinomial.others
