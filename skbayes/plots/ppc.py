"""Predictive checks: does data simulated from the model look like the real data?"""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from scipy import ndimage

from skbayes.design.classes import positions_in
from skbayes.model.links import LOG
from skbayes.plots import style
from skbayes.plots.subject import Subject
from skbayes.support.messages import check_choice, check_count
from skbayes.support.types import Array

_STATISTICS: dict[str, Callable[[Array], Any]] = {
    "mean": np.mean,
    "median": np.median,
    "sd": np.std,
    "std": np.std,
    "var": np.var,
    "min": np.min,
    "max": np.max,
    "zeros": lambda y: np.mean(y == 0),
}
_MAX_BARS, _MAX_VALUES, _LONG_TAIL = 40, 2e7, 20


def plot_ppc(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    stat: Any = None,
    by: Any = None,
    n_draws: int | None = None,
    random_state: Any = 0,
    ax: Axes | None = None,
) -> Axes:
    """Compare data sets simulated from the model with the observed one.

    By default this overlays densities, or shows bars for counts and labels. Amounts with a long
    tail get a log axis, and a hurdle's share of zeros stands in the legend.

    Parameters
    ----------
    model : fitted estimator
    X : DataFrame, array-like or sparse matrix of shape (n_rows, n_features)
    y : array-like of shape (n_rows,), optional
        By default, the formula's left side; without either, only the simulations are shown.
    stat : str, callable, or a pair of them, optional
        Compare a statistic, or two: "mean", "median", "sd", "var", "min", "max", "zeros" (their
        share), or a function of one data set.
    by : str or array-like of shape (n_rows,), optional
        Compare within each level of this column.
    n_draws : int, optional
        The number of simulated data sets: by default 50 for densities, else 1,000.
    random_state : int, default=0
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    subject = Subject(model, X, y)
    predictive, observed = subject.predictive, subject.observed()
    if observed is not None:
        predictive.require_exact("A predictive check")
    stats = [] if stat is None else list(stat) if isinstance(stat, list | tuple) else [stat]
    if len(stats) > 2:
        raise ValueError(f"stat takes one or two statistics, not {len(stats)}.")
    for each in stats:
        if not callable(each):
            check_choice("stat", each, list(_STATISTICS))
    if n_draws is None:
        n_draws = int(
            np.clip(_MAX_VALUES / len(predictive), 20, 1000 if stats or predictive.discrete else 50)
        )
    check_count("n_draws", n_draws)
    simulated = predictive.sample(n_draws, random_state)
    if predictive.classes is not None:
        simulated = positions_in(predictive.classes, simulated)
    elif np.isinf(simulated).any():
        raise ValueError(
            f"{np.isinf(simulated).mean():.2%} of the simulated outcomes are infinite, because the "
            "target transform cannot undo them. Use a transform without a limit, such as the log."
        )
    by_name, codes, levels = subject.levels(by)
    parts = [
        (level, simulated[:, codes == k], None if observed is None else observed[codes == k])
        for k, level in enumerate(levels)
    ]
    ax, title = style.axes(ax), f"{subject.stage} predictive check"
    if stats:
        return _statistics(ax, parts, stats, subject.y_name, title, by_name)
    if predictive.discrete:
        _bars(ax, parts, simulated if observed is None else observed, predictive.classes)
        return style.finish(ax, subject.y_name, "Rows", title, by_name)
    is_logged = predictive.family.support is LOG and simulated.min() >= 0 and simulated.any()
    if is_logged and not predictive.family.has_atom:
        is_logged = np.quantile(simulated, 0.998) > _LONG_TAIL * np.median(simulated)
    _densities(ax, parts, simulated, observed, bool(is_logged))
    for (level, sets, own), colour in zip(parts, style.colours(len(parts))):
        if predictive.family.has_atom:
            low, high = np.quantile((sets == 0).mean(axis=1), [0.025, 0.975])
            seen = "" if own is None else f",\n{np.mean(own == 0):.0%} observed"
            label = f"Zeros{'' if level is None else f' in {style.literal(level)}'}"
            ax.plot(
                [], [], "o", color=colour, label=f"{label}: {low:.0%} to {high:.0%} simulated{seen}"
            )
    y_label = "Density of the log" if is_logged else "Density"
    return style.finish(ax, subject.y_name, y_label, title, by_name)


def _series_label(level: Any, plain: str) -> str:
    return plain if level is None else style.literal(level)


def _density(values: Array, edges: Array) -> Array:
    """A Gaussian kernel estimate with Silverman's bandwidth, on binned values."""
    if not len(values):
        return np.zeros(len(edges) - 1)
    width, quartiles = edges[1] - edges[0], np.quantile(values, [0.25, 0.75])
    spread = min(values.std(), np.ptp(quartiles) / 1.34 or np.inf)
    bins = np.clip(0.9 * spread * len(values) ** -0.2 / width, 1, len(edges))
    counts = np.histogram(values, edges)[0].astype(float)
    return ndimage.gaussian_filter1d(counts, bins, mode="constant") / (len(values) * width)


