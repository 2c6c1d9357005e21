"""Summed count CDFs against SciPy's distributions."""

import numpy as np
import pytest
from scipy import special, stats

from skbayes.model.families import FAMILIES, Parameters, get_family

REFERENCE = {
    "poisson": lambda p: stats.poisson(np.exp(p.eta)),
    "negative_binomial": lambda p: stats.nbinom(
        p.dispersion, special.expit(np.log(p.dispersion) - p.eta)
    ),
    "binomial": lambda p: stats.binom(p.trials, special.expit(p.eta)),
}


@pytest.mark.parametrize("name", REFERENCE)
@pytest.mark.parametrize("spread", [0.1, 2.0, 3.5, 12.0])
def test_sums_match_scipy_at_any_count(name, spread):
    rng = np.random.default_rng(0)
    y = rng.permutation(np.r_[-np.inf, -1, -0.5, 0.5, 7.9, np.arange(70), 0, 0, 3, 3, 500])
    p = Parameters(
        rng.uniform(-2, 5, (len(y), 1)) + spread * rng.standard_normal((len(y), 400)),
        dispersion=np.exp(rng.uniform(-4, 6, 400)),
        trials=rng.choice([0.0, 1.0, 3.0, 40.0, 64.0, 3000.0], (len(y), 1)),
    )
    with np.errstate(all="ignore"):
        found = get_family(name).cdf(y[:, None], p)
    np.testing.assert_allclose(found, REFERENCE[name](p).cdf(y[:, None]), rtol=1e-9, atol=1e-12)
    assert found.max() <= 1


@pytest.mark.parametrize("name", REFERENCE)
def test_small_counts_need_no_incomplete_function(name, monkeypatch):
    monkeypatch.setattr(FAMILIES[name], "_cdf", None)
    y, p = (
        np.array([-1.0, 0.0, 30.0]),
        Parameters(np.full((3, 400), 4.0), dispersion=50.0, trials=100.0),
    )
    expected = REFERENCE[name](p).cdf(y[:, None])
    np.testing.assert_allclose(get_family(name).cdf(y[:, None], p), expected, rtol=1e-10)
