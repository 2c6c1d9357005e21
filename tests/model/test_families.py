"""Each family against SciPy's distributions."""

import numpy as np
import pytest
from scipy import special, stats

from skbayes.model.families import FAMILIES, Parameters, get_family
from skbayes.model.families.student_cdf import student_cdf
from skbayes.model.links import CLOGLOG, IDENTITY, LOG, LOGIT, PROBIT
from skbayes.model.special import (
    log_rising,
    log_rising_derivative,
    stirling_error,
    stirling_error_derivative,
)
from skbayes.posterior.mixture import Mixture

INVERSE = {
    "identity": lambda eta: eta,
    "log": np.exp,
    "logit": special.expit,
    "probit": special.ndtr,
    "cloglog": lambda eta: -np.expm1(-np.exp(eta)),
}
REFERENCE = {
    "gaussian": lambda mu, p: stats.norm(mu, p.sigma),
    "student_t": lambda mu, p: stats.t(p.nu, mu, p.sigma),
    "poisson": lambda mu, p: stats.poisson(mu),
    "negative_binomial": lambda mu, p: stats.nbinom(
        p.dispersion, p.dispersion / (p.dispersion + mu)
    ),
    "binomial": lambda mu, p: stats.binom(int(p.trials), mu),
    "gamma": lambda mu, p: stats.gamma(p.shape, scale=mu / p.shape),
}
POINTS = [(1.2, 0.7, 3.5, 12.0), (-2.0, 30.0, 0.6, 1.0), (7.0, 1e-3, 400.0, 5000.0)]
LEVELS = np.array([0.001, 0.025, 0.3, 0.51, 0.975, 0.9999])
PAIRS = [(name, link.name) for name in REFERENCE for link in FAMILIES[name].links]


@pytest.fixture(params=[(*pair, point) for pair in PAIRS for point in POINTS], ids=str)
def case(request):
    name, link, (eta, sigma, aux, trials) = request.param
    eta = min(eta, 1.8) if link in ("probit", "cloglog") else eta  # SciPy takes the probability.
    family = get_family(name, link)
    others = {own.name: sigma if own.is_scale else aux for own in family.others}
    p = Parameters(eta, trials, **others)
    return family, p, REFERENCE[name](INVERSE[link](eta), p)


def test_density_cdf_and_moments(case):
    family, p, reference = case
    y = reference.ppf(LEVELS)
    np.testing.assert_allclose(
        family.log_density(y, p),
        (reference.logpmf if family.discrete else reference.logpdf)(y),
        rtol=1e-9,
    )
    points = np.concatenate([y, y + 0.5, [-3.0, -0.5, 1e7]])
    np.testing.assert_allclose(family.cdf(points, p), reference.cdf(points), rtol=1e-9, atol=1e-14)
    if family.moment_limit(p) > 2:
        np.testing.assert_allclose(
            [family.mean(p), family.variance(p)], reference.stats(), rtol=1e-9
        )


def test_quantiles(case):
    family, p, reference = case
    mixture = Mixture(family, p.replace(eta=np.full((1, 2), p.eta)))
    with np.errstate(all="ignore"):
        found = [mixture.quantile(level)[0] for level in LEVELS]
    np.testing.assert_allclose(found, reference.ppf(LEVELS), rtol=1e-7)


def test_draws(case):
    family, p, reference = case
    rng = np.random.default_rng(0)
    draws = 1.0 * family.sample(rng, p.replace(eta=np.full(20_000, p.eta)))
    uniform = rng.uniform(reference.cdf(draws - family.discrete), reference.cdf(draws))
    assert stats.kstest(uniform, "uniform").pvalue > 1e-4


