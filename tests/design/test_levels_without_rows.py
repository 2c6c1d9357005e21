"""A level with no training rows is one of the fitted levels, not knowing which."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import skbayes
from skbayes import metrics
from skbayes.design.design import learn_design, resolve_formulas
from skbayes.design.table import read_table
from skbayes.priors import Normal
from tests.helpers import Z, estimator, simulate

pytestmark = pytest.mark.filterwarnings("error::UserWarning:skbayes")
LEVELS = ["low", "mid", "top"]
X, y = simulate()


def declared(table, levels):
    return table.assign(a=pd.Categorical(table["a"], levels))


def matches(found, options):
    """For each draw, the one option that `found` equals in every other position."""
    same = [np.isclose(found, o, rtol=1e-9, atol=1e-12).reshape(len(o), -1).all(1) for o in options]
    assert (np.sum(same, axis=0) == 1).all()
    return np.argmax(same, axis=0)


def picks(model, rows, label, levels=LEVELS):
    def draws(level):
        return model.sample_posterior_mean(rows.assign(a=level))

    return matches(draws(label), map(draws, levels))


@pytest.mark.parametrize("how", ["unseen", "declared", "reference", "no weight", "in C"])
def test_each_draw_takes_one_fitted_level_in_equal_shares(how):
    table, weights, formula = X, None, "a * poly(x, 2) + a:z"
    if how in ("declared", "reference"):
        table = declared(X, ["odd", *LEVELS] if how == "reference" else [*LEVELS, "odd"])
    elif how == "no weight":
        weights = np.arange(120) > 4
        table = declared(X.assign(a=X["a"].where(weights, "odd")), ["low", "odd", "mid", "top"])
    elif how == "in C":
        formula = "C(a, levels=['top', 'odd', 'low', 'mid']) + a:x"
    model = estimator("gaussian", formula, handle_unknown="prior").fit(table, y, weights)
    assert np.ptp(np.bincount(picks(model, X[:5], "odd"), minlength=3)) <= 1
    assert len(model.coef_names_) == len(model.posterior_.spec.coefficient_names) - 1


@pytest.mark.parametrize(
    ("kind", "formula"),
    [
        ("poisson", "0 + a + a:x + offset(log(exposure))"),
        ("multiclass", "a * x"),
        ("gaussian", "x + (z | n) + (0 + a | n) + (C(a, ref='top') | g)"),
        ("gaussian", "a + C(n):x + a:C(z > 2)"),
    ],
)
def test_the_pick_is_the_same_in_every_term_class_and_group(kind, formula):
    table, outcome = simulate(kind)
    model = estimator(kind, formula, handle_unknown="prior", prior_only=True, draws=50)
    rows = table[:6].assign(g=["g0", "g1", "g2", "new", "new", "newer"])
    assert len(set(picks(model.fit(table, outcome), rows, "odd"))) == 3


def test_sigma_takes_the_same_level_as_the_mean():
    model = estimator("gaussian", "a", sigma_formula="C(a, ref='mid') * x", handle_unknown="prior")
    model.set_params(prior_only=True, draws=50).fit(X, y)
    found, *options = (model.log_likelihood(X[:4].assign(a=a), y[:4]) for a in ["odd", *LEVELS])
    np.testing.assert_array_equal(matches(found, options), picks(model, X[:4], "odd"))


def test_labels_are_independent_and_the_same_in_any_batch():
    model = estimator("gaussian", "a * x + g", handle_unknown="prior").fit(X, y)
    table = pd.crosstab(picks(model, X[:2], "odd"), picks(model, X[:2], "rare"))
    assert stats.chi2_contingency(table).pvalue > stats.norm.sf(Z)
    rows = pd.concat([X] * 6).assign(a=np.resize(["rare", "mid", "odd", "k", "odd"], 720))
    rows["g"] = np.resize(["g1", "odd", "g2"], 720)
    for method in (
        model.predict,
        model.predict_interval,
        lambda r: model.sample_posterior_mean(r).T,
    ):
        np.testing.assert_allclose(method(rows[714:][::-1])[::-1], method(rows)[714:], atol=1e-7)


@pytest.mark.parametrize("gap", [0.5, 4, 15, 60, 2000])
@pytest.mark.parametrize("n_levels", [2, 5, 40])
def test_every_summary_of_a_normal_mixture_with_many_modes(gap, n_levels):
    rng, level = np.random.default_rng(0), np.arange(600) % n_levels
    table = pd.DataFrame({"a": pd.Categorical(level)})
    model = estimator("gaussian", "a", handle_unknown="prior")
    model.fit(table, gap * level + rng.normal(size=600))
    new = pd.DataFrame({"a": [-1, -2, 0]})
    found = skbayes.predictive(model, new)
    each = stats.norm(found.sample_mean(), model.posterior_draws()[["sigma"]].to_numpy())
    np.testing.assert_allclose(found.mean(), each.mean().mean(0))
    np.testing.assert_allclose(found.std() ** 2, each.var().mean(0) + each.mean().var(0))
    levels = np.r_[1e-4, 0.025, 0.0251, 0.1999, 0.2, 0.4996, 0.5, 0.5003, 0.975, rng.random(30)]
    for level, points in zip(levels, found.quantile(levels).T):
        np.testing.assert_allclose(each.cdf(points).mean(0), level, atol=2e-6)
    for point in np.linspace(-3, gap * n_levels, 11):
        np.testing.assert_allclose(found.cdf(point), each.cdf(point).mean(0), atol=2e-6)
        expected = special.logsumexp(each.logpdf(point), axis=0, b=1 / 4000)
        np.testing.assert_allclose(found.log_density(point), expected)
    first, second = found.sample(random_state=1), found.sample(random_state=2)
    terms = (np.abs(first - 1.0) - np.abs(first - rng.permutation(second)) / 2).mean(1)
    assert abs(metrics.crps(np.ones(3), found) - terms.mean()) < Z * terms.std() / np.sqrt(4000)


@pytest.mark.parametrize("gap", [0.3, 1.0, 3.0])
@pytest.mark.parametrize("kind", ["poisson", "gamma"])
def test_quantiles_of_modes_far_apart_under_a_log_link(kind, gap):
    rng, level = np.random.default_rng(0), np.arange(200) % 4
    mean = np.exp(1 + gap * level)
    outcome = rng.poisson(mean) if kind == "poisson" else rng.gamma(200, mean / 200)
    model = estimator(kind, "C(a)", handle_unknown="prior").fit(pd.DataFrame({"a": level}), outcome)
    found = skbayes.predictive(model, pd.DataFrame({"a": [7, 8]}))
    means = found.sample_mean()
    if kind == "poisson":
        each = stats.poisson(means)
    else:
        shape = model.posterior_draws()[["shape"]].to_numpy()
        each = stats.gamma(shape, scale=means / shape)
    np.testing.assert_allclose(found.mean(), means.mean(0))
    np.testing.assert_allclose(found.std() ** 2, each.var().mean(0) + means.var(0))
    levels = np.r_[0.001, 0.2497, 0.25, 0.5, 0.5002, 0.999, rng.random(20)]
    for level, points in zip(levels, found.quantile(levels).T):
        assert (each.cdf(points).mean(0) > level - 2e-6).all()
        assert (each.cdf(points - (kind == "poisson")).mean(0) < level + 2e-6).all()
        np.testing.assert_allclose(found.cdf(points), each.cdf(points).mean(0), atol=2e-6)


@pytest.mark.parametrize("table", [X, declared(X, ["mud", *LEVELS])])
def test_the_default_warns_and_error_refuses(table):
    new = X[:3].assign(a=["mud", "top", "rare"])
    model = estimator("gaussian", "x + a").fit(table, y)
    model.predict(table)
    with pytest.warns(
        UserWarning, match=r"'a' has levels with no rows.*'mud', 'rare';.*mean 'mid'"
    ):
        warned = model.predict(new)
    silent = model.set_params(handle_unknown="prior").fit(table, y).predict(new)
    np.testing.assert_array_equal(warned, silent)
    with pytest.raises(ValueError, match=r"'a' has levels.*'mud', 'rare'.*handle_unknown"):
        model.set_params(handle_unknown="error").fit(table, y).predict(new)


@pytest.mark.parametrize("key", ["a[T.odd]", "a"])
def test_a_level_keeps_the_prior_that_the_user_gave_it(key):
    table, rows = declared(X, [*LEVELS, "odd"]), X[:2].assign(a=["low", "odd"], x=1.0)
    model = estimator("gaussian", "x + a", prior_coef={key: Normal(7, 0.5)}, handle_unknown="error")
    effect = np.diff(model.fit(table, y).sample_posterior_mean(rows))[:, 0]
    assert stats.kstest(effect, stats.norm(7, 0.5).cdf).pvalue > stats.norm.sf(Z)

    draws = model.set_params(formula="x * a", handle_unknown="warn").fit(table, y).posterior_draws()
    with pytest.warns(UserWarning, match="'odd'"):
        slope = np.diff(model.sample_posterior_mean(rows))[:, 0] - draws["a[T.odd]"]
    assert len(set(matches(slope, [np.zeros(4000), draws["x:a[T.mid]"], draws["x:a[T.top]"]]))) == 3


def test_an_empty_cell_is_named_and_never_stands_in():
    table = X.assign(b=np.resize(["p", "q"], 120))
    kept = (table["a"] != "top") | (table["b"] != "q")
    model = estimator("gaussian", "a * b", handle_unknown="prior").fit(table[kept], y[kept])
    model.predict(table[kept])
    with pytest.warns(UserWarning, match=r"a:b had no rows in fit for \('top', 'q'\)"):
        model.predict(table)
    assert set(picks(model, table[:1], "odd")) == {0, 1, 2}
    assert set(picks(model, table[1:2], "odd", LEVELS[:2])) == {0, 1}
    model.set_params(prior_coef={"a:b": Normal(0, 0.3)}).fit(table[kept], y[kept]).predict(table)


def test_a_factor_with_one_level_fits_and_stands_in():
    model = estimator("gaussian", "a * x + C(z)", handle_unknown="prior").fit(X.assign(a="low"), y)
    np.testing.assert_allclose(model.predict(X.assign(a="odd")), model.predict(X.assign(a="low")))


def test_a_design_for_fewer_rows_knows_which_levels_lost_theirs():
    table = read_table(X)
    design = learn_design(resolve_formulas(table, "a + (1 | g)"), table, None, "warn")
    fewer = design.fitted_to(read_table(X[X["a"] != "low"]))
    assert not design.encode(table).absent
    np.testing.assert_array_equal(fewer.encode(table).absent["a"].codes >= 0, X["a"] == "low")
