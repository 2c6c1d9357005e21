"""Reach the Bayesian estimator inside scikit-learn's wrappers, none of which forwards new methods."""

from dataclasses import dataclass, field
from typing import Any

from sklearn.utils.validation import check_is_fitted

from skbayes.estimators.base import BayesianModel
from skbayes.posterior.predictive import Predictive
from skbayes.posterior.transformed import TargetTransform, TransformedPredictive
from skbayes.support.messages import check_choice


@dataclass
class Unwrapped:
    """A fitted estimator and what its wrappers do on the way to it.

    Attributes
    ----------
    steps : list
        The fitted transformers of X, in order.
    target_transformers : list
        The fitted transformers of y, in order.
    selectors : list
        The wrappers that chose the model by looking at y, such as a search.
    """

    estimator: Any
    steps: list[Any] = field(default_factory=list)
    target_transformers: list[Any] = field(default_factory=list)
    selectors: list[Any] = field(default_factory=list)

    def transform(self, X: Any) -> Any:
        """Return X as the estimator sees it."""
        for step in self.steps:
            X = step.transform(X)
        return X

    def predictive(self, X: Any, group_effects: bool = True) -> Predictive:
        """Return the predictive distribution on the user's scale of y."""
        posterior, table = self.estimator._posterior, self.estimator._table(self.transform(X))
        options = {"group_effects": group_effects, "n_jobs": self.estimator.n_jobs}
        if self.target_transformers:
            transform = TargetTransform(self.target_transformers)
            result: Predictive = TransformedPredictive(posterior, table, transform, **options)
        else:
            result = Predictive(posterior, table, **options)
        result.inputs = X
        return result


def unwrap(model: Any) -> Unwrapped:
    """Peel the wrappers off a fitted model, in any nesting."""
    found = Unwrapped(model)
    while not isinstance(found.estimator, BayesianModel):
        found.estimator = _peel(found.estimator, found)
    return found


def _peel(wrapper: Any, found: Unwrapped) -> Any:
    # These modules are slow to import, and a bare estimator needs none of them.
    from sklearn.compose import TransformedTargetRegressor
    from sklearn.feature_selection import RFE
    from sklearn.frozen import FrozenEstimator
    from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
    from sklearn.pipeline import Pipeline

    if isinstance(wrapper, FrozenEstimator):
        return wrapper.estimator
    if isinstance(wrapper, Pipeline):
        check_is_fitted(wrapper)
        found.steps += [step for _, step in wrapper.steps[:-1] if step not in (None, "passthrough")]
        return wrapper.steps[-1][1]
    if isinstance(wrapper, FixedThresholdClassifier | TunedThresholdClassifierCV):
        return getattr(wrapper, "estimator_", wrapper.estimator)
    if isinstance(wrapper, TransformedTargetRegressor):
        check_is_fitted(wrapper)
        if wrapper.transformer is not None or wrapper.func is not None:
            found.target_transformers.append(wrapper.transformer_)
        return wrapper.regressor_
    if isinstance(wrapper, RFE):
        check_is_fitted(wrapper)
        found.steps.append(wrapper)
        found.selectors.append(wrapper)
        return wrapper.estimator_
    if hasattr(wrapper, "refit") and hasattr(
        wrapper, "estimator"
    ):  # The searches have no public base.
        check_is_fitted(wrapper)
        if not wrapper.refit:
            raise ValueError("A search with refit=False holds no fitted model: set refit='elpd'.")
        found.selectors.append(wrapper)
        return wrapper.best_estimator_
    raise TypeError(
        f"{type(wrapper).__name__} has no posterior. Pass a skbayes estimator, alone or inside a "
        "Pipeline, a search, FrozenEstimator, a threshold classifier, RFE or TransformedTargetRegressor."
    )


def predictive(model: Any, X: Any, group_effects: bool = True) -> Predictive:
    """Return the predictive distribution of each row of X.

    Parameters
    ----------
    model : fitted estimator
        A skbayes estimator, alone or inside any nesting of `Pipeline`, a search, `FrozenEstimator`,
        a threshold classifier, `RFE` and `TransformedTargetRegressor`. Under a target transform all
        results are on y's own scale, and the density includes the Jacobian.
    X : DataFrame, array-like or sparse matrix of shape (n_rows, n_features)
    group_effects : bool, default=True
        False sets every group effect to zero, and X then needs no group columns.

    Returns
    -------
    Predictive
    """
    check_choice("group_effects", group_effects, (True, False))
    return unwrap(model).predictive(X, group_effects)
