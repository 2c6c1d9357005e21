"""Logistic regression."""

from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin

from skbayes.estimators.docstrings import documented
from skbayes.estimators.reporting import ReportingModel
from skbayes.model.families import Family, get_family
from skbayes.model.families.binomial import Binomial
from skbayes.model.families.softmax import Softmax
from skbayes.support.parallel import kept_warning_filters
from skbayes.support.types import Array


@documented
class BayesianLogisticRegression(ClassifierMixin, ReportingModel):
    """Logistic regression for two classes, and softmax regression for more, with group terms.

    With three or more classes each has its own coefficients, named like ``x[class]``, under the
    same prior. None is a reference, so their order and names do not matter. The coefficients
    are reported as summing to zero over the classes.

    Examples
    --------
    >>> from skbayes import BayesianLogisticRegression
    >>> from skbayes.datasets import load_penguins
    >>> penguins = load_penguins(dropna=True)
    >>> model = BayesianLogisticRegression("sex ~ body_mass_g + species").fit(penguins)
    >>> model.predict_proba(penguins.head(3)).shape
    (3, 2)
    """

    classes_: Array

    def __init__(
        self,
        formula: str | None = None,
        *,
        link: str | None = None,
        group_by: Any = None,
        varying: Any = None,
        fit_intercept: bool = True,
        center_predictors: bool = True,
        prior_intercept: Any = None,
        prior_coef: Any = None,
        prior_group_sd: Any = None,
        prior_group_cor: Any = None,
        prior_scale: float = 1.0,
        handle_unknown: str = "warn",
        weight_kind: str = "auto",
        class_weight: Any = None,
        prior_only: bool = False,
        draws: int = 1000,
        chains: int = 4,
        tune: int | None = None,
        target_accept: float | None = None,
        engine: str = "auto",
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: str | bool = "auto",
    ) -> None:
        self._store_arguments(locals())

    def _family(self, n_classes: int = 2) -> Family:
        return get_family((Binomial if n_classes == 2 else Softmax).name, self.link)

    def predict_proba(self, X: Any) -> Array:
        """Return the posterior mean probability of each class, in the order of `classes_`.

        Parameters
        ----------
        X : DataFrame, array-like or sparse matrix of shape (n_rows, n_features)

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
        """
        return self._predictive(X).probabilities()

    def predict_log_proba(self, X: Any) -> Array:
        """Return the log of `predict_proba`.

        Parameters
        ----------
        X : DataFrame, array-like or sparse matrix of shape (n_rows, n_features)

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
        """
        return np.log(np.maximum(self.predict_proba(X), np.finfo(float).tiny))

    def decision_function(self, X: Any) -> Array:
        """Return the log odds from `predict_proba`; with more than two classes, its log.

        Parameters
        ----------
        X : DataFrame, array-like or sparse matrix of shape (n_rows, n_features)

        Returns
        -------
        ndarray of shape (n_rows,) or (n_rows, n_classes)
        """
        logs = self.predict_log_proba(X)
        return logs[:, 1] - logs[:, 0] if logs.shape[1] == 2 else logs

    def predict(self, X: Any) -> Array:
        """Return the most probable label.

        Parameters
        ----------
        X : DataFrame, array-like or sparse matrix of shape (n_rows, n_features)

        Returns
        -------
        ndarray of shape (n_rows,)
        """
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Return the accuracy, as other classifiers do. To choose a model, prefer `metrics.SCORERS`.

        Parameters
        ----------
        X, y, sample_weight
            As for `fit`.

        Returns
        -------
        float
        """
        with kept_warning_filters():
            return float(super().score(X, self._outcome(X, y, sample_weight), sample_weight))
