"""Gaussian models with groups: sample the variances alone, and the rest exactly given them.

Given sigma and the group covariances, all coefficients and effects are jointly normal and
integrate out. What is left has a handful of dimensions and no funnel, so independence Metropolis
suits it. Nothing is compiled.
"""

import numpy as np

from skbayes.model.description import Model
from skbayes.model.draws import Draws, thinning_index
from skbayes.model.hyperparameters import Hyperparameters
from skbayes.samplers.convergence import judge
from skbayes.samplers.level_statistics import LevelStatistics
from skbayes.samplers.marginal import Marginal
from skbayes.samplers.metropolis import Target, run_chains
from skbayes.samplers.optimize import find_mode
from skbayes.samplers.pilot import starting_point
from skbayes.samplers.request import Request, Result
from skbayes.support.types import Array

_MAX_HYPERPARAMETERS, _MAX_THIN = 12, 128
_MODE = 1.5


def sample(model: Model, request: Request) -> Result | None:
    """Return converged draws, or None where another sampler suits the model better."""
    prior = model.prior
    if not (prior.is_conjugate and prior.groups):
        return None
    hyper = Hyperparameters(prior)
    levels = LevelStatistics(model)
    max_thin = _affordable_thinning(model, levels)
    if hyper.size > _MAX_HYPERPARAMETERS or max_thin < 2:
        return None
    wanted, request, start = request, request.long_enough(), starting_point(model).t
    levels.reduce()
    marginal = Marginal(model, levels, start, request.n_jobs)
    centre, factor = find_mode(lambda t: marginal.log_likelihood(t) + hyper.log_prior(t), start, 40)
    # A log sd has a long left tail wherever the data allow an sd of zero. So the chain moves x, with
    # sd = knee * sinh(x), which is the log above the knee and ends at zero below it.
    sds = slice(1, len(hyper.constants))
    log_knee = centre[sds, None] - np.log(np.sinh(_MODE))
    centre[sds], factor[sds] = _MODE, factor[sds] * np.tanh(_MODE)

    def to_logs(x: Array) -> Array:
        return np.vstack([x[:1], log_knee + np.log(np.sinh(x[sds])), x[sds.stop :]])

    target = Target(
        lambda x: marginal.log_likelihood(to_logs(x)),
        lambda x: hyper.log_prior(to_logs(x)) - np.log(np.tanh(x[sds])).sum(axis=0),
    )
    runs = run_chains(target, centre, factor, request, max_thin, cheap=max_thin > 12)
    for n_repairs, (x, stats) in enumerate(runs):
        t = to_logs(x)
        dense = marginal.draw_dense(t, request.rng(1, n_repairs))
        theta = levels.origin[:, None] + dense[: len(levels.origin)]
        # Given these the main effects are independent, so they need no check, and can wait for it.
        result = judge(
            prior,
            Draws.from_basis(prior, request.chains, theta, **hyper.unpack(t)),
            "collapsed",
            n_repairs,
        )
        if result.diagnostics["converged"]:
            kept = thinning_index(request.chains, request.draws, wanted.draws)
            t, stats = t[:, kept], {name: values[kept] for name, values in stats.items()}
            effects = marginal.draw_effects(t, dense[:, kept], request)
            result.draws = Draws.from_basis(
                prior,
                request.chains,
                theta[:, kept],
                effects=effects,
                stats=stats,
                **hyper.unpack(t),
            )
            return result
    return None


def _affordable_thinning(model: Model, levels: LevelStatistics) -> int:
    """How many proposals cost as much as one Hamiltonian draw, by rough counts of nanoseconds."""
    (n_patterns, rank, size), width = levels.roots.shape, levels.width + 1
    proposal = n_patterns * (10 + 6 * rank**2 * size + (rank * width) ** 2 / 16)
    proposal += 8 * width**2 + width**3 / 20
    n_effects = sum(len(group.sd) for group in model.prior.groups)
    per_row = 2 + 3 * n_effects + len(model.prior.coefficient_names) / 3
    hamiltonian = 6 * (per_row * len(model.data.y) + 30 * len(levels.pattern_of) * size**2)
    return min(_MAX_THIN, int(max(hamiltonian, 200_000) / proposal))
