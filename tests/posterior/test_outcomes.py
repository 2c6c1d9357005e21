"""Predictions of zeros, shares, lifetimes and ranks, against SciPy on each posterior draw."""

import functools

import numpy as np
import pytest
from scipy import special, stats

import skbayes
from benchmarks.against_pymc import Case, estimator, simulate
from skbayes import BayesianOrdinalRegression, metrics
from skbayes.posterior.mixture import TOLERANCE
from skbayes.posterior.new_groups import N_NODES
from tests.helpers import Z

pytestmark = pytest.mark.filterwarnings("ignore:HierarchicalRegression")

POOLED = [
    Case("zero_inflated_poisson"),
    Case("hurdle_poisson", zero_formula="x"),
    Case("hurdle_gamma"),
    Case("hurdle_lognormal", zero_formula="x"),
    Case("weibull"),
    Case("beta"),
]
GROUPED = [
    Case("zero_inflated_negative_binomial", zero_formula="(1 | g)"),
    Case("hurdle_negative_binomial"),
    Case("hurdle_gamma", zero_formula="x + (1 | g)"),
    Case("beta_binomial"),
    Case("lognormal"),
]
CRPS_ERROR = 3e-3  # What the adaptive quadrature allows itself.


@functools.cache
def fitted(case):
    X, y = simulate(case)
    model = estimator(case, "x + (1 | g)" if case in GROUPED else "x", draws=500).fit(X, y)
    rows = np.argsort(y, kind="stable")[[0, 30, 50, -1]]
    return model, X.iloc[rows].assign(x=[-1.0, 0.2, 1.0, 2.5]), 1.0 * y[rows]


def linear_predictor(model, X, pattern="{}", repeats=1, steady=False):
    """From the reported draws, as (n_draws * repeats, n_rows). A new group's effect is drawn."""
    draws, intercept = model.posterior_draws(), pattern.format("Intercept")
    own = draws.reindex(columns=[intercept, pattern.format("x")], fill_value=0.0).to_numpy()
    eta = np.tile(own[:, :1] + own[:, 1:] * X["x"].to_numpy(), (repeats, 1))
    if (name := f"sd({intercept}|g)") not in draws:
        return eta
    sd = np.full(len(draws), draws[name].median()) if steady else draws[name].to_numpy()
    known = model.group_draws("g")[intercept].reindex(columns=X["g"]).to_numpy()
    known, rng = np.tile(known, (repeats, 1)), np.random.default_rng(len(pattern))
    return eta + np.where(
        np.isnan(known), np.tile(sd, repeats)[:, None] * rng.normal(size=eta.shape), known
    )


class Components:
    """The distribution of each row under each draw: a zero, or else one of SciPy's."""

    def __init__(self, model, X, repeats=1, steady=False):
        draws = {k: np.tile(v, repeats)[:, None] for k, v in model.posterior_draws().items()}
        eta = linear_predictor(model, X, repeats=repeats, steady=steady)
        mu, share, self.zero = np.exp(eta), special.expit(eta), draws.get("zero_prob", 0.0)
        if model.zero_formula:
            self.zero = special.expit(linear_predictor(model, X, "logit_zero({})", repeats))
        names = ("dispersion", "shape", "precision", "nu", "sigma")
        aux = next((draws[name] for name in names if name in draws), None)
        self.rest = {
            "gaussian": lambda: stats.norm(eta, aux),
            "student_t": lambda: stats.t(aux, eta, draws["sigma"]),
            "poisson": lambda: stats.poisson(mu),
            "negative_binomial": lambda: stats.nbinom(aux, aux / (aux + mu)),
            "gamma": lambda: stats.gamma(aux, scale=mu / aux),
            "lognormal": lambda: stats.lognorm(aux, scale=mu),
            "weibull": lambda: stats.weibull_min(aux, scale=mu),
            "beta": lambda: stats.beta(aux * share, aux * (1 - share)),
            "beta_binomial": lambda: stats.betabinom(
                X["n"].to_numpy(), aux * share, aux * (1 - share)
            ),
        }[model.family.removeprefix("zero_inflated_").removeprefix("hurdle_")]()
        self.discrete, self.shape = hasattr(self.rest, "pmf"), eta.shape
        self.cut = self.rest.cdf(0) if model.family.startswith("hurdle") else 0.0
        self.weight = (1 - self.zero) / (1 - self.cut)

    def cdf(self, y):
        if self.rest.dist.name == "betabinom":  # SciPy's own loops in Python.
            return sum(self.rest.pmf(k) * (k <= y) for k in range(25))
        return (y >= 0) * self.zero + self.weight * np.maximum(self.rest.cdf(y) - self.cut, 0)

    def density(self, y):
        if self.discrete:
            return (y == 0) * (self.zero - self.weight * self.cut) + self.weight * self.rest.pmf(y)
        return np.where(y == 0, self.zero, self.weight * self.rest.pdf(y + 0.5 * (y == 0)))

    def moments(self):
        """The expected values of y and of its square."""
        mean, variance = self.rest.stats()
        return self.weight * mean, self.weight * (variance + mean**2)

    def below(self, y):
        return self.cdf(np.where(self.discrete | (y == 0), np.ceil(y) - 1, y))

    def crps(self, y):
        if self.discrete:
            counts = np.arange(25 if self.rest.dist.name == "betabinom" else 250)
            cdf = np.cumsum([self.density(k).mean(axis=0) for k in counts], axis=0)
            return ((cdf - (counts[:, None] >= y)) ** 2).sum(axis=0)
        nodes, weights = special.roots_sh_legendre(40)
        unit, total = (
            np.minimum(self.rest.support()[1].max() - y, np.median(self.rest.mean(), axis=0)),
            0,
        )
        for t, weight in zip(nodes, weights):
            total += weight * 2 * t * y * self.cdf(y * t**2).mean(axis=0) ** 2
            beyond = 1 - self.cdf(y + unit * (t / (1 - t)) ** 2).mean(axis=0)
            total += weight * 2 * unit * t / (1 - t) ** 3 * beyond**2
        return total


