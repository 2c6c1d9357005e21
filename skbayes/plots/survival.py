"""The model's survival curves, beside an estimate that assumes no model."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from skbayes.model.links import LOG
from skbayes.plots import style
from skbayes.plots.subject import Subject
from skbayes.posterior.predictive import Predictive
from skbayes.support.messages import check_between
from skbayes.support.types import Array

_GRID_POINTS, _MAX_VALUES, _MAX_ROUNDS = 100, 2e7, 1000


def plot_survival(
    model: Any, X: Any, y: Any = None, *, by: Any = None, prob: float = 0.95, ax: Axes | None = None
) -> Axes:
    """Plot the chance that the outcome exceeds each value, with the Kaplan-Meier estimate as a check.

    The model's curve is the mean over the rows of X, which is what that estimate stands for. For
    one subject's curve, pass one row. With left-censored rows the estimate is Turnbull's (1974).

    Parameters
    ----------
    model : fitted estimator
        A regressor.
    X : DataFrame, array-like or sparse matrix of shape (n_rows, n_features)
    y : array-like of shape (n_rows,), optional
        By default, the formula's left side; without either, only the model's curves are shown.
    by : str or array-like of shape (n_rows,), optional
        A pair of curves for each level of this column.
    prob : float, default=0.95
        The probability inside the ribbon.
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    check_between("prob", prob, 0, 1)
    subject = Subject(model, X, y)
    predictive, observed = subject.predictive, subject.observed()
    if predictive.classes is not None:
        raise ValueError("A classifier has no survival curve: see plot_calibration and plot_ppc.")
    by_name, codes, levels = subject.levels(by)
    reach = np.median(predictive.quantile([0.01, 0.97]), axis=0) if observed is None else observed
    starts_at_zero = predictive.family.support is LOG and not subject.model.target_transformers
    start = 0.0 if starts_at_zero else reach.min()
    # Survival changes fastest early on, so the points crowd there.
    grid = start + (reach.max() - start) * np.linspace(0, 1, _GRID_POINTS) ** 1.5
    curves, ax = _mean_survival(predictive, grid, codes), style.axes(ax)
    sides = None if observed is None else predictive.sides()
    sides = np.zeros(len(codes)) if sides is None else sides
    for k, (level, colour) in enumerate(zip(levels, style.colours(len(levels)))):
        low, middle, high = np.quantile(curves[k], [(1 - prob) / 2, 0.5, (1 + prob) / 2], axis=1)
        ax.fill_between(grid, low, high, color=colour, alpha=0.2, lw=0)
        label = "Model" if level is None else style.literal(level)
        ax.plot(grid, middle, color=colour, lw=2, label=label)
        if observed is not None:
            own, shade = codes == k, style.DATA if level is None else colour
            times, survival = kaplan_meier(observed[own], sides[own])
            ax.step([start, *times], [1, *survival], where="post", color=shade, lw=1)
            marked = np.isin(times, observed[own & (sides != 0)])
            ax.plot(times[marked], survival[marked], "|", color=shade, ms=6)
    if observed is not None:
        ax.plot([], [], "|-", color=style.DATA, lw=1, label="Kaplan-Meier, with censored rows")
    if ax.get_ylim()[0] < 0.5:  # Otherwise events are rare, and the curves need all the room.
        ax.set_ylim(0, 1.02)
    title = f"{subject.stage} survival: median and {100 * prob:g}% interval"
    return style.finish(ax, subject.y_name, "Probability of a larger outcome", title, by_name)


def _mean_survival(predictive: Predictive, grid: Array, codes: Array) -> Array:
    """Return an array of shape (n_levels, n_points, n_draws), over some of the draws."""
    n_draws = int(np.clip(_MAX_VALUES / len(grid) / len(codes), 100, 1000))
    kept = np.linspace(0, predictive.n_draws - 1, min(n_draws, predictive.n_draws)).astype(int)
    shares = 1 / np.bincount(codes)
    below, points = np.zeros((len(shares), len(grid), len(kept))), predictive.on_model_scale(grid)
    with np.errstate(all="ignore"):
        for rows, p in predictive.evaluator.blocks():
            p = p.map(lambda values: values[..., kept])
            weights = shares[:, None] * (codes[rows] == np.arange(len(shares))[:, None])
            for j, point in enumerate(points):
                below[:, j] += weights @ predictive.family.cdf(point, p)
    return 1 - below if points[0] <= points[-1] else below


def kaplan_meier(y: Array, sides: Array) -> tuple[Array, Array]:
    """The distinct values of y, and the estimated probability of an outcome above each.

    Left-censored rows are shared out over the values up to theirs, until the estimate agrees.
    """
    times, codes = np.unique(y, return_inverse=True)
    left, exact, right = (np.bincount(codes, sides == side, len(times)) for side in (-1, 0, 1))
    events, survival = exact + left, np.zeros(len(times))
    for _ in range(_MAX_ROUNDS):
        earlier, at_risk = survival, np.cumsum((events + right)[::-1])[::-1]
        survival = np.cumprod(1 - events / np.maximum(at_risk, 1e-300))
        if np.abs(survival - earlier).max() < 1e-7:
            break
        claims = np.cumsum((left / np.maximum(1 - survival, 1e-300))[::-1])[::-1]
        events = exact - np.diff(survival, prepend=1.0) * claims
    return times, survival
