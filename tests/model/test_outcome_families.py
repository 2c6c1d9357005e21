"""Families with zeros, shares, lifetimes and ranks, against SciPy and against plain sums."""

import functools
import itertools

import numpy as np
import pytest
from scipy import integrate, special, stats

from skbayes.model.families import Parameters, get_family
from skbayes.model.families.family import FAMILIES
from skbayes.posterior.mixture import Mixture

LATENT = {"logit": stats.logistic, "probit": stats.norm, "cloglog": stats.gumbel_l}
LEVELS = np.array([1e-9, 0.001, 0.025, 0.31, 0.52, 0.975, 0.9999])


class Table:
    """The distribution on 0, 1, 2, ... that has these log probabilities."""

    def __init__(self, logs):
        self.logs, self.counts = np.asarray(logs, float), np.arange(len(logs))
        self.chances = np.exp(self.logs)
        self.up_to = np.r_[0.0, self.chances.cumsum()]
        self.beyond = np.r_[self.chances[::-1].cumsum()[::-1], 0.0]

    def _place(self, y):
        return np.clip(np.floor(y) + 1, 0, len(self.logs)).astype(int)

    def logpdf(self, y):
        return self.logs[y.astype(int)]

    def cdf(self, y):
        return self.up_to[self._place(y)]

    def sf(self, y):
        return self.beyond[self._place(y)]

    def ppf(self, q):
        return np.searchsorted(self.up_to, q) - 1.0

    def stats(self):
        mean = self.chances @ self.counts
        return mean, self.chances @ (self.counts - mean) ** 2


class WithAtom:
    """Zero at these odds, or else a positive SciPy distribution."""

    def __init__(self, odds, rest):
        self.zero, self.other, self.rest = odds / (1 + odds), 1 / (1 + odds), rest

    def logpdf(self, y):
        return np.where(y > 0, np.log(self.other) + self.rest.logpdf(y), np.log(self.zero))

    def cdf(self, y):
        return self.zero * (y >= 0) + self.other * self.rest.cdf(y)

    def sf(self, y):
        return self.zero * (y < 0) + self.other * self.rest.sf(y)

    def ppf(self, q):
        return self.rest.ppf(np.maximum(q - self.zero, 0) / self.other)

    def stats(self):
        mean, variance = self.rest.stats()
        return self.other * mean, self.other * (variance + self.zero * mean**2)


def from_ratios(ratios):
    """Log probabilities from each one's ratio to the last. SciPy's lose digits at huge shapes."""
    logs = np.r_[0, np.log(ratios).astype(np.longdouble).cumsum()]
    logs = (logs - logs.max()).astype(float)
    return logs - special.logsumexp(logs)


def count_logs(mu, dispersion=np.inf):
    k = np.arange(200 + 80 * mu * (1 + 1 / dispersion))
    return from_ratios(mu / (k + 1) * (1 + k / dispersion) / (1 + mu / dispersion))


def beta_binomial_logs(n, a, b):
    k = np.arange(n)
    return from_ratios((n - k) / (k + 1) * (a + k) / (b + (n - k - 1)))


def test_the_references_match_scipy():
    k = np.arange(41)
    np.testing.assert_allclose(count_logs(3.0)[k], stats.poisson.logpmf(k, 3.0))
    np.testing.assert_allclose(count_logs(3.0, 2.0)[k], stats.nbinom.logpmf(k, 2.0, 0.4))
    np.testing.assert_allclose(
        beta_binomial_logs(40, 0.5, 3), stats.betabinom.logpmf(k, 40, 0.5, 3)
    )


def rank_logs(latent, eta, gaps):
    cuts = np.r_[0.0, np.cumsum(gaps)]
    ends = np.r_[-np.inf, cuts - cuts.mean() - eta, np.inf]
    with np.errstate(all="ignore"):
        up_to, beyond = latent.logcdf(ends), latent.logsf(ends)
        from_below = up_to[1:] + np.log(-np.expm1(-np.diff(up_to)))
        from_above = beyond[:-1] + np.log(-np.expm1(np.diff(beyond)))
    return np.where(ends[:-1] > 0, from_above, from_below)


def reference_of(family, p):
    name, others, mu = family.name, family.other_values(p), np.exp(p.eta)
    if name == "ordinal":
        return Table(rank_logs(LATENT[family.link.name], p.eta, others))
    if name.startswith("beta"):
        latent = LATENT[family.link.name]
        shapes = p.precision * latent.cdf(p.eta), p.precision * latent.sf(p.eta)
        return (
            Table(beta_binomial_logs(p.trials, *shapes)) if family.discrete else stats.beta(*shapes)
        )
    if family.discrete:
        logs = count_logs(mu, *others[1:])
        if name.startswith("hurdle"):
            logs = np.r_[-np.inf, logs[1:] - special.logsumexp(logs[1:])]
        logs[0] = np.logaddexp(logs[0], np.log(p.zero_odds))
        return Table(logs - np.log1p(p.zero_odds))
    if name.endswith("gamma"):
        rest = stats.gamma(p.shape, scale=mu / p.shape)
    else:
        rest = (stats.weibull_min if name == "weibull" else stats.lognorm)(others[-1], scale=mu)
    return WithAtom(p.zero_odds, rest) if family.has_atom else rest


