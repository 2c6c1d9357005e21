"""The look that all plots share."""

from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes

from skbayes.support.types import Array

MODEL, DATA, GUIDE = "#0072B2", "#1a1a1a", "#8c8c8c"
# Okabe and Ito's colours, which stay apart for colour-blind readers.
PALETTE = (MODEL, "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#7F5F3F", "#555555")
BANDS = [0.025, 0.25, 0.5, 0.75, 0.975]


def axes(ax: Axes | None, height: float = 4.2) -> Axes:
    """Return `ax`, or new Axes."""
    if ax is None:
        _, ax = plt.subplots(figsize=(7, height), layout="constrained")
        ax.spines[["top", "right"]].set_visible(False)
    return ax


def colours(n_series: int) -> list[Any]:
    """A colour for each series."""
    if n_series <= len(PALETTE):
        return list(PALETTE[:n_series])
    return list(plt.get_cmap("viridis")(np.linspace(0, 0.9, n_series)))


def literal(text: Any) -> str:
    """Keep matplotlib from reading a name as mathematics, or hiding it from the legend."""
    text = str(text).replace("$", r"\$")
    return " " + text if text.startswith("_") else text


def finish(ax: Axes, x_label: Any, y_label: Any, title: str, legend_title: Any = None) -> Axes:
    """Label the Axes, and add a legend if there are a readable number of entries."""
    ax.set(xlabel=literal(x_label), ylabel=literal(y_label))
    ax.set_title(literal(title))
    if 0 < len(ax.get_legend_handles_labels()[1]) <= 14:
        heading = None if legend_title is None else literal(legend_title)
        ax.legend(
            title=heading,
            fontsize="small",
            title_fontsize="small",
            framealpha=0.85,
            edgecolor="none",
        )
    return ax


def name_ticks(axis: Any, labels: Sequence[Any], most: int = 60) -> None:
    """Put names at 0, 1, 2, ..., or some of them if there are too many to read."""
    step = -(-len(labels) // most)
    places = sorted({*range(0, len(labels) - step, step), len(labels) - 1})
    texts = [literal(labels[k]) for k in places]
    crowded = axis.axis_name == "x" and len(texts) * max(map(len, texts)) > 45
    axis.set_ticks(
        places,
        texts,
        **({"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if crowded else {}),
    )


def draw_ranges(
    ax: Axes,
    places: Array,
    bands: Array,
    colour: Any,
    label: str | None = None,
    horizontal: bool = False,
) -> None:
    """Draw a thin outer range, a thick inner one and the median, from five quantiles a row."""
    lines, weight = ax.hlines if horizontal else ax.vlines, float(np.clip(50 / len(places), 0.3, 1))
    lines(places, bands[:, 0], bands[:, 4], color=colour, lw=1.2 * weight, alpha=0.6)
    lines(
        places, bands[:, 1], bands[:, 3], color=colour, lw=4 * weight, alpha=0.9, label=label or ""
    )
    points = (bands[:, 2], places) if horizontal else (places, bands[:, 2])
    ax.plot(*points, "o", mfc="white", mec=colour, ms=5 * weight, mew=weight)


def dodge(series: int, n_series: int) -> float:
    """How far to shift one of several series that share a place."""
    return (series - (n_series - 1) / 2) * min(0.2, 0.7 / n_series)
