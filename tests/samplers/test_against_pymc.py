"""Each sampler, family and prior against PyMC's NUTS: means, sds and tail quantiles."""

import warnings
from unittest import mock

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import stats
from sklearn.base import clone

from skbayes import BayesianLinearRegression, BayesianLogisticRegression, HierarchicalRegression
from skbayes.priors import (
    LKJ,
    Cauchy,
    Exponential,
    Flat,
    Gamma,
    HalfCauchy,
    HalfNormal,
    HalfStudentT,
    Horseshoe,
    InverseGamma,
    Laplace,
    Normal,
    OnVariance,
    Ridge,
    StudentT,
)
from skbayes.samplers.pymc.sampler import PyMC
from tests.helpers import assert_same_distribution, estimator, read, simulate


def sample_nuts():
    """2,000 draws of the PyMC model in context."""
    return pm.sample(
        1000,
        tune=400,
        chains=2,
        cores=1,
        target_accept=0.9,
        random_seed=0,
        nuts_sampler="pymc",
        quiet=True,
    )


def all_draws(model):
    """The population's parameters, and every effect of each grouping's first two levels."""
    groups = dict.fromkeys(group.name for group in model.posterior_.spec.groups)
    effects = (model.group_draws(g).T.groupby(level=0).head(2).T for g in groups)
    return pd.concat([model.posterior_draws(), *effects], axis=1)


def check(model, sampler, *data, **weights):
    model.fit(*data, **weights)
    # PyMC's run is kept short and is not repaired: its standard errors allow for how well it mixed.
    with mock.patch.object(PyMC, "max_repairs", 0), warnings.catch_warnings(action="ignore"):
        oracle = (
            clone(model)
            .set_params(engine="pymc", chains=2, tune=400, target_accept=0.9)
            .fit(*data, **weights)
        )
        if oracle.diagnostics_["min_ess_bulk"] < 150:  # Too few for a sharp comparison.
            oracle.set_params(draws=3000).fit(*data, **weights)
        if oracle.diagnostics_["min_ess_bulk"] <= 100:  # A chain has stuck in a funnel.
            oracle.set_params(target_accept=0.98, tune=1000).fit(*data, **weights)
    assert oracle.diagnostics_["min_ess_bulk"] > 100
    assert (model.sampler_, oracle.sampler_) == (sampler, "pymc")
    assert_same_distribution(all_draws(model), all_draws(oracle))


@pytest.mark.parametrize(
    ("table", "front", "formula", "sampler"),
    [
        (
            "climbers_sub",
            BayesianLogisticRegression,
            "success ~ age + oxygen_used + (1 | expedition_id)",
            "nuts",
        ),
        ("wells", BayesianLogisticRegression, "switched ~ .", "independence"),
        (
            "radon_mn",
            HierarchicalRegression,
            "log_radon ~ floor + log_uranium + (1 | county)",
            "collapsed",
        ),
        ("sleepstudy", HierarchicalRegression, "Reaction ~ Days + (Days | Subject)", "collapsed"),
        (
            "Penicillin",
            HierarchicalRegression,
            "diameter ~ (1 | plate) + (1 | sample)",
            "collapsed",
        ),
        ("Pastes", HierarchicalRegression, "strength ~ (1 | batch/cask)", "collapsed"),
    ],
)
def test_public_tables(table, front, formula, sampler):
    check(front(formula, random_state=0), sampler, read(table))