def by_row(score, y, predictive, **options):
    return [score(y, predictive, sample_weight=own, **options) for own in np.eye(len(y))]


@pytest.fixture(params=POOLED + GROUPED, ids=str)
def known(request):
    model, X, y = fitted(request.param)
    return model, X, y, skbayes.predictive(model, X), Components(model, X)


def test_moments_densities_and_cdf(known):
    model, X, y, ours, parts = known
    first, second = parts.moments()
    mean, sd = model.predict(X, return_std=True)
    np.testing.assert_allclose(model.sample_posterior_mean(X), first, rtol=1e-9)
    np.testing.assert_allclose([mean, model.predict(X)], [first.mean(axis=0)] * 2, rtol=1e-9)
    np.testing.assert_allclose(sd**2, second.mean(axis=0) - mean**2, rtol=1e-9)
    densities = parts.density(y)
    np.testing.assert_allclose(model.log_likelihood(X, y), np.log(densities), 1e-8, 1e-10)
    np.testing.assert_allclose(ours.log_density(y), np.log(densities.mean(axis=0)), atol=TOLERANCE)
    points = np.array([y, y + 0.25, 0 * y, 0 * y - 1e-9])
    expected = [parts.cdf(own).mean(axis=0) for own in points]
    np.testing.assert_allclose(ours.cdf(points.T).T, expected, atol=TOLERANCE)


def test_quantiles_and_coverage(known):
    _, _, y, ours, parts = known
    atom = parts.cdf(0.0).mean(axis=0)[1]
    levels = [1e-4, 0.1, 0.5, 0.999, *(atom + np.array([-1e-5, 1e-5, 1e-3]) if atom > 1e-4 else [])]
    for level, quantile in zip(levels, ours.quantile(levels).T):
        assert (parts.below(quantile).mean(axis=0) <= level + TOLERANCE).all(), level
        assert (parts.cdf(quantile).mean(axis=0) >= level - TOLERANCE).all(), level
    for prob in (0.2, 0.9):
        low, high = ours.interval(prob).T
        inside = (low <= y) & (y <= high)
        np.testing.assert_array_equal(by_row(metrics.coverage, y, ours, prob=prob), inside)


def test_crps(known):
    model, X, y, ours, parts = known
    found = [metrics.crps(y[[k]], skbayes.predictive(model, X.iloc[[k]])) for k in range(4)]
    np.testing.assert_allclose(found, parts.crps(y), rtol=CRPS_ERROR)
    assert metrics.crps(y, ours) == pytest.approx(np.mean(found))


def test_the_stable_scaled_error_is_in_median_absolute_deviations(known):
    model, X, _, ours, parts = known
    median = ours.quantile(0.5)
    scaled = np.array(
        [
            metrics.mae_scaled(median[[k]] + 1, skbayes.predictive(model, X.iloc[[k]]), stable=True)
            for k in range(4)
        ]
    )

    def within(distance):
        return (parts.cdf(median + distance) - parts.below(median - distance)).mean(axis=0)

    deviation = np.floor(1 / scaled + 1e-9) if ours.discrete else 1 / scaled
    assert (within(deviation * (1 + 1e-4)) >= 0.5).all()
    assert ((within(deviation * (1 - 1e-4)) <= 0.5) | (deviation == 0)).all()


