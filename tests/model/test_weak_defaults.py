"""Default priors give way to data that determine a parameter, and to nothing else."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special
from sklearn.base import clone

import skbayes
from skbayes import BayesianLinearRegression, metrics, priors
from tests.helpers import assert_same_means, estimator, model_of, simulate


def maximum_likelihood(X, y, family):
    """Estimates and standard errors of a logistic or Poisson model with an intercept."""
    X = np.c_[np.ones(len(y)), X]
    cumulant = (lambda eta: np.logaddexp(0, eta)) if family == "binary" else np.exp
    with np.errstate(over="ignore", invalid="ignore"):
        found = optimize.minimize(
            lambda b: (cumulant(X @ b) - y * (X @ b)).sum(),
            np.zeros(X.shape[1]),
            method="Nelder-Mead",
            options={"xatol": 1e-7, "fatol": 1e-9, "maxfev": 10**4, "maxiter": 10**4},
        ).x
    mean = special.expit(X @ found) if family == "binary" else np.exp(X @ found)
    information = mean * (1 - mean) if family == "binary" else mean
    return found, np.sqrt(np.linalg.inv(X.T * information @ X).diagonal())


def long_tailed(kind="binary", far=None):
    rng = np.random.default_rng(5)
    x = rng.pareto(0.6, 600) if far is None else np.append(rng.exponential(2, 599), far)
    y = rng.random(600) < special.expit(1 - x) if kind == "binary" else rng.poisson(np.exp(1 - x))
    return pd.DataFrame({"x": x, "g": np.arange(600) % 12}), 1 * y


def widened(model):
    return model.prior_summary().query("given.str.contains('widened')").index.tolist()


@pytest.mark.parametrize("far", [None, 1e3, 1e7, 999_999_999])
@pytest.mark.parametrize("kind", ["binary", "poisson"])
def test_a_long_tailed_predictor(kind, far):
    X, y = long_tailed(kind, far)
    estimate, error = maximum_likelihood(X[["x"]], y, kind)
    model = estimator(kind, "x").fit(X, y)
    assert (np.abs(model.summary()["mean"] - estimate) < 0.5 * error).all()
    assert "x" in widened(model) and model.prior_summary().loc["x", "scale"] > 0.3


def test_a_long_tail_beside_groups_or_a_separated_level():
    X, y = long_tailed()
    estimate, error = maximum_likelihood(X[["x"]], y, "binary")
    X["a"] = np.where((y == 0) & (np.cumsum(y == 0) < 4), "rare", "usual")
    for formula in ("x + (1 | g)", "x + a"):
        model = estimator("binary", formula).fit(X, y)
        assert abs(model.summary().loc["x", "mean"] - estimate[1]) < error[1]
    assert model.prior_summary().loc["a[T.usual]", "scale"] == 2.5


def test_the_default_intercept_gives_way_beside_a_horseshoe():
    X, y = long_tailed(far=1e4)
    estimate, error = maximum_likelihood(X[["x"]], y, "binary")
    model = estimator("binary", "x", prior_coef=priors.Horseshoe(autoscale=False)).fit(X, y)
    assert (np.abs(model.summary()["mean"][:2] - estimate) < 0.5 * error).all()


def collinear(n=40):
    rng = np.random.default_rng(1)
    common, z = rng.normal(size=(2, n))
    X = pd.DataFrame({"u": common, "v": common + 0.004 * z, "w": rng.normal(size=n)})
    return X.assign(g=np.arange(n) % 5), z + 0.3 * rng.normal(size=n)


@pytest.mark.parametrize(
    ("kind", "formula"),
    [("gaussian", "u + v + w"), ("student_t", "u + v + w"), ("gaussian", "u + v + w + (1 | g)")],
)
def test_a_signal_between_nearly_collinear_columns(kind, formula):
    X, y = collinear()
    design = np.c_[np.ones(len(y)), X[["u", "v", "w"]]]
    estimate, squares = np.linalg.lstsq(design, y)[:2]
    error = np.sqrt(squares / (len(y) - 4) * np.linalg.inv(design.T @ design).diagonal())
    model = estimator(kind, formula).fit(X, y)
    assert (np.abs(model.summary()["mean"][1:3] - estimate[1:3]) < 0.5 * error[1:3]).all()
    assert widened(model) == ["u", "v"]


def test_a_direction_counts_even_if_no_coefficient_is_determined():
    X, y = collinear()
    X = X.assign(u2=X["u"], v2=X["v"])
    assert estimator("gaussian", "u + v + u2 + v2").fit(X, y).sigma_ < 0.4


def test_widening_is_the_same_in_batches_and_for_pymc_and_is_saved(tmp_path):
    X, y = collinear()
    whole = estimator("gaussian", "u + v + w").fit(X, y)
    streamed = clone(whole).partial_fit(X[:3], y[:3]).partial_fit(X[3:], y[3:])
    np.testing.assert_allclose(streamed.posterior_draws(), whole.posterior_draws(), 1e-5, 1e-7)
    skbayes.save(whole, tmp_path / "model")
    pd.testing.assert_frame_equal(
        skbayes.load(tmp_path / "model").prior_summary(), whole.prior_summary()
    )
    import pymc as pm

    draws = pm.draw(whole.to_pymc(X, y)["u"], 500, random_seed=0)
    assert abs(draws.std() / whole.prior_summary().loc["u", "scale"] - 1) < 4.5 / np.sqrt(1000)


def test_prior_scale_applies_to_the_widened_prior_and_own_priors_stay():
    X, y = collinear()
    model = estimator("gaussian", "u + v + w")
    scales = [
        model.set_params(prior_scale=s).fit(X, y).prior_summary().loc["u", "scale"]
        for s in (1, 0.1)
    ]
    np.testing.assert_allclose(scales[1], 0.1 * scales[0])
    model.set_params(prior_scale=1, prior_coef=priors.Normal(0, 2.5, autoscale=True)).fit(X, y)
    assert not widened(model) and model.sigma_ > 0.7


@pytest.mark.parametrize(("n_rows", "width"), [(30, 5), (30, 27), (30, 60)])
def test_noise_and_separation_widen_nothing(n_rows, width):
    rng = np.random.default_rng(width)
    X = rng.normal(size=(n_rows, width))
    assert not widened(BayesianLinearRegression(".").fit(X, rng.normal(size=n_rows)))
    model = skbayes.BayesianLogisticRegression(".", random_state=0).fit(X[:, :5], X[:, 0] > 0)
    assert not widened(model) and 2 < model.coef_[0, 0] < 10


def test_group_sds_far_beyond_the_default():
    """The groups' effects all but cancel a predictor, so they vary far more than y does."""
    rng = np.random.default_rng(0)
    g, intercepts = np.repeat(np.arange(10), 12), rng.normal(0, 200, 10)
    X = pd.DataFrame({"g": g, "level": -intercepts[g] + rng.normal(size=120)})
    y = intercepts[g] + X["level"] + 0.05 * rng.normal(size=120)
    table = estimator("gaussian", "level + (1 | g)").fit(X, y).summary()
    lower, upper = table.loc["sd(Intercept|g)", ["lower", "upper"]]
    assert abs(table.loc["level", "mean"] - 1) < 0.05 and lower < intercepts.std() < upper


