"""What each plot draws."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats

import skbayes
from skbayes import metrics, plots
from tests.helpers import KINDS, estimator, simulate
from tests.test_wrappers import scaled

X, y = simulate()
y = pd.Series(y, name="height in cm")
MODEL = estimator("gaussian", "a * x + (1 | g)").fit(X, y)
BANDS = [0.025, 0.25, 0.5, 0.75, 0.975]


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def ends(collection, axis=1):
    return np.array(collection.get_segments())[..., axis]


def labelled(ax, label):
    return next(artist for artist in ax.get_children() if str(artist.get_label()).startswith(label))


def test_ppc_overlays_densities():
    ax = plots.plot_ppc(MODEL, X, y, n_draws=7)
    grid, density = ax.lines[1].get_data()
    width = 0.9 * min(y.std(ddof=0), stats.iqr(y) / 1.34) * 120**-0.2
    np.testing.assert_allclose(
        density, stats.norm.pdf(grid[:, None], y, width).mean(axis=1), atol=3e-3
    )
    assert len(ax.collections[0].get_segments()) == 7
    assert ax.get_xlabel() == "height in cm"
    assert len(plots.plot_ppc(MODEL, X, y, by="a").collections) == 3


def test_ppc_counts_rows_in_bars():
    X, y = simulate("binomial")
    ax = plots.plot_ppc(estimator("binomial", "x").fit(X, y), X, y)
    heights = [bar.get_height() for bar in ax.patches]
    assert heights[:-1] == np.bincount(y)[: len(heights) - 1].tolist()
    assert sum(heights) == 120


def test_ppc_statistics():
    simulated = MODEL.sample_posterior_predictive(X, 1000, random_state=0)
    ax = plots.plot_ppc(MODEL, X, y, stat="max")
    assert ax.lines[0].get_xdata()[0] == y.max()
    assert [bar.get_height() for bar in ax.patches] == np.histogram(simulated.max(axis=1), 30)[
        0
    ].tolist()
    ax = plots.plot_ppc(MODEL, X, y, stat=("mean", np.ptp))
    np.testing.assert_allclose(
        ax.collections[0].get_offsets(),
        np.column_stack([simulated.mean(axis=1), np.ptp(simulated, axis=1)]),
    )
    ax = plots.plot_ppc(MODEL, X, y, stat="median", by="a")
    np.testing.assert_allclose(labelled(ax, "Observed").get_ydata(), y.groupby(X["a"]).median())


def test_intervals():
    ax = plots.plot_intervals(MODEL, X, y, x="z", by="a")
    rows = X["a"] == "low"
    np.testing.assert_allclose(ends(ax.collections[0]), MODEL.predict_interval(X[rows]))
    np.testing.assert_allclose(ends(ax.collections[1]), MODEL.predict_interval(X[rows], 0.5))
    np.testing.assert_allclose(labelled(ax, "Observed").get_data(), [X["z"], y])


def test_residuals():
    ax = plots.plot_residuals(MODEL, X, y)
    np.testing.assert_allclose(
        ax.collections[0].get_offsets().T, [MODEL.predict(X), y - MODEL.predict(X)]
    )
    ax = plots.plot_residuals(MODEL, X, y, x="a")
    np.testing.assert_allclose(
        ax.containers[0].lines[0].get_ydata().astype(float),
        (y - MODEL.predict(X)).groupby(X["a"]).mean(),
    )


@pytest.mark.parametrize("kind", ["mean", "predictive"])
def test_conditional_effects_use_the_users_units_through_a_pipeline(kind):
    table = X.assign(x=1000 + 50 * X["x"])
    model = scaled(estimator("gaussian", "a * x + (1 | g)")).fit(table, y)
    ax = plots.plot_conditional_effects(model, table, "x", by="a", kind=kind, prob=0.8)
    grid, curve = labelled(ax, "top").get_data()
    rows = table.iloc[[0] * len(grid)].assign(x=grid, a="top")
    expected = skbayes.predictive(model, rows, group_effects=False).quantile([0.1, 0.5, 0.9], kind)
    np.testing.assert_allclose([grid[0], grid[-1]], [table["x"].min(), table["x"].max()])
    np.testing.assert_allclose(curve, expected[:, 1])
    np.testing.assert_allclose(
        np.unique(ax.collections[2].get_paths()[0].vertices[:, 1]), np.unique(expected[:, ::2])
    )


def test_conditional_effects_as_lines_and_by_group():
    ax = plots.plot_conditional_effects(
        MODEL, pl.from_pandas(X), "x", n_lines=4, at={"a": "mid", "g": "g2"}
    )
    grid = ax.lines[0].get_xdata()
    np.testing.assert_allclose(
        ends(ax.collections[0]),
        MODEL.sample_posterior_mean(pd.DataFrame({"x": grid, "a": "mid", "g": "g2"}), 4, 0),
    )
    medians = plots.plot_conditional_effects(MODEL, X, "g").lines[0].get_ydata()
    assert np.corrcoef(medians, MODEL.group_effects("g")["mean"])[0, 1] > 0.99


def test_predictive():
    ax = plots.plot_predictive(MODEL, X, y, row=3, prob=0.5)
    grid, density = ax.lines[0].get_data()
    np.testing.assert_allclose(
        np.log(density), skbayes.predictive(MODEL, X.iloc[[3] * len(grid)]).log_density(grid)
    )
    shaded = ax.collections[0].get_paths()[0].vertices[:, 0]
    np.testing.assert_allclose([shaded.min(), shaded.max()], MODEL.predict_interval(X[3:4], 0.5)[0])
    assert labelled(ax, "Observed").get_xdata()[0] == y[3]


def test_calibration():
    nominal, covered = labelled(plots.plot_calibration(MODEL, X, y), "Model").get_data()
    assert covered[25] == pytest.approx(
        metrics.coverage(y, skbayes.predictive(MODEL, X), nominal[25])
    )
    model = estimator("binary", "x").fit(X, y > 0)
    order = np.argsort(model.predict_proba(X)[:, 1])
    shares = plots.plot_calibration(model, X, y > 0, n_bins=4).containers[0].lines[0].get_ydata()
    np.testing.assert_allclose(
        shares.astype(float), (y > 0).to_numpy()[order].reshape(4, -1).mean(axis=1)
    )


def test_forests():
    def names(ax):
        return [label.get_text() for label in ax.get_yticklabels()]

    ax = plots.plot_coefficients(MODEL)
    assert names(ax) == list(MODEL.coef_names_)
    np.testing.assert_allclose(
        ends(ax.collections[0], 0), MODEL.summary().loc[names(ax), ["lower", "upper"]]
    )
    ax = plots.plot_group_effects(MODEL, "g")
    expected = (
        MODEL.group_effects("g", 0.5).droplevel("term").sort_values("median", ascending=False)
    )
    assert names(ax) == list(expected.index)
    np.testing.assert_allclose(ends(ax.collections[1], 0), expected[["lower", "upper"]])
    table = metrics.compare({"groups": MODEL, "none": estimator("gaussian", "1")}, X, y)
    ax = plots.plot_compare(table)
    assert names(ax) == list(table.index)
    np.testing.assert_allclose(
        ends(ax.collections[1], 0).T, [table["elpd_diff"] + k * table["se_diff"] for k in (-1, 1)]
    )


@pytest.mark.parametrize("prior_only", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_every_family_renders_on_the_given_axes_with_awkward_names(kind, prior_only):
    X, y = simulate(kind, n=30)
    X, y = X.rename(columns={"x": r"$\x$"}), pd.Series(y, name="$^$")
    model = estimator(kind, r"`$\x$` + a", prior_only=prior_only, draws=50).fit(X, y)
    calls = [
        (plots.plot_ppc, X, y),
        (plots.plot_calibration, X, y),
        (plots.plot_predictive, X, y),
        (plots.plot_conditional_effects, X, r"$\x$"),
        (plots.plot_coefficients,),
    ]
    calls += (
        [] if kind == "multiclass" else [(plots.plot_intervals, X, y), (plots.plot_residuals, X, y)]
    )
    figure, axes = plt.subplots(len(calls))
    for ax, (plot, *data) in zip(axes, calls):
        assert plot(model, *data, ax=ax) is ax
        assert np.isfinite(ax.dataLim.bounds).all()
    figure.canvas.draw()
    assert axes[0].get_title().startswith("Prior" if prior_only else "Posterior")
