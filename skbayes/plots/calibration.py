"""Do the model's probabilities come true as often as they say?"""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from scipy import stats

from skbayes.plots import style
from skbayes.plots.rows import equal_bins
from skbayes.plots.subject import Subject
from skbayes.support.messages import check_count
from skbayes.support.types import Array


def plot_calibration(
    model: Any, X: Any, y: Any = None, *, n_bins: int = 10, ax: Axes | None = None
) -> Axes:
    """Plot how often things happen against how often the model says they should.

    For a regressor, this is the coverage of equal-tailed intervals of every width; a count on an
    interval's edge is inside in part, as under the randomised PIT. So is a
    hurdle's zero, and a censored outcome, which lies somewhere in its tail. For a classifier, it is each
    class's frequency in bins of predicted probability. Use held-out rows: training rows flatter.

    Parameters
    ----------
    model : fitted estimator
    X : DataFrame, array-like or sparse matrix of shape (n_rows, n_features)
    y : array-like of shape (n_rows,), optional
        By default, the formula's left side.
    n_bins : int, default=10
        The number of a classifier's bins, which hold equally many rows.
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    check_count("n_bins", n_bins)
    subject = Subject(model, X, y)
    predictive, observed, ax = subject.predictive, subject.observed(needed=True), style.axes(ax)
    ax.plot([0, 1], [0, 1], "--", color=style.GUIDE, lw=1)
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    if predictive.classes is not None:
        probabilities = predictive.probabilities()
        shown = list(range(probabilities.shape[1])) if predictive.is_multiclass else [1]
        for k, colour in zip(shown, style.colours(len(shown))):
            label = (
                style.literal(predictive.classes[k])
                if len(shown) > 1
                else "Bins, with 95% intervals"
            )
            _reliability(ax, probabilities[:, k], observed == k, n_bins, color=colour, label=label)
        return style.finish(ax, subject.mean_name, "Observed frequency", "Calibration")

    below, up_to = predictive.cdf_at(np.column_stack([predictive.just_below(observed), observed])).T
    if (sides := predictive.sides()) is not None:
        below, up_to = np.where(sides < 0, 0.0, below), np.where(sides > 0, 1.0, up_to)
    nominal, mass = np.linspace(0, 1, 51), np.maximum(up_to - below, 1e-12)

    def share_below(level: float) -> float:
        return float(np.clip((level - below) / mass, 0, 1).mean())

    covered = [share_below((1 + prob) / 2) - share_below((1 - prob) / 2) for prob in nominal[:-1]]
    band = np.array(stats.binom.interval(0.95, len(observed), nominal)) / len(observed)
    ax.fill_between(
        nominal, *band, color=style.GUIDE, alpha=0.2, lw=0, label="95% range if calibrated"
    )
    ax.plot(nominal, [*covered, 1.0], color=style.MODEL, lw=2, label="Model")
    return style.finish(
        ax,
        "Probability of the predictive interval",
        f"Share of {subject.y_name} inside",
        "Calibration",
    )


def _reliability(
    ax: Axes, probability: Array, happened: Array, n_bins: int, **options: Any
) -> None:
    bins = equal_bins(probability, n_bins)
    sizes, events = np.bincount(bins), np.bincount(bins, happened)
    share = events / sizes
    low, high = stats.beta.interval(0.95, events + 0.5, sizes - events + 0.5)  # Jeffreys' interval.
    errors = np.maximum([share - low, high - share], 0)
    ax.errorbar(
        np.bincount(bins, probability) / sizes, share, errors, fmt="o-", ms=4, lw=1.2, **options
    )
