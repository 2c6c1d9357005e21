"""Horseshoe coefficients inside the Hamiltonian sampler, for models that the Gibbs sampler declines.

Each is treated as `effects` treats a level with one effect, but with a prior sd of its own.
"""

from typing import Any

import numpy as np

from skbayes.model.densities import positive_log_density
from skbayes.model.special import exp, log
from skbayes.model.terms.shrinkage import shrunk_variance
from skbayes.samplers.compiled.jit import kernel
from skbayes.samplers.hamiltonian.program import Shrunk
from skbayes.support.types import Array


@kernel
def transform_shrunk(
    shrunk: Shrunk, position: Array, k: float, adjoints: Array, out: Array, backward: bool
) -> Any:
    """Forward, write the coefficients into `out` and return their log density, and 0.

    Backward, take the gradient in them from `adjoints`, add the gradient in the position to `out`,
    and return 0 and the derivative in log k.
    """
    total, k_adjoint = 0.0, 0.0
    for i in range(len(shrunk.units)):
        unit_at, local_at = shrunk.first_unit + i, len(position) - len(shrunk.units) + i
        slab_precision = exp(-2.0 * position[shrunk.tau + 1])
        square = shrunk_variance(position[shrunk.tau] + position[local_at], slab_precision)
        sd = shrunk.units[i] * np.sqrt(square)
        variance = 1.0 / (1.0 + k * sd * sd * shrunk.information[i])
        mean, noise = variance * k * sd * shrunk.scores[i], np.sqrt(variance) * position[unit_at]
        a = mean + noise
        value, local_adjoint = positive_log_density(position[local_at], shrunk.constants)
        if not backward:
            out[i] = sd * a
            total += value + 0.5 * (log(variance) - a * a)
            continue
        a_adjoint = sd * adjoints[i] - a
        through_variance = (variance - 1.0) * (a_adjoint * (mean + 0.5 * noise) + 0.5)
        k_adjoint += through_variance + a_adjoint * mean
        sd_adjoint = adjoints[i] * sd * a + 2.0 * through_variance + a_adjoint * mean
        share = 1.0 - square * slab_precision
        out[unit_at] = a_adjoint * np.sqrt(variance)
        out[local_at] = local_adjoint + sd_adjoint * share
        out[shrunk.tau] += sd_adjoint * share
        out[shrunk.tau + 1] += sd_adjoint * (1.0 - share)
    return total, k_adjoint
