"""LOO, WAIC, folds and comparison."""

import warnings

import numpy as np
import pandas as pd
import pytest
import sklearn
from arviz_stats.base import array_stats
from scipy import special, stats
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.model_selection import BaseCrossValidator, GridSearchCV, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PowerTransformer, TargetEncoder

import skbayes
from skbayes import BayesianLinearRegression, HierarchicalRegression, metrics
from skbayes.metrics.leave_one_out import _psis
from skbayes.priors import Flat
from tests.helpers import Z, estimator, read, simulate
from tests.posterior.test_predictive import peak_megabytes


def test_plain_psis_and_waic_match_their_definitions():
    X, y = simulate("poisson")
    model = estimator("poisson", "x + a").fit(X, y)
    values = model.log_likelihood(X, y).T
    log_weights, pareto_k = array_stats.psislw(values)
    found = metrics.loo(model, X, y, refit=False)
    np.testing.assert_allclose(found.pointwise, special.logsumexp(log_weights + values, axis=1))
    np.testing.assert_allclose(found.pareto_k, pareto_k)
    expected = special.logsumexp(values, axis=1, b=1 / 4000) - values.var(axis=1, ddof=1)
    np.testing.assert_allclose(metrics.waic(model, X, y).pointwise, expected)


def test_a_tail_that_cannot_be_fitted_is_flagged_without_a_warning():
    rng = np.random.default_rng(0)
    values = np.array([1e3 * rng.normal(size=4000), np.repeat(rng.normal(size=40), 100)])
    with warnings.catch_warnings(action="error"):
        estimates, pareto_k = _psis(values, values)
    assert (pareto_k > 0.7).all()
    np.testing.assert_allclose(estimates, -special.logsumexp(-values, axis=1, b=1 / 4000))


def brute_force(model, X, y, rows, n_seeds=3):
    """Each row's log density from a fit without it, and that estimate's standard error."""
    values = [
        [
            skbayes.predictive(
                clone(model).set_params(random_state=10 + seed).fit(X.drop(row), np.delete(y, row)),
                X.loc[[row]],
            ).log_density(y[[row]])[0]
            for row in rows
        ]
        for seed in range(n_seeds)
    ]
    return np.mean(values, axis=0), np.std(values, axis=0, ddof=1)


def test_loo_mends_an_effect_per_hospital():
    X = read("hospital_mortality")
    y = X.pop("Deaths").to_numpy()
    model = HierarchicalRegression(
        "(1 | Hospital)", family="binomial", trials="N", random_state=0
    ).fit(X, y)
    with pytest.warns(UserWarning, match="Pareto k"):
        plain = metrics.loo(model, X, y, refit=False)
    mended = [metrics.loo(model.set_params(random_state=s).fit(X, y), X, y) for s in range(5)]
    expected, sd = brute_force(model, X, y, range(25))
    assert max(found.pareto_k.max() for found in mended) < 0.7
    totals = [found.elpd for found in mended]
    error = np.sqrt(sd @ sd / 3 + np.var(totals, ddof=1) / 5)
    assert abs(np.mean(totals) - expected.sum()) < Z * error < (plain.elpd - expected.sum()) / 4


@pytest.mark.parametrize(
    ("kind", "formula"),
    [
        ("gaussian", "x + (x | g)"),
        ("poisson", "x + (x | g)"),
        ("gamma", "x + (1 | g)"),
        ("student_t", "x + (1 | g)"),
    ],
)
def test_loo_mends_small_groups(kind, formula):
    X, y = simulate(kind, n=44, n_groups=24, group_sd=5 if kind == "student_t" else 2)
    model = estimator(kind, formula).fit(X, y)
    with pytest.warns(UserWarning, match="Pareto k"):
        rows = np.argsort(metrics.loo(model, X, y, refit=False).pareto_k)[-2:]
    expected, sd = brute_force(model, X, y, rows, n_seeds=6)
    # Importance sampling may leave as little as a tenth of a refit's effective draws.
    assert np.linalg.norm(metrics.loo(model, X, y).pointwise[rows] - expected) < Z * np.sqrt(
        10
    ) * np.linalg.norm(sd)


def test_loo_refits_a_gross_outlier_and_keeps_to_its_budget():
    X, y = simulate(n=25)
    y[0] += 12
    model = estimator("gaussian", "x").fit(X, y)
    found = metrics.loo(model, X, y)
    without = clone(model).fit(X[1:], y[1:])
    assert found.n_refits == 1
    assert found.pointwise[0] == pytest.approx(
        skbayes.predictive(without, X[:1]).log_density(y[:1])[0]
    )
    with pytest.warns(UserWarning, match="rows 0. Raise max_refits"):
        assert metrics.loo(model, X, y, max_refits=0).pointwise[0] > found.pointwise[0] + 5


