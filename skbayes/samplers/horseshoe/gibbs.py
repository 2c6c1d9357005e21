"""The compiled Gibbs sweep.

Given the Polya-Gamma weights, or sigma, the likelihood is ``exp(-|z - R theta|^2 / 2)`` with R
having no more rows than the data or than there are coefficients. Each sweep then

1. updates each local scale with its own coefficient integrated out, and redraws that coefficient;
2. updates tau with the products ``tau * local`` held fixed, then the slab, and sigma;
3. updates tau and sigma with all coefficients integrated out (Johndrow et al. 2020); and
4. draws all coefficients together, by one system in R's rows (Bhattacharya et al. 2016).

Where the slab may be either small or large, step 3 sometimes proposes to jump from one to the other.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from skbayes.model.densities import positive_log_density
from skbayes.model.special import softplus
from skbayes.model.terms.shrinkage import shrunk_variance
from skbayes.samplers.compiled.jit import constant, kernel
from skbayes.samplers.compiled.vectors import add_scaled, copy, dot, fill
from skbayes.samplers.horseshoe.polya_gamma import polya_gamma
from skbayes.support.types import Array

TAU, SLAB, SIGMA, LOCAL = range(4)
_CURRENT, _PROPOSED = constant(0), constant(1)
_N_STRETCHES = 8


class Regression(NamedTuple):
    """The model, with each coefficient measured from its prior mean in units of its prior scale."""

    columns: Array  # (n_coefficients, n_rows). For a Gaussian model, a root of the cross-products.
    target: Array  # What the columns are to fit; under the logit, successes minus half the trials.
    offset: Array
    counts: Array  # The weighted trials of each row, or nothing for a Gaussian model.
    total: float  # The sum of the weights.
    shrunk: Array
    constants: Array  # (4, 8): the priors of tau, the slab, sigma and a local scale.
    period: int  # Steps 2 to 4 cost the most in a wide model, and run once in this many rounds.
    noise_power: float  # 1 if the prior of tau is that of tau over sigma, else 0.
    jump: Array  # What to add to, or take from, the three log scales; or nothing.
    gram: Any = None  # The compiled `gram`.


class State(NamedTuple):
    """One chain's state and working memory."""

    scales: Array  # The logs of tau, the slab, sigma and then the local scale of each coefficient.
    theta: Array
    sd: Array  # (2, n_coefficients): the prior sds, current and proposed.
    weighted: Array  # (n_coefficients + 1, n_rows): the weighted columns and then z.
    root: Array  # (n_coefficients + 1, rank): the same, reduced if there are many rows.
    scaled: Array  # (n_coefficients, rank)
    systems: Array  # (2, rank, rank)
    vectors: Array  # (3, n_rows)
    tuning: Array  # The step of the marginal move, and the number of sweeps so far.


def gram(matrix: Array, of_rows: bool, out: Array) -> None:
    """Write the inner products of the rows, or of the columns. Its BLAS call makes it a unit."""
    if of_rows:
        np.dot(matrix, matrix.T, out)
    else:
        np.dot(matrix.T, matrix, out)


@kernel
def _accept(log_ratio: float) -> bool:
    return -np.random.standard_exponential() < log_ratio


@kernel
def _log_prior(regression: Regression, which: int, t: float) -> float:
    return positive_log_density(t, regression.constants[which])[0]


@kernel
def _log_prior_ratio(regression: Regression, which: int, t: float, step: float) -> float:
    return _log_prior(regression, which, t + step) - _log_prior(regression, which, t)


@kernel
def _cholesky(matrix: Array) -> None:
    """Overwrite with the lower Cholesky factor; a column that adds nothing becomes zero."""
    for i in range(len(matrix)):
        row, size = matrix[i], matrix[i, i]
        for j in range(i):
            row[j] = (row[j] - dot(row[:j], matrix[j])) / matrix[j, j] if matrix[j, j] > 0 else 0.0
        left = size - dot(row[:i], row)
        row[i] = math.sqrt(left) if left > 1e-14 * size else 0.0
        fill(row[i + 1 :], 0.0)


@kernel
def _solve_lower(lower: Array, values: Array) -> None:
    for i in range(len(lower)):
        values[i] = (values[i] - dot(lower[i, :i], values)) / lower[i, i]


@kernel
def _rescale(regression: Regression, state: State, eta: Array) -> None:
    """Stretch all coefficients, tau and the slab together, under the logistic likelihood itself.

    The Polya-Gamma weights pin the size of the linear predictor, which the data leave loose when
    the classes are nearly separable.
    """
    theta, scales = state.theta, state.scales
    squares = dot(theta, theta)
    for j in regression.shrunk:
        squares -= theta[j] ** 2
    current, best = 0.0, 0.0
    for attempt in range(_N_STRETCHES):
        proposed = current + 0.4 * np.random.standard_normal() * (attempt > 0)
        stretch = math.exp(proposed)
        value = (len(theta) - len(regression.shrunk)) * proposed - 0.5 * squares * stretch**2
        value += _log_prior(regression, TAU, scales[TAU] + proposed)
        value += _log_prior(regression, SLAB, scales[SLAB] + proposed)
        for i in range(len(eta)):
            at = regression.offset[i] + stretch * eta[i]
            value += regression.target[i] * at - regression.counts[i] * (softplus(at) - 0.5 * at)
        if attempt == 0 or _accept(value - best):
            current, best = proposed, value
    scales[TAU] += current
    scales[SLAB] += current
    add_scaled(theta, math.expm1(current), theta)
    add_scaled(eta, math.expm1(current), eta)


