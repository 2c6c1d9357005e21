"""The compiled log likelihood and its gradient, in cache-sized blocks of rows."""

import functools
from collections.abc import Callable
from typing import Any

from skbayes.model.families import Family, Parameter
from skbayes.model.links import IDENTITY
from skbayes.samplers.compiled.vectors import add_combination, add_dots, copy
from skbayes.samplers.hamiltonian.linear import gather
from skbayes.samplers.hamiltonian.program import BLOCK_ROWS, Observed, Pool, Scratch
from skbayes.support.types import Array


@functools.cache
def family_loop(family: Family, modelled: tuple[Parameter, ...]) -> Callable[..., float]:
    """Return the loop over a block of rows, where the `modelled` parameters have a formula.

    The loop sums the log likelihood, replaces each linear predictor in `etas` by its score, and
    adds the gradient in the first row of `constants` to the second. What it reads from here is fixed
    when it is compiled, so that a parameter which is constant or absent costs nothing in each row.
    """
    kernel, gradient, n_others = family.kernel, family.gradient, len(family.others)
    normalizer, normalizer_gradient = family.normalizer, family.normalizer_gradient
    to_mu, mu_derivative = family.to_kernel, family.to_kernel_derivative
    by_row = not all(parameter.is_odds for parameter in modelled)
    fixed = [parameter for parameter in family.others if parameter not in modelled]
    # Call the other parameters a and b. Each has a row of `etas`, or else a place in `constants`.
    slots = [
        (1 + modelled.index(p), 0, p.link) if p in modelled else (0, fixed.index(p), IDENTITY)
        for p in family.others
    ]
    (a_row, a_place, a_link), (b_row, b_place, b_link), *_ = slots + [(0, 0, IDENTITY)] * 2
    (to_a, a_derivative), (to_b, b_derivative) = a_link.onto(IDENTITY), b_link.onto(IDENTITY)

    def loop(
        y: Array, trials: Array, weights: Array, etas: Array, constants: Array, tally: Array
    ) -> float:
        eta, a_eta, b_eta = etas[0], etas[a_row], etas[b_row]
        a, b, value, in_a, in_b = constants[0, a_place], constants[0, b_place], 0.0, 0.0, 0.0
        for i in range(len(y)):
            at, weight = eta[i], weights[i]
            a_at, b_at = a_eta[i] if a_row else a, b_eta[i] if b_row else b
            others = (to_a(a_at), to_b(b_at))[:n_others]
            term = kernel(y[i], trials[i], to_mu(at), *others)
            own = gradient(y[i], trials[i], to_mu(at), *others) + (0.0, 0.0)  # noqa: RUF005
            a_score, b_score = own[1], own[2]
            if by_row:
                term += normalizer(y[i], *others)
                rest = normalizer_gradient(y[i], *others) + (0.0, 0.0)  # noqa: RUF005
                a_score, b_score = a_score + rest[0], b_score + rest[1]
            value += weight * term
            eta[i] = weight * own[0] * mu_derivative(at)
            in_a, in_b = in_a + weight * a_score, in_b + weight * b_score
            if a_row:
                a_eta[i] = weight * a_score * a_derivative(a_at)
            if b_row:
                b_eta[i] = weight * b_score * b_derivative(b_at)
        others = (a, b)[:n_others]
        for i in range(0 if by_row else len(tally) // 2):
            weight = tally[2 * i + 1]
            value += weight * normalizer(tally[2 * i], *others)
            rest = normalizer_gradient(tally[2 * i], *others) + (0.0, 0.0)  # noqa: RUF005
            in_a, in_b = in_a + weight * rest[0], in_b + weight * rest[1]
        if n_others > 0 and not a_row:
            constants[1, a_place] += in_a
        if n_others > 1 and not b_row:
            constants[1, b_place] += in_b
        return value

    loop.__name__ = "_".join(
        [type(family).__name__, family.link.name, *(p.name for p in modelled), "loop"]
    )
    return loop


def log_likelihood(
    loop: Any, observed: Observed, pool: Pool, terms: Array, values: Array, scratch: Scratch
) -> float:
    """Return the value. Add the gradient to the adjoint, and to that of the constants."""
    adjoint, columns, by_row, total = scratch.adjoint, observed.columns, observed.by_row, 0.0
    for start in range(0, by_row.shape[1], BLOCK_ROWS):
        stop = min(start + BLOCK_ROWS, by_row.shape[1])
        for backward in (False, True):
            if backward:
                y, trials = by_row[0, start:stop], by_row[1, start:stop]
                weights, tally = by_row[2, start:stop], observed.tally
                tally = tally[: 0 if start else len(tally)]
                total += loop(y, trials, weights, scratch.etas, scratch.constants, tally)
            for k in range(len(observed.predictors)):
                own, eta = observed.predictors[k], scratch.etas[k, : stop - start]
                dense, first, n_dense = columns[own["column"] :], own["start"], own["n_dense"]
                if backward:
                    add_dots(adjoint[first : first + n_dense], eta, dense, start)
                else:
                    copy(eta, by_row[3 + k, start:stop])
                    add_combination(eta, values[first : first + n_dense], dense, start)
                if own["sparse_row"] >= 0 and backward:
                    copy(scratch.scores[k, start:stop], eta)
                elif own["sparse_row"] >= 0:
                    gather(eta, pool, own["sparse_row"] + start, values)
            for k in range(len(terms)):
                term, codes = terms[k], observed.codes[k, start:stop]
                eta = scratch.etas[term["predictor"], : stop - start]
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
    for k in range(len(observed.predictors)):  # Gathering by the transpose beats scattering.
        own = observed.predictors[k]
        if own["sparse_row"] >= 0:
            sums = adjoint[own["start"] : own["start"] + own["n_sparse"]]
            gather(sums, pool, own["sparse_row"] + by_row.shape[1], scratch.scores[k])
    return total
