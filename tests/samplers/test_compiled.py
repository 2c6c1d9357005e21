"""The compiled density, against finite differences and NumPy, and its cache."""

import numba
import numpy as np
import pytest
from scipy import sparse

from skbayes import BayesianLogisticRegression
from skbayes.model import special
from skbayes.priors import Horseshoe, Laplace, Ridge
from skbayes.samplers.compiled.jit import compile_unit
from skbayes.samplers.compiled.workers import Workers
from skbayes.samplers.hamiltonian.assemble import Assembly
from skbayes.samplers.hamiltonian.chains import Chains
from skbayes.samplers.hamiltonian.nuts import Metric
from skbayes.samplers.horseshoe.polya_gamma import polya_gamma
from skbayes.samplers.laplace.approximation import approximate
from skbayes.samplers.request import Request
from tests.helpers import KINDS, Z, estimator, model_of, simulate


def assert_gradient_is_right(model, X, y, weights=None):
    spec, training = model_of(model, X, y, weights)
    description, request = training.model(spec), Request(chains=1)
    with Workers(request) as workers:
        chains = Chains(Assembly(description), approximate(description), request, workers)
    chains.program.coordinates.blocks["dilation"] = 0.3
    size, state = chains.assembly.size, chains.chains[0].states[0]
    chains.metric = Metric(np.ones(size), np.zeros((0, 0)))

    def evaluate(position):
        state[:size] = position
        chains.run_chain(*chains._calls(0, 1, 0.0, 1)[0])
        return state[-1], state[size : 2 * size].copy()

    start = state[:size].copy()
    numeric = [
        (evaluate(start + step)[0] - evaluate(start - step)[0]) / 2e-5
        for step in 1e-5 * np.eye(size)
    ]
    np.testing.assert_allclose(evaluate(start)[1], numeric, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("kind", KINDS)
def test_gradient_of_each_family_with_crossed_nested_and_correlated_terms(kind):
    X, y = simulate(kind, n=600)
    model = estimator(
        kind,
        "x + z + (x + z | g) + (1 | g:a) + (x || n)" + " + offset(z / 9)" * (kind != "multiclass"),
        prior_coef={"z": Laplace()},
    )
    assert_gradient_is_right(model, X, y, None if kind == "binary" else X["exposure"])


@pytest.mark.parametrize(
    "options", [{"sigma_formula": "x + a"}, {"prior_coef": {"a": Horseshoe(), "z": Horseshoe()}}]
)
def test_gradient_with_a_model_of_sigma_or_a_horseshoe(options):
    assert_gradient_is_right(estimator("student_t", "a + x + z + (x | g)", **options), *simulate())


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("binomial", {"link": "probit"}),
        ("binary", {"link": "cloglog"}),
        ("gaussian", {"link": "log"}),
        ("gaussian", {"link": "log", "sigma_formula": "z + (1 | g)"}),
        ("student_t", {"sigma_formula": "(x | g)"}),
        ("negative_binomial", {"aux_formula": "x + (1 | g)"}),
        ("gamma", {"aux_formula": "a + (1 | n)"}),
    ],
)
def test_gradient_with_other_links_and_formulas(kind, options):
    X, y = simulate(kind, n=600)
    assert_gradient_is_right(estimator(kind, "x + (x | g)", **options), X, y, X["exposure"])


@pytest.mark.parametrize(
    ("kind", "formula", "options"),
    [
        ("student_t", "s(x, k=5) + s(z, by=a, k=4) + (x | g)", {"prior_coef": Ridge()}),
        ("gaussian", "s(x, k=5) + z + n", {"prior_coef": {"z": Horseshoe(), "n": Ridge()}}),
        ("gaussian", "x + z", {"prior_coef": Horseshoe(), "sigma_formula": "s(z, k=5)"}),
        ("multiclass", "s(x, z, k=9) + a", {"prior_coef": Ridge()}),
    ],
)
def test_gradient_with_learnt_scales(kind, formula, options):
    assert_gradient_is_right(estimator(kind, formula, **options), *simulate(kind))


@pytest.mark.parametrize("formula", [".", "s(x0, k=5) + . - x0 + (1 | x1)"])
def test_gradient_with_a_wide_ridge(formula):
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(size=60), np.arange(60) % 4, rng.random((60, 220)) < 0.1])
    model = estimator("student_t", formula, prior_coef=Ridge())
    assert_gradient_is_right(model, X, X[:, 0] + X[:, 2:30].sum(axis=1) + rng.normal(size=60))


def test_gradient_with_sparse_columns():
    X = sparse.random_array((200, 6), density=0.2, rng=0)
    assert_gradient_is_right(BayesianLogisticRegression(), X, np.arange(200) % 3)


def load_or_compile(entry):
    """Use a unit as a new process would. Return whether it came from the cache."""

    def triple(x):
        return 3 * x

    unit = compile_unit(triple, numba.float64, 1.0, entry=entry)
    assert (unit if entry else unit.ctypes)(2.0) == 6.0
    return bool(triple.unit.stats.cache_hits if entry else unit.cache_hits)


DAMAGE = {
    "empty": lambda data: b"",
    "truncated": lambda data: data[: len(data) // 2],
    "zeroed": lambda data: data[:100] + bytes(200) + data[300:],
}


@pytest.mark.parametrize("entry", [True, False])
@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_cache_is_mended(damage, suffix, entry, tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    assert [load_or_compile(entry) for _ in range(2)] == [False, True]
    (path,) = tmp_path.rglob(f"*.{suffix}")
    path.write_bytes(DAMAGE[damage](path.read_bytes()))
    assert [load_or_compile(entry) for _ in range(2)] == [False, True]


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_a_cache_file_that_can_be_neither_read_nor_written(suffix, tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    load_or_compile(entry=True)
    (path,) = tmp_path.rglob(f"*.{suffix}")
    path.unlink()
    path.mkdir()  # Unlike permissions, this stops root too.
    assert not load_or_compile(entry=True)


def test_compiled_exp_and_log_match_numpy():
    @numba.njit
    def apply(x):
        return special.exp(x), special.log(abs(x)), special.log1p(abs(x))

    x = np.concatenate([np.linspace(-700, 700, 2000), np.geomspace(1e-300, 3, 2000)])
    expected = np.column_stack([np.exp(x), np.log(abs(x)), np.log1p(abs(x))])
    np.testing.assert_allclose([apply(value) for value in x], expected, rtol=2e-15)
    assert np.isnan(apply(np.nan)).all()


@pytest.mark.parametrize(("count", "eta"), [(1, 1e-9), (1, 1.0), (3, -3.5), (1, 20.0), (1, 90.0)])
def test_polya_gamma_has_the_right_laplace_transform(count, eta):
    draws = _draw_polya_gamma(count, eta)
    for t in (1.0, 8.0, 40.0):
        values = np.exp(-t * draws)
        expected = (np.cosh(eta / 2) / np.cosh(np.sqrt(eta**2 / 4 + t / 2))) ** count
        assert abs(values.mean() - expected) < Z * values.std() / np.sqrt(len(draws))


@numba.njit
def _draw_polya_gamma(count, eta):
    np.random.seed(0)  # noqa: NPY002
    return np.array([polya_gamma(count, eta) for _ in range(200_000)])
