"""Horseshoe coefficients inside the Hamiltonian sampler, for models that the Gibbs sampler declines.

Each is treated as `effects` treats a level with one effect, but with a prior sd of its own.
"""

from typing import Any

import numpy as np

from skbayes.model.densities import positive_log_density
from skbayes.model.special import exp, log
from skbayes.samplers.compiled.jit import kernel
from skbayes.samplers.hamiltonian.program import Shrunk
from skbayes.support.types import Array


@kernel
def transform_shrunk(
    shrunk: Shrunk, position: Array, k: float, slopes: Array, out: Array, backward: bool
) -> Any:
    """Forward, write the coefficients into `out` and return their log density, and 0.

    Backward, take the gradient in them from `slopes`, add the gradient in the position to `out`,
    and return 0 and the derivative in log k.
    """
    total, k_slope = 0.0, 0.0
    for i in range(len(shrunk.units)):
        unit_at, local_at = shrunk.first_unit + i, len(position) - len(shrunk.units) + i
        spike = exp(-2.0 * (position[shrunk.tau] + position[local_at]))
        slab = exp(-2.0 * position[shrunk.tau + 1])
        sd = shrunk.units[i] / np.sqrt(spike + slab)
        variance = 1.0 / (1.0 + k * sd * sd * shrunk.information[i])
        mean, noise = variance * k * sd * shrunk.pulls[i], np.sqrt(variance) * position[unit_at]
        a = mean + noise
        value, local_slope = positive_log_density(position[local_at], shrunk.constants)
        if not backward:
            out[i] = sd * a
            total += value + 0.5 * (log(variance) - a * a)
            continue
        a_slope = sd * slopes[i] - a
        through_variance = (variance - 1.0) * (a_slope * (mean + 0.5 * noise) + 0.5)
        k_slope += through_variance + a_slope * mean
        sd_slope = slopes[i] * sd * a + 2.0 * through_variance + a_slope * mean
        share = spike / (spike + slab)
        out[unit_at] = a_slope * np.sqrt(variance)
        out[local_at] = local_slope + sd_slope * share
        out[shrunk.tau] += sd_slope * share
        out[shrunk.tau + 1] += sd_slope * (1.0 - share)
    return total, k_slope
