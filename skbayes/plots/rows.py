"""Plots of predictions row by row."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from skbayes.design.table import take_as_given
from skbayes.plots import style
from skbayes.plots.subject import Subject, is_number
from skbayes.posterior.predictive import Predictive
from skbayes.support.messages import check_between
from skbayes.support.types import Array


def plot_intervals(
    model: Any, X: Any, y: Any = None, *, x: Any = None, by: Any = None, ax: Axes | None = None
) -> Axes:
    """Show each row's 50% and 95% predictive intervals beside its outcome.

    For a two-class outcome the intervals are of the probability. A censored outcome is a triangle
    that points to where it lies.

    Parameters
    ----------
    model : fitted estimator
    X : DataFrame, array-like or sparse matrix of shape (n_rows, n_features)
    y : array-like of shape (n_rows,), optional
        By default, the formula's left side; without either, only the intervals are shown.
    x : str or array-like of shape (n_rows,), optional
        The column for the horizontal axis. By default, rows are sorted by their prediction.
    by : str or array-like of shape (n_rows,), optional
        Colour the rows by this column and, without `x`, put each level's rows together.
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    subject = Subject(model, X, y)
    predictive, observed = subject.predictive, subject.observed()
    predictive.require_order("interval")
    is_label = predictive.classes is not None and not predictive.is_multiclass
    bands = predictive.quantile(style.BANDS, "mean" if is_label else "predictive")
    by_name, codes, levels = subject.levels(by)
    ax = style.axes(ax)
    order = bands[:, 2]
    if predictive.is_multiclass or predictive.family.has_atom:  # Their medians are tied.
        order = _means(predictive)
    if x is None:
        x_name, places = "Rows, by predicted value", np.argsort(np.lexsort([order, codes]))
    else:
        x_name, places = _places(ax, subject, x, order)
    for k, (level, colour) in enumerate(zip(levels, style.colours(len(levels)))):
        label = "50% and 95% intervals" if level is None else style.literal(level)
        style.draw_ranges(ax, places[codes == k], bands[codes == k], colour, label)
    for rows, marker, label in subject.kinds_of_rows() if observed is not None else ():
        size = _marker_size(len(places)) * (1 if marker == "o" else 1.4)
        ax.plot(places[rows], observed[rows], marker, color=style.DATA, ms=size, label=label)
    if predictive.classes is not None and predictive.is_multiclass:
        style.name_ticks(ax.yaxis, predictive.classes.tolist())
    y_name = subject.mean_name if is_label else subject.y_name
    return style.finish(ax, x_name, y_name, f"{subject.stage} predictive intervals", by_name)


