"""The ridge: where it is the default, how it scales columns, and that batches leave it exact."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from scipy import sparse, special, stats
from sklearn.base import clone
from sklearn.linear_model import BayesianRidge, LogisticRegression

import skbayes
from skbayes import BayesianLinearRegression, BayesianLogisticRegression, HierarchicalRegression
from skbayes.priors import Normal, Ridge
from tests.helpers import KINDS, Z, assert_same_means, estimator, simulate


def scales(model, X, y, **weights):
    return model.set_params(prior_only=True).fit(X, y, **weights).prior_summary()["scale"]


@pytest.mark.parametrize("kind", KINDS)
def test_it_is_the_default_only_without_a_formula(kind):
    X, y = simulate(kind)
    X = X[["x", "z", "a", *["n"] * (kind == "binomial")]]
    model = estimator(kind, ".")
    assert "ridge_scale" not in model.fit(X, y).summary().index
    explicit = model.set_params(prior_coef=Ridge()).fit(X, y).posterior_draws()
    default = model.set_params(formula=None, prior_coef=None).fit(X, y).posterior_draws()
    assert "ridge_scale" in default
    pd.testing.assert_frame_equal(default, explicit)


def test_a_dict_gives_it_to_some_terms_or_takes_some_from_it():
    X, y = simulate()
    table = estimator("gaussian", "x + g", prior_coef={"g": Ridge()}).fit(X, y).prior_summary()
    assert table["given"].str.startswith("Ridge").sum() == 7
    model = HierarchicalRegression(group_by="g", prior_coef={"x": Normal(0, 1)})
    given = model.fit(X[["x", "z", "g"]], y).prior_summary()["given"]
    assert given["x"].startswith("Normal") and given["z"] == "Ridge(scale=1)"
    with pytest.raises(ValueError, match="one ridge"):
        estimator("gaussian", "x + z", prior_coef={"x": Ridge(1), "z": Ridge(2)}).fit(X, y)


def test_prior_draws_follow_its_definition():
    X, y = simulate()
    draws = (
        estimator("gaussian", "x + z", prior_coef=Ridge(), prior_only=True)
        .fit(X, y)
        .posterior_draws()
    )
    half_cauchy = lambda value: 2 * stats.cauchy(scale=0.5**0.5).cdf(value) - 1  # noqa: E731
    assert stats.kstest(draws["ridge_scale"], half_cauchy).pvalue > 1e-4
    assert (
        stats.kstest(
            draws["z"] * X["z"].std() / y.std(ddof=1) / draws["ridge_scale"], "norm"
        ).pvalue
        > 1e-4
    )


def test_a_rare_indicator_is_scaled_as_a_common_one_in_any_form():
    rows = np.arange(400)
    X = np.column_stack([rows % 2, rows < 3, rows > 5, 7 - 10.0 * (rows < 3), -10.0 * (rows < 3)])
    dense = scales(BayesianLogisticRegression(), X, rows % 2).iloc[1:6]
    np.testing.assert_allclose(dense / dense.iloc[0], [1, 1, 1, 0.1, 0.1])
    np.testing.assert_allclose(
        scales(BayesianLogisticRegression(), sparse.csr_array(X), rows % 2).iloc[1:6], dense
    )
    text = pd.DataFrame(
        {"a": np.where(rows < 3, "rare", np.where(rows % 2, "p", "q")), "b": rows < 3}
    )
    assert np.ptp(scales(BayesianLogisticRegression(), text, rows % 2).iloc[1:4]) < 1e-12


@pytest.mark.parametrize("kind", ["gaussian", "binary"])
@pytest.mark.parametrize("width", [8, 330])
def test_dense_sparse_and_standardised_columns_predict_alike(kind, width):
    rng = np.random.default_rng(0)
    X = rng.exponential(size=(200, width)) * (rng.random((200, width)) < 0.08)
    X[np.arange(width) % 200, np.arange(width)] = 1.0
    y = X[:, :8].sum(axis=1) + rng.normal(size=200)
    y, model = y if kind == "gaussian" else y > 0.5, estimator(kind, ".").set_params(formula=None)
    first = clone(model).fit(X, y)
    for other in (sparse.csr_array(X), stats.zscore(X)):
        assert_same_means(first, X, model.set_params(random_state=1).fit(other, y), other)


def test_it_predicts_as_bayesian_ridge_does_and_far_better_than_weak_priors():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1060, 50))
    y = X @ rng.normal(0, 0.15, 50) + rng.normal(size=1060)
    models = (
        BayesianLinearRegression(random_state=0),
        BayesianRidge(),
        BayesianLinearRegression(".", random_state=0),
    )
    ours, theirs, weak = (np.std(y[60:] - m.fit(X[:60], y[:60]).predict(X[60:])) for m in models)
    assert ours < 1.02 * theirs and ours < 0.7 * weak


def test_one_far_row_does_not_silence_a_predictor():
    rng = np.random.default_rng(3)
    X = np.column_stack([np.append(rng.normal(size=300), 5000), rng.normal(size=(301, 2))])
    y = rng.random(301) < special.expit(1.5 * X[:, 0] - 2)
    slope = BayesianLogisticRegression(random_state=0).fit(X, y).summary().loc["x0"]
    best = LogisticRegression(C=np.inf).fit(X[:-1], y[:-1]).coef_[0, 0]
    assert slope["lower"] < best < slope["upper"]


@pytest.mark.parametrize("options", [{}, {"formula": "x + rare + a", "prior_coef": {"a": Ridge()}}])
def test_batches_and_dask_give_the_draws_of_one_fit(options, tmp_path):
    X, y = simulate(n=120)
    # The first batches alone would each have another commonest value.
    X = (
        X[["x", "a"]]
        .astype({"a": "category"})
        .assign(rare=np.repeat([5.0, 0, 2], [30, 10, 80]) ** 3)
    )
    X["often"] = np.repeat([1.0, 4, 1], [20, 80, 20])
    weights, model = 1 + np.arange(120) % 3, BayesianLinearRegression(random_state=0, **options)
    whole = clone(model).fit(X, y, weights).posterior_draws()
    for rows in np.array_split(np.arange(120), 4):
        skbayes.save(model.partial_fit(X.iloc[rows], y[rows], weights[rows]), tmp_path / "model")
        model = skbayes.load(tmp_path / "model")
    assert model.sampler_ == "exact"
    np.testing.assert_allclose(model.posterior_draws(), whole, atol=1e-7)
    model.fit(dd.from_pandas(X, npartitions=3), y, weights)
    np.testing.assert_allclose(model.posterior_draws(), whole, atol=1e-7)


def test_batches_cannot_switch_to_it():
    X, y = simulate()
    model = BayesianLinearRegression("x + z").partial_fit(X, y).set_params(prior_coef=Ridge())
    with pytest.raises(ValueError, match="start from a clone"):
        model.partial_fit(X, y)


def test_it_can_shrink_a_formula_for_the_noise():
    X, y = simulate(n=300)
    y = y * np.exp(0.5 * X["z"])
    model = estimator("gaussian", "x", sigma_formula="x + z + g", prior_sigma=Ridge()).fit(X, y)
    table = model.summary()
    assert "ridge_scale(log_sigma)" in table.index
    assert abs(table.loc["log_sigma(z)", "mean"] - 0.5) < Z * table.loc["log_sigma(z)", "sd"] < 0.45
