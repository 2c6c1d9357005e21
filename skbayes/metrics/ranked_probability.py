"""The CRPS of a `Predictive`: the integral of (F(x) - [x >= y])^2, by adaptive quadrature.

The first panels lie between quantiles, with one edge at y. A panel that a quintic does not fit, as
in a tail that spans orders of magnitude, is cut at its own nodes.
"""

import numpy as np
from scipy import special

from skbayes.posterior.predictive import Predictive
from skbayes.support.slices import blocks
from skbayes.support.types import Array

_LEVELS = [2e-5, 0.02, 0.5, 0.98, 1 - 2e-5]
_LOBATTO = (1 + np.r_[-1, special.roots_jacobi(4, 1, 1)[0], 1]) / 2
_STEPS = np.arange(len(_LOBATTO))
_ROUGHNESS = 0.03  # As a share of the score. A panel's error is under a tenth of its roughness.
_BLOCK_ROWS = 2**14


def crps(predictive: Predictive, y: Array) -> Array:
    """Return the score of each row."""
    parts = [(predictive.take(span), y[span]) for span in blocks(len(y), _BLOCK_ROWS)]
    return np.concatenate([_on_block(*part) for part in parts])


def _on_block(predictive: Predictive, y: Array) -> Array:
    predictive = predictive.replace(tail_error=5e-6)  # The tails enter squared, or beside 1.
    quantiles = predictive.quantile(_LEVELS)
    if not np.isfinite(quantiles).all():
        raise ValueError(
            "The CRPS is infinite: the model gives weight to values that the target transform "
            "cannot undo. Use another score, or a transform without a limit, such as the log."
        )
    step = np.ceil(y) if predictive.discrete else y
    inside = np.clip(step, quantiles[:, 0], quantiles[:, -1])
    beyond = np.abs(y - inside)
    if (share := (step - y) * (step == inside)).any():
        # Between a fractional y and the next count, the integrand is the other one.
        beyond -= 2 * share * predictive.cdf_at(predictive.just_below(y)[:, None])[:, 0]
    panels = _panels(predictive, np.sort(np.column_stack([quantiles, inside])), step)
    rows, scores = np.arange(len(y)), np.empty(len(y))
    while True:
        _, _, areas, roughness = panels
        scores[rows] = beyond[rows] + areas.sum(axis=1)
        going = roughness.max(axis=1) > _ROUGHNESS * scores[rows]
        if not going.any():
            return scores
        rows, panels = rows[going], panels[:, going]
        worst = (np.arange(len(rows)), roughness[going].argmax(axis=1))
        start, end = panels[:2, *worst]
        cuts = start[:, None] + _offsets(end - start, predictive.discrete)
        panels[2:, *worst] = 0.0
        panels = np.dstack([panels, _panels(predictive.take(rows), cuts, step[rows])])


def _offsets(width: Array, discrete: bool) -> Array:
    """The nodes of each panel from its start, along a new last axis. A few counts are all nodes."""
    width = width[..., None]
    if not discrete:
        return width * _LOBATTO
    return np.where(width < len(_STEPS), np.minimum(_STEPS, width), np.round(width * _LOBATTO))


def _panels(predictive: Predictive, edges: Array, step: Array) -> Array:
    """The start, end, integral and roughness of the panels between edges: (4, n_rows, n_panels)."""
    start, end, width = edges[:, :-1], edges[:, 1:], np.diff(edges)
    offsets = _offsets(width, predictive.discrete)
    points = np.minimum(start[..., None] + offsets, end[..., None])
    points[..., -1] = end
    flat = points.reshape(len(edges), -1)
    is_fresh = (np.diff(flat, prepend=-np.inf) != 0).any(axis=0)
    cdf = predictive.cdf_at(flat[:, is_fresh])[:, is_fresh.cumsum() - 1].reshape(points.shape)
    values = (cdf - (start >= step[:, None])[..., None]) ** 2
    nodes, means = _LOBATTO, 1 / (_STEPS + 1)
    if predictive.discrete:
        is_short, n = width < len(_STEPS), np.maximum(width, len(_STEPS))
        nodes, means = _offsets(n, True) / n[..., None], _power_means(1 / n)
    terms = (np.linalg.inv(nodes[..., None] ** _STEPS) @ values[..., None])[..., 0]
    areas = width * np.vecdot(terms, means)
    # The two highest coefficients of the quintic in Legendre polynomials.
    highest = np.abs(terms[..., 4] + 2.5 * terms[..., 5]) / 70 + np.abs(terms[..., 5]) / 252
    is_divisible = width > 1e-12 * np.abs(end)
    if predictive.discrete:
        areas = np.where(is_short, np.vecdot(values, width[..., None] > _STEPS), areas)
        is_divisible &= ~is_short
    return np.array([start, end, areas, width * highest * is_divisible])


def _power_means(h: Array) -> Array:
    """The mean of each power of 0, h, 2h, ..., 1 - h, by the Euler-Maclaurin formula."""
    means = [1 + 0 * h, 1 / 2 - h / 2, 1 / 3 - h / 2 + h**2 / 6, 1 / 4 - h / 2 + h**2 / 4]
    means += [1 / 5 - h / 2 + h**2 / 3 - h**4 / 30, 1 / 6 - h / 2 + 5 * h**2 / 12 - h**4 / 12]
    return np.stack(means, axis=-1)
