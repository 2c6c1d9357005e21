"""The level and spread of an outcome that is partly censored."""

import numpy as np
from scipy import optimize

from skbayes.model.families import Parameters, get_family
from skbayes.model.families.censoring import censored
from skbayes.model.families.location_scale import Gaussian
from skbayes.support.types import Array


def latent_summary(
    y: Array, sides: Array, weights: Array | None, mean: float, sd: float
) -> tuple[float, float]:
    """The mean and sd of a normal fitted with the censoring, given those of y as it was recorded.

    Where most rows stop at one limit, those are far too low for priors to be scaled by. A slight
    penalty keeps the fit finite where the rows set it no bound.
    """
    family, z = censored(get_family(Gaussian.name)), (y - mean) / (sd or 1.0)
    weights = np.ones(len(y)) if weights is None else weights

    def loss(point: Array) -> float:
        p = Parameters(np.full(len(z), point[0]), sigma=np.exp(point[1]), censored=sides)
        penalty = np.log1p(point[0] ** 2 / 100) + point[1] ** 2 / 8
        return float(penalty - weights @ family.log_kernel(z, p)) / weights.sum()

    level, log_spread = optimize.minimize(loss, np.zeros(2), bounds=[(None, None), (0, 8)]).x
    return mean + sd * level, sd * float(np.exp(log_spread))
