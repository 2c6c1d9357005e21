"""The moments of wide, sparse rows, at the cost of their non-zeros."""

import numpy as np
from scipy import sparse

from skbayes.model.moments import Moments, SparseRoot, check_squares, compute_moments, shifted
from skbayes.support.types import Array, Matrix

_MAX_OTHERS, _LEVELS_PER_OTHER = 64, 8


def sparse_moments(X: Matrix, y: Array, weights: Array | None) -> Moments:
    """Moments whose root is the rows themselves."""
    weights = np.ones(len(y)) if weights is None else weights
    columns, total = sparse.hstack([X, sparse.csr_array(y[:, None])], "csr"), weights.sum()
    ones, mean = np.sqrt(weights), weights @ columns / total
    # A column that is mostly zeros has a mean below its sd, so nothing cancels.
    shift = mean * (weights @ (columns != 0) > total / 2)
    rows = sparse.diags_array(ones) @ shifted(columns, shift)
    found = Moments(float(total), mean, SparseRoot(rows, ones, ones @ rows / total))
    with np.errstate(over="ignore", invalid="ignore"):
        check_squares(found.squares)
    return found


def level_moments(X: Matrix, y: Array, weights: Array | None) -> Moments | None:
    """Moments with about a row a column, if nearly all the columns are the levels of one factor."""
    levels = _longest_factor(X)
    n_levels, others = levels.stop - levels.start, np.delete(np.arange(X.shape[1]), levels)
    if len(others) > min(_MAX_OTHERS, n_levels / _LEVELS_PER_OTHER):
        return None
    codes = (X[:, levels] @ np.arange(1.0, n_levels + 1)).astype(np.intp)
    rest, own = np.column_stack([X[:, others].toarray(), y]), 1.0 if weights is None else weights
    plain = compute_moments(rest[:, :-1], y, weights)
    rest = (rest - plain.mean) * (plain.squares > 0)
    counts = np.bincount(codes, weights, n_levels + 1).astype(float)
    sums = np.array([np.bincount(codes, column * own, n_levels + 1) for column in rest.T]).T
    means = sums / np.where(counts > 0, counts, 1.0)[:, None]
    rest -= means[codes]
    within = compute_moments(rest[:, :-1], rest[:, -1], weights).dense_root
    ones = np.append(np.sqrt(counts), np.zeros(len(within)))
    dense = sparse.csr_array(np.vstack([ones[: len(means), None] * means, within]))
    indicators = sparse.diags_array(ones[1 : len(means)], offsets=-1, shape=(len(ones), n_levels))
    rows = sparse.hstack([dense[:, : levels.start], indicators, dense[:, levels.start :]], "csr")
    shares = counts[1:] / plain.total
    gap, mean = (np.insert(v, levels.start, shares) for v in (0 * plain.mean, plain.mean))
    return Moments(plain.total, mean, SparseRoot(rows, ones, gap, levels))


def _longest_factor(X: Matrix) -> slice:
    """The longest run of indicator columns of which no row has two."""
    width, entries = X.shape[1], sparse.coo_array(X.sorted_indices())
    rows, columns, values = (v[entries.data != 0] for v in (entries.row, entries.col, entries.data))
    stops, is_next = np.full(width, width), rows[1:] == rows[:-1]
    np.minimum.at(stops, columns[:-1][is_next], columns[1:][is_next])
    stops[columns[values != 1]] = columns[values != 1]
    stops = np.minimum.accumulate(stops[::-1])[::-1]
    start = int(np.argmax(stops - np.arange(width)))
    return slice(start, int(stops[start]))
