"""Outcomes with zeros, shares, lifetimes, ranks and censoring: our sampler against PyMC's."""

import argparse
import sys
import time
import warnings
from importlib.metadata import version
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from arviz_stats.base import array_stats
from pymc.exceptions import SamplingError
from scipy import special
from sklearn.exceptions import ConvergenceWarning

from benchmarks.common import publish, rounded
from skbayes import BayesianOrdinalRegression, HierarchicalRegression

LIMIT = 4.5  # In Monte Carlo standard errors.
_STATISTICS = ("mean", "sd", 0.05, 0.95)
_FORMULA, _N_ROWS, _N_GROUPS = "x + (1 | g)", 72, 12


class Case(NamedTuple):
    """A family, and how it is fitted."""

    family: str
    link: str | None = None
    censored: bool = False
    zero_formula: str | None = None

    def __str__(self) -> str:
        zeros = self.zero_formula and f"zeros ~ {self.zero_formula}"
        return ", ".join(filter(None, [self.family, self.link, self.censored * "censored", zeros]))


CASES = [
    Case("zero_inflated_poisson"),
    Case("zero_inflated_negative_binomial", zero_formula="x"),
    Case("hurdle_poisson", zero_formula="(1 | g)"),
    *map(Case, ["hurdle_negative_binomial", "hurdle_gamma", "hurdle_lognormal"]),
    *map(Case, ["lognormal", "weibull", "beta", "beta_binomial"]),
    *(Case("ordinal", link) for link in ("logit", "probit", "cloglog")),
    *(
        Case(name, censored=True)
        for name in ("gaussian", "student_t", "gamma", "lognormal", "weibull", "beta")
    ),
]


def simulate(case: Case, n: int = _N_ROWS, n_groups: int = _N_GROUPS) -> tuple[pd.DataFrame, Any]:
    """Return X, with columns x, g, n and side, and y. Censoring takes a sixth from each end."""
    rng, codes = np.random.default_rng(0), np.arange(n) % n_groups
    x, trials = rng.normal(size=n), rng.integers(1, 25, n)
    eta = 0.6 + 0.5 * x + rng.normal(0, 0.6, n_groups)[codes]
    mu, share = np.exp(eta), rng.beta(8 * special.expit(eta), 8 * special.expit(-eta))
    y = {
        "gaussian": eta + 0.7 * rng.normal(size=n),
        "student_t": eta + 0.7 * rng.standard_t(4, n),
        "poisson": rng.poisson(2 * mu),
        "negative_binomial": rng.poisson(mu * rng.gamma(2, 1, n)),
        "gamma": mu * rng.gamma(3, 1 / 3, n),
        "lognormal": mu * rng.lognormal(0, 0.6, n),
        "weibull": mu * rng.weibull(1.7, n),
        "beta": share,
        "beta_binomial": rng.binomial(trials, share),
        "ordinal": np.digitize(2 * eta + rng.logistic(size=n), [-0.5, 1.0, 2.5]),
    }[plain := case.family.removeprefix("zero_inflated_").removeprefix("hurdle_")]
    if plain != case.family:
        y = y * (rng.logistic(size=n) > -1 - 0.5 * x)
    side = np.full(n, "none")
    if case.censored:
        low, high = np.quantile(y, [1 / 6, 5 / 6])
        side, y = np.select([y < low, y > high], ["left", "right"], "none"), y.clip(low, high)
    return pd.DataFrame({"x": x, "g": [f"g{k}" for k in codes], "n": trials, "side": side}), y


def estimator(case: Case, formula: str = _FORMULA, **options: Any) -> Any:
    """The estimator for a case, on the columns of `simulate`."""
    options = {"link": case.link, "random_state": 0, **options}
    if case.family == "ordinal":
        return BayesianOrdinalRegression(formula, **options)
    return HierarchicalRegression(
        formula,
        family=case.family,
        trials="n" if case.family == "beta_binomial" else None,
        censored="side" if case.censored else None,
        zero_formula=case.zero_formula,
        **options,
    )


def _estimates(model: Any) -> pd.DataFrame:
    """Each statistic and its error, for the population's parameters and two groups' effects."""
    effects = model.group_draws("g").T.groupby(level=0).head(2).T
    found = {}
    for name, draws in [*model.posterior_draws().items(), *effects.items()]:
        chains = draws.to_numpy().reshape(model.chains, -1)
        for statistic in _STATISTICS:
            if isinstance(statistic, str):
                value = chains.mean() if statistic == "mean" else chains.std()
                error = array_stats.mcse(chains, method=statistic)
            else:
                value = np.quantile(chains, statistic)
                error = array_stats.mcse(chains, method="quantile", prob=statistic)
            found[f"{statistic} of {name}"] = {"value": value, "error": float(error)}
    return pd.DataFrame(found).T


def compare(case: Case) -> dict[str, Any]:
    """Fit with both engines, and return a row of the table."""
    X, y = simulate(case)
    ours, theirs = estimator(case), estimator(case, engine="pymc", chains=2, tune=400)
    row: dict[str, Any] = {"Model": str(case)}
    with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
        ours.fit(X, y)  # This may compile.
        for column, model in (("Our seconds", ours), ("PyMC's seconds", theirs)):
            start = time.process_time()
            try:
                model.fit(X, y)
            except SamplingError:
                return row | {"Result": "PyMC fails to start"}
            row[column] = time.process_time() - start
    first, second = _estimates(ours), _estimates(theirs)
    gaps = (first["value"] - second["value"]).abs() / np.hypot(first["error"], second["error"])
    warned = any(issubclass(each.category, ConvergenceWarning) for each in caught)
    return row | {
        "PyMC's least ESS": theirs.diagnostics_["min_ess_bulk"],
        "Comparisons": len(gaps),
        "RMS gap": np.sqrt(np.mean(gaps**2)),
        "Largest gap": gaps.max(),
        "Result": "misses"
        if not (gaps < LIMIT).all()
        else "agrees, with a warning"
        if warned
        else "agrees",
    }


def main() -> None:
    """Compare the models, and fail if any misses."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "names", nargs="*", help="run only the models whose names contain one of these"
    )
    names, rows = parser.parse_args().names, []
    for case in CASES:
        if not names or any(name in str(case) for name in names):
            rows.append(compare(case))
            print(*map(rounded, rows[-1].values()), sep="; ", file=sys.stderr)
    note = (
        f"Each model is `{_FORMULA}` on {_N_ROWS} simulated rows in {_N_GROUPS} groups, censored on "
        "both sides where it says so. A gap is between the two engines' mean, sd, 5% or 95% "
        "quantile of a parameter or group effect, in Monte Carlo standard errors, so chance alone "
        f"gives an RMS of about 1. A gap of {LIMIT:g} is a miss. Times are CPU seconds: ours for 4 "
        f"chains once compiled, and those of PyMC {version('pymc')} for 2 chains with its compilation."
    )
    publish("against_pymc", rows, note, write=not names)
    if missed := [row["Model"] for row in rows if not row["Result"].startswith("agrees")]:
        raise SystemExit(f"Missed: {missed}")


if __name__ == "__main__":
    main()
