"""The predictive distribution against plain sums over the draws, and against quadrature."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import skbayes
from skbayes import BayesianLinearRegression, metrics
from skbayes.posterior.mixture import TOLERANCE
from skbayes.priors import Gamma
from tests.helpers import FAMILIES, KINDS, Z, estimator, simulate


def components(kind, model, X):
    """SciPy's distribution for each draw and row."""
    mean, draws = model.sample_posterior_mean(X), model.posterior_draws()
    sigma, aux = (
        draws.filter(regex=name).to_numpy() for name in ("^sigma$", "^(nu|dispersion|shape)$")
    )
    return {
        "gaussian": lambda: stats.norm(mean, sigma),
        "student_t": lambda: stats.t(aux, mean, sigma),
        "poisson": lambda: stats.poisson(mean),
        "negative_binomial": lambda: stats.nbinom(aux, aux / (aux + mean)),
        "binomial": lambda: stats.binom(X["n"], mean / X["n"].to_numpy()),
        "gamma": lambda: stats.gamma(aux, scale=mean / aux),
    }[kind]()


@pytest.mark.parametrize("kind", FAMILIES)
@pytest.mark.parametrize(("formula", "n"), [("x + a", 2000), ("x + (x | g)", 60)])
def test_everything_is_the_mixture_over_the_draws(kind, formula, n):
    X, y = simulate(kind, n=n)
    model = estimator(kind, formula).fit(X, y)
    X, y = X[:12].assign(x=[*X["x"][:11], 4.0]), y[:12]
    ours, parts = skbayes.predictive(model, X), components(kind, model, X)
    np.testing.assert_allclose(ours.mean(), parts.mean().mean(axis=0), rtol=1e-10)
    np.testing.assert_allclose(
        ours.std() ** 2, parts.var().mean(axis=0) + parts.mean().var(axis=0), rtol=1e-9
    )
    np.testing.assert_allclose(ours.cdf(y), parts.cdf(y).mean(axis=0), atol=2e-7)
    densities = parts.logpmf(y) if ours.discrete else parts.logpdf(y)
    np.testing.assert_allclose(model.log_likelihood(X, y), densities, rtol=1e-8, atol=1e-10)
    np.testing.assert_allclose(
        ours.log_density(y), special.logsumexp(densities, axis=0, b=1 / 4000), rtol=1e-9
    )
    levels = [1e-4, 0.025, 0.5, 0.9]
    for level, quantile in zip(levels, model.predict_quantiles(X, levels).T):
        if ours.discrete:
            assert (parts.cdf(quantile - 1).mean(axis=0) < level).all()
            assert (parts.cdf(quantile).mean(axis=0) >= level).all()
        else:
            np.testing.assert_allclose(parts.cdf(quantile).mean(axis=0), level, rtol=1e-5)
    np.testing.assert_allclose(
        model.predict_interval(X, 0.5, "mean"), np.quantile(parts.mean(), [0.25, 0.75], axis=0).T
    )
    simulated = model.sample_posterior_predictive(X, random_state=0)
    uniform = np.random.default_rng(0).uniform(
        parts.cdf(simulated - ours.discrete), parts.cdf(simulated)
    )
    assert stats.kstest(uniform.ravel(), "uniform").pvalue > 1e-4


@pytest.mark.parametrize("kind", ["poisson", "negative_binomial", "binomial"])
@pytest.mark.parametrize("size", [1, 300, 10**6])
def test_counts_of_any_size_where_the_mean_is_far_less_sure_than_the_noise(kind, size):
    X, y = simulate(kind, n=24)
    model = estimator(kind, "x + offset(log(exposure))").fit(X, y)
    column = "n" if kind == "binomial" else "exposure"
    X = X[:8].assign(x=np.linspace(-4, 4, 8), **{column: size})
    ours, parts = skbayes.predictive(model, X), components(kind, model, X)
    levels = [0.001, 0.3, 0.975]
    for level, quantile in zip(levels, ours.quantile(levels).T):
        up_to = parts.cdf(quantile).mean(axis=0)
        assert (parts.cdf(quantile - 1).mean(axis=0) < level + TOLERANCE).all()
        assert (up_to >= level - TOLERANCE).all()
        np.testing.assert_allclose(ours.cdf(quantile), up_to, atol=TOLERANCE)


@pytest.mark.parametrize("sigma_formula", [None, "x", "0 + offset(log(z))"])
def test_gaussian_rows_with_a_sigma_of_their_own(sigma_formula):
    X, y = simulate(n=240, n_groups=24)
    model = estimator("gaussian", "x + (1 | g)", sigma_formula=sigma_formula).fit(X, y)
    X, y, draws = X[:12].assign(g=["new", "g1"] * 6), y[:12], model.posterior_draws()
    column = {name: draws[[name]].to_numpy() for name in draws}
    x, is_new = X["x"].to_numpy(), (X["g"] == "new").to_numpy()
    if sigma_formula == "x":
        sigma = np.exp(column["log_sigma(Intercept)"] + column["log_sigma(x)"] * x)
    else:
        sigma = column.get("sigma", X["z"].to_numpy())
    effect = model.group_draws("g")["Intercept"][["g1"]].to_numpy() * ~is_new
    parts = stats.norm(
        column["Intercept"] + column["x"] * x + effect,
        np.hypot(sigma, column["sd(Intercept|g)"] * is_new),
    )
    ours = skbayes.predictive(model, X)
    points = y + np.arange(-2, 3)[:, None]
    expected = parts.cdf(points[:, None]).mean(axis=1)
    np.testing.assert_allclose(ours.cdf(points.T).T, expected, atol=2e-7)
    for level in (1e-4, 0.3, 0.975):
        np.testing.assert_allclose(parts.cdf(ours.quantile(level)).mean(axis=0), level, rtol=1e-5)


