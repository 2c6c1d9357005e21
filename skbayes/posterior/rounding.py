"""The probability that a continuous outcome rounds to a given whole number.

An interval that is narrow beside the noise needs only the density and its curvature at the middle.
A wider one is a difference of two tails, on the side where they are small. Where those underflow,
their logs come from the density's derivatives, as in the expansion of Mills' ratio.
"""

from typing import NamedTuple

import numpy as np

from skbayes.model.families import Family, Parameters
from skbayes.model.families.zeros import Hurdle
from skbayes.posterior.chunk import Chunk
from skbayes.posterior.compression import solve, solve_directly
from skbayes.posterior.mixture import TOLERANCE, Mixture
from skbayes.posterior.new_groups import Variances, sharp_log_density
from skbayes.support.types import Array, Index, Numeric

# Limits on half**2 * (gradient**2 + |curvature|) of the log density, for errors of about 1e-7.
_NARROW, _NARROW_NORMAL = 1e-3, 4e-3
_SMALLEST_TAIL = 1e-280


class Intervals(NamedTuple):
    """An interval on the model's scale for each row. An end may be infinite.

    `half` is half the width, which keeps its digits where the ends are huge. It is one number if
    the rows share it.
    """

    low: Array
    high: Array
    half: Numeric

    def take(self, rows: Index) -> "Intervals":
        """Select rows by position."""
        half = self.half[rows] if np.ndim(self.half) else self.half
        return Intervals(self.low[rows], self.high[rows], half)

    def with_tails(self, y: Array, sides: Array) -> "Intervals":
        """Give each censored row all that lies beyond its y."""
        low = np.where(sides < 0, -np.inf, np.where(sides > 0, y, self.low))
        high = np.where(sides > 0, np.inf, np.where(sides < 0, y, self.high))
        return Intervals(low, high, np.where(sides == 0, self.half, np.inf))

    @property
    def middle(self) -> Array:
        """The middles, or the end that is finite."""
        low, high = self.low, self.high
        return np.where(np.isinf(low), high, np.where(np.isinf(high), low, (low + high) / 2))

    def log_probability(self, family: Family, p: Parameters) -> Array:
        """The log probability of each row's interval under each draw."""
        if isinstance(family, Hurdle):  # Beside the atom, two tails would cancel.
            has_zero = ((self.low < 0) & (self.high >= 0))[:, None]
            zero = np.where(has_zero, np.log(p.zero_odds), -np.inf)
            return np.logaddexp(self.log_probability(family.plain, p), zero) - np.log1p(p.zero_odds)
        half = self.half[:, None] if np.ndim(self.half) else self.half
        expand = _narrow_normal if family.is_normal else _narrow
        with np.errstate(all="ignore"):
            values, is_narrow = expand(family, self.middle[:, None], half, p)
            if (wide := np.flatnonzero(~is_narrow)).size:
                values[wide] = _wide(family, self.take(wide), p.take(wide), values[wide])
        return values

    def log_predictive(self, chunk: Chunk) -> Array:
        """The log probability of each row's interval, over all draws and any new groups' effects."""
        family = chunk.family

        def task(mixture: Mixture, rows: Array) -> Array:
            terms = self.take(rows).log_probability(family, mixture.parameters)
            largest = np.nan_to_num(terms.max(axis=1), neginf=0.0)
            terms -= largest[:, None]
            mean, error = mixture.average_with_error(np.exp(terms, out=terms))
            return np.where(error <= TOLERANCE * mean, largest + np.log(mean), np.nan)[:, None]

        found = (solve if self._worth_compressing(chunk) else solve_directly)(chunk, task, 1)[:, 0]
        if not family.has_normal_noise:
            for rows in chunk.blocks(np.flatnonzero(chunk.is_new)):
                sharp = self.take(rows)._sharp(
                    family, chunk.parameters(rows), chunk.new_variances(rows)
                )
                found[rows] = np.where(np.isnan(sharp), found[rows], sharp)
        return found

    def _worth_compressing(self, chunk: Chunk) -> bool:
        """Whether most intervals need their tails, judged by the fit so that no batch differs."""
        if np.ndim(self.half) or chunk.family.heavy_tailed:
            return False
        posterior, noise = chunk.posterior, chunk.posterior.y_sd**2
        if not chunk.spec.modelled:
            noise = chunk.family.variance(posterior.at_mean_outcome())
        limit = _NARROW_NORMAL if chunk.family.is_normal else _NARROW
        return bool(12 * self.half**2 > limit * np.mean(noise))  # As for a row 3 sds out.

    def _sharp(self, family: Family, p: Parameters, variances: Variances) -> Array:
        """`sharp_log_density`, for a likelihood that the interval widens."""
        middle = self.middle
        reach = family.best_eta(middle + self.half, 1.0) - family.best_eta(middle, 1.0)
        return sharp_log_density(
            family,
            middle,
            p,
            variances,
            lambda row, moved: self.take(row).log_probability(family, moved),
            np.where(np.isfinite(reach), reach**2 / 3, 0.0)[:, None],
        )


def _narrow_normal(family: Family, y: Array, half: Numeric, p: Parameters) -> tuple[Array, Array]:
    """Rounding adds its variance to the noise, at no cost. Also return the rows where that will do."""
    widened = p.sigma**2 + half**2 / 3
    values = p.eta - y
    values *= values
    values *= -0.5 / widened
    share = np.max(half**2 / p.sigma**2, axis=-1)
    is_narrow = share * (3 - 2 * values.min(axis=1)) < _NARROW_NORMAL
    values += 0.5 * np.log(2 / np.pi * half**2 / widened)
    return values, is_narrow


def _narrow(family: Family, y: Array, half: Numeric, p: Parameters) -> tuple[Array, Array]:
    """Expand the density to second order. Also return the rows where that will do."""
    gradient, curvature = family.outcome_derivatives(y, p)
    gradient *= gradient
    is_narrow = (gradient + np.abs(curvature)).max(axis=1) * np.ravel(half) ** 2 < _NARROW
    values = family.log_density(y, p)
    values += (gradient + curvature) * (half**2 / 6) + np.log(2 * half)
    return values, is_narrow


def _wide(family: Family, intervals: Intervals, p: Parameters, expanded: Array) -> Array:
    """Take a difference of tails. Draws for which that cancels keep their `expanded` values."""
    low, high = intervals.low[:, None], intervals.high[:, None]
    upper = low > family.mean(p)
    at_low, at_high = family.tail(low, p, upper), family.tail(high, p, upper)
    larger, mass = np.maximum(at_low, at_high), np.abs(at_high - at_low)
    values = np.log(mass)
    if (cancels := mass < 1e-6 * larger).any():
        values[cancels] = np.where(low < high, expanded, -np.inf)[cancels]
    if (lost := larger < _SMALLEST_TAIL).any():
        far = p.map(lambda values: np.broadcast_to(values, lost.shape)[lost])
        ends = [
            _log_far_tail(family, np.broadcast_to(y, lost.shape)[lost], far) for y in (low, high)
        ]
        drop = np.nan_to_num(np.abs(ends[0] - ends[1]))
        values[lost] = np.maximum(*ends) + np.log(-np.expm1(-drop))
    return values


def _log_far_tail(family: Family, y: Array, p: Parameters) -> Array:
    """The log of the tail beyond y, exact for exponential and power-law tails."""
    gradient, curvature = family.outcome_derivatives(y, p)
    found = family.log_density(y, p) - np.log(np.abs(gradient - curvature / gradient))
    return np.where(np.isnan(found), -np.inf, found)  # At infinity, or outside the support.
