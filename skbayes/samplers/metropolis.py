"""Independence Metropolis with an adapted proposal, for any density that scores points in bulk.

Proposals do not depend on the state, so they are all drawn and scored at once, and only the
accept step runs in a loop.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from skbayes.samplers.optimize import LogDensity
from skbayes.samplers.request import Request
from skbayes.support.progress import progress
from skbayes.support.slices import blocks
from skbayes.support.types import Array

Bracket = Callable[[Array], tuple[Array, Array]]
"""A cheap stand-in for a log likelihood: it returns values, and bounds on their errors."""

_WIDE_SHARE, _WIDE_DF = 0.05, 2.0
_BURN_IN = 25
_LARGEST_WEIGHT_SHARE = 0.01


@dataclass
class _Proposal:
    """A multivariate t, mixed with a little of a much heavier one to bound the weights."""

    centre: Array
    factor: Array
    df: float

    def draw(self, rng: np.random.Generator, size: int) -> tuple[Array, Array]:
        df = np.where(rng.random(size) < _WIDE_SHARE, _WIDE_DF, self.df)
        unit = rng.standard_normal((len(self.centre), size)) * np.sqrt(df / rng.chisquare(df))
        return self.centre[:, None] + self.factor @ unit, self.log_density(unit)

    def whiten(self, points: Array) -> Array:
        return np.linalg.solve(self.factor, points - self.centre[:, None])

    def log_density(self, unit: Array) -> Array:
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


@dataclass
class Target:
    """A log density, and optionally a `Bracket` that settles most accept steps without its likelihood."""

    log_likelihood: LogDensity
    log_prior: LogDensity
    bracket: Bracket | None = None

    def exact(self, points: Array) -> Array:
        """The log density, with minus infinity wherever it cannot be computed."""
        values = self.log_likelihood(points) + self.log_prior(points)
        return np.where(values < np.inf, values, -np.inf)

    def log_weights(self, points: Array, log_proposal: Array) -> tuple[Array, Array]:
        """Log importance weights, to within their second result of the truth."""
        if self.bracket is None:
            return self.exact(points) - log_proposal, np.zeros(len(log_proposal))
        values, slack = self.bracket(points)
        values += self.log_prior(points) - log_proposal
        if (rough := ~((slack < 0.5) & np.isfinite(values))).any():
            values[rough], slack[rough] = self.exact(points[:, rough]) - log_proposal[rough], 0.0
        return values, slack


def run_chains(
    target: Target, centre: Array, factor: Array, request: Request, max_thin: int, cheap: bool
) -> Iterator[tuple[Array, dict[str, Array]]]:
    """Yield ever longer runs as (points, statistics), until that would pass `max_thin`.

    Yields nothing if no proposal fits well enough. ``factor @ factor.T`` is a first covariance.
    Where scoring a point is `cheap` beside the rest of a fit, more proposals are spent on each draw.
    """
    rng = request.rng(0)
    proposal, efficiency = _adapt(
        target, _Proposal(centre, factor, _tail_choices(len(centre))[0]), rng
    )
    # With near-lognormal weights, the autocorrelation time is about 2 / efficiency - 0.7.
    thin = math.ceil((2 / efficiency - 0.7) / (1.3 if cheap and efficiency > 0.4 else 2.2))
    while thin <= max_thin:
        length = _BURN_IN + thin * request.draws
        points, log_proposal = proposal.draw(rng, request.chains * length)
        log_weights, slack = _score(target, points, log_proposal, request)
        thresholds = -rng.standard_exponential(len(slack))
        while True:
            states, doubtful = _walk(log_weights, slack, thresholds, length)
            if not doubtful.size:
                break
            log_weights[doubtful] = target.exact(points[:, doubtful]) - log_proposal[doubtful]
            slack[doubtful] = 0.0
        if special.softmax(log_weights).max() < _LARGEST_WEIGHT_SHARE:
            kept = states[:, _BURN_IN::thin].ravel()
            moved = (states[:, 1:] != states[:, :-1])[:, _BURN_IN - 1 :].reshape(-1, thin)
            yield points[:, kept], {"acceptance_rate": moved.mean(axis=1)}
        proposal = _refit(proposal, points, log_weights, log_proposal)
        thin *= 2


def _score(target: Target, points: Array, log_proposal: Array, request: Request) -> Array:
    """Return `Target.log_weights`, in instalments if there is a progress bar to move."""
    parts = []
    with progress("Sampling", len(log_proposal), request.verbose) as bar:
        for part in blocks(len(log_proposal), len(log_proposal) / (1 if bar.disable else 8)):
            parts.append(target.log_weights(points[:, part], log_proposal[part]))
            bar.update(part.stop - part.start)
    return np.hstack(parts)


def _tail_choices(size: int) -> tuple[float, ...]:
    """Degrees of freedom to try. Lighter tails would gain little, and can stall in a skewed tail."""
    return 2.0 * size + 1, size + 2.0, size / 4 + 2.5


def _efficiency(log_weights: Array) -> float:
    """The share of the proposals that importance sampling would make effective."""
    weights = special.softmax(log_weights)
    return float(np.nan_to_num(1 / (len(weights) * (weights @ weights)), nan=1e-9))


def _adapt(
    target: Target, proposal: _Proposal, rng: np.random.Generator
) -> tuple[_Proposal, float]:
    """Refit the proposal to weighted draws from itself while that pays."""
    best, best_efficiency = proposal, 0.0
    size = len(proposal.centre)
    for n_points in (400, 600 + 20 * size, 600 + 40 * size, 600 + 80 * size, 600 + 80 * size):
        points, log_proposal = proposal.draw(rng, n_points)
        log_weights, _ = target.log_weights(points, log_proposal)
        efficiency = _efficiency(log_weights)
        if efficiency > 0.8 * best_efficiency:  # The later estimate is the more reliable one.
            best, best_efficiency = proposal, efficiency
        if efficiency > (0.78 if n_points == 400 else 0.65) or efficiency * n_points < size / 4:
            break
        proposal = _refit(proposal, points, log_weights, log_proposal)
    return best, max(best_efficiency, 1e-9)


def _refit(
    proposal: _Proposal, points: Array, log_weights: Array, log_proposal: Array
) -> _Proposal:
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
    fitted = _Proposal(
        proposal.centre + proposal.factor @ mean, proposal.factor @ root, proposal.df
    )
    unit = np.linalg.solve(root, unit)

    def cost(df: float) -> float:
        """The log of the expected weight under the target, which the best proposal minimises."""
        terms = log_target - replace(fitted, df=df).log_density(unit / math.sqrt(1 - 1 / df))
        terms += size * 0.5 * math.log(1 - 1 / df)
        return float(terms.max() + np.log(weights @ np.exp(terms - terms.max())))

    df = min(_tail_choices(size), key=cost)
    return _Proposal(fitted.centre, fitted.factor * math.sqrt(1 - 1 / df), df)


def _walk(log_weights: Array, slack: Array, thresholds: Array, length: int) -> tuple[Array, Array]:
    """Run the accept steps of chains of `length`; also list the points whose slack could matter."""
    bars = log_weights - thresholds
    bars[::length] = np.inf  # Each chain starts at its first proposal.
    weights, accepted, current = log_weights.tolist(), [0] * len(bars), -np.inf
    for k, bar in enumerate(bars.tolist()):
        if bar > current:
            accepted[k], current = k, weights[k]
    states = np.maximum.accumulate(accepted)
    previous = np.roll(states, 1)
    margin = np.abs(log_weights - thresholds - log_weights[previous])
    close = np.flatnonzero(margin < slack + slack[previous])
    doubtful = np.union1d(close, previous[close])
    return states.reshape(-1, length), doubtful[slack[doubtful] > 0]
