"""Independent draws from the priors."""

import numpy as np

from skbayes import priors
from skbayes.model.densities import sample_prior
from skbayes.model.draws import Draws
from skbayes.model.specification import Specification
from skbayes.model.terms.shrinkage import shrunk_variance
from skbayes.samplers.convergence import independent
from skbayes.samplers.request import Request, Result
from skbayes.support.messages import listing


def sample_from_prior(spec: Specification, request: Request) -> Result:
    """Draw every parameter from its prior."""
    named = list(zip(spec.coefficient_names, spec.coefficient_priors))
    named += [(name, positive.prior) for name, positive in spec.positives.items()]
    if flat := [name for name, each in named if isinstance(each, priors.Flat)]:
        raise ValueError(
            f"The prior of {listing(flat)} is Flat(), which is improper, so there is nothing to "
            "draw from. Give a proper prior, or keep the default."
        )
    rng, size, hyper = request.rng(), request.total, spec.hyper
    theta = np.empty((len(spec.coefficient_priors), size))
    for k, each in enumerate(spec.coefficient_priors):
        joint = isinstance(each, priors.JointPrior)
        theta[k] = sample_prior(priors.Normal() if joint else each, rng, size)
    logs = [positive.sample_log(rng, size) for positive in spec.positives.values()]
    partial = [(2 * rng.beta(shape, shape, size) - 1) * (1 - 1e-15) for shape in hyper.shapes]
    t = np.reshape([*logs, *np.arctanh(partial)], (hyper.size, size))
    for term, log_scale in zip(spec.learnt, t[hyper.learnt]):
        theta[term.positions] *= np.outer(term.units, np.exp(log_scale))
    if anchor := spec.noise_anchor:
        t[hyper.shrinkage.start] += [*t, *theta][anchor[0]] - anchor[1]
    if shrinkage := spec.shrinkage:
        log_tau, log_slab = t[hyper.shrinkage]
        for position, unit in zip(shrinkage.positions, shrinkage.units):
            log_spike = log_tau + shrinkage.local.sample_log(rng, size)
            theta[position] *= unit * np.sqrt(shrunk_variance(log_spike, np.exp(-2 * log_slab)))
    effects = [
        np.einsum("ijs,gjs->gis", root, rng.standard_normal((group.n_levels, len(root), size)))
        for group, root in zip(spec.groups, hyper.roots(t))
    ]
    return independent(spec, Draws.from_basis(spec, request.chains, theta, t, effects), "prior")
