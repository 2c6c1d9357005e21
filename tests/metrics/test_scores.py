"""The scores against their definitions."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.compose import TransformedTargetRegressor

import skbayes
from skbayes import metrics
from tests.helpers import FAMILIES, Z, estimator, simulate


def test_scores_of_plain_draws():
    draws, y = np.array([[0.0, 0, 0], [1, 2, 4], [2, 4, 20]]), np.array([2.0, 2, -1])
    assert metrics.mae(y, draws) == 1
    assert metrics.mae(y, draws, sample_weight=[1, 1, 2]) == 5
    assert metrics.mae_scaled(y, draws, stable=True) == 1
    assert metrics.mae_scaled(y, draws) == pytest.approx(9 / np.sqrt(112))
    assert metrics.coverage([1.5, 3.01, 2], draws, 0.5) == pytest.approx(2 / 3)
    assert metrics.crps(y, draws) == pytest.approx(
        np.abs(draws - y).mean() - np.abs(draws - draws[:, None]).mean() / 2
    )
    with pytest.raises(TypeError, match="needs a density"):
        metrics.elpd(y, draws)


@pytest.mark.parametrize("kind", [*FAMILIES, "large counts"])
def test_mixture_scores_agree_with_simulation_and_intervals(kind):
    X, y = simulate("negative_binomial" if kind == "large counts" else kind)
    kind, y = ("negative_binomial", 300 * y + 40) if kind == "large counts" else (kind, y)
    model = estimator(kind, "x").fit(X, y)
    for row in range(3):
        ours, outcome = (
            skbayes.predictive(model, X[row : row + 1]),
            y[row : row + 1] + [0, 0.25, 90][row],
        )
        draws = ours.sample(400_000, random_state=0)
        assert abs(
            metrics.crps(outcome, ours) - metrics.crps(outcome, draws)
        ) < Z * draws.std() / np.sqrt(len(draws))
        median = ours.quantile(0.5)
        if deviation := metrics.mae(outcome, ours, stable=True):
            deviation /= metrics.mae_scaled(outcome, ours, stable=True)
            distances, error = np.abs(draws - median), Z * 0.5 / np.sqrt(len(draws))
            assert np.mean(distances <= deviation * (1 + 1e-9)) > 0.5 - error
            assert np.mean(distances < deviation * (1 - 1e-9)) < 0.5 + error or deviation == 0.5
    ours = skbayes.predictive(model, X)
    low, high = ours.interval(0.5).T
    assert metrics.coverage(y, ours, 0.5) == np.mean((low <= y) & (y <= high))


def test_crps_of_a_normal_mixture_matches_its_closed_form():
    X, y = simulate()
    model = estimator("gaussian", "x", draws=50).fit(X, y)
    mean, sigma = model.sample_posterior_mean(X[:5]), model.posterior_draws()[["sigma"]].to_numpy()

    def absolute(loc, scale):
        return stats.foldnorm.mean(np.abs(loc) / scale, scale=scale).mean()

    expected = (
        absolute(mean - y[:5], sigma)
        - absolute(mean - mean[:, None], np.hypot(sigma, sigma[:, None])) / 2
    )
    assert metrics.crps(y[:5], skbayes.predictive(model, X[:5])) == pytest.approx(
        expected, rel=1e-5
    )


@pytest.mark.parametrize("sign", [1, -1])
def test_crps_of_a_tail_that_spans_orders_of_magnitude(sign):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(200, 1)), np.exp(3 * rng.normal(size=200))
    inner = skbayes.BayesianLinearRegression(draws=50, random_state=0)
    model = TransformedTargetRegressor(
        inner, func=lambda y: np.log(sign * y), inverse_func=lambda z: sign * np.exp(z)
    ).fit(X, sign * y)
    for row in range(4):
        loc = model.regressor_.sample_posterior_mean(X[[row]])[:, 0]
        sigma = model.regressor_.posterior_draws()["sigma"].to_numpy()
        # For independent A and B, E|A - B| is E(A) + E(B) - 2 E min(A, B).
        means, spread = np.exp(loc + sigma**2 / 2), np.hypot(sigma, sigma[:, None])
        least = means * stats.norm.cdf((loc[:, None] - loc - sigma**2) / spread)
        z = (np.log(y[row]) - loc) / sigma
        below = means * stats.norm.cdf(z - sigma) + y[row] * stats.norm.sf(z)
        assert metrics.crps([sign * y[row]], skbayes.predictive(model, X[[row]])) == pytest.approx(
            y[row] - 2 * below.mean() + 2 * least.mean(), rel=2e-3
        )


def test_crps_of_a_count_in_a_new_group_when_there_are_three_groups():
    X = pd.DataFrame({"g": np.repeat(list("abc"), 5)})
    y = [1, 2, 3, 2, 2, 9, 11, 10, 8, 12, 28, 33, 30, 27, 32]
    ours = skbayes.predictive(estimator("poisson", "(1 | g)").fit(X, y), X[:1].assign(g="new"))
    # The integrand falls, so its values at the two ends of each step bound the sum.
    last = ours.quantile(1 - 2e-5)[0]
    counts = np.unique(np.r_[np.arange(10), np.geomspace(10, last, 1000).round()])
    values = (ours.cdf(counts[None])[0] - (counts >= 10)) ** 2
    upper = values[:-1] @ np.diff(counts)
    lower = upper + np.diff(values) @ (np.diff(counts) - 1)
    assert lower < metrics.crps([10], ours) < upper < 1.05 * lower


def test_a_binary_outcome_is_scored_as_zero_and_one():
    X, y = simulate("binary")
    model = estimator("binary", "x").fit(X, y)
    p, error = model.predict_proba(X)[:, 1], (y == "yes") - model.predict_proba(X)[:, 1]
    summary = metrics.prediction_summary(model, X, y)
    np.testing.assert_allclose(
        summary[:2], np.median(np.abs([error, error / np.sqrt(p * (1 - p))]), axis=1)
    )
    assert metrics.get_scorer("neg_crps")(model, X, y) == pytest.approx(-np.mean(error**2))


def test_a_median_deviation_of_zero_counts_as_a_half():
    X, _ = simulate()
    model = estimator("poisson", "1").fit(X, np.arange(120) % 30 == 0)
    assert metrics.mae_scaled([0, 1, 3], skbayes.predictive(model, X[:3]), stable=True) == 2


def test_weights_repeat_rows_in_every_score():
    X, y = simulate()
    model, weights = estimator("gaussian", "x").fit(X, y), np.arange(120) % 4
    rows = np.repeat(np.arange(120), weights)
    for name in [*metrics.SCORERS, "neg_crps", "mean_log_density"]:
        scorer = metrics.get_scorer(name)
        assert scorer(model, X, y, sample_weight=weights) == pytest.approx(
            scorer(model, X.iloc[rows], y[rows])
        )


def test_unknown_scorers_and_ordered_scores_of_classes_are_refused():
    with pytest.raises(ValueError, match="Did you mean 'neg_mae'"):
        metrics.get_scorer("mae")
    X, y = simulate("multiclass")
    model = estimator("multiclass", "x").fit(X, y)
    assert list(metrics.bayes_scorer(model, X, y)) == ["elpd"]
    with pytest.raises(ValueError, match="no order"):
        metrics.SCORERS["neg_mae"](model, X, y)
