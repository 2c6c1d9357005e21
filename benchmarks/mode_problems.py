"""Generated problems that invite several modes, each with a log posterior written from scratch.

Each generator returns a `Problem`. Its density shares no code with the package, and takes only the
scales of the default priors from the fit.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from skbayes import BayesianGLM, BayesianLinearRegression, HierarchicalRegression, priors


@dataclass
class Problem:
    """A model with its rows.

    `log_density(points, prior)` takes points of shape (n_points, size) and the fit's
    `prior_summary`. `start(rng)` is a random point. `compared` gives each parameter's position in a
    point, and the map from its draws to that coordinate.
    """

    model: Any
    table: pd.DataFrame
    log_density: Callable[[np.ndarray, dict], np.ndarray]
    start: Callable[[np.random.Generator], np.ndarray]
    compared: dict[str, tuple[int, Callable]]


def _between(rng, low, high):
    return np.exp(rng.uniform(np.log(low), np.log(high)))


def _table(X, y, **others):
    """The columns are centred, so that the intercept is the one that has the prior."""
    X -= X.mean(axis=0)
    names = [f"x{j}" for j in range(X.shape[1])]
    table = pd.DataFrame(X, columns=names).assign(y=y, **others)
    return table, ["Intercept", *names], np.column_stack([np.ones(len(X)), X])


def _normal(values, prior, names):
    loc, scale = (np.array([prior[column][name] for name in names]) for column in ("loc", "scale"))
    return -0.5 * (((values - loc) / scale) ** 2).sum(axis=1)


def _exponential(log_value, prior, name):
    return log_value - np.exp(log_value) / prior["scale"][name]


def _student(residuals, log_sigma, log_excess):
    """The log density of each residual, for points along the first axis."""
    shape = (-1,) + (1,) * (residuals.ndim - 1)
    nu, sigma = 2 + np.exp(log_excess).reshape(shape), np.exp(log_sigma).reshape(shape)
    constant = -special.betaln(nu / 2, 0.5) - np.log(np.sqrt(nu) * sigma)
    return constant - (nu + 1) / 2 * np.log1p((residuals / sigma) ** 2 / nu)


def _nu_prior(log_excess):
    return 2 * log_excess - 0.1 * np.exp(log_excess)


def _subset_fit(rng, X, y):
    """Least squares on a random few, some or all of the rows, and the log of its median error."""
    rows = rng.permutation(len(y))[: rng.choice([X.shape[1] + 1, X.shape[1] + 3, len(y)])]
    theta = np.linalg.lstsq(X[rows], y[rows])[0]
    return theta, np.log(np.median(np.abs(y - X @ theta)) + 1e-9)


def _slopes(names, **scales):
    found = {name: (j, np.asarray) for j, name in enumerate(names)}
    return found | {name: (len(names) + k, np.log) for name, k in scales.items()}


def _student_problem(X, y):
    table, names, X = _table(X, y)

    def log_density(points, prior):
        theta, log_sigma, log_excess = points[:, :-2], points[:, -2], points[:, -1]
        value = _student(y - theta @ X.T, log_sigma, log_excess).sum(axis=1) + _nu_prior(log_excess)
        return value + _normal(theta, prior, names) + _exponential(log_sigma, prior, "sigma")

    def start(rng):
        return np.hstack([*_subset_fit(rng, X, y), rng.uniform(-1, 3)])

    model = BayesianLinearRegression("y ~ .", family="student_t")
    return Problem(model, table, log_density, start, _slopes(names, sigma=0))


def mistyped_predictors(rng):
    """Student-t errors, and a few rows whose predictors are far out."""
    n, width = int(_between(rng, 25, 150)), rng.integers(1, 4)
    X = rng.normal(size=(n, width))
    y = X @ rng.uniform(0.4, 2.5, width) + rng.normal(size=n)
    n_bad = rng.integers(1, n // 8)
    X[:n_bad, rng.integers(width)] = _between(rng, 5, 500) * rng.normal(1, 0.05, n_bad)
    return _student_problem(X, y)


def two_populations(rng):
    """Student-t errors, and up to 40% of the rows on another line."""
    n = int(_between(rng, 25, 150))
    X = rng.normal(size=(n, 1))
    is_other = np.arange(n) < rng.uniform(0.15, 0.4) * n
    other = _between(rng, 5, 200) * (rng.normal() + rng.normal() * X[:, 0])
    return _student_problem(X, X[:, 0] + is_other * other + rng.normal(size=n))


def _between_and_within(rng, n_groups, size, spread):
    """A predictor that is mostly a group's level, which matters where the rest of it does not."""
    g, level = np.repeat(np.arange(n_groups), size), rng.normal(size=n_groups)
    return g, level[g], (level[g] + spread * rng.normal(size=len(g)))[:, None]


