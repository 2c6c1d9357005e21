"""From whitened to actual group effects, and the gradient back.

Let L be the Cholesky factor of the group covariance, and let Gaussian pseudo-data give a level the
information H and the score h, both multiplied by k as the level's noise changes. Then the
level's standardised effect a, with b = L a, is nearly normal with precision P = I + k L'HL = R R'
and mean k P^-1 L'h. The sampler moves u, where a = R'^-1 (c + u) and c = k R^-1 L'h. That is
non-centred for a level with little data, centred for one with much, and exact whatever H and h are.
"""

from typing import Any

import numpy as np

from skbayes.model.densities import fill_covariance_root, partial_correlation_log_density
from skbayes.model.special import exp, log
from skbayes.samplers.compiled.jit import constant, inlined, kernel
from skbayes.samplers.compiled.vectors import add_scaled, copy, dot, fill
from skbayes.samplers.hamiltonian.linear import gather, multiply, scatter
from skbayes.samplers.hamiltonian.program import N_PLANES, Pool, Scratch
from skbayes.samplers.planes import add_product, invert_cholesky, scale_by
from skbayes.support.types import Array

# The planes that the backward pass reads; the rest are temporary.
_L, _HL, _R_INVERSE, _SCORE, _C, _A, _K, _ONE, _TWO, _THREE, _U_ADJOINT, _V = range(12)
_PLAIN, _TRANSPOSED = constant(False), constant(True)
_VECTOR, _MAX_LOG_K = constant(1), 60.0


@inlined
def _views(term: Any, pseudo_data: Array, scratch: Scratch) -> tuple[Array, Array, Array]:
    """Return the term's planes, its H, and its h.

    After h come its derivative in each coefficient, and any constant in each level's log k.
    """
    size, n_levels = term["n_effects"], term["n_levels"]
    area = size * size * n_levels
    planes = scratch.planes[term["planes"] :][: N_PLANES * area]
    own = pseudo_data[term["pseudo_data"] :]
    shape = (size, size, n_levels)
    return planes.reshape((N_PLANES, *shape)), own[:area].reshape(shape), own[area:]


@kernel
def _covariance_root(term: Any, pairs: Array, n_positive: int, t: Array, scratch: Scratch) -> None:
    """Write L into the second of the small matrices."""
    size, angles, root = term["n_effects"], scratch.small[0], scratch.small[1]
    sd = scratch.etas[0, :size]
    for i in range(size):
        sd[i] = exp(t[term["sd"] + i])
        fill(angles[i], 0.0)
        fill(root[i], 0.0)
    for k in range(term["angle"], term["angle"] + term["n_angles"]):
        angles[int(pairs[k - n_positive, 0]), int(pairs[k - n_positive, 1])] = t[k]
    fill_covariance_root(sd, angles, root)


def forward(
    term: Any,
    pseudo_data: Array,
    pool: Pool,
    pairs: Array,
    n_positive: int,
    position: Array,
    values: Array,
    shift: Array,
    k: float,
    scratch: Scratch,
) -> float:
    """Write the term's effects into `values`; return their log prior and log Jacobian."""
    size, n_levels, first = term["n_effects"], term["n_levels"], term["start"]
    planes, information, scores = _views(term, pseudo_data, scratch)
    _covariance_root(term, pairs, n_positive, position, scratch)
    root = scratch.small[1]
    for i in range(size):
        score = planes[_SCORE, i, 0]
        copy(score, scores[i * n_levels :])
        for j in range(len(shift)):
            add_scaled(score, shift[j], scores[((j + 1) * size + i) * n_levels :])
        if term["coupling_row"] >= 0:
            gather(score, pool, term["coupling_row"] + i * n_levels, values)
        for j in range(size):
            fill(planes[_L, i, j], root[i, j])
    multiply(planes[_HL], k, information, _PLAIN, planes[_L], size)
    if term["noise_row"] >= 0:
        own_k = planes[_K, 0, 0]
        copy(own_k, scores[(len(shift) + 1) * size * n_levels :])
        gather(own_k, pool, term["noise_row"], values)
        for level in range(n_levels):  # Any further, and rounding would decide the density.
            own_k[level] = exp(own_k[level]) if own_k[level] < _MAX_LOG_K else np.nan
        for i in range(size):
            scale_by(planes[_SCORE, i, 0], own_k)
            for j in range(size):
                scale_by(planes[_HL, i, j], own_k)
    multiply(planes[_ONE], 1.0, planes[_L], _TRANSPOSED, planes[_HL], size)
    invert_cholesky(planes[_R_INVERSE], planes[_ONE], 1.0)
    multiply(planes[_ONE], k, planes[_L], _TRANSPOSED, planes[_SCORE], _VECTOR)
    multiply(planes[_C], 1.0, planes[_R_INVERSE], _PLAIN, planes[_ONE], _VECTOR)
    for i in range(size):
        copy(planes[_ONE, i, 0], planes[_C, i, 0])
        add_scaled(planes[_ONE, i, 0], 1.0, position[first + i * n_levels :])
    multiply(planes[_A], 1.0, planes[_R_INVERSE], _TRANSPOSED, planes[_ONE], _VECTOR)
    multiply(planes[_ONE], 1.0, planes[_L], _PLAIN, planes[_A], _VECTOR)
    total = 0.0
    for i in range(size):
        copy(values[first + i * n_levels :][:n_levels], planes[_ONE, i, 0])
        a, pivot = planes[_A, i, 0], planes[_R_INVERSE, i, i]
        for level in range(n_levels):
            total += log(pivot[level]) - 0.5 * a[level] * a[level]
    return total


