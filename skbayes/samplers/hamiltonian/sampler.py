"""The general sampler: its warm-up, and what it learns from a run that failed."""

import math
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import numpy as np

from skbayes.model.draws import Draws
from skbayes.model.terms import Coefficients, Constant, GroupEffects, LearntScale, Shrinkage
from skbayes.samplers.compiled.workers import Workers
from skbayes.samplers.driver import Sampler
from skbayes.samplers.hamiltonian.assemble import Assembly
from skbayes.samplers.hamiltonian.chains import Chains
from skbayes.samplers.hamiltonian.jumps import join_modes
from skbayes.samplers.hamiltonian.nuts import MAX_DEPTH
from skbayes.samplers.modes.survey import Survey
from skbayes.samplers.request import Request
from skbayes.support.progress import progress

_TUNE, _BRIEF_TUNE, _TARGET_ACCEPT = 160, 20, 0.8
_MANY_DIMENSIONS, _ENOUGH_ORBIT = 1000, 2.0
# Repairs may take this many times the gradients of the first run, or about this much work anyway.
_REPAIR_BUDGET, _FREE_WORK = 12, 4e9


class NoUTurn(Sampler):
    """It takes every family, link and prior that skbayes itself defines."""

    name, terms = "nuts", (Coefficients, Constant, GroupEffects, LearntScale, Shrinkage)
    hands_over, tries_short_runs, max_repairs = False, True, 4

    @staticmethod
    def accepts(survey: Survey) -> bool:
        return True

    def __init__(self, survey: Survey, request: Request, stack: ExitStack) -> None:
        model, modes, is_hard = survey.model, survey.modes, bool(survey.model.spec.shrinkage)
        tune = _TUNE * (3 if is_hard else 1) if request.tune is None else request.tune
        self.target = request.target_accept or (0.95 if is_hard else _TARGET_ACCEPT)
        self.request, self.assembly, self.budget = request, Assembly(model), np.nan
        workers = stack.enter_context(Workers(request))

        def begin(k: int) -> Chains:
            own = replace(request, seed=request.seed + (k << 32))
            return Chains(self.assembly, survey.laplace(modes[k]), own, workers)

        def start(k: int, briefly: bool) -> Chains:
            chains = unused.pop(k, None) or begin(k)
            _warm_up(chains, _BRIEF_TUNE if briefly else tune, self.target, self.bar)
            if self.target <= _TARGET_ACCEPT and self.assembly.size > _MANY_DIMENSIONS:
                chains.round_step_up()
            return chains

        unused = {0: begin(0)}  # This compiles, under a bar of its own.
        total = request.chains * (tune + request.draws)
        self.bar = stack.enter_context(progress("Sampling", total, request.verbose))
        self.chains = start(0, False) if len(modes) == 1 else join_modes(modes, start, self.bar)

    def run(self, n_draws: int, thin: int) -> Draws:
        assembly, n_chains = self.assembly, self.request.chains
        self.bar.total = self.bar.n + n_chains * thin * n_draws
        trace = self.chains.run(n_draws, self.bar, thin)
        self.trace = replace(trace, values=trace.values[:0].copy())
        work = trace.statistics["n_steps"].sum() * thin * _gradient_cost(assembly)
        first = max(_REPAIR_BUDGET * work * self.request.draws_to_diagnose / n_draws, _FREE_WORK)
        self.budget = first if np.isnan(self.budget) else self.budget - work
        self.max_thin = min(Sampler.max_thin, thin * int(self.budget // work))

        stats = dict(trace.statistics, diverging=trace.statistics["diverging"].astype(bool))
        stats |= {name: stats[name].astype(np.int64) for name in ("n_steps", "tree_depth")}
        theta, effects, t = assembly.split(trace.values)
        return Draws.from_basis(assembly.model.spec, n_chains, theta, t, effects, stats)

    def repair(self, has_diverged: bool) -> None:
        if has_diverged:
            self.target = 1 - (1 - self.target) / 4
        if isinstance(self.chains, Chains) and self.trace.n_transitions >= 100:
            self.chains.adapt_metric(self.trace)
        self.bar.total = self.bar.n + self.request.chains * _TUNE
        self.chains.run(1, self.bar, _TUNE, self.target)


def _warm_up(chains: Chains, tune: int, target: float, bar: Any) -> None:
    """Settle in, renew the coordinates, learn the metric, and then tune the step size alone."""
    if tune < 40:
        chains.run(min(tune, 1), bar, tune, target)
        return
    n_rounds = 1 if tune < 400 else 3
    part = tune // (4 + 4 * n_rounds)
    chains.run(1, bar, part, target, _depth(chains, target, 6))
    trace = chains.run(min(2 * part, 50), bar, -(-part // 25), target, _depth(chains, target, 7))
    chains.adapt_metric(trace)
    if chains.assembly.size > chains.assembly.n_head or chains.assembly.model.spec.learnt:
        chains.recentre(trace)
    for _ in range(n_rounds):
        chains.adapt_metric(chains.run(3 * part, bar, 1, target, _depth(chains, target)))
    chains.run(1, bar, part * (1 + n_rounds), target, _depth(chains, target))


def _depth(chains: Chains, target: float, most: int = MAX_DEPTH) -> int:
    """How far warm-up trajectories may double. Among many coefficients, most of half an orbit will do."""
    if target > _TARGET_ACCEPT or chains.assembly.n_head <= _MANY_DIMENSIONS:
        return most
    return min(math.ceil(math.log2(_ENOUGH_ORBIT / chains.chains[0].tuning[0] + 1)), most)


def _gradient_cost(assembly: Assembly) -> float:
    """Roughly the nanoseconds that one gradient takes."""
    observed = assembly.observed
    return 500 + 20 * assembly.size + observed.columns.size / 2 + 5 * observed.by_row.shape[1]
