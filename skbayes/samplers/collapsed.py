"""Gaussian models with groups: sample the variances alone, and the rest exactly given them.

Given sigma and the group covariances, all coefficients and effects are jointly normal and
integrate out. What is left has a handful of dimensions and no funnel, so independence Metropolis
suits it. Nothing is compiled.
"""

import numpy as np

from skbayes.model.draws import Draws, thinning_index
from skbayes.samplers.convergence import judge
from skbayes.samplers.metropolis import Target, run_chains
from skbayes.samplers.proposal import Component, Proposal
from skbayes.samplers.request import Request, Result
from skbayes.samplers.survey import Survey
from skbayes.support.types import Array

_MODE = 1.5


def sample(survey: Survey, request: Request) -> Result | None:
    """Return converged draws, or None where another sampler suits the model better."""
    if (marginal := survey.marginal) is None:
        return None
    prior, hyper, levels, max_thin = (
        marginal.prior,
        marginal.hyper,
        marginal.levels,
        marginal.max_thin,
    )
    wanted, request, modes = request, request.long_enough(), survey.modes
    # A log sd has a long left tail wherever the data allow an sd of zero. So the chain moves x, with
    # sd = knee * sinh(x), which is the log above the knee and ends at zero below it.
    sds = slice(1, len(hyper.constants))
    centres = np.array([mode.point.t for mode in modes])
    factors = np.array([mode.t_factor for mode in modes])
    log_knee = centres[:, sds].min(axis=0)[:, None] - np.log(np.sinh(_MODE))
    centres[:, sds] = np.arcsinh(np.exp(centres[:, sds] - log_knee.T))
    factors[:, sds] *= np.tanh(centres[:, sds, None])
    proposal = Proposal.of(
        list(map(Component.at, centres, factors)), [mode.log_mass for mode in modes]
    )

    def to_logs(x: Array) -> Array:
        return np.vstack([x[:1], log_knee + np.log(np.sinh(x[sds])), x[sds.stop :]])

    target = Target(
        lambda x: marginal.log_likelihood(to_logs(x)),
        lambda x: hyper.log_prior(to_logs(x)) - np.log(np.tanh(x[sds])).sum(axis=0),
    )
    runs = run_chains(target, proposal, request, max_thin, cheap=max_thin > 12)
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