TINY = np.log(1e-12)
# Eta, the odds of a zero, and the dispersion, shape or sigma.
COUNTS = [(1.2, 0.4, 3.5), (TINY, 0.5, 2.0), (5.0, 1e-12, 0.6), (0.3, 1e12, 8.0)]
COUNTS += [(-7.5, 0.1, 0.01), (0.5, 0.2, 1e-3), (1.5, 0.2, 1e13)]
POINTS = {
    **{
        f"{kind}_{plain}": COUNTS
        for kind in ("zero_inflated", "hurdle")
        for plain in ("poisson", "negative_binomial")
    },
    "hurdle_gamma": [(1.2, 0.4, 3.5), (TINY, 1e-12, 0.1), (20.0, 1e12, 2.0), (0.0, 1.0, 1e5)],
    "hurdle_lognormal": [(1.2, 0.4, 0.7), (TINY, 1e-12, 5.0), (20.0, 1e12, 1.0), (0.0, 1.0, 1e-3)],
    "lognormal": [(1.2, 0.7), (TINY, 6.0), (25.0, 1e-3)],
    "weibull": [(1.2, 1.7), (TINY, 0.08), (25.0, 300.0)],
}
CASES = [(name, "log", 1, point) for name in POINTS for point in POINTS[name]]
for link in LATENT:
    CASES += [("beta", link, 1, point) for point in [(0.4, 6.0), (-3.0, 80.0), (-0.7, 1e6)]]
    CASES += [("beta_binomial", link, *case) for case in [(12, (0.4, 3.0)), (700, (-1.0, 40.0))]]
    CASES += [
        ("ordinal", link, 1, point)
        for point in [
            (0.3,),
            (-1.0, 1.5),
            (0.8, 0.5, 1e-4, 2.0),
            (0.2, 0.3, 1.0, 0.6, 2.0, 0.1),
            (45.0, 1.0, 2.0),
            (-5.0 if link == "cloglog" else -45.0, 1.0, 2.0),
        ]
    ]
CASES += [("beta", "logit", 1, (-2.0, 0.9))]
CASES += [
    ("beta_binomial", "logit", *case)
    for case in [
        (1, (0.5, 2.0)),
        (30, (-1.0, 1e-3)),
        (30, (1.0, 1e13)),
        (520, (0.0, 0.5)),
        (5000, (4.0, 1e9)),
        (5000, (-3.0, 2000.0)),
        (10**6, (0.3, 0.4)),
        (10**6, (-2.0, 1e5)),
    ]
]


@functools.cache
def build(name, link, trials, point):
    family = get_family(name, link, range(len(point) + 1) if name == "ordinal" else ())
    others = {own.name: value for own, value in zip(family.others, point[1:])}
    p = Parameters(point[0], float(trials), **others)
    reference = reference_of(family, p)
    y = reference.ppf(LEVELS)
    if family.discrete:
        y = np.r_[
            y,
            reference.counts[[0, 1, -2, -1]],
            reference.counts[255:258],
            reference.counts[-258:-255],
        ]
    elif family.has_atom:
        y = np.r_[y, 0.0, reference.rest.ppf(LEVELS), reference.rest.isf(1e-200)]
    elif name != "beta":
        y = np.r_[y, reference.isf(1e-200)]
    return family, p, reference, np.unique(y)


@pytest.fixture(params=CASES, ids=str)
def case(request):
    family, p, reference, y = build(*request.param)
    return family, p.replace(eta=np.full(len(y), p.eta)), reference, y


def test_every_family_is_tested_here_or_beside_the_plain_ones():
    from tests.model.test_families import REFERENCE

    assert {case[0] for case in CASES} | set(REFERENCE) == {
        name for name, family in FAMILIES.items() if not family.takes_labels
    }


def test_density_and_moments(case):
    family, p, reference, y = case
    # A million trials or a shape of a million leave both sides about nine digits.
    np.testing.assert_allclose(family.log_density(y, p), reference.logpdf(y), rtol=1e-9, atol=1e-8)
    mean, variance = reference.stats()
    np.testing.assert_allclose(family.mean(p), mean, rtol=1e-9)
    np.testing.assert_allclose(family.variance(p), variance, rtol=1e-8, atol=1e-300)