def group_slopes(rng):
    """A Gaussian slope that is one thing between groups and another within them."""
    n_groups, size = int(_between(rng, 8, 300)), rng.integers(3, 9)
    g, level, X = _between_and_within(rng, n_groups, size, rng.uniform(0.32, 0.52) / size**0.4)
    y = 2 * level + 0.1 * rng.normal(size=n_groups)[g] + 0.3 * rng.normal(size=len(g))
    return _group_problem(X, y, g)


def narrow_priors_with_groups(rng):
    """A Cauchy prior that is far narrower than the standard error, beside a group term."""
    n_groups, size = rng.integers(6, 20), rng.integers(4, 9)
    g, X = np.repeat(np.arange(n_groups), size), rng.normal(size=(n_groups * size, 1))
    y = rng.uniform(1, 6) / np.sqrt(len(g)) * X[:, 0] + rng.normal(size=len(g))
    scale = _between(rng, 1e-4, 0.3) / np.sqrt(len(g))
    return _group_problem(X, y + rng.normal(size=n_groups)[g], g, priors.Cauchy(0, scale))


def _group_problem(X, y, g, cauchy=None):
    """Groups of one size. Under a `cauchy` prior, a point holds ``asinh(slope / cauchy.scale)``."""
    table, names, X = _table(X, y, g=g)
    n_groups, size = g.max() + 1, np.count_nonzero(g == 0)
    both = np.column_stack([X, y]).reshape(n_groups, size, 3)
    means = both.mean(axis=1)
    between = size * means.T @ means
    within = np.einsum("gij,gik->jk", both, both) - between

    def shortened(slopes):
        return np.arcsinh(slopes / cauchy.scale) if cauchy else slopes

    def log_density(points, prior):
        intercept, slope, log_sigma, log_sd = points.T
        value = -np.log(np.cosh(slope)) if cauchy else _normal(points[:, 1:2], prior, names[1:])
        slope = cauchy.scale * np.sinh(slope) if cauchy else slope
        v = np.column_stack([intercept, slope, -np.ones(len(points))])
        low = np.exp(2 * log_sigma)
        high = low + size * np.exp(2 * log_sd)
        misfit = (v @ within * v).sum(axis=1) / low + (v @ between * v).sum(axis=1) / high
        value -= 0.5 * (misfit + n_groups * ((size - 1) * np.log(low) + np.log(high)))
        value += _exponential(log_sigma, prior, "sigma") + _normal(points[:, :1], prior, names[:1])
        return value + _exponential(log_sd, prior, "sd(Intercept|g)")

    def start(rng):
        slope = shortened(rng.uniform(-1, 3) * (rng.random() < 0.8))
        return np.array([y.mean(), slope, *rng.uniform([-2, -4], [1, 2])])

    model = HierarchicalRegression("y ~ x0 + (1 | g)", prior_coef=cauchy)
    compared = _slopes(names, **{"sigma": 0, "sd(Intercept|g)": 1}) | {"x0": (1, shortened)}
    return Problem(model, table, log_density, start, compared)


def poisson_group_slopes(rng):
    """The same for counts. Each effect is integrated out by adaptive Gauss-Hermite quadrature."""
    n_groups, size = rng.integers(8, 30), 4
    g, level, X = _between_and_within(rng, n_groups, size, rng.uniform(0.2, 0.45))
    y = rng.poisson(np.exp(3.2 + 0.8 * level))
    table, names, X = _table(X, y, g=g)
    totals = np.bincount(g, y)
    nodes, weights = np.polynomial.hermite_e.hermegauss(7)

    def log_density(points, prior):
        theta, variance = points[:, :2], np.exp(2 * points[:, 2:])
        rates = np.exp(theta @ X.T).reshape(len(theta), n_groups, size).sum(axis=2)
        peak = np.log((totals + 0.5) / rates) * (totals + 0.5) / (totals + 0.5 + 1 / variance)
        for _ in range(4):
            curvature = rates * np.exp(peak) + 1 / variance
            peak += (totals - rates * np.exp(peak) - peak / variance) / curvature
        b = peak + nodes[:, None, None] / np.sqrt(curvature)
        terms = totals * b - rates * np.exp(b) - b**2 / variance / 2
        terms += (nodes**2 / 2 + np.log(weights))[:, None, None]
        value = (special.logsumexp(terms, axis=0) - np.log(curvature * variance) / 2).sum(axis=1)
        value += theta @ (X.T @ y) + _normal(theta, prior, names)
        return value + _exponential(points[:, 2], prior, "sd(Intercept|g)")

    def start(rng):
        return np.array([np.log(y.mean()), *rng.uniform([-0.3, -4], [1.2, 1])])

    model = HierarchicalRegression("y ~ x0 + (1 | g)", family="poisson")
    return Problem(model, table, log_density, start, _slopes(names, **{"sd(Intercept|g)": 0}))


