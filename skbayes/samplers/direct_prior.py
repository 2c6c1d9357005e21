"""Independent draws from the priors."""

import numpy as np

from skbayes import priors
from skbayes.model.densities import fill_covariance_factor, sample_prior
from skbayes.model.description import ModelPrior
from skbayes.model.draws import Draws
from skbayes.samplers.convergence import independent
from skbayes.samplers.request import Request, Result
from skbayes.support.messages import listing


def sample(prior: ModelPrior, request: Request) -> Result:
    """Draw every parameter from its prior."""
    named = list(zip(prior.coefficient_names, prior.coefficient_priors))
    named += [(name, positive.prior) for name, positive in prior.positives]
    if flat := [name for name, each in named if isinstance(each, priors.Flat)]:
        raise ValueError(
            f"The prior of {listing(flat)} is Flat(), which is improper, so there is nothing to "
            "draw from. Give a proper prior, or keep the default."
        )
    rng, size = request.rng(), request.total
    theta = np.empty((len(prior.coefficient_priors), size))
    for k, each in enumerate(prior.coefficient_priors):
        joint = isinstance(each, priors.Horseshoe)
        theta[k] = sample_prior(priors.Normal() if joint else each, rng, size)
    scales = None
    if shrinkage := prior.shrinkage:
        tau, slab = scales = np.array(
            [p.sample(rng, size) for p in (shrinkage.tau, shrinkage.slab)]
        )
        for position, unit in zip(shrinkage.positions, shrinkage.units):
            theta[position] *= unit / np.hypot(
                1 / (tau * shrinkage.local.sample(rng, size)), 1 / slab
            )

    factors, effects = [], []
    for group in prior.groups:
        angles, factor = np.zeros((2, len(group.sd), len(group.sd), size))
        for row, column, shape in group.pairs:
            angles[row, column] = np.arctanh((2 * rng.beta(shape, shape, size) - 1) * (1 - 1e-15))
        fill_covariance_factor(np.array([sd.sample(rng, size) for sd in group.sd]), angles, factor)
        factors.append(factor)
        noise = rng.standard_normal((group.n_levels, len(group.sd), size))
        effects.append(np.einsum("ijs,gjs->gis", factor, noise))
    sigma, aux = (None if p is None else p.sample(rng, size) for p in (prior.sigma, prior.aux))
    draws = Draws.from_basis(
        prior,
        request.chains,
        theta,
        sigma=sigma,
        aux=aux,
        factors=factors,
        effects=effects,
        shrinkage=scales,
    )
    return independent(prior, draws, "prior")
