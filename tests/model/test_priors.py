"""Prior values, their scaling, and direct draws from them."""

import dataclasses
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from skbayes import BayesianLinearRegression, BayesianLogisticRegression, priors
from skbayes.model.densities import (
    PositivePrior,
    location_constants,
    location_log_density,
    positive_log_density,
    sample_prior,
)
from skbayes.priors import LKJ, Exponential, Flat, HalfNormal, Horseshoe, Normal, OnVariance
from tests.helpers import KINDS, Z, estimator, read, simulate

LOCATION = {
    Normal(1, 2): stats.norm(1, 2),
    priors.StudentT(4, 1, 2): stats.t(4, 1, 2),
    priors.Cauchy(1, 2): stats.cauchy(1, 2),
    priors.Laplace(1, 2): stats.laplace(1, 2),
}
POSITIVE = {
    Exponential(2): stats.expon(scale=0.5),
    HalfNormal(2): stats.halfnorm(scale=2),
    priors.HalfStudentT(4, 2): stats.truncate(2 * stats.make_distribution(stats.t)(df=4), lb=0),
    priors.HalfCauchy(2): stats.halfcauchy(scale=2),
    priors.Gamma(3, 2): stats.gamma(3, scale=0.5),
    priors.InverseGamma(3, 2): stats.invgamma(3, scale=2),
}


@pytest.mark.parametrize(("prior", "reference"), list((LOCATION | POSITIVE).items()))
def test_densities_and_draws_match_scipy(prior, reference):
    t = np.linspace(-2, 2, 9) + 0.1
    if prior in LOCATION:
        density, expected = (
            lambda t: location_log_density(t, location_constants(prior)),
            reference.logpdf(t),
        )
    else:
        constants = PositivePrior(prior, power=2.0).constants()
        density, expected = (
            lambda t: positive_log_density(t, constants),
            reference.logpdf(np.exp(2 * t)) + 2 * t,
        )
    value, slope = density(t)
    np.testing.assert_allclose(value - value[0], expected - expected[0], atol=1e-8)
    np.testing.assert_allclose(
        slope, (density(t + 1e-6)[0] - density(t - 1e-6)[0]) / 2e-6, rtol=1e-5
    )
    assert (
        stats.kstest(sample_prior(prior, np.random.default_rng(0), 5000), reference.cdf).pvalue
        > 1e-4
    )


def test_priors_are_values():
    for prior in [
        *LOCATION,
        *POSITIVE,
        Flat(),
        LKJ(1),
        Horseshoe(0.1, autoscale=False),
        OnVariance(Exponential()),
    ]:
        assert eval(repr(prior), vars(priors)) == prior == pickle.loads(pickle.dumps(prior))
    assert Normal(0, 1) != priors.Laplace(0, 1)
    with pytest.raises(dataclasses.FrozenInstanceError):
        Normal().scale = 2