def student_groups(rng):
    """Mistyped predictors with groups. Each effect is integrated out on a grid."""
    n_groups, size = 8, 5
    g, X = np.repeat(np.arange(n_groups), size), rng.normal(size=(n_groups * size, 1))
    y = rng.uniform(0.7, 2) * X[:, 0] + 0.5 * rng.normal(size=n_groups)[g] + rng.normal(size=len(g))
    X[rng.permutation(len(g))[: rng.integers(1, 4)]] = _between(rng, 8, 100)
    table, names, X = _table(X, y, g=g)
    grid = np.linspace(-4.2, 4.2, 29)

    def log_density(points, prior):
        theta, (log_sigma, log_sd, log_excess) = points[:, :2], points[:, 2:].T
        residuals = (y - theta @ X.T).reshape(-1, n_groups, size, 1)
        effects = np.exp(log_sd)[:, None, None, None] * grid
        terms = _student(residuals - effects, log_sigma, log_excess).sum(axis=2) - grid**2 / 2
        value = special.logsumexp(terms, axis=2).sum(axis=1) + _nu_prior(log_excess)
        value += _exponential(log_sigma, prior, "sigma") + _normal(theta, prior, names)
        return value + _exponential(log_sd, prior, "sd(Intercept|g)")

    def start(rng):
        return np.hstack([*_subset_fit(rng, X, y), rng.uniform([-2, -1], [0, 3])])

    model = HierarchicalRegression("y ~ x0 + (1 | g)", family="student_t")
    compared = _slopes(names, **{"sigma": 0, "sd(Intercept|g)": 1})
    return Problem(model, table, log_density, start, compared)


def _gaussian_problem(X, y, given, log_prior):
    """A point holds each slope as ``asinh(slope / given.scale)``, which shortens a long tail."""
    table, names, X = _table(X, y)

    def shortened(slopes):
        return np.arcsinh(slopes / given.scale)

    def log_density(points, prior):
        slopes, log_sigma = given.scale * np.sinh(points[:, 1:-1]), points[:, -1]
        residuals = y - points[:, :1] - slopes @ X[:, 1:].T
        value = -0.5 * (residuals**2).sum(axis=1) * np.exp(-2 * log_sigma) - len(y) * log_sigma
        value += _exponential(log_sigma, prior, "sigma") + _normal(points[:, :1], prior, names[:1])
        return value + (log_prior(slopes) + np.log(np.cosh(points[:, 1:-1]))).sum(axis=1)

    def start(rng):
        theta = np.linalg.lstsq(X, y)[0] * np.append(1, rng.integers(2, size=X.shape[1] - 1))
        return np.hstack([theta[0], shortened(theta[1:]), np.log((y - X @ theta).std())])

    compared = _slopes(names, sigma=0) | {x: (j, shortened) for j, x in enumerate(names) if j}
    model = BayesianLinearRegression("y ~ .", prior_coef=given)
    return Problem(model, table, log_density, start, compared)


def narrow_heavy_tailed_priors(rng):
    """Cauchy or Student-t priors that are far narrower than the standard errors."""
    n, width, df = int(_between(rng, 20, 200)), rng.integers(1, 4), rng.choice([1, 1, 3])
    X, scale = rng.normal(size=(n, width)), _between(rng, 1e-4, 0.3) / np.sqrt(n)
    y = X @ (rng.uniform(1, 5 + df, width) / np.sqrt(n)) + rng.normal(size=n)
    given = priors.Cauchy(0, scale) if df == 1 else priors.StudentT(df, 0, scale)
    return _gaussian_problem(X, y, given, lambda b: -(df + 1) / 2 * np.log1p((b / scale) ** 2 / df))


def conflicting_normal_prior(rng):
    """A normal prior so far from a precise slope that sigma may take up the difference."""
    n, noise = int(_between(rng, 8, 300)), _between(rng, 1e-3, 0.1)
    X, scale = rng.normal(size=(n, 1)), (rng.uniform(1.6, 2.6) * n * -np.log(noise)) ** -0.5
    y = X[:, 0] + noise * rng.normal(size=n)
    return _gaussian_problem(X, y, priors.Normal(0, scale), lambda b: -0.5 * (b / scale) ** 2)


