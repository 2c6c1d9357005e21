"""The prior arguments of an estimator: checked, and looked up by name."""

import re
from collections import defaultdict
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from skbayes import priors
from skbayes.design.design import Design
from skbayes.design.layout import Layout
from skbayes.support.messages import check_between, check_choice, listing, suggestion

_SMOOTH_SD = re.compile(r"sd\((\w+\()?s\(")
_COEFFICIENT_PRIORS = (*priors.LOCATION_PRIORS, priors.Ridge, priors.Horseshoe)
_NOISE_PRIORS = (*priors.LOCATION_PRIORS, priors.Ridge)
_SCALE_PRIORS = (*priors.POSITIVE_PRIORS, priors.OnVariance)
_SMOOTH_PRIORS = tuple(kind for kind in _SCALE_PRIORS if kind is not priors.Flat)


@dataclass
class PriorSettings:
    """The user's choices, named as the estimators name them. None is the default prior."""

    prior_intercept: Any = None
    prior_coef: Any = None
    prior_sigma: Any = None
    prior_aux: Any = None
    prior_zero: Any = None
    prior_group_sd: Any = None
    prior_group_cor: Any = None
    prior_scale: float = 1.0
    center_predictors: bool = True

    def as_dict(self) -> dict[str, Any]:
        """A copy that later changes to the user's dicts do not reach."""
        return {k: dict(v) if isinstance(v, Mapping) else v for k, v in vars(self).items()}

    def has_ridge(self, layout: Layout) -> bool:
        """Whether some of the mean's coefficients may get a ridge."""
        given = (
            self.prior_coef.values() if isinstance(self.prior_coef, Mapping) else [self.prior_coef]
        )
        return layout.shrunk or any(isinstance(prior, priors.Ridge) for prior in given)

    def check(self, modelled: Container[str]) -> None:
        """Raise for a prior of the wrong kind, given the roles that are `modelled` by a formula."""
        check_between("prior_scale", self.prior_scale, 0, float("inf"))
        check_choice("center_predictors", self.center_predictors, (True, False))
        self._check("prior_intercept", priors.LOCATION_PRIORS)
        self._check("prior_coef", _COEFFICIENT_PRIORS, by_name=True)
        for role, as_constant in (("sigma", _SCALE_PRIORS), ("aux", priors.POSITIVE_PRIORS)):
            kinds = _NOISE_PRIORS if role in modelled else as_constant
            self._check(f"prior_{role}", kinds, by_name=role in modelled)
        if "zero" in modelled:
            self._check("prior_zero", _NOISE_PRIORS, by_name=True)
        elif not isinstance(self.prior_zero, priors.Beta | None):
            raise TypeError(
                f"prior_zero cannot be {self.prior_zero!r}. Use Beta(a, b) for zero_prob itself, or "
                'set zero_formula="1" to put a prior on its logit.'
            )
        self._check("prior_group_sd", _SCALE_PRIORS, by_name=True)
        self._check("prior_group_cor", (priors.LKJ,))

    def _check(self, argument: str, usual: tuple[type, ...], by_name: bool = False) -> None:
        value = getattr(self, argument)
        for key, prior in (
            value.items() if by_name and isinstance(value, Mapping) else [("", value)]
        ):
            is_smooth = argument != "prior_group_sd" and _SMOOTH_SD.match(str(key).replace(" ", ""))
            kinds = _SMOOTH_PRIORS if is_smooth else usual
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
    argument: str,
    value: Any,
    aliases: Sequence[Sequence[str]],
    design: Design,
    layouts: list[Layout],
) -> list[Any]:
    """Give each parameter its prior from `value`, which is one prior or a dict of them.

    `aliases` holds the keys that each parameter answers to, the most specific first. A key may
    also be a column of X that the `layouts` leave out, so that one dict serves a grid.
    """
    if not isinstance(value, Mapping):
        return [value] * len(aliases)
    names = list(dict.fromkeys(name for keys in aliases for name in keys))
    loose = defaultdict(list)
    for name in names:
        loose[_normalised(name)].append(name)
    chosen, exact = {}, set(names)
    for key, prior in value.items():
        if (key := str(key)) in exact:
            matches = [key]
        elif key in design.names:
            _check_left_out(argument, key, layouts)
            continue
        else:
            matches = loose.get(_normalised(key), [])
        if len({frozenset(k for k, keys in enumerate(aliases) if m in keys) for m in matches}) != 1:
            problem = (
                f"could be {listing(matches)}"
                if matches
                else "is neither in the model nor a column of X"
            )
            raise ValueError(
                f"{argument} has a prior for {key!r}, which {problem}."
                f"{suggestion(key, names)} The valid names are {listing(names, 30)}."
            )
        chosen.update(dict.fromkeys(matches, prior))
    return [next((chosen[key] for key in keys if key in chosen), None) for keys in aliases]


def _check_left_out(argument: str, column: str, layouts: list[Layout]) -> None:
    """Raise if a column that has no parameter of its own is part of some term."""
    terms = [
        block.term
        for layout in layouts
        for block in layout.blocks
        if any(column in layout.factors[k].source.columns for k in block.factors)
    ]
    if terms:
        raise ValueError(
            f"{argument} has a prior for {column!r}, but the model has that column only in "
            f"{listing(dict.fromkeys(terms))}. Name the term that the prior is for."
        )


def _normalised(name: str) -> frozenset[str]:
    """Ignore spaces, quotes, the spelling of a power and the order of an interaction."""
    plain = re.sub(r"[\s`]|\bnp\.", "", name).replace("^", "**").replace('"', "'")
    return frozenset(plain.split(":"))
