"""The constants, the sds and correlations of groups, and the scales of priors, as one vector."""

from typing import Any

import numpy as np

from skbayes.model.densities import (
    PositivePrior,
    fill_covariance_root,
    partial_correlation_log_density,
    positive_log_density,
)
from skbayes.model.families import Parameter
from skbayes.model.terms import Constant, GroupEffects
from skbayes.support.slices import spans
from skbayes.support.types import Array


class Hyperparameters:
    """The logs of the positive parameters, then the inverse tanh of the partial correlations.

    The methods take such a vector `t`, or an array of shape (size, n_points).

    Attributes
    ----------
    densities : ndarray of shape (n_positive, 8)
        The priors of the positive parameters, for `positive_log_density`.
    n_constants : int
        How many of the family's parameters are constant. They come first.
    scale : int or None
        The position of the one that is the size of the noise.
    noise, noise_power : int or None, float
        The position of one that the variance of y goes with, and to what power.
    sds, angles : list of slice
        The positions of each group term's sds and correlations.
    learnt : slice
        The positions of the scales of ridges and smooths.
    shrinkage : slice
        The positions of the horseshoe's global and slab scales.
    """

    def __init__(
        self,
        positives: dict[str, PositivePrior],
        constants: list[Constant],
        groups: list[GroupEffects],
        n_learnt: int,
        others: tuple[Parameter, ...],
    ) -> None:
        self._constants, self._groups, self.n_constants = constants, groups, len(constants)
        self.densities = np.array([p.constants() for p in positives.values()]).reshape(-1, 8)
        self.shapes = np.array([shape for group in groups for *_, shape in group.pairs])
        self.size = len(self.densities) + len(self.shapes)
        names = [own.name for own in constants]
        fixed = {names.index(p.name): p for p in others if p.name in names and p.information_power}
        self.scale = next((k for k, parameter in fixed.items() if parameter.is_scale), None)
        self.noise = next(iter(fixed), None)
        self.noise_power = 0.0 if self.noise is None else -fixed[self.noise].information_power
        self.sds = spans([len(group.sd) for group in groups], self.n_constants)
        start = self.sds[-1].stop if groups else len(constants)
        self.learnt = slice(start, start + n_learnt)
        self.shrinkage = slice(self.learnt.stop, len(positives))
        self.angles = spans([len(group.pairs) for group in groups], len(positives))

    def log_prior(self, t: Array) -> Any:
        """The log prior density of `t`, up to a constant."""
        n = len(self.densities)
        value = positive_log_density(t[:n].T, self.densities.T)[0].sum(axis=-1)
        if len(self.shapes):
            value = value + partial_correlation_log_density(t[n:].T, self.shapes)[0].sum(axis=-1)
        return value

    def constants(self, t: Array) -> dict[str, Any]:
        """Return the family's constant parameters by name."""
        return {own.name: own.prior.shift + np.exp(log) for own, log in zip(self._constants, t)}

    def roots(self, t: Array) -> list[Array]:
        """Return the Cholesky factor of each group covariance, with the points' axis last."""
        roots = []
        for group, sds, span in zip(self._groups, self.sds, self.angles):
            shape = (len(group.sd), len(group.sd), *t.shape[1:])
            angles, root = np.zeros(shape), np.zeros(shape)
            for (row, column, _), angle in zip(group.pairs, t[span]):
                angles[row, column] = angle
            fill_covariance_root(np.exp(t[sds]), angles, root)
            roots.append(root)
        return roots
