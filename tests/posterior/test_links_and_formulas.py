"""Predictions under other links, and with formulas for the noise, against SciPy and quadrature."""

import pickle

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy import special, stats
from sklearn.compose import TransformedTargetRegressor

import skbayes
from skbayes import BayesianGLM, BayesianLinearRegression, metrics, plots, priors
from tests.helpers import Z, estimator, simulate

INVERSE = {
    "identity": lambda eta: eta,
    "log": np.exp,
    "probit": special.ndtr,
    "cloglog": lambda eta: -np.expm1(-np.exp(eta)),
}
NOISE = "x + (1 | g)"
CASES = {
    "probit": ("binomial", "probit", "x + (1 | g)", {}),
    "cloglog": ("binomial", "cloglog", "x + (1 | g)", {}),
    "gaussian, log": ("gaussian", "log", "x + (1 | g)", {}),
    "sigma": ("gaussian", "identity", "x + (1 | g)", {"sigma_formula": NOISE}),
    "student_t": ("student_t", "identity", "x + (1 | n)", {"sigma_formula": NOISE}),
    "dispersion": ("negative_binomial", "log", "x + (1 | g)", {"aux_formula": NOISE}),
    "shape": ("gamma", "log", "x + (1 | g)", {"aux_formula": NOISE}),
}


@pytest.fixture(scope="module", params=CASES)
def fitted(request):
    kind, link, formula, options = CASES[request.param]
    X, y = simulate(kind, n=400, n_groups=16)
    if options:  # Make the noise differ between the groups.
        wider = np.arange(400) % 16 < 6
        stretch = np.random.default_rng(1).gamma(1.5, 1 / 1.5, 400) * (1 + 2 * (kind[0] != "n"))
        y = np.where(wider, y * stretch, y).astype(y.dtype)
    return estimator(kind, formula, link=link, draws=250, **options).fit(X, y), X, y


def linear_predictor(model, row, label, z):
    """For each draw along the last axis. A new group's effect is `z` of its sds."""
    draws, name = model.posterior_draws(), label.format
    eta = (draws[name("Intercept")] + row["x"] * draws[name("x")]).to_numpy()
    for group in ("g", "n"):
        if (sd := draws.get(f"sd({name('Intercept')}|{group})")) is not None:
            effects = model.group_draws(group)[name("Intercept")]
            eta = eta + (effects[row[group]] if row[group] in effects else 0 * sd).to_numpy()
            eta = eta + z(sd.to_numpy()) * (row[group] not in effects)
    return eta


def components(model, row, steady=False):
    """SciPy's distributions on a grid of the new effects and the draws, and the grid's weights."""
    z = np.linspace(-7, 7, 29 if model.sigma_formula or model.aux_formula else 141)
    weights, draws = special.softmax(-(z**2) / 2), model.posterior_draws()

    def effects(is_log, shape):
        return lambda sd: z.reshape(shape) * (np.median(sd**2) ** 0.5 if steady and is_log else sd)

    mu = INVERSE[model.link](
        linear_predictor(model, row, "{}", effects(model.link == "log", (-1, 1, 1)))
    )
    label = next((name[:-3] for name in draws if name.endswith("(x)")), None)
    other, second = draws.get("sigma"), np.ones(1)
    if label:
        other, second = (
            np.exp(linear_predictor(model, row, label + "({})", effects(True, (-1, 1)))),
            weights,
        )
    other = np.asarray(other)
    distribution = {
        "gaussian": lambda: stats.norm(mu, other),
        "student_t": lambda: stats.t(draws["nu"].to_numpy(), mu, other),
        "binomial": lambda: stats.binom(row["n"], mu),
        "negative_binomial": lambda: stats.nbinom(other, other / (other + mu)),
        "gamma": lambda: stats.gamma(other, scale=mu / other),
    }[model.family]()
    return distribution, lambda values: np.einsum("i,j,ijs->", weights, second, values) / len(draws)


