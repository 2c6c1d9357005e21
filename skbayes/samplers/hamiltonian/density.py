"""The compiled log posterior density of a position, and its gradient."""

import numpy as np

from skbayes.model.densities import location_log_density, positive_log_density
from skbayes.model.special import exp, log
from skbayes.samplers.compiled.jit import constant, inlined
from skbayes.samplers.compiled.vectors import add_combination, add_dots, copy, dot, fill
from skbayes.samplers.hamiltonian.linear import gather, scatter
from skbayes.samplers.hamiltonian.program import Coordinates, Program, Scratch
from skbayes.samplers.hamiltonian.shrinkage import transform_shrunk
from skbayes.support.types import Array

_FIRST, _FORWARD, _BACKWARD = constant(0), constant(False), constant(True)
_SHIFT, _RATIOS, _STRETCH, _DAMPING, _AMOUNTS, _FREE = range(6)


@inlined
def _stretch(coordinates: Coordinates, units: Array, vectors: Array) -> float:
    """Write how far to move along each whitened direction; return the log Jacobian.

    With few groups, the intercept's sd follows the group sd, which makes a funnel. So each
    direction is stretched. Its `shares` are the part of its data variance that is due to each
    positive parameter, the part that is due to none, and the prior's part of its precision.
    """
    n_positive, total = coordinates.shares.shape[1] - 2, 0.0
    for j in range(len(coordinates.shares)):
        shares = coordinates.shares[j]
        variance = dot(vectors[_RATIOS, :n_positive], shares) + shares[n_positive]
        from_data = (1.0 - shares[n_positive + 1]) / variance
        square = 1.0 / (shares[n_positive + 1] + from_data)
        vectors[_STRETCH, j], vectors[_DAMPING, j] = np.sqrt(square), square * from_data / variance
        vectors[_AMOUNTS, j] = vectors[_STRETCH, j] * units[j]
        total += 0.5 * log(square)
    return total


def log_density(
    program: Program, position: Array, gradient: Array, values: Array, scratch: Scratch
) -> float:
    """Return the log density, and write its gradient and the parameters' values."""
    observed, priors, coordinates, shrunk, pool, loop, log_likelihood, forward, backward, learnt = (
        program
    )
    terms, blocks = coordinates.terms, coordinates.blocks
    order = coordinates.order
    adjoint = scratch.adjoint
    vectors = scratch.vectors
    width, n_free, n_positive = len(order), len(coordinates.shares), len(priors.positive)
    n_hyper = len(coordinates.centre) - width
    centre, theta_adjoint = coordinates.centre[n_hyper:], adjoint[n_hyper : n_hyper + width]
    shift, amounts, free = vectors[_SHIFT, :width], vectors[_AMOUNTS], vectors[_FREE, :n_free]
    fill(adjoint, 0.0)
    copy(values[:n_hyper], position)
    total = 0.0
    for k in range(n_positive):
        power = priors.noise_power if k == priors.noise else 2.0
        vectors[_RATIOS, k] = exp(power * (position[k] - coordinates.centre[k]))
    precision = 1.0 / vectors[_RATIOS, priors.noise] if priors.noise >= 0 else 1.0

    total += _stretch(coordinates, position[n_hyper:], vectors)
    total += transform_shrunk(shrunk, position, precision, free, amounts[n_free:], _FORWARD)[0]
    whitened, own_gradient, start = position[n_hyper:], gradient[n_hyper:], n_free
    for k in range(len(blocks) + 1):
        stop = blocks[k]["start"] if k < len(blocks) else width
        for j in range(start, stop):
            amounts[j] -= centre[order[j]]
        start = stop
        if k < len(blocks):
            own = (blocks[k], coordinates.pseudo_data, position[blocks[k]["scale"]], precision)
            total += learnt(*own, whitened, amounts, own_gradient, vectors, _FORWARD)[0]
    fill(free, 0.0)
    add_combination(free, amounts[:width], coordinates.whitening, _FIRST)
    for j in range(width):
        k = order[j]
        shift[k] = free[j] if j < n_free else amounts[j]
        values[n_hyper + k] = centre[k] + shift[k]
        if j < n_free:
            value, theta_adjoint[k] = location_log_density(values[n_hyper + k], priors.location[k])
            total += value
    for k in range(n_positive):
        noise = values[priors.anchor] - priors.log_unit if k == priors.tau else 0.0
        value, derivative = positive_log_density(position[k] - noise, priors.positive[k])
        adjoint[k] += derivative
        adjoint[priors.anchor] -= derivative * (k == priors.tau)
        total += value
    stored = values[len(position) :]
    fill(stored, 0.0)
    gather(stored, pool, _FIRST, values)
    shared = (coordinates.pseudo_data, pool, priors.pairs, n_positive, position)
    for k in range(len(terms)):
        total += forward(terms[k], *shared, values, shift, precision, scratch)

    constants = scratch.constants
    for k in range(len(priors.shifts)):
        constants[0, k], constants[1, k] = priors.shifts[k] + exp(position[k]), 0.0
    total += log_likelihood(loop, observed, pool, terms, values, scratch)
    for k in range(len(priors.shifts)):
        adjoint[k] += constants[1, k] * exp(position[k])

    precision_adjoint = 0.0
    for k in range(len(terms) - 1, -1, -1):
        value, derivative = backward(terms[k], *shared, gradient, theta_adjoint, precision, scratch)
        total += value
        precision_adjoint += derivative
    scatter(adjoint, pool, _FIRST, adjoint[len(position) :])
    for j in range(n_free):
        free[j] = theta_adjoint[order[j]]
    for j in range(width):
        amounts[j] = theta_adjoint[order[j]] if j >= n_free else 0.0
    add_dots(amounts[:width], free, coordinates.whitening, _FIRST)
    for j in range(n_free):
        derivative = gradient[n_hyper + j] = vectors[_STRETCH, j] * amounts[j]
        in_stretch = (derivative * position[n_hyper + j] + 1.0) * vectors[_DAMPING, j]
        for k in range(n_positive):
            half_power = 0.5 * priors.noise_power if k == priors.noise else 1.0
            adjoint[k] += half_power * in_stretch * coordinates.shares[j, k] * vectors[_RATIOS, k]
    for k in range(len(blocks) - 1, -1, -1):
        own = (blocks[k], coordinates.pseudo_data, position[blocks[k]["scale"]], precision)
        in_scale, derivative = learnt(*own, whitened, amounts, own_gradient, vectors, _BACKWARD)
        adjoint[blocks[k]["scale"]] += in_scale
        precision_adjoint += derivative
    copy(gradient[:n_hyper], adjoint)
    precision_adjoint += transform_shrunk(
        shrunk, position, precision, amounts[n_free:], gradient, _BACKWARD
    )[1]
    if priors.noise >= 0:
        gradient[priors.noise] -= priors.noise_power * precision_adjoint
    return total