def test_loo_matches_the_closed_form_under_flat_priors():
    X, y = simulate(n=80)
    model = estimator(
        "gaussian", "x", prior_intercept=Flat(), prior_coef=Flat(), prior_sigma=Flat()
    ).fit(X, y)
    design = np.column_stack([np.ones(80), X["x"]])
    leverage, residual = (
        np.einsum("ij,ji->i", design, np.linalg.pinv(design)),
        y - design @ np.linalg.lstsq(design, y)[0],
    )
    variance = (residual @ residual - residual**2 / (1 - leverage)) / 76 / (1 - leverage)
    expected = stats.t.logpdf(residual / (1 - leverage), 76, scale=np.sqrt(variance))
    error = model.log_likelihood(X, y).std(axis=0) / np.sqrt(4000)
    assert (np.abs(metrics.loo(model, X, y).pointwise - expected) < Z * error).all()


def test_a_weighted_row_loses_one_copy():
    X, y = simulate()
    weights = np.arange(120) % 3
    rows = np.repeat(np.arange(120), weights)
    for function in (metrics.loo, metrics.waic):
        weighted = function(estimator("gaussian", "x").fit(X, y, weights), X, y, weights)
        repeated = function(
            estimator("gaussian", "x").fit(X.iloc[rows], y[rows]), X.iloc[rows], y[rows]
        )
        np.testing.assert_allclose(
            [weighted.elpd, weighted.se, weighted.p], [repeated.elpd, repeated.se, repeated.p]
        )


