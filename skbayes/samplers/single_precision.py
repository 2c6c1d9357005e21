"""Bracket any log likelihood by computing it in single precision.

NumPy's logs and exponentials are several times faster there. The error is the sum of many rounding
errors, so its size is measured on trial points and then allowed for many times over. Metropolis takes
the double-precision value wherever that leaves its decision open.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.polynomial import Chebyshev

from skbayes.model.basis import Basis
from skbayes.model.description import Model
from skbayes.model.hyperparameters import Hyperparameters
from skbayes.samplers.likelihood import Likelihood
from skbayes.samplers.metropolis import Bracket
from skbayes.support.types import Array

_MARGIN = 6.0  # Times the spread of the trial errors, which is itself about four of their sds.
_GROWTH = 1e-4  # Of the distance from the trials' values: terms, and their errors, grow far out.
_DEGREE = 32


def single_precision_bracket(
    model: Model, exact: Callable[[Array], Array], trials: Array, n_jobs: int | None
) -> Bracket:
    """Return the bracket of the log likelihood `exact`, with its error measured at the `trials`."""
    data, width = model.data, len(model.prior.coefficient_names)
    rough_data = replace(
        data,
        y=_single(data.y),
        trials=_single(data.trials),
        weights=_single(data.weights),
        bases=[Basis(_single(basis.columns), _single(basis.transform)) for basis in data.bases],
        offsets=list(map(_single, data.offsets)),
    )
    likelihood, hyper = Likelihood(Model(model.prior, rough_data)), Hyperparameters(model.prior)

    normalizer = _interpolated_normalizer(model, trials[width:])

    def rough(points: Array) -> Array:
        noise = {name: _single(values) for name, values in hyper.noise(points[width:]).items()}
        kernel = likelihood.kernel_of_many(_single(points[:width]), noise, n_jobs)
        return kernel + normalizer(points[width:])

    values = exact(trials)
    errors = rough(trials) - values
    bias, slack, typical = errors.mean(), _MARGIN * np.ptp(errors), np.median(values)

    def bracket(points: Array) -> tuple[Array, Array]:
        found = rough(points) - bias
        return found, slack + _GROWTH * (1 + np.abs(found - typical))

    return bracket


def _interpolated_normalizer(model: Model, t: Array) -> Callable[[Array], Any]:
    """The terms in aux alone, as a polynomial around the hyperparameters `t`, and NaN far from them."""
    aux, place = model.prior.aux, Hyperparameters(model.prior).aux
    if aux is None:
        return lambda t: 0.0
    exact, middle, reach = Likelihood(model).normalizer, t[place].mean(), 7 * t[place].std()
    polynomial = Chebyshev.interpolate(
        lambda logs: exact({"aux": aux.shift + np.exp(logs)}),
        _DEGREE,
        [middle - reach, middle + reach],
    )
    return lambda t: np.where(np.abs(t[place] - middle) < reach, polynomial(t[place]), np.nan)


def _single(values: Any) -> Any:
    return None if values is None else values.astype(np.float32)