def _densities(
    ax: Axes, parts: list[Any], simulated: Array, observed: Array | None, is_logged: bool
) -> None:
    def scaled(values: Array) -> Array:
        return np.log10(values[values > 0]) if is_logged else values

    low, high = np.quantile(scaled(simulated), [0.002, 0.998])
    if observed is not None:
        low, high = scaled(observed).min(initial=low), scaled(observed).max(initial=high)
    edges = np.linspace(low - 0.06 * (high - low), high + 0.06 * (high - low), 401)
    grid = (edges[1:] + edges[:-1]) / 2
    if is_logged:
        grid = 10**grid
        ax.set_xscale("log")
    for (level, sets, own), colour in zip(parts, style.colours(len(parts))):
        curves = [np.column_stack([grid, _density(scaled(values), edges)]) for values in sets]
        ax.add_collection(LineCollection(curves, colors=colour, alpha=0.22, linewidths=0.7))
        ax.plot([], [], color=colour, lw=1, label=_series_label(level, "Simulated"))
        if own is not None:
            ax.plot(
                grid,
                _density(scaled(own), edges),
                color=style.DATA if level is None else colour,
                lw=2.2,
            )
    if observed is not None:
        ax.plot(
            [],
            [],
            color=style.DATA,
            lw=2.2,
            label="Observed" if len(parts) == 1 else "Observed (bold)",
        )
    ax.margins(y=0.25 if is_logged else None)  # Room for the legend.
    ax.autoscale_view()
    ax.set_ylim(bottom=0)


def _bars(ax: Axes, parts: list[Any], reference: Array, classes: Array | None) -> None:
    """Count rows by value, in wider bins if there are many values; the last bin is open-ended."""
    if classes is None:
        low, high = np.floor(np.quantile(reference, [0.0, 0.99]))
        low = 0.0 if low < 0.2 * high else low
        step = np.ceil((high - low + 2) / (_MAX_BARS / len(parts) ** 0.5))
        starts = np.arange(low, high + 1 + step, step)
        names = [f"{a:,.0f}" if step == 1 else f"{a:,.0f}\u2013{a + step - 1:,.0f}" for a in starts]
        names[-1] = f"{starts[-1]:,.0f}+"
        names[0] = f"\u2264{starts[0] + step - 1:,.0f}" if low else names[0]
    else:
        starts, names = np.arange(len(classes)), classes.tolist()

    def count(values: Array) -> Array:
        return np.bincount(np.searchsorted(starts[1:], values, side="right"), minlength=len(starts))

    width = 0.8 / len(parts)
    for k, ((level, sets, own), colour) in enumerate(zip(parts, style.colours(len(parts)))):
        places = np.arange(len(starts)) + (k - (len(parts) - 1) / 2) * width
        if own is not None:
            shade = style.GUIDE if level is None else colour
            ax.bar(
                places,
                count(own),
                width,
                color=shade,
                alpha=0.35,
                label=None if k else "Observed (bars)",
            )
        bands = np.quantile([count(values) for values in sets], style.BANDS, axis=0).T
        style.draw_ranges(ax, places, bands, colour, _series_label(level, "Simulated, 50% and 95%"))
    style.name_ticks(ax.xaxis, names, most=14)


def _statistics(
    ax: Axes, parts: list[Any], stats: list[Any], y_name: str, title: str, by_name: Any
) -> Axes:
    functions = [each if callable(each) else _STATISTICS[each] for each in stats]
    names = [getattr(each, "__name__", each).replace("<lambda>", "statistic") for each in stats]
    names = [f"{'share of zeros' if name == 'zeros' else name} of {y_name}" for name in names]

    def compute(sets: Any) -> Array:
        return np.array(
            [[function(values) for values in sets] for function in functions], dtype=float
        )

    values = [compute(sets) for _, sets, _ in parts]
    observed = None if parts[0][2] is None else compute([own for *_, own in parts])
    if len(stats) == 2:
        for (level, *_), points, colour in zip(parts, values, style.colours(len(parts))):
            ax.scatter(
                points[0],
                points[1],
                s=9,
                color=colour,
                alpha=0.35,
                lw=0,
                label=_series_label(level, "Simulated"),
            )
        if observed is not None:
            ax.scatter(
                observed[0],
                observed[1],
                s=70,
                color=style.DATA,
                marker="X",
                ec="white",
                label="Observed",
            )
        return style.finish(ax, names[0], names[1], title, by_name)
    if by_name is None:
        ax.hist(values[0][0], bins=30, color=style.MODEL, alpha=0.55, label="Simulated")
        if observed is not None:
            label = f"Observed; {np.mean(values[0] >= observed):.0%} of simulations reach it"
            ax.axvline(observed[0, 0], color=style.DATA, lw=2.2, label=label)
        ax.margins(y=0.2)  # Room for the legend.
        return style.finish(ax, names[0], "Simulated data sets", title)
    places, bands = np.arange(len(parts)), np.quantile(np.vstack(values), style.BANDS, axis=1).T
    style.draw_ranges(ax, places, bands, style.MODEL, "Simulated, 50% and 95%")
    if observed is not None:
        ax.plot(places, observed[0], "X", color=style.DATA, label="Observed")
    style.name_ticks(ax.xaxis, [level for level, *_ in parts], most=30)
    ax.set_xlim(-0.6, len(parts) - 0.4)
    return style.finish(ax, by_name, names[0], title)
