"""Data for the tests, and comparisons in Monte Carlo standard errors."""

import numpy as np
import pandas as pd
import pytest
from arviz_stats.base import array_stats
from scipy import special

from benchmarks import common
from skbayes import (
    BayesianGLM,
    BayesianLinearRegression,
    BayesianLogisticRegression,
    HierarchicalRegression,
)
from skbayes.design.table import read_table
from skbayes.estimators.problem import describe_problem
from skbayes.samplers import dispatch
from skbayes.samplers.hamiltonian.sampler import NoUTurn

Z = 4.5  # With some thousands of comparisons in all, a chance failure has odds of about 1 in 50.
FAMILIES = ["gaussian", "student_t", "poisson", "negative_binomial", "binomial", "gamma"]
KINDS = [*FAMILIES, "binary", "multiclass"]


def read(name):
    if not common.DATA.is_dir():
        pytest.skip("the public tables, which may not be redistributed, are not in SKBAYES_DATA")
    return common.read(name)


def simulate(kind="gaussian", n=120, n_groups=8, group_sd=0.5, seed=0):
    """Return X, with columns x, z, a, g, n and exposure, and a y of the given kind."""
    rng = np.random.default_rng(seed)
    groups = np.arange(n) % n_groups
    X = pd.DataFrame(
        {
            "x": rng.normal(size=n),
            "z": rng.uniform(1, 3, n),
            "a": rng.permutation(np.resize(["low", "mid", "top"], n)),
            "g": [f"g{k}" for k in groups],
            "n": rng.integers(1, 15, n),
            "exposure": rng.uniform(0.5, 2, n),
        }
    )
    eta = (0.4 + 0.6 * X["x"] + 0.4 * (X["a"] == "top")).to_numpy() + rng.normal(
        0, group_sd, n_groups
    )[groups]
    outcomes = {
        "gaussian": eta + rng.normal(size=n),
        "student_t": eta + rng.standard_t(4, n),
        "poisson": rng.poisson(np.exp(eta)),
        "negative_binomial": rng.poisson(np.exp(eta) * rng.gamma(2, 0.5, n)),
        "binomial": rng.binomial(X["n"], special.expit(eta)),
        "gamma": np.exp(eta) * rng.gamma(4, 0.25, n),
        "binary": np.where(eta > rng.logistic(size=n), "yes", "no"),
        "multiclass": np.array(["ant", "bee", "cat"])[
            (np.outer(eta, [-1, 0, 1]) + rng.gumbel(size=(n, 3))).argmax(1)
        ],
    }
    return X, outcomes[kind]


def estimator(kind, formula, **options):
    """The front that suits a kind of outcome and a formula."""
    options = {"random_state": 0, **options}
    if kind in ("binary", "multiclass"):
        return BayesianLogisticRegression(formula, **options)
    front = BayesianLinearRegression if kind in FAMILIES[:2] else BayesianGLM
    front = HierarchicalRegression if "|" in formula else front
    return front(formula, family=kind, **options, **({"trials": "n"} if kind == "binomial" else {}))


def model_of(model, X, y, weights=None):
    """The specification and the training rows that a fit would start from."""
    problem = describe_problem(model, read_table(X), y, weights)
    return problem.specification(model), problem.training


def use_the_general_sampler(monkeypatch):
    monkeypatch.setattr(dispatch, "_samplers", lambda *_: [NoUTurn])


def mcse(draws, statistic="mean", n_chains=4):
    """ArviZ's Monte Carlo standard error of a mean, an sd or a quantile."""
    chains = np.asarray(draws).reshape(n_chains, -1)
    if isinstance(statistic, str):
        return float(array_stats.mcse(chains, method=statistic))
    return float(array_stats.mcse(chains, method="quantile", prob=statistic))


def compute(draws, statistic):
    return (
        {"mean": np.mean, "sd": np.std}[statistic](draws)
        if isinstance(statistic, str)
        else np.quantile(draws, statistic)
    )


def assert_same_distribution(first, second, statistics=("mean", "sd", 0.05, 0.95)):
    """Compare two tables of draws, column by column."""
    assert list(first.columns) == list(second.columns)
    for name in first:
        for statistic in statistics:
            a, b = (np.asarray(table[name]) for table in (first, second))
            error = np.hypot(mcse(a, statistic), mcse(b, statistic))
            assert abs(compute(a, statistic) - compute(b, statistic)) <= Z * error, (
                name,
                statistic,
            )


def assert_same_means(first, X, second, X_second=None, scale=1.0, shift=0.0):
    """Check that two fits' expected values agree on a few rows, the second mapped by scale and shift."""
    pairs = ((first, X), (second, X if X_second is None else X_second))
    a, b = (model.sample_posterior_mean(rows[:4]) for model, rows in pairs)
    a, b = a.reshape(len(a), -1), (b.reshape(len(b), -1) - shift) / scale
    assert_same_distribution(pd.DataFrame(a), pd.DataFrame(b), ("mean", 0.25, 0.75))


def log_tail_of(distribution, y, side):
    """SciPy's log density where `side` is 0, and its log tail above (1) or below (-1) elsewhere."""
    with np.errstate(all="ignore"):
        tails = np.where(side > 0, distribution.logsf(y), distribution.logcdf(y))
        return np.where(side == 0, distribution.logpdf(y), tails)
