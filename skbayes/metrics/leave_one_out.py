"""Leave-one-out cross-validation by Pareto-smoothed importance sampling, and WAIC."""

import contextlib
import warnings
from typing import Any

import numpy as np

from skbayes.estimators.weights import Weights
from skbayes.metrics.estimate import ElpdEstimate, LooEstimate, standard_error
from skbayes.metrics.integration import integrated_log_likelihood
from skbayes.metrics.training_rows import TrainingRows
from skbayes.model.families import Parameters
from skbayes.posterior.predictive import Predictive
from skbayes.samplers.laplace.propriety import ImproperPosteriorError
from skbayes.support.messages import check_count, listing
from skbayes.support.progress import progress
from skbayes.support.types import Array

_LEAST_DRAWS, _MAX_REFITS = 100, 50
_FEW_ROWS, _LOW_K, _MAX_MENDED = 2, 0.2, 5000


def loo(
    model: Any,
    X: Any,
    y: Any = None,
    sample_weight: Any = None,
    *,
    refit: bool = True,
    max_refits: int = _MAX_REFITS,
) -> LooEstimate:
    """Estimate how well the model predicts each of its training rows from all the others.

    This is ArviZ's PSIS (Vehtari, Gelman and Gabry 2017). Where a row's Pareto k is too high for
    that to be trusted, its group's effect is integrated out; if that does not help, the model is
    refitted without the row. A warning names any rows that are left. Whole outcomes are scored as
    in `elpd`.

    Parameters
    ----------
    model : fitted estimator
        Anything that `skbayes.predictive` takes, unless a wrapper has itself learnt from y.
    X, y, sample_weight
        The same as in `fit`. A row with a frequency loses one copy, and a row with a relative
        weight is left out whole.
    refit : bool, default=True
        False gives plain PSIS.
    max_refits : int, default=50
        The budget of refits, spent on the worst rows first. At most 5,000 rows are integrated.

    Returns
    -------
    LooEstimate
        With `elpd`, `se`, `p`, `pointwise`, `pareto_k`, `n_refits` and `n_integrated`.
    """
    check_count("max_refits", max_refits, least=0)
    return loo_of(TrainingRows(model, X, y, sample_weight), refit, max_refits)


def loo_of(rows: TrainingRows, refit: bool = True, max_refits: int = _MAX_REFITS) -> LooEstimate:
    """`loo`, for rows that have been checked."""
    predictive = rows.predictive
    if predictive.n_draws < _LEAST_DRAWS:
        raise ValueError(
            f"loo needs at least {_LEAST_DRAWS} posterior draws, not {predictive.n_draws}."
        )
    on_draws, removed = rows.scoring_function(), rows.in_fit.left_out
    verbose = rows.unwrapped.estimator.verbose

    def on_block(p: Parameters, some: Array) -> Array:
        values, log_likelihood = on_draws(p, some)
        bar.update(len(some))
        return np.column_stack(
            [*_psis(values, log_likelihood * removed[some, None]), _log_mean_exp(values)]
        )

    # PSIS runs in Python, row by row, so threads would only contend.
    evaluator = predictive.replace(n_jobs=1).evaluator
    with progress("Leaving rows out", len(removed), verbose) as bar:
        pointwise, pareto_k, fitted = evaluator.reduce_draws(on_block).T
    limit = min(0.7, 1 - 1 / np.log10(predictive.n_draws))
    mended = _mend(rows, pointwise, pareto_k, limit, max_refits) if refit else (0, 0)
    if (left := rows.kept[pareto_k > limit]).size:
        remedy = "Raise max_refits, replace any Flat() prior" if refit else "Leave refit=True"
        warnings.warn(
            f"The Pareto k of {len(left)} row(s) is above {limit:.2f}, so elpd is probably too high: "
            f"rows {listing(left.tolist())}. {remedy}, or use compare(cv=10).",
            stacklevel=3,
        )
    summary = _totals(pointwise, fitted - pointwise, rows.in_score)
    return LooEstimate(*summary, rows.spread(pointwise), rows.spread(pareto_k), *mended)


