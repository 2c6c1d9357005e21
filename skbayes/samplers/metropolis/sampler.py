"""Independence Metropolis for models with no groups."""

from contextlib import ExitStack
from typing import Any

import numpy as np

from skbayes.model.densities import location_log_density
from skbayes.model.draws import Draws
from skbayes.model.terms import Coefficients, Constant, LearntScale
from skbayes.samplers.driver import Sampler
from skbayes.samplers.laplace.likelihood import Likelihood
from skbayes.samplers.laplace.subspace import is_wide
from skbayes.samplers.metropolis.chains import Chains, Target
from skbayes.samplers.metropolis.proposal import Component, Proposal
from skbayes.samplers.metropolis.spikes import component_at
from skbayes.samplers.metropolis.standardised import Standardised
from skbayes.samplers.metropolis.taylor import taylor_surrogate
from skbayes.samplers.modes.survey import Survey
from skbayes.samplers.request import Request
from skbayes.support.types import Array

_MAX_WIDTH, _MAX_LEARNT, _CHEAP_ROWS = 400, 3, 400


class Independence(Sampler):
    """A point is the coefficients and then the hyperparameters, standardised if scales are learnt."""

    name, terms = "independence", (Coefficients, Constant, LearntScale)

    @staticmethod
    def accepts(survey: Survey) -> bool:
        spec = survey.model.spec
        if len(spec.pools) > _MAX_WIDTH or len(spec.learnt) > _MAX_LEARNT or is_wide(survey.model):
            return False
        return not spec.learnt or (
            len(survey.modes) == 1 and not spec.coefficient_densities[4].any()
        )

    def __init__(self, survey: Survey, request: Request, stack: ExitStack) -> None:
        model, spec, modes = survey.model, survey.model.spec, survey.modes
        self.spec, self.request = spec, request
        self.width = width = len(spec.coefficient_names)
        likelihood, densities = Likelihood(model), spec.coefficient_densities
        has_own = np.flatnonzero(densities[1])

        def log_prior(points: Array) -> Array:
            value = location_log_density(points[has_own].T, densities[:, has_own])[0].sum(axis=1)
            return value + spec.hyper.log_prior(points[width:])

        def log_likelihood(points: Array) -> Array:
            kernel = likelihood.kernel_of_many(points[:width], points[width:], request.n_jobs)
            return kernel + likelihood.normalizer(points[width : width + spec.hyper.n_constants])

        self.target = Target(log_likelihood, log_prior, taylor_surrogate(survey, request))
        if spec.learnt:
            self.target.transform = Standardised(survey.laplace(modes[0]))
            size = width + spec.hyper.size
            components: list[Any] = [Component.at(np.zeros(size), np.eye(size))]
        else:
            components = [component_at(mode, densities) for mode in modes]
        proposal = Proposal.of(components, [mode.log_mass for mode in modes])
        # Thinning is cheap on few rows, or on many columns, which matrix products go through much
        # faster than gradients do. Otherwise the Hamiltonian sampler soon does better.
        n_cells = len(model.data.y) * len(spec.predictors)
        self.max_thin = int(np.clip(max(8000 / n_cells, width / 10), 4, 16))
        self.chains = Chains(
            self.target, proposal, request, self.max_thin, cheap=n_cells <= _CHEAP_ROWS
        )
        self.thin = self.chains.thin

    def run(self, n_draws: int, thin: int) -> Draws | None:
        if (found := self.chains.run(n_draws, thin)) is None:
            return None
        theta, t = np.split(self.target.transform(found[0])[0], [self.width])
        return Draws.from_basis(self.spec, self.request.chains, theta, t, stats=found[1])

    def repair(self, has_diverged: bool) -> None:
        self.chains.refit()
