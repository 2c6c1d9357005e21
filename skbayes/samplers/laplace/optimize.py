"""Newton's method in a few dimensions, for densities that score many points in one call."""

from collections.abc import Callable

import numpy as np

from skbayes.support.types import Array

LogDensity = Callable[[Array], Array]
"""Maps points, of shape (n_dimensions, n_points), to their log densities."""

_SPACING = 4e-3
_LONGEST_STEP = 3.0
_STEP_SHARES = np.array([2.0, 1.0, 0.5, 0.2, 0.05, 0.005])


def find_mode(log_density: LogDensity, start: Array, n_steps: int) -> tuple[Array, Array]:
    """Climb from `start`, with derivatives by finite differences on a scale of about 1.

    Returns the point reached, and a matrix F such that ``F @ F.T`` is the inverse curvature there.
    """
    size, point = len(start), start
    rows, columns = np.triu_indices(size, 1)
    axes = _SPACING * np.eye(size)
    half = np.hstack([axes, axes[:, rows] + axes[:, columns]])
    offsets = np.hstack([np.zeros((size, 1)), half, -half])
    for _ in range(n_steps):
        values = log_density(point[:, None] + offsets)
        if not np.isfinite(values).all():
            return point, np.eye(size)
        ahead, behind = values[1:].reshape(2, -1)
        second = (2 * values[0] - ahead - behind) / _SPACING**2
        curvature = np.diag(second[:size])
        curvature[columns, rows] = (second[size:] - second[rows] - second[columns]) / 2
        sizes, directions = np.linalg.eigh(curvature)
        root = directions / np.sqrt(np.maximum(np.abs(sizes), 0.05))
        gradient = root.T @ (ahead - behind)[:size] / (2 * _SPACING)
        step = root @ gradient
        step *= _LONGEST_STEP / max(np.abs(step).max(), _LONGEST_STEP)
        if gradient @ gradient < 0.05:
            return point + step, root
        trials = point[:, None] + step[:, None] * _STEP_SHARES
        found = np.nan_to_num(log_density(trials), nan=-np.inf)
        if found.max() <= values[0]:
            break
        point = trials[:, found.argmax()]
    return point, root
