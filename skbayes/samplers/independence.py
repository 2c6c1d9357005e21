"""Independence Metropolis for models with no groups. It needs no compiling."""

from collections.abc import Iterator

import numpy as np

from skbayes.model.densities import location_log_density
from skbayes.model.description import Model
from skbayes.model.draws import Draws
from skbayes.model.hyperparameters import Hyperparameters
from skbayes.samplers.convergence import judge
from skbayes.samplers.likelihood import Likelihood
from skbayes.samplers.metropolis import Bracket, Target, run_chains
from skbayes.samplers.optimize import LogDensity
from skbayes.samplers.proposal import Proposal
from skbayes.samplers.request import Request, Result
from skbayes.samplers.single_precision import single_precision_bracket
from skbayes.samplers.spikes import component_at
from skbayes.samplers.survey import Mode, Survey
from skbayes.samplers.taylor import TaylorBracket
from skbayes.support.types import Array

_MAX_WIDTH, _FEW_ROWS, _CHEAP_ROWS = 150, 100, 400
_N_TRIALS, _USEFUL_SLACK = 24, 0.1


def sample(survey: Survey, request: Request) -> Result | None:
    """Return converged draws, or None where the posterior is too far from normal."""
    model, prior, modes = survey.model, survey.model.prior, survey.modes
    width = len(prior.coefficient_names)
    if prior.groups or width > _MAX_WIDTH:
        return None
    request = request.long_enough()
    hyper, likelihood = Hyperparameters(prior), Likelihood(model)

    def log_prior(points: Array) -> Array:
        value = location_log_density(points[:width].T, prior.coefficient_constants)[0].sum(axis=1)
        return value + hyper.log_prior(points[width:])

    def log_likelihood(points: Array) -> Array:
        noise = hyper.noise(points[width:])
        kernel = likelihood.kernel_of_many(points[:width], noise, request.n_jobs)
        return kernel + likelihood.normalizer(noise)

    components = [component_at(mode, prior.coefficient_constants) for mode in modes]
    proposal = Proposal.of(components, [mode.log_mass for mode in modes])
    centre, factor = modes[0].joint()
    trials = centre[:, None] + factor @ request.rng(7).standard_normal((len(centre), _N_TRIALS))
    # A bracket holds around one mode only.
    brackets = (
        _brackets(model, modes[0], log_likelihood, trials, request.n_jobs)
        if len(modes) == 1
        else ()
    )
    bracket = next((each for each in brackets if np.median(each(trials)[1]) < _USEFUL_SLACK), None)
    target = Target(log_likelihood, log_prior, bracket)
    # Thinning is cheap on few rows; on many, the Hamiltonian sampler soon does better.
    n_cells = len(model.data.y) * len(prior.outputs)
    max_thin = int(np.clip(8000 / n_cells, 4, 16))
    for n_repairs, (points, stats) in enumerate(
        run_chains(target, proposal, request, max_thin, cheap=n_cells <= _CHEAP_ROWS)
    ):
        noise = hyper.noise(points[width:])
        draws = Draws.from_basis(prior, request.chains, points[:width], stats=stats, **noise)
        result = judge(prior, draws, "independence", n_repairs)
        if result.diagnostics["converged"]:
            return result
    return None


def _brackets(
    model: Model, mode: Mode, exact: LogDensity, trials: Array, n_jobs: int | None
) -> Iterator[Bracket]:
    """Yield the stand-ins for the log likelihood that could save time, the cheapest first."""
    if TaylorBracket.applies(model):
        yield TaylorBracket(model, mode.point.theta, mode.factor, n_jobs)
    if len(model.data.y) > _FEW_ROWS:
        yield single_precision_bracket(model, exact, trials, n_jobs)
