"""Zeros, shares, ranks and censoring as users meet them: arguments, errors, files and plots."""

import pickle

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import optimize, special, stats
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.model_selection import KFold, cross_validate

import skbayes
from skbayes import (
    BayesianGLM,
    BayesianLinearRegression,
    BayesianLogisticRegression,
    BayesianOrdinalRegression,
    HierarchicalRegression,
    metrics,
    plots,
    priors,
)
from skbayes.plots.survival import kaplan_meier
from tests.helpers import Z, assert_same_distribution, mcse, simulate

X, AMOUNT = simulate("gamma", n=60)
COST = np.where(X["z"] < 1.6, 0.0, AMOUNT)
LEVELS = ["poor", "fair", "good", "best"]
RANK = np.digitize(AMOUNT, [0.8, 1.5, 3.0])
RATING = np.array(LEVELS)[RANK]
TRIAL, TIME = X.assign(alive=AMOUNT > 2.5), np.minimum(AMOUNT, 2.5)
MODELS = {
    "hurdle": (BayesianGLM("x", family="hurdle_gamma", prior_zero=priors.Beta(2, 3)), COST),
    "inflated": (BayesianGLM("x", family="zero_inflated_poisson", zero_formula="z"), COST.round()),
    "censored": (BayesianGLM("x", family="weibull", censored="alive"), TIME),
    "ordinal": (BayesianOrdinalRegression("x", order=LEVELS), RATING),
}


@pytest.fixture(scope="module", params=MODELS)
def fitted(request):
    model, y = MODELS[request.param]
    return clone(model).set_params(random_state=0).fit(TRIAL, y), y


