"""The reduction of rows to cross-products, against NumPy."""

import numpy as np
import pytest

from skbayes.model.moments import compute_moments


@pytest.mark.parametrize("weighted", [False, True])
def test_many_rows_give_numpys_moments_on_any_number_of_threads(weighted):
    rng = np.random.default_rng(0)
    table = rng.normal(1000, 1, (200_003, 7))
    weights = rng.integers(1, 4, len(table)) * 1.0 if weighted else None
    one, two = (compute_moments(table[:, :-1], table[:, -1], weights, n_jobs) for n_jobs in (1, 2))
    np.testing.assert_array_equal(one.root, two.root)
    np.testing.assert_allclose(one.mean, np.average(table, axis=0, weights=weights), rtol=1e-12)
    expected = np.cov(table.T, aweights=weights, ddof=0)
    np.testing.assert_allclose(one.root.T @ one.root / one.total, expected, atol=1e-12)