@pytest.mark.parametrize("family", ["gaussian", "student_t"])
def test_known_standard_errors_bound_the_precision(family):
    X = pd.DataFrame({"se": [4.0, 2.5, 3.0, 6.0]})
    model = estimator(family, "1", sigma_formula="0 + offset(log(se))").fit(
        X, [71, 71.01, 71, 70.99]
    )
    assert 0.85 < model.summary().loc["Intercept", "sd"] * np.sqrt((X["se"] ** -2).sum()) < 1.1


@pytest.mark.parametrize("formula", ["1 + (1 | a)", "0 + a", "a"])
def test_rare_events_are_centred_on_the_pooled_rate(formula):
    X = pd.DataFrame({"a": list("pqrs"), "n": [2e7, 1e7, 3e7, 1e7]})
    y = np.array([6, 2, 7, 4])
    model = estimator("binomial", formula).fit(X, y)
    assert abs(model.predict(X).sum() / y.sum() - 1) < 0.08


def test_prior_only_without_y_is_centred_on_even_odds():
    X = simulate()[0]
    model = estimator("binary", "x", prior_only=True).fit(X)
    assert model.prior_summary().loc["Intercept", "loc"] == 0


@pytest.mark.parametrize("formula", ["{a}", "{a} * x", "{a} * {b}", "0 + {b} + {a}", "{b} / {a}"])
@pytest.mark.parametrize("kind", ["gaussian", "poisson"])
def test_no_reference_level_changes_the_prior(kind, formula):
    X, y = simulate(kind, 40)
    X = X.assign(a=np.repeat(list("pqrst"), [20, 9, 5, 4, 2]), b=np.resize(list("uvw"), 40))

    def covariance(a, b):
        model = estimator(kind, formula.format(a=a, b=b), prior_only=True, draws=5).fit(X, y)
        posterior = model.posterior_
        rows = posterior.design.encode(posterior.design.table(X))
        columns = posterior.spec.predictors[0].basis(rows.mean.matrix()).dense()
        root = columns / posterior.spec.coefficient_densities[1]
        return root @ root.T

    np.testing.assert_allclose(
        covariance("a", "b"), covariance("C(a, ref='t')", "C(b, ref='v')"), atol=1e-8
    )


