"""The compiled log likelihood and its gradient, in cache-sized blocks of rows."""

import functools
from typing import Any

from skbayes.model.family import Family
from skbayes.model.special import exp, expit, log
from skbayes.samplers.compiled.jit import inlined, kernel
from skbayes.samplers.compiled.vectors import add_combination, add_dots, copy, fill
from skbayes.samplers.hamiltonian.linear import gather, scatter
from skbayes.samplers.hamiltonian.program import (
    BLOCK_ROWS,
    CONSTANT_SIGMA,
    MODELLED_SIGMA,
    NO_SIGMA,
    Pool,
    Rows,
    Scratch,
)
from skbayes.support.types import Array


@functools.cache
def family_loop(family: Family) -> Any:
    """Return the loop that sums a family's terms, and replaces eta by the gradient in it."""
    log_kernel, gradient = family.kernel, family.gradient
    normalizer, normalizer_slope = family.normalizer, family.normalizer_slope

    def loop(y: Array, trials: Array, weights: Array, eta: Array, aux: float, tally: Array) -> Any:
        value, aux_slope = 0.0, 0.0
        for i in range(len(eta)):
            at, weight = eta[i], weights[i]
            slope, in_aux = gradient(y[i], trials[i], at, aux)
            value += weight * log_kernel(y[i], trials[i], at, aux)
            aux_slope += weight * in_aux
            eta[i] = weight * slope
        for i in range(len(tally) // 2):
            value += tally[2 * i + 1] * normalizer(tally[2 * i], aux)
            aux_slope += tally[2 * i + 1] * normalizer_slope(tally[2 * i], aux)
        return value, aux_slope

    loop.__name__ = f"{family.name}_loop"
    return loop


def bernoulli_loop(
    y: Array, trials: Array, weights: Array, eta: Array, aux: float, tally: Array
) -> Any:
    """The binomial loop for single, unweighted trials: one log of a product replaces a log a row.

    Each factor is at most 2, so a block's product cannot overflow.
    """
    value, product = 0.0, 1.0
    for i in range(len(eta)):
        at = eta[i]
        value += y[i] * at - 0.5 * (at + abs(at))
        product *= 1.0 + exp(-abs(at))
        eta[i] = y[i] - expit(at)
    return value - log(product), 0.0


@kernel
def _softmax_terms(y: Array, weights: Array, etas: Array, n_classes: int) -> float:
    """Sum the log probabilities, and replace each class's predictor by the gradient in it."""
    largest, total = etas[n_classes, : len(y)], etas[n_classes + 1, : len(y)]
    copy(largest, etas[0])
    fill(total, 0.0)
    for k in range(1, n_classes):
        eta = etas[k]
        for i in range(len(y)):
            largest[i] = eta[i] if eta[i] > largest[i] else largest[i]
    value = 0.0
    for k in range(n_classes):
        eta = etas[k]
        for i in range(len(y)):
            shifted = eta[i] - largest[i]
            value += weights[i] * shifted if y[i] == k else 0.0
            eta[i] = exp(shifted)
            total[i] += eta[i]
    for i in range(len(y)):
        value -= weights[i] * log(total[i])
        total[i] = weights[i] / total[i]
    for k in range(n_classes):
        eta = etas[k]
        for i in range(len(y)):
            eta[i] = (weights[i] if y[i] == k else 0.0) - eta[i] * total[i]
    return value


@inlined
def _block_terms(
    family: Any, rows: Rows, start: int, stop: int, etas: Array, log_sigma: float, aux: float
) -> Any:
    """Return one block's log likelihood and its derivatives in log sigma and in aux.

    The linear predictors in `etas` are replaced by the gradient in them.
    """
    y, weights = rows.observed[0, start:stop], rows.observed[2, start:stop]
    if rows.is_softmax:
        return _softmax_terms(y, weights, etas, len(rows.outputs)), 0.0, 0.0
    n = stop - start
    eta, sigmas, precision, z = etas[0, :n], etas[1, :n], etas[2, :n], etas[3, :n]
    value, sigma_slope = 0.0, 0.0
    if rows.sigma_kind == MODELLED_SIGMA:
        for i in range(n):
            precision[i] = exp(-sigmas[i])
    elif rows.sigma_kind == CONSTANT_SIGMA:
        fill(sigmas, log_sigma)
        fill(precision, exp(-log_sigma))
    if rows.sigma_kind != NO_SIGMA:
        for i in range(n):
            z[i] = eta[i] = (eta[i] - y[i]) * precision[i]
            value -= weights[i] * sigmas[i]
        y = rows.observed[3, :n]
    tally = rows.tally[: 0 if start else len(rows.tally)]
    terms, aux_slope = family(y, rows.observed[1, start:stop], weights, eta, aux, tally)
    if rows.sigma_kind != NO_SIGMA:
        for i in range(n):
            slope = -eta[i] * z[i] - weights[i]
            sigmas[i] = slope
            sigma_slope += slope
            eta[i] *= precision[i]
    return value + terms, sigma_slope, aux_slope


def log_likelihood(
    family: Any, rows: Rows, pool: Pool, terms: Array, values: Array, aux: float, scratch: Scratch
) -> tuple[float, float]:
    """Add the gradient in the values to the adjoint. Return the value and its derivative in aux."""
    adjoint, columns, n_rows = scratch.adjoint, rows.columns, rows.observed.shape[1]
    total, aux_slope = 0.0, 0.0
    for start in range(0, n_rows, BLOCK_ROWS):
        stop = min(start + BLOCK_ROWS, n_rows)
        for backward in (False, True):
            if backward:
                value, in_sigma, in_aux = _block_terms(
                    family, rows, start, stop, scratch.etas, values[0], aux
                )
                total += value
                aux_slope += in_aux
                if rows.sigma_kind == CONSTANT_SIGMA:
                    adjoint[0] += in_sigma
            for k in range(len(rows.outputs)):
                output, eta = rows.outputs[k], scratch.etas[k, : stop - start]
                dense, first, n_dense = (
                    columns[output["column"] :],
                    output["start"],
                    output["n_dense"],
                )
                if backward:
                    add_dots(adjoint[first : first + n_dense], eta, dense, start)
                else:
                    copy(eta, rows.observed[4 + k, start:stop])
                    add_combination(eta, values[first : first + n_dense], dense, start)
                if output["sparse_row"] >= 0 and backward:
                    scatter(adjoint, pool, output["sparse_row"] + start, eta)
                elif output["sparse_row"] >= 0:
                    gather(eta, pool, output["sparse_row"] + start, values)
            for k in range(len(terms)):
                term, codes = terms[k], rows.codes[k, start:stop]
                eta = scratch.etas[term["output"], : stop - start]
                for j in range(term["n_effects"]):
                    column = columns[term["column"] + j, start:stop]
                    first = term["start"] + j * term["n_levels"]
                    effects = adjoint[first:] if backward else values[first:]
                    if backward:
                        for i in range(len(eta)):
                            effects[codes[i]] += eta[i] * column[i]
                    else:
                        for i in range(len(eta)):
                            eta[i] += effects[codes[i]] * column[i]
    return total, aux_slope
