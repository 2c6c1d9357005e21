"""A fitted model beside its own training rows, as LOO and WAIC need them."""

import functools
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from skbayes.design.classes import code_classes
from skbayes.design.design import Design
from skbayes.design.target import check_row_order, read_numbers, read_response, read_weights
from skbayes.estimators.fitting import Problem, prior_settings, sampling_request
from skbayes.estimators.problem import Observations
from skbayes.estimators.weights import settle_kind, weigh
from skbayes.model.families import Parameters
from skbayes.model.families.censoring import log_likelihood
from skbayes.model.scaling.settings import PriorSettings
from skbayes.posterior.fingerprint import same_rows
from skbayes.posterior.rounding import Intervals
from skbayes.support.types import Array
from skbayes.wrappers import unwrap


class TrainingRows:
    """Checks that the model was fitted to exactly these rows, and chose nothing by looking at y.

    Attributes
    ----------
    kept : ndarray
        The positions in X of the rows with a positive weight. All else refers to those rows.
    y : ndarray
        The outcomes as the user gave them.
    outcomes, sides : ndarray
        The same on the model's scale, and their sides if any is censored.
    weight_kind : str
    in_fit, in_score : Weights
        What the rows count for in the likelihood, and in a total score, which has no class weights.
    predictive : Predictive
    """

    def __init__(
        self, model: Any, X: Any, y: Any, sample_weight: Any, whole_outcomes: bool | None = None
    ) -> None:
        self.unwrapped = unwrapped = unwrap(model)
        self.posterior = posterior = unwrapped.estimator._posterior
        if posterior.prior_only:
            raise ValueError("A model with prior_only=True has no posterior to leave a row out of.")
        self._refuse(unwrapped.supervised())
        check_row_order(X, y=y, sample_weight=sample_weight)
        table = unwrapped.table(X)
        self.n_rows, weights = table.n_rows, read_weights(sample_weight, table.n_rows)
        self.kept = np.arange(self.n_rows) if weights is None else np.flatnonzero(weights)
        given = read_response(X, table, posterior.design.response) if y is None else y
        self.seen = seen = Observations.read(table, given, weights, None, "LOO")
        self.y = seen.y
        family, by_class = posterior.spec.family, None
        self.weight_kind = settle_kind(posterior.weight_kind, seen.weights, family, seen.y)
        if posterior.classes is not None and posterior.class_weights is not None:
            codes = code_classes(seen.y, posterior.classes)
            by_class = posterior.class_weights[codes.astype(np.intp)]
        self.in_fit = weigh(seen.weights, len(self.kept), self.weight_kind, by_class)
        self.in_score = weigh(seen.weights, len(self.kept), self.weight_kind)
        self.predictive = unwrapped.predictive_of(seen.table).replace(whole_outcomes=whole_outcomes)
        if unwrapped.target_transformers:
            if getattr(self.predictive, "slope", None) is None:
                self._refuse([t for t in unwrapped.target_transformers if not hasattr(t, "func")])
            seen.y = self.predictive.on_model_scale(read_numbers("y", seen.y))
        problem = self._problem(seen, posterior.design)
        assert problem.training is not None
        self.outcomes = problem.original[1] if problem.original else problem.training.y
        self.sides = problem.training.censored
        if not same_rows(posterior.fingerprint, problem.fingerprint):
            raise ValueError(
                "These are not the rows that the model was fitted to. LOO and WAIC need the same X, "
                "y and sample_weight as fit. To score other rows use prediction_summary, or refit on "
                "folds with compare(cv=...)."
            )

    @staticmethod
    def _refuse(learners: list[Any]) -> None:
        if learners:
            raise ValueError(
                f"{type(learners[0]).__name__} has itself learnt from y, including each row that "
                "would be left out, so LOO and WAIC would flatter the model. Use compare(cv=...), "
                "which repeats that step in every fold."
            )

    @functools.cached_property
    def intervals(self) -> Intervals | None:
        """What rounds to each outcome, or None if densities are scored."""
        return self.predictive.rounding_intervals(self.y)

    def scoring_function(self) -> Callable[[Parameters, Array], tuple[Array, Array]]:
        """Return what gives a block's log scores and its log likelihoods, under each draw.

        They differ for whole outcomes, whose intervals are scored while their densities were fitted.
        """
        intervals, family = self.intervals, self.predictive.family
        if intervals is None:
            on_draws = self.predictive.log_likelihood_function(self.y)
            return lambda p, rows: (values := on_draws(p, rows), values)
        return lambda p, rows: (
            intervals.take(rows).log_probability(family, p),
            log_likelihood(family, self.outcomes, self.sides, rows, p),
        )

    def spread(self, values: Array) -> Array:
        """Put a value for each kept row back among all the rows, with 0 for the others."""
        full = np.zeros(self.n_rows)
        full[self.kept] = values
        return full

    def _problem(self, seen: Observations, design: Design) -> Problem:
        fitted = self.posterior
        return seen.problem(
            design,
            fitted.spec.family,
            bool(fitted.spec.learnt),
            self.weight_kind,
            fitted.classes,
            fitted.class_weights,
        )

    def check_unchanged(self) -> None:
        """Raise if the estimator's priors, which a refit would use, are no longer those of its fit."""
        now, then = prior_settings(self.unwrapped.estimator), self.posterior.spec.arguments
        if then is not None and PriorSettings(**then) != now:
            raise ValueError(
                "The model's priors have been changed since it was fitted: fit it again."
            )

    def refit_without(self, row: int) -> float:
        """Fit again without a row, or one copy of it, and return that row's log score."""
        posterior, estimator, seen = self.posterior, self.unwrapped.estimator, self.seen
        weights = np.ones(len(self.kept)) if seen.weights is None else seen.weights.copy()
        weights[row] = 0.0 if self.weight_kind == "relative" else max(weights[row] - 1, 0.0)
        rest = Observations.read(seen.table, seen.y, weights, None, "LOO")
        rest.weights = None if seen.weights is None else rest.weights
        # A level that loses its only row becomes a new group, whose effect is integrated over.
        groups = [
            replace(group, levels=[group.levels[k] for k in np.unique(values.codes[weights > 0])])
            for group, values in zip(posterior.design.groups, self.predictive.rows.groups)
        ]
        design = replace(
            posterior.design.fitted_to(rest.table), groups=groups, handle_unknown="prior"
        )
        request = replace(
            sampling_request(estimator, posterior.seed), verbose=False, prior_only=False
        )
        refitted = self._problem(rest, design).fit(estimator, request).posterior
        held_out = self.unwrapped.predictive_of(seen.table.take(slice(row, row + 1)), refitted)
        held_out = held_out.replace(whole_outcomes=self.intervals is not None)
        return float(held_out.log_score(self.y[row : row + 1])[0])
