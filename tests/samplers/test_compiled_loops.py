"""The compiled loops over rows, which have tails and ranks of their own, against NumPy."""

import numba
import numpy as np
import pytest

from skbayes.model.families import Parameters
from skbayes.model.families.censoring import censored
from skbayes.model.families.family import MAX_OTHERS
from skbayes.samplers.compiled.jit import compile_unit
from skbayes.samplers.hamiltonian.rows import family_loop
from tests.model import test_outcome_families, test_tails
from tests.model.test_outcome_families import moved, slope


def call(loop, y, known, weights, etas, constants, tally):
    return loop(y, known, weights, etas, constants, tally)


def run_loop(family, y, p, weights, modelled=()):
    """Return the log likelihood, and its gradient in eta and in the logs of the other parameters.

    The arguments have the sampler's types, so that fits and these tests share what is compiled.
    """
    fixed = [own for own in family.others if own not in modelled]
    etas, constants = np.zeros((3 + len(modelled), len(y))), np.zeros((4, len(fixed) + MAX_OTHERS))
    etas[0] = p.eta
    for k, own in enumerate(modelled, 1):
        etas[k] = np.log(getattr(p, own.name))
    constants[0, : len(fixed)] = [getattr(p, own.name) for own in fixed]
    if family.takes_ranks:
        constants[3, :-1] = family.anchor
    known = getattr(p, "censored", p.trials) + np.zeros(len(y))
    arguments = (y, known, weights, etas, constants, np.column_stack([y, weights]).ravel())
    loop = family.own_loop(known, weights) or family_loop(family, tuple(modelled))
    loop = compile_unit(loop, numba.float64, *arguments)
    value = compile_unit(call, numba.float64, loop, *arguments, entry=True)(loop, *arguments)
    value += weights @ (family.constant(y, p.trials) * (getattr(p, "censored", 0 * y) == 0))
    by_row = dict(zip(["eta", *(own.name for own in modelled)], etas))
    return value, by_row | dict(zip((own.name for own in fixed), constants[0] * constants[1]))


def check(family, y, p, modelled=(), rtol=1e-5):
    """Row by row, so that no far row hides a near one, and then all together."""
    weights, values = np.linspace(0.5, 2, len(y)), family.log_density(y, p)
    slopes = {
        name: slope(lambda step, name=name: family.log_density(y, moved(p, name, step)))
        for name in ["eta", *(own.name for own in family.others)]
    }
    for rows in [*np.arange(len(y))[:, None], np.arange(len(y))]:
        own = Parameters(**{k: v[rows] if np.ndim(v) else v for k, v in vars(p).items()})
        value, gradient = run_loop(family, y[rows], own, weights[rows], modelled)
        assert value == pytest.approx(weights[rows] @ values[rows], rel=1e-9, abs=1e-8), y[rows]
        for name, found in gradient.items():
            terms = weights[rows] * slopes[name][rows]
            expected, size = (terms, abs(terms)) if found.ndim else (terms.sum(), abs(terms).sum())
            assert np.all(abs(found - expected) <= rtol * size + 1e-4), (
                name,
                y[rows],
                found,
                expected,
            )


LOOPS = {
    ("zero_inflated_negative_binomial", "log"): ["zero_odds"],
    ("hurdle_negative_binomial", "log"): [],
    ("hurdle_gamma", "log"): ["zero_odds"],
    ("beta_binomial", "logit"): [],
    ("ordinal", "probit"): [],
}


@pytest.mark.parametrize(
    "case", [case for case in test_outcome_families.CASES if case[:2] in LOOPS], ids=str
)
def test_zeros_shares_and_ranks(case):
    family, p, _, y = test_outcome_families.build(*case)
    modelled = [own for own in family.others if own.name in LOOPS[case[:2]]]
    check(family, y, p.replace(eta=np.full(len(y), p.eta)), modelled)


@pytest.mark.parametrize(
    "case", [case for case in test_tails.CASES if case[0] in ("gamma", "student_t")], ids=str
)
def test_censored_rows_among_exact_ones(case):
    family, p, y, _ = test_tails.build(*case)
    p = p.replace(eta=np.tile(p.eta[0], len(y) + 5), censored=np.r_[p.censored, np.zeros(5)])
    check(censored(family), np.r_[y, y[:5]], p, rtol=1e-4)
