"""Fitting and predicting, shared by all the estimators."""

import copy
import functools
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, is_classifier
from sklearn.exceptions import NotFittedError

from skbayes.design.design import Formulas
from skbayes.design.table import Table, read_table
from skbayes.design.target import check_row_order, read_target
from skbayes.estimators.coefficients import point_estimates
from skbayes.estimators.fitting import design_arguments, sampling_request
from skbayes.estimators.problem import describe_problem
from skbayes.model.families import Family
from skbayes.posterior.posterior import Posterior
from skbayes.posterior.predictive import Predictive
from skbayes.samplers.prior import sample_from_prior
from skbayes.samplers.request import Request
from skbayes.support.messages import check_count, listing
from skbayes.support.seeds import draw_seed
from skbayes.support.types import Array


class BayesianModel(BaseEstimator):
    """The base of the estimators. A subclass lists its arguments and chooses its `_family`."""

    formula: str | None
    n_jobs: int | None
    posterior_: Posterior
    coef_names_: Array

    def _store_arguments(self, arguments: dict[str, Any]) -> None:
        self.__dict__.update((name, value) for name, value in arguments.items() if name != "self")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "posterior_")

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Draw from the posterior. If this fails, the estimator is left as it was.

        Parameters
        ----------
        X : DataFrame, array-like or sparse matrix of shape (n_rows, n_features)
            The predictors, and any columns of groups, trials, offsets and censoring.
        y : array-like of shape (n_rows,), optional
            The outcome, matched to X by position; a pandas index that is X's in another order is
            an error. By default, the formula's left side.
        sample_weight : array-like of shape (n_rows,), optional
            Frequencies or relative weights: see `weight_kind`. A weight of 0 removes its row.

        Returns
        -------
        self
        """
        check_row_order(X, y=y, sample_weight=sample_weight)
        table, request = read_table(X), sampling_request(self)
        fit = describe_problem(self, table, y, sample_weight).fit(self, request)
        return self._set_fitted(*fit, table.has_text_names)

    def _family(self) -> Family:
        """Check the arguments that choose the family and its link, and return it."""
        raise NotImplementedError

    def _check_table(self, table: Table, formulas: Formulas) -> None:
        """Let a subclass object to X before anything is learnt from it."""

    def _set_fitted(
        self, posterior: Posterior, sampler: str, diagnostics: dict[str, Any], text_names: bool
    ) -> Self:
        """Replace all fitted attributes at once."""
        posterior.design_arguments = posterior.design_arguments or design_arguments(self)
        design = posterior.design
        coef, intercept, names = point_estimates(posterior, self.formula is not None)
        fitted: dict[str, Any] = {
            "posterior_": posterior,
            "intercept_": intercept if posterior.classes is not None else float(intercept[0]),
            "coef_names_": np.array(names, dtype=object),
            "n_features_in_": len(design.names),
            "sampler_": sampler,
            "diagnostics_": diagnostics,
        }
        if coef is not None:
            fitted["coef_"] = coef if posterior.classes is not None else coef[0]
        if text_names:
            fitted["feature_names_in_"] = np.array(design.names, dtype=object)
        if posterior.classes is not None:
            fitted["classes_"] = np.sort(posterior.classes)
        if posterior.spec.family.takes_ranks:
            del fitted["intercept_"]
            thresholds = posterior.draws.table(posterior.spec)[1][: len(fitted["classes_"]) - 1]
            fitted |= {"order_": posterior.classes, "thresholds_": thresholds.mean(axis=1)}
        if "sigma" in posterior.constants:
            fitted["sigma_"] = float(posterior.constants["sigma"].mean())
        for name in ("coef_", "feature_names_in_", "classes_", "sigma_"):
            self.__dict__.pop(name, None)
        self.__dict__.update(fitted)
        return self

    @functools.cached_property
    def coef_(self) -> Array:
        """The posterior means of the coefficients."""
        # This runs only where `_set_fitted` has stored none.
        columns = self._posterior.design.names
        raise AttributeError(
            f"This model has no coef_: its coefficients ({listing(self.coef_names_)}) are as many "
            f"as the columns of X ({listing(columns)}) but are not one for each, so other code "
            "would misread them. Use summary()['mean']."
        )

    @property
    def _posterior(self) -> Posterior:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet: call fit first.")
        return self.posterior_

    def _table(self, X: Any) -> Table:
        return self._posterior.design.table(X, type(self).__name__)

    def _predictive(self, X: Any) -> Predictive:
        return Predictive(self._posterior, self._table(X), n_jobs=self.n_jobs, inputs=X)

    def predict_interval(self, X: Any, prob: float = 0.95, kind: str = "predictive") -> Array:
        """Return equal-tailed intervals.

        Parameters
        ----------
        X : DataFrame, array-like or sparse matrix of shape (n_rows, n_features)
        prob : float, default=0.95
            The probability inside.
        kind : {"predictive", "mean"}, default="predictive"
            Of a new outcome, or of its expected value. The classifier gives the interval of the
            probability either way.

        Returns
        -------
        ndarray of shape (n_rows, 2)
            With three or more classes, of shape (n_rows, n_classes, 2).
        """
        return self._predictive(X).interval(prob, self._kind(kind))

    def predict_quantiles(self, X: Any, quantiles: Any) -> Array:
        """Return quantiles of a new outcome; for the classifier, of the probability.

        Parameters
        ----------
        X : DataFrame, array-like or sparse matrix of shape (n_rows, n_features)
        quantiles : array-like of shape (n_quantiles,)
            Probabilities strictly between 0 and 1.

        Returns
        -------
        ndarray of shape (n_rows, n_quantiles)
            With three or more classes, of shape (n_rows, n_classes, n_quantiles).
        """
        return self._predictive(X).quantile(np.atleast_1d(quantiles), self._kind("predictive"))

    def _kind(self, kind: str) -> str:
        return "mean" if kind == "predictive" and is_classifier(self) else kind

    def sample_posterior_predictive(
        self, X: Any, n_draws: int | None = None, random_state: Any = None
    ) -> Array:
        """Draw outcomes, with parameter and noise uncertainty.

        Parameters
        ----------
        X : DataFrame, array-like or sparse matrix of shape (n_rows, n_features)
        n_draws : int, optional
            By default all the posterior draws, in order. Fewer are a random subset, and more
            start over.
        random_state : int, RandomState or Generator, optional
            Seeds the noise and the subset. Equal seeds pick equal draws in every method.

        Returns
        -------
        ndarray of shape (n_draws, n_rows)
            Integers for counts, and labels for the classifier.
        """
        return self._predictive(X).sample(n_draws, random_state)

    def sample_posterior_mean(
        self, X: Any, n_draws: int | None = None, random_state: Any = None
    ) -> Array:
        """Return the expected outcome under each posterior draw.

        Parameters
        ----------
        X : DataFrame, array-like or sparse matrix of shape (n_rows, n_features)
        n_draws, random_state
            As for `sample_posterior_predictive`.

        Returns
        -------
        ndarray of shape (n_draws, n_rows)
            For the classifier, the probability of ``classes_[1]``; with three or more classes, of
            shape (n_draws, n_rows, n_classes).
        """
        return self._predictive(X).sample_mean(n_draws, random_state)

    def sample_prior_predictive(
        self, X: Any, y: Any = None, n_draws: int | None = None, random_state: Any = None
    ) -> Array:
        """Draw outcomes under the prior. This needs no fit and changes nothing.

        Parameters
        ----------
        X : DataFrame, array-like or sparse matrix of shape (n_rows, n_features)
        y : array-like of shape (n_rows,), optional
            Only scales the default and autoscaled priors. Without it, a fitted model keeps the
            scales of its training rows, and an unfitted one takes y's level as 0 and its sd as 1.
        n_draws : int, optional
            ``draws * chains`` by default.
        random_state : int, RandomState or Generator, optional
            By default, the estimator's own.

        Returns
        -------
        ndarray of shape (n_draws, n_rows)
        """
        twin: Any = copy.copy(self)
        if n_draws is not None:
            check_count("n_draws", n_draws)
            twin.draws, twin.chains = n_draws, 1
        twin.random_state = draw_seed(twin.random_state if random_state is None else random_state)
        twin.prior_only = True
        if y is not None or not self.__sklearn_is_fitted__():
            twin.fit(X, y)
        else:
            request = Request(twin.draws, twin.chains, seed=twin.random_state)
            draws = sample_from_prior(self.posterior_.spec, request).draws
            twin.posterior_ = replace(self.posterior_, draws=draws, seed=request.seed)
        return twin.sample_posterior_predictive(X, random_state=twin.random_state)

    def log_likelihood(self, X: Any, y: Any = None) -> Array:
        """Return the log density of each outcome under each posterior draw.

        Parameters
        ----------
        X : DataFrame, array-like or sparse matrix of shape (n_rows, n_features)
        y : array-like of shape (n_rows,), optional
            By default, the formula's left side.

        Returns
        -------
        ndarray of shape (n_draws, n_rows)
        """
        return self._predictive(X).log_likelihood(y)

    def _outcome(self, X: Any, y: Any, sample_weight: Any) -> Any:
        check_row_order(X, y=y, sample_weight=sample_weight)
        if y is not None:
            return y
        return read_target(None, self._table(X), self._posterior.design.response, "score")
