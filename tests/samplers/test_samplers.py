"""The samplers against closed forms, quadrature and one another."""

import numpy as np
import pandas as pd
import pytest
from arviz_stats.base import array_stats
from scipy import special, stats
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from skbayes import BayesianLinearRegression, BayesianLogisticRegression, HierarchicalRegression
from skbayes.priors import Flat, Horseshoe, Normal
from skbayes.samplers.diagnostics import chain_statistics, ess_of_mean
from tests.helpers import (
    Z,
    assert_same_distribution,
    estimator,
    mcse,
    read,
    simulate,
    use_the_general_sampler,
)


def test_flat_priors_give_the_student_t_posterior():
    rng = np.random.default_rng(0)
    X, y = rng.normal(5, 2, (12, 2)), rng.normal(size=12)
    model = BayesianLinearRegression(
        prior_intercept=Flat(), prior_coef=Flat(), prior_sigma=Flat(), draws=10_000, random_state=0
    )
    draws, design = model.fit(X, y).posterior_draws(), np.column_stack([np.ones(12), X])
    estimate, (squares,) = np.linalg.lstsq(design, y)[:2]
    df, unscaled = 12 - 3 - 1, np.linalg.inv(design.T @ design).diagonal()
    for k in range(3):
        assert (
            stats.kstest(
                draws.iloc[:, k], stats.t(df, estimate[k], np.sqrt(squares / df * unscaled[k])).cdf
            ).pvalue
            > 1e-4
        )
    assert stats.kstest(squares / draws["sigma"] ** 2, stats.chi2(df).cdf).pvalue > 1e-4


@pytest.mark.parametrize(
    ("n", "n_events"), [(20, 10), (10_000, 3)], ids=["separation", "rare events"]
)
def test_skewed_logistic_posteriors_match_quadrature(n, n_events):
    x = np.resize(np.linspace(-1, 1, 20), n)
    y = x > 0 if n == 20 else np.isin(np.arange(n), [19, 38, 55])
    assert y.sum() == n_events
    model = BayesianLogisticRegression(
        prior_intercept=Normal(0, 5), prior_coef=Normal(0, 10), random_state=0
    )
    draws = model.fit(x[:, None], y).posterior_draws()
    a, b = np.meshgrid(np.linspace(-35, 15, 600), np.linspace(-15, 50, 600))
    log_density = -(a**2) / 50 - b**2 / 200 + n_events * a + x[y].sum() * b
    log_density -= n / 20 * np.logaddexp(0, a[..., None] + b[..., None] * x[:20]).sum(axis=-1)
    weights = special.softmax(log_density)
    for name, grid in (("Intercept", a), ("x0", b)):
        mean = (weights * grid).sum()
        assert abs(draws[name].mean() - mean) < Z * mcse(draws[name])
        assert abs(draws[name].std() - np.sqrt((weights * (grid - mean) ** 2).sum())) < Z * mcse(
            draws[name], "sd"
        )


def test_eight_schools_match_quadrature():
    schools = read("eight_schools")
    model = HierarchicalRegression(
        "y ~ (1 | school)", sigma_formula="0 + offset(log(sigma))", random_state=0
    )
    tau = (
        model.set_params(prior_intercept=Flat(), prior_group_sd=Flat())
        .fit(schools)
        .posterior_draws()["sd(Intercept|school)"]
    )
    grid = np.linspace(0.005, 300, 30_000)[:, None]
    precision, y = 1 / (schools["sigma"].to_numpy() ** 2 + grid**2), schools["y"].to_numpy()
    pooled = (precision @ y / precision.sum(axis=1))[:, None]
    log_density = 0.5 * (
        (np.log(precision) - precision * (y - pooled) ** 2).sum(axis=1)
        - np.log(precision.sum(axis=1))
    )
    for share in (0.05, 0.5, 0.95):
        expected = grid[np.searchsorted(special.softmax(log_density).cumsum(), share), 0]
        assert abs(tau.quantile(share) - expected) < Z * mcse(tau, share) + 0.01


def crossed_table():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            name: rng.integers(k, size=2500)
            for name, k in {"p": 150, "q": 130, "r": 35, "s": 5}.items()
        }
    )
    X["x"], X["w"] = rng.normal(size=2500), X["r"] % 4
    effects = sum(rng.normal(0, sd, 150)[X[name]] for name, sd in zip("pqrs", [0.7, 0.2, 0.4, 0.5]))
    return X, X["x"] + effects + rng.normal(size=2500)


