"""Sigma, aux, group sds and correlations as one unconstrained vector."""

from typing import Any

import numpy as np

from skbayes.model.densities import (
    fill_covariance_factor,
    partial_correlation_log_density,
    positive_log_density,
)
from skbayes.model.description import ModelPrior
from skbayes.support.slices import spans
from skbayes.support.types import Array


class Hyperparameters:
    """The logs of the positive parameters, then the inverse tanh of the partial correlations.

    The methods take a vector, or an array of shape (size, n_points).

    Attributes
    ----------
    sigma, aux : int or None
        Their positions.
    sds, angles : list of slice
        The positions of each `GroupPrior`'s sds and correlations.
    shrinkage : slice
        The positions of the horseshoe's global and slab scales.
    """

    def __init__(self, prior: ModelPrior) -> None:
        self.prior = prior
        self.constants = np.array([p.constants() for _, p in prior.positives]).reshape(-1, 8)
        self.shapes = np.array([shape for group in prior.groups for *_, shape in group.pairs])
        self.size = len(self.constants) + len(self.shapes)
        self.sigma = None if prior.sigma is None else 0
        self.aux = None if prior.aux is None else int(prior.sigma is not None)
        self.n_noise = (prior.sigma is not None) + (prior.aux is not None)
        self.sds = spans([len(group.sd) for group in prior.groups], self.n_noise)
        self.shrinkage = slice(len(self.constants) - 2 * bool(prior.shrinkage), len(self.constants))
        self.angles = spans([len(group.pairs) for group in prior.groups], len(self.constants))

    def log_prior(self, t: Array) -> Any:
        """The log prior density of `t`, up to a constant."""
        n = len(self.constants)
        value = positive_log_density(t[:n].T, self.constants.T)[0].sum(axis=-1)
        if len(self.shapes):
            value = value + partial_correlation_log_density(t[n:].T, self.shapes)[0].sum(axis=-1)
        return value

    def noise(self, t: Array) -> dict[str, Any]:
        """Return `sigma` and `aux`, where the model has them."""
        found = {} if self.sigma is None else {"sigma": np.exp(t[self.sigma])}
        if self.prior.aux is not None:
            found["aux"] = self.prior.aux.shift + np.exp(t[self.aux])
        return found

    def factors(self, t: Array) -> list[Array]:
        """Return the Cholesky factor of each group covariance, with the points' axis last."""
        factors = []
        for group, sds, span in zip(self.prior.groups, self.sds, self.angles):
            shape = (len(group.sd), len(group.sd), *t.shape[1:])
            angles, factor = np.zeros(shape), np.zeros(shape)
            for (row, column, _), angle in zip(group.pairs, t[span]):
                angles[row, column] = angle
            fill_covariance_factor(np.exp(t[sds]), angles, factor)
            factors.append(factor)
        return factors

    def unpack(self, t: Array) -> dict[str, Any]:
        """Return the matching arguments of `Draws`."""
        shrinkage = np.exp(t[self.shrinkage]) if self.prior.shrinkage else None
        return {**self.noise(t), "factors": self.factors(t), "shrinkage": shrinkage}
