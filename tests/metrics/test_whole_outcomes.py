"""Continuous models give whole outcomes the probability of y - 1/2 to y + 1/2."""

import numpy as np
import pytest
from scipy import integrate, special, stats
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.model_selection import GridSearchCV, LeaveOneOut, TimeSeriesSplit, cross_validate
from sklearn.preprocessing import FunctionTransformer, QuantileTransformer, StandardScaler

import skbayes
from skbayes import metrics
from skbayes.metrics.integration import integrated_log_likelihood
from skbayes.metrics.training_rows import TrainingRows
from skbayes.model.families import Parameters, get_family
from skbayes.posterior.rounding import Intervals
from tests.helpers import Z, estimator, simulate

X, COUNTS = simulate("poisson")
LOG = {"func": np.log1p, "inverse_func": np.expm1}
ELPD = metrics.SCORERS["elpd"]


def distribution(name, mean, sigma, aux):
    if name == "gamma":
        return stats.gamma(aux, scale=mean / aux)
    return stats.norm(mean, sigma) if name == "gaussian" else stats.t(aux, mean, sigma)


def log_mass(parts, y):
    """By adaptive quadrature, scaled by the highest density so that nothing underflows."""
    peak = np.clip(parts.median(), y - 0.5, y + 0.5)
    top = parts.logpdf([y - 0.5, peak, y + 0.5]).max()
    points = np.clip(peak + np.outer([-1, 1], 10.0 ** np.arange(-7, 0)), y - 0.5, y + 0.5)
    area = integrate.quad(
        lambda v: np.exp(parts.logpdf(v) - top),
        y - 0.5,
        y + 0.5,
        points=np.unique(points),
        limit=99,
    )[0]
    return top + np.log(area)


@pytest.mark.parametrize(
    ("name", "sigma", "aux"),
    [
        *(("gaussian", sigma, 1) for sigma in (0.05, 1, 14, 40, 300, 1e9)),
        *(("student_t", sigma, nu) for sigma, nu in [(0.05, 3), (1, 400), (19, 2.5), (1e9, 5)]),
        *(("gamma", 1, shape) for shape in (0.4, 3, 90, 1e4)),
    ],
)
def test_probabilities_are_accurate_at_any_width_and_far_into_the_tails(name, sigma, aux):
    y = np.round(200 + max(sigma, 1) * np.array([0, 1, -3, 9, -36, 39, -50, 1000]))
    y = np.array([1.0, 4, 30, 170, 200, 260, 9000, 4e5]) if name == "gamma" else y
    eta = np.full((len(y), 1), np.log(200.3) if name == "gamma" else 200.3)
    p = Parameters(
        eta,
        sigma=np.array([sigma], float),
        **dict.fromkeys(("nu", "shape"), np.array([aux], float)),
    )
    found = Intervals(y - 0.5, y + 0.5, 0.5).log_probability(get_family(name), p)[:, 0]
    parts = distribution(name, 200.3, sigma, aux)
    np.testing.assert_allclose(found, [log_mass(parts, v) for v in y], rtol=1e-8, atol=1e-6)


def masses(model, rows, low, high):
    """Each draw's probability of each row's interval, from SciPy's distributions."""
    draws = model.posterior_draws()
    sigma, aux = (draws.filter(names).to_numpy() for names in (["sigma"], ["nu", "shape"]))
    parts = distribution(model.family, model.sample_posterior_mean(rows), sigma, aux)
    return parts.cdf(high) - parts.cdf(low)


@pytest.mark.parametrize("scale", [1, 200])
@pytest.mark.parametrize("kind", ["gaussian", "student_t", "gamma"])
def test_every_score_uses_the_probability(kind, scale):
    y = np.ceil(scale * simulate("gamma")[1].clip(0, 4))
    model = estimator(kind, "x + (1 | g)", draws=300).fit(X, y)
    by_draw, log_likelihood = masses(model, X, y - 0.5, y + 0.5), model.log_likelihood(X, y)
    expected = np.log(by_draw.mean(axis=0))
    assert metrics.elpd(y, skbayes.predictive(model, X)) == pytest.approx(expected.sum())
    assert metrics.get_scorer("mean_log_density")(model, X, y) == pytest.approx(expected.mean())
    assert metrics.prediction_summary(model, X, y)["elpd"] == pytest.approx(expected.sum())
    penalty = [np.cov(a, b)[0, 1] for a, b in zip(np.log(by_draw).T, log_likelihood.T)]
    np.testing.assert_allclose(metrics.waic(model, X, y).pointwise, expected - penalty, atol=1e-6)
    assert metrics.compare({"m": model}, X, y).loc["m", "elpd"] == pytest.approx(
        metrics.loo(model, X, y).elpd
    )


