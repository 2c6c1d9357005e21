"""Run any MCMC sampler, check its draws, and repair the run until they pass."""

import itertools
from contextlib import ExitStack
from typing import Any, ClassVar

import numpy as np

from skbayes.model.draws import Draws
from skbayes.model.terms import Term
from skbayes.samplers.convergence import MIN_ESS_SHARE, diagnose
from skbayes.samplers.modes.survey import Survey
from skbayes.samplers.request import Request, Result


class Sampler:
    """Chains for one fit. The constructor tunes them, and puts what it must release on `stack`.

    Attributes
    ----------
    thin, max_thin : int
        The transitions for each draw in the first run, and the most that are now affordable.
    """

    name: ClassVar[str]
    terms: ClassVar[tuple[type[Term], ...]]  # The kinds that it knows.
    hands_over = True  # Whether the next sampler would do better where this one fails.
    tries_short_runs = False  # Whether draws cost enough to try a request that is hard to check.
    max_repairs, thin, max_thin = 7, 1, 16

    def __init__(self, survey: Survey, request: Request, stack: ExitStack) -> None:
        raise NotImplementedError

    @staticmethod
    def accepts(survey: Survey) -> bool:
        """Whether it is right for a model that has only its `terms`, and visits all the modes."""
        raise NotImplementedError

    def run(self, n_draws: int, thin: int) -> Draws | None:
        """Return so many draws of each chain, or None if it knows that they would be poor."""
        raise NotImplementedError

    def repair(self, has_diverged: bool) -> None:
        """Learn from a run that failed."""

    def finish(self, draws: Draws, n_draws: int) -> Draws:
        """Cut the last run down to so many draws of each chain, and add anything it left out."""
        return draws.thinned(n_draws)


def drive(kind: type[Sampler], survey: Survey, request: Request) -> Result | None:
    """Return the last run, converged or not, or None to hand over to another sampler."""
    spec, enough = survey.model.spec, request.draws_to_diagnose
    if not {type(term) for term in spec.all_terms} <= set(kind.terms) or not kind.accepts(survey):
        return None
    with ExitStack() as stack:
        sampler = kind(survey, request, stack)
        n_draws, thin = request.draws if kind.tries_short_runs else enough, sampler.thin
        if thin > sampler.max_thin:
            return None
        for n_repairs in itertools.count():
            draws = sampler.run(n_draws, thin)
            found = {} if draws is None else diagnose(spec, draws, n_repairs)
            room = sampler.max_thin // thin
            gives_up = n_repairs == kind.max_repairs or room < 2
            if draws is not None and (found["converged"] or (gives_up and not kind.hands_over)):
                break
            if gives_up:
                return None
            if n_draws == enough:
                thin *= min(_lengthening(found, request.chains * n_draws), room)
            draws, n_draws = None, enough  # The draws may be most of the memory in use.
            sampler.repair(bool(found.get("n_divergences")))
        assert draws is not None
        if request.draws < enough:  # The effective sample sizes cannot pass what is kept.
            found |= {k: min(found[k], float(request.total)) for k in found if "_ess_" in k}
        return Result(spec, sampler.finish(draws, request.draws), kind.name, found)


def _lengthening(found: dict[str, Any], total: int) -> int:
    """How many times longer the next run should be."""
    if not found:
        return 2
    if not found["poorly_sampled"]:
        return 1
    ess = np.nan_to_num(min(found["min_ess_bulk"], found["min_ess_tail"]))
    return int(np.clip(np.ceil(2 * MIN_ESS_SHARE * total / max(ess, 1.0)), 2, 4))
