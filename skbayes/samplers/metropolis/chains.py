"""Independence Metropolis with an adapted proposal, for any density that scores points in bulk.

Proposals do not depend on the state, so they are all drawn and scored at once, and only the
accept step runs in a loop.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

from skbayes.samplers.laplace.optimize import LogDensity
from skbayes.samplers.metropolis.proposal import Proposal
from skbayes.samplers.request import Part, Request
from skbayes.support.progress import progress
from skbayes.support.slices import blocks
from skbayes.support.types import Array, Numeric

Surrogate = Callable[[Array], tuple[Array, Array]]
"""A cheap stand-in for a log likelihood: it returns values, and bounds on their errors."""

_BURN_IN = 25
_LARGEST_WEIGHT_SHARE = 0.01
_PATIENT_THIN = 16  # Where more thinning than this is affordable, a poor first proposal may yet do.


@dataclass
class Target:
    """A log density, and optionally a `Surrogate` that settles most accept steps without its likelihood.

    `transform` takes what is proposed to what these score, and also returns its log Jacobian.
    """

    log_likelihood: LogDensity
    log_prior: LogDensity
    surrogate: Surrogate | None = None
    transform: Callable[[Array], tuple[Array, Numeric]] = lambda points: (points, 0.0)

    def exact(self, proposed: Array) -> Array:
        """The log density, with minus infinity wherever it cannot be computed."""
        points, values = self.transform(proposed)
        values = values + self.log_likelihood(points) + self.log_prior(points)
        return np.where(values < np.inf, values, -np.inf)

    def log_weights(self, proposed: Array, log_proposal: Array) -> tuple[Array, Array]:
        """Log importance weights, to within their second result of the truth."""
        if self.surrogate is None:
            return self.exact(proposed) - log_proposal, np.zeros(len(log_proposal))
        points, log_jacobian = self.transform(proposed)
        values, error_bound = self.surrogate(points)
        values += self.log_prior(points) + log_jacobian - log_proposal
        if (rough := ~((error_bound < 0.5) & np.isfinite(values))).any():
            values[rough], error_bound[rough] = (
                self.exact(proposed[:, rough]) - log_proposal[rough],
                0.0,
            )
        return values, error_bound


class Chains:
    """Adapts `proposal`, and chooses the `thin` of a first run, which may pass `max_thin`.

    Where scoring a point is `cheap` beside the rest of a fit, more proposals go to each draw.
    """

    def __init__(
        self, target: Target, proposal: Proposal, request: Request, max_thin: int, cheap: bool
    ) -> None:
        self.target, self.request, self.rng = target, request, request.rng(Part.METROPOLIS)
        self.proposal, efficiency = _adapt(target, proposal, self.rng, max_thin > _PATIENT_THIN)
        # With near-lognormal weights, the autocorrelation time is about 2 / efficiency - 0.7.
        self.thin = math.ceil((2 / efficiency - 0.7) / (1.3 if cheap and efficiency > 0.4 else 2.2))

    def run(self, n_draws: int, thin: int) -> tuple[Array, dict[str, Array]] | None:
        """Return the points and their statistics, or None if one proposal outweighs the others."""
        length = _BURN_IN + thin * n_draws
        points, log_proposal = self.proposal.draw(self.rng, self.request.chains * length)
        log_weights, error_bound = _score(self.target, points, log_proposal, self.request)
        thresholds = -self.rng.standard_exponential(len(error_bound))
        while True:
            states, doubtful = _walk(log_weights, error_bound, thresholds, length)
            if not doubtful.size:
                break
            log_weights[doubtful] = self.target.exact(points[:, doubtful]) - log_proposal[doubtful]
            error_bound[doubtful] = 0.0
        self._weighted = points, log_weights, log_proposal
        if not special.softmax(log_weights).max() < _LARGEST_WEIGHT_SHARE:
            return None
        moved = (states[:, 1:] != states[:, :-1])[:, _BURN_IN - 1 :].reshape(-1, thin)
        return points[:, states[:, _BURN_IN::thin].ravel()], {"acceptance_rate": moved.mean(axis=1)}

    def refit(self) -> None:
        """Fit the proposal to the weighted points of the last run."""
        self.proposal = self.proposal.refit(*self._weighted)


def _score(target: Target, points: Array, log_proposal: Array, request: Request) -> Array:
    """Return `Target.log_weights`, in instalments if there is a progress bar to move."""
    parts = []
    with progress("Sampling", len(log_proposal), request.verbose) as bar:
        for part in blocks(len(log_proposal), len(log_proposal) / (1 if bar.disable else 8)):
            parts.append(target.log_weights(points[:, part], log_proposal[part]))
            bar.update(part.stop - part.start)
    return np.hstack(parts)


def _efficiency(log_weights: Array) -> float:
    """The share of the proposals that importance sampling would make effective."""
    weights = special.softmax(log_weights)
    return float(np.nan_to_num(1 / (len(weights) * (weights @ weights)), nan=1e-9))


def _adapt(
    target: Target, proposal: Proposal, rng: np.random.Generator, patient: bool
) -> tuple[Proposal, float]:
    """Refit the proposal to weighted draws from itself while that pays, or longer if `patient`."""
    best, best_efficiency = proposal, 0.0
    size = len(proposal.components[0])
    for n_points in (400, 600 + 20 * size, 600 + 40 * size, 600 + 80 * size, 600 + 80 * size):
        points, log_proposal = proposal.draw(rng, n_points * min(len(proposal.components), 4))
        log_weights, _ = target.log_weights(points, log_proposal)
        efficiency = _efficiency(log_weights)
        if efficiency > 0.8 * best_efficiency:  # The later estimate is the more reliable one.
            best, best_efficiency = proposal, efficiency
        is_hopeless = efficiency * n_points < size / 4 and not patient
        if efficiency > (0.78 if n_points == 400 else 0.65) or is_hopeless:
            break
        proposal = proposal.refit(points, log_weights, log_proposal)
    return best, max(best_efficiency, 1e-9)


def _walk(
    log_weights: Array, error_bound: Array, thresholds: Array, length: int
) -> tuple[Array, Array]:
    """Run the accept steps of chains of `length`; also list the points whose error could matter."""
    bars = log_weights - thresholds
    bars[::length] = np.inf  # Each chain starts at its first proposal.
    weights, accepted, current = log_weights.tolist(), [0] * len(bars), -np.inf
    for k, bar in enumerate(bars.tolist()):
        if bar > current:
            accepted[k], current = k, weights[k]
    states = np.maximum.accumulate(accepted)
    previous = np.roll(states, 1)
    margin = np.abs(log_weights - thresholds - log_weights[previous])
    close = np.flatnonzero(margin < error_bound + error_bound[previous])
    doubtful = np.union1d(close, previous[close])
    return states.reshape(-1, length), doubtful[error_bound[doubtful] > 0]
