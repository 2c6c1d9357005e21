"""Batches and Dask collections give the posterior of one fit on all rows."""

import dask.array as da
import dask.dataframe as dd
import joblib
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster, get_task_stream
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, cross_validate

import skbayes
from skbayes import BayesianLinearRegression, metrics
from skbayes.priors import Laplace
from tests.helpers import estimator, simulate

X, y = simulate(n=300)
WEIGHTS = np.arange(300) % 3


def assert_same_fit(first, second):
    pd.testing.assert_frame_equal(
        first.posterior_draws(), second.posterior_draws(), rtol=1e-7, atol=1e-9
    )


@pytest.mark.parametrize("formula", ["a * x + I(z**2) + offset(n)", "0 + a + x"])
@pytest.mark.parametrize("size", [1, 70])
def test_partial_fit_is_exact(formula, size):
    table, model = X.astype({"a": "category"}), estimator("gaussian", formula)
    for start in range(1, 300, size):
        rows = slice(start, start + size)
        model.partial_fit(table[rows], y[rows], WEIGHTS[rows])
    whole = clone(model).fit(table, y, WEIGHTS)
    assert_same_fit(model, whole)
    assert metrics.waic(model, table, y, WEIGHTS).elpd == pytest.approx(
        metrics.waic(whole, table, y, WEIGHTS).elpd
    )


# Whole in the first batches, so that only later ones show "auto" what they are.
FADING = np.where(np.arange(300) < 140, 2.0 * WEIGHTS, 0.99 ** np.arange(300))


@pytest.mark.parametrize(
    ("kind", "weights"),
    [
        ("auto", FADING),
        ("auto", FADING[::-1] * 1e-170),
        ("relative", WEIGHTS),
        ("frequency", FADING),
    ],
)
def test_weights_are_scaled_over_all_batches(kind, weights, tmp_path):
    model = estimator("gaussian", "x + z", weight_kind=kind).fit(X[:70], y[:70], weights[:70])
    for start in range(70, 300, 70):
        rows = slice(start, start + 70)
        skbayes.save(model, tmp_path / "model")
        model = skbayes.load(tmp_path / "model").partial_fit(X[rows], y[rows], weights[rows])
    whole = clone(model).fit(X, y, weights)
    assert_same_fit(model, whole)
    assert metrics.waic(model, X, y, weights).elpd == pytest.approx(
        metrics.waic(whole, X, y, weights).elpd
    )


@pytest.mark.parametrize(
    "change", [{"formula": "z"}, {"fit_intercept": False}, {"handle_unknown": "error"}]
)
def test_the_design_cannot_change_between_batches(change, tmp_path):
    model = estimator("gaussian", "x").partial_fit(X[:100], y[:100])
    earlier = model.get_params()
    skbayes.save(model.set_params(**change), tmp_path / "model")
    for each in (model, skbayes.load(tmp_path / "model")):
        with pytest.raises(ValueError, match=f"{next(iter(change))}=.*clone"):
            each.partial_fit(X[100:], y[100:])
    model.set_params(**earlier | {"prior_scale": 0.5})
    assert_same_fit(model.partial_fit(X[100:], y[100:]), clone(model).fit(X, y))


@pytest.mark.parametrize("unknown", ["error", "prior"])
def test_a_new_level_is_an_error_that_loses_nothing(unknown):
    model = estimator("gaussian", "x + a", handle_unknown=unknown).fit(X[:100], y[:100])
    with pytest.raises(ValueError, match="'late'"):
        model.partial_fit(X[100:].assign(a="late"), y[100:])
    assert_same_fit(model.partial_fit(X[100:], y[100:]), clone(model).fit(X, y))


def assert_same_levels(first, second):
    new = X[:4].assign(a=["empty", "weightless", "top", "unseen"], b="p")
    with pytest.warns(UserWarning, match="no rows in fit: 'empty', 'weightless', 'unseen';"):
        found = first.sample_posterior_mean(new)
    with pytest.warns(UserWarning):
        np.testing.assert_allclose(found, second.sample_posterior_mean(new), atol=1e-7)
    assert first.posterior_.design.cells == second.posterior_.design.cells


