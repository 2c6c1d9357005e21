"""From an estimator's arguments and the user's data to a model that a sampler can take."""

from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
from scipy import linalg

from skbayes.design.design import Design, Formulas, learn_design, resolve_formulas
from skbayes.design.leaks import check_no_leak
from skbayes.design.table import Table
from skbayes.design.target import (
    code_classes,
    is_whole,
    learn_classes,
    read_numbers,
    read_target,
    read_weights,
)
from skbayes.estimators.weights import are_counts, learn_class_weights, settle_kind, weigh
from skbayes.model.build import Training, build_prior, gather_training
from skbayes.model.description import ModelPrior
from skbayes.model.families import FAMILIES, SOFTMAX
from skbayes.model.family import Family
from skbayes.model.moments import Moments
from skbayes.model.settings import PriorSettings
from skbayes.samplers.request import Request
from skbayes.support.messages import check_choice
from skbayes.support.seeds import draw_seed
from skbayes.support.types import Array


@dataclass
class Observations:
    """The rows that count, with y unchecked. A row of weight zero is as good as removed."""

    table: Table
    y: Any
    weights: Array | None

    @classmethod
    def read(
        cls, table: Table, y: Any, sample_weight: Any, response: str | None, owner: str
    ) -> "Observations":
        """Line up X, y and the weights."""
        y = read_target(y, table, response, owner)
        weights = read_weights(sample_weight, table.n_rows)
        if weights is None or weights.all():
            return cls(table, y, weights)
        kept = np.flatnonzero(weights)
        return cls(table.take(kept), y[kept], weights[kept])

    def training(
        self,
        design: Design,
        family: Family,
        classes: Array | None,
        weight_kind: str = "frequency",
        class_weights: Array | None = None,
        n_jobs: int | None = 1,
    ) -> Training:
        """Encode, check and weigh the rows."""
        rows = design.encode(self.table)
        y = read_numbers("y", self.y) if classes is None else code_classes(self.y, classes)
        family.check(y, rows.trials, fitting=True)
        by_class = None if class_weights is None else class_weights[y.astype(np.intp)]
        weights = None
        if self.weights is not None or by_class is not None:
            weights = weigh(self.weights, len(y), weight_kind, by_class).total
        return gather_training(rows, y, weights, family, n_jobs)

    def running_moments(self, training: Training) -> Moments:
        """The moments of `training` under the weights as given, so that batches can be merged."""
        moments, weights = training.moments, self.weights
        if weights is not None:
            moments = moments.reweighted(float(weights.sum()) / moments.total)
        return replace(
            moments,
            weight_norm=float(np.sqrt(moments.total) if weights is None else linalg.norm(weights)),
            whole_weights=weights is None or are_counts(weights),
            whole_outcomes=is_whole(training.y),
        )


@dataclass
class Problem:
    """A model and its training rows, ready for a sampler."""

    design: Design
    classes: Array | None
    training: Training
    prior: ModelPrior
    seen: Observations
    weight_kind: str
    class_weights: Array | None


def read_formulas(estimator: Any, table: Table) -> Formulas:
    """Check the arguments that shape the model, and resolve them against X."""
    check_choice("fit_intercept", estimator.fit_intercept, (True, False))
    check_choice("handle_unknown", estimator.handle_unknown, ("warn", "prior", "error"))
    given = {
        name: getattr(estimator, name, None)
        for name in ("sigma_formula", "group_by", "varying", "trials")
    }
    if estimator._families:
        check_choice("family", estimator.family, estimator._families)
        family = FAMILIES[estimator.family]
        applies = {
            "sigma_formula": family.has_sigma,
            "prior_sigma": family.has_sigma,
            "prior_aux": family.aux_name is not None,
            "trials": family.link == "logit",
        }
        for name in (name for name, fits in applies.items() if not fits):
            if getattr(estimator, name, None) is not None:
                raise ValueError(
                    f"{name} does not apply to the {family.name} family: leave it as None."
                )
    formulas = resolve_formulas(
        table, estimator.formula, fit_intercept=bool(estimator.fit_intercept), **given
    )
    if formulas.mean.groups and not hasattr(estimator, "group_by"):
        raise ValueError(
            f"{type(estimator).__name__} takes no group terms, but the formula has one. Use "
            f"HierarchicalRegression({estimator.formula!r}, family={estimator.family!r})."
        )
    return formulas


