"""Which coefficients share a learnt scale, and that scale's prior."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from skbayes import priors
from skbayes.design.design import Design
from skbayes.design.layout import Layout
from skbayes.model.densities import PositivePrior
from skbayes.model.families import Family
from skbayes.model.moments import Moments
from skbayes.model.scaling.groups import scale_positive
from skbayes.model.scaling.settings import choose_priors
from skbayes.model.terms import LearntScale
from skbayes.support.types import Array

# Where the classes can be separated, a scale's posterior has its prior's tail. So that must leave
# the coefficients a mean and an sd, which a half-Cauchy's would not.
_DF = 4
DEFAULT_SMOOTH_SD = priors.HalfStudentT(_DF, 1, autoscale=True)
# Rows of classes say so little that a prior which is narrow, or which peaks at zero, would flatten
# curves beyond their intervals (Chung et al. 2013). Under s(.), though, most smooths are lines.
_LOG_ODDS_SMOOTH_SD = priors.Gamma(1.5, 0.15)
_SHRUNK_LOG_ODDS_SMOOTH_SD = replace(DEFAULT_SMOOTH_SD, scale=5.0)
_RIDGE = priors.Ridge()
WIGGLE = priors.Ridge(autoscale=False)  # Holds the place of a smooth's prior, in its columns.


@dataclass
class FormulaPriors:
    """The priors of one formula, unscaled. None is the weak default.

    Attributes
    ----------
    coefficients : list
        That of each column, after the intercept's if the argument reaches it.
    named : list of int
        Which of those the user gave in a dict.
    sds : dict
        That of each smooth's sd, by its name.
    """

    layout: Layout
    label: str | None
    coefficients: list[Any]
    named: list[int]
    sds: dict[str, Any]

    @classmethod
    def choose(
        cls,
        argument: str,
        value: Any,
        aliases: list[tuple[str, ...]],
        design: Design,
        role: str,
        label: str | None = None,
    ) -> "FormulaPriors":
        """Look up the user's `value`. A `label` is that of a linear predictor other than the mean's."""
        layout, in_dict = design.predictors[role], isinstance(value, Mapping)
        first, keys = len(aliases) - len(layout.columns), []
        for smooth in layout.smooths:
            texts = (smooth.name, smooth.term)
            keys.append([f"sd({label}({text}))" if label else f"sd({text})" for text in texts])
            keys[-1] += [f"sd({text})" for text in texts]
        given = choose_priors(argument, value, [*aliases, *keys], design, [layout])
        sds = {
            own[0]: prior if in_dict else None for own, prior in zip(keys, given[len(aliases) :])
        }
        given = given[: len(aliases)]
        named = [j for j, prior in enumerate(given) if in_dict and prior is not None]
        # What sets the level of the linear predictor is not shrunk towards zero, unless by name.
        sets_level = [True] * first + [c.is_cell and not layout.intercept for c in layout.columns]
        for j, is_level in enumerate(sets_level):
            if is_level and isinstance(given[j], priors.Ridge) and (j < first or not in_dict):
                given[j] = None
            elif not is_level and given[j] is None and layout.shrunk:
                given[j] = _RIDGE
        for j in (j for smooth in layout.smooths for j in smooth.wiggles):
            given[first + j] = WIGGLE
        if shrunk := _in_ridge(given):
            if len({given[j] for j in shrunk}) > 1:
                raise ValueError("A formula has one ridge: give each name the same Ridge(...).")
            ridge = given[shrunk[0]]
            ridge = replace(ridge, scale=ridge.scale or 1 / math.sqrt(len(shrunk)))
            for j in shrunk:
                given[j] = ridge
        return cls(layout, label, given, named, sds)

    def scales(
        self,
        factors: Array,
        moments: Moments,
        unit: float,
        starts: list[int],
        family: Family | None,
        of_chance: bool,
    ) -> Iterator[LearntScale]:
        """Yield the ridge and each smooth, given the `factors` that the priors were scaled by.

        `starts` are the positions of the first column among all coefficients, for each class.
        `family` is given for the formula of its mean.
        """

        def term(
            name: str, columns: Array, units: Array, given: Any, prior: PositivePrior
        ) -> LearntScale:
            return LearntScale(
                name,
                given,
                prior,
                np.add.outer(starts, columns).ravel(),
                np.tile(units, len(starts)),
            )

        given = self.coefficients[len(self.coefficients) - len(factors) :]
        if shrunk := _in_ridge(given):
            scale = given[shrunk[0]].scale
            is_continuous = family is not None and not family.discrete
            tail = priors.HalfCauchy(scale) if is_continuous else priors.HalfStudentT(_DF, scale)
            name = f"ridge_scale({self.label})" if self.label else "ridge_scale"
            yield term(name, np.array(shrunk), factors[shrunk], None, PositivePrior(tail))
        for smooth, (name, prior) in zip(self.layout.smooths, self.sds.items()):
            columns, size = np.array(smooth.wiggles), 1.0
            if smooth.is_by_number:
                squares = moments.squares[columns] / moments.total + moments.mean[columns] ** 2
                size = math.sqrt(squares.sum()) or 1.0
            if prior is None and of_chance:
                prior = _SHRUNK_LOG_ODDS_SMOOTH_SD if self.layout.shrunk else _LOG_ODDS_SMOOTH_SD
            prior = DEFAULT_SMOOTH_SD if prior is None else prior
            yield term(name, columns, factors[columns] / size, prior, scale_positive(prior, unit))


def _in_ridge(given: list[Any]) -> list[int]:
    return [
        j for j, prior in enumerate(given) if type(prior) is priors.Ridge and prior is not WIGGLE
    ]
