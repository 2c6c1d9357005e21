"""A small, seeded run of the simulation-based calibration in `benchmarks.calibration`."""

import pytest

from benchmarks.calibration import ALPHA, CASES, run

LIMIT = ALPHA / len(CASES)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_ranks_and_predictions_are_uniform(case):
    slow = case.n_rows > 500 or "horseshoe" in case.name
    assert run(case, 12 if slow else 20)["p"] > LIMIT


@pytest.mark.parametrize("fault", [None, "no Jacobian", "half the prior scale"])
def test_only_a_planted_fault_fails(fault):
    assert (run(CASES[0], 300, fault)["p"] < LIMIT) == bool(fault)
