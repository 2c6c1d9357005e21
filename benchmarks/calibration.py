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
from benchmarks.calibration_cases import CASES
from benchmarks.common import publish
from benchmarks.simulator import CLASSES, Case, World
from skbayes.model.densities import PositivePrior

N_KEPT = 100
ALPHA = 0.01  # The chance that a right sampler fails anywhere in a whole run.
REPLICATIONS = 1000


def _estimator(case: Case, options: dict[str, Any]) -> Any:
    if case.family in ("binary", "multiclass"):
        return skbayes.BayesianLogisticRegression(case.formula, **options)
    if case.family == "ordinal":
        return skbayes.BayesianOrdinalRegression(case.formula, **options)
    trials = "n" if case.family in ("binomial", "beta_binomial") else None
    return skbayes.HierarchicalRegression(
        case.formula, family=case.family, trials=trials, **options
    )


def _without_jacobian(
    prior: PositivePrior, original: Any = PositivePrior.constants
) -> tuple[float, ...]:
    power, log_scale, shape, *rest = original(prior)
    return power, log_scale, shape - 1 / power, *rest


def _can_be_fitted(case: Case, X: pd.DataFrame, y: Any) -> bool:
    """Whether the estimators take these training rows. It must not look at the parameters."""
    needed = {"binary": 2, "ordinal": 2, "multiclass": CLASSES}.get(case.family, 1)
    return not (
        len(np.unique(y)) < needed
        or (case.options.get("link") == "log" and y.mean() <= 0)
        or (case.family.startswith("hurdle") and not y.any())
        or (case.family == "beta" and not ((y > 0) & (y < 1)).all())  # By rounding.
        or ("side" in X and not (X["side"] == "none").any())
    )


def replicate(case: Case, seed: int, fault: str | None = None) -> dict[str, Any]:
    """Simulate and fit once. Return values that should each be uniform on (0, 1), and the sampler."""
    rng = np.random.default_rng([seed, *case.name.encode()])
    while True:  # Setting data aside by looking only at the data leaves the ranks uniform.
        world = World(case, rng)
        y, log_likelihood = world.outcomes()
        if _can_be_fitted(case, world.X, y[:-2]):
            break
    labels = np.array(case.options["order"])[y[:-2]] if case.family == "ordinal" else y[:-2]
    options = case.arguments | {"random_state": seed, "n_jobs": 1}
    if fault == "half the prior scale":
        options["prior_scale"] = 0.5
    planted = mock.patch.object(PositivePrior, "constants", _without_jacobian)
    with (
        planted if fault == "no Jacobian" else nullcontext(),
        warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
    ):
        model = _estimator(case, options).fit(world.X, labels)

    table, rows = model.posterior_draws(), slice(None, None, 4000 // N_KEPT)
    pairs = {name: (table[name].to_numpy(), value) for name, value in world.truth.items()}
    for (group, effect), value in world.first_effects.items():
        pairs[f"{effect}|{group}"] = model.group_draws(group)[effect, 0].to_numpy(), value
    pairs["log likelihood"] = model.log_likelihood(world.X, labels).sum(axis=1), log_likelihood
    found: dict[str, Any] = {
        name: ((draws[rows] < value).sum() + rng.random()) / (N_KEPT + 1)
        for name, (draws, value) in pairs.items()
    }
    if case.family != "multiclass":
        predictive = skbayes.predictive(model, world.everything[-2:])
        further = 1.0 * y[-2:]
        points = np.column_stack([predictive.just_below(further), further])
        below, up_to = predictive.cdf_at(points).T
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
        "names",
        nargs="*",
        help="run only the cases whose names contain one of these, and replace their rows",
    )
    parser.add_argument(
        "--replications",
        type=int,
        default=REPLICATIONS,
        help="with any other number than the default, the results are printed but not saved",
    )
    arguments = parser.parse_args()
    runs = [
        (case, None)
        for case in CASES
        if not arguments.names or any(n in case.name for n in arguments.names)
    ]
    if not runs:
        parser.error(f"no case has a name that contains one of {arguments.names}")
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
        write=arguments.replications == REPLICATIONS,
        among=[*(case.name for case in CASES), *(row["Case"] for row in rows[-2:])],
    )
    if wrong:
        raise SystemExit(f"Unexpected results: {wrong}")


if __name__ == "__main__":
    main()
