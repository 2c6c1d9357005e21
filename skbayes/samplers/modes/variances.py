"""The modes of the variances of a Gaussian model, with all else integrated out."""

import numpy as np

from skbayes.samplers.gaussian.marginal import Marginal
from skbayes.samplers.laplace.optimize import find_mode
from skbayes.support.types import Array

_SHIFTS = np.arange(-12.0, 12.1, 0.75)  # Of a group's log sd, from the first mode's ratio to sigma.
_SPACING, _MAX_CLIMBS = 0.01, 12


def find_all(marginal: Marginal) -> list[tuple[Array, Array, float]]:
    """Return each mode, a root of its covariance and its rough log mass, the heaviest first.

    From the first mode, and from any that is heavier, each sd and all of them together are moved
    over their whole range, with sigma refitted. Each peak along such a line is then climbed.
    """
    modes: list[tuple[Array, Array, float]] = []
    todo, n_sds = [marginal.start], len(marginal.hyper.densities)

    def is_known(t: Array, margin: float) -> bool:
        return any(
            (np.abs(t - mode) < np.maximum(np.sqrt((root**2).sum(axis=1)), margin))[:n_sds].all()
            for mode, root, _ in modes
        )

    for _ in range(_MAX_CLIMBS):
        while todo and is_known(todo[0], 0.4):
            todo.pop(0)
        if not todo:
            break
        t, root = find_mode(marginal.log_density, todo.pop(0), 40)
        log_mass = float(marginal.log_density(t[:, None])[0] + np.linalg.slogdet(root)[1])
        if modes and (is_known(t, 0.1) or not np.isfinite(log_mass)):
            continue
        if all(log_mass > other for *_, other in modes):
            todo += _peaks(marginal, t)
        modes.append((t, root, log_mass))
    return sorted(modes, key=lambda mode: -mode[2])


def _peaks(marginal: Marginal, t: Array) -> list[Array]:
    n_sds = len(marginal.hyper.densities)
    scales = 1.0 * (np.arange(len(t)) < n_sds)[:, None]
    directions = np.eye(len(t))[:, 1:n_sds]
    if n_sds > 2:
        directions = np.column_stack([directions, directions.sum(axis=1)])
    lines = (t[:, None, None] + directions[..., None] * _SHIFTS).reshape(len(t), -1)
    peaks = []
    # Where sigma is tiny the likelihood decides the coefficients, and where it is huge their priors.
    for offset in (-5.0, 8.0)[: 1 + marginal.spec.has_own_prior.any()]:
        points = lines + offset * scales
        for _ in range(1 if offset < 0 else 3):
            # In a common scale a, the log likelihood is -n log(a) - squares / (2 a**2).
            pair = np.hstack([points - _SPACING * scales, points + _SPACING * scales])
            below, above = marginal.log_likelihood(pair).reshape(2, -1)
            ratio = 1 + (above - below) / (2 * _SPACING * marginal.total)
            points += scales * np.log(np.nan_to_num(ratio, nan=1.0).clip(1e-4, 1e30)) / 2
        values = np.nan_to_num(marginal.log_density(points), nan=-np.inf).reshape(-1, len(_SHIFTS))
        padded = np.pad(values, ((0, 0), (1, 1)), constant_values=-np.inf)
        is_peak = ((values > padded[:, :-2]) & (values > padded[:, 2:])).ravel()
        peaks += [(values.flat[k], points[:, k]) for k in np.flatnonzero(is_peak)]
    return [point for _, point in sorted(peaks, key=lambda peak: -peak[0])]
