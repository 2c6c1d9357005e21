"""Independence Metropolis for models with no groups."""

from contextlib import ExitStack

import numpy as np

from skbayes.model.densities import location_log_density
from skbayes.model.draws import Draws
from skbayes.model.terms import Coefficients, Constant
from skbayes.samplers.driver import Sampler
from skbayes.samplers.laplace.likelihood import Likelihood
from skbayes.samplers.metropolis.chains import Chains, Target
from skbayes.samplers.metropolis.proposal import Proposal
from skbayes.samplers.metropolis.spikes import component_at
from skbayes.samplers.metropolis.taylor import taylor_surrogate
from skbayes.samplers.modes.survey import Survey
from skbayes.samplers.request import Request
from skbayes.support.types import Array

_MAX_WIDTH, _CHEAP_ROWS = 150, 400


class Independence(Sampler):
    """A point is the coefficients and then the hyperparameters."""

    name, terms = "independence", (Coefficients, Constant)

    @staticmethod
    def accepts(survey: Survey) -> bool:
        return len(survey.model.spec.coefficient_names) <= _MAX_WIDTH

    def __init__(self, survey: Survey, request: Request, stack: ExitStack) -> None:
        model, spec, modes = survey.model, survey.model.spec, survey.modes
        self.spec, self.request = spec, request
        self.width = width = len(spec.coefficient_names)
        likelihood, densities = Likelihood(model), spec.coefficient_densities

        def log_prior(points: Array) -> Array:
            value = location_log_density(points[:width].T, densities)[0].sum(axis=1)
            return value + spec.hyper.log_prior(points[width:])

        def log_likelihood(points: Array) -> Array:
            kernel = likelihood.kernel_of_many(points[:width], points[width:], request.n_jobs)
            return kernel + likelihood.normalizer(points[width:])

        components = [component_at(mode, densities) for mode in modes]
        proposal = Proposal.of(components, [mode.log_mass for mode in modes])
        target = Target(log_likelihood, log_prior, taylor_surrogate(survey, request))
        # Thinning is cheap on few rows; on many, the Hamiltonian sampler soon does better.
        n_cells = len(model.data.y) * len(spec.predictors)
        self.max_thin = int(np.clip(8000 / n_cells, 4, 16))
        self.chains = Chains(target, proposal, request, self.max_thin, cheap=n_cells <= _CHEAP_ROWS)
        self.thin = self.chains.thin

    def run(self, n_draws: int, thin: int) -> Draws | None:
        if (found := self.chains.run(n_draws, thin)) is None:
            return None
        theta, t = np.split(found[0], [self.width])
        return Draws.from_basis(self.spec, self.request.chains, theta, t, stats=found[1])

    def repair(self, has_diverged: bool) -> None:
        self.chains.refit()
