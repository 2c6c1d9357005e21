"""Scores as functions of outcomes and their predictive distributions."""

from typing import Any

import numpy as np

from skbayes.metrics.forecast import Forecast, read_forecast
from skbayes.support.messages import check_between
from skbayes.support.types import Array


def mae(y: Any, predictive: Any, *, sample_weight: Any = None, stable: bool = False) -> float:
    """The **median** absolute error, as *Bayes Rules!* defines MAE; scikit-learn's is a mean.

    Parameters
    ----------
    y : array-like of shape (n_rows,)
    predictive : Predictive or array-like of shape (n_draws, n_rows)
    sample_weight : array-like of shape (n_rows,), optional
        Frequencies or relative weights.
    stable : bool, default=False
        Measure from the predictive median instead of the mean.

    Returns
    -------
    float
    """
    return score("mae", read_forecast(y, predictive), sample_weight, stable)


def mae_scaled(
    y: Any, predictive: Any, *, sample_weight: Any = None, stable: bool = False
) -> float:
    """The median of the absolute errors, each divided by its predictive sd.

    This is a diagnostic: a vague model makes it small. A calibrated normal forecast gives 0.67.

    Parameters
    ----------
    y : array-like of shape (n_rows,)
    predictive : Predictive or array-like of shape (n_draws, n_rows)
    sample_weight : array-like of shape (n_rows,), optional
        Frequencies or relative weights.
    stable : bool, default=False
        Use the predictive median and the unscaled median absolute deviation. For counts, a spread
        of zero is taken as one half.

    Returns
    -------
    float
    """
    return score("mae_scaled", read_forecast(y, predictive), sample_weight, stable)


def coverage(y: Any, predictive: Any, prob: float = 0.95, *, sample_weight: Any = None) -> float:
    """The share of outcomes inside their equal-tailed predictive intervals, ends included.

    Parameters
    ----------
    y : array-like of shape (n_rows,)
    predictive : Predictive or array-like of shape (n_draws, n_rows)
    prob : float, default=0.95
        The probability inside each interval.
    sample_weight : array-like of shape (n_rows,), optional
        Frequencies or relative weights.

    Returns
    -------
    float
    """
    check_between("prob", prob, 0, 1)
    return score(f"within_{100 * prob}", read_forecast(y, predictive), sample_weight)


def crps(y: Any, predictive: Any, *, sample_weight: Any = None) -> float:
    """The mean continuous ranked probability score, in the units of y. Lower is better.

    Parameters
    ----------
    y : array-like of shape (n_rows,)
    predictive : Predictive or array-like of shape (n_draws, n_rows)
    sample_weight : array-like of shape (n_rows,), optional
        Frequencies or relative weights.

    Returns
    -------
    float
    """
    return score("crps", read_forecast(y, predictive), sample_weight)


def elpd(y: Any, predictive: Any, *, sample_weight: Any = None) -> float:
    """The **sum** of the log predictive densities, so that folds add up. Higher is better.

    A continuous model that was fitted to whole numbers gives whole outcomes the probability of
    y - 1/2 to y + 1/2, so that it can be ranked beside a model of counts.

    Parameters
    ----------
    y : array-like of shape (n_rows,)
    predictive : Predictive
    sample_weight : array-like of shape (n_rows,), optional
        Of the model's `weight_kind`. Relative weights are scaled to sum to Kish's effective size.

    Returns
    -------
    float
    """
    return score("elpd", read_forecast(y, predictive), sample_weight)


def score(name: str, forecast: Forecast, sample_weight: Any, stable: bool = False) -> float:
    """Compute a score by name."""
    weights = forecast.weights(sample_weight)
    kept = weights > 0
    if name not in ("elpd", "mean_log_density"):
        forecast.require_exact(name, kept)
    if name == "mae":
        return _median(np.abs(forecast.y - forecast.centre(stable))[kept], weights[kept])
    if name == "mae_scaled":
        centre, spread = forecast.centre_and_spread(stable)
        errors = np.abs(forecast.y - centre)
        spread = np.where(spread > 0, spread, 0.5 * forecast.discrete)
        scaled = np.divide(errors, spread, out=np.where(errors > 0, np.inf, 0.0), where=spread > 0)
        return _median(scaled[kept], weights[kept])
    if name.startswith("within_"):
        values = forecast.inside(float(name.removeprefix("within_")) / 100)
    else:
        values = forecast.crps() if name == "crps" else forecast.log_score()
    total = float(weights[kept] @ values[kept])
    return total if name == "elpd" else total / float(weights.sum())


def _median(values: Array, weights: Array) -> float:
    """The median that repeating each value by its weight would give."""
    order = np.argsort(values)
    cumulative = np.cumsum(weights[order])
    middle = np.searchsorted(cumulative, cumulative[-1] / 2 * np.array([1 - 1e-12, 1 + 1e-12]))
    return float(values[order[middle]].mean())