def test_loo_matches_the_closed_form_under_flat_priors():
    y, flat = np.round(0.3 * simulate()[1]), skbayes.priors.Flat()
    model = estimator("gaussian", "x", prior_intercept=flat, prior_coef=flat, prior_sigma=flat)
    design = np.column_stack([np.ones(120), X["x"]])
    rest = 1 - np.einsum("ij,ji->i", design, np.linalg.pinv(design))
    residual = y - design @ np.linalg.lstsq(design, y)[0]
    parts = stats.t(116, scale=np.sqrt((residual @ residual - residual**2 / rest) / 116 / rest))
    expected = np.log(parts.cdf(residual / rest + 0.5) - parts.cdf(residual / rest - 0.5))
    error = np.log(masses(model.fit(X, y), X, y - 0.5, y + 0.5)).std(axis=0) / np.sqrt(4000)
    assert (np.abs(metrics.loo(model, X, y).pointwise - expected) < Z * error).all()


def test_a_refit_scores_the_probability():
    y = np.r_[7.0, COUNTS[1:25] > 2]
    model = estimator("gaussian", "x").fit(X[:25], y)
    found, without = metrics.loo(model, X[:25], y), clone(model).fit(X[1:25], y[1:])
    assert found.pareto_k[0] == 0
    noise = stats.norm(without.sample_posterior_mean(X[:1]), without.posterior_draws()[["sigma"]])
    assert found.pointwise[0] == pytest.approx(np.log(np.mean(noise.sf(6.5) - noise.sf(7.5))))


@pytest.mark.parametrize("kind", ["gaussian", "gamma"])
def test_an_integrated_effect_scores_the_probability(kind):
    table, y = simulate("gamma", n=40, n_groups=14, group_sd=1)
    y = np.ceil(3 * y)
    model = estimator(kind, "x + (1 | g)", draws=200).fit(table, y)
    rows, row = TrainingRows(model, table, y, None), int(np.argmin(np.abs(y - 5)))
    found = integrated_log_likelihood(rows.predictive, y, rows.in_fit, row, rows.intervals)[0]
    draws, members = model.posterior_draws().to_numpy(), np.flatnonzero(table.g == table.g[row])
    for value, (intercept, slope, noise, sd) in zip(found[::100], draws[::100]):
        effect = np.linspace(-9, 9, 20001)[:, None] * sd
        eta = intercept + slope * table.x.to_numpy()[members] + effect
        parts = distribution(kind, np.exp(eta) if kind == "gamma" else eta, noise, noise)
        others = parts.logpdf(y[members])[:, members != row].sum(axis=1)
        weights = special.softmax(others - (effect[:, 0] / sd) ** 2 / 2)
        mass = (parts.cdf(y[row] + 0.5) - parts.cdf(y[row] - 0.5))[:, members == row]
        assert value == pytest.approx(np.log(weights @ mass)[0], abs=1e-4)


@pytest.mark.parametrize("spread", [1, 25])
@pytest.mark.parametrize("kind", ["gaussian", "student_t", "gamma"])
def test_a_new_group_is_integrated_over(kind, spread):
    rng = np.random.default_rng(5)
    y = np.round(rng.normal(90, spread, 8)[np.arange(120) % 8] + rng.normal(0, 0.7, 120))
    model, values = (
        estimator(kind, "1 + (1 | g)", draws=500).fit(X, y),
        90.0 + spread * np.arange(2),
    )
    found = np.exp(skbayes.predictive(model, X[:2].assign(g="new")).log_score(values))
    # Given a draw, P(eta + noise is in the interval) is a smooth function of simulated noise.
    draws = model.posterior_draws()
    centre, sd = draws[["Intercept", "sd(Intercept|g)"]].to_numpy().T
    sigma, aux = (draws.filter(names).to_numpy().ravel() for names in (["sigma"], ["nu", "shape"]))
    noise = distribution(kind, 1.0, sigma, aux).rvs((4, len(draws)), random_state=rng)
    for value, ours in zip(values, found):
        ends = np.array([value - 0.5, value + 0.5])[:, None, None]
        low, high = stats.norm.cdf(
            np.log(ends / noise) if kind == "gamma" else ends + 1 - noise, centre, sd
        )
        # Ours has as many nodes, each with a relative error of about 1.
        error = np.hypot((high - low).std(axis=0, ddof=1).mean(), ours) / np.sqrt(noise.size)
        assert abs(ours - (high - low).mean()) < Z * error


