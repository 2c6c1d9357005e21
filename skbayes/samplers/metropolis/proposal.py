"""The proposal of independence Metropolis, and its fit to weighted draws."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import special

from skbayes.support.types import Array

_WIDE_SHARE, _WIDE_DF = 0.05, 2.0
_EVEN_SHARE = 0.1  # Spread over all the components, whatever their masses.


@dataclass
class Component:
    """A multivariate t, mixed with a little of a much heavier one to bound the weights."""

    centre: Array
    root: Array
    df: float

    @classmethod
    def at(cls, centre: Array, root: Array) -> Self:
        """Start from a mode, and a root of the covariance there."""
        return cls(centre, root, _tail_choices(len(centre))[0])

    def __len__(self) -> int:
        return len(self.centre)

    def draw(self, rng: np.random.Generator, size: int) -> tuple[Array, Array]:
        """Return points, of shape (n_dimensions, size), and their log densities."""
        df = np.where(rng.random(size) < _WIDE_SHARE, _WIDE_DF, self.df)
        unit = rng.standard_normal((len(self.centre), size)) * np.sqrt(df / rng.chisquare(df))
        return self.centre[:, None] + self.root @ unit, self._log_density(unit)

    def log_density(self, points: Array) -> Array:
        """The log density, less the constant ``-n_dimensions * log(pi) / 2``."""
        return self._log_density(self._whiten(points))

    def _whiten(self, points: Array) -> Array:
        return np.linalg.solve(self.root, points - self.centre[:, None])

    def _log_density(self, unit: Array) -> Array:
        half, squares = len(unit) / 2, np.einsum("ij,ij->j", unit, unit)
        parts = [
            math.log(share)
            + math.lgamma(df / 2 + half)
            - math.lgamma(df / 2)
            - half * math.log(df)
            - (df / 2 + half) * np.log1p(squares / df)
            for share, df in ((1 - _WIDE_SHARE, self.df), (_WIDE_SHARE, _WIDE_DF))
        ]
        return np.logaddexp(*parts) - np.linalg.slogdet(self.root)[1]

    def refit(self, points: Array, log_weights: Array, log_proposal: Array) -> "Component":
        """Move towards the weighted moments, as far as the effective sample supports; choose the tails."""
        weights = special.softmax(log_weights)
        kept = weights > 1e-12
        if not kept.any():
            return self
        points, weights, log_target = (
            points[:, kept],
            weights[kept],
            (log_weights + log_proposal)[kept],
        )
        size, n_effective = len(points), 1 / (weights @ weights)
        unit = self._whiten(points)
        mean = unit @ weights * n_effective / (n_effective + size)
        unit -= mean[:, None]
        covariance = (unit * weights) @ unit.T
        isotropic = max(np.trace(covariance) / size, 0.5) * np.eye(size)
        trust = n_effective / (n_effective + size**2)
        change = np.linalg.cholesky(trust * covariance + (1 - trust) * isotropic)
        fitted = Component(self.centre + self.root @ mean, self.root @ change, self.df)
        unit = np.linalg.solve(change, unit)

        def cost(df: float) -> float:
            """The log of the expected weight under the target, which the best proposal minimises."""
            terms = log_target - replace(fitted, df=df)._log_density(unit / math.sqrt(1 - 1 / df))
            terms += size * 0.5 * math.log(1 - 1 / df)
            return float(terms.max() + np.log(weights @ np.exp(terms - terms.max())))

        df = min(_tail_choices(size), key=cost)
        return Component(fitted.centre, fitted.root * math.sqrt(1 - 1 / df), df)


@dataclass
class Proposal:
    """A mixture with a component for each mode. The accept step corrects its `shares`."""

    components: list[Any]  # Each is a `Component`, or has its methods.
    shares: Array

    @classmethod
    def of(cls, components: list[Any], log_masses: list[float]) -> Self:
        """Start from rough masses."""
        return cls(components, _shares(np.array(log_masses) / 2))

    def draw(self, rng: np.random.Generator, size: int) -> tuple[Array, Array]:
        """Return points, of shape (n_dimensions, size), and their log densities."""
        if len(self.components) == 1:
            return self.components[0].draw(rng, size)
        counts = rng.multinomial(size, self.shares)
        points = np.hstack([part.draw(rng, n)[0] for part, n in zip(self.components, counts)])
        points = rng.permutation(points, axis=1)
        return points, special.logsumexp(self._log_terms(points), axis=0)

    def _log_terms(self, points: Array) -> Array:
        terms = [part.log_density(points) for part in self.components]
        return np.log(self.shares)[:, None] + terms

    def refit(self, points: Array, log_weights: Array, log_proposal: Array) -> "Proposal":
        """Fit each component to its part of the weighted draws (Cappé et al. 2008)."""
        if len(self.components) == 1:
            return replace(
                self, components=[self.components[0].refit(points, log_weights, log_proposal)]
            )
        weights = log_weights + self._log_terms(points) - log_proposal
        log_masses = special.logsumexp(weights, axis=1)
        parts = [
            part.refit(points, own, log_proposal) for part, own in zip(self.components, weights)
        ]
        return Proposal(
            parts, _shares(log_masses) if np.isfinite(log_masses).any() else self.shares
        )


def _shares(log_masses: Array) -> Array:
    return (1 - _EVEN_SHARE) * special.softmax(log_masses) + _EVEN_SHARE / len(log_masses)


def _tail_choices(size: int) -> tuple[float, ...]:
    """Degrees of freedom to try. Lighter tails would gain little, and can stall in a skewed tail."""
    return 2.0 * size + 1, size + 2.0, size / 4 + 2.5
