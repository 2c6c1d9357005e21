"""Estimates and their intervals, one to a line."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from skbayes.plots import style
from skbayes.posterior.summaries import effects_by_term
from skbayes.support.messages import check_between, check_choice
from skbayes.support.types import Array
from skbayes.wrappers import unwrap

_MOST_COEFFICIENTS = 40


def plot_coefficients(
    model: Any, names: Sequence[str] | None = None, *, prob: float = 0.95, ax: Axes | None = None
) -> Axes:
    """Show parameters' medians with their 50% and wider intervals.

    Parameters
    ----------
    model : fitted estimator
    names : list of str, optional
        Any names from `summary`. By default, the coefficients without the intercept; of more than
        40, those whose means are furthest from zero in posterior sds.
    prob : float, default=0.95
        The probability of the wider interval.
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    posterior = unwrap(model).estimator._posterior
    spec = posterior.spec
    draws = dict(zip(*posterior.draws.table(spec)))
    title = "Coefficients" if names is None else "Parameters"
    if names is None:
        means = spec.predictors[: spec.n_means]
        names = [
            n for term in means for n in term.names[int(term.intercept) :] if n in draws
        ] or list(draws)
        if len(names) > _MOST_COEFFICIENTS:
            title = f"The {_MOST_COEFFICIENTS} clearest of {len(names):,} coefficients"
            clearest = sorted(names, key=lambda n: -abs(draws[n].mean()) / draws[n].std())
            names = clearest[:_MOST_COEFFICIENTS]
    names = [names] if isinstance(names, str) else list(names)
    for name in names:
        check_choice("names", name, list(draws))
    ax = _forest(ax, names, np.array([draws[name] for name in names]), prob)
    return style.finish(ax, _axis_label(model, "Estimate", prob), "", title)


def plot_group_effects(
    model: Any, group: Any, term: str | None = None, *, prob: float = 0.95, ax: Axes | None = None
) -> Axes:
    """Show each level's deviation from the population, sorted, with 50% and wider intervals.

    Parameters
    ----------
    model : fitted estimator
    group : str or int
        As for `group_effects`.
    term : str, optional
        Which effect; by default the first, usually the intercept.
    prob : float, default=0.95
        The probability of the wider interval.
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    posterior = unwrap(model).estimator._posterior
    labels, terms = effects_by_term(posterior, group)
    check_choice("term", term := next(iter(terms)) if term is None else term, list(terms))
    order = np.argsort(-np.median(terms[term], axis=1))
    ax = _forest(ax, [labels[k] for k in order], terms[term][order], prob)
    name = posterior.grouping_name(group)
    return style.finish(ax, _axis_label(model, "Deviation", prob), name, f"{term} by {name}")


def plot_compare(comparison: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Show each model's elpd relative to the best, with one and two paired standard errors.

    Parameters
    ----------
    comparison : DataFrame
        The result of `skbayes.metrics.compare`.
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    if not {"elpd_diff", "se_diff"} <= set(getattr(comparison, "columns", ())):
        raise TypeError("plot_compare takes the DataFrame that skbayes.metrics.compare returns.")
    difference, error = (comparison[name].to_numpy()[:, None] for name in ("elpd_diff", "se_diff"))
    ax = _lines(ax, list(comparison.index), difference + error * np.arange(-2, 3))
    return style.finish(
        ax, "elpd below the best, ± 1 and 2 standard errors", "", "Model comparison"
    )


def _axis_label(model: Any, what: str, prob: float) -> str:
    unwrapped = unwrap(model)
    posterior = unwrapped.estimator._posterior
    units = posterior.spec.family.link.units or f"units of {posterior.design.response or 'y'}"
    units = "transformed scale" if unwrapped.target_transformers else units
    stage = "prior " * posterior.prior_only
    return f"{what} ({units}): {stage}median, 50% and {100 * prob:g}% intervals"


def _forest(ax: Axes | None, labels: list[Any], draws: Array, prob: float) -> Axes:
    check_between("prob", prob, 0, 1)
    return _lines(
        ax, labels, np.quantile(draws, [(1 - prob) / 2, 0.25, 0.5, 0.75, (1 + prob) / 2], axis=1).T
    )


def _lines(ax: Axes | None, labels: list[Any], bands: Array) -> Axes:
    ax = style.axes(ax, height=min(1.5 + 0.24 * len(labels), 10))
    ax.axvline(0, color=style.GUIDE, lw=1, ls="--")
    style.draw_ranges(ax, np.arange(len(labels)), bands, style.MODEL, horizontal=True)
    style.name_ticks(ax.yaxis, labels, most=45)
    ax.set_ylim(len(labels) - 0.4, -0.6)
    return ax