def describe_problem(estimator: Any, table: Table, y: Any, sample_weight: Any) -> Problem:
    """Do everything that `fit` does before it samples."""
    formulas = read_formulas(estimator, table)
    response = formulas.mean.response
    if y is None and estimator.prior_only and response not in table.names:
        return _describe_without_y(estimator, table, formulas, sample_weight)
    seen = Observations.read(table, y, sample_weight, response, type(estimator).__name__)
    estimator._check_table(seen.table, formulas)
    design, kind = _learn(estimator, formulas, seen)
    check_no_leak(seen.table, formulas.predictors, seen.y)
    if estimator._families:
        return _describe(estimator, design, seen, None, kind)
    classes, class_weights = learn_classes(seen.y), None
    if estimator.class_weight is not None:
        codes = code_classes(seen.y, classes)
        class_weights = learn_class_weights(estimator.class_weight, classes, codes, seen.weights)
    return _describe(estimator, design, seen, classes, kind, class_weights)


def _describe_without_y(
    estimator: Any, table: Table, formulas: Formulas, sample_weight: Any
) -> Problem:
    """Scale the priors as for a y of level 0 and spread 1 on the scale of the linear predictor."""
    classes = None if estimator._families else getattr(estimator, "classes_", np.arange(2))
    level = float(classes is None and FAMILIES[estimator.family].link == "log")
    y = np.full(table.n_rows, level if classes is None else classes[0])
    seen = Observations.read(table, y, sample_weight, None, "")
    design, kind = _learn(estimator, formulas, seen)
    return _describe(estimator, design, seen, classes, kind, y_is_known=False)


def _learn(estimator: Any, formulas: Formulas, seen: Observations) -> tuple[Design, str]:
    """Learn the design, and the kind of the weights."""
    family = getattr(estimator, "family", None)
    kind = settle_kind(estimator.weight_kind, seen.weights, family, seen.y)
    copies = None if kind == "relative" else seen.weights
    return learn_design(formulas, seen.table, copies, estimator.handle_unknown), kind


def _describe(
    estimator: Any,
    design: Design,
    seen: Observations,
    classes: Array | None,
    weight_kind: str,
    class_weights: Array | None = None,
    y_is_known: bool = True,
) -> Problem:
    if classes is None:
        family = FAMILIES[estimator.family]
    else:
        family = SOFTMAX if len(classes) > 2 else FAMILIES["binomial"]
    training = seen.training(design, family, classes, weight_kind, class_weights, estimator.n_jobs)
    training.y_is_known = y_is_known
    labels = None if classes is None else classes.tolist()
    prior = build_prior(
        design, family, prior_settings(estimator), training.moments, training, labels
    )
    return Problem(design, classes, training, prior, seen, weight_kind, class_weights)


def prior_from_moments(estimator: Any, design: Design, moments: Moments) -> ModelPrior:
    """Scale the priors of a plain Gaussian model whose rows are no longer at hand."""
    return build_prior(design, FAMILIES["gaussian"], prior_settings(estimator), moments, None)


def design_arguments(estimator: Any) -> dict[str, Any]:
    """Gather the arguments that shape the design of a model that can be fitted in batches."""
    names = ("formula", "fit_intercept", "handle_unknown")
    return {name: getattr(estimator, name) for name in names}


def prior_settings(estimator: Any) -> PriorSettings:
    """Gather the estimator's arguments about priors."""
    names = (field.name for field in fields(PriorSettings) if hasattr(estimator, field.name))
    return PriorSettings(**{name: getattr(estimator, name) for name in names})


def sampling_request(estimator: Any, seed: int | None = None) -> Request:
    """Gather the estimator's arguments about sampling, and draw the seed."""
    arguments = {f.name: getattr(estimator, f.name) for f in fields(Request) if f.name != "seed"}
    return Request(**arguments, seed=draw_seed(estimator.random_state if seed is None else seed))
