"""A row's likelihood with its group's effect integrated out, given the group's other rows.

Leaving a row out moves its own group's effect the most, which is what spoils importance sampling.
With that effect integrated out, only the other parameters are reweighted (Vehtari et al. 2016).
"""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.polynomial import hermite_e
from scipy import special

from skbayes.estimators.weights import Weights
from skbayes.model.families import Family, Parameters
from skbayes.model.families.censoring import censored
from skbayes.posterior.predictive import Predictive
from skbayes.posterior.rounding import Intervals
from skbayes.support.types import Array

_NODES_BY_SIZE = {1: 25, 2: 9}
_MAX_WORK = 3000  # Rows times nodes, beyond which a refit is quicker.


def integrated_log_likelihood(
    predictive: Predictive, y: Array, weighed: Weights, row: int, intervals: Intervals | None
) -> tuple[Array, Array] | None:
    """Return, for each draw, the row's log score and the log of what leaving it out removes.

    `y` is on the model's scale. The score is its density, or the probability of its interval.
    Returns None where quadrature does not suit the model.
    """
    spec, draws, family = predictive.posterior.spec, predictive.posterior.draws, predictive.family
    in_mean = [k for k, group in enumerate(spec.groups) if not group.predictor]
    if not in_mean or family.takes_labels or family.heavy_tailed:
        return None
    if (sides := predictive.sides()) is not None:
        family, intervals = censored(family), None if sides[row] else intervals
    codes = {k: predictive.rows.groups[spec.groups[k].grouping].codes for k in in_mean}
    levels = {k: np.flatnonzero(own == own[row]) for k, own in codes.items()}
    k = min(levels, key=lambda k: len(levels[k]))
    members, group, size = levels[k], spec.groups[k], len(spec.groups[k].sd)
    n_nodes = 1 if family.is_normal else _NODES_BY_SIZE.get(size, _MAX_WORK)
    if len(members) * n_nodes**size > _MAX_WORK or len(members) > _MAX_WORK / 6:
        return None

    chunk = predictive.evaluator.chunk(members)
    p, slopes = chunk.parameters(np.arange(len(members))), chunk.slopes[k]
    p = p.replace(eta=p.eta - slopes @ draws[group.key][chunk.codes[k][0]])
    p = p if sides is None else p.replace(censored=sides[members, None])
    loadings = np.tensordot(slopes, draws[group.root_key], 1)
    own, weights, removed = members == row, weighed.total, weighed.left_out[row]

    def level(change: float) -> _Level:
        return _Level(family, y[members, None], weights[members] + own * change, p, loadings)

    with np.errstate(all="ignore"):
        without, with_one = (level(v - removed).log_evidence(n_nodes) for v in (0.0, 1.0))
        fitted = with_one if removed == 1 else level(0.0).log_evidence(n_nodes)
        if intervals is None:
            score = with_one - without
        elif family.is_normal:
            score = level(-removed).log_normal_interval(own, intervals.take(members[own]))
        else:
            interval = intervals.take(members[own])
            score = level(1 - removed).log_evidence_of_interval(own, interval, n_nodes) - without
        found = score, fitted - without
    return found if np.isfinite(found).all() else None


@dataclass
class _Level:
    """One group's rows, and how its standardised effect moves their linear predictors."""

    family: Family
    y: Array
    weights: Array
    p: Parameters
    loadings: Array

    def at(self, effect: Array) -> Parameters:
        return self.p.replace(eta=self.p.eta + np.einsum("njs,sj->ns", self.loadings, effect))

    def log_normal_interval(self, own: Array, interval: Intervals) -> Array:
        """The log probability of a Gaussian row's interval, whose effect is exactly normal."""
        effect, root = self._peak()
        p = self.at(effect).take(own)
        spread = np.einsum("sij,js->si", root, self.loadings[own][0])
        p = p.replace(sigma=np.sqrt(p.sigma**2 + np.vecdot(spread, spread)))
        return interval.log_probability(self.family, p)[0]

    def log_evidence_of_interval(self, own: Array, interval: Intervals, n_nodes: int) -> Array:
        """`log_evidence` with one density swapped for an interval; NaN if the nodes would miss it."""
        family, y = self.family, self.y[own]
        noise = family.variance(self.p.take(own).replace(eta=family.best_eta(y, 1.0)))
        if not np.median(interval.half**2 / noise) < 1:
            return np.full(self.loadings.shape[2], np.nan)

        def swap(p: Parameters) -> Array:
            p = p.take(own)
            return (interval.log_probability(family, p) - family.log_density(y, p))[0]

        return self.log_evidence(n_nodes, swap)

    def log_evidence(
        self, n_nodes: int, extra: Callable[[Parameters], Any] = lambda p: 0.0
    ) -> Array:
        """Adaptive Gauss-Hermite quadrature over the effect, for every draw at once."""
        family, y, weights = self.family, self.y, self.weights
        size, n_draws = self.loadings.shape[1:]
        if not weights.any():
            return np.zeros(n_draws)
        effect, root = self._peak()
        nodes, node_weights = hermite_e.hermegauss(n_nodes)
        log_weights = np.log(node_weights / node_weights.sum()) + nodes**2 / 2
        terms = []
        for choice in map(list, itertools.product(range(n_nodes), repeat=size)):
            point = effect + nodes[choice] @ root
            p = self.at(point)
            log_prior = log_weights[choice].sum() - np.vecdot(point, point) / 2
            terms.append(weights @ family.log_kernel(y, p) + extra(p) + log_prior)
        p = self.at(effect)
        rest = weights @ (family.log_density(y, p) - family.log_kernel(y, p))
        return (
            special.logsumexp(terms, axis=0) + rest + np.log(np.einsum("sii->si", root)).sum(axis=1)
        )

    def _peak(self) -> tuple[Array, Array]:
        """The effect's mode under each draw, and a root of its covariance there."""
        family, y, weights, loadings = self.family, self.y, self.weights, self.loadings
        size, n_draws = loadings.shape[1:]
        effect = np.zeros((n_draws, size))
        for _ in range(50):
            score, information = family.mean_derivatives(y, self.at(effect))
            gradient = np.einsum("n,ns,njs->sj", weights, score, loadings) - effect
            precision = np.eye(size) + np.einsum(
                "nis,njs->sij", loadings * (weights[:, None] * information)[:, None], loadings
            )
            step = np.linalg.solve(precision, gradient[..., None])[..., 0]
            if not family.is_linear:  # Newton's method can overshoot an exponential.
                longest = np.abs(np.einsum("njs,sj->ns", loadings, step)).max(axis=0)
                step /= np.maximum(longest, 1.0)[:, None]
            effect += step
            if not np.abs(np.vecdot(step, gradient)).max() > 1e-3:
                break
        return effect, np.linalg.inv(np.linalg.cholesky(precision))
