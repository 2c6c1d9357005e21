"""Recognise the training rows, in any order, without keeping them."""

from typing import Any

import numpy as np

from skbayes.model.families import Family
from skbayes.model.moments import Moments, compute_moments
from skbayes.model.training import Training
from skbayes.support.types import Array


def fingerprint_of_moments(moments: Moments) -> Array:
    """Each column's mean, sd and covariance with y, over the size of its rounding error."""
    sd = np.sqrt(moments.squares / moments.total)
    covariance = moments.products_with_outcome() / moments.total
    tolerance = 1e-7 * sd + 1e-12 * np.abs(moments.mean)
    values: list[Any] = [[moments.total], moments.mean, sd, covariance / (sd[-1] or 1.0)]
    errors: list[Any] = [[1e-9 * moments.total], tolerance, tolerance, tolerance]
    return np.array([np.concatenate(values), np.concatenate(errors)])


def fingerprint(training: Training, family: Family) -> Array:
    """The same for the predictors, and then for every other column that the model reads."""
    rows, found = training.rows, fingerprint_of_moments(training.moments)
    others: list[Any] = [rows.trials, training.censored]
    for group in rows.groups:
        others += [np.sin(group.codes + 0.5), *group.matrix().T]
    for values in list(rows.predictors.values())[1:]:
        X = values.matrix()
        others += [X @ np.cos(np.arange(X.shape[1])), values.offset]
    if not family.is_linear:  # Otherwise the moments are of y less the offset.
        others.append(rows.mean.offset)
    others = [column for column in others if column is not None]
    if not others:
        return found
    moments = compute_moments(np.array(others).T, training.y, training.weights)
    return np.hstack([found, fingerprint_of_moments(moments)])


def same_rows(first: Array, second: Array) -> bool:
    """Whether two fingerprints agree."""
    return first.shape == second.shape and bool((np.abs(first[0] - second[0]) <= first[1]).all())
