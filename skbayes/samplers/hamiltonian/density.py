"""The compiled log posterior density of a position, and its gradient."""

import numpy as np

from skbayes.model.densities import location_log_density, positive_log_density
from skbayes.model.special import exp, log
from skbayes.samplers.hamiltonian.jit import inlined
from skbayes.samplers.hamiltonian.linear import add_scaled, copy, dot, fill, gather, scatter
from skbayes.samplers.hamiltonian.program import CONSTANT_SIGMA, Coordinates, Program, Scratch
from skbayes.support.types import Array

_FIRST_ROW = np.int64(0)


@inlined
def _whiten(coordinates: Coordinates, position: Array, shift: Array, scratch: Scratch) -> float:
    """Write the coefficients' distance from the pilot into `shift`; return the log Jacobian.

    With few groups, the intercept's sd follows the group sd, which makes a funnel. So each
    direction is stretched. Its `shares` are the part of its data variance that is due to each
    positive parameter, the part that is due to none, and the prior's part of its precision.
    """
    width, n_positive = len(shift), coordinates.shares.shape[1] - 2
    ratios, stretch, damping = (
        scratch.vectors[1, :n_positive],
        scratch.vectors[2],
        scratch.vectors[3],
    )
    for k in range(n_positive):
        ratios[k] = exp(2.0 * (position[k] - coordinates.centre[k]))
    units = position[len(coordinates.centre) - width :]
    fill(shift, 0.0)
    total = 0.0
    for j in range(width):
        shares = coordinates.shares[j]
        variance = dot(ratios, shares) + shares[n_positive]
        from_data = (1.0 - shares[n_positive + 1]) / variance
        square = 1.0 / (shares[n_positive + 1] + from_data)
        stretch[j], damping[j] = np.sqrt(square), square * from_data / variance
        total += 0.5 * log(square)
        add_scaled(shift, stretch[j] * units[j], coordinates.whitening[j])
    return total


def log_density(
    program: Program, position: Array, gradient: Array, values: Array, scratch: Scratch
) -> float:
    """Return the log density, and write its gradient and the parameters' values."""
    rows, priors, coordinates, pool, family, log_likelihood, forward, backward = program
    terms, pseudo_data, adjoint = coordinates.terms, coordinates.pseudo_data, scratch.adjoint
    width, n_positive = len(priors.location), len(priors.positive)
    n_hyper = len(coordinates.centre) - width
    shift, theta = scratch.vectors[0, :width], values[n_hyper : n_hyper + width]
    theta_slope = adjoint[n_hyper : n_hyper + width]
    fill(adjoint, 0.0)

    total = _whiten(coordinates, position, shift, scratch)
    copy(values[:n_hyper], position)
    for k in range(n_positive):
        value, adjoint[k] = positive_log_density(position[k], priors.positive[k])
        total += value
    for j in range(width):
        theta[j] = coordinates.centre[n_hyper + j] + shift[j]
        value, theta_slope[j] = location_log_density(theta[j], priors.location[j])
        total += value
    stored = values[len(position) :]
    fill(stored, 0.0)
    gather(stored, pool, _FIRST_ROW, values)
    follows_sigma = rows.sigma_kind == CONSTANT_SIGMA
    precision = 1.0 / scratch.vectors[1, 0] if follows_sigma else 1.0
    shared = (pseudo_data, pool, priors.pairs, n_positive, position)
    for k in range(len(terms)):
        total += forward(terms[k], *shared, values, shift, precision, scratch)

    excess = exp(position[priors.aux]) if priors.aux >= 0 else 1.0
    value, aux_slope = log_likelihood(
        family, rows, pool, terms, values, priors.aux_shift + excess, scratch
    )
    total += value
    if priors.aux >= 0:
        adjoint[priors.aux] += aux_slope * excess

    for k in range(len(terms) - 1, -1, -1):
        value, slope = backward(terms[k], *shared, gradient, theta_slope, precision, scratch)
        total += value
        if follows_sigma:
            adjoint[0] -= 2.0 * slope
    scatter(adjoint, pool, _FIRST_ROW, adjoint[len(position) :])
    ratios, stretch, damping = scratch.vectors[1], scratch.vectors[2], scratch.vectors[3]
    for j in range(width):
        slope = gradient[n_hyper + j] = stretch[j] * dot(theta_slope, coordinates.whitening[j])
        in_stretch = (slope * position[n_hyper + j] + 1.0) * damping[j]
        for k in range(n_positive):
            adjoint[k] += in_stretch * coordinates.shares[j, k] * ratios[k]
    copy(gradient[:n_hyper], adjoint)
    return total