def waic(model: Any, X: Any, y: Any = None, sample_weight: Any = None) -> ElpdEstimate:
    """Estimate elpd by the widely applicable information criterion (Watanabe 2010).

    Prefer `loo`, which can tell when it fails and mend that. On the deviance scale, WAIC is -2
    times this `elpd`.

    Parameters
    ----------
    model : fitted estimator
        As for `loo`.
    X, y, sample_weight
        The same as in `fit`.

    Returns
    -------
    ElpdEstimate
        With `elpd`, `se`, `p` and `pointwise`.
    """
    rows = TrainingRows(model, X, y, sample_weight)
    on_draws = rows.scoring_function()

    def on_block(p: Parameters, some: Array) -> Array:
        values, log_likelihood = on_draws(p, some)
        # The penalty is their covariance, which is the usual variance where they are the same.
        first, second = (v - v.mean(axis=1, keepdims=True) for v in (values, log_likelihood))
        return np.column_stack(
            [_log_mean_exp(values), np.vecdot(first, second) / (first.shape[1] - 1)]
        )

    fitted, covariance = rows.predictive.evaluator.reduce_draws(on_block).T
    penalty = covariance * rows.in_fit.left_out
    return ElpdEstimate(
        *_totals(fitted - penalty, penalty, rows.in_score), rows.spread(fitted - penalty)
    )


def _mend(
    rows: TrainingRows, pointwise: Array, pareto_k: Array, limit: float, max_refits: int
) -> tuple[int, int]:
    """Replace doubtful estimates in place. Return how many were refitted, and how many integrated."""
    predictive, weights = rows.predictive, rows.in_fit
    if not (doubtful := _doubtful_rows(predictive, pareto_k, limit)):
        return 0, 0
    intervals, outcomes = rows.intervals, rows.outcomes
    log_jacobian = predictive.density_terms(rows.y)[1] if intervals is None else 0.0
    log_jacobian = log_jacobian + np.zeros(len(outcomes))
    n_refits = n_integrated = 0
    with progress("Mending doubtful rows", len(doubtful), rows.unwrapped.estimator.verbose) as bar:
        for row in doubtful:
            found = integrated_log_likelihood(predictive, outcomes, weights, row, intervals)
            if found is not None:
                value, k = (part[0] for part in _psis(found[0][None], found[1][None]))
                if k < pareto_k[row]:
                    pointwise[row], pareto_k[row] = value + log_jacobian[row], k
                    n_integrated += int(k <= limit)
            if pareto_k[row] > limit and n_refits < max_refits and len(rows.kept) > 1:
                if not n_refits:
                    rows.check_unchanged()
                # Without this row a flat prior may leave no posterior; the warning then names it.
                with contextlib.suppress(ImproperPosteriorError):
                    pointwise[row], pareto_k[row] = rows.refit_without(row), 0.0
                    n_refits += 1
            bar.update()
    return n_refits, n_integrated


def _doubtful_rows(predictive: Predictive, pareto_k: Array, limit: float) -> list[int]:
    """The rows to mend, worst first.

    A row that is nearly alone in its group is often too high by 0.2 or more even where its Pareto k
    passes, and integrating is cheap there. So for those rows a lower k is enough.
    """
    alone = np.zeros(len(pareto_k), dtype=bool)
    for values in predictive.rows.groups:
        alone |= np.bincount(values.codes)[values.codes] <= _FEW_ROWS
    order = np.argsort(-pareto_k)
    doubtful = (pareto_k > limit) | (alone & (pareto_k > _LOW_K))
    return order[doubtful[order]][:_MAX_MENDED].tolist()


def _totals(pointwise: Array, penalty: Array, weights: Weights) -> tuple[float, float, float]:
    elpd, p = float(weights.total @ pointwise), float(weights.total @ penalty)
    return elpd, standard_error(pointwise, weights), p


def _log_mean_exp(values: Array) -> Array:
    largest = values.max(axis=1)
    return largest + np.log(np.exp(values - largest[:, None]).mean(axis=1))


def _psis(log_likelihood: Array, log_removed: Array) -> tuple[Array, Array]:
    """Return each row's log predictive density with `log_removed` divided out, and its Pareto k."""
    from arviz_stats.base import array_stats

    log_weights, pareto_k = -log_removed, np.zeros(len(log_removed))
    # Ratios this close to constant need no smoothing, and ArviZ cannot fit a tail to them.
    if (varied := np.ptp(log_removed, axis=1) > 1e-6).any():
        with np.errstate(all="ignore"):
            log_weights[varied], pareto_k[varied] = array_stats.psislw(log_removed[varied])
    # ArviZ reports a tail that it could not fit by NaN, in k or only in the weights.
    failed = np.isnan(pareto_k) | np.isnan(log_weights.max(axis=1))
    log_weights[failed], pareto_k[failed] = -log_removed[failed], np.inf
    return _log_mean_exp(log_weights + log_likelihood) - _log_mean_exp(log_weights), pareto_k
