"""Integrate over the unknown effect of a new group, with a few quadrature points for each draw."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special

from skbayes.model.family import Family, Parameters
from skbayes.support.seeds import generator
from skbayes.support.types import Array, Numeric

N_NODES = 4
_NODE_WIDTH = 1.5
_SHARP = 6.0  # The effect's sd over the width of a likelihood that needs nodes of its own.
_FAR = 3.0  # In the effect's sds, the distance of such a likelihood from the prior's centre.


def spread_over_nodes(p: Parameters, variance: Array) -> tuple[Parameters, Array]:
    """The components and weights of the mixture when eta has this further variance."""
    nodes, weights = _normal_nodes(len(variance) if variance.ndim == 3 else 1, variance.shape[-1])
    return _moved(p, np.tile(np.sqrt(variance), N_NODES) * nodes), weights


def sharp_log_density(
    family: Family,
    y: Array,
    p: Parameters,
    variance: Array,
    blur: Numeric = 0.0,
    log_likelihood: Callable[[slice, Parameters], Array] | None = None,
) -> Array:
    """The log density where the nodes of `spread_over_nodes` would miss the likelihood, else NaN.

    That happens where the noise is small beside the effect's sd, or y lies far out. As many nodes
    again then follow the effect given y, and each node is weighted by both sets' joint density.
    A row's `log_likelihood`, if it is not the density of y, is wider in eta by the variance `blur`.
    """
    results, sd = np.full(len(y), np.nan), np.sqrt(variance)
    best = family.best_eta(y[:, None], p.trials) + np.zeros(sd.shape[1])
    information = family.derivatives(y[:, None], p._replace(eta=best))[1]
    information = information / (1 + information * blur)
    precision = 1 + variance * information
    centre = sd * information * (best - p.eta) / precision
    is_sharp = (np.log(precision).mean(axis=1) > 2 * np.log(_SHARP)) | (
        np.abs(centre.mean(axis=1)) > _FAR
    )
    nodes = _normal_nodes(1, sd.shape[1])[0][0]
    for row in np.flatnonzero(is_sharp):  # One row's nodes fill the cache.
        middle, root = (np.tile(v, 2 * N_NODES) for v in (centre[row], np.sqrt(precision[row])))
        u = np.r_[nodes, middle[: len(nodes)] + nodes / root[: len(nodes)]]
        wide, narrow = (-0.5 * (v / _NODE_WIDTH) ** 2 for v in (u, (u - middle) * root))
        log_weights = -0.5 * u**2 - np.logaddexp(wide, narrow + np.log(root))
        own = slice(row, row + 1)
        moved = _moved(p.take(own), np.tile(sd[row], 2 * N_NODES) * u)
        terms = (
            log_likelihood(own, moved)
            if log_likelihood
            else family.log_density(y[own, None], moved)
        )
        results[row] = special.logsumexp(terms + log_weights) + np.log(_NODE_WIDTH / len(nodes))
    return results


def _moved(p: Parameters, shifts: Array) -> Parameters:
    """Repeat the draws once for each of their nodes, and shift eta."""
    n_draws = p.eta.shape[-1]

    def repeated(values: Any) -> Any:
        is_drawn = np.shape(values)[-1:] == (n_draws,)
        return np.tile(values, shifts.shape[-1] // n_draws) if is_drawn else values

    return Parameters(repeated(p.eta) + shifts, repeated(p.sigma), repeated(p.aux), p.trials)


@functools.lru_cache(maxsize=8)
def _normal_nodes(n_outputs: int, n_draws: int) -> tuple[Array, Array]:
    """A quadrature rule for a standard normal, with `N_NODES` of its points for each draw.

    All the points together form one fine grid, and each draw's points are spread across it. In one
    dimension the grid is widened, and weighted back, so that it reaches far into the tails.
    """
    rng = generator(0)
    strata = np.array(
        [
            rng.permuted(np.tile(np.arange(N_NODES), (n_draws, 1)), axis=1).T
            for _ in range(n_outputs)
        ]
    )
    within = np.array([rng.permutation(n_draws) for _ in range(n_outputs)])[:, None, :]
    nodes = special.ndtri((strata + (within + 0.5) / n_draws) / N_NODES).reshape(n_outputs, 1, -1)
    if n_outputs > 1:
        return nodes, np.full(nodes.shape[2], 1 / nodes.shape[2])
    return _NODE_WIDTH * nodes[0], special.softmax((1 - _NODE_WIDTH**2) * nodes[0, 0] ** 2 / 2)
