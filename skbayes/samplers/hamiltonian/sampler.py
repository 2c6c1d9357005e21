"""Warm up, sample, judge and repair."""

from dataclasses import replace
from typing import Any

import numpy as np

from skbayes.model.draws import Draws
from skbayes.samplers.compiled.workers import Workers
from skbayes.samplers.convergence import judge, thinning_needed
from skbayes.samplers.hamiltonian.assemble import Assembly
from skbayes.samplers.hamiltonian.chains import Chains, Trace
from skbayes.samplers.hamiltonian.jumps import JumpingChains, join_modes
from skbayes.samplers.request import Request, Result
from skbayes.samplers.survey import Survey
from skbayes.support.progress import progress

_TUNE, _BRIEF_TUNE, _TARGET_ACCEPT = 160, 20, 0.8
_MAX_REPAIRS, _MAX_THIN, _MANY_DIMENSIONS = 4, 16, 1000
# Repairs may take this many times the gradients of the first run, or about this much work anyway.
_REPAIR_BUDGET, _FREE_WORK = 12, 4e9


def sample(survey: Survey, request: Request) -> Result:
    """Return the last run made, converged or not."""
    model, tune = survey.model, _TUNE if request.tune is None else request.tune
    target = request.target_accept or _TARGET_ACCEPT
    if model.prior.shrinkage:
        tune, target = 3 * _TUNE if request.tune is None else tune, request.target_accept or 0.95
    with Workers(request) as workers:
        assembly, modes = Assembly(model), survey.modes
        unused = {0: Chains(assembly, survey.pilot(modes[0]), request, workers)}  # This compiles.
        with progress("Sampling", request.chains * (tune + request.draws), request.verbose) as bar:

            def start(k: int, briefly: bool) -> Chains:
                own = replace(request, seed=request.seed + (k << 32))
                chains = unused.pop(k, None) or Chains(
                    assembly, survey.pilot(modes[k]), own, workers
                )
                _warm_up(chains, _BRIEF_TUNE if briefly else tune, target, bar)
                if target <= _TARGET_ACCEPT and assembly.size > _MANY_DIMENSIONS:
                    chains.round_step_up()
                return chains

            chains = start(0, False) if len(modes) == 1 else join_modes(modes, start, bar)
            return _sample_and_repair(chains, request, target, bar)


def _sample_and_repair(
    chains: Chains | JumpingChains, request: Request, target: float, bar: Any
) -> Result:
    assembly, thin, n_repairs, budget = chains.assembly, 1, 0, 0.0
    while True:
        trace = chains.run(request.draws, bar, thin)
        result = judge(assembly.model.prior, _as_draws(assembly, trace, request), "nuts", n_repairs)
        found, longer = result.diagnostics, request.long_enough()
        work = trace.statistics["n_steps"].sum() * thin * _gradient_cost(assembly)
        budget = (
            budget - work
            if n_repairs
            else max(_REPAIR_BUDGET * work * longer.draws / request.draws, _FREE_WORK)
        )
        if found["converged"] or n_repairs == _MAX_REPAIRS or budget < 2 * work:
            return result
        if found["n_divergences"]:
            target = 1 - (1 - target) / 4
        if found["poorly_sampled"] and request == longer:
            thin = min(thin * min(thinning_needed(result), int(budget // work)), _MAX_THIN)
        if isinstance(chains, Chains) and trace.n_transitions >= 100:
            chains.adapt_metric(trace)
        del trace, result  # The draws may be most of the memory in use.
        request, n_repairs = longer, n_repairs + 1
        bar.total = bar.n + request.chains * (_TUNE + thin * request.draws)
        chains.run(1, bar, _TUNE, target)


def _warm_up(chains: Chains, tune: int, target: float, bar: Any) -> None:
    """Settle in, renew the coordinates, learn the metric, and then tune the step size alone."""
    if tune < 40:
        chains.run(min(tune, 1), bar, tune, target)
        return
    n_rounds = 1 if tune < 400 else 3
    part = tune // (4 + 4 * n_rounds)
    chains.run(1, bar, part, target, max_depth=6)
    trace = chains.run(min(2 * part, 50), bar, -(-part // 25), target, max_depth=7)
    chains.adapt_metric(trace)
    if chains.assembly.size > chains.assembly.n_head:
        chains.recentre(trace)
    for _ in range(n_rounds):
        chains.adapt_metric(chains.run(3 * part, bar, 1, target))
    chains.run(1, bar, part * (1 + n_rounds), target)


def _gradient_cost(assembly: Assembly) -> float:
    """Roughly the nanoseconds that one gradient takes."""
    rows = assembly.rows
    return 500 + 20 * assembly.size + rows.columns.size / 2 + 5 * rows.observed.shape[1]


def _as_draws(assembly: Assembly, trace: Trace, request: Request) -> Draws:
    theta, effects, t = assembly.split(trace.values)
    stats = dict(trace.statistics)
    stats["diverging"] = stats["diverging"].astype(bool)
    stats |= {name: stats[name].astype(np.int64) for name in ("n_steps", "tree_depth")}
    prior, rest = assembly.model.prior, assembly.hyper.unpack(t)
    return Draws.from_basis(prior, request.chains, theta, effects=effects, stats=stats, **rest)