@pytest.mark.parametrize("group", ["g1", "new"])
def test_predictions_are_the_mixture_over_draws_and_new_effects(fitted, group):
    model, X, _ = fitted
    rows = X[1:2].assign(g=group)
    found, (parts, average) = skbayes.predictive(model, rows), components(model, rows.iloc[0])
    # A new group is integrated over by 4 scattered nodes for each of the 1,000 draws.
    error = 1e-6 if group == "g1" else Z * 0.5 / np.sqrt(4000) / 3
    density = parts.pmf if found.discrete else parts.pdf
    for level, at in zip((0.02, 0.5, 0.97), found.quantile([0.02, 0.5, 0.97])[0]):
        up_to, own = average(parts.cdf(at)), average(density(at))
        assert found.cdf(at)[0] == pytest.approx(up_to, abs=error)
        assert up_to - found.discrete * own - error <= level <= up_to + error
        assert found.log_density(at)[0] == pytest.approx(np.log(own), abs=6 * error)
    parts, average = components(model, rows.iloc[0], steady=True)
    mean = average(parts.mean() + 0 * parts.var())
    sd = np.sqrt(average(parts.var() + (parts.mean() - mean) ** 2))
    tolerance = error if model.family == "binomial" else 1e-6
    np.testing.assert_allclose(np.ravel(found.mean_and_std()), [mean, sd], rtol=tolerance)


def test_draws_for_new_groups_follow_the_cdf(fitted):
    model, X, _ = fitted
    found = skbayes.predictive(model, X.iloc[[1] * 20].assign(g=[f"h{k}" for k in range(20)]))
    draws = found.sample(random_state=0)
    for at in found.take([0]).quantile([0.01, 0.3, 0.99])[0]:
        shares = (draws <= at).mean(axis=1)
        assert (
            abs(shares.mean() - found.cdf(at)[0]) <= Z * shares.std() / np.sqrt(len(shares)) + 1e-9
        )


def test_a_row_is_predicted_alike_in_any_batch(fitted):
    model, X, y = fitted
    rows = X[:4].assign(g=["new", "g1", "other", "g2"], n=[99, 99, 14, 14])
    outcomes = np.minimum(y[:4], 14)

    def answers(some):
        found = skbayes.predictive(model, rows[some])
        return np.column_stack(
            [*found.mean_and_std(), found.interval(), found.log_score(outcomes[some])]
        )

    alone = np.vstack([answers(slice(k, k + 1)) for k in range(4)])
    np.testing.assert_allclose(answers(slice(4)), alone, rtol=1e-7)