@pytest.mark.parametrize(
    ("transformer", "forward"),
    [
        (FunctionTransformer(np.log1p, np.expm1), np.log1p),
        (
            FunctionTransformer(lambda y: -np.log1p(y), lambda z: np.expm1(-z)),
            lambda y: -np.log1p(y),
        ),
        (StandardScaler(), lambda y: (y - COUNTS.mean()) / COUNTS.std()),
        (
            FunctionTransformer(np.sqrt, np.square),
            lambda y: np.where(y < 0, -np.inf, abs(y) ** 0.5),
        ),
    ],
)
def test_through_a_target_transform(transformer, forward):
    model = TransformedTargetRegressor(estimator("gaussian", "x"), transformer=transformer)
    inner = model.fit(X, COUNTS).regressor_
    expected = np.abs(masses(inner, X, forward(COUNTS - 0.5), forward(COUNTS + 0.5))).mean(axis=0)
    np.testing.assert_allclose(
        skbayes.predictive(model, X).log_score(COUNTS), np.log(expected), atol=1e-6
    )
    assert ELPD(model, X, COUNTS) > metrics.loo(model, X, COUNTS).elpd > ELPD(model, X, COUNTS) - 9


def test_the_probabilities_of_a_transform_with_ties_and_ends_sum_to_one():
    transformer = QuantileTransformer(n_quantiles=100, output_distribution="normal")
    model = TransformedTargetRegressor(estimator("gaussian", "x"), transformer=transformer)
    values = np.arange(-2.0, COUNTS.max() + 3)
    found = skbayes.predictive(model.fit(X, COUNTS), X.iloc[[0] * len(values)]).log_score(values)
    assert np.exp(found).sum() == pytest.approx(1)


@pytest.mark.parametrize("size", [1e7, 1e13, 1e19])
def test_huge_outcomes_have_their_density(size):
    y, plain = np.round(size * simulate("gamma")[1]), estimator("gaussian", "x")
    for model in (plain, TransformedTargetRegressor(plain, **LOG)):
        ours = skbayes.predictive(model.fit(X, y), X)
        assert ours.rounding_intervals(y) is not None
        np.testing.assert_allclose(ours.log_score(y), ours.log_density(y), atol=1e-5)


@pytest.mark.parametrize("logged", [False, True])
def test_a_fold_that_is_whole_by_chance_is_scored_like_the_others(logged):
    rows, y, model = (
        X[:30],
        np.where(np.arange(30) == 17, 0.5, COUNTS[:30] > 2),
        estimator("gaussian", "x"),
    )
    model = TransformedTargetRegressor(model, **LOG) if logged else model

    def density(fitted, X, y):
        return skbayes.predictive(fitted, X).log_density(y).sum()

    scoring = {"elpd": ELPD, "density": density}
    for cv in (LeaveOneOut(), 3):
        found = cross_validate(model, rows, y, cv=cv, scoring=scoring, error_score="raise")
        np.testing.assert_allclose(found["test_elpd"], found["test_density"])
    # The first folds of a backtest never see the fraction.
    cv = TimeSeriesSplit(4)
    expected = cross_validate(model, rows, y, cv=cv, scoring=density)["test_score"]
    np.testing.assert_allclose(metrics.prediction_summary_cv(model, rows, y, cv)["elpd"], expected)
    assert metrics.compare({"m": model}, rows, y, cv)["elpd"].item() == pytest.approx(
        expected.sum()
    )


def test_a_search_and_compare_prefer_the_true_model_of_rare_counts():
    y = np.random.default_rng(2).poisson(0.08 * X["z"])
    model = skbayes.HierarchicalRegression("z", random_state=0, draws=300)
    search = GridSearchCV(model, {"family": ["gaussian", "poisson"]}, scoring=ELPD, cv=3)
    assert search.fit(X, y).best_params_ == {"family": "poisson"}
    models = {"log": TransformedTargetRegressor(model, **LOG), "count": search.best_estimator_}
    for cv in (None, 3):
        assert metrics.compare(models, X, y, cv).index[0] == "count"


@pytest.mark.parametrize("cv", [None, 3])
def test_compare_refuses_a_mass_against_a_density(cv):
    y, normal = COUNTS / X["exposure"], estimator("gaussian", "x")
    root = TransformedTargetRegressor(normal, func=np.sqrt, inverse_func=np.square)
    for other in (estimator("poisson", "x", draws=200), root):
        with pytest.raises(ValueError, match="neg_crps"):
            metrics.compare({"normal": normal, "other": other}, X, y, cv)
