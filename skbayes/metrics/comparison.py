"""Rank models by their expected log predictive density."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import optimize

from skbayes.design.table import read_table
from skbayes.design.target import check_row_order, read_weights
from skbayes.estimators.weights import weigh
from skbayes.metrics.estimate import standard_error
from skbayes.metrics.folds import Folds, group_codes, has_fractions, outcome
from skbayes.metrics.leave_one_out import loo_of
from skbayes.metrics.training_rows import TrainingRows
from skbayes.posterior.predictive import Predictive
from skbayes.support.messages import listing
from skbayes.support.types import Array
from skbayes.wrappers import fit_copy, innermost, is_fitted


def compare(
    models: Mapping[Any, Any],
    X: Any,
    y: Any = None,
    cv: Any = None,
    groups: Any = None,
    sample_weight: Any = None,
    *,
    n_jobs: int | None = None,
    random_state: Any = 0,
) -> pd.DataFrame:
    """Compare models of the same outcome by LOO or on held-out folds.

    If y is all whole numbers, a continuous model is scored by the probability of y - 1/2 to
    y + 1/2, as a model of counts is. Models that cannot be put on one footing are refused.

    Parameters
    ----------
    models : dict
        Models by name: anything that `skbayes.predictive` takes. For LOO, those not yet fitted
        are cloned and fitted; with `cv`, all are fitted anew in each fold, even if frozen.
    X : DataFrame, array-like or sparse matrix of shape (n_rows, n_features)
    y : array-like of shape (n_rows,), optional
        By default, the formulas' left side.
    cv : int or splitter, optional
        As for `prediction_summary_cv`. Only held-out rows count, so a backtest works; a row held
        out several times counts once, with its mean. By default, `loo`.
    groups : str or array-like of shape (n_rows,), optional
        Labels, or the name of their column. They cluster the standard errors, and an integer `cv`
        holds out whole groups.
    sample_weight : array-like of shape (n_rows,), optional
        For both fitting and scoring. The totals take them as relative if any model does.
    n_jobs : int, optional
        The number of folds to run at once.
    random_state : int or RandomState, default=0
        Seeds the shuffle of an integer `cv`.

    Returns
    -------
    DataFrame of shape (n_models, 5)
        Best first: `elpd` and its `se`; `elpd_diff` from the best and its paired `se_diff`; and the
        stacking `weight` (Yao et al. 2018).
    """
    if not isinstance(models, Mapping) or not models:
        raise TypeError(
            "models must be a dict of estimators by name, such as {'small': a, 'large': b}."
        )
    check_row_order(X, y=y, groups=groups, sample_weight=sample_weight)
    first, *others = models.values()
    shared = outcome(first, X, y)
    if y is None and not all(np.array_equal(outcome(model, X, None), shared) for model in others):
        raise ValueError(
            "The formulas have different left sides, so their scores cannot be compared."
        )
    weights = read_weights(sample_weight, read_table(X).n_rows)
    _check_same_footing(models, shared, weights)
    if cv is None:
        whole = not has_fractions(shared if weights is None else shared[weights > 0])
        pointwise, kinds = zip(*(_by_loo(m, X, shared, weights, whole) for m in models.values()))
        counts: Array = np.ones(len(shared))
    else:
        folds = Folds(first, X, y, cv, groups, weights, random_state)
        held_out = np.concatenate([test for _, test in folds.splits])
        counts = np.bincount(held_out, minlength=len(shared))
        scores = (np.concatenate(folds.map(m, _log_score, n_jobs)) for m in models.values())
        pointwise = tuple(np.bincount(held_out, v, len(counts)) / counts.clip(1) for v in scores)
        kinds = tuple(map(folds.weight_kind, models.values()))
    # All the totals must be in one unit, and relative weights claim the least.
    kind = "relative" if "relative" in kinds else "frequency"
    weighed = weigh((counts > 0) * (1.0 if weights is None else weights), len(counts), kind)
    weights, values, clusters = weighed.total, np.array(pointwise), group_codes(X, groups)
    values[:, weights == 0] = 0.0
    for name, row in zip(models, values):
        if (bad := np.flatnonzero(~np.isfinite(row))).size:
            raise ValueError(
                f"Model {name!r} gives a density of zero to rows {listing(bad.tolist())}, as a "
                "target transform does beyond its range, so it has no elpd. Leave that model out, "
                "or compare the models by their CRPS."
            )
    totals = values @ weights
    table = {
        "elpd": totals,
        "se": [standard_error(row, weighed, clusters) for row in values],
        "elpd_diff": totals - totals.max(),
        "se_diff": [
            standard_error(row - values[totals.argmax()], weighed, clusters) for row in values
        ],
        "weight": _stacking_weights(values, weights),
    }
    index = pd.Index(list(models), name="model", tupleize_cols=False)
    return pd.DataFrame(table, index).sort_values("elpd", ascending=False, kind="stable")


def _by_loo(model: Any, X: Any, y: Any, weights: Array | None, whole: bool) -> tuple[Array, str]:
    """Each row's score, and the kind of the model's weights."""
    rows = TrainingRows(
        model if is_fitted(model) else fit_copy(model, X, y, weights), X, y, weights, whole
    )
    _check_footing(rows.predictive)
    return loo_of(rows).pointwise, rows.weight_kind


def _log_score(distribution: Predictive, y: Any, sample_weight: Any) -> Array:
    _check_footing(distribution)
    return distribution.log_score(y)


def _check_same_footing(models: Mapping[Any, Any], y: Any, weights: Array | None) -> None:
    """Raise if some model would score a row by a probability, and another by a density."""
    estimators = {name: innermost(model) for name, model in models.items()}
    uncensored = [
        name for name, own in estimators.items() if getattr(own, "censored", None) is None
    ]
    if 0 < len(uncensored) < len(models):
        raise ValueError(
            f"{listing(uncensored)} would take censored outcomes for exact ones, so elpd cannot rank "
            "the models. Give them all the same `censored`."
        )
    with_atom = [name for name, own in estimators.items() if own._family().has_atom]
    y = y if weights is None else y[weights > 0]
    if 0 < len(with_atom) < len(models) and has_fractions(y) and (y == 0).any():
        raise ValueError(
            f"A zero has a probability under {listing(with_atom)} and a density under the other "
            "models, so elpd cannot rank them. Compare the models by their CRPS, with "
            "scoring=get_scorer('neg_crps') in cross_validate."
        )


def _check_footing(distribution: Predictive) -> None:
    if distribution.discrete and not distribution.whole_outcomes:
        raise ValueError(
            f"y has fractions, to which the {distribution.family.name} family gives no probability, "
            "so elpd cannot rank it. Compare the models by their CRPS, with "
            "scoring=get_scorer('neg_crps') in cross_validate, or model the counts with an offset."
        )


def _stacking_weights(log_densities: Array, weights: Array) -> Array:
    """Maximise the log score of the mixture of models.

    Less the sum of the mixing weights, that score peaks where they sum to 1, so bounds are the only
    constraint.
    """
    densities, shares = np.exp(log_densities - log_densities.max(axis=0)), weights / weights.sum()

    def loss(mixing: Array) -> tuple[float, Array]:
        mixed = mixing @ densities
        return mixing.sum() - shares @ np.log(mixed), 1 - densities @ (shares / mixed)

    start = np.full(len(densities), 1 / len(densities))
    options = {"ftol": 1e-15, "gtol": 1e-10}
    found = optimize.minimize(
        loss, start, jac=True, bounds=[(1e-12, None)] * len(start), options=options
    )
    mixing = found.x.round(10)
    return mixing / mixing.sum()
