"""Properties that hold for every estimator, whichever sampler runs."""

import copy

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone

import skbayes
from skbayes.priors import Horseshoe
from tests.helpers import assert_same_distribution, assert_same_means, estimator, simulate

MODELS = [
    ("gaussian", "a * x"),
    ("poisson", "x + I(x**2)"),
    ("gaussian", "x + a + (x | g)"),
    ("binary", "x + a + (1 | g)"),
    ("multiclass", "x + a"),
    ("negative_binomial", "x + (1 | g)"),
]
each_model = pytest.mark.parametrize(("kind", "formula"), MODELS)
seeds = st.integers(0, 10_000)
few = settings(max_examples=3)


def results(model, X, y):
    distribution = skbayes.predictive(model, X)
    kind = "mean" if distribution.is_multiclass else "predictive"
    parts = [
        distribution.mean(),
        distribution.interval(0.8, kind),
        distribution.interval(0.8, "mean"),
        distribution.log_density(y),
    ]
    return np.hstack([part.reshape(len(y), -1) for part in parts])


@each_model
@few
@given(seed=seeds)
def test_a_rows_prediction_is_the_same_in_any_batch(kind, formula, seed):
    X, y = simulate(kind, seed=seed)
    model, rng = estimator(kind, formula).fit(X, y), np.random.default_rng(seed)
    X.loc[::30, "g"] = ["new", "newer", "new", "newest"]
    expected = results(model, X, y)
    model.sample_posterior_predictive(X)
    for rows in (rng.integers(120, size=600), [30], [7]):
        batch = X.iloc[rows][rng.permutation(X.columns)]
        np.testing.assert_allclose(
            results(model, batch, y[rows]), expected[rows], rtol=1e-9, atol=1e-11
        )


@pytest.mark.parametrize(
    ("kind", "formula"), [*MODELS, ("gaussian", "0 + a + x"), ("gamma", "a / x")]
)
@few
@given(
    seed=seeds, scale=st.sampled_from([1e-6, -3.0, 1e5]), origin=st.sampled_from([-40.0, 1000.0])
)
def test_units_and_origins_change_no_prediction(kind, formula, seed, scale, origin):
    X, y = simulate(kind, seed=seed)
    moved = X.assign(x=scale * (X["x"] + origin))
    y_scale, y_shift = (abs(scale), origin * abs(scale)) if kind == "gaussian" else (1, 0)
    second = estimator(kind, formula, random_state=1).fit(
        moved, y * y_scale + y_shift if kind == "gaussian" else y
    )
    assert_same_means(estimator(kind, formula).fit(X, y), X, second, moved, y_scale, y_shift)


@each_model
@few
@given(seed=seeds)
def test_weights_are_repeated_rows(kind, formula, seed):
    X, y = simulate(kind, seed=seed)
    weights = np.random.default_rng(seed).integers(0, 4, len(y))
    X.loc[weights == 0, ["a", "g"]] = "only where the weight is zero"
    weighted, rows = (
        estimator(kind, formula).fit(X, y, weights),
        np.repeat(np.arange(len(y)), weights),
    )
    repeated = estimator(kind, formula, random_state=1).fit(X.iloc[rows], y[rows])
    np.testing.assert_allclose(weighted.prior_summary()["scale"], repeated.prior_summary()["scale"])
    assert_same_distribution(
        weighted.posterior_draws(), repeated.posterior_draws(), ("mean", 0.25, 0.75)
    )


@each_model
@few
@given(seed=seeds)
def test_the_container_does_not_matter(kind, formula, seed):
    X, y = simulate(kind, seed=seed)
    X = X[["x", "a", "g"]]
    model = estimator(kind, formula)
    expected = model.fit(X, y).sample_posterior_mean(X[:9])
    frames = [
        X.astype(object),
        X.astype({"a": "category", "g": "category"}),
        X.convert_dtypes(),
        X.convert_dtypes(dtype_backend="pyarrow"),
        X.set_index(X["a"].to_numpy()),
        pl.from_pandas(X),
        pl.from_pandas(X).cast({"a": pl.Categorical, "g": pl.Categorical}),
    ]
    for frame in frames:
        np.testing.assert_array_equal(model.sample_posterior_mean(frame[:9]), expected)
        np.testing.assert_array_equal(
            clone(model).fit(frame, pl.Series(y)).sample_posterior_mean(X[:9]), expected
        )
    by_position = formula.replace("x", "x0").replace("a", "x1").replace("g", "x2")
    array = X.to_numpy()
    np.testing.assert_array_equal(
        estimator(kind, by_position).fit(array, list(y)).sample_posterior_mean(array[:9]), expected
    )


@pytest.mark.parametrize(
    ("kind", "formula", "options"),
    [*((*pair, {}) for pair in MODELS), ("binary", "x + z", {"prior_coef": Horseshoe()})],
)
@few
@given(seed=seeds)
def test_threads_do_not_change_the_draws_and_chains_differ(kind, formula, options, seed):
    X, y = simulate(kind, n=400, seed=seed)
    one, three = (
        estimator(kind, formula, n_jobs=n, random_state=seed, **options).fit(X, y).posterior_draws()
        for n in (1, 3)
    )
    pd.testing.assert_frame_equal(one, three, check_exact=True)
    assert one.iloc[:, 0].groupby("chain").mean().nunique() == 4


@each_model
@few
@given(seed=seeds)
def test_fitting_again_is_a_fresh_fit_and_inputs_are_untouched(kind, formula, seed):
    X, y = simulate(kind, seed=seed)
    weights, model = np.ones(len(y)), estimator(kind, formula)
    before = copy.deepcopy((X, y, weights, model.get_params()))
    other, outcomes = simulate(kind, n=50, n_groups=5, seed=seed + 1)
    model.fit(other, outcomes).fit(X, y, weights)
    results(model, X, y)
    pd.testing.assert_frame_equal(
        model.posterior_draws(), clone(model).fit(X, y, weights).posterior_draws()
    )
    pd.testing.assert_frame_equal(X, before[0])
    np.testing.assert_equal((y, weights, model.get_params()), before[1:])
