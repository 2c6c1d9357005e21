"""A finite mixture of outcome distributions for each row: its CDF, density and quantiles."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.polynomial import hermite_e
from scipy import special

from skbayes.model.families.family import Family, Parameters, take_rows
from skbayes.model.special import LOG_SQRT_2PI
from skbayes.support.types import Array

TOLERANCE = 1e-6  # For the estimated error of a CDF, which overstates the real one.
_SCORE_TOLERANCE = 1e-8  # For the error that a last step leaves in the normal score, likewise.
_MAX_STEPS, _NEWTON_STEPS = 200, 6
_LARGEST_EXACT_COUNT = 1e11  # Beyond it, rounding spoils the probability of a single count.
_NODES, _WEIGHTS = hermite_e.hermegauss(5)


@dataclass
class Mixture:
    """Components along the last axis of `parameters`.

    `weights` is None if they are equal, else of shape (n_components,) or (n_rows, n_components).
    """

    family: Family
    parameters: Parameters
    weights: Array | None = None
    tail_error: float = 0.0  # An error in the CDF that is allowed however far out in a tail.

    def take(self, rows: Array) -> Self:
        """Select rows by position."""
        return replace(
            self, parameters=self.parameters.take(rows), weights=take_rows(self.weights, rows)
        )

    def average(self, values: Array) -> Array:
        """Average over the components."""
        return values.mean(axis=-1) if self.weights is None else np.vecdot(values, self.weights)

    def average_with_error(self, values: Array) -> tuple[Array, Array]:
        """Also estimate the error, which is zero unless this mixture stands in for another."""
        return self.average(values), np.zeros(len(values))

    def _cdf_with_error(self, y: Array) -> tuple[Array, Array]:
        return self._combine(self.family.cdf(y[:, None], self.parameters))

    def _combine(self, values: Array) -> tuple[Array, Array]:
        """The mixture's CDF and its error, from the components' CDFs."""
        mean, error = self.average_with_error(values)
        return mean.clip(values.min(axis=1), values.max(axis=1)), error

    def _allowed(self, probability: Array | float) -> Array:
        return TOLERANCE * np.clip(20 * probability * (1 - probability), 0, 1) + self.tail_error

    def cdf(self, y: Array) -> Array:
        """P(Y <= y) for one y a row, or NaN where the error may be too large."""
        found, error = self._cdf_with_error(y)
        return np.where(error <= self._allowed(found), found, np.nan)

    def log_density(self, y: Array) -> Array:
        """The log density, accurate however far out `y` lies."""
        return self.log_average(self.family.log_density(y[:, None], self.parameters))

    def log_average(self, terms: Array) -> Array:
        """The log of the average of the exponentials of `terms`, which it overwrites."""
        largest = np.nan_to_num(terms.max(axis=1), neginf=0.0)
        terms -= largest[:, None]
        return largest + np.log(self.average(np.exp(terms, out=terms)))

    def quantile(self, probability: float) -> Array:
        """The smallest y whose CDF reaches `probability`, or NaN as for `cdf`."""
        if not self.family.has_atom:
            return self._quantile(probability)
        found = np.zeros(len(self.parameters.eta))
        atom = self.cdf(found)
        if (above := atom < probability).any():
            found[above] = self.take(above)._quantile(probability)
        return np.where(np.isnan(atom), np.nan, found)

    def _quantile(self, probability: float) -> Array:
        start, scale = self._guess(special.ndtri(probability))
        is_large = self.parameters.eta.shape[1] > 8 * len(_NODES)
        if not self.family.discrete:
            # With normal noise the guess is as good as a sketch, whose atom could hold the quantile.
            if is_large and not (self.family.has_normal_noise or self.family.has_atom):
                start = self._sketch()._newton(probability, start, scale)[0]
            point, error = self._newton(probability, start, scale)
            return np.where(error <= self._allowed(probability), self._outcome(point), np.nan)
        start, stride = np.round(start), np.ceil(scale / 2)
        if is_large and stride.max() > 1:
            start = self._sketch()._search(probability, start, stride)
        return self._search(probability, start, stride)

    def _sketch(self) -> "Mixture":
        """A few components with the same mean and variance of eta, whose quantiles are close."""
        return Mixture(self.family, self._typical(_NODES), _WEIGHTS / _WEIGHTS.sum())

    def _typical(self, z: Array) -> Parameters:
        """Eta at these many sds from its mean, and the other parameters at their geometric means."""
        p, (n_rows, n_components) = self.parameters, self.parameters.eta.shape
        centre = self.average(p.eta)[:, None]
        sd = np.sqrt(np.abs(self.average((p.eta - centre) ** 2)))[:, None]
        others = {}
        for parameter, values in zip(self.family.others, self.family.other_values(p)):
            logs = self.average(np.log(values) + np.zeros(n_components))
            others[parameter.name] = (np.exp(logs) + np.zeros(n_rows))[:, None]
        return Parameters(centre + sd * z, p.trials, **others)

    def _guess(self, z: float) -> tuple[Array, Array]:
        """A rough quantile and the scale of its error: for a continuous y, on its support's link."""
        family, link, p = self.family, self.family.support, self._typical(np.array([0, -1, 1]))
        means = family.mean(p)
        middle, noise = link.match_moments(means[:, 0], family.spread(p)[:, 0] ** 2)
        between = (link.forward(means[:, 2]) - link.forward(means[:, 1])) / 2
        scale = np.nan_to_num(np.sqrt(noise + between**2), nan=1.0, posinf=1.0)
        start = np.nan_to_num(middle + z * scale, posinf=700.0, neginf=-700.0)
        if not family.discrete:
            return start, scale
        scale = np.minimum(scale * link.derivative(start), 1e300) + 1e-9
        return link.inverse(start).clip(0, 1e300), scale

    def _outcome(self, point: Array) -> Array:
        """From the scale on which `_guess` and `_newton` work to y."""
        return self.family.support.inverse(point)

    def _run_over_rise(self, point: Array, score: Array) -> Array:
        """The derivative of the point in the normal score of the CDF, given that `score`."""
        log_rate = np.log(self.family.support.derivative(point))
        log_density = self.log_density(self._outcome(point)) + log_rate
        return np.exp(-log_density - score**2 / 2 - LOG_SQRT_2PI)

    def _newton(self, probability: float, point: Array, scale: Array) -> tuple[Array, Array]:
        """Solve for the normal score of the CDF, which is nearly linear. Also return the CDF's error.

        Densities cost far less than CDFs, so each step takes its slope from its own midpoint, which
        cubes the error. A step that leaves the bracket gives way to bisection.
        """
        z, errors = special.ndtri(probability), np.zeros(len(point))
        low, high = np.full((2, len(point)), [[-np.inf], [np.inf]])
        reach, active, mixture = 2 * scale, np.arange(len(point)), self
        for _ in range(_MAX_STEPS):
            at = point[active]
            found, errors[active] = mixture._cdf_with_error(self._outcome(at))
            score = special.ndtri(found)
            below, gap = score < z, z - score
            low[active[below]], high[active[~below]] = at[below], at[~below]
            first = gap * mixture._run_over_rise(at, score)
            step = gap * mixture._run_over_rise(at + first / 2, score + gap / 2)
            change = np.abs(step / first - 1)
            step = np.where(change < 0.5, step, first)
            settled = np.maximum(change, np.abs(gap)) ** 2 * np.abs(gap) < _SCORE_TOLERANCE
            # Between two modes the CDF is flat, so that even a tiny gap can ask for a wild step.
            settled &= change < 0.01
            # Where a tail is below its own error, so is the density, and the step means nothing.
            is_sound = np.isfinite(step) & (errors[active] <= np.minimum(found, 1 - found))
            step = np.where(is_sound, step, np.where(below, np.inf, -np.inf))
            moved = at + step.clip(-reach[active], reach[active])
            inside = (low[active] <= moved) & (moved <= high[active])
            point[active] = np.where(inside, moved, (low[active] + high[active]) / 2)
            reach[active] *= 2
            going = ~(inside & settled & is_sound) & (point[active] != at)
            if not going.any():
                break
            active, mixture = active[going], mixture.take(going)
        return point, errors

    def _search(self, probability: float, probe: Array, stride: Array) -> Array:
        """Newton's method over the counts, in ever longer strides at most, and then bisection.

        A count's probability costs far less than a CDF. It gives the slope, and the CDF just below.
        """
        low, high = np.full((2, len(probe)), [[-1.0], [np.inf]])
        trials = np.ravel(self.parameters.trials)
        high = np.minimum(high, trials) if self.family.takes_trials else high
        active, sure = np.arange(len(probe)), np.ones(len(probe), dtype=bool)
        for n_steps in range(8 * _MAX_STEPS):
            gap = high[active] - low[active]
            active = active[(gap > 1) & ~(gap < 1e-12 * low[active]) & (low[active] < 1e300)]
            if not active.size:
                break
            at = np.clip(probe[active], low[active] + 1, high[active] - 1)
            mixture = self.take(active)
            up_to = self.family.cdf(at[:, None], mixture.parameters)
            mass = np.exp(self.family.log_density(at[:, None], mixture.parameters))
            mass[at > _LARGEST_EXACT_COUNT] = 0.0
            found, error = mixture._combine(up_to)
            reached = found >= probability
            below, below_error = mixture._combine(up_to - mass)
            is_first = reached & (below < probability)
            # Only the side of `probability` matters, so a rough CDF usually gives the exact count.
            sure[active] &= error <= np.maximum(np.abs(found - probability), self._allowed(found))
            sure[active] &= ~is_first | (
                below_error <= np.maximum(probability - below, self._allowed(below))
            )
            high[active[reached]], low[active[~reached]] = at[reached], at[~reached]
            low[active[is_first]] = at[is_first] - 1
            distance = np.abs(np.ceil((probability - found) / (found - below)))
            trusted = (n_steps < _NEWTON_STEPS) & (found > below)
            move = np.where(trusted, distance, np.ceil((high[active] - low[active]) / 2))
            probe[active] = at + np.where(reached, -1, 1) * np.minimum(move, stride[active])
            stride[active] *= 3
        return np.where(sure, high, np.nan)
