"""How predictions change along one column, with the others held at typical values."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgba_array

from skbayes.plots import style
from skbayes.plots.reference_rows import (
    columns_fed,
    grid_values,
    label_columns,
    named_groups,
    typical_value,
)
from skbayes.plots.subject import Subject
from skbayes.support.messages import check_between, check_choice, check_count
from skbayes.support.types import Array

_GRID_POINTS = 80


def plot_conditional_effects(
    model: Any,
    X: Any,
    x: Any,
    *,
    y: Any = None,
    by: Any = None,
    kind: str = "mean",
    prob: float = 0.95,
    n_lines: int | None = None,
    at: dict[Any, Any] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot the prediction against one column, as its median with a ribbon or with draws as lines.

    Other numeric columns are held at their means (whole numbers at their medians), and the rest at
    their most common values. Group effects are zero unless `x`, `by` or `at` names a grouping.

    Parameters
    ----------
    model : fitted estimator
    X : DataFrame, array-like or sparse matrix of shape (n_rows, n_features)
        Gives the range of `x` and the typical values.
    x : str or int
        The column for the horizontal axis.
    y : array-like of shape (n_rows,), optional
        Outcomes to show as points.
    by : str or int, optional
        A second column: a curve for each level, or for its 10%, 50% and 90% quantiles.
    kind : {"mean", "predictive"}, default="mean"
        Whether the ribbon is for the expected value or for a new outcome. A classifier shows its
        probability either way.
    prob : float, default=0.95
        The probability inside the ribbon.
    n_lines : int, optional
        Draw the expected value under this many draws instead of its ribbon.
    at : dict, optional
        Values at which to hold other columns.
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    check_choice("kind", kind, ("mean", "predictive"))
    check_between("prob", prob, 0, 1)
    if n_lines is not None:
        check_count("n_lines", n_lines)
    subject = Subject(model, X, y)
    table, classes = subject.table, subject.posterior.classes
    kind = "mean" if classes is not None else kind
    x_name, by_name = table.name_of(x, "x"), None if by is None else table.name_of(by, "by")
    held = {table.name_of(key, "at"): value for key, value in (at or {}).items()}
    typical = {name: typical_value(table.raw(name)) for name in table.names}
    fed = {
        name: columns_fed(subject, typical, name)
        for name in (x_name, by_name, *held)
        if name is not None
    }
    labelled = {name for name, columns in fed.items() if columns & label_columns(subject)}
    grid, continuous = grid_values(subject, x_name, _GRID_POINTS, x_name in labelled)
    slices, by_quantile = (
        ([None], False)
        if by_name is None
        else grid_values(subject, by_name, None, by_name in labelled)
    )
    named, typical = set().union(*fed.values()), typical | held

    curves = []
    for value in slices:
        values = typical | ({} if by_name is None else {by_name: value})
        rows = subject.with_rows(
            {name: [v] * len(grid) for name, v in values.items()} | {x_name: grid}, len(grid)
        )
        predictive = subject.predictive_of(rows, named_groups(subject, named))
        bands = predictive.quantile([(1 - prob) / 2, 0.25, 0.5, 0.75, (1 + prob) / 2], kind)
        lines = predictive.sample_mean(n_lines, 0) if n_lines else None
        label = f"{value:.4g}" if by_quantile else value
        if not predictive.is_multiclass:
            curves.append((label, bands, lines))
            continue
        for k, name in enumerate(classes):
            both = name if label is None else f"{name}, {label}"
            curves.append((both, bands[:, k], None if lines is None else lines[..., k]))

    ax, palette = style.axes(ax), style.colours(len(curves))
    if y is not None and not predictive.is_multiclass:
        _observations(
            ax,
            subject,
            x_name,
            None if continuous else grid,
            None if by_quantile else by_name,
            slices,
            palette,
        )
    for k, ((label, bands, lines), colour) in enumerate(zip(curves, palette)):
        label = None if label is None else style.literal(label)
        if not continuous:
            style.draw_ranges(
                ax, np.arange(len(grid)) + style.dodge(k, len(curves)), bands, colour, label
            )
            continue
        if lines is None or kind == "predictive":
            ax.fill_between(
                grid,
                bands[:, 0],
                bands[:, 4],
                color=colour,
                alpha=0.2 if len(curves) < 9 else 0.06,
                lw=0,
            )
        if lines is not None:
            segments = [np.column_stack([grid, line]) for line in lines]
            ax.add_collection(LineCollection(segments, colors=colour, alpha=0.25, linewidths=0.7))
        ax.plot(grid, bands[:, 2], color=colour, lw=2, label=label)
    if not continuous:
        style.name_ticks(ax.xaxis, grid, most=30)
        ax.set_xlim(-0.6, len(grid) - 0.4)
    shown = (
        f"{n_lines} draws"
        if n_lines and continuous and kind == "mean"
        else f"{100 * prob:g}% interval"
    )
    title = (
        f"{subject.stage} median and {shown} of {'the mean' if kind == 'mean' else 'a new outcome'}"
    )
    return style.finish(
        ax, x_name, subject.mean_name if kind == "mean" else subject.y_name, title, by_name
    )


def _observations(
    ax: Axes,
    subject: Subject,
    x_name: str,
    levels: Any,
    by_name: str | None,
    slices: list[Any],
    palette: list[Any],
) -> None:
    values = subject.table.raw(x_name)
    places: Array = (
        np.asarray(values, dtype=float) if levels is None else subject.levels(x_name)[1] * 1.0
    )
    colours = np.tile(to_rgba_array(style.DATA), (len(places), 1))
    if by_name is not None:
        codes = subject.levels(by_name)[1]
        colours = to_rgba_array(palette)[codes]
        places = (
            places
            if levels is None
            else places + [style.dodge(code, len(slices)) for code in codes]
        )
    if levels is not None:
        places = places + 0.06 * np.sin(np.arange(len(places)) * 2.4)
    observed, size = subject.observed(), np.clip(2000 / len(places), 5, 20)
    for rows, marker, label in subject.kinds_of_rows():
        ax.scatter(
            places[rows],
            observed[rows],
            size,
            colours[rows],
            marker=marker,
            alpha=0.45,
            lw=0,
            label=label * (marker != "o"),
        )
