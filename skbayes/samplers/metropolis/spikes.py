"""Proposals for coefficients that sit in the peak of a heavy-tailed prior.

Where such a prior is narrower than the likelihood, the posterior is a spike with a shoulder that
may be thousands of times wider. No multivariate t fits that, so each of these coefficients is drawn
from a mixture of its prior and its likelihood, and the other parameters follow by regression.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import stats

from skbayes.samplers.metropolis.proposal import Component
from skbayes.samplers.modes.starts import without_own_prior
from skbayes.samplers.modes.survey import Mode
from skbayes.support.types import Array


@dataclass
class SpikedComponent:
    """A `Component` for the `rest` of the parameters, given those at `spikes`.

    `peaks` and `shoulders` are SciPy distributions with a row for each spike, and `shares` are the
    shoulders' weights.
    """

    rest: Component
    spikes: Array
    peaks: Any
    shoulders: Any
    shares: Array
    regression: Array

    def __len__(self) -> int:
        return len(self.spikes)

    def draw(self, rng: np.random.Generator, size: int) -> tuple[Array, Array]:
        """As for `Component`."""
        shape, points = (len(self.shares), size), np.empty((len(self), size))
        wide, narrow = (each.rvs(shape, rng) for each in (self.shoulders, self.peaks))
        points[self.spikes] = np.where(rng.random(shape) < self.shares, wide, narrow)
        rest, log_density = self.rest.draw(rng, size)
        shift, own = self._given_spikes(points)
        points[~self.spikes] = rest + shift
        return points, log_density + own

    def log_density(self, points: Array) -> Array:
        """As for `Component`."""
        shift, own = self._given_spikes(points)
        return self.rest.log_density(points[~self.spikes] - shift) + own

    def refit(self, points: Array, log_weights: Array, log_proposal: Array) -> "SpikedComponent":
        """Refit the rest."""
        shift, own = self._given_spikes(points)
        rest = self.rest.refit(points[~self.spikes] - shift, log_weights, log_proposal - own)
        return replace(self, rest=rest)

    def _given_spikes(self, points: Array) -> tuple[Array, Array]:
        """How far the spikes move the rest, and their own part of the log density."""
        values = points[self.spikes]
        terms = np.logaddexp(
            np.log(self.shares) + self.shoulders.logpdf(values),
            np.log1p(-self.shares) + self.peaks.logpdf(values),
        )
        shift = self.regression @ (values - self.peaks.args[1])
        return shift, (terms + np.log(np.pi) / 2).sum(axis=0)


def component_at(mode: Mode, constants: Array) -> Component | SpikedComponent:
    """The first proposal for a mode. `constants` are those of the coefficients' priors."""
    centre, root = mode.joint()
    if not constants[4].any():
        return Component.at(centre, root)
    theta, (loc, inverse_scale, _, _, tail, df) = mode.point.theta, constants
    best, information = without_own_prior(theta, mode.sds[: len(theta)] ** 2, constants)
    is_spike = (tail > 0) & (4 * information < inverse_scale**2)
    is_spike &= np.abs(theta - loc) * inverse_scale < 2
    spikes = np.append(is_spike, np.zeros(len(mode.point.t), bool))
    if not spikes.any() or spikes.all():
        return Component.at(centre, root)
    df, loc, scale, best, error = (
        values[is_spike, None] for values in (df, loc, 1 / inverse_scale, best, information**-0.5)
    )
    peaks = stats.t(df, loc, scale)
    beyond = loc + np.maximum(np.abs(best - loc), error)
    odds = np.exp(peaks.logpdf(beyond) - stats.norm.logpdf(loc, best, error))
    # In a triangular root that has the spikes first, the last block is that of the rest given them.
    lower, n = np.linalg.qr(np.vstack([root[spikes], root[~spikes]]).T, mode="r").T, len(loc)
    regression = np.linalg.solve(lower[:n, :n].T, lower[n:, :n].T).T
    rest = Component.at(centre[~spikes] + regression @ (loc[:, 0] - centre[spikes]), lower[n:, n:])
    shoulders = stats.t(4, 0.8 * best + 0.2 * loc, 1.2 * error)
    return SpikedComponent(
        rest, spikes, peaks, shoulders, odds.clip(0.1 / (n + 1), 0.3), regression
    )