def test_a_separated_reference_level_predicts_as_any_other():
    X = pd.DataFrame({"a": list("pqrs"), "n": 25})
    first, second = (estimator("binomial", f).fit(X, [0, 3, 0, 25]) for f in ("a", "C(a, ref='q')"))
    assert_same_means(first, X, second)


@pytest.mark.filterwarnings("ignore:The interaction")
@pytest.mark.parametrize("formula", ["a * b", "0 + a:b", "a / b"])
@pytest.mark.parametrize(("kind", "n_levels"), [("gamma", 2), ("gamma", 4), ("gaussian", 3)])
def test_an_empty_cell_is_predicted_like_the_others(kind, n_levels, formula):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.choice(list("pqrs")[:n_levels], (900, 2)), columns=["a", "b"])
    empty = (X["a"] == "q") & (X["b"] == "p")
    model = estimator(kind, formula).fit(X[~empty], rng.gamma(20, 7, 900)[~empty])
    assert abs(model.predict(X[empty][:1])[0] / 140 - 1) < 0.15


def test_class_coefficients_sum_to_zero_and_rare_classes_keep_their_share():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(3000, 1)), np.repeat(["a", "b", "c"], [2900, 94, 6])
    model = skbayes.BayesianLogisticRegression(".", random_state=0).fit(X, y)
    np.testing.assert_allclose(model.posterior_draws().filter(like="x0").sum(axis=1), 0, atol=1e-12)
    assert model.summary().loc["x0[a]", "sd"] < 0.2
    np.testing.assert_allclose(3000 * model.predict_proba(X).mean(axis=0), [2900, 94, 6], 0.06)


@pytest.mark.parametrize("formula", ["log(z)", "poly(z, 2)", "x + x:z", "I(z > 2)"])
def test_a_prior_for_a_column_that_is_only_part_of_a_term_is_refused(formula):
    with pytest.raises(ValueError, match=r"'z', but the model has that column only in"):
        estimator("gaussian", formula, prior_coef={"z": priors.Normal(0, 1)}).fit(*simulate())


def test_prior_keys_may_be_spelt_as_in_the_formula_and_must_be_unambiguous():
    X, y = simulate()
    tight = priors.Normal(3, 1e-4)
    for term in ('I(a=="top")', "np.log(z)", "I(z^2)"):
        model = estimator("gaussian", term, prior_coef={term: tight}).fit(X, y)
        np.testing.assert_allclose(model.coef_, 3, atol=1e-3)
    X["a"] = X["a"].map({"low": "A", "mid": "B C", "top": "BC"})
    assert estimator("gaussian", "a", prior_coef={"a[T.BC]": tight}).fit(X, y).coef_[1] > 2.99
    with pytest.raises(ValueError, match="could be"):
        estimator("gaussian", "a", prior_coef={"a[T. BC]": tight}).fit(X, y)


def test_loo_treats_a_level_that_loses_its_only_row_as_one_without_rows():
    X, y = simulate(n=40)
    X.loc[0, "a"] = "alone"
    model = estimator("gaussian", "x + a", handle_unknown="prior")
    expected = skbayes.predictive(clone(model).fit(X[1:], y[1:]), X[:1]).log_density(y[:1])
    assert abs(metrics.loo(model.fit(X, y), X, y).pointwise[0] - expected[0]) < 0.05


def test_nothing_is_widened_where_least_squares_has_few_rows_to_spare():
    rng = np.random.default_rng(0)
    X = 0.01 * np.cumsum(rng.normal(size=(44, 40)), axis=1) + rng.normal(size=(44, 1))
    y = 100 * (X[:, 10] - X[:, 11]) + 0.1 * rng.normal(size=44)
    assert not widened(BayesianLinearRegression(".").fit(X, y))
    assert widened(BayesianLinearRegression(".").fit(X[:, :20], y))


def test_a_saturated_table_of_large_counts_gets_its_own_rates():
    X = pd.DataFrame({"a": list("pqr")})
    model = estimator("poisson", "a").fit(X, [4e9, 30, 4e9])
    assert abs(model.summary().loc["a[T.q]", "mean"] - np.log(30 / 4e9)) < 0.5 / np.sqrt(30)


def test_a_near_perfect_fit_is_not_given_up_for_a_large_sigma():
    X, _ = collinear(9)
    y = 250 * (X["v"] - X["u"]) + 1e-6 * np.random.default_rng(0).normal(size=9)
    assert estimator("gaussian", "u + v").fit(X, y).sigma_ < 1e-5


