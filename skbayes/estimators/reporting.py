"""The estimators' tables and exports."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from skbayes.design.classes import code_classes
from skbayes.design.table import read_table
from skbayes.design.target import check_row_order, read_target, read_weights
from skbayes.estimators.base import BayesianModel
from skbayes.estimators.problem import describe_problem
from skbayes.estimators.weights import are_counts, settle_kind, weigh
from skbayes.model.data import Model
from skbayes.posterior import summaries
from skbayes.posterior.arviz_export import to_arviz
from skbayes.posterior.prior_table import prior_table
from skbayes.samplers.dispatch import final_model
from skbayes.support.limits import check_size
from skbayes.support.types import Array


class ReportingModel(BayesianModel):
    """Adds the methods that describe a fit."""

    def posterior_draws(self) -> pd.DataFrame:
        """Return the draws of the population-level parameters, in the user's units.

        Returns
        -------
        DataFrame of shape (n_draws, n_parameters)
            Indexed by chain and draw.
        """
        names, values = self._posterior.draws.table(self._posterior.spec)
        return pd.DataFrame(values.T, summaries.draw_index(self._posterior), names)

    def summary(self, prob: float = 0.95) -> pd.DataFrame:
        """Summarise the population-level parameters.

        Parameters
        ----------
        prob : float, default=0.95
            The probability between `lower` and `upper`, with equal tails.

        Returns
        -------
        DataFrame of shape (n_parameters, 9)
            ``mean, sd, median, lower, upper, mcse_mean, ess_bulk, ess_tail, r_hat``.
        """
        draws = self._posterior.draws
        names, values = draws.table(self._posterior.spec)
        return summaries.summarise(values, draws.n_chains, prob, pd.Index(names, name="parameter"))

    def prior_summary(self) -> pd.DataFrame:
        """Show each parameter's prior.

        Returns
        -------
        DataFrame of shape (n_parameters, 5)
            The prior as `given` and as `scaled`, the scaled prior's `loc` and `scale` (one over
            a rate), and what it `applies_to`.
        """
        return prior_table(self._posterior.spec)

    def group_effects(self, group: Any, prob: float = 0.95) -> pd.DataFrame:
        """Summarise a grouping's effects, which are deviations from the population's coefficients.

        Parameters
        ----------
        group : str or int
            The grouping, as in ``"school"`` or ``"school:class"``, or its column's position.
        prob : float, default=0.95
            As for `summary`.

        Returns
        -------
        DataFrame of shape (n_levels * n_terms, 9)
            Indexed by level and term, with the columns of `summary`.
        """
        labels, terms = summaries.effects_by_term(self._posterior, group)
        values = np.stack(list(terms.values()), axis=1).reshape(len(labels) * len(terms), -1)
        index = pd.MultiIndex.from_product([labels, list(terms)], names=["level", "term"])
        return summaries.summarise(values, self._posterior.draws.n_chains, prob, index)

    def group_draws(self, group: Any) -> pd.DataFrame:
        """Return the draws of a grouping's effects.

        Parameters
        ----------
        group : str or int
            As for `group_effects`.

        Returns
        -------
        DataFrame of shape (n_draws, n_terms * n_levels)
            Indexed by chain and draw, with columns (term, level).
        """
        labels, terms = summaries.effects_by_term(self._posterior, group)
        columns = pd.MultiIndex.from_product([list(terms), labels], names=["term", "level"])
        values = np.vstack(list(terms.values())).T
        return pd.DataFrame(values, summaries.draw_index(self._posterior), columns, copy=False)

    def to_arviz(self, X: Any = None, y: Any = None, sample_weight: Any = None) -> Any:
        """Export the draws, group effects and sampler statistics to ArviZ.

        Parameters
        ----------
        X : DataFrame, array-like or sparse matrix of shape (n_rows, n_features), optional
            Adds predictive draws for these rows.
        y : array-like of shape (n_rows,), optional
            Adds the observed data and the log likelihood. Labels appear as their positions in
            `classes_`. By default, the formula's left side.
        sample_weight : array-like of shape (n_rows,), optional
            ArviZ has no weights, so whole frequencies repeat their rows. Other weights, class
            weights among them, are stored in ``constant_data``, scaled as `fit` scales them.

        Returns
        -------
        xarray.DataTree, or arviz.InferenceData before ArviZ 1
        """
        if X is None:
            if y is not None or sample_weight is not None:
                raise ValueError("to_arviz needs X to use y or sample_weight.")
            return to_arviz(self._posterior)
        check_row_order(X, y=y, sample_weight=sample_weight)
        table, response = self._table(X), self._posterior.design.response
        if y is not None or response in table.names:
            y = read_target(y, table, response, "to_arviz")
        weights = read_weights(sample_weight, table.n_rows)
        if weights is not None or self._posterior.class_weights is not None:
            rows, weights = self._copies(np.ones(table.n_rows) if weights is None else weights, y)
            table, y = table.take(rows), None if y is None else y[rows]
        return to_arviz(self._posterior, self._predictive(table), y, weights)

    def _copies(self, weights: Array, y: Any) -> tuple[Array, Array | None]:
        """Repeat rows by their whole frequencies. Also return the copies' weights, unless all are 1."""
        posterior, rows, by_class = self._posterior, np.flatnonzero(weights), None
        weights, y = weights[rows], None if y is None else y[rows]
        family = None if y is None else posterior.spec.family
        kind = settle_kind(posterior.weight_kind, weights, family, y)
        if posterior.classes is not None and posterior.class_weights is not None and y is not None:
            by_class = posterior.class_weights[code_classes(y, posterior.classes).astype(np.intp)]
        found = weigh(weights, len(rows), kind, by_class)
        if kind == "relative" or not are_counts(weights):
            return rows, found.total
        check_size(
            float(weights.sum()) * len(posterior.draws),
            "Draws for every copy of a row",
            "Use skbayes.metrics.loo.",
        )
        copies = np.rint(weights).astype(np.intp)
        return np.repeat(rows, copies), None if by_class is None else np.repeat(found.each, copies)

    def to_pymc(self, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
        """Build the model that `fit` would sample, to extend by hand. This needs no fit.

        Parameters
        ----------
        X, y, sample_weight
            As for `fit`.

        Returns
        -------
        pymc.Model
            Each parameter is a deterministic with the name and units that `summary` gives it.
            So are the group effects, such as ``"x|g"``, and, for each row, the
            ``"linear_predictor"`` and any other formula's, such as ``"log_sigma"``.
        """
        from skbayes.samplers.pymc.model import Twin

        check_row_order(X, y=y, sample_weight=sample_weight)
        problem = describe_problem(self, table := read_table(X), y, sample_weight)
        assert problem.training is not None
        model = final_model(problem.specification(self), problem.training)
        if problem.original is not None:
            family, y = problem.original
            model = Model(replace(model.spec, family=family), replace(model.data, y=y))
        weights = read_weights(sample_weight, table.n_rows)
        rows = np.arange(table.n_rows) if weights is None else np.flatnonzero(weights)
        return Twin(model, {}, [*(own.labels for own in problem.design.groups), rows]).model
