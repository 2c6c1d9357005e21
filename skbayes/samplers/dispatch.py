"""Choose the fastest sampler that is right for a model."""

import importlib
import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from skbayes.model.build import Training, build_data
from skbayes.model.description import Model, ModelPrior
from skbayes.samplers import direct_prior, exact
from skbayes.samplers.convergence import as_requested, complaint
from skbayes.samplers.horseshoe.slab import survey_horseshoe
from skbayes.samplers.modes import explore
from skbayes.samplers.propriety import check_flat_priors
from skbayes.samplers.request import Request, Result
from skbayes.samplers.survey import Survey
from skbayes.samplers.widening import survey_with_weak_defaults
from skbayes.support.limits import check_size
from skbayes.support.parallel import serial_blas

# Modules with a `sample(survey, request)` that returns None to hand over to the next. They are
# imported in turn, so that numba and PyMC load only when a model needs them.
_ORDINARY = ("independence", "collapsed", "crossed", "hamiltonian.sampler")
_HORSESHOE = ("horseshoe.sampler", "hamiltonian.sampler")
_PYMC = ("pymc_nuts",)


def sample(prior: ModelPrior, training: Training, request: Request) -> Result:
    """Draw from the posterior, and warn if the draws cannot be trusted."""
    n_parameters = len(prior.coefficient_names) + sum(g.n_levels * len(g.sd) for g in prior.groups)
    check_size(
        n_parameters * request.total,
        f"{request.total:,} draws of {n_parameters:,} coefficients and group effects",
        "Ask for fewer draws or chains.",
    )
    if request.prior_only:
        return direct_prior.sample(prior, request)
    if request.engine == "auto" and exact.applies(prior):
        return exact.sample(prior, training.moments, request)
    try:
        survey = _survey(prior, training, request.n_jobs)
        result = as_requested(_run_mcmc(survey, request), request)
    except np.linalg.LinAlgError as error:
        raise ValueError(
            "The posterior is too sharp to sample. The model can probably fit y exactly, which "
            "leaves no noise to estimate: use fewer terms or more rows, or a prior_sigma or "
            "prior_aux that keeps the noise away from zero."
        ) from error
    result.diagnostics["converged"] &= survey.is_complete
    if not result.diagnostics["converged"]:
        warnings.warn(complaint(result.diagnostics), ConvergenceWarning, stacklevel=4)
    return result


def final_model(prior: ModelPrior, training: Training) -> Model:
    """The model that `sample` would draw from, with any default priors widened."""
    return _survey(prior, training, None).model


def _survey(prior: ModelPrior, training: Training, n_jobs: int | None) -> Survey:
    model = Model(prior, build_data(prior, training))
    check_flat_priors(model)
    with serial_blas(), np.errstate(all="ignore"):
        if exact.applies(prior):
            model.prior = exact.with_weak_defaults(prior, training.moments).prior
            return explore(model, n_jobs)
        return (survey_horseshoe if prior.shrinkage else survey_with_weak_defaults)(model, n_jobs)


def _run_mcmc(survey: Survey, request: Request) -> Result:
    prior = survey.model.prior
    names = _HORSESHOE if prior.shrinkage else _ORDINARY
    for name in _PYMC if request.engine == "pymc" or prior.needs_pymc else names:
        sampler = importlib.import_module(f"skbayes.samplers.{name}")
        # Proposals and trajectories stray to where densities overflow, and are rejected there.
        with serial_blas(), np.errstate(all="ignore"):
            if (result := sampler.sample(survey, request)) is not None:
                return result
    raise AssertionError("The last sampler of each list takes every model.")
