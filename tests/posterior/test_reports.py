"""Summaries, hypotheses and the export to ArviZ."""

import arviz as az
import matplotlib.pyplot as plt
import numpy as np
import pytest
from scipy import stats
from sklearn.base import clone

import skbayes
from skbayes import metrics
from tests.helpers import estimator, simulate

X, y = simulate(n=60)
MODEL = estimator("gaussian", "a * x + I(z**2) + (x | g)").fit(X, y)
DRAWS = MODEL.posterior_draws()


def test_summary_agrees_with_arviz():
    ours, theirs = MODEL.summary(0.8), az.summary(MODEL.to_arviz(), round_to="none")
    for column in ("mean", "sd", "mcse_mean", "ess_bulk", "r_hat"):
        np.testing.assert_allclose(
            ours[column], theirs.loc[ours.index, column].astype(float), rtol=1e-2
        )
    np.testing.assert_allclose(
        ours[["lower", "median", "upper"]], DRAWS.quantile([0.1, 0.5, 0.9]).T
    )
    assert MODEL.group_effects("g").loc[("g3", "x"), "mean"] == pytest.approx(
        theirs.loc["x|g[g3]", "mean"]
    )


def test_draws_and_attributes_rebuild_the_linear_predictor():
    row, effects = X.assign(a="low").iloc[[0]], MODEL.group_draws("g")
    x, z, g = row.iloc[0][["x", "z", "g"]]
    expected = (
        DRAWS["Intercept"]
        + effects["Intercept", g]
        + (DRAWS["x"] + effects["x", g]) * x
        + DRAWS["I(z ** 2)"] * z**2
    )
    np.testing.assert_allclose(MODEL.sample_posterior_mean(row)[:, 0], expected)
    model = clone(MODEL).fit(
        X.drop(columns="n"), y
    )  # Six columns would match the six coefficients.
    np.testing.assert_allclose(
        [model.intercept_, *model.coef_, model.sigma_],
        DRAWS[["Intercept", *model.coef_names_, "sigma"]].mean(),
    )


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", ["gaussian", "binary"])
def test_arviz_loo_and_plots_work(kind):
    X, y = simulate(kind, n=40)
    weights = 1 + np.arange(40) % 2
    model = estimator(kind, "I(x / 2) + (1 | g)").fit(X, y, weights)
    data = model.to_arviz(X, y, weights)
    theirs, ours = az.loo(data), metrics.loo(model, X, y, weights, refit=False)
    old = az.__version__.startswith("0.")
    np.testing.assert_allclose(
        [theirs.elpd_loo, theirs.se * np.sqrt(60 / 59)] if old else [theirs.elpd, theirs.se],
        [ours.elpd, ours.se],
        rtol=2e-3,
    )
    assert data.posterior["Intercept|g"].dims == ("chain", "draw", "g")
    assert not data.sample_stats["diverging"].any()
    plt.close("all")
    for plot in (az.plot_trace, az.plot_autocorr, az.plot_pair):
        plot(data, var_names=["Intercept", "sd(Intercept|g)"])
    az.plot_ppc(data, num_pp_samples=5) if old else az.plot_ppc_dist(
        data, num_samples=5, kind="ecdf"
    )
    assert len(plt.get_fignums()) == 4
    plt.close("all")


@pytest.mark.parametrize(
    ("text", "quantity", "holds"),
    [
        ("x > 0.5", DRAWS["x"] - 0.5, DRAWS["x"] > 0.5),
        (
            "a[T.top]:x <= 2 * `a[T.mid]`",
            DRAWS["a[T.top]:x"] - 2 * DRAWS["a[T.mid]"],
            DRAWS["a[T.top]:x"] <= 2 * DRAWS["a[T.mid]"],
        ),
        ("-0.1 < I(z^2) < 0.1", DRAWS["I(z ** 2)"], DRAWS["I(z ** 2)"].abs() < 0.1),
        (
            "sd(x | g) / sigma > exp(-1)",
            DRAWS["sd(x|g)"] / DRAWS["sigma"] - np.exp(-1),
            DRAWS["sd(x|g)"] / DRAWS["sigma"] > np.exp(-1),
        ),
    ],
)
def test_hypothesis(text, quantity, holds):
    share = holds.mean()
    expected = [
        quantity.mean(),
        quantity.std(),
        *quantity.quantile([0.05, 0.95]),
        share,
        share / (1 - share),
    ]
    np.testing.assert_allclose(skbayes.hypothesis(MODEL, text, prob=0.9), expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [("sigm > 0", "Did you mean 'sigma'"), ("x = 0", "abs"), ("x.mean() > 0", "not one of")],
)
def test_bad_hypotheses(text, message):
    with pytest.raises(ValueError, match=message):
        skbayes.hypothesis(MODEL, text)


def test_geweke_is_standard_normal_for_independent_draws_and_sees_a_drift():
    rng = np.random.default_rng(0)
    model = estimator("gaussian", ".").fit(rng.normal(size=(500, 50)), rng.normal(size=500))
    assert stats.kstest(skbayes.geweke(model).to_numpy().ravel(), "norm").pvalue > 1e-4
    model.posterior_.draws["sigma"][1000:1100] += 0.05
    assert skbayes.geweke(model).loc["sigma"].gt(5).tolist() == [False, True, False, False]