def plot_residuals(
    model: Any, X: Any, y: Any = None, *, x: Any = None, by: Any = None, ax: Axes | None = None
) -> Axes:
    """Show each outcome minus its predictive mean, with the means of bins of rows.

    The binned means carry two standard errors. They show a trend even for counts and labels. An
    ordinal outcome counts as its rank.

    Parameters
    ----------
    model : fitted estimator
    X : DataFrame, array-like or sparse matrix of shape (n_rows, n_features)
    y : array-like of shape (n_rows,), optional
        By default, the formula's left side.
    x : str or array-like of shape (n_rows,), optional
        The column for the horizontal axis. By default, the predictive mean.
    by : str or array-like of shape (n_rows,), optional
        Colour the rows by this column.
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    subject = Subject(model, X, y)
    subject.predictive.require_order("residual")
    subject.predictive.require_exact("A plot of residuals")
    mean, is_rank = _means(subject.predictive), subject.predictive.is_multiclass
    mean_name = f"Expected rank of {subject.y_name}" if is_rank else subject.mean_name
    residuals, ax = subject.observed(needed=True) - mean, style.axes(ax)
    x_name, places = (mean_name, mean) if x is None else _places(ax, subject, x, mean)
    by_name, codes, levels = subject.levels(by)
    ax.axhline(0, color=style.GUIDE, lw=1)
    for k, (level, colour) in enumerate(zip(levels, style.colours(len(levels)))):
        label = None if level is None else style.literal(level)
        size = 2 * _marker_size(len(mean)) ** 2
        ax.scatter(
            places[codes == k],
            residuals[codes == k],
            s=size,
            color=colour,
            alpha=0.5,
            lw=0,
            label=label,
        )
    if x is None or is_number(subject.column(x, "x")[1]):
        bins = equal_bins(places, int(np.clip(len(mean) ** 0.5 / 1.5, 1, 20)))
    else:
        bins = subject.levels(x, "x")[1] if places.dtype.kind == "f" else equal_bins(places, 12)
    binned = pd.DataFrame({"x": places, "residual": residuals}).groupby(bins)
    centres, errors = binned.mean(), 2 * binned["residual"].sem().fillna(0)
    ax.errorbar(
        centres["x"],
        centres["residual"],
        errors,
        fmt="o",
        color=style.DATA,
        ms=4,
        lw=1.2,
        label="Binned mean",
    )
    return style.finish(ax, x_name, f"Residual of {subject.y_name}", "Residuals", by_name)


def plot_predictive(
    model: Any, X: Any, y: Any = None, *, row: int = 0, prob: float = 0.95, ax: Axes | None = None
) -> Axes:
    """Show one row's predictive distribution.

    Parameters
    ----------
    model : fitted estimator
    X : DataFrame, array-like or sparse matrix of shape (n_rows, n_features)
    y : scalar or array-like of shape (n_rows,), optional
        An outcome to mark. By default, the formula's left side if X has it.
    row : int, default=0
        The row's position in X.
    prob : float, default=0.95
        The probability of the shaded, equal-tailed interval.
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    check_between("prob", prob, 0, 1)
    subject = Subject(model, X, y)
    if not -subject.table.n_rows <= row < subject.table.n_rows:
        raise ValueError(f"row={row} is out of range: X has {subject.table.n_rows} rows.")

    def copies(n: int) -> Predictive:
        rows = take_as_given(X, np.full(n, row % subject.table.n_rows))
        return subject.predictive_of(rows).replace(censored=None)

    one, observed, ax = copies(1), subject.observed(), style.axes(ax)
    if one.classes is not None:
        ax.bar(np.arange(len(one.classes)), one.probabilities()[0], color=style.MODEL, alpha=0.7)
        style.name_ticks(ax.xaxis, one.classes.tolist())
    else:
        tail = (1 - prob) / 2
        start, low, high, stop = one.quantile([tail / 12, tail, 1 - tail, 1 - tail / 12])[0]
        grid = np.union1d(np.linspace(start, stop, 200), [low, high])
        label = f"{100 * prob:g}% interval"
        grid = np.unique(grid.round()) if one.discrete else grid
        if one.family.has_atom:
            grid, atom = grid[grid > 0] if stop else np.ones(1), one.cdf(0.0)[0]
            ax.plot(
                0, 0, "o", color=style.MODEL, ms=9, clip_on=False, label=f"Exactly 0: {atom:.1%}"
            )
        heights = np.exp(copies(len(grid)).log_density(grid))
        inside = (low <= grid) & (grid <= high)
        if one.discrete and len(grid) <= 80:
            ax.bar(grid[inside], heights[inside], color=style.MODEL, alpha=0.7, label=label)
            ax.bar(grid[~inside], heights[~inside], color=style.MODEL, alpha=0.25)
            ax.locator_params(axis="x", integer=True)
        else:
            ax.plot(grid, heights, color=style.MODEL)
            ax.fill_between(
                grid[inside], heights[inside], color=style.MODEL, alpha=0.25, lw=0, label=label
            )
    if observed is not None:
        label = next(name for rows, _, name in subject.kinds_of_rows() if rows[row])
        ax.axvline(observed[row], color=style.DATA, lw=2, label=label)
    ax.set_ylim(bottom=0)
    y_label = "Probability" if one.discrete else "Density"
    return style.finish(ax, subject.y_name, y_label, f"{subject.stage} predictive distribution")


def _means(predictive: Predictive) -> Array:
    """The predictive means, or those of the ranks."""
    return predictive.mean_and_std()[0] if predictive.is_multiclass else predictive.mean()


def equal_bins(values: Array, n_bins: int) -> Array:
    """Number bins of about equally many rows. Equal values share a bin."""
    ranks = pd.Series(values).rank(method="min").to_numpy() - 1
    return np.unique(ranks * n_bins // len(values), return_inverse=True)[1]


def _marker_size(n_rows: int) -> float:
    return float(np.clip(40 / n_rows**0.5, 1.2, 4))


def _places(ax: Axes, subject: Subject, x: Any, order: Array) -> tuple[Any, Array]:
    """Place rows by a column. The rows of one label fan out around it, in `order`."""
    name, values = subject.column(x, "x")
    if is_number(values) or values.dtype.kind == "M":
        return name, np.asarray(values, dtype="M8[ns]" if values.dtype.kind == "M" else float)
    _, codes, levels = subject.levels(x, "x")
    within = pd.Series(order).groupby(codes).rank(method="first").to_numpy()
    style.name_ticks(ax.xaxis, levels, most=30)
    ax.set_xlim(-0.6, len(levels) - 0.4)
    return name, codes + 0.7 * ((within - 0.5) / np.bincount(codes)[codes] - 0.5)