@kernel
def _augment(regression: Regression, state: State) -> None:
    """Draw the Polya-Gamma weights, and form R and z."""
    width, weighted, eta = len(state.theta), state.weighted, state.vectors[0]
    fill(eta, 0.0)
    for j in range(width):
        add_scaled(eta, state.theta[j], regression.columns[j])
    if len(eta) < 10 * width:
        _rescale(regression, state, eta)
    for i in range(len(eta)):
        eta[i] = root = math.sqrt(polya_gamma(regression.counts[i], regression.offset[i] + eta[i]))
        weighted[width, i] = (
            regression.target[i] / root - root * regression.offset[i] if root else 0.0
        )
    for j in range(width):
        column, source = weighted[j], regression.columns[j]
        for i in range(len(eta)):
            column[i] = source[i] * eta[i]
    if state.root.shape[1] < len(eta):
        regression.gram(weighted, True, state.root)
        _cholesky(state.root)


@kernel
def _jump_density(t: float, slab: float) -> float:
    """The density, up to a constant, of a Laplace jump to either the spike or the `slab`."""
    return math.exp(-abs(t)) + math.exp(-abs(t - slab))


@kernel
def _update_locals(regression: Regression, state: State, residual: Array) -> None:
    scales, theta, root = state.scales, state.theta, state.root
    precision, slab_precision = math.exp(-2.0 * scales[SIGMA]), math.exp(-2.0 * scales[SLAB])
    slab = max(scales[SLAB] - scales[TAU] - 0.5, 2.0)
    for j in regression.shrunk:
        information = precision * dot(root[j], root[j])
        score = precision * dot(root[j], residual) + information * theta[j]
        current = scales[LOCAL + j]
        choice, asymmetry = np.random.random(), 1.0
        proposed = np.random.standard_exponential() * (1.0 if (8 * choice) % 1 < 0.5 else -1.0)
        if choice < 0.25:
            proposed += current
        else:
            proposed += slab * (choice < 0.625)
            asymmetry = _jump_density(current, slab) / _jump_density(proposed, slab)
        old = shrunk_variance(scales[TAU] + current, slab_precision)
        new = shrunk_variance(scales[TAU] + proposed, slab_precision)
        old_gain, new_gain = 1.0 + old * information, 1.0 + new * information
        log_ratio = 0.5 * score * score * (new / new_gain - old / old_gain)
        log_ratio += math.log(asymmetry * math.sqrt(old_gain / new_gain))
        if _accept(
            log_ratio
            + _log_prior(regression, LOCAL, proposed)
            - _log_prior(regression, LOCAL, current)
        ):
            scales[LOCAL + j], variance = proposed, new / new_gain
            drawn = variance * score + math.sqrt(variance) * np.random.standard_normal()
            add_scaled(residual, theta[j] - drawn, root[j])
            theta[j] = drawn


@kernel
def _update_given_coefficients(regression: Regression, state: State, residual: Array) -> None:
    scales, shrunk = state.scales, regression.shrunk
    step = 3.0 / math.sqrt(len(shrunk)) * np.random.standard_normal()
    relative = scales[TAU] - regression.noise_power * scales[SIGMA]
    log_ratio = _log_prior_ratio(regression, TAU, relative, step)
    for j in shrunk:
        log_ratio += _log_prior_ratio(regression, LOCAL, scales[LOCAL + j], -step)
    if _accept(log_ratio):
        scales[TAU] += step
        for j in shrunk:
            scales[LOCAL + j] -= step

    proposed = scales[SLAB] + 0.8 * np.random.standard_normal()
    old, new = math.exp(-2.0 * scales[SLAB]), math.exp(-2.0 * proposed)
    log_ratio = _log_prior(regression, SLAB, proposed) - _log_prior(regression, SLAB, scales[SLAB])
    for j in shrunk:
        variance = shrunk_variance(scales[TAU] + scales[LOCAL + j], old)
        log_ratio += 0.5 * (math.log1p((new - old) * variance) - (new - old) * state.theta[j] ** 2)
    if _accept(log_ratio):
        scales[SLAB] = proposed

    squares = dot(residual, residual)
    for _ in range(0 if len(regression.counts) else 6):
        current = scales[SIGMA]
        step = 1.7 / math.sqrt(regression.total) * np.random.standard_normal()
        misfit = 0.5 * squares * math.exp(-2.0 * current) * math.expm1(-2.0 * step)
        relative = scales[TAU] - regression.noise_power * current
        log_ratio = _log_prior_ratio(regression, TAU, relative, -regression.noise_power * step)
        log_ratio += _log_prior_ratio(regression, SIGMA, current, step)
        if _accept(log_ratio - regression.total * step - misfit):
            scales[SIGMA] += step


