"""The proposal of independence Metropolis, and its fit to weighted draws."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from skbayes.support.types import Array

_WIDE_SHARE, _WIDE_DF = 0.05, 2.0


@dataclass
class Proposal:
    """A multivariate t, mixed with a little of a much heavier one to bound the weights."""

    centre: Array
    factor: Array
    df: float

    def draw(self, rng: np.random.Generator, size: int) -> tuple[Array, Array]:
        """Return points, of shape (n_dimensions, size), and their log densities."""
        df = np.where(rng.random(size) < _WIDE_SHARE, _WIDE_DF, self.df)
        unit = rng.standard_normal((len(self.centre), size)) * np.sqrt(df / rng.chisquare(df))
        return self.centre[:, None] + self.factor @ unit, self.log_density(unit)

    def whiten(self, points: Array) -> Array:
        """Undo the centre and the factor."""
        return np.linalg.solve(self.factor, points - self.centre[:, None])

    def log_density(self, unit: Array) -> Array:
        """The log density, up to a constant, of points given in whitened form."""
        half, squares = len(unit) / 2, np.einsum("ij,ij->j", unit, unit)
        parts = [
            math.log(share)
            + math.lgamma(df / 2 + half)
            - math.lgamma(df / 2)
            - half * math.log(df)
            - (df / 2 + half) * np.log1p(squares / df)
            for share, df in ((1 - _WIDE_SHARE, self.df), (_WIDE_SHARE, _WIDE_DF))
        ]
        return np.logaddexp(*parts) - np.linalg.slogdet(self.factor)[1]


def tail_choices(size: int) -> tuple[float, ...]:
    """Degrees of freedom to try. Lighter tails would gain little, and can stall in a skewed tail."""
    return 2.0 * size + 1, size + 2.0, size / 4 + 2.5


def refit(proposal: Proposal, points: Array, log_weights: Array, log_proposal: Array) -> Proposal:
    """Move towards the weighted moments, as far as the effective sample supports; choose the tails."""
    weights = special.softmax(log_weights)
    kept = weights > 1e-12
    if not kept.any():
        return proposal
    points, weights, log_target = points[:, kept], weights[kept], (log_weights + log_proposal)[kept]
    size, n_effective = len(points), 1 / (weights @ weights)
    unit = proposal.whiten(points)
    mean = unit @ weights * n_effective / (n_effective + size)
    unit -= mean[:, None]
    covariance = (unit * weights) @ unit.T
    isotropic = max(np.trace(covariance) / size, 0.5) * np.eye(size)
    trust = n_effective / (n_effective + size**2)
    root = np.linalg.cholesky(trust * covariance + (1 - trust) * isotropic)
    fitted = Proposal(proposal.centre + proposal.factor @ mean, proposal.factor @ root, proposal.df)
    unit = np.linalg.solve(root, unit)

    def cost(df: float) -> float:
        """The log of the expected weight under the target, which the best proposal minimises."""
        terms = log_target - replace(fitted, df=df).log_density(unit / math.sqrt(1 - 1 / df))
        terms += size * 0.5 * math.log(1 - 1 / df)
        return float(terms.max() + np.log(weights @ np.exp(terms - terms.max())))

    df = min(tail_choices(size), key=cost)
    return Proposal(fitted.centre, fitted.factor * math.sqrt(1 - 1 / df), df)
