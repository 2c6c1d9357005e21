"""Each family against SciPy's distributions."""

import numpy as np
import pytest
from scipy import special, stats

from skbayes.model.families import FAMILIES
from skbayes.model.families.family import Parameters
from skbayes.model.special import log_rising, log_rising_slope
from skbayes.model.student import student_cdf
from skbayes.posterior.mixture import Mixture

REFERENCE = {
    "gaussian": lambda p: stats.norm(p.eta, p.sigma),
    "student_t": lambda p: stats.t(p.aux, p.eta, p.sigma),
    "poisson": lambda p: stats.poisson(np.exp(p.eta)),
    "negative_binomial": lambda p: stats.nbinom(p.aux, p.aux / (p.aux + np.exp(p.eta))),
    "binomial": lambda p: stats.binom(int(p.trials), special.expit(p.eta)),
    "gamma": lambda p: stats.gamma(p.aux, scale=np.exp(p.eta) / p.aux),
}
POINTS = [
    Parameters(1.2, 0.7, 3.5, 12.0),
    Parameters(-2.0, 30.0, 0.6, 1.0),
    Parameters(7.0, 1e-3, 400.0, 5000.0),
]
LEVELS = np.array([0.001, 0.025, 0.3, 0.51, 0.975, 0.9999])


@pytest.fixture(params=[(name, point) for name in FAMILIES for point in POINTS], ids=str)
def case(request):
    name, point = request.param
    return FAMILIES[name], point, REFERENCE[name](point)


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
    if not family.heavy_tailed or p.aux > 2:
        mean = family.mean(p)
        np.testing.assert_allclose(
            [mean, family.variance(mean, mean**2, p)], reference.stats(), rtol=1e-9
        )


def test_quantiles(case):
    family, p, reference = case
    mixture = Mixture(family, p._replace(eta=np.full((1, 2), p.eta)))
    with np.errstate(all="ignore"):
        found = [mixture.quantile(level)[0] for level in LEVELS]
    np.testing.assert_allclose(found, reference.ppf(LEVELS), rtol=1e-7)


def test_draws(case):
    family, p, reference = case
    rng = np.random.default_rng(0)
    draws = 1.0 * family.sample(rng, p._replace(eta=np.full(20_000, p.eta)))
    uniform = rng.uniform(reference.cdf(draws - family.discrete), reference.cdf(draws))
    assert stats.kstest(uniform, "uniform").pvalue > 1e-4


def test_derivatives(case):
    family, p, reference = case
    y, step = reference.ppf(LEVELS), 1e-6 * min(p.sigma, 1)

    def slope(function, name):
        ahead, behind = (
            function(p._replace(**{name: getattr(p, name) + s})) for s in (step, -step)
        )
        return (ahead - behind) / (2 * step)

    gradient, information = family.derivatives(y, p)
    np.testing.assert_allclose(
        gradient, slope(lambda q: family.log_density(y, q), "eta"), rtol=1e-3, atol=1e-2
    )
    if not family.heavy_tailed:
        np.testing.assert_allclose(
            information, -slope(lambda q: family.derivatives(y, q)[0], "eta"), rtol=1e-3
        )


def test_log_rising_is_accurate_where_log_gamma_cancels():
    x = np.geomspace(1e-8, 1e15, 50)
    value, slope = log_rising(x, 4.0), log_rising_slope(x, 4.0)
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