def test_the_defaults_do_not_choose_between_modes():
    """Two mistyped predictor values leave a mode at each slope, and flat priors give both mass."""
    rng = np.random.default_rng(0)
    clean, noise = rng.normal(size=(2, 24))
    x = np.append([300, 300], clean[2:])[:, None]
    flat = {"prior_coef": priors.Flat(), "prior_intercept": priors.Flat()}

    def share(sd, given):
        model = estimator("student_t", "x0", **given).fit(x, clean + sd * noise)
        return (model.posterior_draws()["x0"] > 0.5).mean()

    free = {sd: share(sd, flat) for sd in np.geomspace(0.01, 0.2, 14)}
    tied = [sd for sd in free if 0.1 < free[sd] < 0.9]
    assert tied
    for sd in tied:
        assert abs(special.logit(share(sd, {})) - special.logit(free[sd])) < 0.5


def test_a_level_with_one_row_takes_about_the_common_slope():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {"a": np.append(np.repeat(list("bcdefghijk"), 8), "z"), "x": rng.normal(size=81)}
    )
    model = estimator("gamma", "a * x").fit(X, np.exp(0.3 * X["x"]) * rng.gamma(50, 0.02, 81))
    here, further = model.predict(X.tail(1).loc[[80, 80]].assign(x=X["x"][80] + np.array([0, 2])))
    assert abs(np.log(further / here) - 0.6) < 0.3


def test_the_mean_slope_follows_the_sd_of_the_slopes():
    rng = np.random.default_rng(0)
    g, slopes = np.repeat(np.arange(12), 20), rng.normal(0, 30, 12)
    x = rng.normal(size=240) * np.where(g == 0, 1, 0.01)
    slopes[0] = 0.0
    y = rng.poisson(np.exp(4 + slopes[g] * x))
    table = estimator("poisson", "x + (x || g)").fit(pd.DataFrame({"x": x, "g": g}), y).summary()
    assert 0.7 < table.loc["x", "sd"] / (slopes.std() / np.sqrt(12)) < 1.5


@pytest.mark.parametrize("kind", ["gaussian", "gamma"])
@pytest.mark.parametrize("formula", ["a * x", "a * cr(x, df=3)", "a * b * x"])
def test_an_empty_first_level_leaves_an_interaction_as_it_was(kind, formula):
    for seed in range(8):
        rng = np.random.default_rng(seed)
        X = pd.DataFrame({"a": rng.choice(list("bcdefgh"), 120), "x": rng.normal(62, 3, 120)})
        X["b"], y = rng.choice(["u", "v"], 120), rng.gamma(20, 300, 120)
        declared = X.assign(a=pd.Categorical(X["a"], list("abcdefgh")))
        spec = model_of(estimator(kind, formula), declared, y)[0]
        assert abs(spec.predictors[0].mix).max() < 1e5
        if kind == "gaussian":
            first, second = (estimator(kind, formula).fit(each, y) for each in (X, declared))
            assert abs(second.sigma_ / first.sigma_ - 1) < 0.02


def test_a_dummy_that_the_rows_lack_is_predicted_like_the_others():
    rng = np.random.default_rng(0)
    X = pd.get_dummies(np.append(rng.integers(12, size=300), 12), prefix="a")
    model = estimator("gamma", ".").fit(X[:300], rng.gamma(20, 7, 300))
    assert 140 / 1.5 < model.predict(X[300:])[0] < 140 * 1.5


@pytest.mark.parametrize("decimals", [2, 6])
def test_rounded_rates_keep_their_exposures(decimals):
    X, _ = simulate(n=40)
    exposure = 50 * X["exposure"]
    rates = np.random.default_rng(0).poisson(0.3 * exposure) / exposure
    exact, rounded = (
        estimator("poisson", "x").fit(X, y, exposure).summary()["sd"]
        for y in (rates, rates.round(decimals))
    )
    np.testing.assert_allclose(rounded, exact, rtol=0.05)


def test_a_rare_event_in_a_new_group_is_as_steady_as_its_poisson_twin():
    X, y = pd.DataFrame({"g": list("pqr"), "n": [5e6, 2e6, 3e6]}), [12, 6, 10]
    new = pd.DataFrame({"g": ["new"], "n": [2e6]})
    twin = estimator("poisson", "offset(log(n)) + (1 | g)").fit(X, y).predict(new)[0]
    for seed in range(10):
        model = estimator("binomial", "1 + (1 | g)", random_state=seed).fit(X, y)
        assert abs(model.predict(new)[0] / twin - 1) < 0.1
