"""Fit the Gaussian linear model from rows that never sit in memory together."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from skbayes import priors
from skbayes.design.coverage import Cells, coded_levels, find_cells, merge_cells
from skbayes.design.design import Design
from skbayes.design.table import Table, read_table
from skbayes.design.target import check_row_order
from skbayes.estimators.fitting import Problem, design_arguments, prior_settings, sampling_request
from skbayes.estimators.problem import Observations, describe_problem
from skbayes.estimators.weights import settle_moments
from skbayes.model.moments import Moments


@dataclass
class Reduced:
    """All that is kept of some rows: their moments, and which levels and cells they hold."""

    moments: Moments
    cells: Cells

    def merged(self, other: "Reduced") -> "Reduced":
        """The same for both sets of rows together."""
        return Reduced(self.moments.merged(other.moments), merge_cells(self.cells, other.cells))


def check_can_stream(estimator: Any) -> bool:
    """Raise AttributeError unless the model's posterior depends on the rows only by their moments."""
    coef = estimator.prior_coef
    given = [estimator.prior_intercept, *(coef.values() if isinstance(coef, Mapping) else [coef])]
    kinds = (*priors.NORMAL_PRIORS, *priors.POSITIVE_PRIORS)  # The latter are for a smooth's sd.
    sigma = getattr(estimator.prior_sigma, "prior", estimator.prior_sigma)
    try:
        is_normal = estimator._family().is_normal
    except ValueError:
        is_normal = False
    if not (
        is_normal
        and estimator.sigma_formula is None
        and estimator.censored is None
        and estimator.engine == "auto"
        and not estimator.prior_only
        and all(prior is None or isinstance(prior, kinds) for prior in given)
        and not priors.is_pymc_prior(sigma)
    ):
        raise AttributeError(
            "Fitting in batches needs the exact sampler: family='gaussian', engine='auto', Normal, "
            "Flat or Ridge priors on the coefficients, and no link, sigma_formula, censored, "
            "prior_only or PyMC prior. For other models, call fit on all rows in memory."
        )
    return True


def partial_fit(estimator: Any, X: Any, y: Any, sample_weight: Any) -> Any:
    """Merge a batch into the estimator's moments and draw anew."""
    check_row_order(X, y=y, sample_weight=sample_weight)
    if not estimator.__sklearn_is_fitted__():
        table = read_table(X)
        problem = describe_problem(estimator, table, y, sample_weight)
        first = Reduced(problem.running, problem.design.cells)
        return finish(estimator, problem.design, first, table.has_text_names)
    design, earlier = estimator.posterior_.design, estimator.posterior_.moments
    if earlier is None:
        raise ValueError(
            "partial_fit cannot go on from a fit by another sampler: start from a clone."
        )
    _check_same_design(estimator)
    merged = Reduced(earlier, design.cells)
    if batch := reduce_batch(
        estimator, design, estimator._table(X), y, sample_weight, check_knots=True
    ):
        merged = merged.merged(batch)
    return finish(estimator, design, merged, hasattr(estimator, "feature_names_in_"))


def _check_same_design(estimator: Any) -> None:
    earlier = estimator.posterior_.design_arguments
    for name, value in design_arguments(estimator).items():
        if value != earlier[name]:
            raise ValueError(
                f"{name}={value!r}, but the earlier batches were reduced with {name}="
                f"{earlier[name]!r}. Set it back, or start again from a clone."
            )


def reduce_batch(
    estimator: Any,
    design: Design,
    table: Table,
    y: Any,
    sample_weight: Any,
    check_knots: bool = False,
) -> Reduced | None:
    """What is kept of a batch under a design learnt earlier, or None if every weight is zero."""
    if sample_weight is not None and not np.any(sample_weight):
        return None
    seen = Observations.read(table, y, sample_weight, design.response, "partial_fit")
    problem = seen.problem(
        design, estimator._family(), prior_settings(estimator).has_ridge(design.mean)
    )
    training = problem.training
    assert training is not None
    for factor, labels in zip(design.mean.factors, training.rows.mean.unseen):
        if labels:
            raise factor.refuse_unknown(labels)
    if check_knots:
        design.check_batch(seen.table)
    cells = find_cells(design.layouts, coded_levels(training.rows.parts))
    return Reduced(problem.running, cells)


def finish(estimator: Any, design: Design, reduced: Reduced, text_names: bool) -> Any:
    """Scale the weights and the priors from the moments so far, draw, and store the result."""
    design, running = replace(design, cells=reduced.cells), reduced.moments
    weight_kind, moments = settle_moments(estimator.weight_kind, running)
    problem = Problem(design, estimator._family(), weight_kind, moments, running)
    return estimator._set_fitted(*problem.fit(estimator, sampling_request(estimator)), text_names)


def is_dask(X: Any) -> bool:
    """Whether X is a Dask collection, decided without importing Dask."""
    return hasattr(type(X), "__dask_graph__")
