"""Posteriors with a ridge or a horseshoe that follows sigma, against quadrature and one another."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, special, stats
from sklearn.datasets import load_iris

from skbayes import BayesianLinearRegression, BayesianLogisticRegression
from skbayes.priors import Flat, Gamma, Horseshoe, Normal, Ridge
from tests.helpers import Z, assert_same_distribution, mcse, use_the_general_sampler


def assert_moments(draws, weights, values):
    """The draws have the mean and variance that `values` have under `weights`.

    The squares get a standard error of their own: ArviZ's for an sd assumes that they mix as the
    draws do, which understates it under a long tail.
    """
    mean = np.sum(weights * values)
    assert abs(draws.mean() - mean) < Z * mcse(draws)
    squares = (draws - mean) ** 2
    assert abs(squares.mean() - np.sum(weights * (values - mean) ** 2)) < Z * mcse(squares)


@pytest.mark.parametrize(
    ("n_rows", "n_ridge", "n_fixed", "centred"),
    [
        (30, 4, 0, True),
        (10, 25, 0, True),
        (20, 6, 2, True),
        (20, 2, 5, True),
        (15, 3, 0, False),
        (15, 3, 0, None),
    ],
)
def test_the_exact_sampler_matches_quadrature(n_rows, n_ridge, n_fixed, centred):
    rng = np.random.default_rng(0)
    X = 1 + rng.normal(size=(n_rows, n_ridge + n_fixed)) + rng.normal(size=(n_rows, 1))
    y = 0.4 * X @ rng.normal(size=X.shape[1]) + rng.normal(size=n_rows)
    given = [Ridge(0.3, autoscale=False)] * n_ridge + [Normal(0.2, 0.5)] * n_fixed
    model = BayesianLinearRegression(
        prior_coef={f"x{j}": prior for j, prior in enumerate(given)},
        prior_intercept=Normal(1, 2),
        prior_sigma=Gamma(2, 2),
        center_predictors=bool(centred),
        fit_intercept=centred is not None,
        draws=25_000,
        random_state=0,
    ).fit(X, y)
    assert model.sampler_ == "exact"

    shrunk, fixed = np.split(X - bool(centred) * X.mean(axis=0), [n_ridge], axis=1)
    sigma, scale = np.meshgrid(np.geomspace(0.005, 8, 130), np.geomspace(1e-4, 8, 130))
    level = float(centred is not None)
    covariance = 4 * level + 0.25 * fixed @ fixed.T + np.multiply.outer(sigma**2, np.eye(n_rows))
    covariance += np.multiply.outer(scale**2, shrunk @ shrunk.T)
    residual, inverse = y - level - 0.2 * fixed.sum(axis=1), np.linalg.inv(covariance)
    logs = -0.5 * (np.linalg.slogdet(covariance)[1] + inverse @ residual @ residual)
    logs += stats.gamma(2, scale=0.5).logpdf(sigma) + stats.cauchy(scale=0.3).logpdf(scale)
    weights, draws = special.softmax(logs + np.log(sigma * scale)), model.posterior_draws()
    assert_moments(draws["sigma"], weights, sigma)
    assert_moments(draws["ridge_scale"], weights, scale)
    for j, column, loc, variance in [(0, shrunk[:, 0], 0, scale**2)] + [
        (n_ridge, own, 0.2, 0.25) for own in fixed.T[:1]
    ]:
        mean = loc + variance * (inverse @ residual @ column)
        sd = np.sqrt(variance - variance**2 * (inverse @ column @ column))
        assert_moments(draws[f"x{j}"], weights / 2, np.array([mean - sd, mean + sd]))


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("x + g", {}),
        ("x + g", {"prior_coef": Normal(0, 0.7)}),
        ("x + g", {"prior_coef": {"g": Ridge()}}),
        ("x + g", {"prior_coef": {"x": Ridge()}}),
        (None, {}),
    ],
)
def test_a_large_factor_gets_the_posterior_of_the_dense_algebra(formula, options, monkeypatch):
    rng = np.random.default_rng(0)
    codes = np.append(np.arange(310), rng.integers(0, 310, 500))
    X = pd.DataFrame({"x": 1e6 + rng.normal(size=810), "g": [f"g{k:03}" for k in codes]})
    y = 0.3 * X["x"] + rng.normal(size=310)[codes] + rng.normal(size=810)
    model = BayesianLinearRegression(formula, weight_kind="frequency", random_state=0, **options)
    weights = rng.uniform(0.5, 2, 810)
    by_levels = model.fit(X, y, weights).posterior_draws()
    assert model.posterior_.moments.root.levels
    streamed = model.partial_fit(X[:50], y[:50], weights[:50]).posterior_draws()
    monkeypatch.setattr("skbayes.model.training._WIDE", 10_000)
    shown = [*by_levels.columns[:5], *by_levels.columns[-3:]]
    assert_same_distribution(by_levels[shown], model.fit(X, y, weights).posterior_draws()[shown])
    again = model.partial_fit(X[:50], y[:50], weights[:50]).posterior_draws()
    assert_same_distribution(streamed[shown], again[shown])


@pytest.mark.parametrize("n_levels", [12, 320])
def test_a_predictor_of_the_levels_beside_their_ridge_is_fitted_to_their_means(n_levels):
    """Its column is in the span of theirs. In a balanced table only their means inform it."""
    rng, codes = np.random.default_rng(0), np.arange(3 * n_levels) % n_levels
    X = pd.DataFrame({"x": rng.normal(size=n_levels)[codes], "g": codes})
    y = X["x"] + rng.normal(size=n_levels)[codes] + rng.normal(size=len(X))
    model = BayesianLinearRegression("x + C(g)", prior_coef={"g": Ridge()}, random_state=0)
    ours = model.fit(X, y).posterior_draws()
    means = y.groupby(codes).mean()
    line = stats.linregress(X["x"][:n_levels], means)
    assert model.sampler_ == "exact"
    assert abs(ours["x"].mean() - line.slope) < 0.2 * line.stderr
    assert 0.8 < ours["x"].std() / line.stderr < 1.25


def test_a_default_beside_a_large_factor_or_a_ridge_is_widened():
    rng = np.random.default_rng(0)
    x, z = rng.normal(size=(2, 2000))
    X = pd.DataFrame({"before": x, "after": x + 1e-3 * z, "g": np.arange(2000) % 320})
    y = z + 0.5 * rng.normal(size=2000)
    for formula, prior in [("before + after + C(g)", None), ("before + after + g", {"g": Ridge()})]:
        model = BayesianLinearRegression(formula, prior_coef=prior, random_state=0).fit(X, y)
        mean, sd = model.summary().loc["after", ["mean", "sd"]]
        assert abs(mean - 1000) < Z * sd < 100


@pytest.mark.parametrize("case", ["flat", "wide and dense", "wide and sparse"])
def test_the_general_sampler_matches_the_exact_one(case, monkeypatch):
    rng = np.random.default_rng(0)
    X = {
        "flat": lambda: rng.normal(size=(25, 6)),
        "wide and dense": lambda: rng.normal(size=(40, 230)) + rng.normal(size=(40, 1)),
        "wide and sparse": lambda: sparse.random_array((300, 230), density=0.03, rng=0).tocsr(),
    }[case]()
    y = X @ rng.normal(0, 0.4, X.shape[1]) + rng.normal(size=X.shape[0])
    options = {"prior_coef": {"x0": Flat()}} if case == "flat" else {}
    model = BayesianLinearRegression(prior_sigma=Gamma(20, 20), random_state=0, **options)
    exact = model.fit(X, y).posterior_draws()
    monkeypatch.setattr("skbayes.samplers.gaussian.exact.accepts", lambda _: False)
    use_the_general_sampler(monkeypatch)
    shown = [*exact.columns[:4], "sigma", "ridge_scale"]
    assert_same_distribution(
        exact[shown], model.fit(X, y).posterior_draws()[shown], ("mean", 0.05, 0.95)
    )
    assert model.sampler_ == "nuts"


@pytest.mark.parametrize("sampler", ["independence", "nuts"])
def test_a_ridge_under_separation_matches_quadrature(sampler, monkeypatch):
    x = np.random.default_rng(0).normal(size=20)
    if sampler == "nuts":
        use_the_general_sampler(monkeypatch)
    model = BayesianLogisticRegression(
        prior_coef=Ridge(1, autoscale=False), fit_intercept=False, random_state=0
    ).fit(x[:, None], x > 0)
    assert model.sampler_ == sampler
    scale, unit = np.meshgrid(np.geomspace(0.01, 1000, 400), np.linspace(-6, 6, 601))
    logs = special.log_expit(np.multiply.outer(scale * unit, np.abs(x))).sum(axis=-1)
    weights = special.softmax(logs + stats.t(4).logpdf(scale) + np.log(scale) - unit**2 / 2)
    assert_moments(np.log(model.posterior_draws()["ridge_scale"]), weights, np.log(scale))
    assert_moments(np.arcsinh(model.posterior_draws()["x0"]), weights, np.arcsinh(scale * unit))


def test_classes_that_nearly_separate_converge():
    X, y = load_iris(return_X_y=True)
    model = BayesianLogisticRegression(random_state=0).fit(X, y)
    assert model.diagnostics_["converged"] and model.score(X, y) > 0.96


# PyMC's run is short and unrepaired, as in test_against_pymc: its standard errors allow for that.
_UNCHECKED = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


@pytest.mark.parametrize("sampler", ["horseshoe", "nuts", pytest.param("pymc", marks=_UNCHECKED)])
def test_the_horseshoe_follows_sigma(sampler, monkeypatch):
    """With y a fiftieth as noisy as it is wide, by importance sampling over the scales."""
    rng = np.random.default_rng(0)
    X = stats.zscore(rng.normal(size=(30, 3)), ddof=1)
    y = X[:, 0] + 0.02 * rng.normal(size=30)
    if sampler == "nuts":
        use_the_general_sampler(monkeypatch)
    monkeypatch.setattr("skbayes.samplers.pymc.sampler.PyMC.max_repairs", 0)
    options = (
        {"engine": "pymc", "chains": 2, "tune": 400, "target_accept": 0.9}
        if sampler == "pymc"
        else {}
    )
    model = BayesianLinearRegression(
        prior_coef={"x0": Normal(1, 1)} | dict.fromkeys(["x1", "x2"], Horseshoe(1.0, df=3)),
        prior_sigma=Gamma(10, 400),
        random_state=0,
        **options,
    ).fit(X, y)
    assert model.sampler_ == sampler

    size, sd = 200_000, y.std(ddof=1)
    sigma = rng.gamma(10, 1 / 400, size)
    tau = np.abs(rng.standard_cauchy(size)) * sigma / np.sqrt(30)
    spike, slab = (tau * rng.standard_t(3, (2, size))) ** 2, 16 * sd**2 / rng.chisquare(4, size)
    variances = np.vstack([np.ones(size), spike * slab / (spike + slab)]).T / sigma[:, None] ** 2
    residual = y - y.mean() - X[:, 0]
    precision = X.T @ X + np.eye(3) / variances[:, None]
    misfit = residual @ residual - np.linalg.solve(precision, residual @ X) @ (residual @ X)
    logs = np.linalg.slogdet(precision)[1] + np.log(variances).sum(axis=1) + misfit / sigma**2
    weights = special.softmax(-0.5 * logs - 29 * np.log(sigma))
    draws = model.posterior_draws()
    assert_moments(np.log(draws["global_shrinkage"]), weights, np.log(tau / sd))
    assert_moments(draws["sigma"], weights, sigma)