def test_an_outcome_fifty_sds_out():
    X, y = simulate()
    model = estimator("gaussian", "x").fit(X, y)
    far = np.sum(model.predict(X, return_std=True) * np.array([[1], [50]]), axis=0)
    expected = special.logsumexp(components("gaussian", model, X).logpdf(far), axis=0, b=1 / 4000)
    np.testing.assert_allclose(skbayes.predictive(model, X).log_density(far), expected)


@pytest.mark.parametrize("kind", KINDS)
def test_every_method_and_scorer_takes_groups_weights_and_new_groups(kind):
    X, y = simulate(kind)
    model = estimator(kind, "x + (x | g)").fit(X, y, X["exposure"])
    X, y = X[:10].assign(g=["new", *X["g"][1:10]]), y[:10]
    classes = (3,) * (kind == "multiclass")
    assert model.predict_interval(X).shape == (10, *classes, 2)
    assert model.predict_quantiles(X, [0.1, 0.5, 0.9]).shape == (10, *classes, 3)
    assert model.sample_posterior_mean(X, 7).shape == (7, 10, *classes)
    assert model.sample_posterior_predictive(X, 5000).shape == (5000, 10)
    assert np.isfinite(model.log_likelihood(X, y)).all()
    for name in [
        "elpd",
        "mean_log_density",
        *(() if classes else ("neg_crps", "within_80", *metrics.SCORERS)),
    ]:
        for stable in {False, "mae" in name}:
            assert np.isfinite(
                metrics.get_scorer(name, stable)(model, X, y, sample_weight=X["exposure"])
            )


def test_a_new_class_keeps_its_schools_effect_and_new_labels_are_independent():
    X, y = simulate(n=240, group_sd=2)
    model = estimator("gaussian", "(1 | g/a)").fit(X, y)
    new = pd.DataFrame({"g": ["g1", "g1", "g1", "g2"], "a": ["new", "new", "newer", "new"]})
    draws, school = (
        model.posterior_draws(),
        model.group_draws("g")["Intercept"][new["g"]].to_numpy(),
    )
    known = draws[["Intercept"]].to_numpy() + school
    np.testing.assert_allclose(model.predict(new), known.mean(axis=0))
    unit = (model.sample_posterior_mean(new) - known) / draws[["sd(Intercept|g:a)"]].to_numpy()
    np.testing.assert_allclose(unit[:, 0], unit[:, 1])
    np.testing.assert_allclose(np.cov(unit[:, 1:].T), np.eye(3), atol=Z * np.sqrt(2 / 4000))
    noise = (draws["sigma"] ** 2 + draws["sd(Intercept|g:a)"] ** 2).mean()
    np.testing.assert_allclose(
        model.predict(new, return_std=True)[1] ** 2, known.var(axis=0) + noise
    )
    np.testing.assert_allclose(
        skbayes.predictive(model, X[["x"]], group_effects=False).mean(), model.intercept_
    )


def test_a_new_groups_correlated_effects_are_drawn_jointly():
    X, y = simulate(group_sd=1)
    model = estimator("gaussian", "z + (z | g)").fit(X, y)
    new, draws = pd.DataFrame({"z": [0.0, 1.0], "g": "new"}), model.posterior_draws()
    effects = (
        model.sample_posterior_mean(new)
        - skbayes.predictive(model, new, group_effects=False).sample_mean()
    )
    first, second = (
        effects[:, 0] / draws["sd(Intercept|g)"],
        np.diff(effects)[:, 0] / draws["sd(z|g)"],
    )
    cor = draws["cor(Intercept,z|g)"]
    assert stats.kstest((second - cor * first) / np.sqrt(1 - cor**2), "norm").pvalue > 1e-4


@pytest.mark.parametrize("kind", ["binomial", "poisson"])
def test_a_new_group_is_integrated_over(kind):
    X, y = simulate(kind, group_sd=1.5, n_groups=20)
    model = estimator(kind, "(1 | g)").fit(X, y)
    draws, new = model.posterior_draws(), pd.DataFrame({"g": "new", "n": [10] * 11})
    intercept, sd = draws[["Intercept"]].to_numpy(), draws[["sd(Intercept|g)"]].to_numpy()
    grid = np.linspace(-7, 7, 141)
    eta, weights = intercept + sd * grid, special.softmax(-(grid**2) / 2)
    parts = (
        stats.binom(10, special.expit(eta)) if kind == "binomial" else stats.poisson(np.exp(eta))
    )
    ours = skbayes.predictive(model, new)
    for count, found in enumerate(np.exp(ours.log_density(np.arange(11)))):
        pmf = parts.pmf(count)
        expected = (pmf @ weights).mean()
        assert abs(found - expected) < Z * np.sqrt(
            ((pmf**2 @ weights).mean() - expected**2) / 16_000
        )
    np.testing.assert_allclose(
        np.exp(ours.log_density(np.arange(11))).cumsum(), ours.cdf(np.arange(11))
    )
    if kind == "poisson":
        np.testing.assert_allclose(ours.mean(), np.exp(intercept + np.median(sd**2) / 2).mean())
    else:
        assert abs(ours.mean()[0] - (parts.mean() @ weights).mean()) < Z * 5 / np.sqrt(16_000)


