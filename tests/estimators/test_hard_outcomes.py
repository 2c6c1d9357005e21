"""Degenerate designs, extreme scales and awkward outcomes."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from sklearn.preprocessing import OneHotEncoder

from skbayes import (
    BayesianGLM,
    BayesianLinearRegression,
    BayesianLogisticRegression,
    HierarchicalRegression,
    metrics,
)
from skbayes.priors import Flat, Normal
from tests.helpers import Z, assert_same_distribution, assert_same_means, estimator, mcse, simulate


@pytest.mark.parametrize("kind", ["gaussian", "binary"])
def test_directions_that_the_data_miss_keep_their_prior(kind):
    X, y = simulate(kind)
    X["twin"] = X["x"]
    draws = estimator(kind, "x + twin", prior_coef=Normal(0, 2)).fit(X, y).posterior_draws()
    gap = draws["x"] - draws["twin"]
    assert abs(gap.std() - np.sqrt(8)) < Z * mcse(gap, "sd")
    with pytest.raises(ValueError, match=r"improper.*'x', 'twin'"):
        estimator(kind, "x + twin + z", prior_coef=Flat()).fit(X, y)


def test_more_columns_than_rows():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(8, 30)), rng.normal(size=8)
    draws = (
        BayesianLinearRegression(prior_coef=Normal(0, 2), random_state=0)
        .fit(X, y)
        .posterior_draws()
    )
    unreached = draws.iloc[:, 1:-1] @ np.linalg.svd(X)[2][-1]
    assert stats.kstest(unreached, stats.norm(0, 2).cdf).pvalue > 1e-4
    with pytest.raises(ValueError, match="improper"):
        BayesianLinearRegression(prior_coef=Flat()).fit(X, y)


def test_separation_with_a_flat_prior_is_improper():
    with pytest.raises(ValueError, match=r"improper.*separated.*'x0'"):
        BayesianLogisticRegression(prior_coef=Flat()).fit(
            np.arange(20.0)[:, None], np.arange(20) > 9
        )


@pytest.mark.parametrize(
    ("origin", "degree", "y_scale", "y_shift", "noise"),
    [
        (1e9, 1, 1, 0, 1),
        (1e6, 2, 1, 0, 1),
        (0, 1, 1e12, 0, 1),
        (0, 1, 1, 1e12, 1),
        (0, 1, 1e-12, 0, 1),
        (0, 10, 1, 0, 1e-3),
        (0, 1, 1, 0, 1e-10),
    ],
)
def test_extreme_scales_are_as_accurate_as_qr(origin, degree, y_scale, y_shift, noise):
    rng = np.random.default_rng(0)
    u = rng.uniform(0, 1, 300)
    x, y = origin + 1000 * u, (2 * u + noise * rng.normal(size=300)) * y_scale + y_shift
    basis = np.polynomial.legendre.legvander((x - origin) / 500 - 1, degree)
    fitted = basis @ np.linalg.lstsq(basis, y - y_shift)[0]
    sigma = np.sqrt(((y - y_shift - fitted) ** 2).sum() / (299 - degree))
    model = BayesianLinearRegression(f"poly(x0, {degree}, raw=True)", random_state=0).fit(
        x[:, None], y
    )
    assert np.abs(model.predict(x[:, None]) - y_shift - fitted).max() < Z * sigma / np.sqrt(4000)
    assert abs(model.sigma_ / sigma - 1) < 0.01


@pytest.mark.parametrize("kind", ["student_t", "binary", "gamma"])
def test_mcmc_takes_timestamps_and_huge_outcomes(kind):
    X, y = simulate(kind)
    moved, scale = X.assign(x=1e9 + 1000 * X["x"]), 1 if kind == "binary" else 1e12
    second = estimator(kind, "x + (1 | g)", draws=3000, random_state=1).fit(
        moved, y if kind == "binary" else y * scale
    )
    assert_same_means(estimator(kind, "x + (1 | g)", draws=3000).fit(X, y), X, second, moved, scale)


@pytest.mark.parametrize(("n", "value"), [(30, 5.0), (30, 0.0), (1, 5.0)])
def test_a_constant_y_or_one_row_is_finite(n, value):
    X = np.arange(n, dtype=float)[:, None]
    model = BayesianLinearRegression(random_state=0).fit(X, np.full(n, value))
    low, high = model.predict_interval(X).T
    assert ((low <= value) & (value <= high)).all()
    assert np.isfinite(model.summary()[["mean", "sd"]]).all(axis=None)


@pytest.mark.parametrize("kind", ["student_t", "gamma", "gaussian"])
def test_a_constant_y_under_mcmc_is_a_clear_error(kind):
    with pytest.raises(ValueError, match="y is constant"):
        estimator(kind, "x + (1 | g)").fit(simulate()[0], np.full(120, 3.0))


@pytest.mark.parametrize(
    ("kind", "value", "message"),
    [
        ("poisson", -1, "non-negative"),
        ("binomial", 99, "at most the number of trials"),
        ("negative_binomial", 0.5, "whole number"),
        ("binomial", 0.5, "whole number"),
        ("gamma", 0, "positive"),
    ],
)
def test_outcomes_outside_the_support(kind, value, message):
    X, y = simulate(kind)
    with pytest.raises(ValueError, match=rf"{message}.*1 of 120 rows.*{value}"):
        estimator(kind, "x").fit(X, [value, *y[1:]])


def test_negative_weights():
    with pytest.raises(ValueError, match="Negative values in sample_weight"):
        estimator("gaussian", "x").fit(*simulate(), sample_weight=np.arange(120) - 1)


def test_poisson_takes_rates_with_exposure_as_the_weight():
    X, y = simulate("poisson")
    options = {
        "prior_intercept": Normal(0, 5),
        "prior_coef": Normal(0, 5),
        "center_predictors": False,
    }
    rates = BayesianGLM("x", random_state=0, **options).fit(X, y / X["exposure"], X["exposure"])
    counts = BayesianGLM("x + offset(log(exposure))", random_state=1, **options).fit(X, y)
    assert_same_distribution(rates.posterior_draws(), counts.posterior_draws())
    np.testing.assert_allclose(
        counts.predict(X.assign(exposure=2 * X["exposure"])), 2 * counts.predict(X)
    )
    with pytest.raises(ValueError, match="whole number to have a probability"):
        rates.log_likelihood(X, y / X["exposure"])


def test_one_class_cannot_be_fitted_but_can_be_scored():
    X, y = simulate("binary")
    with pytest.raises(ValueError, match="only one class"):
        estimator("binary", "x").fit(X, np.full(120, "yes"))
    model, rows = estimator("binary", "x").fit(X, y), y == "yes"
    assert metrics.SCORERS["elpd"](model, X[rows], y[rows]) == pytest.approx(
        model.predict_log_proba(X[rows])[:, 1].sum()
    )


@pytest.mark.parametrize(
    ("kind", "names"),
    [("binary", {"no": 9, "yes": 2}), ("multiclass", {"ant": "z", "bee": "a", "cat": "m"})],
)
def test_renaming_labels_changes_no_probability(kind, names):
    X, y = simulate(kind)
    first, second = (
        estimator(kind, "x + a").fit(X, labels) for labels in (y, pd.Series(y).map(names))
    )
    order = np.searchsorted(second.classes_, [names[label] for label in first.classes_])
    error = first.sample_posterior_mean(X).std(axis=0).reshape(120, -1) * np.sqrt(
        2 / first.diagnostics_["min_ess_bulk"]
    )
    assert (np.abs(first.predict_proba(X) - second.predict_proba(X)[:, order]) < Z * error).all()


@pytest.mark.parametrize("kind", ["gaussian", "poisson", "binary"])
@pytest.mark.parametrize(
    ("n_groups", "group_sd"), [(60, 0.5), (1, 0.5), (2, 0.5), (10, 0.0), (6, 4.0)]
)
def test_awkward_groups_converge(kind, n_groups, group_sd):
    """The calibration tests check that such posteriors are right; this, that they are reached."""
    X, y = simulate(kind, n=60, n_groups=n_groups, group_sd=group_sd)
    assert estimator(kind, "x + (1 | g)").fit(X, y).diagnostics_["converged"]


@pytest.mark.parametrize("kind", ["gaussian", "binary", "poisson"])
def test_sparse_input_gives_the_dense_posterior(kind):
    X, y = simulate(kind, n=300)
    columns = sparse.hstack(
        [OneHotEncoder().fit_transform(X[["a", "g"]]), X[["x"]].to_numpy() + 1e6], "csr"
    )
    front = {
        "gaussian": BayesianLinearRegression,
        "binary": BayesianLogisticRegression,
        "poisson": BayesianGLM,
    }[kind]
    dense, thin = (
        front(random_state=k).fit(values, y)
        for k, values in enumerate((columns.toarray(), columns))
    )
    assert_same_distribution(dense.posterior_draws(), thin.posterior_draws(), ("mean", "sd"))
    np.testing.assert_allclose(
        thin.predict_interval(columns), thin.predict_interval(columns.toarray()), atol=1e-6
    )


def test_a_text_column_of_many_levels_with_groups_matches_its_indicators():
    X, y = simulate(n=400, n_groups=50)
    indicators = pd.get_dummies(X["g"], drop_first=True).assign(a=X["a"])
    by_text = HierarchicalRegression("g + (1 | a)", random_state=0).fit(X, y)
    assert_same_means(
        by_text,
        X,
        HierarchicalRegression(".", group_by="a", random_state=1).fit(indicators, y),
        indicators,
    )


def test_an_offset_cannot_act_on_three_classes():
    with pytest.raises(ValueError, match=r"offset\(z\) would be added to every class"):
        estimator("multiclass", "x + offset(z)").fit(*simulate("multiclass"))
