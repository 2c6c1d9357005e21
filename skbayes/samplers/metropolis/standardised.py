"""Coordinates in which a posterior with learnt scales is nearly standard normal."""

import numpy as np
from scipy import special

from skbayes.samplers.laplace.approximation import Laplace
from skbayes.samplers.laplace.blocks import Blocks
from skbayes.support.types import Array

_KNOTS = np.linspace(-4.5, 4.5, 73)


class Standardised:
    """Maps points that are nearly standard normal to the coefficients and the hyperparameters.

    A log scale is the quantile of its approximate posterior, with all its modes and its long left
    tail. Its coefficients are then normal under their pseudo-data, and the others given those.
    """

    def __init__(self, laplace: Laplace) -> None:
        point, quadratic = laplace.point, laplace.quadratic
        self.spec = spec = quadratic.model.spec
        blocks, none = Blocks(point, quadratic), np.zeros(0, int)
        self.mean, self.t, self.t_root = blocks.mean, point.t, laplace.t_root
        self.free, self.blocks = np.flatnonzero(~spec.is_learnt), blocks.in_sequence(none)
        self.root, self.regression = blocks.free(self.free, none)
        self.following, self.quantiles = laplace.following[self.free], []
        for k, (term, t) in enumerate(zip(spec.learnt, point.t[spec.hyper.learnt])):
            grid, weights = blocks.marginal(k).scan(t, term.prior)
            weights = weights**0.9
            cdf = (np.cumsum(weights) - weights / 2) / weights.sum()
            found = np.interp(special.ndtr(_KNOTS), cdf, grid) + 1e-3 * _KNOTS
            self.quantiles.append(found)

    def __call__(self, units: Array) -> tuple[Array, Array]:
        """Return the points, and their log Jacobian plus the log prior of the learnt coefficients."""
        spec, hyper, width = self.spec, self.spec.hyper, len(self.mean)
        t = self.t[:, None] + self.t_root @ units[width:]
        noise = hyper.noise or 0
        precision = np.exp(hyper.noise_power * (self.t[noise] - t[noise]))
        points, shifts, total = (
            np.empty(units.shape),
            np.zeros((0, units.shape[1])),
            np.zeros(t.shape[1]),
        )
        for k, (term, block, knots) in enumerate(zip(spec.learnt, self.blocks, self.quantiles)):
            z, own = units[width + hyper.learnt.start + k], term.positions
            cell = np.searchsorted(_KNOTS[1:-1], z)
            slope = (np.diff(knots) / np.diff(_KNOTS))[cell]
            log_scale = t[hyper.learnt.start + k] = knots[cell] + slope * (z - _KNOTS[cell])
            variances = block.variances(log_scale, precision)
            amounts = (block.scores[:, None] + block.coupling.T @ shifts) * precision * variances
            amounts += np.sqrt(variances) * units[own]
            total += np.log(slope) + 0.5 * np.log(variances).sum(axis=0) - len(own) * log_scale
            total -= 0.5 * np.einsum("js,js->s", amounts, amounts) * np.exp(-2 * log_scale)
            points[own] = (block.directions * term.units).T @ amounts
            shifts = np.vstack([shifts, points[own] - self.mean[own, None]])
        points[self.free] = self.mean[self.free, None] + self.root @ units[self.free]
        points[self.free] += self.regression @ shifts
        points[self.free] += self.following @ (t - self.t[:, None])[: hyper.n_constants]
        points[width:] = t
        return points, total
