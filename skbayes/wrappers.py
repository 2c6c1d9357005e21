"""Reach the Bayesian estimator inside scikit-learn's wrappers, none of which forwards new methods."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from sklearn import get_config
from sklearn.base import BaseEstimator, clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.metadata_routing import MetadataRequest
from sklearn.utils.validation import check_is_fitted

from skbayes.design.table import Table
from skbayes.estimators.base import BayesianModel
from skbayes.posterior.posterior import Posterior
from skbayes.posterior.predictive import Predictive
from skbayes.posterior.target_transform import TargetTransform
from skbayes.posterior.transformed import TransformedPredictive
from skbayes.support.types import Array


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

    def table(self, X: Any) -> Table:
        """Return X as the estimator sees it."""
        for step in self.steps:
            X = step.transform(X)
        return self.estimator._table(X)

    def predictive(self, X: Any, group_effects: Any = True) -> Predictive:
        """Return the predictive distribution on the user's scale of y."""
        return self.predictive_of(self.table(X), group_effects=group_effects, inputs=X)

    def predictive_of(
        self, table: Table, posterior: Posterior | None = None, **options: Any
    ) -> Predictive:
        """The same for rows that have been through the steps, and perhaps under another posterior."""
        posterior = posterior or self.estimator._posterior
        options["n_jobs"] = self.estimator.n_jobs
        if not self.target_transformers:
            return Predictive(posterior, table, **options)
        return TransformedPredictive(
            posterior, table, TargetTransform(self.target_transformers), **options
        )

    def supervised(self) -> list[Any]:
        """The wrappers and steps, at any depth, that looked at y when they were fitted."""
        parts = [part for step in self.steps for part in (step, *step.get_params().values())]
        estimators = [part for part in parts if isinstance(part, BaseEstimator)]
        # Univariate and model-based selectors read y without declaring that they need it.
        return self.selectors + [
            part
            for part in estimators
            if get_tags(part).target_tags.required
            or {"score_func", "importance_getter"} & set(vars(part))
        ]


def unwrap(model: Any) -> Unwrapped:
    """Peel the wrappers off a fitted model, in any nesting."""
    found = Unwrapped(model)
    while not isinstance(found.estimator, BayesianModel):
        found.estimator = _peel(found.estimator, found)
    return found


def _peel(wrapper: Any, found: Unwrapped) -> Any:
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
    if hasattr(wrapper, "importance_getter") and hasattr(wrapper, "predict"):  # RFE.
        check_is_fitted(wrapper)
        found.steps.append(wrapper)
        found.selectors.append(wrapper)
        return wrapper.estimator_
    # The searches have no public base.
    if hasattr(wrapper, "refit") and hasattr(wrapper, "estimator"):
        check_is_fitted(wrapper)
        if not wrapper.refit:
            raise ValueError("A search with refit=False holds no fitted model: set refit='elpd'.")
        found.selectors.append(wrapper)
        return wrapper.best_estimator_
    raise _no_posterior(wrapper)


def _no_posterior(model: Any) -> TypeError:
    return TypeError(
        f"{type(model).__name__} has no posterior. Pass a skbayes estimator, alone or inside a Pipeline, a "
        "search, FrozenEstimator, a threshold classifier, RFE or TransformedTargetRegressor."
    )


def is_fitted(model: Any) -> bool:
    """Whether the model and all its wrappers are fitted."""
    try:
        return bool(unwrap(model).estimator.__sklearn_is_fitted__())
    except NotFittedError:
        return False


def _nesting(model: Any) -> Iterator[Any]:
    """Yield each wrapper and then the estimator, by their arguments, so that none need be fitted."""
    yield model
    if isinstance(model, Pipeline):
        yield from _nesting(model.steps[-1][1])
    elif not isinstance(model, BayesianModel):
        inner = getattr(model, "regressor", getattr(model, "estimator", None))
        if inner is None:
            raise _no_posterior(model)
        yield from _nesting(inner)


def innermost(model: Any) -> Any:
    """Return the skbayes estimator that a model was built around."""
    return list(_nesting(model))[-1]


def refittable(model: Any) -> Any:
    """Return an unfitted copy. A frozen estimator is thawed, or it would be scored on rows it has seen."""
    if isinstance(model, FrozenEstimator):
        return refittable(model.estimator)
    fresh = clone(model)
    if isinstance(fresh, Pipeline):
        fresh.steps[-1] = (fresh.steps[-1][0], refittable(fresh.steps[-1][1]))
    for name in {"regressor", "estimator"} & set(vars(fresh)):
        setattr(fresh, name, refittable(getattr(fresh, name)))
    return fresh


def fit_copy(model: Any, X: Any, y: Any, weights: Array | None, groups: Any = None) -> Any:
    """Fit a copy, taking weights to the estimator, and groups to any search that splits by them."""
    model, routing = refittable(model), get_config()["enable_metadata_routing"]
    arguments, prefix = {}, ""
    for each in _nesting(model):
        if isinstance(each, Pipeline) and not routing:
            prefix += f"{each.steps[-1][0]}__"
        elif groups is not None and takes_groups(cv := vars(each).get("cv")):
            if f"{prefix}groups" in arguments and not routing:
                raise ValueError(
                    f"groups cannot reach the {type(cv).__name__} of a search inside a search. Call "
                    "sklearn.set_config(enable_metadata_routing=True), or use one search."
                )
            arguments[f"{prefix}groups"] = groups
            each.cv = _AskingForGroups(cv) if routing else cv
    if weights is not None:
        arguments[f"{prefix}sample_weight"] = weights
    return model.fit(X, y, **arguments)


def takes_groups(splitter: Any) -> bool:
    """Whether a splitter would use groups. One that is not scikit-learn's own is assumed to."""
    if not type(splitter).__module__.startswith("sklearn."):
        return hasattr(splitter, "split") and not isinstance(splitter, str)
    return bool(splitter.get_metadata_routing().split.requests.get("groups"))


@dataclass
class _AskingForGroups:
    """A splitter that requests `groups` from metadata routing, as users' own seldom do."""

    splitter: Any

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Any:
        return self.splitter.split(X, y, groups)

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> Any:
        return self.splitter.get_n_splits(X, y, groups)

    def get_metadata_routing(self) -> MetadataRequest:
        request = MetadataRequest(owner=type(self.splitter).__name__)
        request.split.add_request(param="groups", alias=True)
        return request


def predictive(model: Any, X: Any, group_effects: bool | Sequence[str] = True) -> Predictive:
    """Return the predictive distribution of each row of X.

    Parameters
    ----------
    model : fitted estimator
        A skbayes estimator, alone or inside any nesting of `Pipeline`, a search, `FrozenEstimator`,
        a threshold classifier, `RFE` and `TransformedTargetRegressor`. Under a target transform all
        results are on y's own scale, and the density includes the Jacobian.
    X : DataFrame, array-like or sparse matrix of shape (n_rows, n_features)
    group_effects : bool or list of str, default=True
        False sets every group effect to zero, and X then needs no group columns. A list keeps the
        effects of the groupings that it names.

    Returns
    -------
    Predictive
    """
    return unwrap(model).predictive(X, group_effects)
