"""From encoded rows and the user's settings to the description of a model."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import special

from skbayes import priors
from skbayes.design.design import Design, Rows
from skbayes.design.layout import Layout
from skbayes.model.coefficient_scaling import Outcome, scale_coefficients, two_valued_ranges
from skbayes.model.densities import PositivePrior
from skbayes.model.description import Coefficients, Data, GroupPrior, ModelPrior, Shrinkage
from skbayes.model.family import Family
from skbayes.model.group_scaling import DEFAULT_SD, scale_groups, scale_positive
from skbayes.model.moments import Moments, compute_moments
from skbayes.model.settings import PriorSettings, choose_priors
from skbayes.support.limits import check_columns
from skbayes.support.types import Array, Matrix


@dataclass
class Training:
    """The training rows, with their population-level matrix `X` and its `moments`.

    The last column of the moments is y, less the offset under the identity link. Without
    `y_is_known`, y only holds the place of an outcome, for a model that is to show its prior.
    """

    rows: Rows
    X: Matrix
    y: Array
    weights: Array | None
    moments: Moments
    y_is_known: bool = True

    def outcome_summary(self) -> tuple[float, float]:
        """The mean and sd of y."""
        if self.rows.mean.offset is None:
            return self.moments.outcome_summary()
        return compute_moments(np.zeros((len(self.y), 0)), self.y, self.weights).outcome_summary()


def gather_training(
    rows: Rows, y: Array, weights: Array | None, family: Family, n_jobs: int | None
) -> Training:
    """Build the matrix and reduce it."""
    X, offset = rows.mean.matrix(), rows.mean.offset
    target = y - offset if family.has_sigma and offset is not None else y
    return Training(rows, X, y, weights, compute_moments(X, target, weights, n_jobs))


def build_prior(
    design: Design,
    family: Family,
    settings: PriorSettings,
    moments: Moments,
    training: Training | None,
    classes: list[Any] | None = None,
) -> ModelPrior:
    """Scale every prior. A plain Gaussian model needs only `moments`, and no `training` rows."""
    settings.check(models_sigma=design.sigma is not None)
    outcome = _outcome(design, family, moments, training)
    by_range = training is not None and not family.has_sigma
    given = choose_priors(
        "prior_coef", settings.prior_coef, _aliases(design.mean), design, [design.mean]
    )
    mean, factors = scale_coefficients(
        design.mean,
        moments,
        outcome,
        [settings.prior_intercept] * design.mean.intercept + given,
        centred=settings.center_predictors,
        ranges=two_valued_ranges(training.X, moments) if training and by_range else None,
        multiplier=settings.prior_scale,
        cells_at_centre=not family.has_sigma,
    )
    mean.named = _named(settings.prior_coef, given, design.mean.intercept)
    unit = outcome.unit(design.mean)
    outputs, groups, sigma, sigma_given = [mean], [], None, None
    if training is not None:
        groups = scale_groups(design, training.rows, training.weights, settings, unit, by_range)
    if family.link == "softmax":
        if design.mean.offsets:
            raise ValueError(
                f"With three or more classes {design.mean.offsets[0].name} would be added to every "
                "class alike, and change nothing. Make that column a predictor instead."
            )
        assert training is not None
        outputs, groups = _for_each_class(mean, groups, classes or [])
        _centre_on_shares(outputs, design.mean, training)
    elif training is not None and design.sigma is not None:
        outputs.append(_log_sigma(design, training, settings, outcome))
    elif family.has_sigma:
        sigma_given = DEFAULT_SD if settings.prior_sigma is None else settings.prior_sigma
        sigma = scale_positive(sigma_given, unit if sigma_given is DEFAULT_SD else outcome.spread)
    aux = family.default_aux
    if aux is not None and settings.prior_aux is not None:
        aux = scale_positive(settings.prior_aux, 1.0)
    prior = ModelPrior(family.name, outputs, groups, sigma, sigma_given, aux, None)
    prior.arguments = settings.as_dict()
    prior.shrinkage = _shrinkage(prior, factors, moments.total)
    _make_names_distinct(prior)
    check_columns(len(prior.coefficient_names) - 1, "The model")
    if not prior.coefficient_names and not groups and sigma is None and aux is None:
        raise ValueError("The model has no parameters: give it an intercept or a predictor.")
    return prior


def build_data(prior: ModelPrior, training: Training) -> Data:
    """Put the rows in the coordinates of the priors."""
    rows = training.rows
    zeros, ones = np.zeros(len(rows)), np.ones(len(rows))
    bases = [prior.outputs[0].basis(training.X)] * prior.n_means
    offsets = [rows.mean.offset] * prior.n_means
    if rows.sigma is not None:
        bases.append(prior.outputs[-1].basis(rows.sigma.matrix()))
        offsets.append(rows.sigma.offset)
    groups = [rows.groups[group.grouping] for group in prior.groups]
    return Data(
        training.y,
        ones if rows.trials is None else rows.trials,
        ones if training.weights is None else training.weights,
        bases,
        [zeros if offset is None else offset for offset in offsets],
        [values.codes for values in groups],
        [np.asfortranarray(v.matrix() @ group.to_user) for v, group in zip(groups, prior.groups)],
    )


def _aliases(layout: Layout) -> list[tuple[str, ...]]:
    """The keys that reach each coefficient: its name, its term, and its term without ``C()``."""
    plain = {factor.name: factor.source.text for factor in layout.factors if factor.levels}
    terms = {
        block.term: ":".join(
            plain.get(name, name) for name in (layout.factors[k].name for k in block.factors)
        )
        for block in layout.blocks
    }
    return [(column.name, column.term, terms[column.term]) for column in layout.columns]


def _named(argument: Any, given: list[Any], start: int) -> list[int]:
    """The positions of the priors that came from a dict."""
    in_dict = isinstance(argument, Mapping)
    return [j for j, prior in enumerate(given, start) if in_dict and prior is not None]


def _outcome(
    design: Design, family: Family, moments: Moments, training: Training | None
) -> Outcome:
    mean, sd = moments.outcome_summary()
    if family.has_sigma:
        spread = math.hypot(sd, _known_noise(design, training))
        return Outcome(mean, spread or abs(mean) or 1.0, math.hypot(mean, spread) or 1.0)
    assert training is not None
    weights, offset, trials = training.weights, training.rows.mean.offset, training.rows.trials
    if family.link == "softmax" or not training.y_is_known:
        return Outcome(0.0, 1.0, 1.0)
    events = mean * moments.total
    if family.link == "logit":
        n_trials = moments.total * (1.0 if trials is None else np.average(trials, weights=weights))
        shift = 0.0 if offset is None else np.average(offset, weights=weights)
        return Outcome(float(family.best_eta(events, n_trials) - shift), 1.0, 1.0)
    log_exposure = (
        math.log(moments.total) if offset is None else special.logsumexp(offset, b=weights)
    )
    return Outcome(math.log(events or 0.5) - log_exposure, 1.0, 1.0)  # With none, take half of one.


def _known_noise(design: Design, training: Training | None) -> float:
    """A typical standard error, where they are given. Outcomes may by chance agree far better."""
    if training is None or design.sigma is None or design.sigma.intercept:
        return 0.0
    offset = None if training.rows.sigma is None else training.rows.sigma.offset
    return 0.0 if offset is None else math.exp(np.average(offset, weights=training.weights))


def _log_sigma(
    design: Design, training: Training, settings: PriorSettings, outcome: Outcome
) -> Coefficients:
    layout, values = design.sigma, training.rows.sigma
    assert layout is not None and values is not None
    offset = np.zeros(values.n_rows) if values.offset is None else values.offset
    moments = compute_moments(values.matrix(), offset, training.weights)
    plain = [*[("Intercept", "1")] * layout.intercept, *_aliases(layout)]
    aliases = [(f"log_sigma({keys[0]})", *keys) for keys in plain]
    given = choose_priors("prior_sigma", settings.prior_sigma, aliases, design, [layout])
    coefficients, _ = scale_coefficients(
        layout,
        moments,
        Outcome(math.log(outcome.spread) - moments.mean[-1], 1.0, 1.0),
        given,
        centred=settings.center_predictors,
        default_scale=1.0,
        cells_at_centre=True,
    )
    named = _named(settings.prior_sigma, given, 0)
    return replace(coefficients, names=[keys[0] for keys in aliases], named=named)


def _for_each_class(
    mean: Coefficients, groups: list[GroupPrior], classes: list[Any]
) -> tuple[list[Coefficients], list[GroupPrior]]:
    """Give every class its own copy, so that none is a reference and their order cannot matter."""
    outputs = [
        replace(mean, names=[f"{name}[{label}]" for name in mean.names]) for label in classes
    ]
    return outputs, [
        replace(group, output=k, effects=[f"{effect}[{label}]" for effect in group.effects])
        for group in groups
        for k, label in enumerate(classes)
    ]


def _centre_on_shares(outputs: list[Coefficients], layout: Layout, training: Training) -> None:
    """Centre each class's default priors for the level of its predictor on its share of the rows."""
    counts = np.bincount(training.y.astype(np.intp), training.weights, len(outputs))
    logs = np.log(counts + 0.5) * training.y_is_known
    levels = [0] if layout.intercept else [j for j, c in enumerate(layout.columns) if c.is_cell]
    for output, centre in zip(outputs, logs - logs.mean()):
        assert output.pools is not None
        output.given, output.scaled = list(output.given), list(output.scaled)
        for j in (j for j in levels if output.pools[j] >= 0):
            for each in (output.given, output.scaled):
                each[j] = replace(each[j], loc=centre)


