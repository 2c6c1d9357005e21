"""Independence Metropolis for models with no groups. It needs no compiling."""

import numpy as np
from scipy import linalg

from skbayes.model.densities import location_log_density
from skbayes.model.description import Model
from skbayes.model.draws import Draws
from skbayes.model.hyperparameters import Hyperparameters
from skbayes.samplers.convergence import judge
from skbayes.samplers.likelihood import Likelihood
from skbayes.samplers.metropolis import Target, run_chains
from skbayes.samplers.pilot import run_pilot
from skbayes.samplers.request import Request, Result
from skbayes.samplers.taylor import TaylorBracket
from skbayes.support.types import Array

_MAX_WIDTH = 150


def sample(model: Model, request: Request) -> Result | None:
    """Return converged draws, or None where the posterior is too far from normal."""
    prior = model.prior
    width = len(prior.coefficient_names)
    if prior.groups or width > _MAX_WIDTH:
        return None
    request = request.long_enough()
    pilot, hyper, likelihood = run_pilot(model), Hyperparameters(prior), Likelihood(model)

    def log_prior(points: Array) -> Array:
        value = location_log_density(points[:width].T, prior.coefficient_constants)[0].sum(axis=1)
        return value + hyper.log_prior(points[width:])

    def log_density(points: Array) -> Array:
        noise = hyper.noise(points[width:])
        return log_prior(points) + likelihood.of_many(points[:width], noise, request.n_jobs)

    target = Target(log_density)
    if TaylorBracket.applies(model):
        taylor = TaylorBracket(model, pilot.point.theta, pilot.quadratic.factor, request.n_jobs)

        def bracket(points: Array) -> tuple[Array, Array]:
            value, slack = taylor(points)
            return value + log_prior(points), slack

        target.bracket = bracket

    centre = np.concatenate([pilot.point.theta, pilot.point.t])
    factor = linalg.block_diag(pilot.quadratic.factor, pilot.t_factor)
    # Thinning is cheap on few rows; on many, the Hamiltonian sampler soon does better.
    max_thin = int(np.clip(8000 / (len(model.data.y) * len(prior.outputs)), 4, 16))
    for n_repairs, (points, stats) in enumerate(
        run_chains(target, centre, factor, request, max_thin, cheap=len(model.data.y) < 100)
    ):
        noise = hyper.noise(points[width:])
        draws = Draws.from_basis(prior, request.chains, points[:width], stats=stats, **noise)
        result = judge(prior, draws, "independence", n_repairs)
        if result.diagnostics["converged"]:
            return result
    return None