@pytest.mark.parametrize(
    "make",
    [lambda: Normal(0, -1), lambda: Normal(np.nan), lambda: Exponential(0), lambda: LKJ("2")],
)
def test_bad_parameters_are_refused(make):
    with pytest.raises(ValueError, match="must be a number above"):
        make()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"prior_coef": {"xx": Normal()}}, r"'xx'.*Did you mean 'x'.*valid names are 'x'"),
        ({"prior_group_sd": {"school": Exponential()}}, r"valid names are 'sd\(Intercept\|g\)'"),
        ({"prior_coef": Exponential()}, "Normal, StudentT"),
        ({"prior_sigma": Normal()}, "Exponential, HalfNormal"),
        ({"prior_intercept": Horseshoe()}, "prior_intercept cannot be"),
        ({"prior_aux": Exponential()}, "does not apply to the gaussian"),
        ({"prior_scale": -1}, "prior_scale must be"),
        ({"prior_coef": Flat(), "prior_only": True}, "'x' is Flat.*improper"),
    ],
)
def test_wrong_priors_list_the_choices(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        estimator("gaussian", "x + (1 | g)", **options).fit(*simulate())


def test_priors_by_name_and_prior_scale():
    X, y = simulate()
    by_name = {
        "a": Normal(0, 3),
        "a[T.top]": Normal(1, 5),
        "I(z^2)": Normal(0, 7, autoscale=True),
        "n": Flat(),
    }
    model = estimator(
        "gaussian",
        "x + a + I(z**2) + (x || g)",
        prior_coef=by_name,
        prior_scale=2,
        prior_group_sd={"x": HalfNormal(4)},
    )
    sd = y.std(ddof=1)
    expected = [2.5 * sd, 5 * sd / X["x"].std(), 6, 10, 14 * sd / (X["z"] ** 2).std(), sd, sd, 4]
    np.testing.assert_allclose(model.fit(X, y).prior_summary()["scale"], expected)


def test_a_column_inside_c_answers_to_its_own_name():
    model = estimator("gaussian", "C(n)", prior_coef={"n": Normal(0, 3)}).fit(*simulate())
    assert (model.prior_summary()["scale"][1:-1] == 3).all()


def test_an_interaction_with_a_column_far_from_zero_is_not_shrunk():
    weather = read("weather_WU")
    default, flat = (
        BayesianLinearRegression(
            "temp3pm ~ location * pressure9am", prior_coef=p, random_state=0
        ).fit(weather)
        for p in (None, Flat())
    )
    assert abs(default.coef_[-1] - flat.coef_[-1]) < 0.1 * flat.summary()["sd"].iloc[-2]


def test_cell_means_far_from_zero_are_not_shrunk():
    X, y = simulate(n=40)
    model = BayesianLinearRegression("0 + a", random_state=0).fit(X, y + 1017)
    np.testing.assert_allclose(model.coef_, pd.Series(y + 1017).groupby(X["a"]).mean(), atol=0.05)


def test_a_rare_indicator_is_scaled_by_its_range():
    X = pd.DataFrame({"rare": np.arange(1000) == 0})
    model = BayesianLogisticRegression(".", prior_only=True).fit(X, np.arange(1000) % 2)
    assert model.prior_summary().loc["rare", "scale"] == 2.5


def test_lkj_draws_have_the_known_marginal():
    model = estimator(
        "gaussian", "(x + z + exposure | g)", prior_group_cor=LKJ(1.5), prior_only=True
    ).fit(*simulate())
    correlations = model.posterior_draws().filter(like="cor(")
    assert correlations.shape[1] == 6
    for name in correlations:
        assert stats.kstest(correlations[name], stats.beta(2.5, 2.5, -1, 2).cdf).pvalue > 1e-4


def test_horseshoe_draws_follow_its_definition():
    X, y = simulate(n=100)
    draws = (
        estimator("gaussian", "x", prior_coef=Horseshoe(0.5, df=3, slab_scale=0.2), prior_only=True)
        .fit(X, y)
        .posterior_draws()
    )
    rng = np.random.default_rng(0)
    spread, slab = (
        0.05 * rng.exponential(size=4000) * rng.standard_cauchy(4000) * rng.standard_t(3, 4000),
        0.04 * 4 / rng.chisquare(4, 4000),
    )
    expected = (
        rng.normal(size=4000)
        * np.sqrt(slab * spread**2 / (slab + spread**2))
        * y.std(ddof=1)
        / X["x"].std()
    )
    assert stats.ks_2samp(draws["x"], expected).pvalue > 1e-4


@pytest.mark.parametrize("kind", KINDS)
def test_prior_predictive_needs_no_fit_and_leaves_none(kind):
    X, y = simulate(kind, n=30)
    model = estimator(kind, "x + (1 | g)")
    assert (
        model.sample_prior_predictive(X, y, n_draws=7).shape
        == model.sample_prior_predictive(X, n_draws=7).shape
        == (7, 30)
    )
    assert not hasattr(model, "coef_")


def test_a_fitted_model_keeps_its_prior_scales():
    X, y = simulate()
    model = estimator("gaussian", "x").fit(X, 1000 + y)
    draws = model.sample_prior_predictive(X[:1])
    assert abs(draws.mean() - 1000 - y.mean()) < Z * draws.std() / np.sqrt(4000)