def test_files_and_pickles_keep_every_answer(fitted, tmp_path):
    model, y = fitted
    skbayes.save(model, tmp_path / "model")
    for copy in (skbayes.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert copy.get_params() == model.get_params()
        pd.testing.assert_frame_equal(copy.summary(), model.summary())
        pd.testing.assert_frame_equal(copy.prior_summary(), model.prior_summary())
        np.testing.assert_array_equal(copy.predict(X), model.predict(X))
        np.testing.assert_array_equal(copy.log_likelihood(TRIAL, y), model.log_likelihood(TRIAL, y))
    assert set(model.prior_summary().index) == set(model.summary().index)


def test_each_plot_draws_or_says_why_not(fitted):
    model, y = fitted
    refused = {"weibull": ("ppc", "residuals"), "ordinal": ("survival",)}.get(
        model.posterior_.spec.family.name, ()
    )
    for name in ("ppc", "calibration", "intervals", "residuals", "predictive", "survival"):
        plot = getattr(plots, f"plot_{name}")
        if name in refused:
            with pytest.raises(ValueError, match=r"rows are censored|no survival curve"):
                plot(model, TRIAL, y)
        else:
            assert plot(model, TRIAL, y).has_data()
    assert plots.plot_conditional_effects(model, TRIAL, "x", y=y).has_data()
    plt.close("all")


def test_a_hurdles_chance_of_zero_has_its_conjugate_posterior():
    model = clone(MODELS["hurdle"][0]).set_params(random_state=0).fit(X, COST)
    draws = model.posterior_draws()["zero_prob"]
    exact = stats.beta(2 + (COST == 0).sum(), 3 + (COST > 0).sum())
    assert abs(draws.mean() - exact.mean()) < Z * mcse(draws)
    assert abs(draws.std() - exact.std()) < Z * mcse(draws, "sd")
    prior = model.set_params(prior_only=True).fit(X, COST).posterior_draws()["zero_prob"]
    assert stats.kstest(prior, stats.beta(2, 3).cdf).pvalue > 1e-4


@pytest.mark.parametrize(("formula", "sampler"), [("x", "exact"), ("x + (1 | g)", "collapsed")])
def test_the_lognormal_is_the_gaussian_model_of_the_log(formula, sampler):
    model = HierarchicalRegression(formula, family="lognormal", random_state=0).fit(X, AMOUNT)
    logged = HierarchicalRegression(formula, random_state=0).fit(X, np.log(AMOUNT))
    assert model.sampler_ == sampler
    pd.testing.assert_frame_equal(model.posterior_draws(), logged.posterior_draws())
    difference = metrics.loo(logged, X, np.log(AMOUNT)).elpd - metrics.loo(model, X, AMOUNT).elpd
    assert difference == pytest.approx(np.log(AMOUNT).sum())


@pytest.mark.parametrize(
    ("options", "y", "message"),
    [
        ({"family": "gamma"}, COST, "hurdle_gamma"),
        ({"family": "lognormal"}, COST, "hurdle_lognormal"),
        ({"family": "beta"}, COST / COST.max(), "beta_binomial"),
        ({"family": "beta"}, 90 * AMOUNT / AMOUNT.max(), "divide percentages"),
        ({"family": "beta_binomial"}, COST > 0, "needs `trials`"),
        ({"family": "hurdle_gamma"}, -COST, "non-negative"),
        ({"family": "hurdle_gamma"}, 0 * COST, "0 in every row"),
        ({"family": "hurdle_poisson"}, COST, "whole number"),
        ({"family": "gamma", "zero_formula": "x"}, AMOUNT, "zero_formula does not apply"),
        ({"family": "hurdle_gamma", "prior_zero": priors.Normal()}, COST, "zero_formula="),
        ({"formula": "log(z) ~ x"}, None, "lognormal"),
        ({"family": "poisson", "censored": "alive"}, RANK, "censored does not apply"),
        ({"family": "weibull", "censored": "status"}, TIME, "holds numbers"),
        ({"family": "weibull", "censored": "a"}, TIME, "only booleans or the words"),
        ({"family": "weibull", "censored": "all"}, TIME, "Every row is right-censored"),
        (
            {"family": "weibull", "censored": "alive", "formula": "alive"},
            TIME,
            "cannot be a predictor",
        ),
    ],
)
def test_errors_name_the_way_out(options, y, message):
    table = TRIAL.assign(status=TRIAL["alive"] * 1, all=True)
    with pytest.raises((ValueError, TypeError), match=message):
        BayesianGLM(**{"formula": "x"} | options).fit(table, y)


def test_censoring_is_read_alike_from_any_column_and_is_no_predictor():
    words = np.where(TRIAL["alive"], "Right", "none ")
    table, model = TRIAL[["x", "alive"]], BayesianLinearRegression(censored="alive", random_state=0)
    expected = model.fit(table, TIME).posterior_draws()
    assert list(expected) == ["Intercept", "x", "sigma", "ridge_scale"]
    assert not hasattr(model, "partial_fit")
    for other in (
        table.astype({"alive": "boolean"}),
        table.astype({"alive": object}),
        table.assign(alive=pd.Categorical(words)),
        pl.from_pandas(table),
    ):
        pd.testing.assert_frame_equal(model.fit(other, TIME).posterior_draws(), expected)


def test_scores_that_need_the_outcome_refuse_censored_rows():
    model = clone(MODELS["censored"][0]).fit(TRIAL, TIME)
    for name in ("neg_mae", "neg_crps", "within_95"):
        with pytest.raises(ValueError, match="rows are censored"):
            metrics.get_scorer(name)(model, TRIAL, TIME)
    with pytest.raises(ValueError, match="rows are censored"):
        model.score(TRIAL, TIME)
    with pytest.raises(ValueError, match="needs the column 'alive'"):
        metrics.get_scorer("elpd")(model, X, TIME)
    with pytest.raises(ValueError, match="not the rows"):
        metrics.loo(model, TRIAL.assign(alive=False), TIME)
    assert metrics.prediction_summary(model, X.assign(alive=False), AMOUNT).notna().all()
    flipped = TransformedTargetRegressor(model, func=np.reciprocal, inverse_func=np.reciprocal)
    with pytest.raises(ValueError, match="decreasing"):
        skbayes.predictive(flipped.fit(TRIAL, TIME), X)


def test_heavy_censoring_does_not_narrow_the_default_priors():
    rng = np.random.default_rng(0)
    latent = rng.normal(6, 3, 1500)
    model = BayesianLinearRegression("1", censored="c", random_state=0)
    draws = model.fit(pd.DataFrame({"c": latent > 1}), np.minimum(latent, 1)).posterior_draws()
    best = stats.norm.fit(stats.CensoredData.right_censored(np.minimum(latent, 1), latent > 1))
    assert (abs(draws.median() - list(best)) < 0.3 * draws.std()).all()


def test_compare_refuses_a_mass_against_a_density():
    plain = BayesianLinearRegression("x")
    with pytest.raises(ValueError, match="CRPS"):
        metrics.compare({"hurdle": MODELS["hurdle"][0], "plain": plain}, X, COST)
    with pytest.raises(ValueError, match="same `censored`"):
        metrics.compare({"censored": MODELS["censored"][0], "plain": plain}, TRIAL, TIME)
    whole = metrics.compare({"hurdle": MODELS["hurdle"][0], "plain": plain}, X, np.ceil(9 * COST))
    assert whole.index[0] == "hurdle"


def test_survival_estimates_against_scipy_and_the_model():
    rng = np.random.default_rng(0)
    y, is_censored = rng.integers(1, 30, 80) * 1.0, rng.random(80) < 0.4
    expected = stats.ecdf(stats.CensoredData.right_censored(y, is_censored)).sf.probabilities
    np.testing.assert_allclose(kaplan_meier(y, 1.0 * is_censored)[1], expected, atol=1e-12)
    y += rng.random(80)  # Left censoring is its mirror image, but for the side of each step.
    mirrored = stats.ecdf(stats.CensoredData.right_censored(-y, is_censored)).sf.probabilities
    found = kaplan_meier(y, -1.0 * is_censored)[1]
    np.testing.assert_allclose(1 - found[:-1], mirrored[::-1][1:], atol=1e-4)

    model = clone(MODELS["censored"][0]).set_params(random_state=0).fit(TRIAL, TIME)
    times, curve = plots.plot_survival(model, TRIAL, TIME).lines[0].get_data()
    plt.close("all")
    mean = 1 - skbayes.predictive(model, X).cdf(np.tile(times[::20], (len(X), 1))).mean(axis=0)
    np.testing.assert_allclose(curve[::20], mean, atol=0.01)  # A median beside a mean.


def test_the_order_comes_from_the_argument_a_categorical_or_numbers():
    model = BayesianOrdinalRegression("x", random_state=0)
    by_number = model.fit(X, 10 * RANK).posterior_draws()
    assert list(by_number) == ["threshold[0|10]", "threshold[10|20]", "threshold[20|30]", "x"]
    ordered = pd.Series(pd.Categorical(RATING, LEVELS, ordered=True))
    for y in (
        ordered,
        pl.Series(RATING, dtype=pl.Enum(LEVELS)),
        pa.chunked_array([pa.array(ordered)]),
    ):
        np.testing.assert_array_equal(model.fit(X, y).posterior_draws(), by_number)
    assert (list(model.order_), list(model.classes_)) == (LEVELS, sorted(LEVELS))
    np.testing.assert_allclose(model.thresholds_, by_number.mean()[:3])
    backwards = model.set_params(order=LEVELS[::-1]).fit(X, RATING).posterior_draws()
    assert_same_distribution(
        -backwards.iloc[:, [2, 1, 0, 3]].set_axis(list(by_number), axis=1), by_number
    )


@pytest.mark.parametrize(
    ("options", "y", "message"),
    [
        ({}, RATING, "order of .* is unknown"),
        ({}, pd.Categorical(RATING), "order of .* is unknown"),
        ({"order": LEVELS[1:]}, RATING, "'poor', which order lacks"),
        ({"order": [*LEVELS, "poor"]}, RATING, "each once"),
        ({"order": "poor"}, RATING, "list of labels"),
        ({"order": LEVELS, "classes": [*LEVELS, "x"]}, RATING, "leave classes as None"),
        ({"formula": "0 + x"}, RANK, "thresholds take"),
        ({"classes": range(61)}, RANK, "60 at most"),
    ],
)
def test_ordinal_errors(options, y, message):
    with pytest.raises((ValueError, TypeError), match=message):
        BayesianOrdinalRegression(**{"formula": "x"} | options).fit(X, y)


def test_a_class_that_the_rows_lack_gets_a_small_probability():
    first_day = BayesianLogisticRegression("1", classes=["no", "yes"], random_state=0)
    chance = first_day.fit(X, ["no"] * 60).predict_proba(X)[0, 1]
    prior = first_day.prior_summary().loc["Intercept"]
    grid = np.linspace(-30, 10, 4001)
    weights = stats.norm.pdf(grid, prior["loc"], prior["scale"]) * stats.logistic.sf(grid) ** 60
    draws = first_day.sample_posterior_mean(X[:1])[:, 0]
    assert abs(chance - np.average(stats.logistic.cdf(grid), weights=weights)) < Z * mcse(draws)
    for front in (BayesianLogisticRegression, BayesianOrdinalRegression):
        model = front("x", classes=range(6), class_weight="balanced", random_state=0)
        shares = model.fit(X, np.where(RANK > 1, RANK + 1, RANK)).predict_proba(X).mean(axis=0)
        assert ((shares[[2, 5]] > 0) & (shares[[2, 5]] < 0.04)).all()


def test_folds_that_lack_a_category():
    y, model = np.r_[4, RANK[1:]], BayesianOrdinalRegression("x", random_state=0)
    ours = metrics.prediction_summary_cv(model, X, y, KFold(2))["elpd"]
    options = {"cv": KFold(2), "scoring": metrics.get_scorer("elpd"), "error_score": "raise"}
    with pytest.raises(ValueError, match="`classes`"):
        cross_validate(model, X, y, **options)
    theirs = cross_validate(model.set_params(order=range(5)), X, y, **options)["test_score"]
    np.testing.assert_allclose(ours, theirs)


@pytest.mark.parametrize("family", ["hurdle_gamma", "hurdle_lognormal", "hurdle_poisson"])
@pytest.mark.parametrize(("formula", "level"), [("a", "low"), ("a", "top"), ("0 + a", "mid")])
def test_a_level_with_only_zeros_has_an_amount_like_the_others(family, formula, level):
    y = np.where(X["a"] == level, 0, np.ceil(5 * AMOUNT))
    model = BayesianGLM(formula, family=family, zero_formula="a", random_state=0).fit(X, y)
    row = X[X["a"] == level][:1]
    amount = model.predict(row) / (1 - skbayes.predictive(model, row).cdf(0))
    assert 0.7 < amount[0] / y[y > 0].mean() < 1.6


def test_a_hurdles_positive_part_is_its_own_family_on_those_rows():
    model = BayesianGLM("x + z", family="hurdle_lognormal", random_state=0).fit(X, COST)
    plain = BayesianGLM("x + z", family="lognormal", random_state=0).fit(
        X[COST > 0], COST[COST > 0]
    )
    draws = model.posterior_draws().drop(columns="zero_prob")
    pd.testing.assert_frame_equal(draws, plain.posterior_draws())


@pytest.mark.parametrize(("slope", "n_classes"), [(12.0, 12), (0.5, 25)])
def test_the_gaps_priors_overrule_neither_a_strong_predictor_nor_sparse_classes(slope, n_classes):
    rng = np.random.default_rng(0)
    x = rng.normal(size=150)
    latent = slope * x + rng.logistic(size=150)
    y = np.unique(pd.cut(latent, n_classes, labels=False), return_inverse=True)[1]

    def loss(point):
        cuts = np.r_[-np.inf, np.cumsum(np.r_[point[1], np.exp(point[2:])]), np.inf]
        ends = [special.expit(cuts[y + k] - point[0] * x) for k in (0, 1)]
        return -np.log(ends[1] - ends[0]).sum()

    cuts = np.linspace(latent.min(), latent.max(), y.max() + 2)[1:-1]
    best = optimize.minimize(loss, np.r_[slope, cuts[0], np.log(np.diff(cuts))]).x
    expected = np.r_[np.cumsum(np.r_[best[1], np.exp(best[2:])]), best[0]]
    draws = BayesianOrdinalRegression("x0", random_state=0).fit(x[:, None], y).posterior_draws()
    assert (abs(draws.median() - expected) < 0.7 * draws.std()).all()


def test_empty_classes_at_either_end_leave_the_rest_as_they_were():
    model, weights = BayesianOrdinalRegression("a", random_state=0), np.full(60, 30)
    plain = model.fit(X, RANK, weights).posterior_draws()
    wider = model.set_params(classes=range(-1, 6)).fit(X, RANK, weights).posterior_draws()
    assert (abs(wider[list(plain)].mean() - plain.mean()) < 0.15 * plain.std()).all()


def test_half_stars_are_ranks():
    model = BayesianOrdinalRegression("x", random_state=0).fit(X, RANK / 2)
    assert model.order_.tolist() == [0, 0.5, 1, 1.5]
    assert metrics.prediction_summary_cv(model, X, RANK / 2, 2).notna().all(axis=None)
