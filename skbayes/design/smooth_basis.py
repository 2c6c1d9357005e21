"""The columns of a penalised smooth, such that its penalty is the sum of squared coefficients.

The lines that the penalty leaves free come first, and then the *wiggles*, from the broadest to the
finest. With coefficients of sd 1 the wiggles have a mean square of about 1, whatever the units of x.
"""

import math
from typing import Any

import numpy as np
from scipy.interpolate import PchipInterpolator

from skbayes.design.transforms import State, natural_splines
from skbayes.support.types import Array

DEFAULT_K, DEFAULT_SURFACE_K, LEAST_VALUES = 20, 64, 3


def learn_smooth(
    variables: list[Array], k: int | None, period: float | None, lines: list[bool], axis: str
) -> State:
    """Learn from the distinct values, so that weights cannot matter.

    `lines` says for each variable whether the smooth is to have its line. Beyond the training
    range, the `axis` "linear" goes on with the last slope, and "held" with that of the line alone.
    "ranks" stays level, and spaces the knots evenly, so that a few far rows get no curve of their own.
    """
    distinct = [np.unique(x if period is None else np.round(x / period, 9) % 1) for x in variables]
    if (n_values := min(map(len, distinct))) < LEAST_VALUES:
        raise ValueError(
            f"a smooth needs at least {LEAST_VALUES} distinct values{' in a period' * bool(period)}, "
            f"and this has {n_values}. Use the column as a plain term"
        )
    if period is not None:
        sizes = np.arange(1, min(k or DEFAULT_K, n_values) // 2 + 1) ** -2.0
        sizes = sizes / np.linalg.norm(sizes)
        return {"kind": "cyclic_smooth", "period": float(period), "sizes": sizes.tolist()}
    n_knots = k or DEFAULT_K
    if len(variables) > 1:
        n_knots = max(LEAST_VALUES, math.ceil(math.sqrt(k or DEFAULT_SURFACE_K)))
    margins, roughness = zip(*(_margin(values, n_knots, axis) for values in distinct))
    # A product of margins is as rough as a wave with both their frequencies, as on a thin plate.
    picks = np.indices([len(own) for own in roughness]).reshape(len(margins), -1).T
    wiggles = picks[picks.sum(axis=1) > 1]
    sizes = 1 / np.sum([own[pick] for own, pick in zip(roughness, wiggles.T)], axis=0)
    order, free = np.argsort(-sizes, kind="stable"), np.eye(len(margins), dtype=int)[lines]
    return {
        "kind": "smooth",
        "margins": list(margins),
        "picks": np.vstack([free, wiggles[order]]).tolist(),
        "sizes": [1.0] * len(free) + (sizes[order] / np.linalg.norm(sizes)).tolist(),
        "axis": axis,
    }


def _margin(distinct: Array, k: int, axis: str) -> tuple[dict[str, Any], Array]:
    """Natural cubic splines that are orthonormal over their knots: a constant, a line, and wiggles.

    Also returns the root of each one's integrated squared second derivative, relative to the first
    wiggle's, with a line counted as half a bend.
    """
    knots = np.quantile(distinct, np.linspace(0, 1, min(k, len(distinct))))
    unit = np.linspace(0, 1, len(knots)) if axis == "ranks" else (knots - knots[0]) / np.ptp(knots)
    gaps = np.diff(unit)
    # Under the penalty, the changes of slope at the knots have this covariance (Green and
    # Silverman 1994). Unlike the penalty itself, it is safe to compute for crowded knots.
    covariance = np.diag((gaps[:-1] + gaps[1:]) / 3) + np.diag(gaps[1:-1] / 6, -1)
    root = np.maximum(unit[:, None] - unit[1:-1], 0.0) @ np.linalg.cholesky(covariance)
    basis = np.linalg.qr(np.vander(unit, 2, increasing=True), mode="complete")[0]
    left, sizes, _ = np.linalg.svd(basis[:, 2:].T @ root)
    values = np.column_stack([basis[:, :2], basis[:, 2:] @ left]) * math.sqrt(len(knots))
    values *= np.where(np.linspace(1, 2, len(knots)) ** 9 @ values < 0, -1.0, 1.0)
    roughness = np.concatenate([[0.0, 0.25], sizes[0] / np.maximum(sizes, 1e-12 * sizes[0])])
    return {"knots": knots.tolist(), "values": values.tolist()}, roughness


def apply_smooth(variables: list[Array], state: State) -> Array:
    """Compute the columns from what `learn_smooth` returned."""
    if state["kind"] == "cyclic_smooth":
        turns = np.outer(variables[0] / state["period"] % 1, np.arange(len(state["sizes"])) + 1)
        waves = np.exp(2j * np.pi * turns) * state["sizes"]
        return waves.view(np.float64)
    columns, is_line = np.array(state["sizes"]), np.sum(state["picks"], axis=1) == 1
    for x, margin, picks in zip(variables, state["margins"], zip(*state["picks"]), strict=True):
        knots, values = np.array(margin["knots"]), np.array(margin["values"])[:, picks]
        inside = x if state["axis"] == "linear" else np.clip(x, knots[0], knots[-1])
        if state["axis"] == "ranks":
            ranks = np.arange(len(knots))
            inside, knots = PchipInterpolator(knots, ranks)(inside), ranks
        found = natural_splines(inside, knots, values)
        if state["axis"] == "held":
            found += np.outer(x - inside, is_line * (values[-1] - values[0]) / np.ptp(knots))
        columns = columns * found
    return columns


def count_lines(state: State) -> int:
    """The number of columns that the penalty leaves free."""
    return sum(sum(pick) == 1 for pick in state.get("picks", ()))