LATE = X.assign(y=y, w=WEIGHTS, b=pd.Categorical(np.resize(["p", "q"], 300))).sort_values("a")
LATE = LATE.reset_index(drop=True).assign(
    a=lambda table: pd.Categorical(
        table["a"].where(table["w"] > 0, "weightless"), ["empty", "low", "mid", "top", "weightless"]
    )
)


def test_partial_fit_knows_which_levels_have_had_rows():
    model = estimator("gaussian", "y ~ x + a * b")
    with pytest.warns(UserWarning, match="no rows in fit: 'top'"):
        model.partial_fit(LATE[:50], sample_weight=LATE["w"][:50]).predict(X.assign(a="top", b="p"))
    for start in range(50, 300, 50):
        model.partial_fit(LATE[start : start + 50], sample_weight=LATE["w"][start : start + 50])
    assert_same_levels(model, clone(model).fit(LATE, sample_weight=LATE["w"]))


def test_other_models_have_no_partial_fit():
    assert not hasattr(BayesianLinearRegression(prior_coef=Laplace()), "partial_fit")
    with pytest.raises(ValueError, match="needs the exact sampler"):
        BayesianLinearRegression(family="student_t").fit(da.ones((9, 2)), da.ones(9))


@pytest.fixture(scope="module")
def client():
    with (
        LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as cluster,
        Client(cluster) as client,
    ):
        yield client


@pytest.mark.parametrize("formula", ["y ~ a * x", "y ~ bs(x, df=4) + C(n)"])
def test_a_dask_frame_learns_levels_and_splines_from_every_partition(client, formula):
    table = X.assign(y=y, w=1 + WEIGHTS).sort_values(["a", "x"]).reset_index(drop=True)
    frame, model = dd.from_pandas(table, npartitions=11), estimator("gaussian", formula)
    assert_same_fit(
        clone(model).fit(frame, sample_weight=frame["w"]),
        model.fit(table, sample_weight=table["w"]),
    )


@pytest.mark.parametrize("formula", ["y ~ x", "y ~ x + a"])
def test_a_dask_frame_scales_relative_weights_over_all_partitions(client, formula):
    table, model = X.assign(y=y, w=FADING), estimator("gaussian", formula)
    frame = dd.from_pandas(table, npartitions=5)
    assert_same_fit(
        clone(model).fit(frame, sample_weight=frame["w"]), model.fit(table, sample_weight=FADING)
    )


def test_dask_knows_which_levels_have_had_rows(client):
    frame, model = dd.from_pandas(LATE, npartitions=10), estimator("gaussian", "y ~ x + a * b")
    assert_same_levels(
        clone(model).fit(frame, sample_weight=frame["w"]), model.fit(LATE, sample_weight=LATE["w"])
    )


def test_known_categories_take_one_pass(client, tmp_path):
    table = X.assign(y=y).astype({"a": "category"})

    def load(start):
        with (tmp_path / "reads").open("a") as log:
            log.write(".")
        return table[start : start + 100]

    frame, model = (
        dd.from_map(load, [300, 0, 100, 200], meta=table[:0]),
        estimator("gaussian", "x + a"),
    )
    assert_same_fit(
        clone(model).fit(frame[["x", "a"]], frame["y"]), model.fit(table[["x", "a"]], y)
    )
    assert (tmp_path / "reads").read_text() == "...."


def test_a_dask_array(client):
    columns, model = X[["x", "z"]].to_numpy(), BayesianLinearRegression(random_state=0)
    for outcome in (y, da.from_array(y, chunks=77)):
        assert_same_fit(
            clone(model).fit(da.from_array(columns, chunks=(50, 1)), outcome), model.fit(columns, y)
        )


def test_model_selection_on_the_dask_backend(client):
    X, y = simulate("poisson")
    model = estimator("poisson", "x + (1 | g)")
    options = {"scoring": metrics.bayes_scorer, "cv": 3, "error_score": "raise"}
    with joblib.parallel_config(backend="dask", n_jobs=2), get_task_stream() as stream:
        remote = cross_validate(model, X, y, **options)
        search = GridSearchCV(
            model, {"formula": ["1", "x + (1 | g)"]}, refit="elpd", **options
        ).fit(X, y)
    assert stream.data
    np.testing.assert_array_equal(
        remote["test_elpd"], cross_validate(model, X, y, **options)["test_elpd"]
    )
    assert search.best_score_ == pytest.approx(remote["test_elpd"].mean())