@kernel
def _log_marginal(
    regression: Regression, state: State, slot: int, log_tau: float, log_sigma: float
) -> float:
    """Factor ``I + R diag(sd^2) R' / sigma^2`` into `slot`, and integrate the coefficients out."""
    sd, system, solved = state.sd[slot], state.systems[slot], state.vectors[1]
    slab_precision, inverse_sigma = math.exp(-2.0 * state.scales[SLAB]), math.exp(-log_sigma)
    for j in regression.shrunk:
        sd[j] = math.sqrt(shrunk_variance(log_tau + state.scales[LOCAL + j], slab_precision))
    for j in range(len(sd)):
        fill(state.scaled[j], 0.0)
        add_scaled(state.scaled[j], sd[j] * inverse_sigma, state.root[j])
    regression.gram(state.scaled, False, system)
    value = _log_prior(regression, TAU, log_tau - regression.noise_power * log_sigma)
    if not len(regression.counts):
        value += _log_prior(regression, SIGMA, log_sigma) - regression.total * log_sigma
    for i in range(len(system)):
        system[i, i] += 1.0
        solved[i] = state.root[-1, i] * inverse_sigma
    _cholesky(system)
    _solve_lower(system, solved)
    for i in range(len(system)):
        value -= math.log(system[i, i]) + 0.5 * solved[i] ** 2
    return value if value < np.inf else -np.inf


@kernel
def _draw_coefficients(state: State, slot: int) -> None:
    theta, root, sd, system = state.theta, state.root, state.sd[slot], state.systems[slot]
    inverse_sigma, gap = math.exp(-state.scales[SIGMA]), state.vectors[1, : len(system)]
    for i in range(len(gap)):
        gap[i] = root[-1, i] * inverse_sigma + np.random.standard_normal()
    for j in range(len(theta)):
        theta[j] = sd[j] * np.random.standard_normal()
        add_scaled(gap, -theta[j] * inverse_sigma, root[j])
    _solve_lower(system, gap)
    for i in range(len(gap) - 1, -1, -1):
        gap[i] /= system[i, i]
        add_scaled(gap[:i], -gap[i], system[i])
    for j in range(len(theta)):
        theta[j] += sd[j] ** 2 * inverse_sigma * dot(gap, root[j])


def run_chain(
    regression: Regression,
    state: State,
    seed: int,
    n_sweeps: int,
    thin: int,
    tune: bool,
    out: Array,
    stop: Array,
) -> None:
    """Fill each row of `out` with three log scales and theta, after `thin` rounds of `n_sweeps`."""
    np.random.seed(seed)
    scales, residual = state.scales, state.vectors[2, : state.root.shape[1]]
    for round_number in range(len(out) * thin):
        if stop[0]:
            return
        if len(regression.counts):
            _augment(regression, state)
        for _ in range(n_sweeps):
            copy(residual, state.root[-1])
            for j in range(len(state.theta)):
                add_scaled(residual, -state.theta[j], state.root[j])
            _update_locals(regression, state, residual)
            if (round_number + 1) % regression.period:
                continue
            _update_given_coefficients(regression, state, residual)
            log_tau, log_sigma = scales[TAU], scales[SIGMA]
            log_ratio = -_log_marginal(regression, state, _CURRENT, log_tau, log_sigma)
            log_tau += state.tuning[0] * np.random.standard_normal()
            if not len(regression.counts) and np.random.random() < 0.5:
                step = 1.5 / math.sqrt(regression.total) * np.random.standard_normal()
                log_sigma += step / np.random.random() ** 0.5
            log_slab, jumps = scales[SLAB], len(regression.jump) > 0 and np.random.random() < 0.5
            if jumps:
                sign = 1.0 if np.random.random() < 0.5 else -1.0
                log_tau += sign * regression.jump[TAU]
                log_sigma += sign * regression.jump[SIGMA]
                step = sign * regression.jump[SLAB] + 0.5 * np.random.standard_normal()
                log_ratio += _log_prior_ratio(regression, SLAB, log_slab, step)
                scales[SLAB] += step
            moved = _accept(
                log_ratio + _log_marginal(regression, state, _PROPOSED, log_tau, log_sigma)
            )
            if moved:
                scales[TAU], scales[SIGMA] = log_tau, log_sigma
            else:
                scales[SLAB] = log_slab
            if tune and not jumps:
                state.tuning[0] *= math.exp(
                    (moved - 0.3) / math.sqrt(10.0 + round_number * n_sweeps)
                )
            _draw_coefficients(state, _PROPOSED if moved else _CURRENT)
        state.tuning[1] += 1.0
        copy(out[round_number // thin, :LOCAL], scales)
        copy(out[round_number // thin, LOCAL:], state.theta)