def test_everything_else_takes_these_models(fitted, tmp_path):
    model, X, y = fitted
    new = X[:5].assign(g=["new", "g1", "other", "g2", "new"])
    skbayes.save(model, tmp_path / "model")
    for copy in (skbayes.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        pd.testing.assert_frame_equal(copy.prior_summary(), model.prior_summary())
        pd.testing.assert_frame_equal(copy.group_effects("g"), model.group_effects("g"))
        np.testing.assert_array_equal(copy.predict_interval(new), model.predict_interval(new))
        np.testing.assert_array_equal(*(m.sample_posterior_mean(new) for m in (copy, model)))
    estimate, fitted_score = metrics.loo(model, X, y), metrics.SCORERS["elpd"](model, X, y)
    assert fitted_score - 50 < estimate.elpd < fitted_score
    assert 0 < metrics.icc(model, X).mean() < 1
    assert set(model.summary().index) < set(model.to_arviz()["posterior"].data_vars)
    assert np.isfinite(model.sample_prior_predictive(new, n_draws=50, random_state=0)).all()
    assert plots.plot_conditional_effects(model, X, "x").lines
    plt.close("all")


def test_two_classes_have_the_probabilities_of_their_link():
    X, y = simulate("binary")
    for link in ("probit", "cloglog"):
        model = estimator("binary", "x", link=link).fit(X, y)
        rows, draws = pd.DataFrame({"x": [-30.0, 0.0, 4.0]}), model.posterior_draws().to_numpy()
        expected = INVERSE[link](draws[:, :1] + draws[:, 1:] * rows["x"].to_numpy()).mean(axis=0)
        np.testing.assert_allclose(model.predict_proba(rows)[:, 1], expected, rtol=1e-10)


def test_the_priors_of_a_log_link_do_not_depend_on_the_units_of_y():
    X, y = simulate("gamma")
    first, second = (
        BayesianLinearRegression("x + a", link="log").fit(X, unit * y).prior_summary()
        for unit in (1, 1000)
    )
    np.testing.assert_allclose(second["scale"] / first["scale"], [1, 1, 1, 1, 1000])
    assert second["loc"].iloc[0] - first["loc"].iloc[0] == pytest.approx(np.log(1000))


def test_group_priors_reach_the_formulas_that_they_name():
    X, y = simulate()
    given = {
        "sd(log_sigma(Intercept)|g)": priors.HalfNormal(0.3),
        "Intercept": priors.HalfNormal(7),
    }
    model = estimator(
        "gaussian", "(1 | g)", sigma_formula=NOISE, prior_group_sd=given, prior_only=True
    )
    assert model.fit(X, y).prior_summary()["scale"].tolist()[-2:] == [7, 0.3]


@pytest.mark.parametrize(
    ("model", "kind", "message"),
    [
        (BayesianGLM("x", link="probit"), "poisson", "not valid for the poisson family.*'log'"),
        (estimator("multiclass", "x", link="probit"), "multiclass", "three or more classes"),
        (BayesianGLM("x", aux_formula="x"), "poisson", "aux_formula does not apply"),
        (BayesianGLM("x", family="student_t", aux_formula="x"), "gaussian", "does not apply"),
        (BayesianGLM("x", family="gamma", aux_formula="(1 | g)"), "gamma", "Use Hierarchical"),
        (
            BayesianGLM("x", family="negative_binomial", aux_formula="x", prior_aux=priors.Flat()),
            "poisson",
            "improper",
        ),
        (estimator("gaussian", "(1 | g) + (1 | C(g))"), "gaussian", "Two group terms"),
    ],
)
def test_what_cannot_be_fitted_is_explained(model, kind, message):
    with pytest.raises(ValueError, match=message):
        model.fit(*simulate(kind))


def test_a_log_link_needs_a_positive_mean_and_has_no_batches():
    X, y = simulate()
    model = BayesianLinearRegression("x", link="log")
    assert not hasattr(model, "partial_fit")
    with pytest.raises(ValueError, match="mean of y to be positive"):
        model.fit(X, y - 9)


def test_a_new_sigma_has_no_mean_under_a_log_transform():
    X, y = simulate("gamma")
    inner = estimator("gaussian", "(1 | g)", sigma_formula="(1 | g)")
    model = TransformedTargetRegressor(inner, func=np.log, inverse_func=np.exp).fit(X, y)
    assert (skbayes.predictive(model, X).mean() > 0).all()
    with pytest.raises(ValueError, match="mean does not exist"):
        skbayes.predictive(model, X.assign(g="new")).mean()


def test_counts_with_no_excess_variance_keep_the_default_priors_of_their_dispersion():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=60), "a": np.resize(list("pqr"), 60)})
    for formula in ("x", "a"):
        model = BayesianGLM("x", family="negative_binomial", aux_formula=formula, random_state=0)
        model.fit(X, rng.binomial(6, 0.5, 60))
        assert not model.prior_summary()["given"].str.contains("widened").any()
        assert 2 < model.summary().loc["log_dispersion(Intercept)", "mean"] < 10


def test_a_shape_that_varies_with_long_tailed_columns_stays_near_its_truth():
    for seed in range(6):
        rng = np.random.default_rng(seed)
        X = pd.DataFrame(rng.lognormal(0, 1.2, (200, 3)), columns=list("uvw"))
        y = rng.gamma(5, (1 + X["u"] + X["v"]) / 5)  # The mean is not the model's exponential.
        model = BayesianGLM(".", family="gamma", aux_formula=".", random_state=0).fit(X, y)
        assert 0 < model.summary().loc["log_shape(Intercept)", "mean"] < 4


def test_a_group_of_equal_outcomes_gives_no_estimates_of_nan():
    X, y = simulate(n_groups=6)
    y = np.where(X["g"] == "g0", 1.0, y)
    with pytest.raises(ValueError, match="group that has a noise of its own"):
        estimator("gaussian", "(1 | g)", sigma_formula="(1 | g)").fit(X, y)


def test_to_pymc_labels_its_rows_by_their_positions():
    X, y = simulate(n=8)
    built = BayesianLinearRegression("x").to_pymc(X, y, [0, 1, 1, 0, 2, 1, 1, 1])
    assert list(built.coords["observation"]) == [1, 2, 4, 5, 6, 7]
    assert built["linear_predictor"].eval().shape == (6,)
