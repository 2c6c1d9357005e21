"""The scores in the form that scikit-learn's model selection takes."""

import re
from typing import Any, Self

import pandas as pd
from sklearn.utils.metadata_routing import MetadataRequest

from skbayes.metrics.forecast import read_forecast
from skbayes.metrics.scores import score
from skbayes.posterior.predictive import Predictive
from skbayes.support.messages import listing, suggestion
from skbayes.wrappers import predictive

_FIVE = ("neg_mae", "neg_mae_scaled", "within_50", "within_95", "elpd")
_NAMES = (*_FIVE, "neg_crps", "mean_log_density")


class Scorer:
    """A callable ``scorer(model, X, y)`` that returns one score, or a dict for several names.

    With metadata routing on, it asks for `sample_weight` unless told otherwise.
    """

    def __init__(self, names: str | tuple[str, ...], stable: bool = False) -> None:
        self.names, self.stable = names, stable
        self._weight_request: bool | str | None = True

    def __repr__(self) -> str:
        if not isinstance(self.names, str):
            return "bayes_scorer"
        return f"get_scorer({self.names!r}{', stable=True' * self.stable})"

    def __call__(self, model: Any, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
        return self.evaluate(predictive(model, X), y, sample_weight)

    def evaluate(self, distribution: Predictive, y: Any, sample_weight: Any) -> Any:
        """Score a model's predictive distribution."""
        forecast = read_forecast(y, distribution)
        names = [self.names] if isinstance(self.names, str) else list(self.names)
        if len(names) > 1 and distribution.family.takes_labels:
            names = ["elpd"]
        found = {}
        # In reverse, so that the pass for the sds also serves the means.
        for name in reversed(names):
            value = score(name.removeprefix("neg_"), forecast, sample_weight, self.stable)
            found[name] = -value if name.startswith("neg_") else value
        return (
            found[self.names]
            if isinstance(self.names, str)
            else {name: found[name] for name in names}
        )

    def set_score_request(self, *, sample_weight: bool | str | None) -> Self:
        """Say whether, or under which alias, routed weights should reach this scorer."""
        self._weight_request = sample_weight
        return self

    def get_metadata_routing(self) -> MetadataRequest:
        """Return the request for `sample_weight`."""
        request = MetadataRequest(owner=repr(self))
        request.score.add_request(param="sample_weight", alias=self._weight_request)
        return request

    def _accept_sample_weight(self) -> bool:
        """Tell the searches, when routing is off, to pass their weights on."""
        return True


def get_scorer(name: str, stable: bool = False) -> Scorer:
    """Return one scorer, for ``scoring=``. Greater is better, apart from coverage.

    Select models on "elpd" or "neg_crps". Coverage and "neg_mae_scaled" are diagnostics, which a
    vague model wins.

    Parameters
    ----------
    name : str
        "elpd", "mean_log_density" (elpd for each row), "neg_crps", "neg_mae" (minus the *median*
        absolute error), "neg_mae_scaled", or "within_" and a percentage, as in "within_90".
    stable : bool, default=False
        Base the two errors on the predictive median and median absolute deviation.

    Returns
    -------
    callable
    """
    percentage = re.fullmatch(r"within_([0-9]{1,2}(\.[0-9]+)?)", str(name))
    if name not in _NAMES and not (percentage and float(percentage[1]) > 0):
        raise ValueError(
            f"There is no scorer {name!r}.{suggestion(str(name), _NAMES)} Choose from "
            f"{listing(_NAMES)}, or 'within_' and any percentage between 0 and 100."
        )
    return Scorer(name, stable)


SCORERS: dict[str, Scorer] = {name: Scorer(name) for name in _FIVE}
"""A dict for ``scoring=``: neg_mae, neg_mae_scaled, within_50, within_95 and elpd."""

bayes_scorer = Scorer(_FIVE)
"""One callable for ``scoring=`` that returns those five together; for multiclass, elpd alone."""


def prediction_summary(
    model: Any, X: Any, y: Any = None, stable: bool = False, sample_weight: Any = None
) -> pd.Series:
    """Score a fitted model on some rows.

    Parameters
    ----------
    model : fitted estimator
        Anything that `skbayes.predictive` takes.
    X : DataFrame, array-like or sparse matrix of shape (n_rows, n_features)
    y : array-like of shape (n_rows,), optional
        By default, the formula's left side.
    stable : bool, default=False
        Base the two errors on the predictive median and median absolute deviation.
    sample_weight : array-like of shape (n_rows,), optional
        Of the model's `weight_kind`.

    Returns
    -------
    Series
        ``mae`` (the *median* absolute error), ``mae_scaled``, ``within_50``, ``within_95`` and
        ``elpd``; with three or more unordered classes, ``elpd`` alone.
    """
    return summarise(predictive(model, X), y, sample_weight, stable)


def summarise(distribution: Predictive, y: Any, sample_weight: Any, stable: bool) -> pd.Series:
    """`prediction_summary` of a predictive distribution."""
    names = tuple(name.removeprefix("neg_") for name in _FIVE)
    return pd.Series(Scorer(names, stable).evaluate(distribution, y, sample_weight))
