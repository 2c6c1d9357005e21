"""Maximum-likelihood fits for `benchmarks.real_tables`, which use no code of skbayes."""

import re
from typing import Any

import numpy as np
import pandas as pd
import statsmodels.api as sm
from formulaic import model_matrix
from scipy import linalg, optimize, stats
from statsmodels.tools.numdiff import approx_hess3

_OFFSET = re.compile(r" \+ offset\((.*)\)")
_GLM = {
    "poisson": sm.families.Poisson(),
    "binomial": sm.families.Binomial(),
    "binary": sm.families.Binomial(),
    "gamma": sm.families.Gamma(sm.families.links.Log()),
}


def maximum_likelihood(
    formula: str, family: str, sigma: str | None, table: pd.DataFrame
) -> pd.DataFrame:
    """Return each coefficient's `estimate` and `se`, under skbayes's name for it."""
    response, terms = _OFFSET.sub("", formula).split(" ~ ")
    y = table[response].to_numpy()
    offset = table.eval(found[1]).to_numpy() if (found := _OFFSET.search(formula)) else 0.0
    names, X, back = _orthogonal(terms, table)
    if family == "multiclass":
        classes, codes = np.unique(y, return_inverse=True)
        fit = sm.MNLogit(codes, X).fit(disp=False, maxiter=100)
        theta, covariance = fit.params.ravel("F"), fit.cov_params()
        back = np.kron((np.eye(len(classes)) - 1 / len(classes))[:, 1:], back)  # Sums to zero.
        names = [f"{name}[{label}]" for label in classes for name in names]
    elif family == "negative_binomial":
        theta, covariance = _negative_binomial(y, X, offset)
    elif family == "student_t" or sigma:
        sigma_names, Z, sigma_back = _orthogonal(sigma or "1", table)
        theta, covariance = _location_and_scale(y - offset, X, Z, family == "student_t")
        names += [f"log_sigma({name})" for name in sigma_names] if sigma else []
        back = linalg.block_diag(back, sigma_back)[: len(names)]
    else:
        fit = _ordinary(family, y, X, offset, table)
        theta, covariance = fit.params, fit.cov_params()
    se = np.sqrt(np.diag(back @ covariance @ back.T))
    return pd.DataFrame({"estimate": back @ theta, "se": se}, index=names)


def _orthogonal(terms: str, table: pd.DataFrame) -> tuple[list[str], np.ndarray, np.ndarray]:
    """The names, orthogonal columns of unit size, and the map back from their coefficients."""
    matrix = model_matrix(terms, table, na_action="raise")
    Q, R = np.linalg.qr(matrix.to_numpy(float))
    size = np.sqrt(len(Q))
    names = [name.replace(".0]", "]") for name in matrix.columns]  # skbayes calls level 1.0 "1".
    return names, size * Q, size * np.linalg.inv(R)


def _ordinary(family: str, y: Any, X: np.ndarray, offset: Any, table: pd.DataFrame) -> Any:
    if "se" in table:
        return sm.WLS(y - offset, X, table["se"].to_numpy() ** -2).fit(cov_type="fixed scale")
    if family == "gaussian":
        return sm.OLS(y - offset, X).fit()
    if family == "binary":
        y = np.unique(y, return_inverse=True)[1]
    if family == "binomial":
        y = np.column_stack([y, table["trials"] - y])
    return sm.GLM(y, X, _GLM[family], offset=offset + np.zeros(len(X))).fit(maxiter=1000)


def _negative_binomial(y: np.ndarray, X: np.ndarray, offset: Any) -> tuple[np.ndarray, np.ndarray]:
    def loss(theta: np.ndarray, log_dispersion: float) -> float:
        mean, dispersion = np.exp(X @ theta + offset), np.exp(log_dispersion)
        return -stats.nbinom.logpmf(y, dispersion, dispersion / (dispersion + mean)).sum()

    start = sm.OLS(np.log(y + 0.5) - offset, X).fit().params
    return _minimise(loss, [start], (-7, 12))


def _location_and_scale(
    y: np.ndarray, X: np.ndarray, Z: np.ndarray, heavy: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Normal or Student-t errors whose log scale is linear in Z. As in skbayes, nu is at least 2."""
    n, p = X.shape
    centre = X.T @ y / n
    unit = np.median(np.abs(y - X @ centre))
    y = (y - X @ centre) / unit

    def loss(theta: np.ndarray, log_nu: float) -> float:
        errors = (stats.t, np.exp(log_nu)) if heavy else (stats.norm,)
        return -errors[0].logpdf(y, *errors[1:], X @ theta[:p], np.exp(Z @ theta[p:])).sum()

    def spread(theta: np.ndarray) -> float:
        return float(np.median(np.abs(y - X @ theta)))

    # The likelihood can have several modes, so start also from the best fits to a few rows.
    rng = np.random.default_rng(0)
    subsets = (rng.choice(n, p + 1, replace=False) for _ in range(300))
    robust = sorted((np.linalg.lstsq(X[rows], y[rows])[0] for rows in subsets), key=spread)[:3]
    starts = [np.append(t, Z.mean(axis=0) * np.log(spread(t))) for t in (np.zeros(p), *robust)]
    theta, covariance = _minimise(loss, starts, (np.log(2), np.log(1000)))
    units = np.append(np.full(p, unit), np.ones(Z.shape[1]))
    origin = np.append(centre, Z.mean(axis=0) * np.log(unit))
    return origin + units * theta, covariance * np.outer(units, units)


def _minimise(
    loss: Any, starts: list[np.ndarray], bounds: tuple[float, float]
) -> tuple[np.ndarray, np.ndarray]:
    """The best optimum, and its covariance with the loss's bounded second argument held there."""
    fits = (
        optimize.minimize(
            lambda point: loss(point[:-1], point[-1]),
            np.append(start, 1.0),
            method="L-BFGS-B",
            bounds=[(None, None)] * len(start) + [bounds],
            options={"ftol": 1e-13},
        )
        for start in starts
    )
    *theta, held = min(fits, key=lambda fit: np.nan_to_num(fit.fun, nan=np.inf)).x
    return np.array(theta), np.linalg.inv(approx_hess3(np.array(theta), loss, args=(held,)))
