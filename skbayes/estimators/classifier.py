"""What the two classifiers share."""

from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin

from skbayes.estimators.reporting import ReportingModel
from skbayes.support.parallel import kept_warning_filters
from skbayes.support.types import Array


class BayesianClassifier(ClassifierMixin, ReportingModel):
    """Adds the methods that predict classes."""

    link: str | None
    classes: Any
    classes_: Array

    def _learn_classes(self, y: Any) -> Array:
        """Return the labels in the order of their codes. y is None where only the prior is shown."""
        raise NotImplementedError

    def _labels_without_y(self) -> Array:
        """Those of an earlier fit, or else 0 and 1."""
        return self.posterior_.classes if self.__sklearn_is_fitted__() else np.arange(2)  # type: ignore[return-value]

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
