"""Densities and scores of censored rows, against SciPy's tails and against refits."""

import numpy as np
import pytest
from scipy import special
from sklearn.base import clone

import skbayes
from benchmarks.against_pymc import CASES, Case, estimator, simulate
from skbayes import metrics
from tests.helpers import Z, log_tail_of, mcse
from tests.posterior.test_outcomes import Components, assert_is_the_average

pytestmark = pytest.mark.filterwarnings("ignore:HierarchicalRegression")


def sides_of(X):
    return X["side"].map({"left": -1, "none": 0, "right": 1}).to_numpy()


def log_mean(values):
    return special.logsumexp(values, axis=0, b=1 / len(values))


@pytest.mark.parametrize("case", [case for case in CASES if case.censored], ids=str)
def test_a_censored_rows_density_is_its_tail(case):
    X, y = simulate(case, n=48)
    model = estimator(case, "x", draws=500).fit(X, y)
    X, y = X[:9].assign(side=["left", "none", "right"] * 3), y[:9]
    ours, parts = skbayes.predictive(model, X), Components(model, X)
    expected = log_tail_of(parts.rest, y, sides_of(X))
    np.testing.assert_allclose(model.log_likelihood(X, y), expected, rtol=1e-8, atol=1e-10)
    np.testing.assert_allclose(ours.log_density(y), log_mean(expected), atol=1e-6)
    assert metrics.elpd(y, ours) == pytest.approx(log_mean(expected).sum(), abs=1e-5)
    np.testing.assert_allclose(model.predict(X[["x"]]), parts.rest.mean().mean(axis=0))


@pytest.mark.parametrize("family", ["gaussian", "weibull", "lognormal"])
@pytest.mark.parametrize("unit", [3, 300])
def test_whole_times_are_intervals_unless_censored(family, unit):
    X, y = simulate(case := Case(family, censored=True), n=48)
    y = np.ceil(unit * y)
    model = estimator(case, "x", draws=500).fit(X, y)
    X, y = X[:9].assign(side=["left", "none", "right"] * 3), y[:9]
    rest = Components(model, X).rest
    inside = np.where(
        y > rest.median(),
        rest.sf(y - 0.5) - rest.sf(y + 0.5),
        rest.cdf(y + 0.5) - rest.cdf(y - 0.5),
    )
    expected = np.where(sides_of(X) == 0, np.log(inside), log_tail_of(rest, y, sides_of(X)))
    ours = skbayes.predictive(model, X)
    np.testing.assert_allclose(ours.log_score(y), log_mean(expected), atol=1e-5)
    assert metrics.elpd(y, ours) == pytest.approx(log_mean(expected).sum(), abs=1e-4)


@pytest.mark.parametrize("whole", [False, True])
def test_the_tails_of_a_new_group(whole):
    X, y = simulate(case := Case("gamma", censored=True))
    y = np.ceil(10 * y) if whole else y
    model = estimator(case, draws=500).fit(X, y)
    X, y = X[:6].assign(g="new", side=["left", "right"] * 3), np.sort(y)[[0, 0, 36, 36, -1, -1]]
    ours, rest = skbayes.predictive(model, X), Components(model, X, repeats=4).rest
    chances = np.exp(log_tail_of(rest, y, sides_of(X)))
    assert_is_the_average(np.exp(ours.log_score(y)), chances, ours.n_draws)


@pytest.mark.parametrize(("family", "formula"), [("weibull", "x"), ("gamma", "x + (1 | g)")])
def test_loo_matches_refits(family, formula):
    X, y = simulate(case := Case(family, censored=True), n=36, n_groups=18)
    model = estimator(case, formula).fit(X, y)
    found, sides = metrics.loo(model, X, y), sides_of(X)
    assert (found.n_integrated > 0) == ("|" in formula)
    weights = np.exp(-model.log_likelihood(X, y))
    for side in (-1, 0, 1):
        row = np.flatnonzero(sides == side)[found.pointwise[sides == side].argmin()]
        refit = clone(model).set_params(random_state=1).fit(X.drop(row), np.delete(y, row))
        chances = np.exp(log_tail_of(Components(refit, X.loc[[row]]).rest, y[row], side))
        # Plain importance sampling is the noisier way, so its error bounds that of loo.
        error = np.hypot(*(mcse(v) / v.mean() for v in (chances, weights[:, row])))
        assert abs(found.pointwise[row] - np.log(chances.mean())) < Z * error, side
