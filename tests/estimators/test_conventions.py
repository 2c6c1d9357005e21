"""What other code assumes of `coef_`, of a few draws, and of pandas indexes."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats
from sklearn.exceptions import NotFittedError

import skbayes
from skbayes import metrics
from tests.helpers import Z, estimator, simulate

X, y = simulate()


@pytest.mark.parametrize("kind", ["gaussian", "multiclass"])
@pytest.mark.parametrize(
    ("formula", "names"),
    [
        ("z + side + x", ["x", "side[T.r]", "z"]),
        ("0 + log(z) + I(x**2) + I(side == 'r')", ["I(x ** 2)", "I(side == 'r')", "log(z)"]),
    ],
)
def test_coef_follows_the_columns(kind, formula, names):
    table = X.assign(side=np.where(X["n"] > 7, "r", "l"))[["x", "side", "z"]]
    model = estimator(kind, formula, draws=200).fit(table, simulate(kind)[1])
    assert [name.split("[T.True")[0] for name in model.coef_names_] == names
    labels = [f"[{label}]" for label in getattr(model, "classes_", ())] or [""]
    means = model.summary()["mean"]
    expected = [[means[name + label] for name in model.coef_names_] for label in labels]
    np.testing.assert_allclose(np.atleast_2d(model.coef_), expected)


@pytest.mark.parametrize(
    ("formula", "columns"),
    [("x + I(x**2)", "x z"), ("x + x:z", "x z"), ("a", "a x"), ("x * z", "x z n")],
)
def test_counts_that_agree_by_accident_give_no_coef(formula, columns):
    model = estimator("gaussian", formula)
    with pytest.raises(NotFittedError):
        _ = model.coef_
    assert len(model.fit(X, y).coef_) == len(columns.split())
    with pytest.raises(AttributeError, match=r"no coef_.*summary\(\)"):
        _ = model.fit(X[columns.split()], y).coef_
    assert len(model.fit(X, y).coef_) == len(columns.split())


def test_few_draws_are_a_random_subset_that_the_seed_picks():
    model = estimator("gaussian", "x + (1 | g)", draws=50).fit(X, 1e3 * X["x"] + y)
    rows = X[:3].assign(x=[0, 1e6, 1], g=["g1", "g2", "new"])
    every = model.sample_posterior_mean(rows)

    def picked(n_draws, seed):
        some = model.sample_posterior_mean(rows, n_draws, seed)
        return (some[:, None] == every).all(axis=2).argmax(axis=1)

    np.testing.assert_array_equal(picked(200, 1), np.arange(200))
    assert len(set(picked(199, 1))) == 199
    counts = np.bincount([picked(1, seed)[0] // 20 for seed in range(300)], minlength=10)
    assert stats.chisquare(counts).pvalue > 2 * stats.norm.sf(Z)
    assert len({picked(1, None)[0] for _ in range(20)}) > 1
    ours = skbayes.predictive(model, rows)
    for seed in (lambda: 3, lambda: np.random.default_rng(3), lambda: np.random.RandomState(3)):
        means = model.sample_posterior_mean(rows, 30, seed())
        np.testing.assert_array_equal(ours.sample_mean(30, seed()), means)
        # The far row's expected value varies a hundred thousand times more than its noise.
        for outcomes in (
            ours.sample(30, seed()),
            model.sample_posterior_predictive(rows, 30, seed()),
        ):
            assert np.abs(outcomes - means)[:, 1].max() < 10 * model.sigma_


MODEL = estimator("gaussian", "x", draws=50).fit(X, y)
TAKE_Y = {
    "fit": lambda X, y: estimator("gaussian", "x").fit(X, y),
    "partial_fit": lambda X, y: estimator("gaussian", "x").fit(X, y.to_numpy()).partial_fit(X, y),
    "score": MODEL.score,
    "log_likelihood": MODEL.log_likelihood,
    "to_arviz": MODEL.to_arviz,
    "to_pymc": MODEL.to_pymc,
    "scorer": lambda X, y: metrics.get_scorer("neg_crps")(MODEL, X, y),
    "elpd": lambda X, y: metrics.elpd(y, skbayes.predictive(MODEL, X)),
    "cdf": lambda X, y: skbayes.predictive(MODEL, X).cdf(y),
    "loo": lambda X, y: metrics.loo(MODEL, X, y),
    "bayes_r2": lambda X, y: metrics.bayes_r2(MODEL, X, y),
    "compare": lambda X, y: metrics.compare({"m": MODEL}, X, y),
    "folds": lambda X, y: metrics.prediction_summary_cv(MODEL, X, y),
}
TAKE_OTHERS = {
    "fit": lambda w: estimator("gaussian", "x").fit(X, y, w),
    "fit on an array": lambda w: estimator("gaussian", "x0").fit(X.to_numpy(), pd.Series(y), w),
    "score": lambda w: MODEL.score(X, y, w),
    "scorer": lambda w: metrics.bayes_scorer(MODEL, X, y, w),
    "draws": lambda w: metrics.crps(pd.Series(y), np.ones((2, 120)), sample_weight=w),
    "waic": lambda w: metrics.waic(MODEL, X, y, w),
    "groups": lambda w: metrics.compare({"m": MODEL}, X, y, groups=w),
    "aggregate": lambda w: skbayes.predictive(MODEL, X).aggregate(weights=w),
}


@pytest.mark.parametrize("name", TAKE_Y)
def test_y_with_the_labels_of_X_in_another_order(name):
    labels = [f"row{k}" for k in range(120)]
    with pytest.raises(ValueError, match=r"y\.loc\[X\.index\].*y\.to_numpy\(\)"):
        TAKE_Y[name](X.set_axis(labels), pd.Series(y, labels).sort_values())


@pytest.mark.parametrize("name", TAKE_OTHERS)
def test_weights_with_the_labels_of_X_in_another_order(name):
    with pytest.raises(ValueError, match="same index labels in different orders"):
        TAKE_OTHERS[name](X["n"][::-1])


def test_other_indexes_are_matched_by_position():
    backwards, pairs = np.arange(120)[::-1], np.arange(120) // 2
    for table, index in [
        (X, backwards + 1),
        (X, backwards.astype(str)),
        (X, pd.MultiIndex.from_arrays([backwards, pairs])),
        (X.set_axis(pairs), pairs[::-1]),
        (pl.from_pandas(X), backwards),
    ]:
        model = estimator("gaussian", "x", draws=50).fit(table, pd.Series(y, index))
        np.testing.assert_array_equal(model.coef_, MODEL.coef_)
        assert model.score(table, pd.Series(y, index)) == MODEL.score(X, y)
