"""PyMC's No-U-Turn sampler: for `engine="pymc"` and for priors that only PyMC knows."""

import itertools
import threading
from typing import Any

import numpy as np
import pymc as pm

from skbayes.model.description import Model, Shrinkage
from skbayes.model.draws import Draws
from skbayes.priors import is_pymc_prior
from skbayes.samplers.convergence import judge
from skbayes.samplers.pilot import Pilot
from skbayes.samplers.pymc_model import build_pymc_model, initial_values
from skbayes.samplers.request import NUTS_STATISTICS, Request, Result
from skbayes.samplers.survey import Survey
from skbayes.support.parallel import kept_warning_filters
from skbayes.support.progress import progress
from skbayes.support.types import Array

_MAX_REPAIRS = 2
_NEGLIGIBLE = 6.0  # How far below the best a mode's log mass may be left out.
# PyMC and PyTensor set and restore logging levels and global options, so threads take turns.
_lock = threading.Lock()


class _Interrupted(BaseException):
    """An interrupt that PyMC does not catch."""


def sample(survey: Survey, request: Request) -> Result:
    """Return the last run made, converged or not."""
    with _lock, kept_warning_filters():
        return _sample(survey, request)


def _sample(survey: Survey, request: Request) -> Result:
    model = survey.model
    centred = {} if model.prior.needs_pymc else _well_determined(survey.pilot(survey.modes[0]))
    built = build_pymc_model(model, named=False, centred=centred)
    starts = _starts(survey, built, centred, request.chains)
    hard = bool(model.prior.groups or model.prior.shrinkage)
    target, thin = request.target_accept or (0.95 if hard else 0.8), 1
    for n_repairs in range(_MAX_REPAIRS + 1):
        trace = _run(built, starts, request, target, thin, n_repairs)
        draws = _as_draws(model, trace, request.chains)
        diverged = draws.stats["diverging"].reshape(-1, thin).any(axis=1)
        draws = draws.thinned(request.draws)
        draws.stats["diverging"] = diverged
        result = judge(model.prior, draws, "pymc", n_repairs)
        if result.diagnostics["converged"]:
            break
        if result.diagnostics["n_divergences"]:
            target = 1 - (1 - target) / 6
        if result.diagnostics["poorly_sampled"] and request == request.long_enough():
            thin *= 3
        request = request.long_enough()
    return result


def _starts(survey: Survey, built: Any, centred: dict[int, float], n_chains: int) -> dict[str, Any]:
    """Start in each mode that matters. PyMC cannot jump between them, so R-hat then tells."""
    found, prior = survey.found, survey.model.prior
    has_unknown_priors = any(map(is_pymc_prior, prior.coefficient_priors))
    if len(found) + has_unknown_priors < 2:
        return {}
    modes = [mode for mode in found if mode.log_mass > found[0].log_mass - _NEGLIGIBLE]
    values = [initial_values(survey.model, survey.pilot(mode).point, centred) for mode in modes]
    values = [{built[name]: value for name, value in each.items()} for each in values]
    values += [{}] * has_unknown_priors  # The survey took those for flat, and so missed their peak.
    return {"init": "adapt_diag", "initvals": [values[k % len(values)] for k in range(n_chains)]}


def _well_determined(pilot: Pilot) -> dict[int, float]:
    """The groupings of one effect whose data outweigh their prior, with their sds. Centring suits them."""
    pairs = enumerate(zip(pilot.quadratic.within, pilot.quadratic.precisions))
    return {
        k: precision.item() ** -0.5
        for k, (information, precision) in pairs
        if precision.size == 1
        and len(information) > 4
        and np.median(information) > 8 * precision.item()
    }


def _run(
    built: Any, starts: dict[str, Any], request: Request, target: float, thin: int, attempt: int
) -> Any:
    tune, draws = 1000 if request.tune is None else request.tune, thin * request.draws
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
                target_accept=target,
                nuts_sampler="pymc",
                random_seed=request.rng(4, attempt),
                model=built,
                quiet=True,
                compute_convergence_checks=False,
                callback=count,
                idata_kwargs={"include_transformed": True},  # Our own names end in __ too.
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


def _as_draws(model: Model, trace: Any, n_chains: int) -> Draws:
    prior = model.prior

    def values(name: str, group: str = "posterior") -> Array:
        chains = trace[group][name].to_numpy()
        return np.ascontiguousarray(np.moveaxis(np.concatenate(chains), 0, -1))

    groups = range(len(prior.groups))
    return Draws.from_basis(
        prior,
        n_chains,
        values("theta__"),
        sigma=None if prior.sigma is None else values("sigma"),
        aux=None if prior.aux is None else values(str(prior.family.aux_name)),
        factors=[values(f"factor_{k}__") for k in groups],
        effects=[values(f"effects_{k}__") for k in groups],
        shrinkage=np.array(list(map(values, Shrinkage.NAMES))) if prior.shrinkage else None,
        stats={name: values(name, "sample_stats") for name in NUTS_STATISTICS},
    )
