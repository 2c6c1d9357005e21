"""Linear fits that outliers cannot hide from, as starts for models with heavy-tailed errors.

Each trial fits a subset of the rows, concentrates on the rows that it fits best (Rousseeuw and Van
Driessen 2006), and then climbs the likelihood of Student-t errors. All trials run as one batch.
"""

from collections.abc import Iterator

import numpy as np

from skbayes.model.basis import Basis
from skbayes.support.seeds import fixed_generator
from skbayes.support.types import Array, Numeric

_DF, _N_TRIMMED, _N_REWEIGHTED, _N_FITS = 2.0, 2, 6, 3
_MAX_TRIALS, _WORK = 40, 2e6


def robust_fits(
    basis: Basis, residuals: Array, unit: Numeric, weights: Array
) -> Iterator[tuple[Array, float]]:
    """Yield the best distinct fits to `residuals`, and the scale of what each leaves, in `unit`s."""
    width, rng = basis.width, fixed_generator()
    if not 0 < 2 * width < weights.sum():
        return
    rows, n_used = np.arange(len(residuals)), 200 + 10 * width
    if len(rows) > n_used:
        rows, counts = np.unique(
            rng.choice(rows, n_used, p=weights / weights.sum()), return_counts=True
        )
        weights = counts.astype(float)
    unit = np.broadcast_to(unit, residuals.shape)[rows]
    X, y = basis.dense(rows) / unit[:, None], residuals[rows] / unit
    centred = X - np.median(X, axis=0)
    typical = np.median(np.abs(centred), axis=0)
    sizes = np.where(typical > 0, typical, np.abs(X).max(axis=0) + 1e-300)
    X /= sizes

    def fit(shares: Array) -> tuple[Array, Array]:
        weighted = X.T * (shares * weights)[:, None]
        products = weighted @ X
        diagonal = np.einsum("sii->si", products)
        diagonal += 1e-9 + 1e-13 * diagonal  # What a subset does not determine stays where it is.
        coefficients = np.linalg.solve(products, (weighted @ y)[..., None])[..., 0]
        return coefficients, (y - coefficients @ X.T) ** 2

    shares = _first_subsets(X, centred / sizes, y, rng)
    for _ in range(_N_TRIMMED + 1):
        squares = fit(shares)[1]
        cut = np.sort(squares, axis=1)[:, [min((len(y) + width) // 2, len(y) - 1)]]
        shares = 1.0 * (squares <= cut)
    variance = cut + 1e-20
    for _ in range(_N_REWEIGHTED):
        shares = (_DF + 1) / (_DF + squares / variance)
        coefficients, squares = fit(shares)
        variance = ((shares * squares) @ weights / (shares @ weights))[:, None] + 1e-20
    misfit = (np.log(variance) + (_DF + 1) * np.log1p(squares / variance / _DF)) @ weights
    kept: list[int] = []
    for k in np.argsort(misfit):
        gaps = (X @ (coefficients[kept] - coefficients[k]).T) ** 2 / variance[k]
        if len(kept) < _N_FITS and (weights @ np.minimum(gaps, 4) > 0.1 * weights.sum()).all():
            kept.append(k)
            yield coefficients[k] / sizes, float(np.sqrt(variance[k, 0]))


def _first_subsets(X: Array, standardised: Array, y: Array, rng: np.random.Generator) -> Array:
    """The more central half of the rows, in two senses, either half by y, and small random sets."""
    n_rows, width = X.shape
    leverage = (np.linalg.qr(X)[0] ** 2).sum(axis=1)
    orders = np.array([leverage, np.abs(standardised).max(axis=1), y, -y])
    halves = orders <= np.median(orders, axis=1, keepdims=True)
    n_random = int(min(_MAX_TRIALS, _WORK / (n_rows * width**2)))
    ranks = rng.random((n_random, n_rows)).argsort(axis=1)
    return np.vstack([halves, ranks <= width]).astype(float)
