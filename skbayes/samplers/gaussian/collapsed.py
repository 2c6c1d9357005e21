"""Gaussian models with groups: sample the variances alone, and the rest exactly given them.

Given sigma and the group covariances, all coefficients and effects are jointly normal and
integrate out. What is left has a handful of dimensions and no funnel, so independence Metropolis
suits it. Nothing is compiled.
"""

from collections.abc import Sequence
from contextlib import ExitStack

import numpy as np

from skbayes.model.draws import Draws, thinning_index
from skbayes.model.terms import Coefficients, Constant, GroupEffects, LearntScale
from skbayes.samplers.driver import Sampler
from skbayes.samplers.metropolis.chains import Chains, Target
from skbayes.samplers.metropolis.proposal import Component, Proposal
from skbayes.samplers.modes.survey import Survey
from skbayes.samplers.request import Part, Request
from skbayes.support.types import Array, Index

_MODE = 1.5


class Collapsed(Sampler):
    """A log sd has a long left tail wherever the data allow an sd of zero. So the chains move x,
    with ``sd = knee * sinh(x)``, which is the log above the knee and ends at zero below it."""

    name, terms = "collapsed", (Coefficients, Constant, GroupEffects, LearntScale)

    @staticmethod
    def accepts(survey: Survey) -> bool:
        return survey.marginal is not None

    def __init__(self, survey: Survey, request: Request, stack: ExitStack) -> None:
        assert survey.marginal is not None
        marginal, modes = survey.marginal, survey.modes
        self.marginal, self.request, self.rng = marginal, request, request.rng(Part.COEFFICIENTS)
        self.sds = sds = slice(1, len(marginal.hyper.densities))
        centres = np.array([mode.point.t for mode in modes])
        roots = np.array([mode.t_root for mode in modes])
        self.log_knee = centres[:, sds].min(axis=0)[:, None] - np.log(np.sinh(_MODE))
        centres[:, sds] = np.arcsinh(np.exp(centres[:, sds] - self.log_knee.T))
        roots[:, sds] *= np.tanh(centres[:, sds, None])
        proposal = Proposal.of(list(map(Component.at, centres, roots)), [m.log_mass for m in modes])
        target = Target(
            lambda x: marginal.log_likelihood(self._logs(x)),
            lambda x: marginal.hyper.log_prior(self._logs(x)) - np.log(np.tanh(x[sds])).sum(axis=0),
        )
        self.max_thin = marginal.max_thin
        self.chains = Chains(target, proposal, request, self.max_thin, cheap=self.max_thin > 12)
        self.thin = self.chains.thin

    def _logs(self, x: Array) -> Array:
        return np.vstack([x[:1], self.log_knee + np.log(np.sinh(x[self.sds])), x[self.sds.stop :]])

    def run(self, n_draws: int, thin: int) -> Draws | None:
        # Given the rest the main effects are independent, so they need no check, and can wait.
        if (found := self.chains.run(n_draws, thin)) is None:
            return None
        self.t, self.stats = self._logs(found[0]), found[1]
        self.dense = self.marginal.draw_dense(self.t, self.rng)
        return self._draws(slice(None))

    def repair(self, has_diverged: bool) -> None:
        self.chains.refit()

    def finish(self, draws: Draws, n_draws: int) -> Draws:
        kept = thinning_index(draws.n_chains, len(draws) // draws.n_chains, n_draws)
        effects = self.marginal.draw_effects(self.t[:, kept], self.dense[:, kept], self.request)
        return self._draws(kept, effects)

    def _draws(self, kept: Index, effects: Sequence[Array] = ()) -> Draws:
        spec, origin = self.marginal.spec, self.marginal.levels.origin
        theta = origin[:, None] + self.dense[: len(origin), kept]
        stats = {name: values[kept] for name, values in self.stats.items()}
        return Draws.from_basis(spec, self.request.chains, theta, self.t[:, kept], effects, stats)