def test_simulated_outcomes(known):
    model, X, _, _, parts = known
    drawn = model.sample_posterior_predictive(X, random_state=0)
    low, high = parts.below(drawn), parts.cdf(drawn)
    uniform = low + np.random.default_rng(0).random(drawn.shape) * (high - low)
    assert stats.kstest(uniform.ravel(), "uniform", method="asymp").pvalue > 1e-4


@pytest.mark.parametrize(
    ("family", "zero_prob", "unit"),
    [("hurdle_gamma", 0.3, 1e12), ("hurdle_lognormal", 0.96, 1e-12)],
)
def test_skewed_amounts_where_the_atom_holds_the_median_or_its_deviation(family, zero_prob, unit):
    X, rng = simulate(case := Case(family), n=200)[0], np.random.default_rng(0)
    amounts = unit * rng.lognormal(0, 1.5, 200) * (rng.random(200) > zero_prob)
    model = estimator(case, "1", draws=500).fit(X, amounts)
    ours, parts = skbayes.predictive(model, X[:1]), Components(model, X[:1])
    median = ours.quantile(0.5)
    # The window about the median passes one half at the moment that it takes in the atom.
    assert parts.cdf(2 * median).mean() > 0.5 > (parts.cdf(2 * median) - parts.zero).mean()
    expected = unit / median[0] if zero_prob < 0.5 else np.inf
    assert metrics.mae_scaled(median + unit, ours, stable=True) == pytest.approx(expected, rel=1e-4)
    for y in np.array([[0.0], [unit]]):
        assert metrics.crps(y, ours) / parts.crps(y)[0] == pytest.approx(1, rel=CRPS_ERROR)


def assert_is_the_average(found, values, n_draws):
    """Both sides have Monte Carlo error: ours that of its few nodes for each draw, at most."""
    error = values.std(axis=0) * np.sqrt(1 / len(values) + 1 / (N_NODES * n_draws))
    assert (abs(found - values.mean(axis=0)) <= Z * error + TOLERANCE).all(), (
        found,
        values.mean(axis=0),
        error,
    )


@pytest.mark.parametrize("case", GROUPED, ids=str)
def test_a_new_group_is_integrated_over_in_every_formula(case):
    model, X, y = fitted(case)
    X = X.assign(g="new")
    ours, parts = skbayes.predictive(model, X), Components(model, X, repeats=4)
    assert_is_the_average(np.exp(ours.log_density(y)), parts.density(y), ours.n_draws)
    assert_is_the_average(ours.cdf(y), parts.cdf(y), ours.n_draws)
    quantile = ours.quantile(0.8)
    assert_is_the_average(ours.cdf(quantile), parts.cdf(quantile), ours.n_draws)
    assert (ours.cdf(quantile - ours.discrete) <= 0.8 + TOLERANCE).all()
    assert (ours.cdf(quantile) >= 0.8 - TOLERANCE).all()
    # Under the log link, moments take the groups' sd at its median.
    first, second = Components(model, X, 4, steady=case.family != "beta_binomial").moments()
    mean, sd = model.predict(X, return_std=True)
    assert_is_the_average(mean, first, ours.n_draws)
    assert_is_the_average(sd**2 + mean**2, second, ours.n_draws)
    drawn = model.sample_posterior_predictive(X[:1], random_state=0)[:, 0]
    halves = np.random.default_rng(0).permutation(drawn).reshape(2, -1)
    energies = (abs(halves - y[0]).sum(axis=0) - abs(halves[0] - halves[1])) / 2
    found = metrics.crps(y[:1], skbayes.predictive(model, X[:1]))
    assert_is_the_average(found, energies, ours.n_draws)


@pytest.mark.parametrize(
    ("family", "unit"),
    [
        ("hurdle_gamma", 2),
        ("hurdle_gamma", 500),
        ("hurdle_lognormal", 2),
        ("hurdle_lognormal", 500),
    ],
)
def test_whole_amounts_score_the_chance_of_rounding_to_them(family, unit):
    X, y = simulate(case := Case(family))
    y = np.ceil(unit * y)
    model = estimator(case, "x", draws=500).fit(X, y)
    X, y = X[:5], np.array([0.0, 1.0, 2.0, 3 * unit, 30 * unit])
    parts = Components(model, X)
    chances = (y == 0) * parts.zero + parts.weight * (
        parts.rest.sf(y - 0.5) - parts.rest.sf(y + 0.5)
    )
    found = skbayes.predictive(model, X).log_score(y)
    np.testing.assert_allclose(found, np.log(chances.mean(axis=0)), atol=10 * TOLERANCE)


RANKED = np.array(["poor", "fair", "good", "excellent"])
SORTED = np.argsort(RANKED)