def test_derivatives(case):
    family, p, reference = case
    y, step = (
        reference.ppf(LEVELS),
        1e-6 * min(family.spread(p) / abs(family.link.derivative(p.eta)), 1),
    )

    def in_eta(function):
        return (
            (function(p.replace(eta=p.eta + step)) - function(p.replace(eta=p.eta - step)))
            / 2
            / step
        )

    modelled = [own for own in family.others if own.link]
    scores, information = family.derivatives(y, p, modelled)
    expected = [in_eta(lambda q: family.log_density(y, q))]
    for own in modelled:
        ahead, behind = (
            p.replace(**{own.name: getattr(p, own.name) * np.exp(s)}) for s in (1e-5, -1e-5)
        )
        expected.append((family.log_density(y, ahead) - family.log_density(y, behind)) / 2e-5)
    np.testing.assert_allclose(scores, expected, rtol=1e-3, atol=1e-2)
    if not family.heavy_tailed and family.link is family.kernel_scale:
        second = in_eta(lambda q: family.mean_derivatives(y, q)[0])
        np.testing.assert_allclose(information[0, 0], -second, rtol=1e-3)


@pytest.mark.parametrize(
    "link", [IDENTITY, LOG, LOGIT, PROBIT, CLOGLOG], ids=lambda link: link.name
)
def test_links_against_scipy_far_into_the_tails(link):
    eta = np.linspace(-30, 3, 200)
    values = link.inverse(eta)
    np.testing.assert_allclose(values, INVERSE[link.name](eta), rtol=1e-11)
    np.testing.assert_allclose(link.forward(values), eta, atol=1e-7)
    difference = (link.inverse(eta + 1e-5) - link.inverse(eta - 1e-5)) / 2e-5
    np.testing.assert_allclose(link.derivative(eta), difference, rtol=1e-3)


@pytest.mark.parametrize(
    ("link", "latent"), [(PROBIT, stats.norm), (CLOGLOG, stats.gumbel_l)], ids=["probit", "cloglog"]
)
def test_log_odds_keep_their_digits_where_the_probability_has_none(link, latent):
    eta = np.linspace(-200, 200, 400)
    log_p, log_q = latent.logcdf(eta), latent.logsf(eta)
    np.testing.assert_allclose(link.log_odds(eta), log_p - log_q, rtol=1e-11)
    near = np.abs(eta) < 12
    expected = np.exp((latent.logpdf(eta) - log_p - log_q)[near])
    np.testing.assert_allclose(link.log_odds_derivative(eta[near]), expected, rtol=1e-9)


def test_log_rising_is_accurate_where_log_gamma_cancels():
    x = np.geomspace(1e-8, 1e15, 50)
    value, slope = log_rising(x, 4.0), log_rising_derivative(x, 4.0)
    np.testing.assert_allclose(
        value, sum(np.log1p(k / x) for k in range(4)), rtol=1e-11, atol=1e-12
    )
    np.testing.assert_allclose(
        x * slope, -sum(k / (x + k) for k in range(4)), rtol=1e-9, atol=1e-11
    )


@pytest.mark.parametrize("nu", [0.1, 1.5, 2.0, 3.7, 30.0, 1e3, 1e6, 1e15])
def test_student_cdf_keeps_its_relative_accuracy_in_the_tail(nu):
    sizes = np.r_[0.0, np.logspace(-6, 40, 2000), np.inf]
    t = np.r_[-sizes, sizes]
    np.testing.assert_allclose(student_cdf(t, nu), special.stdtr(nu, t), rtol=1e-11, atol=1e-300)


def test_student_cdf_takes_a_nu_for_each_column():
    t, nu = np.linspace(-9, 9, 12).reshape(4, 3), np.array([2.5, 7.0, 90.0])
    np.testing.assert_allclose(student_cdf(t, nu), special.stdtr(nu, t), rtol=1e-11)


def test_stirling_error_holds_for_any_positive_number():
    x = np.geomspace(1e-300, 50, 400)
    expected = special.gammaln(x) - (x - 0.5) * np.log(x) + x - 0.5 * np.log(2 * np.pi)
    np.testing.assert_allclose(stirling_error(x), expected, rtol=1e-10, atol=1e-12)
    expected = special.digamma(x) - np.log(x) + 0.5 / x
    np.testing.assert_allclose(stirling_error_derivative(x), expected, rtol=1e-9, atol=1e-12)
