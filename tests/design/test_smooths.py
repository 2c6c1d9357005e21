"""Penalised smooths: what each form means, what it covers, and what is refused."""

import numpy as np
import pandas as pd
import pytest
from scipy import interpolate, special

import skbayes
from skbayes import BayesianLinearRegression, metrics, plots
from skbayes.design.smooth_basis import apply_smooth, learn_smooth
from skbayes.priors import HalfNormal, Normal
from tests.helpers import KINDS, Z, assert_same_means, estimator, simulate

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.uniform(size=(300, 2)), columns=["x", "z"]).assign(
    a=RNG.choice(list("pqr"), 300), few=RNG.integers(0, 4, 300), g=np.arange(300) % 10
)
NOISE = 0.2 * RNG.normal(size=300)
WAVE = np.sin(9 * X["x"])


def fit(formula, y=WAVE + NOISE, table=X, **options):
    return estimator("gaussian", formula, **options).fit(table, y)


def scale_names(model):
    return [name for name in model.summary().index if "sd(" in name or "ridge" in name]


def test_the_penalty_is_the_integrated_squared_second_derivative():
    x = np.random.default_rng(0).lognormal(size=200)
    state = learn_smooth([x], 8, None, [True], "linear")
    knots = np.array(state["margins"][0]["knots"])
    fine = np.linspace(knots[:-1], knots[1:], 400)
    bends = interpolate.CubicSpline(knots, apply_smooth([knots], state), bc_type="natural")(fine, 2)
    products = bends[..., None] * bends[..., None, :]
    penalty = np.trapezoid(products, fine[..., None, None], axis=0).sum(axis=0)
    np.testing.assert_allclose(penalty / penalty[1, 1], np.diag([0] + [1] * 6), atol=1e-4)


@pytest.mark.parametrize(
    ("formula", "truth", "names"),
    [
        ("s(x)", WAVE, ["sd(s(x))"]),
        ("s(x) + s(z, k=6)", 2 * X["x"] + X["z"] ** 2, ["sd(s(x))", "sd(s(z, k=6))"]),
        ("s(few)", X["few"] % 2, ["sd(s(few))"]),
        ("s(x, period=0.5)", np.cos(4 * np.pi * X["x"]) ** 3, ["sd(s(x, period=0.5))"]),
        ("s(x, z)", np.sin(4 * X["x"] + 3 * X["z"]), ["sd(s(x, z))"]),
        ("s(x, by=a)", (WAVE + 3) * (X["a"] == "q"), [f"sd(s(x, by=a)[{k}])" for k in "pqr"]),
        ("s(x, by=z)", (WAVE + 3) * X["z"], ["sd(s(x, by=z))"]),
        ("s(.) - g", WAVE + X["few"], ["ridge_scale", "sd(s(x))", "sd(s(z))"]),
        ("s(x) + (1 | g)", WAVE + X["g"] % 3, ["sd(Intercept|g)", "sd(s(x))"]),
    ],
)
def test_each_form_finds_its_curve(formula, truth, names):
    model = fit(formula, truth + NOISE)
    assert np.sqrt(np.mean((model.predict(X) - truth) ** 2)) < 0.09
    assert scale_names(model) == names
    assert not any(name.startswith("s(") for name in [*model.summary().index, *model.coef_names_])


@pytest.mark.parametrize("kind", ["gaussian", "poisson"])
@pytest.mark.parametrize("shape", ["line", "wave"])
def test_intervals_cover_simulated_curves(kind, shape):
    """Averaged along the curve, as Nychka (1988) has it. Those of a line may be a little wide."""
    shares = []
    for seed in range(30):
        rng = np.random.default_rng(seed)
        x = rng.uniform(size=150)
        eta = 1 + (x if shape == "line" else np.sin(12 * x))
        truth = eta if kind == "gaussian" else np.exp(eta)
        y = rng.normal(eta, 0.5) if kind == "gaussian" else rng.poisson(truth)
        low, high = (
            estimator(kind, "s(x0)").fit(x[:, None], y).predict_interval(x[:, None], 0.9, "mean").T
        )
        shares.append(np.mean((low < truth) & (truth < high)))
    assert 0.9 - 3 * np.std(shares) / np.sqrt(30) < np.mean(shares) < 0.99


@pytest.mark.parametrize("kind", KINDS)
def test_every_family_takes_smooths_beside_groups_without_divergences(kind):
    table, y = simulate(kind, n=150)
    model = estimator(kind, "s(x) + s(z, k=8) + (1 | g)").fit(table, y)
    assert model.diagnostics_["converged"]
    assert np.isfinite(metrics.loo(model, table, y, refit=False).elpd)


def test_a_smooth_noise_is_found_where_few_rows_make_a_funnel():
    rng = np.random.default_rng(0)
    x = rng.exponential(size=120)
    sigma = np.exp(-2 + np.sin(2 * x))
    model = fit(
        "s(x0)", np.sin(3 * x) + sigma * rng.normal(size=120), x[:, None], sigma_formula="s(x0)"
    )
    assert scale_names(model) == ["sd(s(x0))", "sd(log_sigma(s(x0)))"]
    assert model.diagnostics_["n_divergences"] == 0
    assert np.corrcoef(model.predict(x[x < 2, None], return_std=True)[1], sigma[x < 2])[0, 1] > 0.8


@pytest.mark.parametrize("formula", ["s(x) + s(z, by=a, k=5)", "s(x, z)", "s(.) - g"])
def test_units_and_origins_change_nothing(formula):
    moved = X.assign(x=1e9 - 1e4 * X["x"], z=1e-6 * X["z"])
    assert_same_means(fit(formula), X, fit(formula, 1e3 * (WAVE + NOISE), moved), moved, 1e3)