@functools.cache
def fitted_to_labels(link, formula):
    X, ranks = simulate(Case("ordinal"))
    model = BayesianOrdinalRegression(
        formula, link=link, order=list(RANKED), draws=500, random_state=0
    )
    return model.fit(X, RANKED[ranks]), X[:4].assign(x=[-2.0, 0.0, 0.5, 3.0])


def rank_chances(model, X, repeats=1):
    """Of shape (n_draws * repeats, n_rows, n_ranks)."""
    cuts = model.posterior_draws().filter(like="threshold")
    assert list(cuts) == [
        "threshold[poor|fair]",
        "threshold[fair|good]",
        "threshold[good|excellent]",
    ]
    latent = {"logit": stats.logistic, "probit": stats.norm, "cloglog": stats.gumbel_l}[model.link]
    eta = linear_predictor(model, X, repeats=repeats)
    return np.diff(
        latent.cdf(np.tile(cuts, (repeats, 1))[:, None] - eta[..., None]), prepend=0, append=1
    )


@pytest.mark.parametrize(
    ("link", "formula"), [("logit", "x"), ("cloglog", "x"), ("probit", "x + (1 | g)")]
)
def test_classes_follow_the_sorted_labels_and_cdfs_the_ranks(link, formula):
    model, X = fitted_to_labels(link, formula)
    ours, by_draw = skbayes.predictive(model, X), rank_chances(model, X)
    chances, y = by_draw.mean(axis=0), RANKED
    assert (list(model.classes_), list(model.order_)) == (sorted(RANKED), list(RANKED))
    np.testing.assert_allclose([model.predict_proba(X), ours.mean()], [chances[:, SORTED]] * 2)
    np.testing.assert_array_equal(model.predict(X), RANKED[chances.argmax(axis=1)])
    np.testing.assert_allclose(model.sample_posterior_mean(X), by_draw[..., SORTED], atol=1e-12)
    np.testing.assert_allclose(
        ours.interval(0.5, "mean"),
        np.moveaxis(np.quantile(by_draw[..., SORTED], [0.25, 0.75], axis=0), 0, -1),
        atol=1e-12,
    )
    np.testing.assert_allclose(
        np.exp(model.log_likelihood(X, y)), by_draw.diagonal(0, 1, 2), atol=1e-12
    )
    np.testing.assert_allclose(np.exp(ours.log_density(y)), chances.diagonal(), rtol=TOLERANCE)
    cdf, ranks = chances.cumsum(axis=1), np.arange(4)
    np.testing.assert_allclose(ours.cdf(np.tile(RANKED, (4, 1))), cdf, atol=TOLERANCE)
    np.testing.assert_allclose(ours.cdf("fair"), cdf[:, 1], atol=TOLERANCE)
    for level in (0.02, 0.5, 0.97):
        np.testing.assert_array_equal(ours.quantile(level), (cdf < level).sum(axis=1))
    mean, sd = ours.mean_and_std()
    np.testing.assert_allclose([mean, sd**2 + mean**2], [chances @ ranks, chances @ ranks**2])
    scores = ((cdf - (ranks >= ranks[:, None])) ** 2).sum(axis=1)
    np.testing.assert_allclose(by_row(metrics.crps, y, ours), scores, rtol=1e-4)
    assert metrics.mae(y, ours) == pytest.approx(np.median(abs(ranks - mean)))

    shares, counts = ours.aggregate(), ours.aggregate(stat="sum", kind="predictive", random_state=0)
    assert list(shares.columns.get_level_values(-1)) == sorted(RANKED)
    np.testing.assert_allclose(shares, by_draw.mean(axis=1)[:, SORTED], atol=1e-12)
    drawn = model.sample_posterior_predictive(X, random_state=0)[..., None] == model.classes_
    for surplus in (
        counts.to_numpy() - 4 * shares.to_numpy(),
        drawn.sum(axis=1) - 4 * shares.to_numpy(),
    ):
        assert (abs(surplus.mean(axis=0)) < Z * surplus.std(axis=0) / np.sqrt(len(surplus))).all()


def test_the_ranks_of_a_new_group():
    model, X = fitted_to_labels("probit", "x + (1 | g)")
    X = X.assign(g="new")
    ours, by_draw = skbayes.predictive(model, X), rank_chances(model, X, repeats=8)
    assert_is_the_average(model.predict_proba(X), by_draw[..., SORTED], ours.n_draws)
    assert_is_the_average(np.exp(ours.log_density(RANKED)), by_draw.diagonal(0, 1, 2), ours.n_draws)
    assert_is_the_average(ours.cdf("fair"), by_draw[..., :2].sum(axis=2), ours.n_draws)
