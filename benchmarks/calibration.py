"""Simulation-based calibration of every sampler (Talts et al. 2018), and of the predictions.

If parameters come from the prior and data from them, then under a right posterior the rank of each
true value among the draws is uniform. So is the predictive CDF at a further outcome.
"""

import argparse
import warnings
from collections import Counter
from contextlib import nullcontext
from typing import Any
from unittest import mock

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy import stats
from sklearn.exceptions import ConvergenceWarning

import skbayes
from benchmarks.common import publish
from benchmarks.simulator import CLASSES, Case, Group, Smooth, World
from skbayes import priors as P
from skbayes.model.densities import PositivePrior

N_KEPT = 100
ALPHA = 0.01  # The chance that a right sampler fails anywhere in a whole run.
_SLOPE = ("Intercept", "x0")
_SHRUNK = P.Horseshoe(global_scale=0.3, autoscale=False)
_RIDGE, _NOISE = {"prior_coef": P.Ridge(0.1, autoscale=False)}, {"prior_sigma": P.Gamma(4, 4)}
_CURVE = Smooth("x0", 8, P.HalfNormal(2))

CASES = [
    Case("Gaussian, 4 rows", "gaussian", 4),
    Case(
        "Gaussian, 6 rows by 10, inverse gamma variance",
        "gaussian",
        6,
        {"prior_sigma": P.OnVariance(P.InverseGamma(3, 2)), "center_predictors": False},
        n_columns=10,
    ),
    Case(
        "Gaussian, Laplace, half-Cauchy",
        "gaussian",
        12,
        {"prior_coef": P.Laplace(0, 0.5), "prior_sigma": P.HalfCauchy(1)},
        n_columns=2,
    ),
    Case(
        "Gaussian, sigma_formula",
        "gaussian",
        20,
        {"sigma_formula": "x0", "prior_sigma": P.Normal(0, 0.5)},
    ),
    Case(
        "Student-t, Cauchy, gamma",
        "student_t",
        20,
        {"prior_coef": P.Cauchy(0, 0.5), "prior_sigma": P.Gamma(3, 3)},
    ),
    Case("Gaussian, narrow Cauchy", "gaussian", 20, {"prior_coef": P.Cauchy(0, 0.03)}, n_columns=3),
    Case("logistic, 10 rows", "binary", 10, {"prior_coef": P.StudentT(4, 0, 2)}),
    Case("logistic, rare events in 300 rows", "binary", 300, {"prior_intercept": P.Normal(-4, 1)}),
    Case("binomial, 400 rows", "binomial", 400, n_columns=2),
    Case("Poisson, 8 rows", "poisson", 8),
    Case("negative binomial", "negative_binomial", 20),
    Case("negative binomial, 150 rows", "negative_binomial", 150),
    Case("gamma, inverse gamma shape", "gamma", 10, {"prior_aux": P.InverseGamma(3, 8)}),
    Case("three classes", "multiclass", 25),
    Case(
        "Gaussian, 2 groups, half-Student-t",
        "gaussian",
        10,
        {"prior_group_sd": P.HalfStudentT(3, 1)},
        (Group("g", 2),),
    ),
    Case(
        "Gaussian, tiny group sd",
        "gaussian",
        24,
        {"prior_group_sd": P.Exponential(30)},
        (Group("g", 8),),
    ),
    Case(
        "Gaussian, correlated slopes",
        "gaussian",
        30,
        {"prior_sigma": P.Gamma(4, 4)},
        (Group("g", 5, _SLOPE),),
    ),
    Case(
        "Gaussian, correlated slopes, an effect per row",
        "gaussian",
        12,
        {"prior_sigma": P.Gamma(4, 4)},
        (Group("g", 12, _SLOPE),),
    ),
    Case(
        "Gaussian, nested",
        "gaussian",
        24,
        {"prior_sigma": P.Gamma(4, 4)},
        (Group("g", 3), Group("h", 12)),
    ),
    Case(
        "Gaussian, three crossed",
        "gaussian",
        700,
        {"prior_sigma": P.Gamma(4, 4), "chains": 16, "draws": 250},
        (Group("g", 130), Group("h", 130, crossed=True), Group("k", 4, crossed=True)),
    ),
    Case(
        "Gaussian, groups, narrow Cauchy",
        "gaussian",
        24,
        {"prior_coef": P.Cauchy(0, 0.05), "prior_sigma": P.Gamma(4, 4)},
        (Group("g", 6),),
    ),
    Case("logistic, 3 groups", "binary", 30, groups=(Group("g", 3),)),
    Case("binomial, an effect per row", "binomial", 10, groups=(Group("g", 10),)),
    Case(
        "Poisson, three correlated effects",
        "poisson",
        20,
        {"prior_group_sd": P.HalfNormal(0.4), "prior_group_cor": P.LKJ(1)},
        (Group("g", 4, (*_SLOPE, "x1")),),
        2,
    ),
    Case(
        "negative binomial, nested",
        "negative_binomial",
        18,
        {"prior_aux": P.Gamma(3, 1)},
        (Group("g", 2), Group("h", 6)),
    ),
    Case(
        "gamma, crossed, tiny group sd",
        "gamma",
        16,
        {"prior_aux": P.Gamma(4, 1), "prior_group_sd": P.Exponential(10)},
        (Group("g", 4), Group("h", 3, crossed=True)),
    ),
    Case(
        "Student-t, uncorrelated slopes, sigma_formula",
        "student_t",
        24,
        {"sigma_formula": "x0", "prior_sigma": P.Normal(0, 0.3)},
        (Group("g", 4, _SLOPE, correlated=False),),
    ),
    Case("three classes, groups", "multiclass", 24, groups=(Group("g", 3),)),
    Case(
        "Gaussian horseshoe, 8 rows by 10",
        "gaussian",
        8,
        {"prior_coef": _SHRUNK, "prior_sigma": P.Gamma(4, 4)},
        n_columns=10,
    ),
    Case("logistic horseshoe", "binary", 25, {"prior_coef": _SHRUNK}, n_columns=3),
    Case(
        "binomial horseshoe, groups", "binomial", 12, {"prior_coef": _SHRUNK}, (Group("g", 3),), 2
    ),
    Case("probit, 15 rows", "binary", 15, {"link": "probit"}, n_columns=2),
    Case(
        "cloglog binomial, groups",
        "binomial",
        16,
        {"link": "cloglog", "prior_intercept": P.Normal(-0.5, 1)},
        (Group("g", 4),),
    ),
    Case("Gaussian, log link", "gaussian", 15, {"link": "log", "prior_sigma": P.Gamma(4, 4)}),
    Case(
        "negative binomial, aux_formula",
        "negative_binomial",
        40,
        {"aux_formula": "x0", "prior_aux": P.Normal(0, 0.5), "prior_intercept": P.Normal(2, 0.5)},
    ),
    Case("gamma, aux_formula", "gamma", 20, {"aux_formula": "x0", "prior_aux": P.Normal(0.4, 0.4)}),
    Case(
        "Gaussian, groups in the mean and in sigma",
        "gaussian",
        15,
        {"sigma_formula": "1", "prior_sigma": P.Normal(0, 0.4), "prior_group_sd": P.Gamma(6, 20)},
        (Group("g", 3), Group("g", 3, of="sigma")),
    ),
    Case(
        "Student-t, groups in sigma alone",
        "student_t",
        24,
        {
            "sigma_formula": "1",
            "prior_sigma": P.Normal(0, 0.5),
            "prior_group_sd": P.HalfNormal(0.8),
        },
        (Group("g", 4, of="sigma"),),
    ),
    Case(
        "negative binomial, crossed groups in the mean and in dispersion",
        "negative_binomial",
        12,
        {
            "aux_formula": "1",
            "prior_aux": P.Normal(1, 0.5),
            "prior_intercept": P.Normal(1.5, 0.7),
            "prior_group_sd": P.Gamma(4, 8),
        },
        (Group("g", 3), Group("h", 2, crossed=True, of="dispersion")),
    ),
    Case(
        "gamma, groups in the mean, correlated slopes in shape",
        "gamma",
        12,
        {"aux_formula": "1", "prior_aux": P.Normal(1, 0.3), "prior_group_sd": P.Gamma(6, 24)},
        (Group("g", 3), Group("g", 3, _SLOPE, of="shape")),
    ),
    Case("Gaussian ridge, 8 rows by 12", "gaussian", 8, _RIDGE, n_columns=12),
    Case("logistic ridge", "binary", 30, _RIDGE, n_columns=4),
    Case("three classes, ridge", "multiclass", 30, _RIDGE, n_columns=2),
    Case(
        "logistic ridge, 20 rows by 210",
        "binary",
        20,
        {"prior_coef": P.Ridge(0.005, autoscale=False)},
        n_columns=210,
    ),
    Case("Gaussian ridge, groups", "gaussian", 24, _RIDGE | _NOISE, (Group("g", 4),), 5),
    Case("binomial ridge, groups", "binomial", 16, _RIDGE, (Group("g", 4),), 3),
    Case("Gaussian smooth", "gaussian", 25, smooths=(_CURVE,)),
    Case(
        "Poisson smooth and cyclic smooth",
        "poisson",
        30,
        n_columns=2,
        smooths=(Smooth("x0", 6, P.HalfNormal(0.5)), Smooth("x1", 6, P.HalfNormal(0.5), period=2)),
    ),
    Case(
        "Gaussian smooths of the mean and sigma, groups",
        "gaussian",
        40,
        {"sigma_formula": "x0", "prior_sigma": P.Normal(0, 0.3)},
        (Group("g", 4),),
        smooths=(_CURVE, Smooth("x0", 5, P.HalfNormal(0.4), of="sigma")),
    ),
]


