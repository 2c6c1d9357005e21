"""Means of Chebyshev polynomials over draws, and the quadrature weights that they imply."""

import functools
from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev

from skbayes.support.types import Array, Index, Numeric

_MAX_POWERS = 24


class Span(NamedTuple):
    """The middle and half the width of the range of some draws, each with a last axis of one."""

    middle: Array
    half: Array

    @classmethod
    def of(cls, values: Array) -> "Span":
        """Measure along the last axis."""
        low, high = values.min(axis=-1, keepdims=True), values.max(axis=-1, keepdims=True)
        return cls((low + high) / 2, np.maximum((high - low) / 2, 1e-300))

    def take(self, rows: Index) -> "Span":
        """Select rows by position."""
        return Span(self.middle[rows], self.half[rows])

    def to_unit(self, values: Array) -> Array:
        """Map the range to [-1, 1], in place."""
        values -= self.middle
        values *= 1 / self.half
        return values

    def points(self, order: int) -> Array:
        """The Chebyshev points of the range."""
        return self.middle + self.half * chebyshev.chebpts1(order)


def polynomials(unit: Array, order: int) -> Array:
    """The first `order` polynomials at `unit`, along a new axis before the last."""
    return chebyshev.chebvander(unit, order - 1).mT


def moments(unit: Array, basis: Array, order: int, shares: Array | None = None) -> Array:
    """The sums over draws of each polynomial of `unit` times each function in `basis`, and any `shares`.

    `unit` and `shares` have shape (n_rows, n_draws), and `basis` (n_functions, n_draws), perhaps with
    an axis of rows in front. Powers take half the time of the recurrence, but at high orders they
    would cancel.
    """
    sums = np.empty((len(unit), order, basis.shape[-2]))

    def total(values: Array) -> Array:
        return (basis @ values.T).T if basis.ndim == 2 else np.vecdot(basis, values[:, None])

    sums[:, 0] = basis.sum(axis=-1) if shares is None else total(shares)
    previous: Numeric = 1.0 if shares is None else shares
    by_powers, current = order <= _MAX_POWERS, unit if shares is None else unit * shares
    for k in range(1, order):
        if k > 1 and by_powers:
            current = np.multiply(current, unit, out=None if k == 2 else current)
        elif k > 1:
            previous, current = current, 2 * unit * current - previous
        sums[:, k] = total(current)
    return _from_powers(order) @ sums if by_powers else sums


def coefficients(values: Array) -> Array:
    """From each row's values on a grid of Chebyshev points to the terms of their interpolant."""
    for order in values.shape[1:]:
        values = np.tensordot(values, _to_coefficients(order), (1, 1))
    return values


def weights(means: Array) -> Array:
    """From each row's means of the polynomials to weights on the grid that have those means."""
    for order in means.shape[1:]:
        means = np.tensordot(means, _to_coefficients(order), (1, 0))
    return means


@functools.cache
def _to_coefficients(order: int) -> Array:
    return np.linalg.inv(chebyshev.chebvander(chebyshev.chebpts1(order), order - 1))


@functools.cache
def _from_powers(order: int) -> Array:
    rows = [chebyshev.cheb2poly(row) for row in np.eye(order)]
    return np.array([np.pad(row, (0, order - len(row))) for row in rows])
