"""Relative weights and class weights, wherever weights go."""

from dataclasses import MISSING, fields, replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.utils.class_weight import compute_class_weight

import skbayes
from skbayes import metrics
from skbayes.design.table import read_table
from skbayes.estimators.problem import describe_problem
from skbayes.priors import Flat
from tests.helpers import KINDS, Z, estimator, simulate

X, y = simulate()
SURVEY = np.random.default_rng(4).lognormal(0, 0.6, 120)
COUNTS = np.arange(120) % 4
FLAT = {"prior_intercept": Flat(), "prior_coef": Flat(), "prior_sigma": Flat()}


def kish(weights):
    return weights * weights.sum() / (weights @ weights)


def fitted_weights(model, X, y, weights=None):
    return describe_problem(model, read_table(X), y, weights).training.weights


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("unit", [1e-200, 1 / 120, 5e4])
def test_relative_weights_sum_to_their_effective_size(kind, unit):
    weights = SURVEY * (COUNTS > 0)
    found = fitted_weights(estimator(kind, "x + (1 | g)"), *simulate(kind), unit * weights)
    np.testing.assert_allclose(found, kish(weights)[COUNTS > 0])


def test_what_each_kind_takes_weights_for():
    events, exposure = simulate("poisson")[1], X["exposure"].to_numpy()
    for family, kind, outcome, weights, expected in [
        ("gaussian", "auto", y, 1 + COUNTS, 1 + COUNTS),
        ("gaussian", "auto", y, (1 + COUNTS) * 0.1 * 30, 3 + 3 * COUNTS),
        ("gaussian", "relative", y, 1 + COUNTS, kish(1 + COUNTS)),
        ("gaussian", "frequency", y, SURVEY, SURVEY),
        ("gaussian", "auto", events / exposure, exposure, kish(exposure)),
        ("poisson", "auto", events / exposure, exposure, exposure),
        ("poisson", "auto", (events / exposure).astype("float32"), exposure, exposure),
        ("poisson", "auto", events, exposure, kish(exposure)),
    ]:
        model = estimator(family, "x", weight_kind=kind)
        np.testing.assert_allclose(fitted_weights(model, X, outcome, weights), expected)


def test_the_posterior_is_weighted_least_squares_on_the_effective_size():
    draws = estimator("gaussian", "x", **FLAT).fit(X, y, 1e4 * SURVEY).posterior_draws()["x"]
    weights, design = kish(SURVEY), np.column_stack([np.ones(120), X["x"]])
    inverse = np.linalg.inv(design.T * weights @ design)
    best, df = inverse @ design.T @ (weights * y), weights.sum() - 3
    scale = np.sqrt(weights @ (y - design @ best) ** 2 / df * inverse[1, 1])
    assert stats.kstest(draws, stats.t(df, best[1], scale).cdf).pvalue > 2 * stats.norm.sf(Z)