def backward(
    term: Any,
    pseudo_data: Array,
    pool: Pool,
    pairs: Array,
    n_positive: int,
    position: Array,
    gradient: Array,
    theta_adjoint: Array,
    k: float,
    scratch: Scratch,
) -> tuple[float, float]:
    """Carry the adjoint of the effects back to everything that they were made from.

    Returns the log prior of the term's correlations, and the derivative in log k.
    """
    size, n_levels, first = term["n_effects"], term["n_levels"], term["start"]
    planes, _, scores = _views(term, pseudo_data, scratch)
    adjoint, root_adjoint = scratch.adjoint, scratch.small[2]
    for i in range(size):
        copy(planes[_ONE, i, 0], adjoint[first + i * n_levels :])
    multiply(planes[_TWO], 1.0, planes[_L], _TRANSPOSED, planes[_ONE], _VECTOR)
    for i in range(size):
        add_scaled(planes[_TWO, i, 0], -1.0, planes[_A, i, 0])
    multiply(planes[_U_ADJOINT], 1.0, planes[_R_INVERSE], _PLAIN, planes[_TWO], _VECTOR)
    multiply(planes[_V], k, planes[_R_INVERSE], _TRANSPOSED, planes[_U_ADJOINT], _VECTOR)
    multiply(planes[_TWO], 1.0, planes[_L], _PLAIN, planes[_V], _VECTOR)
    k_adjoint = 0.0
    for i in range(size):
        u_adjoint, score_adjoint = planes[_U_ADJOINT, i, 0], planes[_TWO, i, 0]
        copy(gradient[first + i * n_levels :][:n_levels], u_adjoint)
        k_adjoint += dot(u_adjoint, planes[_C, i, 0])
        if term["noise_row"] >= 0:
            scale_by(score_adjoint, planes[_K, 0, 0])
        for j in range(len(theta_adjoint)):
            theta_adjoint[j] += dot(score_adjoint, scores[((j + 1) * size + i) * n_levels :])
        if term["coupling_row"] >= 0:
            scatter(adjoint, pool, term["coupling_row"] + i * n_levels, score_adjoint)
        for j in range(i + 1):
            root_adjoint[i, j] = dot(planes[_ONE, i, 0], planes[_A, j, 0])
            root_adjoint[i, j] += dot(planes[_SCORE, i, 0], planes[_V, j, 0])
            # Twice the symmetric gradient in R^-1 P R'^-1, through R, c and the determinant.
            entry = planes[_THREE, i, j]
            fill(entry, -1.0 if i == j else 0.0)
            add_product(entry, -1.0, position[first + i * n_levels :], planes[_U_ADJOINT, j, 0])
            add_product(entry, -1.0, u_adjoint, planes[_C, j, 0])
            add_product(entry, -1.0, planes[_U_ADJOINT, j, 0], planes[_C, i, 0])
            if j < i:
                copy(planes[_THREE, j, i], entry)
    multiply(planes[_ONE], 1.0, planes[_THREE], _PLAIN, planes[_R_INVERSE], size)
    multiply(planes[_TWO], 1.0, planes[_R_INVERSE], _TRANSPOSED, planes[_ONE], size)

    _covariance_root(term, pairs, n_positive, position, scratch)
    root = scratch.small[1]
    for i in range(size):
        for j in range(i + 1):
            through_precision = 0.0
            for m in range(size):
                through_precision += dot(planes[_HL, i, m], planes[_TWO, m, j])
            root_adjoint[i, j] += through_precision
            k_adjoint += 0.5 * through_precision * root[i, j]
        adjoint[term["sd"] + i] += dot(root[i, : i + 1], root_adjoint[i])
    if term["noise_row"] >= 0:  # The same terms as those of `k_adjoint`, level by level.
        by_level = planes[_K, 0, 0]
        fill(by_level, 0.0)
        for i in range(size):
            add_product(by_level, 1.0, planes[_U_ADJOINT, i, 0], planes[_C, i, 0])
            for j in range(i + 1):
                for m in range(size):
                    add_product(by_level, 0.5 * root[i, j], planes[_HL, i, m], planes[_TWO, m, j])
        scatter(adjoint, pool, term["noise_row"], by_level)
    log_prior = 0.0
    for m in range(term["angle"], term["angle"] + term["n_angles"]):
        pair = pairs[m - n_positive]
        i, j = int(pair[0]), int(pair[1])
        value, derivative = partial_correlation_log_density(position[m], pair[2])
        later, partial = root[i, j + 1 : i + 1], np.tanh(position[m])
        derivative += root_adjoint[i, j] * np.sqrt(dot(later, later) * (1.0 - partial * partial))
        adjoint[m] += derivative - partial * dot(later, root_adjoint[i, j + 1 :])
        log_prior += value
    return log_prior, k_adjoint
