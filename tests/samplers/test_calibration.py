"""A small, seeded run of the simulation-based calibration in `benchmarks.calibration`.

A case alone has too few replications here to show more than a gross fault, so similar cases are
also pooled. A slight fault in a single case needs the full run.
"""

import re

import pandas as pd
import pytest

from benchmarks.calibration import ALPHA, CASES, joint_p_value, replicate, run

SHRUNK = "horseshoe|ridge|smooth"
SCALED = [case for case in CASES if case.groups or re.search(SHRUNK, case.name)]
POOLS = {
    "fixed prior scales": [case for case in CASES if case not in SCALED],
    "learnt prior scales, Gaussian": [case for case in SCALED if case.family == "gaussian"],
    "learnt prior scales, other families": [case for case in SCALED if case.family != "gaussian"],
}
LIMIT = ALPHA / (len(CASES) + len(POOLS))


def failures(pool, fault=None):
    """The p-values below the limit: those of cases by name, and the whole pool's as "pooled"."""
    tables = {}
    for case in POOLS[pool]:
        seeds = range(10 if case.n_rows > 500 or re.search(SHRUNK, case.name) else 20)
        tables[case.name] = pd.DataFrame([replicate(case, seed, fault) for seed in seeds])
    tables["pooled"] = pd.concat(tables.values())
    return {name: p for name, table in tables.items() if (p := joint_p_value(table)) < LIMIT}


@pytest.mark.parametrize("pool", POOLS)
def test_ranks_and_predictions_are_uniform(pool):
    assert not failures(pool)


def test_a_halved_prior_scale_fails_the_pool():
    assert "pooled" in failures("fixed prior scales", "half the prior scale")


def test_a_missing_jacobian_fails():
    assert run(CASES[0], 300, "no Jacobian")["p"] < LIMIT