@pytest.mark.parametrize("kind", ["binary", "multiclass"])
def test_class_weights_are_relative_and_frequencies_are_still_repeated_rows(kind):
    table, labels = simulate(kind)
    rows, classes = np.repeat(np.arange(120), COUNTS), np.unique(labels)
    codes = np.searchsorted(classes, labels)
    for given in ("balanced", {classes[0]: 7}):
        model = estimator(kind, "x", class_weight=given)
        each = compute_class_weight(given, classes=classes, y=labels[rows])[codes[rows]]
        np.testing.assert_allclose(
            fitted_weights(model, table.iloc[rows], labels[rows]), kish(each)
        )
        np.testing.assert_allclose(
            fitted_weights(model, table, labels, COUNTS), np.bincount(rows, kish(each))[COUNTS > 0]
        )
        each = compute_class_weight(given, classes=classes, y=labels, sample_weight=SURVEY)[codes]
        np.testing.assert_allclose(
            fitted_weights(model, table, labels, SURVEY), kish(each * SURVEY)
        )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weight_kind": "survey"}, "weight_kind='survey'.*'relative'"),
        ({"class_weight": "even"}, "class_weight='even'.*'balanced'"),
        ({"class_weight": {"Yes": 2}}, "class_weight.*'Yes'.*'no', 'yes'"),
        ({"class_weight": {"yes": -1}}, r"class_weight\['yes'\].*above 0.*-1"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises(ValueError, match=message):
        estimator("binary", "x", **options).fit(*simulate("binary"))


def test_equal_relative_weights_are_no_weights_in_any_score():
    model = make_pipeline(TransformedTargetRegressor(estimator("gaussian", "x", draws=200)))
    models = {"x": model, "z": estimator("gaussian", "z", draws=200)}

    def results(weights):
        fitted = estimator("gaussian", "x").fit(X, y, weights)
        found = [f(fitted, X, y, weights) for f in (metrics.loo, metrics.waic)]
        return np.r_[
            [v for each in found for v in (each.elpd, each.se, each.p)],
            metrics.prediction_summary(fitted, X, y, sample_weight=weights),
            metrics.bayes_r2(fitted, X, y, weights)[:5],
            metrics.prediction_summary_cv(model, X, y, KFold(2), sample_weight=weights)["elpd"],
            *(
                metrics.compare(models, X, y, cv, groups, weights).to_numpy()[:, :4].ravel()
                for cv, groups in ((None, None), (KFold(2), "g"))
            ),
        ]

    np.testing.assert_allclose(results(np.full(120, 1234.5)), results(None), rtol=1e-7)
    np.testing.assert_allclose(results(SURVEY * 1e-6), results(SURVEY * 1e6), rtol=1e-7)


def test_loo_leaves_out_the_whole_of_a_relative_row():
    model = estimator("gaussian", "x", **FLAT).fit(X, y, SURVEY)
    found, weights = metrics.loo(model, X, y, SURVEY), kish(SURVEY)
    design, expected = np.column_stack([np.ones(120), X["x"]]), []
    for row in range(120):
        rest = weights * (np.arange(120) != row)
        inverse = np.linalg.inv(design.T * rest @ design)
        residual, df = y - design @ inverse @ design.T @ (rest * y), rest.sum() - 3
        variance = rest @ residual**2 / df * (1 + design[row] @ inverse @ design[row])
        expected.append(stats.t.logpdf(residual[row], df, scale=np.sqrt(variance)))
    error = model.log_likelihood(X, y).std(axis=0) / np.sqrt(4000) * np.maximum(weights, 1)
    assert (np.abs(found.pointwise - expected) < Z * error).all()
    assert found.elpd == pytest.approx(weights @ found.pointwise)


def test_a_refit_leaves_out_the_whole_of_a_relative_row():
    outcome, weights = y[:25] + 12 * (np.arange(25) == 0), np.r_[500, 100 + X["n"][1:25]]
    model = estimator("gaussian", "x", weight_kind="relative").fit(X[:25], outcome, weights)
    without = clone(model).fit(X[1:25], outcome[1:], weights[1:])
    assert metrics.loo(model, X[:25], outcome, weights).pointwise[0] == pytest.approx(
        skbayes.predictive(without, X[:1]).log_density(outcome[:1])[0]
    )


def test_the_standard_error_is_the_spread_of_the_total_over_new_data():
    rng, weights = np.random.default_rng(0), np.where(COUNTS == 0, 6.5, 0.5)
    model, cv = estimator("gaussian", "1", draws=25), [(np.arange(120, 1120), np.arange(120))]
    known, weights = rng.normal(size=1000), np.r_[weights, np.ones(1000)]
    tables = [
        metrics.compare(
            {"m": model}, np.ones((1120, 1)), np.r_[rng.normal(size=120), known], cv, None, weights
        )
        for _ in range(150)
    ]
    elpd, se = pd.concat(tables)[["elpd", "se"]].to_numpy().T
    gaps = (elpd - elpd.mean()) ** 2 - se**2
    assert abs(gaps.mean()) < Z * gaps.std() / np.sqrt(150) < np.mean(se**2)


def test_a_fold_whose_weights_are_whole_by_chance_is_still_relative():
    weights, model = np.r_[np.full(60, 40.0), 40 * SURVEY[:60]], estimator("gaussian", "x")
    auto, relative = (
        metrics.prediction_summary_cv(m, X, y, KFold(2), sample_weight=weights)
        for m in (model, clone(model).set_params(weight_kind="relative"))
    )
    pd.testing.assert_frame_equal(auto, relative)
    scorer, fitted = metrics.SCORERS["elpd"], model.fit(X, y, weights)
    assert scorer(fitted, X, y, np.full(120, 40)) == pytest.approx(scorer(fitted, X, y))


def test_class_weights_shape_the_fit_but_not_the_totals(tmp_path):
    table, labels = simulate("binary")
    model = estimator("binary", "x", class_weight={"no": 5}).fit(table, labels, COUNTS)
    assert model.predict_proba(table)[:, 0].mean() > 0.6 > np.mean(labels == "no")
    skbayes.save(model, tmp_path / "model")
    found = metrics.waic(skbayes.load(tmp_path / "model"), table, labels, COUNTS)
    rows = np.repeat(np.arange(120), COUNTS)
    each = kish(np.where(labels[rows] == "no", 5.0, 1.0))
    values = model.log_likelihood(table.iloc[rows], labels[rows])
    assert found.p == pytest.approx(each @ values.var(axis=0, ddof=1))
    assert found.elpd == pytest.approx(np.log(np.exp(values).mean(axis=0)).sum() - found.p)
    exported = model.to_arviz(table, labels, COUNTS)
    np.testing.assert_allclose(exported["constant_data"]["sample_weight"], each)


def test_exports_scale_relative_weights():
    model = estimator("gaussian", "x", weight_kind="relative", draws=50).fit(X, y, COUNTS)
    exported = model.to_arviz(X, y, COUNTS)["constant_data"]["sample_weight"]
    np.testing.assert_allclose(exported, kish(COUNTS)[COUNTS > 0])
    built = model.to_pymc(X, y, COUNTS)
    scaled = model.set_params(weight_kind="frequency").to_pymc(X, y, kish(COUNTS))
    first, second = (
        m.compile_logp(mode="FAST_COMPILE")(m.initial_point()) for m in (built, scaled)
    )
    assert first == pytest.approx(second)


def test_a_record_without_the_new_fields_holds_frequencies_and_densities():
    def stripped(record):
        defaults = {f.name: f.default for f in fields(record) if f.default is not MISSING}
        return replace(record, **defaults)

    outcome = y.round()
    model = estimator("gaussian", "x", weight_kind="frequency").fit(X, outcome, SURVEY)
    expected = SURVEY @ skbayes.predictive(model, X).log_density(outcome)
    old = stripped(replace(model.posterior_, moments=stripped(model.posterior_.moments)))
    loaded = estimator("gaussian", "x")._set_fitted(old, "exact", {}, True)
    assert metrics.SCORERS["elpd"](loaded, X, outcome, SURVEY) == pytest.approx(expected)
    assert metrics.waic(loaded, X, outcome, SURVEY).elpd < expected
    np.testing.assert_allclose(
        *(m.partial_fit(X, y, SURVEY).posterior_draws() for m in (loaded, model))
    )