@pytest.mark.parametrize(
    ("sampler", "formula", "options"),
    [
        ("collapsed", "x + (x | s) + (1 | r)", {}),
        ("collapsed", "x + (w + x | r) + (1 | s)", {}),  # w is constant within each r.
        ("crossed", "x + (1 | p) + (1 | q) + (0 + x | r) + (1 | s)", {}),
        ("horseshoe", "x + p + q + r + s", {"prior_coef": Horseshoe(df=3)}),
    ],
)
def test_special_samplers_agree_with_the_hamiltonian_one(sampler, formula, options, monkeypatch):
    X, y = crossed_table()
    weights = 1 + np.arange(2500) % 3 / 2
    special_fit = HierarchicalRegression(formula, random_state=0, **options).fit(X, y, weights)
    use_the_general_sampler(monkeypatch)
    general = clone(special_fit).fit(X, y, weights)
    assert (special_fit.sampler_, general.sampler_) == (sampler, "nuts")
    assert_same_distribution(special_fit.posterior_draws(), general.posterior_draws())
    for group in "rs" if "|" in formula else "":
        assert_same_distribution(
            *(fit.group_draws(group).iloc[:, :2] for fit in (special_fit, general))
        )


@pytest.mark.parametrize("noise", [1e-2, 1e-4])
def test_student_t_groups_far_apart_beside_the_noise_need_no_repair(noise):
    rng, g = np.random.default_rng(0), np.repeat(np.arange(20), 10)
    y = 1.5 * rng.normal(size=20)[g] + noise * rng.standard_t(3, 200)
    model = estimator("student_t", "(1 | g)").fit(pd.DataFrame({"g": g}), y)
    assert model.diagnostics_["n_repairs"] == 0
    sigma = model.summary().loc["sigma"]
    assert abs(sigma["mean"] - noise) < Z * sigma["sd"]


def test_the_horseshoe_finds_few_signals_among_more_columns_than_rows():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40, 120))
    model = BayesianLinearRegression(prior_coef=Horseshoe(par_ratio=0.05), random_state=0)
    model.fit(X, 3 * X[:, 0] - 2 * X[:, 1] + 0.5 * rng.normal(size=40))
    summary = model.summary()
    assert (np.abs(model.coef_[:2] - [3, -2]) < Z * summary["sd"].iloc[1:3]).all()
    assert np.abs(model.coef_[2:]).max() < summary.loc["sigma", "mean"]


def test_diagnostics_match_arviz():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(5, 4, 500))
    for step in range(1, 500):
        values[..., step] += np.array([0, 0.5, 0.97, -0.4, 0.3])[:, None] * values[..., step - 1]
    values[1, 0] += 1
    values[4] = values[4].round()
    found = chain_statistics(values)
    np.testing.assert_allclose(found["r_hat"], array_stats.rhat(values), rtol=1e-4)
    np.testing.assert_allclose(found["ess_bulk"], array_stats.ess(values, method="bulk"), rtol=1e-2)
    np.testing.assert_allclose(
        found["ess_tail"], array_stats.ess(values, method="tail", prob=(0.05, 0.95)), rtol=1e-2
    )
    np.testing.assert_allclose(
        ess_of_mean(values), array_stats.ess(values, method="mean"), rtol=1e-2
    )


def test_a_bad_start_is_repaired():
    X, y = simulate("poisson")
    model = estimator("poisson", "x + (x | g)", tune=0, target_accept=0.3, draws=50).fit(X, y)
    assert model.diagnostics_["n_repairs"] > 0
    assert model.diagnostics_["converged"]
    assert model.posterior_draws().shape[0] == 200


def test_what_cannot_be_repaired_is_named_in_a_warning(monkeypatch):
    """An exact fit makes the posterior pile up without limit at a sigma of zero."""
    monkeypatch.setattr("skbayes.samplers.hamiltonian.sampler.NoUTurn.max_repairs", 1)
    x = np.random.default_rng(0).normal(size=30)
    with pytest.warns(ConvergenceWarning, match=r"'sigma'.*try more informative priors"):
        model = BayesianLinearRegression(".", family="student_t", random_state=0).fit(
            x[:, None], 2 * x
        )
    assert not model.diagnostics_["converged"]


def test_a_fit_so_exact_that_the_chains_reach_nan_is_an_error():
    x = np.arange(20.0)
    for formula in (None, "."):
        with pytest.raises(ValueError, match="fit y exactly"):
            BayesianLinearRegression(formula, family="student_t", random_state=0).fit(
                x[:, None], 2 * x
            )


def test_groups_of_three_rows_with_their_own_mean_and_sigma_do_not_diverge():
    rng, g = np.random.default_rng(0), np.arange(300) // 3
    y = rng.normal(size=100)[g] + np.exp(rng.normal(size=100))[g] * rng.normal(size=300)
    model = HierarchicalRegression("(1 | g)", sigma_formula="(1 | g)", random_state=0)
    assert model.fit(pd.DataFrame({"g": g}), y).diagnostics_["converged"]
