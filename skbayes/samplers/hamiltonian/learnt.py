"""From whitened to actual coefficients under a learnt scale, and the gradient back.

Each coefficient is first given the sd that its own information and the scale imply. Along the
block's directions that is then corrected to the mean and sd of their pseudo-data, whose information
and scores are multiplied by k as the noise changes. The map is exact whatever those are.

Where classes can be separated, the posterior is a cone that grows with the scale, as no pseudo-data
say. So a share of any change in the log scale, the *dilation*, stretches the coefficients instead.
"""

from typing import Any

import numpy as np

from skbayes.model.special import exp, log
from skbayes.samplers.compiled.jit import constant, inlined
from skbayes.samplers.compiled.vectors import add_combination, add_dots, add_scaled, copy, fill
from skbayes.support.types import Array

_FIRST = constant(0)
# The rows of `Scratch.vectors`. The first three are kept for the backward pass.
_Z, _ALONG, _SCORES, _WORK = range(6, 10)


@inlined
def _views(block: Any, pseudo_data: Array) -> tuple[Array, Array, Array, Array]:
    """Return the units and the diagonal; the information, the scores and the diagonal along the
    directions; the directions; and the coupling."""
    width, rank, n_earlier = block["width"], block["rank"], block["n_earlier"]
    own = pseudo_data[block["pseudo_data"] :]
    by_coefficient, own = own[: 2 * width].reshape((2, width)), own[2 * width :]
    by_direction, own = own[: 3 * rank].reshape((3, rank)), own[3 * rank :]
    directions, own = own[: rank * width].reshape((rank, width)), own[rank * width :]
    return (
        by_coefficient,
        by_direction,
        directions,
        own[: rank * n_earlier].reshape((rank, n_earlier)),
    )


def transform_learnt(
    block: Any,
    pseudo_data: Array,
    log_scale: float,
    k: float,
    whitened: Array,
    amounts: Array,
    gradient: Array,
    vectors: Array,
    backward: bool,
) -> tuple[float, float]:
    """Forward, write the coefficients into `amounts`; return their log prior and log Jacobian, and 0.

    The earlier `amounts` are those coefficients' distances from the centre. Backward, `amounts` is
    the gradient in them, and is added to; return the derivatives in the log scale and in log k.
    """
    start, width, rank = block["start"], block["width"], block["rank"]
    by_coefficient, by_direction, directions, coupling = _views(block, pseudo_data)
    units, diagonal = by_coefficient[0], by_coefficient[1]
    information, diagonal_along = by_direction[0], by_direction[2]
    own, earlier = amounts[start : start + width], amounts[start - block["n_earlier"] : start]
    u, z, work = whitened[start:], vectors[_Z, start : start + width], vectors[_WORK, :rank]
    along, scores = vectors[_ALONG, start : start + rank], vectors[_SCORES, start : start + rank]
    log_stretch, is_whole = block["dilation"] * (log_scale - block["centre"]), rank == width
    stretch, log_scale = exp(log_stretch), log_scale - log_stretch
    prior, total, in_k, in_stretch = exp(-2.0 * log_scale), 0.0, 0.0, 0.0
    if not backward:
        for j in range(width):
            precision = k * diagonal[j] + prior
            z[j] = u[j] / np.sqrt(precision)
            total -= 0.5 * log(precision)
        if is_whole:  # The position is along the directions already.
            copy(along, z)
            fill(z, 0.0)
        else:
            fill(along, 0.0)
            add_dots(along, z, directions, _FIRST)
        copy(scores, by_direction[1])
        add_dots(scores, earlier, coupling, _FIRST)
        for i in range(rank):
            variance = 1.0 / (k * information[i] + prior)
            gain = np.sqrt(variance * (k * diagonal_along[i] + prior))
            work[i] = k * scores[i] * variance + (gain - (not is_whole)) * along[i]
            total += log(gain)
        add_combination(z, work, directions, _FIRST)
        for j in range(width):
            own[j] = stretch * units[j] * z[j]
            total -= 0.5 * prior * z[j] * z[j]
        return total - width * log_scale, 0.0

    for j in range(width):
        in_stretch += stretch * units[j] * own[j] * z[j]
        own[j] = stretch * units[j] * own[j] - prior * z[j]
        total += prior * z[j] * z[j] - 1.0
    fill(work, 0.0)
    add_dots(work, own, directions, _FIRST)
    for i in range(rank):
        variance, rough = 1.0 / (k * information[i] + prior), k * diagonal_along[i] + prior
        gain, share = np.sqrt(variance * rough), prior * variance
        through_mean = work[i] * k * scores[i] * variance * share
        through_gain = (share - prior / rough) * (work[i] * gain * along[i] + 1.0)
        total += 2.0 * through_mean + through_gain
        in_k += through_mean + 0.5 * through_gain
        add_scaled(earlier, work[i] * k * variance, coupling[i])
        work[i] *= gain - (not is_whole)
    if is_whole:
        copy(own, work)
    else:
        add_combination(own, work, directions, _FIRST)
    out = gradient[start:]
    for j in range(width):
        variance = 1.0 / (k * diagonal[j] + prior)
        out[j] = own[j] * np.sqrt(variance)
        through_sd = out[j] * u[j] + 1.0
        total += prior * variance * through_sd
        in_k -= 0.5 * (1.0 - prior * variance) * through_sd
    return total + block["dilation"] * (in_stretch - total), in_k