def conflicting_gamma_prior(rng):
    """The same with a gamma outcome, whose shape may take it up."""
    n, noise = int(_between(rng, 8, 100)), _between(rng, 0.005, 0.1)
    X, scale = rng.normal(size=(n, 1)), (rng.uniform(1.6, 2.6) * n * -np.log(noise)) ** -0.5
    y = np.exp(X[:, 0]) * rng.gamma(noise**-2, noise**2, n)
    table, names, X = _table(X, y)

    def log_density(points, prior):
        theta, shape = points[:, :2], np.exp(points[:, 2])
        logs = np.log(y) - theta @ X.T
        value = shape * (logs - np.exp(logs)).sum(axis=1) + _normal(theta, prior, names)
        value += n * (shape * np.log(shape) - special.gammaln(shape))
        return value - shape**-0.5 - np.log(shape) / 2

    def start(rng):
        theta = np.linalg.lstsq(X, np.log(y))[0] * [1, rng.integers(2)]
        return np.append(theta, -np.log((np.log(y) - X @ theta).var()))

    model = BayesianGLM("y ~ x0", family="gamma", prior_coef=priors.Normal(0, scale))
    return Problem(model, table, log_density, start, _slopes(names, shape=0))


def disagreeing_instruments(rng):
    """Two instruments, each with a sigma of its own, that disagree about one mean."""
    sizes = rng.integers(5, 30) + rng.integers(3, size=2)
    a = np.repeat([0.0, 1.0], sizes)
    y = _between(rng, 3, 30) * a + rng.normal(size=len(a))
    centred = a - a.mean()

    def log_density(points, prior):
        log_sigma = points[:, 1:2] + points[:, 2:] * centred
        value = (-log_sigma - 0.5 * ((y - points[:, :1]) * np.exp(-log_sigma)) ** 2).sum(axis=1)
        return value + _normal(points, prior, ["Intercept", "log_sigma(Intercept)", "log_sigma(a)"])

    def start(rng):
        return np.array([rng.choice(y), np.log(y.std()), rng.uniform(-3, 3)])

    model = BayesianLinearRegression("y ~ 1", sigma_formula="a")
    compared = {"Intercept": (0, np.asarray), "log_sigma(a)": (2, np.asarray)}
    return Problem(model, pd.DataFrame({"a": a, "y": y}), log_density, start, compared)


def narrow_horseshoe(rng):
    """A horseshoe far below a precise slope. The slope is integrated out, and sigma compared."""
    n, noise, scale = rng.integers(8, 60), _between(rng, 0.1, 1), _between(rng, 1e-4, 1e-2)
    X = rng.normal(size=(n, 1))
    y = X[:, 0] + noise * rng.normal(size=n)
    table, _, X = _table(X, y)
    squares = X[:, 1] @ X[:, 1]
    along = (X[:, 1] @ y) ** 2 / squares

    def log_density(points, prior):
        log_sigma, log_tau, log_local, log_slab = points.T
        variance = np.exp(2 * log_sigma)
        slope = variance + squares / (np.exp(-2 * (log_tau + log_local)) + np.exp(-2 * log_slab))
        level = variance + n * prior["scale"]["Intercept"] ** 2
        value = -0.5 * ((n * y.var() - along) / variance + along / slope + np.log(slope * level))
        value += _exponential(log_sigma, prior, "sigma") - (n - 2) * log_sigma
        value -= np.logaddexp(log_local, -log_local)
        value -= np.logaddexp(log_tau - np.log(scale), np.log(scale) - log_tau)
        return value - 4 * log_slab - 2 * (2 * scale) ** 2 * np.exp(-2 * log_slab)

    def start(rng):
        size = rng.choice([np.log(scale), 0.0])
        return np.array([np.log(y.std()), size, 0, size]) + rng.normal(size=4)

    given = priors.Horseshoe(global_scale=scale, slab_scale=2 * scale, autoscale=False)
    model = BayesianLinearRegression("y ~ x0", prior_coef=given)
    return Problem(model, table, log_density, start, {"sigma": (0, np.log)})


KINDS = {
    mistyped_predictors: 45,
    two_populations: 20,
    student_groups: 15,
    group_slopes: 35,
    poisson_group_slopes: 15,
    narrow_heavy_tailed_priors: 40,
    narrow_priors_with_groups: 20,
    narrow_horseshoe: 15,
    conflicting_normal_prior: 20,
    conflicting_gamma_prior: 15,
    disagreeing_instruments: 20,
}
"""Each generator, and how many problems it makes."""
