"""The prior arguments of an estimator: checked, and looked up by name."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from skbayes import priors
from skbayes.support.messages import check_between, check_choice, listing, suggestion

_COEFFICIENT_PRIORS = (*priors.LOCATION_PRIORS, priors.Horseshoe)
_SCALE_PRIORS = (*priors.POSITIVE_PRIORS, priors.OnVariance)


@dataclass
class PriorSettings:
    """The user's choices, named as the estimators name them. None is the default prior."""

    prior_intercept: Any = None
    prior_coef: Any = None
    prior_sigma: Any = None
    prior_aux: Any = None
    prior_group_sd: Any = None
    prior_group_cor: Any = None
    prior_scale: float = 1.0
    center_predictors: bool = True

    def check(self, models_sigma: bool) -> None:
        """Raise for a prior of the wrong kind."""
        check_between("prior_scale", self.prior_scale, 0, float("inf"))
        check_choice("center_predictors", self.center_predictors, (True, False))
        self._check("prior_intercept", priors.LOCATION_PRIORS)
        self._check("prior_coef", _COEFFICIENT_PRIORS, by_name=True)
        sigma_kinds = priors.LOCATION_PRIORS if models_sigma else _SCALE_PRIORS
        self._check("prior_sigma", sigma_kinds, by_name=models_sigma)
        self._check("prior_aux", priors.POSITIVE_PRIORS)
        self._check("prior_group_sd", _SCALE_PRIORS, by_name=True)
        self._check("prior_group_cor", (priors.LKJ,))

    def _check(self, argument: str, kinds: tuple[type, ...], by_name: bool = False) -> None:
        value = getattr(self, argument)
        for prior in value.values() if by_name and isinstance(value, Mapping) else [value]:
            if prior is None or isinstance(prior, kinds):
                continue
            if not priors.is_pymc_prior(prior) or priors.LKJ in kinds:
                raise TypeError(
                    f"{argument} cannot be {prior!r}. Choose from skbayes.priors: "
                    f"{priors.prior_names(kinds)}{', or a dict of them by name' * by_name}."
                )
            if prior.name is not None or prior.ndim:
                raise TypeError(
                    f"{argument} takes an unnamed, scalar PyMC distribution, such as "
                    "pm.SkewNormal.dist(mu=0, sigma=1, alpha=2)."
                )


def choose_priors(
    argument: str, value: Any, aliases: Sequence[Sequence[str]], columns: Iterable[str]
) -> list[Any]:
    """Give each parameter its prior from `value`, which is one prior or a dict of them.

    `aliases` holds the keys that each parameter answers to, the most specific first. A key may
    also be one of the `columns` of X that this model leaves out, so that one dict serves a grid.
    """
    if not isinstance(value, Mapping):
        return [value] * len(aliases)
    names = list(dict.fromkeys(name for keys in aliases for name in keys))
    exact = {*names, *columns}
    loose = {_normalised(name): name for name in names}
    chosen = {}
    for key, prior in value.items():
        name = str(key) if str(key) in exact else loose.get(_normalised(str(key)))
        if name is None:
            raise ValueError(
                f"{argument} has a prior for {key!r}, which is neither in the model nor a column "
                f"of X.{suggestion(str(key), names)} The valid names are {listing(names, 30)}."
            )
        chosen[name] = prior
    return [next((chosen[key] for key in keys if key in chosen), None) for keys in aliases]


def _normalised(name: str) -> frozenset[str]:
    """Ignore spaces, backticks, the spelling of a power and the order of an interaction."""
    return frozenset(re.sub(r"[\s`]", "", name).replace("^", "**").split(":"))