def test_weights_equal_repeated_rows():
    weights = np.arange(300) % 3
    rows = np.repeat(np.arange(300), weights)
    weighted = estimator("gaussian", "s(x)").fit(X, WAVE + NOISE, weights)
    np.testing.assert_allclose(
        weighted.predict(X), fit("s(x)", (WAVE + NOISE)[rows], X.iloc[rows]).predict(X), atol=1e-7
    )


def test_beyond_the_range_a_mean_is_a_line_and_a_spread_is_level():
    far = pd.DataFrame({"x": [2.0, 3, 4]})
    model = fit("s(x)", WAVE + NOISE * np.exp(2 * X["x"]), sigma_formula="s(x)")
    steps = np.diff(model.sample_posterior_mean(far), axis=1)
    np.testing.assert_allclose(steps[:, 0], steps[:, 1], atol=1e-9)
    noise = model.sample_posterior_predictive(far, random_state=0) - model.sample_posterior_mean(
        far
    )
    assert np.ptp(noise.std(axis=0)) < 0.1 * noise.std()


def test_beyond_the_range_a_probability_follows_the_trend_and_not_the_last_wiggle():
    rng, far = np.random.default_rng(0), np.array([[1.5], [2.0]])
    x = rng.uniform(size=(3000, 1))

    def log_odds(eta):
        model = estimator("binary", "s(x0)").fit(x, rng.random(3000) < special.expit(eta[:, 0]))
        return special.logit(model.sample_posterior_mean(far))

    slopes = 2 * np.diff(log_odds(4 * x - 4))
    assert abs(slopes.mean() - 4) < Z * slopes.std() < 2
    assert (
        abs(np.diff(log_odds(12 * (x - 0.5) ** 2 - 1)).mean()) < 0.5
    )  # The last slope would add 6.


def test_a_perfect_fit_is_refused():
    with pytest.raises(ValueError, match="too sharp"):
        fit("s(x) + s(z)", 2 * X["x"] + X["z"])


def test_a_cyclic_smooth_repeats():
    model = fit("s(g, period=10)", X["g"] % 5 + NOISE)
    assert np.ptp(model.predict(pd.DataFrame({"g": [-7.5, 2.5, 102.5]}))) < 1e-9


def test_a_line_or_a_main_effect_that_is_there_already_is_not_repeated():
    assert fit("x + s(x)", X["x"] + NOISE).summary().loc["x", "sd"] < 0.1
    assert list(fit("s(x, by=a, k=4)").coef_names_) == ["a[T.q]", "a[T.r]"]
    assert len(scale_names(fit("C(few) + s(x, by=few, k=4)"))) == 4
    assert not len(fit("s(x, by=few, k=4) + (1 | few)").coef_names_)
    assert scale_names(fit("s(., k=5) + s(x, period=1) - g")) == [
        "ridge_scale",
        "sd(s(z, k=5))",
        "sd(s(x, period=1))",
    ]


def test_priors_reach_the_line_and_the_sd():
    model = fit("s(x)", prior_coef={"s(x)": Normal(0, 1e-6), "sd(s(x))": HalfNormal(1e-6)})
    assert np.ptp(model.predict(X)) < 1e-4
    with pytest.raises(TypeError, match="HalfNormal"):
        fit("s(x)", prior_coef={"sd(s(x))": Normal()})


def test_one_smooth_can_be_fitted_in_batches_and_two_cannot():
    order = (
        np.argsort(-np.abs(X["x"] - 0.5))[::2].tolist()
        + np.argsort(-np.abs(X["x"] - 0.5))[1::2].tolist()
    )
    model = BayesianLinearRegression("s(x)", random_state=0)
    for rows in np.array_split(order, 2):
        model.partial_fit(X.iloc[rows], (WAVE + NOISE)[rows])
    assert np.abs(model.predict(X) - fit("s(x)").predict(X)).max() < 0.05
    with pytest.raises(ValueError, match="far beyond"):
        model.partial_fit(X.assign(x=X["x"] + 5), WAVE)
    with pytest.raises(ValueError, match="can learn one scale"):
        BayesianLinearRegression("s(x) + s(z)").partial_fit(X, WAVE + NOISE)


def test_a_smooth_is_saved_and_plotted(tmp_path):
    model = fit("s(x, by=a) + s(z, period=1)")
    skbayes.save(model, tmp_path / "model")
    np.testing.assert_array_equal(skbayes.load(tmp_path / "model").predict(X), model.predict(X))
    x, y = plots.plot_conditional_effects(fit("s(x)"), X, "x", y=WAVE + NOISE).lines[0].get_data()
    assert np.abs(y - np.sin(9 * x)).max() < 0.2


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("s(a)", "must hold numbers"),
        ("s(I(x > 0.5))", "at least 3 distinct"),
        ("s(x, z, few)", "one or two columns"),
        ("s(x, 5)", "k="),
        ("s(x, bs='cr')", "k=, by= or period="),
        ("s(x, k=2)", "whole number from 3"),
        ("s(x, period=-1)", "positive number"),
        ("s(x, z, period=1)", "one column can be cyclic"),
        ("s(x, by='a')", "without quotes"),
        ("s(x) * a", r"s\(x, by=g\)"),
        ("s(.):a", "can only be added"),
        ("(s(x) | g)", r"s\(x, by=g\)"),
        ("I(2 * s(x))", "a term of its own"),
        ("s(poly(x, 2))", "single column"),
        ("0 + s(x)", "needs an intercept"),
        ("s(x)^2", "cannot have a power"),
        ("s(., period=2)", "takes only k"),
        ("s(g, period=1)", "values in a period"),
    ],
)
def test_mistakes_get_their_remedy(formula, message):
    with pytest.raises(ValueError, match=message):
        fit(formula)
