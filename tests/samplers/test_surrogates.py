"""The cheap stand-ins for a likelihood must leave the Metropolis chain exactly as it was."""

import numpy as np
import pytest

from skbayes.samplers.metropolis import chains as metropolis
from skbayes.samplers.metropolis import sampler
from skbayes.samplers.metropolis.proposal import Component, Proposal
from skbayes.samplers.metropolis.taylor import TaylorSurrogate
from skbayes.samplers.request import Request
from tests.helpers import estimator, simulate


def target_of(model, X, y, monkeypatch, weights=None):
    """Fit, and return the sampler's target with its first centre and root."""
    seen = []

    def spy(target, proposal, *arguments, **options):
        seen.append((target, proposal.components[0].centre, proposal.components[0].root))
        return metropolis.Chains(target, proposal, *arguments, **options)

    monkeypatch.setattr(sampler, "Chains", spy)
    model.fit(X, y, weights)
    return seen[0]


def assert_surrogate_holds(target, centre, root):
    rng = np.random.default_rng(1)
    points = centre[:, None] + root @ rng.standard_t(4, (len(centre), 400))
    with np.errstate(all="ignore"):
        value, error_bound = target.log_weights(points, np.zeros(400))
        assert np.mean(error_bound > 0) > 0.5
        assert (np.abs(value - target.exact(points)) <= error_bound + 1e-8).all()


@pytest.mark.parametrize("kind", ["binary", "poisson", "binomial"])
@pytest.mark.parametrize("n", [4000, 30_000])
def test_the_taylor_surrogate_holds_with_rows_of_high_leverage(kind, n, monkeypatch):
    X, y = simulate(kind, n=n)
    X.loc[:2, "x"] = 9.0
    target, centre, root = target_of(estimator(kind, "x + z + a"), X, y, monkeypatch)
    assert isinstance(target.surrogate, TaylorSurrogate)
    assert_surrogate_holds(target, centre, root)


def test_a_surrogate_changes_no_accept_step(monkeypatch):
    def log_likelihood(points):
        return -np.abs(points**3).sum(axis=0) / 4

    def surrogate(points):
        return log_likelihood(points) + 0.2 * np.sin(99 * points[0]), np.full(points.shape[1], 0.2)

    def first_run(surrogate):
        target = metropolis.Target(log_likelihood, lambda points: 0.0, surrogate)
        proposal = Proposal.of([Component.at(np.zeros(2), np.eye(2))], [0.0])
        return metropolis.Chains(target, proposal, Request(), 4, False).run(1000, 1)[0]

    monkeypatch.setattr(metropolis, "_adapt", lambda target, proposal, *_: (proposal, 0.9))
    np.testing.assert_array_equal(first_run(surrogate), first_run(None))
