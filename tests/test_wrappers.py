"""The estimators and scorers inside scikit-learn's tools."""

import pickle

import numpy as np
import pytest
import sklearn
from scipy import special, stats
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.ensemble import StackingClassifier, StackingRegressor
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.feature_selection import RFECV, SequentialFeatureSelector
from sklearn.frozen import FrozenEstimator
from sklearn.inspection import partial_dependence, permutation_importance
from sklearn.linear_model import Ridge
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    GroupKFold,
    HalvingGridSearchCV,
    KFold,
    RandomizedSearchCV,
    TunedThresholdClassifierCV,
    cross_val_predict,
    cross_validate,
    learning_curve,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    PowerTransformer,
    QuantileTransformer,
    StandardScaler,
)

import skbayes
from skbayes import BayesianLinearRegression, BayesianLogisticRegression, metrics, plots
from skbayes.metrics import SCORERS, bayes_scorer
from tests.helpers import Z, estimator, simulate

X, y = simulate("gamma")
LOG = {"func": np.log, "inverse_func": np.exp}


def scaled(model):
    scale = make_column_transformer(
        (StandardScaler(), ["x"]), remainder="passthrough", verbose_feature_names_out=False
    )
    return make_pipeline(scale.set_output(transform="pandas"), model)


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("scoring", [bayes_scorer, SCORERS], ids=["callable", "dict"])
def test_weights_reach_both_fit_and_score_in_a_parallel_search(routing, scoring):
    weights, cv, model = X["n"].to_numpy(), KFold(3), estimator("gaussian", "x + a")
    train, test = next(cv.split(X))
    expected = bayes_scorer(
        clone(model).fit(X.iloc[train], y[train], weights[train]),
        X.iloc[test],
        y[test],
        weights[test],
    )
    with sklearn.config_context(enable_metadata_routing=routing):
        model = model.set_fit_request(sample_weight=True) if routing else model
        search = GridSearchCV(
            model,
            {"formula": ["z", "x + a"]},
            scoring=scoring,
            refit="elpd",
            cv=cv,
            n_jobs=2,
            error_score="raise",
        )
        search = pickle.loads(pickle.dumps(search.fit(X, y, sample_weight=weights)))
    assert search.best_params_ == {"formula": "x + a"}
    assert {
        name: search.cv_results_[f"split0_test_{name}"][1] for name in SCORERS
    } == pytest.approx(expected)


@pytest.mark.parametrize("routing", [False, True])
def test_nested_cross_validation_through_a_pipeline_with_y_in_the_formula(routing):
    pipeline, grid = (
        scaled(estimator("gaussian", "y ~ x")),
        {"bayesianlinearregression__formula": ["y ~ z", "y ~ x"]},
    )
    search, table = (
        GridSearchCV(pipeline, grid, scoring=SCORERS, refit="elpd", cv=3, error_score="raise"),
        X.assign(y=y),
    )
    with sklearn.config_context(enable_metadata_routing=routing):
        nested = cross_validate(
            search, table, scoring=bayes_scorer, cv=3, n_jobs=2, error_score="raise"
        )
    plain = cross_validate(estimator("gaussian", "x"), X, y, scoring=SCORERS, cv=3)
    np.testing.assert_allclose(nested["test_elpd"], plain["test_elpd"], rtol=1e-6)