def _estimator(case: Case, options: dict[str, Any]) -> Any:
    if case.family in ("binary", "multiclass"):
        return skbayes.BayesianLogisticRegression(case.formula, **options)
    trials = "n" if case.family == "binomial" else None
    return skbayes.HierarchicalRegression(
        case.formula, family=case.family, trials=trials, **options
    )


def _without_jacobian(
    prior: PositivePrior, original: Any = PositivePrior.constants
) -> tuple[float, ...]:
    power, log_scale, shape, *rest = original(prior)
    return power, log_scale, shape - 1 / power, *rest


def replicate(case: Case, seed: int, fault: str | None = None) -> dict[str, Any]:
    """Simulate and fit once. Return values that should each be uniform on (0, 1), and the sampler."""
    rng = np.random.default_rng([seed, *case.name.encode()])
    needed = {"binary": 2, "multiclass": CLASSES}.get(case.family, 1)
    while True:  # Setting data aside by looking only at the data leaves the ranks uniform.
        world = World(case, rng)
        y, log_likelihood = world.outcomes()
        refused = case.options.get("link") == "log" and y[:-2].mean() <= 0
        if len(np.unique(y[:-2])) >= needed and not refused:
            break
    options = case.arguments | {"random_state": seed, "n_jobs": 1}
    if fault == "half the prior scale":
        options["prior_scale"] = 0.5
    planted = mock.patch.object(PositivePrior, "constants", _without_jacobian)
    with (
        planted if fault == "no Jacobian" else nullcontext(),
        warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
    ):
        model = _estimator(case, options).fit(world.X, y[:-2])

    table, rows = model.posterior_draws(), slice(None, None, 4000 // N_KEPT)
    pairs = {name: (table[name].to_numpy(), value) for name, value in world.truth.items()}
    for (group, effect), value in world.first_effects.items():
        pairs[f"{effect}|{group}"] = model.group_draws(group)[effect, 0].to_numpy(), value
    pairs["log likelihood"] = model.log_likelihood(world.X, y[:-2]).sum(axis=1), log_likelihood
    found: dict[str, Any] = {
        name: ((draws[rows] < value).sum() + rng.random()) / (N_KEPT + 1)
        for name, (draws, value) in pairs.items()
    }
    if case.family != "multiclass":
        predictive = skbayes.predictive(model, world.everything[-2:])
        below, up_to = predictive.cdf_at(
            1.0 * np.column_stack([y[-2:] - predictive.discrete, y[-2:]])
        ).T
        seen, new = below + rng.random(2) * (up_to - below)
        found |= {"seen": seen} | ({"new": new} if case.groups else {})
    return found | {"sampler": model.sampler_, "converged": model.diagnostics_["converged"]}


def p_value(values: Any) -> float:
    """Neyman's smooth test of uniformity, which sees shifts, wrong spread, skew and wrong tails."""
    means = np.polynomial.legendre.legvander(2 * np.asarray(values) - 1, 4).mean(axis=0)
    return float(stats.chi2.sf(len(values) * (means**2 * (2 * np.arange(5) + 1))[1:].sum(), 4))


def joint_p_value(found: pd.DataFrame) -> float:
    """The smallest p-value of the quantities in a table of replications, times their number.

    The rows may come from several cases, as a column's values are still independent and uniform.
    """
    quantities = found.drop(columns=["sampler", "converged"])
    p_values = [p_value(values.dropna()) for _, values in quantities.items()]
    return min(1.0, min(p_values) * len(p_values))


def run(
    case: Case, n_replications: int, fault: str | None = None, n_jobs: int = 1
) -> dict[str, Any]:
    """Replicate a case, and return its row of the results."""
    found = pd.DataFrame(
        Parallel(n_jobs)(delayed(replicate)(case, seed, fault) for seed in range(n_replications))
    )
    p = joint_p_value(found)
    samplers, converged = Counter(found.pop("sampler")), found.pop("converged")
    row: dict[str, Any] = {
        "Case": case.name + (f", with {fault}" if fault else ""),
        "Samplers": ", ".join(f"{name} {count:,}" for name, count in samplers.most_common()),
        "Warnings": int((~converged).sum()),
        "Quantities": found.shape[1],
        "p": p,
    }
    for name, title in (("seen", "Coverage"), ("new", "Coverage, new group")):
        probs = (0.5, 0.95) if name in found else ()
        row[title] = ", ".join(
            f"{(abs(found[name] - 0.5) < prob / 2).mean():.1%}" for prob in probs
        )
    return row


def main() -> None:
    """Run the cases, and then two planted faults that must fail."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "names", nargs="*", help="run only the cases whose names contain one of these"
    )
    parser.add_argument("--replications", type=int, default=1000)
    arguments = parser.parse_args()
    runs = [
        (case, None)
        for case in CASES
        if not arguments.names or any(n in case.name for n in arguments.names)
    ]
    runs += [(CASES[0], "no Jacobian"), (CASES[0], "half the prior scale")]
    rows, wrong = [], []
    for case, fault in runs:
        row = run(case, arguments.replications, fault, n_jobs=-1)
        passed = bool(row["p"] > ALPHA / len(CASES))
        rows.append(row | {"Result": "passes" if passed else "fails"})
        wrong += [row["Case"]] * (passed == bool(fault))
        print(rows[-1], flush=True)
    publish(
        "calibration",
        rows,
        f"{arguments.replications:,} replications a case.",
        write=not arguments.names,
    )
    if wrong:
        raise SystemExit(f"Unexpected results: {wrong}")


if __name__ == "__main__":
    main()