@pytest.mark.parametrize("kind", ["poisson", "student_t", "gamma", "binomial"])
def test_a_new_groups_density_where_the_noise_is_tiny_beside_the_groups(kind):
    rng, g, n = np.random.default_rng(0), np.repeat(np.arange(20), 10), 10**6
    eta, at = 1.5 * rng.normal(size=20)[g], np.linspace(-4, 4, 9)
    # With so little noise, y has the density of eta times the slope of the link.
    y, outcomes, centre, slope = {
        "poisson": (rng.poisson(n * np.exp(eta)), n * np.exp(at), np.log(n), np.exp(-at) / n),
        "student_t": (eta + 1e-3 * rng.standard_t(3, 200), at, 0, 1),
        "gamma": (rng.gamma(1e4, np.exp(eta) / 1e4), np.exp(at), 0, np.exp(-at)),
        "binomial": (
            rng.binomial(n, special.expit(eta)),
            n * special.expit(at),
            0,
            1 / (n * stats.logistic.pdf(at)),
        ),
    }[kind]
    model = estimator(kind, "(1 | g)").fit(pd.DataFrame({"g": g, "n": n}), y)
    draws = model.posterior_draws()
    parts = slope * stats.norm.pdf(
        centre + at, draws[["Intercept"]].to_numpy(), draws[["sd(Intercept|g)"]].to_numpy()
    )
    ours = skbayes.predictive(model, pd.DataFrame({"g": [99] * 9, "n": n}))
    found = np.exp(ours.log_density(outcomes.round() if ours.discrete else outcomes))
    assert (abs(found - parts.mean(axis=0)) < Z * parts.std(axis=0) / np.sqrt(len(parts))).all()


def test_a_new_groups_mean_is_stable_with_three_groups():
    X, y = simulate("poisson", n_groups=3, group_sd=1)
    means = [
        estimator("poisson", "(1 | g)", random_state=s)
        .fit(X, y)
        .predict(pd.DataFrame({"g": ["new"]}))
        for s in range(6)
    ]
    assert np.std(means) < 0.05 * np.mean(means)


def test_a_moment_that_does_not_exist_points_to_stable():
    X, y = simulate()
    model = estimator("student_t", "x", prior_aux=Gamma(100, 100)).fit(X, y)
    with pytest.raises(ValueError, match=r"does not exist.*stable=True"):
        metrics.prediction_summary(model, X, y)
    assert np.isfinite(metrics.prediction_summary(model, X, y, stable=True)).all()


def test_aggregate_matches_the_draws():
    X, y = simulate("poisson", n=700)
    model = estimator("poisson", "x + a + (1 | g)").fit(X, y)
    X.loc[::9, "g"] = "new"
    ours, means = skbayes.predictive(model, X), model.sample_posterior_mean(X)
    by_level = ours.aggregate(by="a", weights=X["exposure"])
    for level, rows in X.groupby("a").indices.items():
        np.testing.assert_allclose(
            by_level[level], np.average(means[:, rows], axis=1, weights=X["exposure"][rows])
        )
    total, simulated = (
        ours.aggregate(stat="sum", kind=k, random_state=0)["sum"] for k in ("mean", "predictive")
    )
    np.testing.assert_allclose(total, means.sum(axis=1))
    assert stats.kstest((simulated - total) / np.sqrt(total), "norm").pvalue > 1e-4
    treated, control = (
        skbayes.predictive(model, X.assign(a=a)).aggregate()["mean"] for a in ("top", "low")
    )
    np.testing.assert_allclose(
        np.log(treated / control), model.posterior_draws()["a[T.top]"], atol=1e-12
    )


def peak_megabytes(function):
    tracemalloc.start()
    function()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def test_scores_and_intervals_work_in_blocks():
    X, y = simulate(n=10_000)
    model = estimator("gaussian", "x + a", n_jobs=2).fit(X, y)
    assert (
        peak_megabytes(lambda: (metrics.bayes_scorer(model, X, y), model.predict_interval(X))) < 32
    )  # All draws: 320.


def test_a_result_too_large_for_memory_is_refused():
    model = BayesianLinearRegression().fit(np.arange(9.0)[:, None], np.arange(9) % 2)
    with pytest.raises(ValueError, match=r"10,000,000 rows would take 298.0 GB.*predict_interval"):
        model.sample_posterior_predictive(np.zeros((10_000_000, 1)))
