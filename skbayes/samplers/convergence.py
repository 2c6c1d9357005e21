"""Diagnose a run of MCMC."""

from itertools import chain, compress
from typing import Any

import numpy as np

from skbayes.model.draws import Draws
from skbayes.model.specification import Specification
from skbayes.samplers.diagnostics import chain_statistics
from skbayes.samplers.request import Result
from skbayes.support.messages import listing
from skbayes.support.slices import blocks
from skbayes.support.types import Array

MAX_R_HAT = 1.01
MIN_ESS_SHARE = 0.1
_N_WORST, _MANY = 3, 300


def independent(spec: Specification, draws: Draws, sampler: str) -> Result:
    """Wrap draws that are independent by construction, and so need no check."""
    size = float(len(draws))
    return Result(spec, draws, sampler, _record(1.0, size, size, 0, 0, []))


def diagnose(spec: Specification, draws: Draws, n_repairs: int) -> dict[str, Any]:
    """Check the population-level parameters, and the worst-placed of those that come in crowds."""
    names, values = draws.table(spec)
    if len(names) > _MANY:
        kept = np.isin(names, spec.coefficient_names, invert=True)
        kept[_worst_placed(values, draws.n_chains, _MANY // 10)] = True
        names, values = list(compress(names, kept)), values[kept]
    for group in (group for group in spec.groups if group.key in draws.arrays):
        flat = draws[group.key].reshape(-1, len(draws))
        worst = _worst_placed(flat, draws.n_chains)
        names += [f"{group.effects[k % len(group.effects)]}|{group.name}" for k in worst]
        values = np.vstack([values, flat[worst]])
    for term in (term for term in spec.predictors if term.hidden):
        worst = np.take(term.hidden, _worst_placed(draws[term.key][term.hidden], draws.n_chains))
        names += [term.names[j] for j in worst]
        values = np.vstack([values, draws[term.key][worst]])
    found = chain_statistics(values.reshape(len(values), draws.n_chains, -1))
    r_hat, bulk, tail = found["r_hat"], found["ess_bulk"], found["ess_tail"]
    fine = (r_hat <= MAX_R_HAT) & (np.minimum(bulk, tail) >= MIN_ESS_SHARE * len(draws))
    fine &= np.isfinite(values).all(axis=1)
    poor = list(dict.fromkeys(names[k] for k in np.argsort(bulk) if not fine[k]))
    divergences = int(np.sum(draws.stats.get("diverging", 0)))
    return _record(r_hat.max(), bulk.min(), tail.min(), divergences, n_repairs, poor)


def combine(parts: list[dict[str, Any]]) -> dict[str, Any]:
    """The diagnostics of a posterior whose independent parts were sampled in turn."""
    rules: dict[str, Any] = {
        "converged": all,
        "max_r_hat": max,
        "n_divergences": sum,
        "n_repairs": sum,
    }
    rules |= {"min_ess_bulk": min, "min_ess_tail": min, "poorly_sampled": lambda x: [*chain(*x)]}
    return {key: rules[key]([own[key] for own in parts]) for key in parts[0]}


def complaint(diagnostics: dict[str, Any]) -> str:
    """The text of the warning for a fit that did not converge."""
    problems = []
    if diagnostics["poorly_sampled"]:
        ess = min(diagnostics["min_ess_bulk"], diagnostics["min_ess_tail"])
        problems.append(
            f"{listing(diagnostics['poorly_sampled'])} mixed poorly (largest R-hat "
            f"{diagnostics['max_r_hat']:.3f}, smallest effective sample size {ess:.0f})"
        )
    if diagnostics["n_divergences"]:
        problems.append(f"{diagnostics['n_divergences']} transitions diverged")
    if not problems:
        return (
            "The posterior has more modes than could be found and weighed, so the results may be "
            "off. Heavy-tailed priors that are far narrower than the effects cause this: widen them, "
            "or set autoscale=True."
        )
    return (
        f"The sampler did not converge after {diagnostics['n_repairs']} repairs: "
        f"{' and '.join(problems)}. The results may be off. The data probably cannot tell some "
        "parameters apart: try more informative priors, fewer terms, or a larger tune and "
        "target_accept. See diagnostics_ and summary()."
    )


def _record(
    r_hat: float, bulk: float, tail: float, divergences: int, n_repairs: int, poor: list[str]
) -> dict[str, Any]:
    return {
        "converged": not poor and not divergences,
        "max_r_hat": float(r_hat),
        "min_ess_bulk": float(bulk),
        "min_ess_tail": float(tail),
        "n_divergences": divergences,
        "n_repairs": n_repairs,
        "poorly_sampled": poor,
    }


def _worst_placed(effects: Array, n_chains: int, count: int = _N_WORST) -> Array:
    """Screen all effects cheaply: the most autocorrelated, and those whose chains differ most."""
    scores = []
    for rows in blocks(len(effects), 2**17 / effects.shape[1]):
        centred = effects[rows] - effects[rows].mean(axis=1, keepdims=True)
        squares = np.vecdot(centred, centred) + 1e-300
        sums = centred.reshape(len(centred), n_chains, -1).sum(axis=2)
        scores.append([np.vecdot(centred[:, 1:], centred[:, :-1]), np.vecdot(sums, sums)] / squares)
    return np.unique(np.argsort(np.hstack(scores), axis=1)[:, -count:])
