"""The log tails of censored rows, against quadrature of SciPy's log densities."""

import numpy as np
import pytest
from scipy import special, stats

from skbayes.model.families import Parameters, get_family
from skbayes.model.families.censoring import censored
from tests.model.test_outcome_families import LATENT, moved, slope

# The family, its link, eta and the other parameters.
CASES = [
    ("gaussian", "identity", 1.2, 0.7),
    ("gaussian", "log", 1.2, 0.7),
    ("student_t", "identity", 1.2, 0.7, 2.5),
    ("student_t", "identity", -3.0, 20.0, 40.0),
    ("student_t", "identity", 0.0, 1.0, 1e4),
    ("gamma", "log", 1.2, 0.05),
    ("gamma", "log", -20.0, 3.5),
    ("gamma", "log", 1.2, 1e4),
    ("lognormal", "log", 1.2, 0.7),
    ("weibull", "log", 1.2, 0.4),
    ("weibull", "log", -20.0, 30.0),
    ("beta", "logit", -1.0, 0.1),
    ("beta", "logit", 0.4, 6.0),
    ("beta", "probit", -1.0, 300.0),
    ("beta", "cloglog", -0.5, 1e4),
]
SDS = np.array([0.0, 1e-7, 0.3, 1.0, 3.0, 8.0, 20.0, 36.0, 40.0, 60.0, 300.0])


def log_density_of_link(family, p):
    """The log density of y on its support's link, that variable's centre, and about its sd."""
    if family.name == "beta":
        latent = LATENT[family.link.name]
        a, b = p.precision * latent.cdf(p.eta), p.precision * latent.sf(p.eta)

        def of_log_odds(t):
            return a * special.log_expit(t) + b * special.log_expit(-t) - special.betaln(a, b)

        return of_log_odds, np.log(a / b), min(np.sqrt(1 / a + 1 / b), 2.0)
    if family.name == "gamma":
        own = stats.loggamma(p.shape, p.eta - np.log(p.shape))
        return own.logpdf, p.eta, min(p.shape**-0.5, 1.0)
    if family.name == "weibull":
        return stats.gumbel_l(p.eta, 1 / p.shape).logpdf, p.eta, 1 / p.shape
    centre = np.exp(p.eta) if (family.name, family.link.name) == ("gaussian", "log") else p.eta
    own = stats.t(p.nu, centre, p.sigma) if family.heavy_tailed else stats.norm(centre, p.sigma)
    return own.logpdf, centre, p.sigma


def log_integral(log_density, start, side, unit):
    """From `start` outwards, by the trapezoid rule in the log of the distance."""
    logs, step = np.linspace(-45, 20, 6501, retstep=True)
    with np.errstate(over="ignore"):
        terms = log_density(start[:, None] + side * unit * np.exp(logs)) + logs
    return special.logsumexp(terms, axis=1) + np.log(step * unit)


def build(name, link, eta, *others):
    """The family, its parameters, outcomes far out on both sides, and their true log tails."""
    family = get_family(name, link)
    p = Parameters(eta, **{own.name: value for own, value in zip(family.others, others)})
    log_density, centre, unit = log_density_of_link(family, p)
    start = centre + unit * np.r_[-SDS, SDS]
    y = family.support.inverse(start if family.takes_any_number() else start.clip(-700, 700))
    y = y[y < 1] if name == "beta" else y
    y = y[log_density(family.support.forward(y)) > -1e6]
    start = family.support.forward(y)
    above, below = (log_integral(log_density, start, side, unit) for side in (1, -1))
    # The rule is sharp only outwards, so the larger tail is one less the smaller.
    smaller = np.where(start > centre, above, below)
    larger = np.log1p(-np.exp(smaller))
    expected = np.where(start > centre, [smaller, larger], [larger, smaller]).ravel()
    sides = np.repeat([1.0, -1.0], len(y))
    return family, p.replace(eta=np.full(len(sides), eta), censored=sides), np.tile(y, 2), expected


@pytest.mark.parametrize("case", CASES, ids=str)
def test_log_tails_beyond_where_the_probability_underflows(case):
    family, p, y, expected = build(*case)
    found = censored(family).log_density(y, p)
    np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-10)


@pytest.mark.parametrize("case", CASES, ids=str)
def test_tail_gradients(case):
    family, p, y, _ = build(*case)
    others, own = family.other_values(p), censored(family)
    found = family.tail_gradient(
        y, p.censored, own.log_density(y, p), family.to_kernel(p.eta), *others
    )
    rates = [family.to_kernel_derivative(p.eta), *others]
    for name, part, rate in zip(["eta", *(each.name for each in family.others)], found, rates):
        expected = slope(lambda step, name=name: own.log_density(y, moved(p, name, step)))
        # A shape's derivative is itself a one-sided difference.
        np.testing.assert_allclose(part * rate, expected, rtol=1e-4, atol=1e-6, err_msg=name)
    scores, information = own.derivatives(y, p, [each for each in family.others if each.link])
    np.testing.assert_allclose(scores, [v * rate for v, rate in zip(found, rates)][: len(scores)])
    assert all(np.isfinite(v).all() and (v >= 0).all() for v in information.values())
