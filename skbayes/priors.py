"""The priors that users write: immutable, comparable, printable values.

A prior is in the units of the data. With ``autoscale=True`` its scale is multiplied by
``s_y / sd(x)`` for a coefficient or the sd of a varying slope, and by ``s_y`` otherwise, where
``s_y`` is ``sd(y)`` for sigma and for the terms of a mean under the identity link, and otherwise 1.
"""

import math
from dataclasses import dataclass, fields, replace
from typing import Any, Self

from skbayes.support.messages import check_between, check_choice

__all__ = [
    "LKJ",
    "Beta",
    "Cauchy",
    "Exponential",
    "Flat",
    "Gamma",
    "HalfCauchy",
    "HalfNormal",
    "HalfStudentT",
    "Horseshoe",
    "InverseGamma",
    "Laplace",
    "Normal",
    "OnVariance",
    "Ridge",
    "StudentT",
]


@dataclass(frozen=True, repr=False)
class Prior:
    """The base of all priors: checks the parameters and prints them."""

    def __post_init__(self) -> None:
        for field in fields(self):
            name, value = f"{type(self).__name__}'s {field.name}", getattr(self, field.name)
            if field.name == "autoscale":
                check_choice(name, value, (False, True))
            elif value is not None or field.default is not None:
                check_between(name, value, -math.inf if field.name == "loc" else 0, math.inf)
                object.__setattr__(self, field.name, float(value))

    def _show(self, digits: int) -> str:
        shown = [
            f"{field.name}={value:.{digits}g}" if isinstance(value, float) else f"autoscale={value}"
            for field in fields(self)
            if isinstance(value := getattr(self, field.name), float) or value != field.default
        ]
        return f"{type(self).__name__}({', '.join(shown)})"

    def __repr__(self) -> str:
        return self._show(12)

    def __str__(self) -> str:
        return self._show(4)

    def rescaled(self, factor: float) -> Self:
        """Return this prior with its scale multiplied by `factor` and `autoscale` off."""
        result = object.__new__(type(self))  # Wide models scale thousands, so skip the checks.
        values = vars(result)
        values.update(vars(self))
        if "rate" in values:
            values.update(rate=values["rate"] / float(factor), autoscale=False)
        elif values.get("scale"):
            values.update(scale=values["scale"] * float(factor), autoscale=False)
        return result


@dataclass(frozen=True, repr=False)
class Normal(Prior):
    """Normal prior for a coefficient or the intercept.

    Parameters
    ----------
    loc : float, default=0
        Mean.
    scale : float, default=1
        Standard deviation.
    autoscale : bool, default=False
        Whether `scale` is in standard deviations of the data.
    """

    loc: float = 0.0
    scale: float = 1.0
    autoscale: bool = False


@dataclass(frozen=True, repr=False)
class StudentT(Prior):
    """Student-t prior for a coefficient or the intercept.

    Parameters
    ----------
    df : float, default=3
        Degrees of freedom.
    loc, scale : float, default=0 and 1
        Location and scale.
    autoscale : bool, default=False
        Whether `scale` is in standard deviations of the data.
    """

    df: float = 3.0
    loc: float = 0.0
    scale: float = 1.0
    autoscale: bool = False


@dataclass(frozen=True, repr=False)
class Cauchy(Prior):
    """Cauchy prior for a coefficient or the intercept.

    Parameters
    ----------
    loc, scale : float, default=0 and 1
        Location and scale.
    autoscale : bool, default=False
        Whether `scale` is in standard deviations of the data.
    """

    loc: float = 0.0
    scale: float = 1.0
    autoscale: bool = False


@dataclass(frozen=True, repr=False)
class Laplace(Prior):
    """Laplace (double exponential) prior for a coefficient or the intercept.

    Parameters
    ----------
    loc, scale : float, default=0 and 1
        Location, and mean absolute deviation from it.
    autoscale : bool, default=False
        Whether `scale` is in standard deviations of the data.
    """

    loc: float = 0.0
    scale: float = 1.0
    autoscale: bool = False


@dataclass(frozen=True, repr=False)
class Flat(Prior):
    """Improper uniform prior on a coefficient, the intercept or a positive parameter itself."""


@dataclass(frozen=True, repr=False)
class JointPrior(Prior):
    """The base of priors that tie coefficients together by parameters of their own."""


@dataclass(frozen=True, repr=False)
class Ridge(JointPrior):
    """Normal coefficients about zero, with one sd that is learnt: `ridge_scale`.

    Parameters
    ----------
    scale : float, optional
        Scale of that sd's prior: a half-Cauchy for the mean of a continuous outcome, and otherwise
        a half-Student-t with 4 degrees of freedom. By default, one over the square root of the
        number of coefficients.
    autoscale : bool, default=True
        Whether the prior is on standardised coefficients.
    """

    scale: float | None = None
    autoscale: bool = True