def test_cdf_and_tails(case):
    family, p, reference, y = case
    y = np.r_[y, y + 0.5, -3.0, -0.5, 1e30]
    p, upper = p.replace(eta=np.full(len(y), p.eta[0])), np.ones(len(y), dtype=bool)
    # Sums of counts promise an absolute error only. Densities keep their digits in both tails.
    tolerance = {"rtol": 1e-8, "atol": 1e-12 if family.discrete else 1e-300}
    with np.errstate(over="ignore"):
        np.testing.assert_allclose(family.cdf(y, p), reference.cdf(y), **tolerance)
        np.testing.assert_allclose(family.tail(y, p, ~upper), reference.cdf(y), **tolerance)
        tolerance["atol"] = 1e-8 if family.discrete else 1e-300
        np.testing.assert_allclose(family.tail(y, p, upper), reference.sf(y), **tolerance)


def test_quantiles(case):
    family, p, reference, _ = case
    mixture = Mixture(family, p.replace(eta=np.full((1, 2), p.eta[0])))
    with np.errstate(all="ignore"):
        found = [mixture.quantile(level)[0] for level in LEVELS]
    np.testing.assert_allclose(found, reference.ppf(LEVELS), rtol=1e-6)


def test_draws(case):
    family, p, reference, _ = case
    rng = np.random.default_rng(0)
    draws = 1.0 * family.sample(rng, p.replace(eta=np.full(10_000, p.eta[0])))
    below = draws - (family.discrete | (draws == 0))
    low, high = reference.cdf(below), reference.cdf(draws)
    uniform = low + rng.random(len(draws)) * (high - low)
    assert stats.kstest(uniform, "uniform", method="asymp").pvalue > 1e-4


def moved(p, name, step):
    """Add to eta, or to the log of another parameter."""
    value = getattr(p, name)
    return p.replace(**{name: value + step if name == "eta" else value * np.exp(step)})


def slope(function, step=1e-4):
    """The derivative at 0, by differences of the fourth order."""
    near, far = (function(k * step) - function(-k * step) for k in (1, 2))
    return (8 * near - far) / (12 * step)


def test_derivatives(case):
    family, p, _, y = case
    modelled = [own for own in family.others if own.link]
    scores, information = family.derivatives(y, p, modelled)
    for name, score in zip(["eta", *(own.name for own in modelled)], scores):
        expected = slope(lambda step, name=name: family.log_density(y, moved(p, name, step)))
        np.testing.assert_allclose(score, expected, rtol=1e-5, atol=1e-4, err_msg=name)
    for k in range(len(scores)):
        assert (information[k, k] >= 0).all() and np.isfinite(information[k, k]).all()


@pytest.mark.parametrize("name", [*POINTS, "beta", "beta_binomial", "ordinal"])
def test_the_information_is_about_the_variance_of_the_score(name):
    """It only steers Newton's method and the proposals, so a factor of two will do."""
    family, p, reference, _ = build(*next(case for case in CASES if case[0] == name))
    y = reference.ppf((np.arange(4000) + 0.5) / 4000)
    modelled = [own for own in family.others if own.link]
    scores, information = family.derivatives(y, p.replace(eta=np.full(4000, p.eta)), modelled)
    for (j, k), values in information.items():
        assert 0.5 < values.mean() / np.mean(scores[j] * scores[k]) < 2, (j, k)


@pytest.mark.parametrize("shape", [1e3, 1e5, 1e8])
def test_weibull_variance_where_the_gamma_functions_cancel(shape):
    def moment(power):
        def integrand(z):
            return (shape * np.expm1(z / shape)) ** power * stats.gumbel_l.pdf(z)

        return integrate.fixed_quad(integrand, -45, 5, n=300)[0]

    found = get_family("weibull").variance(Parameters(0.0, shape=shape))
    assert found * shape**2 == pytest.approx(moment(2) - moment(1) ** 2, rel=1e-8)


@pytest.mark.parametrize(("link", "n_classes"), list(itertools.product(LATENT, range(2, 8))))
def test_the_probabilities_of_ranks_under_many_draws(link, n_classes):
    rng, family = np.random.default_rng(0), get_family("ordinal", link, range(n_classes))
    eta, gaps = rng.normal(0, 1.5, (n_classes, 3)), rng.exponential(size=(n_classes - 2, 3))
    p = Parameters(eta, **{own.name: gap for own, gap in zip(family.others, gaps)})
    logs = np.array([[rank_logs(LATENT[link], *draw) for draw in zip(row, gaps.T)] for row in eta])
    np.testing.assert_allclose(np.moveaxis(family.probabilities(p), 0, -1), np.exp(logs), 1e-9)
    ranks = np.arange(n_classes)
    np.testing.assert_allclose(
        family.log_density(1.0 * ranks[:, None], p), logs[ranks, :, ranks], 1e-9, 1e-12
    )
    np.testing.assert_allclose(
        family.cdf(1.0 * ranks[:, None], p), np.exp(logs).cumsum(-1)[ranks, :, ranks]
    )
