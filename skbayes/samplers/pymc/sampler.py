"""PyMC's No-U-Turn sampler: for `engine="pymc"` and for priors that only PyMC knows."""

import itertools
import threading
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from skbayes.model.draws import Draws
from skbayes.model.terms import Coefficients, Constant, GroupEffects, LearntScale, Shrinkage
from skbayes.priors import is_pymc_prior
from skbayes.samplers.driver import Sampler
from skbayes.samplers.laplace.approximation import Laplace
from skbayes.samplers.modes.survey import Survey
from skbayes.samplers.pymc.model import Twin
from skbayes.samplers.request import NUTS_STATISTICS, Part, Request
from skbayes.support.parallel import kept_warning_filters
from skbayes.support.progress import progress
from skbayes.support.types import Array

_VALUES = "values"
_NEGLIGIBLE = 6.0  # How far below the best a mode's log mass may be left out.
# PyMC and PyTensor set and restore logging levels and global options, so threads take turns.
_lock = threading.Lock()


class _Interrupted(BaseException):
    """An interrupt that PyMC does not catch."""


class PyMC(Sampler):
    """It cannot jump between modes, so it starts in each that matters, and R-hat then tells."""

    name, terms = "pymc", (Coefficients, Constant, GroupEffects, LearntScale, Shrinkage)
    hands_over, tries_short_runs, max_repairs = False, True, 2

    @staticmethod
    def accepts(survey: Survey) -> bool:
        return True

    def __init__(self, survey: Survey, request: Request, stack: ExitStack) -> None:
        stack.enter_context(_lock)
        stack.enter_context(kept_warning_filters())
        spec = self.spec = survey.model.spec
        laplace = None if spec.needs_pymc and not spec.learnt else survey.laplace(survey.modes[0])
        centred = {} if laplace is None or spec.needs_pymc else _well_determined(laplace)
        twin = Twin(survey.model, centred, None, 0.0 if laplace is None else _data_shares(laplace))
        self.request, self.model, self.attempt = request, twin.model, 0
        self.starts = _starts(survey, twin, request.chains)
        self.target = request.target_accept or (
            0.95 if spec.hyper.size > spec.hyper.n_constants else 0.8
        )
        t = pt.stack(twin.t) if twin.t else pt.zeros(0)
        self.sizes = [len(spec.coefficient_names), *(g.n_levels * len(g.sd) for g in spec.groups)]
        with twin.model:
            pm.Deterministic(
                _VALUES, pt.concatenate([twin.theta, *(e.ravel() for e in twin.effects), t])
            )

    def run(self, n_draws: int, thin: int) -> Draws:
        request = replace(self.request, draws=thin * n_draws, target_accept=self.target)
        trace = _run(self.model, self.starts, request, self.attempt)

        def values(group: str, name: str) -> Array:
            return np.ascontiguousarray(np.concatenate(trace[group][name].to_numpy()).T)

        theta, *flat, t = np.split(values("posterior", _VALUES), np.cumsum(self.sizes))
        effects = [v.reshape(g.n_levels, len(g.sd), -1) for g, v in zip(self.spec.groups, flat)]
        stats = {name: values("sample_stats", name) for name in NUTS_STATISTICS}
        stats["diverging"] = stats["diverging"].reshape(-1, thin).any(axis=1).repeat(thin)
        draws = Draws.from_basis(self.spec, request.chains, theta, t, effects, stats)
        return draws.thinned(n_draws)

    def repair(self, has_diverged: bool) -> None:
        self.attempt += 1
        if has_diverged:
            self.target = 1 - (1 - self.target) / 6


def _starts(survey: Survey, twin: Twin, n_chains: int) -> dict[str, Any]:
    found = survey.found
    has_unknown_priors = any(map(is_pymc_prior, survey.model.spec.coefficient_priors))
    if len(found) + has_unknown_priors < 2:
        return {}
    modes = [mode for mode in found if mode.log_mass > found[0].log_mass - _NEGLIGIBLE]
    values = [twin.initial_values(survey.laplace(mode).point) for mode in modes]
    values += [{}] * has_unknown_priors  # The survey took those for flat, and so missed their peak.
    return {"init": "adapt_diag", "initvals": [values[k % len(values)] for k in range(n_chains)]}


def _data_shares(laplace: Laplace) -> Array:
    """The part of each coefficient's marginal precision that is not its prior's."""
    quadratic = laplace.quadratic
    if quadratic.frame is not None:
        return quadratic.frame.diagonal / (quadratic.frame.diagonal + quadratic.prior_precision)
    return np.clip(1 - quadratic.prior_precision * (quadratic.root**2).sum(axis=1), 0.0, 1.0)


def _well_determined(laplace: Laplace) -> dict[int, float]:
    """The groupings of one effect whose data outweigh their prior, with their sds. Centring suits them."""
    pairs = enumerate(zip(laplace.quadratic.within, laplace.quadratic.precisions))
    return {
        k: precision.item() ** -0.5
        for k, (information, precision) in pairs
        if precision.size == 1
        and len(information) > 4
        and np.median(information) > 8 * precision.item()
    }


def _run(built: Any, starts: dict[str, Any], request: Request, attempt: int) -> Any:
    tune, draws = 1000 if request.tune is None else request.tune, request.draws
    total, counter = request.chains * (tune + draws), itertools.count()

    def count(trace: Any, draw: Any) -> None:
        # On an interrupt, PyMC only cuts the chain short and starts the next.
        if draw.chain * (tune + draws) + draw.draw_idx != next(counter):
            raise _Interrupted
        bar.update()

    try:
        with progress("Sampling with PyMC", total, request.verbose) as bar:
            trace = pm.sample(
                draws,
                tune=tune,
                chains=request.chains,
                cores=1,  # PyMC's chains are processes, which a daemonic worker may not start.
                blas_cores=None,  # BLAS is already held to one thread.
                target_accept=request.target_accept,
                nuts_sampler="pymc",
                random_seed=request.rng(Part.PYMC, attempt),
                model=built,
                quiet=True,
                compute_convergence_checks=False,
                callback=count,
                var_names=[_VALUES],
                **starts,
            )
    except _Interrupted:
        raise KeyboardInterrupt from None
    except ValueError as error:
        if "Not enough samples" in str(error):  # The only chain was cut short while tuning.
            raise KeyboardInterrupt from None
        raise
    if next(counter) < total:
        raise KeyboardInterrupt
    return trace