@dataclass(frozen=True, repr=False)
class Horseshoe(JointPrior):
    """The regularised horseshoe of Piironen and Vehtari (2017), for coefficients jointly.

    Parameters
    ----------
    par_ratio : float, optional
        Expected ratio of non-zero to zero coefficients. If given, the global scale is
        ``par_ratio / sqrt(n_rows)``.
    global_scale : float, default=1
        Scale of the half-Cauchy prior on the global shrinkage.
    df : float, default=1
        Degrees of freedom of the half-Student-t priors on the local scales.
    slab_scale, slab_df : float, default=2 and 4
        Large coefficients are shrunk as under ``StudentT(slab_df, 0, slab_scale)``.
    autoscale : bool, default=True
        Whether the prior is on standardised coefficients. Under the identity link, the global
        scale is then also multiplied by ``sigma / sd(y)``.
    """

    par_ratio: float | None = None
    global_scale: float = 1.0
    df: float = 1.0
    slab_scale: float = 2.0
    slab_df: float = 4.0
    autoscale: bool = True

    def rescaled(self, factor: float) -> Self:
        """Return this prior with its global and slab scales multiplied by `factor`."""
        return replace(
            self,
            global_scale=self.global_scale * factor,
            slab_scale=self.slab_scale * factor,
            autoscale=False,
        )


@dataclass(frozen=True, repr=False)
class Exponential(Prior):
    """Exponential prior for a positive parameter.

    Parameters
    ----------
    rate : float, default=1
        One over the mean.
    autoscale : bool, default=False
        Whether the mean is in standard deviations of the data.
    """

    rate: float = 1.0
    autoscale: bool = False


@dataclass(frozen=True, repr=False)
class HalfNormal(Prior):
    """Half-normal prior for a positive parameter.

    Parameters
    ----------
    scale : float, default=1
        Standard deviation of the normal before folding.
    autoscale : bool, default=False
        Whether `scale` is in standard deviations of the data.
    """

    scale: float = 1.0
    autoscale: bool = False


@dataclass(frozen=True, repr=False)
class HalfStudentT(Prior):
    """Half-Student-t prior for a positive parameter.

    Parameters
    ----------
    df : float, default=3
        Degrees of freedom.
    scale : float, default=1
        Scale before folding.
    autoscale : bool, default=False
        Whether `scale` is in standard deviations of the data.
    """

    df: float = 3.0
    scale: float = 1.0
    autoscale: bool = False


@dataclass(frozen=True, repr=False)
class HalfCauchy(Prior):
    """Half-Cauchy prior for a positive parameter.

    Parameters
    ----------
    scale : float, default=1
        The median.
    autoscale : bool, default=False
        Whether `scale` is in standard deviations of the data.
    """

    scale: float = 1.0
    autoscale: bool = False


@dataclass(frozen=True, repr=False)
class Gamma(Prior):
    """Gamma prior for a positive parameter.

    Parameters
    ----------
    shape, rate : float
        The mean is ``shape / rate``.
    autoscale : bool, default=False
        Whether ``1 / rate`` is in standard deviations of the data.
    """

    shape: float
    rate: float
    autoscale: bool = False


@dataclass(frozen=True, repr=False)
class InverseGamma(Prior):
    """Inverse gamma prior for a positive parameter.

    Parameters
    ----------
    shape, scale : float
        One over the parameter is ``Gamma(shape, rate=scale)``.
    autoscale : bool, default=False
        Whether `scale` is in standard deviations of the data.
    """

    shape: float
    scale: float
    autoscale: bool = False


@dataclass(frozen=True, repr=False)
class Beta(Prior):
    """Beta prior for a constant `zero_prob`.

    Parameters
    ----------
    a, b : float, default=1
        The mean is ``a / (a + b)``. The default is uniform.
    """

    a: float = 1.0
    b: float = 1.0


@dataclass(frozen=True, repr=False)
class OnVariance(Prior):
    """Put a prior on the square of sigma or of a group sd.

    Parameters
    ----------
    prior : prior for a positive parameter
        The prior of the variance, such as ``InverseGamma(2, 100)``.
    """

    prior: Any

    def __post_init__(self) -> None:
        if not isinstance(self.prior, POSITIVE_PRIORS) and not is_pymc_prior(self.prior):
            raise TypeError(
                f"OnVariance takes one of {prior_names(POSITIVE_PRIORS)}, not {self.prior!r}."
            )

    def _show(self, digits: int) -> str:
        inner = self.prior._show(digits) if isinstance(self.prior, Prior) else self.prior
        return f"OnVariance({inner})"


@dataclass(frozen=True, repr=False)
class LKJ(Prior):
    """Lewandowski-Kurowicka-Joe prior for the correlations of a group term.

    Parameters
    ----------
    eta : float, default=2
        1 is uniform over correlation matrices; larger values favour small correlations.
    """

    eta: float = 2.0


LOCATION_PRIORS = (Normal, StudentT, Cauchy, Laplace, Flat)
NORMAL_PRIORS = (Normal, Flat, Ridge)  # Given the hyperparameters.
POSITIVE_PRIORS = (Exponential, HalfNormal, HalfStudentT, HalfCauchy, Gamma, InverseGamma, Flat)


def is_pymc_prior(prior: Any) -> bool:
    """Whether `prior` is a PyMC distribution, decided without importing PyMC."""
    return type(prior).__module__.startswith("pytensor.")


def prior_names(kinds: tuple[type, ...]) -> str:
    """List prior classes for an error message."""
    return ", ".join(kind.__name__ for kind in kinds)