@pytest.mark.parametrize("search", [GridSearchCV, RandomizedSearchCV, HalvingGridSearchCV])
@pytest.mark.filterwarnings("ignore:The total space")
def test_a_log_target_is_lognormal_through_any_nesting(search):
    inner = search(
        estimator("gaussian", "x"), {"formula": ["x + a"]}, scoring=SCORERS["elpd"], cv=2
    )
    model = FrozenEstimator(
        make_pipeline(TransformedTargetRegressor(scaled(inner), **LOG)).fit(X, y)
    )
    plain = scaled(estimator("gaussian", "x + a")).fit(X, np.log(y))
    mean, sigma = (
        skbayes.predictive(plain, X).sample_mean(),
        plain[-1].posterior_draws()[["sigma"]].to_numpy(),
    )
    ours, parts = skbayes.predictive(model, X), stats.lognorm(sigma, scale=np.exp(mean))
    np.testing.assert_allclose(
        ours.log_density(y), special.logsumexp(parts.logpdf(y), axis=0, b=1 / 4000), atol=1e-8
    )
    np.testing.assert_allclose(ours.sample_mean(), parts.mean(), rtol=1e-8)
    np.testing.assert_allclose(ours.mean(), parts.mean().mean(axis=0), rtol=1e-6)
    np.testing.assert_allclose(
        ours.std() ** 2, parts.var().mean(axis=0) + parts.mean().var(axis=0), rtol=1e-5
    )
    np.testing.assert_allclose(parts.cdf(ours.quantile(0.9)).mean(axis=0), 0.9, rtol=1e-6)
    np.testing.assert_array_equal(ours.cdf(-1), 0)
    assert (
        plots.plot_conditional_effects(model, X, "x", kind="predictive").lines[0].get_ydata().min()
        > 0
    )


@pytest.mark.parametrize(
    "transformer",
    [
        StandardScaler(),
        PowerTransformer(),
        FunctionTransformer(np.sqrt, np.square),
        FunctionTransformer(lambda y: -np.log(y), lambda z: np.exp(-z)),
        QuantileTransformer(n_quantiles=8, output_distribution="normal"),
    ],
)
def test_the_density_is_the_slope_of_the_cdf_under_any_transform(transformer):
    model = TransformedTargetRegressor(estimator("gaussian", "x"), transformer=transformer).fit(
        X, y
    )
    ours = skbayes.predictive(model, X[:5])
    low, high = ours.interval(0.6).T
    np.testing.assert_allclose(ours.cdf(high), 0.8, rtol=1e-5)
    np.testing.assert_allclose(
        np.exp(ours.log_density(high)),
        (ours.cdf(high + 1e-3) - ours.cdf(high - 1e-3)) / 2e-3,
        rtol=2e-3,
    )
    assert (
        np.abs(np.mean(ours.sample(random_state=0) <= low, axis=0) - 0.2) < Z * 0.4 / np.sqrt(4000)
    ).all()


@pytest.mark.parametrize(
    ("transformer", "value"),
    [
        (QuantileTransformer(n_quantiles=100, output_distribution="normal"), 2.0),
        (QuantileTransformer(n_quantiles=100, output_distribution="normal"), 0.0),
        (QuantileTransformer(n_quantiles=100), y.round().max()),
        (FunctionTransformer(np.sqrt, np.square), 0.0),
    ],
    ids=["tie", "tied end", "end", "root"],
)
def test_a_value_with_a_probability_of_its_own_has_no_density(transformer, value):
    model = TransformedTargetRegressor(estimator("gaussian", "x"), transformer=transformer)
    ours = skbayes.predictive(model.fit(X, y.round()), X[:1])
    for method in (ours.log_density, ours.log_likelihood):
        with pytest.raises(ValueError, match=r"no density.*neg_crps"):
            method([value])
    draws = ours.sample(100_000, random_state=0)
    assert abs(metrics.crps([value], ours) - metrics.crps([value], draws)) < Z * draws.std() / 316
    # The estimator's own draws, taken back by the transformer, are the reference.
    z = skbayes.predictive(model.regressor_, X[:1]).sample(100_000, random_state=1)
    z = z.clip(0) if isinstance(transformer, FunctionTransformer) else z
    theirs = model.transformer_.inverse_transform(z)
    for point in (-1, 0, 1, 2, 2.5, value, 99):
        share = np.mean(theirs <= point)
        assert abs(ours.cdf(point)[0] - share) < Z * 0.5 / 316
        assert abs(np.mean(draws <= point) - share) < Z * 0.5 / 223
    low, high = np.quantile(theirs, [0.25, 0.75])
    for point in (0, 1, 2, 3):
        assert metrics.coverage([point], ours, 0.5) == (low <= point <= high)


