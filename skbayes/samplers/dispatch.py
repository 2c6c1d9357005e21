"""Choose the fastest sampler that is right for a model."""

import warnings
from collections.abc import Iterator

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from skbayes.model.data import Model
from skbayes.model.moments import Moments
from skbayes.model.repeats import merge_repeats
from skbayes.model.specification import Specification
from skbayes.model.training import Training
from skbayes.samplers import hurdle
from skbayes.samplers.convergence import complaint
from skbayes.samplers.driver import Sampler, drive
from skbayes.samplers.gaussian import exact
from skbayes.samplers.gaussian.collapsed import Collapsed
from skbayes.samplers.gaussian.crossed import Crossed
from skbayes.samplers.laplace.propriety import check_flat_priors
from skbayes.samplers.laplace.subspace import is_wide
from skbayes.samplers.metropolis.sampler import Independence
from skbayes.samplers.modes.search import explore
from skbayes.samplers.modes.slab import survey_horseshoe
from skbayes.samplers.modes.survey import Survey
from skbayes.samplers.modes.widening import survey_with_weak_defaults
from skbayes.samplers.prior import sample_from_prior
from skbayes.samplers.request import Request, Result
from skbayes.support.limits import check_size
from skbayes.support.messages import listing
from skbayes.support.parallel import serial_blas


def sample(
    spec: Specification, moments: Moments, training: Training | None, request: Request
) -> Result:
    """Draw from the posterior, and warn if the draws cannot be trusted.

    Only the exact sampler can do with the `moments` alone.
    """
    n_parameters = len(spec.coefficient_names) + sum(g.n_levels * len(g.sd) for g in spec.groups)
    check_size(
        n_parameters * request.total,
        f"{request.total:,} draws of {n_parameters:,} coefficients and group effects",
        "Ask for fewer draws or chains.",
    )
    if request.prior_only:
        return sample_from_prior(spec, request)
    if training is None:
        if not exact.accepts(spec):
            raise ValueError(
                "Fitting in batches can learn one scale, for a ridge or one smooth, but this model "
                f"has {listing(term.name for term in spec.learnt)}. Use bs() or cr() for the other "
                "curves, or call fit on all rows in memory."
            )
        return exact.sample(spec, moments, request)
    if request.engine == "auto" and hurdle.accepts(spec, training):
        result = hurdle.sample(spec, training, request, _sample_rows)
    else:
        result = _sample_rows(spec, training, request)
    if not result.diagnostics["converged"]:
        warnings.warn(complaint(result.diagnostics), ConvergenceWarning, stacklevel=4)
    return result


def _sample_rows(spec: Specification, training: Training, request: Request) -> Result:
    if request.engine == "auto" and exact.accepts(spec):
        return exact.sample(spec, training.moments, request)
    try:
        # Proposals and trajectories stray to where densities overflow, and are rejected there.
        with serial_blas(), np.errstate(all="ignore"):
            survey = _survey(spec, training, request.n_jobs)
            results = (drive(kind, survey, request) for kind in _samplers(spec, request))
            if (result := next(filter(None, results), None)) is None:
                raise NotImplementedError("No sampler knows all the terms of this model.")
            if not (
                result.diagnostics["converged"] or np.isfinite(result.draws.table(spec)[1]).all()
            ):
                raise np.linalg.LinAlgError("The chains have left the range of floats.")
    except np.linalg.LinAlgError as error:
        raise ValueError(
            "The posterior is too sharp to sample. The model can probably fit y exactly, in all "
            "rows or in a group that has a noise of its own, which leaves no noise to estimate: use "
            "fewer terms or more rows, or a prior_sigma or prior_aux that keeps it away from zero."
        ) from error
    result.diagnostics["converged"] &= survey.is_complete
    return result


def final_model(spec: Specification, training: Training) -> Model:
    """The model that `sample` would draw from, with any default priors widened."""
    if exact.accepts(spec):
        return training.model(exact.with_weak_defaults(spec, training.moments).spec)
    if hurdle.accepts(spec, training):
        found = [final_model(*part).spec.widenings for part in hurdle.parts(spec, training)]
        return training.model(spec.widened(found[0] | found[-1]))
    with serial_blas(), np.errstate(all="ignore"):
        return training.model(_survey(spec, training, None).model.spec)


def _survey(spec: Specification, training: Training, n_jobs: int | None) -> Survey:
    if exact.accepts(spec):
        check_flat_priors(model := final_model(spec, training))
        return Survey(model) if is_wide(model) else explore(model, n_jobs)
    check_flat_priors(model := merge_repeats(training.model(spec)))
    if is_wide(model):
        return Survey(model)
    return (survey_horseshoe if spec.shrinkage else survey_with_weak_defaults)(model, n_jobs)


def _samplers(spec: Specification, request: Request) -> Iterator[type[Sampler]]:
    """The fast paths, then the general one. PyMC and numba load only when a model gets that far."""
    if request.engine == "pymc" or spec.needs_pymc:
        from skbayes.samplers.pymc.sampler import PyMC

        yield PyMC
        return
    yield from (Independence, Collapsed, Crossed)

    from skbayes.samplers.hamiltonian.sampler import NoUTurn
    from skbayes.samplers.horseshoe.sampler import Gibbs

    yield from (Gibbs, NoUTurn)
