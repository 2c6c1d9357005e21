"""From encoded rows and the user's settings to the specification of a model."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from skbayes import priors
from skbayes.design.design import Design
from skbayes.design.layout import Layout
from skbayes.model.densities import PositivePrior
from skbayes.model.families import Family, Parameter
from skbayes.model.families.zeros import Hurdle
from skbayes.model.moments import Moments, compute_moments
from skbayes.model.scaling.censored import latent_summary
from skbayes.model.scaling.coefficients import (
    Outcome,
    autoscaled,
    scale_coefficients,
    two_valued_ranges,
)
from skbayes.model.scaling.groups import Host, scale_groups, scale_positive
from skbayes.model.scaling.learnt import FormulaPriors
from skbayes.model.scaling.ridge import bulk_limits
from skbayes.model.scaling.settings import PriorSettings
from skbayes.model.specification import Specification
from skbayes.model.terms import Coefficients, Constant, Shrinkage, Term
from skbayes.model.ties import count_ties
from skbayes.model.training import Training, pooled_level
from skbayes.support.limits import check_columns
from skbayes.support.types import Array

_TYPICAL_AUX = 1.0  # Near the mean of the log of a constant dispersion or shape, under its prior.


def build_specification(
    design: Design,
    family: Family,
    settings: PriorSettings,
    moments: Moments,
    training: Training | None,
    classes: list[Any] | None = None,
) -> Specification:
    """Scale every prior. A plain Gaussian model needs only `moments`, and no `training` rows."""
    settings.check(modelled=design.predictors)
    if family.takes_ranks and not design.mean.intercept:
        raise ValueError("The thresholds take the intercept's place: remove `0 +` or `- 1`.")
    pooled: dict[str, float] = {own.name: 0.0 for own in family.others if own.is_odds}
    if training is not None and training.y_is_known and family.others:
        weights = np.ones(len(training.y)) if training.weights is None else training.weights
        family = family.scaled_to(training.y, weights, settings.prior_intercept is None)
        pooled = family.pooled_others(training.y, weights)
    if isinstance(family, Hurdle) and training is not None and training.y.any():
        plain, above = training.above_zero(family)
        builder = _Builder(design, plain, settings, above.moments, above, is_part=True)
    else:
        builder = _Builder(design, family, settings, moments, training)
    terms = {"mu": builder.means(classes if family.takes_labels else None)}
    for parameter in family.others:
        if parameter.role in design.predictors:
            rows = training if parameter.is_odds else builder.training
            terms[parameter.name] = builder.predictor(parameter, rows, pooled.get(parameter.name))
        else:
            terms[parameter.name] = builder.constant(parameter)
    if training is not None:
        for name, group in scale_groups(design, training, settings, builder.hosts):
            terms[name].append(group)
    spec = Specification(family, terms, arguments=settings.as_dict())
    _make_names_distinct(spec)
    check_columns(len(spec.coefficient_names) - 1, "The model")
    if not spec.coefficient_names and not spec.positives:
        raise ValueError("The model has no parameters: give it an intercept or a predictor.")
    return spec


@dataclass
class _Builder:
    """Makes the terms in order, and lists the linear predictors as `hosts` for group terms.

    The priors take their scales from y: by `outcome` for the mean, and by `in_y` for the noise.
    If it `is_part`, the rows are those of a hurdle above zero, which may lack whole levels.
    """

    design: Design
    family: Family
    settings: PriorSettings
    moments: Moments
    training: Training | None
    is_part: bool = False

    def __post_init__(self) -> None:
        self.hosts: list[Host] = []
        self.width = 0  # The coefficients so far.
        family, training = self.family, self.training
        if family.is_linear or training is None:
            self.outcome = self.in_y = self._in_units_of_y(*self.moments.outcome_summary())
            return
        rows, level = training.rows, 0.0
        if training.y_is_known:
            level = pooled_level(
                family, training.y, rows.trials, training.weights, rows.mean.offset
            )
        self.outcome = self.in_y = Outcome(level, 1.0, 1.0)
        if family.has_noise_in_y:
            self.in_y = self._in_units_of_y(*training.outcome_summary())

    def _sigma_formula(self) -> tuple[bool, float | None] | None:
        """If sigma has a formula: whether it has an intercept, and the typical size of any offset."""
        training, roles = self.training, [p.role for p in self.family.others if p.is_scale]
        if not (training and roles and (values := training.rows.predictors.get(roles[0]))):
            return None
        if values.offset is None:
            return values.layout.intercept, None
        return values.layout.intercept, math.exp(
            np.average(values.offset, weights=training.weights)
        )

    def _in_units_of_y(self, mean: float, sd: float) -> Outcome:
        if (training := self.training) and training.censored is not None:
            offset = training.rows.mean.offset if self.family.is_linear else None
            y = training.y if offset is None else training.y - offset
            mean, sd = latent_summary(y, training.censored, training.weights, mean, sd)
        # Outcomes with known standard errors may by chance agree far better than those.
        if (formula := self._sigma_formula()) and not formula[0] and formula[1] is not None:
            sd = math.hypot(sd, formula[1])
        return Outcome(mean, sd or abs(mean) or 1.0, math.hypot(mean, sd) or 1.0)

    def means(self, classes: list[Any] | None) -> list[Term]:
        """The coefficients of mu, for each of any `classes`, and any joint priors on them."""
        design, layout, settings = self.design, self.design.mean, self.settings
        X = None if self.training is None or self.family.is_linear else self.training.X
        given = FormulaPriors.choose(
            "prior_coef", settings.prior_coef, _aliases(layout), design, "mean"
        )
        limits: Array | float = math.inf
        if self.training is not None and not self.family.is_normal:
            limits = bulk_limits(self.training.X, self.training.weights, self.moments)
        mean, factors = scale_coefficients(
            "mu",
            layout,
            self.moments,
            self.outcome,
            [settings.prior_intercept] * layout.intercept + given.coefficients,
            centred=settings.center_predictors,
            ranges=None if X is None else two_valued_ranges(X, self.moments),
            ridge_limits=limits,
            multiplier=settings.prior_scale,
            cells_at_centre=X is not None,
            narrow_empty_levels=self.is_part,
        )
        mean.named = [layout.intercept + j for j in given.named]
        means = [mean] if classes is None else self._for_each_class(mean, classes)
        patterns = [("", "")] if classes is None else [("", f"[{label}]") for label in classes]
        unit = self.outcome.unit(layout)
        self.hosts += [
            Host("mu", "mean", own.key, pattern, unit, X is not None)
            for own, pattern in zip(means, patterns)
        ]
        self.width = len(means) * len(mean)
        starts = [k * len(mean) + layout.intercept for k in range(len(means))]
        learnt = given.scales(
            factors, self.moments, unit, starts, self.family, self.family.is_chance
        )
        return [*means, *learnt, *self._shrinkage(mean, factors, starts)]

    def _shrinkage(self, mean: Coefficients, factors: Array, starts: list[int]) -> list[Shrinkage]:
        slopes = mean.given[int(mean.intercept) :]
        shrunk = [j for j, given in enumerate(slopes) if isinstance(given, priors.Horseshoe)]
        if not shrunk:
            return []
        horseshoe = slopes[shrunk[0]]
        if any(slopes[j] != horseshoe for j in shrunk):
            raise ValueError(
                "The horseshoe is one joint prior: give each name the same Horseshoe(...)."
            )
        ratio, df = horseshoe.par_ratio, horseshoe.slab_df
        scale = ratio / math.sqrt(self.moments.total) if ratio else horseshoe.global_scale
        term = Shrinkage(
            np.add.outer(starts, shrunk).ravel(),
            np.tile(factors[shrunk], len(starts)),
            PositivePrior(priors.HalfCauchy(scale)),
            PositivePrior(priors.HalfStudentT(horseshoe.df, 1)),
            PositivePrior(priors.InverseGamma(df / 2, df / 2 * horseshoe.slab_scale**2), power=2.0),
            self._noise_unit() if horseshoe.autoscale and self.family.is_linear else None,
        )
        return [term]

    def _noise_unit(self) -> float | None:
        """The value of sigma, less any offset, that is as wide as y. None if no parameter says."""
        has_level, offset = self._sigma_formula() or (
            any(p.is_scale for p in self.family.others),
            None,
        )
        return self.outcome.spread / (offset or 1.0) if has_level else None

    def _for_each_class(self, mean: Coefficients, classes: list[Any]) -> list[Coefficients]:
        """Give every class its own copy, so that none is a reference and their order cannot matter.

        The default priors for the level of a class's predictor are centred on its share of the rows.
        """
        layout, training = self.design.mean, self.training
        assert training is not None and mean.pools is not None
        if layout.offsets:
            raise ValueError(
                f"With three or more classes {layout.offsets[0].name} would be added to every "
                "class alike, and change nothing. Make that column a predictor instead."
            )
        counts = np.bincount(training.y.astype(np.intp), training.weights, len(classes))
        logs = np.log(counts + 0.5) * training.y_is_known
        levels = [0] if layout.intercept else [j for j, c in enumerate(layout.columns) if c.is_cell]
        means = []
        for k, (label, centre) in enumerate(zip(classes, logs - logs.mean())):
            given, scaled = list(mean.given), list(mean.scaled)
            for j in (j for j in levels if mean.pools[j] >= 0):
                given[j], scaled[j] = replace(given[j], loc=centre), replace(scaled[j], loc=centre)
            names = [f"{name}[{label}]" for name in mean.names]
            means.append(replace(mean, key=f"mu[{k}]", names=names, given=given, scaled=scaled))
        return means

    def constant(self, parameter: Parameter) -> list[Term]:
        """The term of a parameter with no formula."""
        default, outcome = parameter.prior, self.in_y if parameter.is_scale else Outcome(0, 1, 1)
        if (given := getattr(self.settings, f"prior_{parameter.role}")) is not None:
            return [Constant(parameter.name, given, scale_positive(given, outcome.spread))]
        scaled = replace(default, prior=autoscaled(default.prior, outcome.unit(self.design.mean)))
        return [Constant(parameter.name, None if scaled == default else default.prior, scaled)]

    def predictor(
        self, parameter: Parameter, training: Training | None, pooled: float | None
    ) -> list[Term]:
        """The coefficients of another parameter's formula, about any `pooled` level, and their scales."""
        assert training is not None
        role, label = parameter.role, parameter.label
        values, argument = training.rows.predictors[role], f"prior_{role}"
        layout, chosen = values.layout, getattr(self.settings, argument)
        offset = np.zeros(values.n_rows) if values.offset is None else values.offset
        moments = compute_moments(X := values.matrix(), offset, training.weights)
        plain = [*[("Intercept", "1")] * layout.intercept, *_aliases(layout)]
        aliases = [(f"{label}({keys[0]})", *keys) for keys in plain]
        given = FormulaPriors.choose(argument, chosen, aliases, self.design, role, label)
        if any(isinstance(prior, priors.Ridge) for prior in given.coefficients):
            moments.ties = count_ties(X, training.weights)
        level = parameter.link.forward(self.in_y.spread) if parameter.is_scale else _TYPICAL_AUX
        level = level if pooled is None else pooled
        coefficients, factors = scale_coefficients(
            label,
            layout,
            moments,
            Outcome(level - moments.mean[-1], 1.0, 1.0),
            given.coefficients,
            centred=self.settings.center_predictors,
            ranges=two_valued_ranges(X, moments) if parameter.is_odds else None,
            default_scale=2.5 if parameter.is_odds else 1.0,
            cells_at_centre=True,
            narrow_empty_levels=self.is_part and not parameter.is_odds,
        )
        self.hosts.append(Host(parameter.name, role, label, (f"{label}(", ")"), 1.0, True))
        names = [keys[0] for keys in aliases]
        learnt = given.scales(
            factors, moments, 1.0, [self.width + layout.intercept], None, parameter.is_odds
        )
        self.width += len(names)
        return [replace(coefficients, names=names, named=given.named), *learnt]


def _aliases(layout: Layout) -> list[tuple[str, ...]]:
    """The keys that reach each coefficient: its name, its term, and its term without ``C()``."""
    if layout.plain_names is not None:
        return [(name,) for name in layout.plain_names]
    plain = {factor.name: factor.source.text for factor in layout.factors if factor.levels}
    terms = {
        block.term: ":".join(
            plain.get(name, name) for name in (layout.factors[k].name for k in block.factors)
        )
        for block in layout.blocks
    }
    return [(column.name, column.term, terms[column.term]) for column in layout.columns]


def _make_names_distinct(spec: Specification) -> None:
    """Put backticks round a coefficient's name where another parameter has it already."""
    taken = {*spec.positives, *(name for group in spec.groups for name in group.cor_names)}
    taken.update(name for name, _ in spec.family.shown_as.values())
    for term in reversed(spec.predictors):
        for j, name in enumerate(term.names):
            while name in taken:
                name = f"`{name}`"
            term.names[j] = name
            taken.add(name)