@pytest.mark.parametrize(("func", "inverse"), [(np.log, np.exp), (special.logit, special.expit)])
def test_the_cdf_at_the_pole_of_a_transform_and_at_infinity(func, inverse):
    model = TransformedTargetRegressor(
        estimator("gaussian", "x"), func=func, inverse_func=inverse, check_inverse=False
    ).fit(X, inverse(6 * np.random.default_rng(0).normal(size=len(X))))
    found = skbayes.predictive(model, X[:1]).cdf([[-np.inf, 0.0, np.inf]])
    assert found.tolist() == [[0, 0, 1]]


def test_compare_names_a_model_that_rules_out_a_held_out_row():
    ranks = TransformedTargetRegressor(
        estimator("gaussian", "x"), transformer=QuantileTransformer(n_quantiles=8)
    )
    with pytest.raises(ValueError, match=f"'ranks' gives a density of zero to rows.*{y.argmax()}"):
        metrics.compare({"plain": estimator("gaussian", "x"), "ranks": ranks}, X, y, cv=3)


@pytest.mark.parametrize(
    "transformer", [PowerTransformer(), FunctionTransformer(np.reciprocal, np.reciprocal)]
)
def test_weight_beyond_the_range_of_a_transform_is_at_infinity(transformer):
    skewed = np.exp(X["x"] + np.random.default_rng(0).normal(size=len(X))).to_numpy()
    model = TransformedTargetRegressor(estimator("gaussian", "x"), transformer=transformer)
    row = X.nlargest(1, "x")
    ours = skbayes.predictive(model.fit(X, skewed), row)
    limit = model.transformer_.transform(np.array([[1e100]]))[0, 0]
    below = skbayes.predictive(model.regressor_, row).cdf(limit)[0]
    finite = below if isinstance(transformer, PowerTransformer) else 1 - below
    low, high = ours.quantile([finite - 1e-3, finite + 1e-3])[0]
    assert ours.cdf(low) == pytest.approx(finite - 1e-3, abs=1e-5)
    assert high == np.inf
    draws = ours.sample(random_state=0)
    assert abs(np.isfinite(draws).mean() - finite) < Z * np.sqrt(finite * (1 - finite) / 4000)
    with pytest.raises(ValueError, match="CRPS is infinite"):
        metrics.crps([1.0], ours)
    with pytest.raises(ValueError, match="outcomes are infinite"):
        plots.plot_ppc(model, X, skewed, random_state=0)


def test_a_model_of_log_y_can_be_compared_with_a_model_of_y():
    models = {
        "y": estimator("gaussian", "x"),
        "log y": TransformedTargetRegressor(estimator("gaussian", "x"), **LOG),
    }
    by_loo, by_folds = (metrics.compare(models, X, y, cv=cv) for cv in (None, 20))
    assert list(by_loo.index) == list(by_folds.index) == ["log y", "y"]
    assert (
        abs(by_loo.loc["log y", "elpd"] - by_folds.loc["log y", "elpd"]) < 3
    )  # Three parameters bound the optimism.
    heavy = TransformedTargetRegressor(estimator("student_t", "x"), **LOG).fit(X, y)
    with pytest.raises(ValueError, match=r"does not exist.*stable=True"):
        skbayes.predictive(heavy, X).mean()
    assert np.isfinite(metrics.prediction_summary(heavy, X, y, stable=True)).all()


@pytest.mark.parametrize("wrapper", [FixedThresholdClassifier, TunedThresholdClassifierCV])
def test_threshold_classifiers(wrapper):
    X, y = simulate("binary")
    model = wrapper(scaled(estimator("binary", "x"))).fit(X, y)
    np.testing.assert_array_equal(skbayes.predictive(model, X).mean(), model.predict_proba(X)[:, 1])


def test_other_models_are_refused():
    with pytest.raises(TypeError, match="Ridge has no posterior"):
        skbayes.predictive(make_pipeline(Ridge()).fit(X[["x"]], y), X[["x"]])


