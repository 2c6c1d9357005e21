"""Posteriors with several modes, against densities that are written and integrated independently."""

import itertools
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import ConvergenceWarning

from benchmarks import mode_problems as problems
from benchmarks.modes import Z, check
from skbayes import BayesianLinearRegression, HierarchicalRegression, priors
from skbayes.samplers import dispatch
from skbayes.samplers.laplace import approximation
from skbayes.samplers.modes import search
from tests.helpers import estimator, model_of, simulate, use_the_general_sampler


def check_until_tied(generate):
    """Check problems that the benchmark does not have, up to one in which two modes both matter."""
    for seed in itertools.count(1000):
        outcome = check(generate(np.random.default_rng(seed)), seed)
        assert outcome.gap < Z and not outcome.warned, seed
        if outcome.second_share > 0.05:
            return outcome


@pytest.mark.parametrize(
    "generate",
    [
        problems.mistyped_predictors,
        problems.two_populations,
        problems.group_slopes,
        problems.narrow_heavy_tailed_priors,
        problems.narrow_horseshoe,
        problems.conflicting_normal_prior,
        problems.conflicting_gamma_prior,
        problems.disagreeing_instruments,
    ],
)
def test_modes_get_their_shares(generate):
    assert check_until_tied(generate).sampler != "nuts"


@pytest.mark.parametrize("generate", [problems.group_slopes, problems.disagreeing_instruments])
def test_the_no_u_turn_sampler_jumps_between_modes(generate, monkeypatch):
    use_the_general_sampler(monkeypatch)
    assert check_until_tied(generate).sampler == "nuts"


def test_the_check_fails_without_the_search(monkeypatch):
    monkeypatch.setattr(search._Search, "climb", lambda *_: None)
    with pytest.raises(AssertionError):
        check_until_tied(problems.disagreeing_instruments)


def with_typos(width, typo, n=300):
    rng = np.random.default_rng(width)
    X = rng.normal(size=(n, width))
    y = X @ np.full(width, 2.0) + rng.normal(size=n)
    X[:3, -1] = typo
    return X, y, np.linalg.lstsq(np.c_[np.ones(n), X][3:], y[3:])[0][1:]


@pytest.mark.parametrize(("width", "typo"), [(1, 1e6), (8, 999), (25, -99)])
def test_student_t_ignores_missing_value_codes_among_the_predictors(width, typo):
    X, y, clean = with_typos(width, typo)
    model = BayesianLinearRegression(family="student_t", random_state=0).fit(X, y)
    assert (np.abs(model.coef_ - clean) < 2 * model.summary()["sd"][1 : 1 + width]).all()


def test_pymc_starts_in_the_heaviest_mode():
    X, y, clean = with_typos(1, 200)
    table = pd.DataFrame({"x": X[:, 0], "g": np.arange(len(y)) % 6})
    model = HierarchicalRegression("x + (1 | g)", family="student_t", random_state=0)
    options = {"engine": "pymc", "chains": 2, "draws": 600, "tune": 300}
    assert abs(model.set_params(**options).fit(table, y).coef_[0] - clean[0]) < 0.1


@pytest.mark.parametrize(
    ("family", "formula", "sampler"),
    [("gaussian", "x + (1 | g) + (1 | h)", "crossed"), ("gamma", "x + (1 | g)", "nuts")],
)
def test_a_slope_is_found_within_groups_where_that_has_the_mass(family, formula, sampler):
    """Between the groups the slope is 1, and within them 0; the rows within outweigh the groups."""
    rng = np.random.default_rng(0)
    g, level = np.repeat(np.arange(400), 8), rng.normal(size=400)
    X = pd.DataFrame({"x": level[g] + 0.2 * rng.normal(size=3200), "g": g})
    X["h"] = rng.integers(400, size=3200)
    y = level[g] + 0.1 * rng.normal(size=3200)
    model = estimator(family, formula).fit(X, np.exp(y) if family == "gamma" else y)
    assert model.sampler_ == sampler and abs(model.coef_[0]) < 0.08


def test_a_log_concave_model_is_climbed_once(monkeypatch):
    runs, run = [], approximation._Fitter.run
    monkeypatch.setattr(approximation._Fitter, "run", lambda *args: runs.append(1) or run(*args))
    estimator("binary", "x + a").fit(*simulate("binary", 2000))
    assert len(runs) == 1


def test_modes_that_cannot_all_be_weighed_give_a_warning(monkeypatch):
    monkeypatch.setattr(search, "_MAX_STARTS", 4)
    rng = np.random.default_rng(0)
    X = np.linalg.qr(rng.normal(size=(400, 3)))[0]
    noise = rng.normal(size=400)
    y = X @ np.full(3, 4.0) + noise - X @ (X.T @ noise)
    model = BayesianLinearRegression(prior_coef=priors.Cauchy(0, 0.01), random_state=0)
    with pytest.warns(ConvergenceWarning, match="more modes than could be found"):
        assert not model.fit(X, y).diagnostics_["converged"]


def test_student_t_with_a_horseshoe_ignores_mistyped_predictors():
    X, y, clean = with_typos(2, 60)
    model = BayesianLinearRegression(
        family="student_t", prior_coef=priors.Horseshoe(), random_state=0
    )
    assert np.abs(model.fit(X, y).coef_ - clean).max() < 0.1


@pytest.mark.parametrize("prior", [priors.Horseshoe(), priors.Cauchy(0, 0.01)])
@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_a_shrunk_slope_and_the_group_sd_leave_zero_together(family, prior):
    """The groups look alike until the slope within them is allowed for."""
    rng = np.random.default_rng(0)
    g, within = np.repeat(np.arange(20), 25), rng.normal(size=500)
    X = pd.DataFrame({"x": 12 * rng.normal(size=20)[g] + within, "g": g})
    y = rng.poisson(np.exp(2 + 0.4 * within))
    model = estimator(family, "x + (1 | g)", prior_coef=prior)
    assert abs(model.fit(X, y if family == "poisson" else np.log(y + 0.5)).coef_[0] - 0.4) < 0.06


def test_the_scan_survives_variances_that_defeat_the_algebra():
    rng = np.random.default_rng(0)
    g = np.repeat(np.arange(60), 10)
    X = pd.DataFrame({"x": np.exp(3 * rng.normal(size=60)[g] + 0.1 * rng.normal(size=600)), "g": g})
    y = rng.normal(size=60)[g] + 0.1 * rng.normal(size=600)
    marginal = dispatch._survey(
        *model_of(estimator("gaussian", "x + (x | g)"), X, y), None
    ).marginal
    points = marginal.start[:, None] + rng.uniform(-30, 30, (4, 200))
    with np.errstate(all="ignore"):
        with pytest.raises(np.linalg.LinAlgError):
            marginal._eliminate(points)
        assert 0 < np.isfinite(marginal.log_likelihood(points)).mean() < 1


def test_a_breakdown_of_the_algebra_is_explained(monkeypatch):
    monkeypatch.setattr(approximation, "Quadratic", mock.Mock(side_effect=np.linalg.LinAlgError))
    with pytest.raises(ValueError, match="fit y exactly"):
        estimator("student_t", "x + (x | g)").fit(*simulate("student_t", 3, n_groups=2))
