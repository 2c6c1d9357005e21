"""What a family of outcome distributions has to provide."""

from typing import Any, NamedTuple

import numpy as np
from scipy import special

from skbayes.model.densities import PositivePrior
from skbayes.model.special import portable
from skbayes.support.messages import listing
from skbayes.support.types import Array, Index, Numeric


class Parameters(NamedTuple):
    """The parameters of outcome distributions, as arrays that broadcast together."""

    eta: Numeric  # The linear predictor.
    sigma: Numeric = 1.0
    aux: Numeric = 1.0
    trials: Numeric = 1.0

    def take(self, rows: Index) -> "Parameters":
        """Select rows by position."""
        return Parameters(*(take_rows(values, rows) for values in self))


class CountRatio(NamedTuple):
    """P(k) / P(k - 1) is ``odds * (size + growth * (k - 1)) / k``."""

    odds: Array
    size: Numeric
    growth: int

    def take(self, rows: Index) -> "CountRatio":
        """Select rows by position."""
        return CountRatio(self.odds[rows], take_rows(self.size, rows), self.growth)


def take_rows(values: Any, rows: Index) -> Any:
    """Select rows of a matrix. Anything else is shared by all rows, and stays as it is."""
    return values[rows] if np.ndim(values) == 2 else values


class Family:
    """A distribution of the outcome given the linear predictor `eta`.

    Its log density is ``kernel + normalizer + constant``. The static methods
    are `portable`, so the NumPy samplers, the compiled sampler and the scores all run the same
    lines. Under the identity link these and `information` see y and eta divided by sigma.
    """

    name: str
    link: str
    discrete = False
    aux_name: str | None = None
    default_aux: PositivePrior | None = None
    heavy_tailed = False  # Whether moments exist only below the order `aux`.
    self_concordant = False  # Whether no derivative of `kernel` up to the fourth passes the second.

    @property
    def has_sigma(self) -> bool:
        """Whether this is a location-scale family."""
        return self.link == "identity"

    @staticmethod
    def kernel(y: Numeric, trials: Numeric, eta: Numeric, aux: Numeric) -> Numeric:
        """The part of the log density that depends on eta."""
        raise NotImplementedError

    @staticmethod
    def gradient(
        y: Numeric, trials: Numeric, eta: Numeric, aux: Numeric
    ) -> tuple[Numeric, Numeric]:
        """The derivatives of `kernel` in eta and in aux."""
        raise NotImplementedError

    @staticmethod
    @portable
    def normalizer(y: Numeric, aux: Numeric) -> Numeric:
        """The part that depends on aux but not on eta. Only a discrete family's may depend on y."""
        return 0.0

    @staticmethod
    @portable
    def normalizer_slope(y: Numeric, aux: Numeric) -> Numeric:
        """The derivative of `normalizer` in aux."""
        return 0.0

    def constant(self, y: Numeric, trials: Numeric) -> Numeric:
        """The part that depends on no parameter."""
        return 0.0

    def information(self, y: Numeric, trials: Numeric, eta: Numeric, aux: Numeric) -> Numeric:
        """Minus the second derivative of `kernel` in eta, or a positive stand-in of the same mean."""
        raise NotImplementedError

    def variance(self, mean: Numeric, mean_square: Numeric, p: Parameters) -> Numeric:
        """The expected variance of y, given the first two moments of its expected value."""
        raise NotImplementedError

    def cdf(self, y: Numeric, p: Parameters) -> Numeric:
        """P(Y <= y), for any real y."""
        raise NotImplementedError

    def tail(self, y: Array, p: Parameters, upper: Array) -> Array:
        """P(Y > y) where `upper`, else P(Y <= y). Override this to keep far upper tails accurate."""
        below = self.cdf(y, p)
        return np.where(upper, 1 - below, below)

    def outcome_derivatives(self, y: Numeric, p: Parameters) -> tuple[Numeric, Numeric]:
        """The first two derivatives in y of a continuous family's log density.

        This holds for a location-scale family whose `information` is no stand-in.
        """
        slope, information = self.derivatives(y, p)
        return -slope, -information

    def count_ratio(self, p: Parameters) -> CountRatio | None:
        """How each count's probability follows from the last, if summing them can beat `cdf`."""
        return None

    def sample(self, rng: np.random.Generator, p: Parameters) -> Array:
        """Draw one outcome for each entry of ``p.eta``."""
        raise NotImplementedError

    def pymc(self, pm: Any, p: Parameters) -> tuple[Any, dict[str, Any]]:
        """The PyMC distribution and its arguments."""
        raise NotImplementedError

    def check(self, y: Array, trials: Array | None, fitting: bool) -> None:
        """Raise if `y` is outside the support."""

    def mean(self, p: Parameters) -> Numeric:
        """The expected outcome."""
        if self.link == "logit":
            return p.trials * special.expit(p.eta)
        return np.exp(p.eta) if self.link == "log" else p.eta

    def best_eta(self, y: Numeric, trials: Numeric) -> Numeric:
        """About where the likelihood of `y` peaks. Half a count keeps that finite."""
        if self.link == "logit":
            return special.logit((y + 0.5) / (trials + 1.0))
        return np.log(y + 0.5 * self.discrete) if self.link == "log" else y

    def log_kernel(self, y: Numeric, p: Parameters) -> Numeric:
        """`kernel`, with sigma taken into account."""
        if self.has_sigma:
            return self.kernel(0.0, p.trials, (p.eta - y) / p.sigma, p.aux) - np.log(p.sigma)
        return self.kernel(y, p.trials, p.eta, p.aux)

    def derivatives(self, y: Numeric, p: Parameters) -> tuple[Numeric, Numeric]:
        """The slope of `log_kernel` in eta, and the `information` about eta."""
        if not self.has_sigma:
            arguments = (y, p.trials, p.eta, p.aux)
            return self.gradient(*arguments)[0], self.information(*arguments)
        arguments = (0.0, p.trials, (p.eta - y) / p.sigma, p.aux)
        information = self.information(*arguments) / p.sigma**2 * np.ones_like(p.eta)
        return self.gradient(*arguments)[0] / p.sigma, information

    def log_density(self, y: Numeric, p: Parameters) -> Numeric:
        """The log density, or log probability, of `y`."""
        if self.discrete and self.aux_name and np.ndim(y) == 2 > np.ndim(p.aux):
            # Counts repeat, and the normalizer is costly.
            values, rows = np.unique(y[:, 0], return_inverse=True)
            rest = self.normalizer(values[:, None], p.aux)[rows]
        else:
            rest = self.normalizer(y, p.aux)
        return self.log_kernel(y, p) + (rest + self.constant(y, p.trials))

    def refuse(self, y: Array, bad: Array, needs: str) -> None:
        """Raise if any outcome is `bad`."""
        if bad.any():
            raise ValueError(
                f"The {self.name} family needs y to be {needs}, but {np.count_nonzero(bad):,} of "
                f"{len(y):,} rows are not: {listing(y[bad][:3].tolist())}. Correct them, or choose "
                "another family."
            )