def test_inspection_and_stacking():
    model = estimator("gaussian", "x + (1 | g)").fit(X, y)
    assert np.corrcoef(cross_val_predict(model, X, y), y)[0, 1] > 0.4
    _, _, scores = learning_curve(
        model, X, y, train_sizes=[0.15, 1.0], scoring=SCORERS["elpd"], cv=3, error_score="raise"
    )
    assert scores[1].sum() > scores[0].sum()
    importance = permutation_importance(
        model, X, y, scoring=SCORERS["elpd"], n_repeats=2, random_state=0
    ).importances_mean
    assert list(X.columns[importance > 0]) == ["x", "g"]
    curve = partial_dependence(model, X, ["x"], grid_resolution=2)
    assert np.diff(curve["average"][0]) / np.diff(curve["grid_values"][0]) == pytest.approx(
        model.coef_
    )
    assert (
        StackingRegressor([("groups", model), ("none", estimator("gaussian", "z"))])
        .fit(X, y)
        .final_estimator_.coef_[0]
        > 0.5
    )
    assert (
        StackingClassifier([("x", estimator("binary", "x"))]).fit(X, y > 1.5).score(X, y > 1.5)
        > 0.6
    )


@pytest.mark.parametrize("front", [BayesianLinearRegression, BayesianLogisticRegression])
def test_feature_selectors(front):
    rng = np.random.default_rng(0)
    columns = rng.normal(size=(150, 4))
    outcome = 2 * (columns[:, 1] - columns[:, 3]) + rng.logistic(size=150)
    outcome = outcome > 0 if front is BayesianLogisticRegression else outcome
    options = {"scoring": SCORERS["elpd"], "cv": 3}
    forward = SequentialFeatureSelector(
        front(random_state=0), n_features_to_select=2, **options
    ).fit(columns, outcome)
    backward = RFECV(front(random_state=0), **options).fit(columns, outcome)
    assert forward.get_support(indices=True).tolist() == [1, 3]
    assert backward.support_[[1, 3]].all()
    assert len(skbayes.predictive(backward, columns)) == 150


def to_array(model):
    """A pipeline whose estimator sees an array: x, a, g."""
    return make_pipeline(
        make_column_transformer((StandardScaler(), ["x"]), ("passthrough", ["a", "g"])), model
    )


def test_folds_refit_a_frozen_model():
    plain = estimator("gaussian", "x * g")
    frozen = make_pipeline(FrozenEstimator(clone(plain).fit(X, y)))
    assert metrics.compare({"plain": plain, "frozen": frozen}, X, y, cv=3)[
        "elpd_diff"
    ].tolist() == [0, 0]


def test_folds_pass_groups_to_a_search_and_know_rare_levels_without_names():
    search = GridSearchCV(
        estimator("gaussian", "x0 + x1"),
        {"prior_scale": [1]},
        cv=GroupKFold(2),
        error_score="raise",
    )
    table = X.assign(a=["rare", *X["a"][1:]])
    assert np.isfinite(
        metrics.prediction_summary_cv(to_array(search), table, y, cv=2, groups=3)
    ).all(axis=None)


def test_conditional_effects_keep_group_effects_when_names_are_lost():
    model = to_array(skbayes.HierarchicalRegression("x0 + (1 | x2)", random_state=0)).fit(X, y)
    medians = plots.plot_conditional_effects(model, X, "g").lines[0].get_ydata()
    assert np.corrcoef(medians, model[-1].group_effects("x2")["mean"])[0, 1] > 0.99


def test_a_response_column_that_a_step_changes_is_not_scored():
    table = X[["x"]].assign(y=y)
    model = make_pipeline(
        StandardScaler().set_output(transform="pandas"), estimator("gaussian", "y ~ x")
    ).fit(table, y)
    for function in (metrics.prediction_summary, metrics.loo):
        with pytest.raises(ValueError, match="changes the response column"):
            function(model, table)