def test_loo_takes_only_the_training_rows_in_any_order():
    X, y = simulate("binomial")
    model = estimator("binomial", "x + (1 | g)").fit(X, y)
    assert metrics.waic(model, X[::-1], y[::-1]).elpd == pytest.approx(
        metrics.waic(model, X, y).elpd
    )
    changes = [
        (X[1:], y[1:]),
        (X.assign(x=X["z"]), y),
        (X.assign(g=np.roll(X["g"], 1)), y),
        (X.assign(n=X["n"] + 1), y),
        (X, y // 2),
        (X, y, X["z"]),
    ]
    for other in changes:
        with pytest.raises(ValueError, match="not the rows"):
            metrics.loo(model, *other)


@pytest.mark.parametrize(
    "wrap",
    [
        lambda m: GridSearchCV(m, {"prior_scale": [1, 2]}),
        lambda m: make_pipeline(SelectKBest(f_regression, k=1), m),
        lambda m: make_pipeline(make_column_transformer((TargetEncoder(), ["n"])), m),
        lambda m: TransformedTargetRegressor(m, transformer=PowerTransformer()),
    ],
)
def test_loo_refuses_a_wrapper_that_learnt_from_y(wrap):
    X, y = simulate("gamma")
    model = wrap(BayesianLinearRegression()).fit(X := X[["x", "n"]], y)
    with pytest.raises(ValueError, match=r"learnt from y.*compare\(cv="):
        metrics.loo(model, X, y)
    assert np.isfinite(metrics.compare({"wrapped": model}, X, y, cv=3)["elpd"]).all()


def test_loo_memory_does_not_grow_with_the_rows():
    X, y = simulate(n=1500)
    model = estimator("gaussian", "x").fit(X, y)
    metrics.loo(estimator("gaussian", "x").fit(X[:30], y[:30]), X[:30], y[:30])
    assert peak_megabytes(lambda: metrics.loo(model, X, y)) < 12  # All draws: 48.


def test_compare_gives_paired_errors_and_optimal_stacking_weights():
    X, y = simulate()
    models = {formula: estimator("gaussian", formula).fit(X, y) for formula in ("z", "x", "a + g")}
    pointwise = pd.DataFrame(
        {name: metrics.loo(model, X, y).pointwise for name, model in models.items()}
    )
    table = metrics.compare(models, X, y)
    pointwise = pointwise[table.index]
    gaps = pointwise.sub(pointwise.iloc[:, 0], axis=0)
    np.testing.assert_allclose(
        table[["elpd", "elpd_diff", "se_diff"]].T,
        [pointwise.sum(), gaps.sum(), gaps.std() * np.sqrt(120)],
    )
    assert table["elpd"].is_monotonic_decreasing
    slopes = np.exp(pointwise).div(np.exp(pointwise) @ table["weight"], axis=0).mean()
    np.testing.assert_allclose(
        np.where(table["weight"] > 0, slopes, np.maximum(slopes, 1)), 1, atol=1e-6
    )
    clustered = metrics.compare(models, X, y, groups="g")
    np.testing.assert_allclose(clustered["se_diff"], gaps.groupby(X["g"]).sum().std() * np.sqrt(8))


def test_compare_scores_only_the_rows_that_a_backtest_holds_out():
    X, y = simulate()
    model, cv = make_pipeline("passthrough", estimator("gaussian", "x")), TimeSeriesSplit(3)
    weights = X["n"].to_numpy()
    expected = sum(
        metrics.SCORERS["elpd"](
            estimator("gaussian", "x").fit(X.iloc[train], y[train], weights[train]),
            X.iloc[test],
            y[test],
            weights[test],
        )
        for train, test in cv.split(X)
    )
    assert metrics.compare({"m": model}, X, y, cv=cv, sample_weight=weights).loc[
        "m", "elpd"
    ] == pytest.approx(expected)


def test_folds_hold_out_whole_groups_survive_rare_levels_and_raise_on_errors():
    X, y = simulate(group_sd=3)
    X.loc[0, ["a", "n"]] = "rare", 99
    model = estimator("gaussian", "a + C(n) + (1 | g)", draws=100)
    by_row, by_group = (
        metrics.prediction_summary_cv(model, X, y, 4, groups, n_jobs=2, random_state=0)
        for groups in (None, X["g"])
    )
    assert list(by_row) == ["mae", "mae_scaled", "within_50", "within_95", "elpd"]
    assert by_group["mae"].mean() > 1.5 * by_row["mae"].mean()
    with pytest.raises(ValueError, match="mostly numbers"):
        metrics.prediction_summary_cv(estimator("gaussian", "n"), X.astype({"n": str}), y)


class Backtest:
    """Tests on the last day, and checks what it is given against the columns of X."""

    def get_n_splits(self, X=None, y=None, groups=None):
        return 1

    def split(self, X, y=None, groups=None):
        assert list(groups) == list(X["day"])
        pd.testing.assert_series_equal(y, X["label"])
        last = np.array([day == max(groups) for day in groups])
        yield np.flatnonzero(~last), np.flatnonzero(last)


class DerivedBacktest(Backtest, BaseCrossValidator):
    pass


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("splitter", [Backtest(), DerivedBacktest()])
def test_a_splitter_gets_groups_and_y_as_given_at_any_depth(splitter, routing):
    X, y = simulate("binary")
    days = pd.to_datetime("2020-01-20") - pd.to_timedelta(np.arange(120) % 4, "D")
    X = X.assign(day=days, label=pd.Categorical(y))
    model = estimator("binary", "x", draws=100)
    nested = make_pipeline(
        GridSearchCV(model, {"formula": ["x"]}, cv=splitter, error_score="raise")
    )
    last = X["day"] == days[0]
    expected = metrics.SCORERS["elpd"](clone(model).fit(X[~last], y[~last]), X[last], y[last])
    with sklearn.config_context(enable_metadata_routing=routing):
        for groups in ("day", X["day"], list(days)):
            found = metrics.compare({"a": model, "b": nested}, X, X["label"], splitter, groups)
            np.testing.assert_allclose(found["elpd"], expected)
        twice = {"m": GridSearchCV(nested[0], {}, cv=splitter, error_score="raise")}
        if routing:
            found = metrics.compare(twice, X, X["label"], splitter, "day")
            np.testing.assert_allclose(found["elpd"], expected)
        else:
            with pytest.raises(ValueError, match="enable_metadata_routing"):
                metrics.compare(twice, X, X["label"], splitter, "day")


@pytest.mark.parametrize(("kind", "noise"), [("gaussian", None), ("binary", np.pi**2 / 3)])
def test_icc_with_varying_slopes(kind, noise):
    X, y = simulate(kind)
    model = estimator(kind, "z + (z | g)").fit(X, y)
    _, slope, *sigma, a, b, cor = model.posterior_draws().to_numpy().T
    between = a**2 + 2 * cor * a * b * X["z"].mean() + b**2 * (X["z"] ** 2).mean()
    total = between + (noise or sigma[0] ** 2)
    np.testing.assert_allclose(metrics.icc(model), between / total)
    np.testing.assert_allclose(metrics.icc(model, X), between / (total + slope**2 * X["z"].var()))


def test_loo_does_not_refit_under_changed_priors_or_fail_on_an_improper_refit():
    X, y = simulate(n=25)
    X.loc[0, "a"] = "alone"
    model = estimator("gaussian", "x + a", prior_coef=Flat()).fit(X, y)
    with pytest.warns(UserWarning, match=r"rows 0\b.*Flat"):
        metrics.loo(model, X, y)
    with pytest.raises(ValueError, match="changed since it was fitted"):
        metrics.loo(model.set_params(prior_coef=None), X, y)
