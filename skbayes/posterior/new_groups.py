"""Integrate over the unknown effect of a new group, with a few quadrature points for each draw."""

import functools
from collections.abc import Callable

import numpy as np
from scipy import special

from skbayes.model.families import Family, Parameters
from skbayes.model.links import Link
from skbayes.support.seeds import fixed_generator
from skbayes.support.types import Array, Numeric

N_NODES = 4
_NODE_WIDTH = 1.5
_SHARP = 6.0  # The effect's sd over the width of a likelihood that needs nodes of its own.
_FAR = 3.0  # In the effect's sds, the distance of such a likelihood from the prior's centre.

Variances = dict[str, Array]
"""What new groups add to the variance of eta, and of other parameters' linear predictors."""


def links_of(family: Family) -> dict[str, Link]:
    """The link that belongs to each name in `Variances`."""
    return {"eta": family.link, **{parameter.name: parameter.link for parameter in family.others}}


def shifted(family: Family, p: Parameters, shifts: dict[str, Array]) -> Parameters:
    """Add to some linear predictors. Where `shifts` has several for each draw, the draws repeat."""
    n_repeats = max((v.shape[-1] for v in shifts.values()), default=0) // p.eta.shape[-1]
    p = p.map(lambda values: np.tile(values, n_repeats)) if n_repeats > 1 else p
    moved, links = {}, links_of(family)
    for name, shift in shifts.items():
        link, values = links[name], getattr(p, name)
        moved[name] = (
            values + shift if name == "eta" else link.inverse(link.forward(values) + shift)
        )
    return p.replace(**moved)


def steadied(family: Family, p: Parameters, variances: Variances) -> Variances:
    """Move the variances to their posterior medians, as far as each link is like the log.

    The mean of an exponential of the variance is ruled by the few wildest draws.
    """
    found = dict(variances)
    for name, variance in variances.items():
        link, values = links_of(family)[name], getattr(p, name)
        eta = values if name == "eta" else link.forward(values)
        if np.any(share := link.log_likeness(eta.mean(axis=-1, keepdims=True))):
            median = np.median(variance, axis=-1, keepdims=True)
            found[name] = median if np.all(share == 1) else variance ** (1 - share) * median**share
    return found


def spread_over_nodes(
    family: Family, p: Parameters, variances: Variances
) -> tuple[Parameters, Array]:
    """The components and weights of the mixture when linear predictors have these variances."""
    n_draws = p.eta.shape[-1]
    sds = [np.tile(np.sqrt(v) + np.zeros(n_draws), N_NODES) for v in variances.values()]
    nodes, weights = _normal_nodes(len(p.eta) if p.eta.ndim == 3 else len(sds), n_draws)
    shifts = [sds[0] * nodes] if p.eta.ndim == 3 else map(np.multiply, sds, nodes)
    return shifted(family, p, dict(zip(variances, shifts))), weights


def sharp_log_density(
    family: Family,
    y: Array,
    p: Parameters,
    variances: Variances,
    log_likelihood: Callable[[slice, Parameters], Array],
    blur: Numeric = 0.0,
) -> Array:
    """The log density where the nodes of `spread_over_nodes` would miss the likelihood, else NaN.

    That happens where the noise is small beside the effect's sd, or y lies far out. As many nodes
    again then follow the effect given y, and each node is weighted by both sets' joint density.
    A row's `log_likelihood`, if it is not the density of y, is wider in eta by the variance `blur`.
    """
    results, variances, n_draws = np.full(len(y), np.nan), dict(variances), p.eta.shape[1]
    if (variance := variances.pop("eta", None)) is None:
        return results
    sd, scores = np.sqrt(variance), special.ndtri((np.arange(n_draws) + 0.5) / n_draws)
    rng = fixed_generator()  # Any other parameter gets one node in each draw.
    p = shifted(family, p, {k: np.sqrt(v) * rng.permutation(scores) for k, v in variances.items()})
    best = family.best_eta(y[:, None], p.trials) + np.zeros(n_draws)
    information = family.mean_derivatives(y[:, None], p.replace(eta=best))[1]
    information = information / (1 + information * blur)
    precision = 1 + variance * information
    centre = sd * information * (best - p.eta) / precision
    is_sharp = (np.log(precision).mean(axis=1) > 2 * np.log(_SHARP)) | (
        np.abs(centre.mean(axis=1)) > _FAR
    )
    nodes = _normal_nodes(1, n_draws)[0][0, 0]
    for row in np.flatnonzero(is_sharp):  # One row's nodes fill the cache.
        middle, root = (np.tile(v, 2 * N_NODES) for v in (centre[row], np.sqrt(precision[row])))
        u = np.r_[nodes, middle[: len(nodes)] + nodes / root[: len(nodes)]]
        wide, narrow = (-0.5 * (v / _NODE_WIDTH) ** 2 for v in (u, (u - middle) * root))
        log_weights = -0.5 * u**2 - np.logaddexp(wide, narrow + np.log(root))
        own = slice(row, row + 1)
        moved = shifted(family, p.take(own), {"eta": np.tile(sd[row], 2 * N_NODES) * u})
        terms = log_likelihood(own, moved)
        results[row] = special.logsumexp(terms + log_weights) + np.log(_NODE_WIDTH / len(nodes))
    return results


@functools.lru_cache(maxsize=8)
def _normal_nodes(n_dimensions: int, n_draws: int) -> tuple[Array, Array]:
    """A quadrature rule for a standard normal, with `N_NODES` of its points for each draw.

    All the points together form one fine grid, and each draw's points are spread across it. In one
    or two dimensions the grid is widened, and weighted back, so that it reaches far into the tails.
    """
    rng = fixed_generator()
    strata = np.array(
        [
            rng.permuted(np.tile(np.arange(N_NODES), (n_draws, 1)), axis=1).T
            for _ in range(n_dimensions)
        ]
    )
    within = np.array([rng.permutation(n_draws) for _ in range(n_dimensions)])[:, None, :]
    nodes = special.ndtri((strata + (within + 0.5) / n_draws) / N_NODES).reshape(
        n_dimensions, 1, -1
    )
    if n_dimensions > 2:
        return nodes, np.full(nodes.shape[2], 1 / nodes.shape[2])
    return _NODE_WIDTH * nodes, special.softmax(
        (1 - _NODE_WIDTH**2) * (nodes**2).sum(axis=(0, 1)) / 2
    )