def _shrinkage(prior: ModelPrior, factors: Array, n_rows: float) -> Shrinkage | None:
    mean = prior.outputs[0]
    shrunk = [j for j, given in enumerate(mean.given) if isinstance(given, priors.Horseshoe)]
    if not shrunk:
        return None
    horseshoe = mean.given[shrunk[0]]
    if any(mean.given[j] != horseshoe for j in shrunk):
        raise ValueError(
            "The horseshoe is one joint prior: give each name the same Horseshoe(...)."
        )
    ratio, df = horseshoe.par_ratio, horseshoe.slab_df
    spans = prior.spans[: prior.n_means]
    return Shrinkage(
        np.concatenate([span.start + np.array(shrunk) for span in spans]),
        np.tile(factors[np.array(shrunk) - mean.intercept], len(spans)),
        PositivePrior(
            priors.HalfCauchy(ratio / math.sqrt(n_rows) if ratio else horseshoe.global_scale)
        ),
        PositivePrior(priors.HalfStudentT(horseshoe.df, 1)),
        PositivePrior(priors.InverseGamma(df / 2, df / 2 * horseshoe.slab_scale**2), power=2.0),
    )


def _make_names_distinct(prior: ModelPrior) -> None:
    """Put backticks round a coefficient's name where another parameter has it already."""
    taken = {name for name, _ in prior.positives}
    taken.update(name for group in prior.groups for name in group.cor_names)
    for output in reversed(prior.outputs):
        for j, name in enumerate(output.names):
            while name in taken:
                name = f"`{name}`"
            output.names[j] = name
            taken.add(name)
