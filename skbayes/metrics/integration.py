"""A row's likelihood with its group's effect integrated out, given the group's other rows.

Leaving a row out moves its own group's effect the most, which is what spoils importance sampling.
With that effect integrated out, only the other parameters are reweighted (Vehtari et al. 2016).
"""

import itertools

import numpy as np
from numpy.polynomial import hermite_e
from scipy import special

from skbayes.estimators.weights import Weights
from skbayes.model.family import Family, Parameters
from skbayes.posterior.predictive import Predictive
from skbayes.support.types import Array

_NODES_BY_SIZE = {1: 25, 2: 9}
_MAX_WORK = 3000  # Rows times nodes, beyond which a refit is quicker.


def integrated_log_likelihood(
    predictive: Predictive, y: Array, weighed: Weights, row: int
) -> tuple[Array, Array] | None:
    """Return, for each draw, the row's log density and the log of what leaving it out removes.

    `y` is on the model's scale. Returns None where quadrature does not suit the model.
    """
    prior, draws, family = predictive.posterior.prior, predictive.posterior.draws, predictive.family
    if not prior.groups or predictive.is_multiclass or family.heavy_tailed:
        return None
    levels = [
        np.flatnonzero(values.codes == values.codes[row]) for values in predictive.rows.groups
    ]
    k = min(range(len(levels)), key=lambda k: len(levels[k]))
    members, size = levels[k], len(prior.groups[k].sd)
    n_nodes = 1 if family.name == "gaussian" else _NODES_BY_SIZE.get(size, _MAX_WORK)
    if len(members) * n_nodes**size > _MAX_WORK or len(members) > _MAX_WORK / 6:
        return None

    chunk = predictive.evaluator.chunk(members)
    p, slopes = chunk.parameters(np.arange(len(members))), chunk.slopes[k]
    p = p._replace(eta=p.eta - slopes @ draws.effects[k][chunk.rows.groups[k].codes[0]])
    loadings = np.tensordot(slopes, draws.factors[k], 1)
    own, weights, removed = members == row, weighed.total, weighed.left_out[row]

    def evidence(change: float) -> Array:
        return _log_evidence(
            family, y[members, None], weights[members] + own * change, p, loadings, n_nodes
        )

    with np.errstate(all="ignore"):
        without, with_one = evidence(-removed), evidence(1 - removed)
        found = with_one - without, (with_one if removed == 1 else evidence(0.0)) - without
    return found if np.isfinite(found).all() else None


def _log_evidence(
    family: Family, y: Array, weights: Array, p: Parameters, loadings: Array, n_nodes: int
) -> Array:
    """Adaptive Gauss-Hermite quadrature over a standardised effect, for every draw at once."""
    size, n_draws = loadings.shape[1:]
    if not weights.any():
        return np.zeros(n_draws)

    def at(effect: Array) -> Parameters:
        return p._replace(eta=p.eta + np.einsum("njs,sj->ns", loadings, effect))

    effect = np.zeros((n_draws, size))
    for _ in range(50):
        slope, bend = family.derivatives(y, at(effect))
        gradient = np.einsum("n,ns,njs->sj", weights, slope, loadings) - effect
        precision = np.eye(size) + np.einsum(
            "nis,njs->sij", loadings * (weights[:, None] * bend)[:, None], loadings
        )
        step = np.linalg.solve(precision, gradient[..., None])[..., 0]
        if not family.has_sigma:  # Newton's method can overshoot an exponential.
            longest = np.abs(np.einsum("njs,sj->ns", loadings, step)).max(axis=0)
            step /= np.maximum(longest, 1.0)[:, None]
        effect += step
        if not np.abs(np.vecdot(step, gradient)).max() > 1e-3:
            break
    root = np.linalg.inv(np.linalg.cholesky(precision))
    nodes, node_weights = hermite_e.hermegauss(n_nodes)
    log_weights = np.log(node_weights / node_weights.sum()) + nodes**2 / 2
    terms = []
    for choice in map(list, itertools.product(range(n_nodes), repeat=size)):
        point = effect + nodes[choice] @ root
        terms.append(
            weights @ family.log_kernel(y, at(point))
            - np.vecdot(point, point) / 2
            + log_weights[choice].sum()
        )
    rest = weights @ (family.log_density(y, at(effect)) - family.log_kernel(y, at(effect)))
    return special.logsumexp(terms, axis=0) + rest + np.log(np.einsum("sii->si", root)).sum(axis=1)
