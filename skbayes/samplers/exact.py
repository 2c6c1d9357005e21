"""Independent draws for the Gaussian linear model, from its moments alone.

In the singular basis of the prior-scaled design the coefficients integrate out, which leaves a
density for sigma in one dimension. Its CDF is inverted on a grid, and the coefficients are then
normal given sigma.
"""

import math

import numpy as np

from skbayes.model.densities import positive_log_density
from skbayes.model.description import ModelPrior
from skbayes.model.draws import Draws
from skbayes.model.moments import EPS, Moments
from skbayes.samplers.convergence import independent
from skbayes.samplers.propriety import check_flat_columns, improper
from skbayes.samplers.request import Request, Result
from skbayes.support.types import Array

_COARSE, _FINE = np.linspace(0, 1, 96), np.linspace(0, 1, 512)
_NOISE = 1e-13  # The relative accuracy of the moments.
_NEGLIGIBLE = 25.0  # A drop in log density beyond which the grid ends.


def applies(prior: ModelPrior) -> bool:
    """Whether the model is Gaussian with one sigma, no groups and normal or flat coefficients."""
    return prior.is_conjugate and not prior.groups and not prior.needs_pymc


def sample(prior: ModelPrior, moments: Moments, request: Request) -> Result:
    """Draw from the posterior."""
    output, rng = prior.outputs[0], request.rng()
    root = output.basis_root(moments)
    loc, inverse_scale = prior.coefficient_constants[:2]
    flat = inverse_scale == 0
    scale = 1 / np.where(flat, 1.0, inverse_scale)
    # The columns of the normal coefficients in prior sds, then y less its prior mean.
    rest = np.column_stack([(root[:, :-1] * scale)[:, ~flat], root[:, -1] - root[:, :-1] @ loc])
    if n_flat := int(flat.sum()):
        check_flat_columns(output, root)
        basis, triangle = np.linalg.qr(root[:, :-1][:, flat], mode="complete")
        signs = np.sign(triangle.diagonal())[:, None]
        triangle, rest = signs * triangle[:n_flat], basis.T @ rest
        explained, rest = signs * rest[:n_flat], rest[n_flat:]

    left, sizes, right = np.linalg.svd(rest[:, :-1], full_matrices=False)
    real = sizes > _NOISE * sizes.max(initial=0.0)
    left, sizes, right = left[:, real], sizes[real], right[real]
    projected = left.T @ rest[:, -1]
    # Below the rounding error of y, a perfect fit cannot be told from an almost perfect one.
    mean, sd = moments.outcome_summary()
    resolution = EPS * abs(mean) + _NOISE * sd or EPS
    residual = np.sum((rest[:, -1] - left @ projected) ** 2)
    n_spare = moments.total - n_flat - len(sizes)
    uniforms = np.sort(rng.random(request.total))  # Inverting in order is several times quicker.
    sigma = _sigma_quantiles(prior, sizes, projected, residual, n_spare, resolution, uniforms)
    rng.shuffle(sigma)

    theta = rng.standard_normal((len(loc), request.total))
    noise = theta[~flat] if n_flat else theta
    # The symmetric root of the covariance does not depend on how the SVD spans a null space.
    spread = np.sqrt(sizes[:, None] ** 2 + sigma**2)
    before = right @ noise
    after = (sizes * projected)[:, None] / spread
    after += before * sigma
    after /= spread
    after -= before
    noise += right.T @ after
    if n_flat:
        target = explained[:, -1:] - explained[:, :-1] @ noise + sigma * theta[flat]
        theta[flat], theta[~flat] = np.linalg.solve(triangle, target), noise
    theta *= scale[:, None]
    theta += loc[:, None]
    return independent(Draws.from_basis(prior, request.chains, theta, sigma=sigma), "exact")


def _sigma_quantiles(
    prior: ModelPrior,
    sizes: Array,
    projected: Array,
    residual: float,
    n_spare: float,
    resolution: float,
    uniforms: Array,
) -> Array:
    assert prior.sigma is not None
    constants = prior.sigma.constants()
    residual = max(residual, max(n_spare, 1.0) * resolution**2)

    def log_density(t: Array) -> Array:
        variance = np.exp(2 * t)
        spread = sizes[:, None] ** 2 + variance
        misfit = np.log(spread).sum(axis=0) + projected**2 @ (1 / spread) + residual / variance
        return positive_log_density(t, constants)[0] - n_spare * t - 0.5 * misfit

    low = math.log(resolution) - 5
    high = limit = max(low - math.log(EPS), prior.sigma.typical_log()) + 45
    for _ in range(12):
        grid = low + (high - low) * _COARSE
        values = log_density(grid)
        inside = np.flatnonzero(values > values.max() - _NEGLIGIBLE)
        if grid[inside[-1]] >= limit - 1e-9:
            raise improper("there are too few rows to bound sigma")
        low, high = grid[max(inside[0] - 1, 0)], grid[min(inside[-1] + 1, len(grid) - 1)]
        if inside[-1] - inside[0] > 8:
            break
    grid = low + (high - low) * _FINE
    values = log_density(grid)
    density = np.exp(values - values.max())
    cdf = np.concatenate([[0.0], np.cumsum(density[1:] + density[:-1])])
    return np.exp(np.interp(uniforms * cdf[-1], cdf, grid))