CASES = {
    "exact": (
        "gaussian",
        "x * a",
        {"prior_coef": {"x": Flat()}, "prior_sigma": OnVariance(InverseGamma(3, 2))},
    ),
    "independence": (
        "student_t",
        "x + z",
        {"sigma_formula": "x", "prior_coef": Laplace(0, 0.2), "prior_aux": Gamma(4, 1)},
    ),
    "independence 2": (
        "negative_binomial",
        "x + offset(log(exposure))",
        {"prior_coef": Cauchy(0, 0.1)},
    ),
    "independence 3": (
        "multiclass",
        "x",
        {"prior_intercept": Normal(0, 1), "prior_coef": Normal(0, 1)},
    ),
    "nuts": (
        "gamma",
        "x + (1 | g)",
        {"prior_aux": HalfNormal(5), "prior_group_sd": HalfCauchy(0.3)},
    ),
    "nuts 2": (
        "poisson",
        "x + (x | g)",
        {"prior_group_cor": LKJ(3), "prior_coef": StudentT(4, 0, 0.3)},
    ),
    "nuts 3": (
        "binomial",
        "x + z + (1 | g)",
        {"prior_coef": Horseshoe(df=4), "prior_group_sd": HalfStudentT(4, 1)},
    ),
    "horseshoe": (
        "binary",
        "x + z + a",
        {"prior_coef": Horseshoe(par_ratio=2, df=4), "center_predictors": True},
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_families_and_priors_with_weights(case):
    kind, formula, options = CASES[case]
    X, y = simulate(kind, n=60, n_groups=15)
    check(
        estimator(kind, formula, **options),
        case.split()[0],
        X,
        y,
        sample_weight=1 + np.arange(60) % 2,
    )


LINKS_AND_SPREADS = {
    "probit": ("binary", "x", "independence", {"link": "probit"}),
    "cloglog": ("binomial", "x + (1 | g)", "nuts", {"link": "cloglog"}),
    "log link, groups in sigma": (
        "gaussian",
        "x",
        "nuts",
        {"link": "log", "sigma_formula": "(1 | g)"},
    ),
    "dispersion": (
        "negative_binomial",
        "x",
        "independence",
        {"aux_formula": "z", "prior_aux": Normal(0, 0.7)},
    ),
    "groups in shape": ("gamma", "x", "nuts", {"aux_formula": "x + (1 | g)"}),
}


LEARNT = {
    "ridge": ("negative_binomial", "x + z + a", "independence", {"prior_coef": Ridge()}),
    "ridge, groups": ("gaussian", "x + z + a + (1 | g)", "collapsed", {"prior_coef": Ridge()}),
    "smooth": ("gaussian", "s(x, k=6) + z", "exact", {}),
    "surface, groups": ("binomial", "s(x, z, k=9) + (1 | g)", "nuts", {}),
    "smooth noise": (
        "gaussian",
        "s(z, by=a, k=4)",
        "nuts",
        {"sigma_formula": "s(x, period=3, k=4)"},
    ),
}


@pytest.mark.parametrize("case", LEARNT)
def test_learnt_scales_with_weights(case):
    kind, formula, sampler, options = LEARNT[case]
    X, y = simulate(kind, n=60, n_groups=10)
    check(estimator(kind, formula, **options), sampler, X, y, sample_weight=1 + np.arange(60) % 2)


@pytest.mark.parametrize("case", LINKS_AND_SPREADS)
def test_links_and_formulas_for_the_spread_with_weights(case):
    kind, formula, sampler, options = LINKS_AND_SPREADS[case]
    X, y = simulate(kind, n=60, n_groups=10)
    if "|" in str(options):
        model = HierarchicalRegression(formula, family=kind, random_state=0, **options)
    else:
        model = estimator(kind, formula, **options)
    check(model, sampler, X, y, sample_weight=1 + np.arange(60) % 2)


def test_groups_in_the_mean_and_in_sigma_written_by_hand():
    rng = np.random.default_rng(0)
    codes, x = np.arange(96) % 8, rng.normal(1, 1, 96)
    shifts, log_sigmas = rng.normal(0, 0.6, (2, 8))[:, codes]
    y = rng.normal(1 + 0.5 * x + shifts, np.exp(0.3 * x + log_sigmas))
    with pm.Model():
        level, slope = pm.Normal("level", 1, 2), pm.Normal("slope", 0, 0.5)
        log_level, log_slope = pm.Normal("log_sigma", 0, 0.4, shape=2)
        sds = pm.HalfNormal("sds", 0.7, shape=2)
        effects = sds[:, None] * pm.Normal("units", shape=(2, 8))
        pm.Normal(
            "y",
            level + slope * (x - x.mean()) + effects[0, codes],
            pm.math.exp(log_level + log_slope * (x - x.mean()) + effects[1, codes]),
            observed=y,
        )
        quantities = {
            "Intercept": level - slope * x.mean(),
            "x": slope,
            "log_sigma(Intercept)": log_level - log_slope * x.mean(),
            "log_sigma(x)": log_slope,
            "sd(Intercept|g)": sds[0],
            "sd(log_sigma(Intercept)|g)": sds[1],
            ("Intercept", 3): effects[0, 3],
            ("log_sigma(Intercept)", 3): effects[1, 3],
        }
        pm.Deterministic("all", pm.math.stack(list(quantities.values())))
        trace = sample_nuts()
    model = HierarchicalRegression(
        "x + (1 | g)",
        sigma_formula="x + (1 | g)",
        prior_intercept=Normal(1, 2),
        prior_coef=Normal(0, 0.5),
        prior_sigma=Normal(0, 0.4),
        prior_group_sd=HalfNormal(0.7),
        random_state=0,
    ).fit(pd.DataFrame({"x": x, "g": codes}), y)
    ours = pd.concat([model.posterior_draws(), model.group_draws("g")], axis=1)[list(quantities)]
    theirs = trace.posterior["all"].values.reshape(2000, -1)
    assert_same_distribution(ours, pd.DataFrame(theirs, columns=ours.columns))


def test_a_model_written_by_hand():
    """No code is shared here: not the design, the scaling, or the construction of the LKJ prior."""
    X, y = simulate(n=90, n_groups=15, group_sd=1)
    codes, x, z = pd.factorize(X["g"])[0], X["x"].to_numpy(), X["z"].to_numpy()
    with pm.Model():
        slope, sigma = (
            pm.Normal("x", 0, 2.5 * y.std(ddof=1) / x.std(ddof=1)),
            pm.Exponential("sigma", 1 / y.std(ddof=1)),
        )
        intercept = pm.Deterministic(
            "Intercept", pm.Normal("centred", y.mean(), 2.5 * y.std(ddof=1)) - slope * x.mean()
        )
        root, cor, sd = pm.LKJCholeskyCov(
            "root", eta=2, n=3, sd_dist=pm.Exponential.dist(2, size=3)
        )
        effects = (pm.Normal("units", shape=(15, 3)) @ root.T)[codes]
        pm.Normal(
            "y",
            intercept + slope * x + (effects * np.column_stack([x**0, x, z])).sum(axis=1),
            sigma,
            observed=y,
        )
        pm.Deterministic("scales", pm.math.concatenate([sd, cor[[1, 2, 2], [0, 0, 1]]]))
        trace = sample_nuts()
    ours = (
        HierarchicalRegression("x + (x + z | g)", prior_group_sd=Exponential(2), random_state=0)
        .fit(X, y)
        .posterior_draws()
    )
    theirs = np.hstack(
        [
            trace.posterior[name].values.reshape(2000, -1)
            for name in ("Intercept", "x", "sigma", "scales")
        ]
    )
    assert_same_distribution(ours, pd.DataFrame(theirs, columns=ours.columns))


def test_pymc_distributions_as_priors():
    X, y = simulate(n=15)
    ours = BayesianLinearRegression(
        "x + z", prior_coef=Normal(1, 0.3), prior_sigma=Gamma(9, 3), random_state=0
    ).fit(X, y)
    theirs = (
        clone(ours)
        .set_params(prior_coef=pm.Normal.dist(1, 0.3), prior_sigma=pm.Gamma.dist(9, 3))
        .fit(X, y)
    )
    assert theirs.sampler_ == "pymc"
    assert_same_distribution(ours.posterior_draws(), theirs.posterior_draws())
    slopes = theirs.set_params(prior_only=True).fit(X, y).posterior_draws()
    assert (
        stats.kstest(slopes["x"] - slopes["z"], stats.norm(0, 0.3 * np.sqrt(2)).cdf).pvalue > 1e-4
    )
    with pytest.raises(ValueError, match="allows negative values"):
        clone(ours).set_params(prior_sigma=pm.Normal.dist()).fit(X, y)


def test_to_pymc_has_the_users_names_and_the_same_likelihood():
    X, y = simulate("poisson")
    built = estimator("poisson", "I(x / 2) + (x | g)").to_pymc(X, y)
    names = ["Intercept", "I(x ÷ 2)", "Intercept|g", "x|g"]
    intercept, slope, levels, slopes, rate = pm.draw(
        [*map(built.__getitem__, names), built["y"].owner.inputs[-1]], random_seed=0
    )
    codes = pd.factorize(X["g"], sort=True)[0]
    np.testing.assert_allclose(
        np.log(rate), intercept + levels[codes] + (slope / 2 + slopes[codes]) * X["x"], atol=1e-9
    )
