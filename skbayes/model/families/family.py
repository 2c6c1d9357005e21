"""What a family of outcome distributions has to provide."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any, ClassVar

import numpy as np

from skbayes import priors
from skbayes.model.densities import PositivePrior
from skbayes.model.links import IDENTITY, LOG, Link, ProbabilityLink
from skbayes.model.special import portable
from skbayes.support.messages import listing
from skbayes.support.types import Array, Index, Numeric

MAX_OTHERS = 2
_KNOWN = ("trials", "censored")
FAMILIES: dict[str, type["Family"]] = {}
"""Every family by name. Defining a subclass of `Family` with a name adds it."""


@dataclass(frozen=True)
class Parameter:
    """A positive parameter beside the mean: a constant, or the outcome of a formula of its own.

    Attributes
    ----------
    name : str
    prior : PositivePrior
        Its default prior as a constant. By default, one over its square root is Exponential(1), as
        suits a precision, for which that is a coefficient of variation.
    role : str
        Which arguments of an estimator reach it: ``{role}_formula`` and ``prior_{role}``.
    link : Link or None
        None if it takes no formula.
    is_scale : bool
        Whether it is the size of the noise: in the units of y, or of log y if y is positive.
    has_limit : bool
        Whether the likelihood stays positive as it grows without bound.
    sharpness : float
        Roughly how many sds of y a unit change in its log is worth. This affects only speed.
    information_power : float
        The power of it that the information about mu goes with, or 0 if that levels off.
    stem : str or None
        What stands for it in the name of its linear predictor, if not its name.
    """

    name: str
    prior: PositivePrior = PositivePrior(priors.Exponential(1), power=-0.5)  # noqa: RUF009
    role: str = "aux"
    link: Any = LOG
    is_scale: bool = False
    has_limit: bool = False
    sharpness: float = 1.5
    information_power: float = 1.0
    stem: str | None = None

    @property
    def is_odds(self) -> bool:
        """Whether it is the odds of a probability, rather than a measure of the noise."""
        return isinstance(self.prior.prior, priors.Beta)

    @property
    def label(self) -> str:
        """The name of its linear predictor, such as ``log_sigma``."""
        return f"{self.link.name}_{self.stem or self.name}"


class Parameters(SimpleNamespace):
    """Arrays that broadcast together: the mean's linear predictor, the trials, and others by name.

    A `censored` family also reads an entry of that name: 1 for right, -1 for left, and else 0.
    """

    def __init__(self, eta: Numeric, trials: Numeric = 1.0, **others: Numeric) -> None:
        super().__init__(eta=eta, trials=trials, **others)

    def replace(self, **changes: Numeric) -> "Parameters":
        """Change some."""
        return Parameters(**vars(self) | changes)

    def map(self, function: Callable[[Numeric], Numeric]) -> "Parameters":
        """Apply a function to each, but for what is known of the rows."""
        return self.replace(**{k: function(v) for k, v in vars(self).items() if k not in _KNOWN})

    def take(self, rows: Index) -> "Parameters":
        """Select rows by position."""
        return Parameters(**{name: take_rows(v, rows) for name, v in vars(self).items()})


def take_rows(values: Any, rows: Index) -> Any:
    """Select rows of a matrix. Anything else is shared by all rows, and stays as it is."""
    return values[rows] if np.ndim(values) == 2 else values


class Family:
    """A distribution of the outcome, given `mu` through a link, and up to two `others`.

    Its log density is ``kernel + normalizer + constant``. The static methods are `portable`, so
    the NumPy samplers, the compiled sampler and the scores all run the same lines. They take mu on
    the `kernel_scale`, whatever the link, and then the other parameters in order.
    """

    name: ClassVar[str]
    links: ClassVar[tuple[Link, ...]]  # The default first.
    others: tuple[Parameter, ...] = ()
    kernel_scale: ClassVar[Link] = IDENTITY
    support: ClassVar[Link] = IDENTITY  # A link whose domain is the range of y.
    discrete = False
    takes_trials = False  # Whether y is a count out of a known number.
    takes_rates = False  # Whether a fit takes counts over exposures, weighted by those.
    takes_labels = False  # Whether y is one of many classes, each with a linear predictor.
    takes_ranks = False  # Whether y is the rank of a class, with one linear predictor for all.
    anchor: Array | None = None  # For ranks, each threshold's share in their mean.
    has_atom = False  # Whether a continuous y has a point mass at zero.
    heavy_tailed = False  # Whether outliers can give the likelihood several modes.

    # What fast paths rely on. A family that claims none of it takes the general ones.
    is_normal = False  # y is normal about eta, with the sd `sigma`.
    has_normal_noise = False  # y depends on eta only through eta plus normal noise of sd `sigma`.
    is_logistic = False  # y is binomial with the log odds eta.
    self_concordant = False  # No derivative in eta, up to the fourth, passes the second.
    is_coupled = False  # The constants are correlated with the coefficients, and move with them.

    def __init_subclass__(cls) -> None:
        if len(cls.others) > MAX_OTHERS:
            raise TypeError(f"A family has at most {MAX_OTHERS} parameters beside its mean.")
        if "name" in vars(cls):
            FAMILIES[cls.name] = cls

    def __init__(self, link: Link) -> None:
        self.link, self.is_linear = link, link is IDENTITY
        self.to_kernel, self.to_kernel_derivative = link.onto(self.kernel_scale)

    def __reduce__(self) -> tuple[Any, ...]:
        return get_family, (self.name, self.link.name)

    # What a family must define.

    kernel: Callable[..., Numeric]
    """``kernel(y, trials, mu, *others)``: the part of the log density that depends on mu."""

    gradient: Callable[..., tuple[Numeric, ...]]
    """The derivatives of `kernel` in mu and in each other parameter, from the same arguments."""

    information: Callable[..., Numeric]
    """Minus its second derivative in mu, or a positive stand-in of about the same mean."""

    def variance(self, p: Parameters) -> Numeric:
        """The variance of y."""
        raise NotImplementedError

    def cdf(self, y: Numeric, p: Parameters) -> Numeric:
        """P(Y <= y), for any real y."""
        raise NotImplementedError

    def sample(self, rng: np.random.Generator, p: Parameters) -> Array:
        """Draw one outcome for each entry of ``p.eta``."""
        raise NotImplementedError

    def pymc(self, pm: Any, mu: Any, p: Parameters) -> tuple[Any, dict[str, Any]]:
        """The PyMC distribution and its arguments."""
        raise NotImplementedError

    # What it may define.

    @staticmethod
    @portable
    def normalizer(y: Numeric, *others: Numeric) -> Numeric:
        """A part that depends on the other parameters alone, but not on any odds.

        It depends on y only if that is discrete, or on whether it is at an atom.
        """
        return 0.0

    @staticmethod
    @portable
    def normalizer_gradient(y: Numeric, *others: Numeric) -> tuple[Numeric, ...]:
        """The derivatives of `normalizer` in the other parameters."""
        return 0.0, 0.0

    log_tail: Any = None
    """``log_tail(y, side, mu, *others)``: log P(Y > y) if `side` is 1, or log P(Y < y) if it is -1.

    With this and `tail_gradient`, which are portable, a continuous family takes censored rows.
    """

    tail_gradient: Callable[..., tuple[Numeric, ...]]
    """``tail_gradient(y, side, log_tail, mu, *others)``: its derivatives, as in `gradient`."""

    def constant(self, y: Numeric, trials: Numeric) -> Numeric:
        """The part that depends on no parameter."""
        return 0.0

    def mean(self, p: Parameters) -> Numeric:
        """The expected outcome."""
        return self.mu(p)

    def probabilities(self, p: Parameters) -> Array:
        """If it `has_classes`, the probability of each, along a leading axis."""
        return self.mean(p)

    def moment_limit(self, p: Parameters) -> Numeric:
        """The order from which the moments of y are infinite."""
        return np.inf

    def spread(self, p: Parameters) -> Numeric:
        """The sd of y, or a scale like it where that may be infinite."""
        return np.sqrt(self.variance(p))

    def tail(self, y: Array, p: Parameters, upper: Array) -> Array:
        """P(Y > y) where `upper`, else P(Y <= y). Override this to keep far upper tails accurate."""
        below = self.cdf(y, p)
        return np.where(upper, 1 - below, below)

    def outcome_derivatives(self, y: Numeric, p: Parameters) -> tuple[Numeric, Numeric]:
        """The first two derivatives in y of a continuous family's log density."""
        step = 1e-3 * self.spread(p)
        if self.support is not IDENTITY:
            step = np.minimum(step, 1e-3 * self.support.derivative(self.support.forward(y)))
        below, at, above = (self.log_density(y + k * step, p) for k in (-1, 0, 1))
        return (above - below) / (2 * step), (above - 2 * at + below) / step**2

    def other_information(self, name: str, y: Array, p: Parameters, score: Array) -> Numeric:
        """Like `information`, about another parameter's linear predictor, which has this `score`."""
        return score**2

    def best_eta(self, y: Numeric, trials: Numeric) -> Numeric:
        """About where the likelihood of `y` peaks. Half a count keeps that finite."""
        return self.link.forward(y + 0.5 * self.discrete)

    def pooled_eta(self, y: Array, weights: Array, trials: Array) -> float:
        """About the linear predictor that fits all of y. With no events, it takes half of one."""
        return float(self.link.forward((weights @ y or 0.5 * self.discrete) / weights.sum()))

    def pooled_others(self, y: Array, weights: Array) -> dict[str, float]:
        """The same for the logs of any other parameters that y alone shows."""
        return {}

    def latent_variance(self, p: Parameters) -> Numeric:
        """The variance of the noise on the scale of eta."""
        variance = np.where(self.moment_limit(p) > 2, self.variance(p), np.inf)
        return self.link.match_moments(self.mean(p), variance)[1]

    def stand_in(self, y: Array) -> tuple["Family", Array]:
        """A family with faster samplers, and outcomes that give it the same likelihood."""
        return self, y

    def report(self, named: dict[str, Any]) -> dict[str, Any]:
        """Turn the parameters as they are sampled into those that users see."""
        return named

    @property
    def shown_as(self) -> dict[str, tuple[str, str]]:
        """Where `report` renames a parameter: the new name, and what its prior applies to."""
        return {}

    def check(self, y: Array, trials: Array | None, fitting: bool) -> None:
        """Raise if `y` is outside the support."""
        if self.discrete:
            self.refuse(y, (y < 0) | (y % 1 != 0), "a non-negative whole number")
        elif self.support is not IDENTITY:
            with np.errstate(all="ignore"):
                self.refuse(y, ~np.isfinite(self.support.forward(y)), self.support.domain)

    def for_labels(self, labels: Sequence[Any], anchor: Array | None = None) -> "Family":
        """The family for an outcome with these classes, if they shape its parameters."""
        return self

    def scaled_to(self, y: Array, weights: Array, default_intercept: bool) -> "Family":
        """The family with any defaults of its own that depend on the training outcomes."""
        return self

    def own_loop(self, trials: Array, weights: Array) -> Callable[..., float] | None:
        """What the compiled sampler should run on these rows in place of its loop over `kernel`."""
        return None

    # What follows from those.

    @classmethod
    def takes_any_number(cls) -> bool:
        """Whether y may be anywhere on the real line."""
        return cls.support is IDENTITY and not cls.discrete

    @property
    def has_classes(self) -> bool:
        """Whether what is predicted is a probability for each of several classes."""
        return self.takes_labels or self.takes_ranks

    @property
    def is_chance(self) -> bool:
        """Whether mu is a probability."""
        return isinstance(self.link, ProbabilityLink)

    @property
    def has_noise_in_y(self) -> bool:
        """Whether some parameter is the size of the noise in the units of y."""
        return self.support is IDENTITY and any(parameter.is_scale for parameter in self.others)

    @property
    def mean_is_mu(self) -> bool:
        """Whether the mean of y is the inverse link of eta."""
        return type(self).mean is Family.mean

    def mu(self, p: Parameters) -> Numeric:
        """The first parameter."""
        return self.link.inverse(p.eta)

    def other_values(self, p: Parameters) -> list[Numeric]:
        """The other parameters, in order."""
        return [getattr(p, parameter.name) for parameter in self.others]

    def log_kernel(self, y: Numeric, p: Parameters) -> Numeric:
        """`kernel`, through the link."""
        return self.kernel(y, p.trials, self.to_kernel(p.eta), *self.other_values(p))

    def log_density(self, y: Numeric, p: Parameters) -> Numeric:
        """The log density, or log probability, of `y`."""
        others = [1.0 if own.is_odds else getattr(p, own.name) for own in self.others]
        if self.discrete and others and np.ndim(y) == 2 > max(map(np.ndim, others)):
            # Counts repeat, and the normalizer is costly.
            values, rows = np.unique(y[:, 0], return_inverse=True)
            rest = (self.normalizer(values[:, None], *others) + np.zeros((len(values), 1)))[rows]
        else:
            rest = self.normalizer(y, *others)
        return self.log_kernel(y, p) + (rest + self.constant(y, p.trials))

    def derivatives(
        self, y: Numeric, p: Parameters, modelled: Sequence[Parameter] = ()
    ) -> tuple[list[Array], dict[tuple[int, int], Array]]:
        """The score of eta and of each `modelled` parameter's predictor, and their information.

        Pairs of predictors that are left out of the information count as orthogonal.
        """
        others, rate = self.other_values(p), self.to_kernel_derivative(p.eta)
        arguments = (y, p.trials, self.to_kernel(p.eta), *others)
        gradient = self.gradient(*arguments)
        scores, information = [gradient[0] * rate], [self.information(*arguments) * rate * rate]
        for parameter in modelled:
            k, link = self.others.index(parameter), parameter.link
            score = gradient[1 + k] + self.normalizer_gradient(y, *others)[k]
            scores.append(score * link.derivative(link.forward(others[k])))
            information.append(self.other_information(parameter.name, y, p, scores[-1]))
        shape = np.shape(scores[0])
        return scores, {(k, k): np.broadcast_to(v, shape) for k, v in enumerate(information)}

    def mean_derivatives(self, y: Numeric, p: Parameters) -> tuple[Array, Array]:
        """The score of eta alone, and its information."""
        scores, information = self.derivatives(y, p)
        return scores[0], information[0, 0]

    def advice(self, y: Array) -> str:
        """What to do about these outcomes, which are outside the support."""
        return "choose another family"

    def refuse(self, y: Array, bad: Array, needs: str) -> None:
        """Raise if any outcome is `bad`."""
        if bad.any():
            raise ValueError(
                f"The {self.name} family needs y to be {needs}, but {np.count_nonzero(bad):,} of "
                f"{len(y):,} rows are not: {listing(y[bad][:3].tolist())}. Correct them, or "
                f"{self.advice(y[bad])}."
            )


def get_family(
    name: str, link: Any = None, labels: Sequence[Any] = (), anchor: Array | None = None
) -> Family:
    """Look up a family with one of its links, by their names. None is the default link.

    A family of ranks also needs their `labels`, and any `anchor`.
    """
    kind: Any = FAMILIES[name]
    links = {each.name: each for each in kind.links}
    if link is not None and (not isinstance(link, str) or link not in links):
        subject = "three or more classes" if kind.takes_labels else f"the {name} family"
        raise ValueError(f"link={link!r} is not valid for {subject}: choose from {listing(links)}.")
    return instance(kind, links[link or next(iter(links))]).for_labels(labels, anchor)


@functools.cache
def instance(kind: Any, link: Link) -> Family:
    """The one instance of a family with a link, so that its loop is compiled once."""
    return kind(link)
