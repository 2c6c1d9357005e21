"""From an estimator's arguments and the user's data to a model that a sampler can take."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from skbayes.design.design import Design, Formulas, learn_design, resolve_formulas
from skbayes.design.table import Table
from skbayes.design.target import (
    check_no_leak,
    code_classes,
    learn_classes,
    read_numbers,
    read_target,
    read_weights,
)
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
        self, design: Design, family: Family, classes: Array | None, n_jobs: int | None = 1
    ) -> Training:
        """Encode and check the rows."""
        rows = design.encode(self.table)
        y = read_numbers("y", self.y) if classes is None else code_classes(self.y, classes)
        family.check(y, rows.trials, fitting=True)
        return gather_training(rows, y, self.weights, family, n_jobs)


@dataclass
class Problem:
    """A model and its training rows, ready for a sampler."""

    design: Design
    classes: Array | None
    training: Training
    prior: ModelPrior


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
    design = learn_design(formulas, seen.table, seen.weights, estimator.handle_unknown)
    check_no_leak(seen.table, formulas.predictors, seen.y)
    return _describe(
        estimator, design, seen, None if estimator._families else learn_classes(seen.y)
    )


def _describe_without_y(
    estimator: Any, table: Table, formulas: Formulas, sample_weight: Any
) -> Problem:
    """Scale the priors as for a y of level 0 and spread 1 on the scale of the linear predictor."""
    classes = None if estimator._families else getattr(estimator, "classes_", np.arange(2))
    level = float(classes is None and FAMILIES[estimator.family].link == "log")
    y = np.full(table.n_rows, level if classes is None else classes[0])
    seen = Observations.read(table, y, sample_weight, None, "")
    design = learn_design(formulas, seen.table, seen.weights, estimator.handle_unknown)
    return _describe(estimator, design, seen, classes)


def _describe(estimator: Any, design: Design, seen: Observations, classes: Array | None) -> Problem:
    if classes is None:
        family = FAMILIES[estimator.family]
    else:
        family = SOFTMAX if len(classes) > 2 else FAMILIES["binomial"]
    training = seen.training(design, family, classes, estimator.n_jobs)
    labels = None if classes is None else classes.tolist()
    prior = build_prior(
        design, family, prior_settings(estimator), training.moments, training, labels
    )
    return Problem(design, classes, training, prior)


def prior_from_moments(estimator: Any, design: Design, moments: Moments) -> ModelPrior:
    """Scale the priors of a plain Gaussian model whose rows are no longer at hand."""
    return build_prior(design, FAMILIES["gaussian"], prior_settings(estimator), moments, None)


def prior_settings(estimator: Any) -> PriorSettings:
    """Gather the estimator's arguments about priors."""
    names = (field.name for field in fields(PriorSettings) if hasattr(estimator, field.name))
    return PriorSettings(**{name: getattr(estimator, name) for name in names})


def sampling_request(estimator: Any, seed: int | None = None) -> Request:
    """Gather the estimator's arguments about sampling, and draw the seed."""
    arguments = {f.name: getattr(estimator, f.name) for f in fields(Request) if f.name != "seed"}
    return Request(**arguments, seed=draw_seed(estimator.random_state if seed is None else seed))
