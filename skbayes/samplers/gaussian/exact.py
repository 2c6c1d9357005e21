"""Independent draws for the Gaussian linear model, from its moments alone.

In the singular basis of the prior-scaled design the coefficients integrate out, which leaves a
density for sigma in one dimension. Its CDF is inverted on a grid, and the coefficients are then
normal given sigma.
"""

import math

import numpy as np

from skbayes.model.densities import positive_log_density
from skbayes.model.draws import Draws
from skbayes.model.moments import EPS, Moments
from skbayes.model.specification import Specification
from skbayes.model.terms import Coefficients, Constant
from skbayes.samplers.convergence import independent
from skbayes.samplers.laplace.propriety import check_flat_columns, improper
from skbayes.samplers.modes import widening
from skbayes.samplers.request import Request, Result
from skbayes.support.types import Array

NAME = "exact"
_N_COARSE, _N_FINE = 128, 480
_NOISE = 1e-13  # The relative accuracy of the moments.
_NEGLIGIBLE = 25.0  # A drop in log density beyond which the grid ends.


def accepts(spec: Specification) -> bool:
    """Whether the model is Gaussian with one sigma, no groups and normal or flat coefficients."""
    is_plain = all(type(term) in (Coefficients, Constant) for term in spec.all_terms)
    return is_plain and spec.is_conjugate and not spec.needs_pymc


class Spectrum:
    """The singular value decomposition of the design, in units of the priors' sds.

    The columns with flat priors are projected out first, by `triangle` and `explained`.
    """

    def __init__(self, spec: Specification, moments: Moments) -> None:
        self.spec, term = spec, spec.predictors[0]
        self.root = root = term.basis_root(moments)
        self.loc, inverse_scale = spec.coefficient_densities[:2]
        self.flat = flat = inverse_scale == 0
        self.scale = 1 / np.where(flat, 1.0, inverse_scale)
        # The columns of the normal coefficients in prior sds, then y less its prior mean.
        rest = np.column_stack(
            [(root[:, :-1] * self.scale)[:, ~flat], root[:, -1] - root[:, :-1] @ self.loc]
        )
        if n_flat := int(flat.sum()):
            check_flat_columns(term, root)
            basis, triangle = np.linalg.qr(root[:, :-1][:, flat], mode="complete")
            signs = np.sign(triangle.diagonal())[:, None]
            self.triangle, rest = signs * triangle[:n_flat], basis.T @ rest
            self.explained, rest = signs * rest[:n_flat], rest[n_flat:]

        left, sizes, right = np.linalg.svd(rest[:, :-1], full_matrices=False)
        real = sizes > _NOISE * sizes.max(initial=0.0)
        left, self.sizes, self.right = left[:, real], sizes[real], right[real]
        self.projected = left.T @ rest[:, -1]
        self.n_spare = moments.total - n_flat - len(self.sizes)
        # Below the rounding error of y, a perfect fit cannot be told from an almost perfect one.
        mean, sd = moments.outcome_summary()
        self.resolution = EPS * abs(mean) + _NOISE * sd or EPS
        residual = np.sum((rest[:, -1] - left @ self.projected) ** 2)
        self.residual = max(residual, max(self.n_spare, 1.0) * self.resolution**2)


def with_weak_defaults(spec: Specification, moments: Moments) -> Spectrum:
    """Decompose the model, with any default prior widened that would overrule least squares."""
    spectrum = Spectrum(spec, moments)
    # Least squares must not fit y with a direction that is only rounding error.
    is_noise = spectrum.sizes < 1e-10 * spectrum.sizes.max(initial=0.0)
    n_spare, sizes = spectrum.n_spare + is_noise.sum(), spectrum.sizes
    has_rows = widening.has_rows_to_spare(moments.total, moments.total - n_spare)
    if not has_rows or (spec.pools < 0).all():
        return spectrum
    # The posterior mean of sigma squared, which is large where few rows are left to tell it.
    residual = spectrum.residual + spectrum.projected**2 @ is_noise
    variance = residual / max(n_spare - 2, n_spare / 100)
    shifts = spectrum.projected * math.sqrt(variance) / (sizes**2 + variance)
    means = spectrum.projected * sizes / (sizes**2 + variance)
    if shifts @ shifts < widening.MAX_SHIFT**2 and means @ means < widening.MAX_DISTANCE**2:
        return spectrum
    inverse_scale = widening.as_good_as_flat(spec).coefficient_densities[1]
    columns = spectrum.root[:, :-1] / math.sqrt(variance)
    target = spectrum.root[:, -1] / math.sqrt(variance) - columns @ spectrum.loc
    basis, triangle = np.linalg.qr(np.vstack([columns, np.diag(inverse_scale)]))
    inverse = np.linalg.inv(triangle)
    theta = spectrum.loc + inverse @ (target @ basis[: len(target)])
    wider = widening.widen(spec, [(theta, inverse)])
    return spectrum if wider is None else Spectrum(wider, moments)


def sample(spec: Specification, moments: Moments, request: Request) -> Result:
    """Draw from the posterior."""
    spectrum, rng = with_weak_defaults(spec, moments), request.rng()
    sizes, right, flat = spectrum.sizes, spectrum.right, spectrum.flat
    uniforms = np.sort(rng.random(request.total))  # Inverting in order is several times quicker.
    log_sigma = _log_sigma_quantiles(spectrum, uniforms)
    rng.shuffle(log_sigma)
    sigma = np.exp(log_sigma)

    theta = rng.standard_normal((len(flat), request.total))
    noise = theta[~flat] if flat.any() else theta
    # The symmetric root of the covariance does not depend on how the SVD spans a null space.
    spread = np.sqrt(sizes[:, None] ** 2 + sigma**2)
    before = right @ noise
    after = (sizes * spectrum.projected)[:, None] / spread
    after += before * sigma
    after /= spread
    after -= before
    noise += right.T @ after
    if flat.any():
        explained = spectrum.explained
        target = explained[:, -1:] - explained[:, :-1] @ noise + sigma * theta[flat]
        theta[flat], theta[~flat] = np.linalg.solve(spectrum.triangle, target), noise
    theta *= spectrum.scale[:, None]
    theta += spectrum.loc[:, None]
    draws = Draws.from_basis(spec, request.chains, theta, log_sigma[None])
    return independent(spectrum.spec, draws, NAME)


def _log_sigma_quantiles(spectrum: Spectrum, uniforms: Array) -> Array:
    """Refine every cell of a grid in log sigma that could hold mass, so that no mode is missed."""
    prior, sizes = spectrum.spec.constants[0].prior, spectrum.sizes
    constants, squares = prior.constants(), spectrum.projected**2

    def evaluate(t: Array) -> tuple[Array, ...]:
        """The log density, the misfit in it, and the derivative of the log prior."""
        variance = np.exp(2 * t)
        spread = sizes**2 + variance[..., None]
        misfit = (1 / spread) @ squares + spectrum.residual / variance
        value, derivative = positive_log_density(t, constants)
        value -= spectrum.n_spare * t + 0.5 * (np.log(spread).sum(axis=-1) + misfit)
        return value, misfit, derivative

    low = math.log(spectrum.resolution) - 5
    limit = max(low - math.log(EPS), prior.typical_log()) + 45
    edges, width, n_parts = np.array([low]), limit - low, _N_COARSE
    for _ in range(30):
        width /= n_parts
        grid = edges[:, None] + width * np.arange(n_parts + 1)
        values, misfit, derivative = evaluate(grid)
        # The curvature bounds how far the log density can rise between a cell's ends.
        rise = width**2 * (misfit[:, :-1] / 4 + len(sizes) / 16) - width * np.diff(derivative) / 4
        ends = np.maximum(values[:, :-1], values[:, 1:])
        inside = ends + rise > values.max() - _NEGLIGIBLE
        if n_parts * len(edges) >= _N_FINE and rise[inside].max() < 0.01:
            break
        edges = grid[:, :-1][inside]
        if edges[-1] + 1.5 * width > limit and values[-1, -1] > values.max() - _NEGLIGIBLE:
            raise improper("there are too few rows to bound sigma")
        n_parts = max(2, -(-(_N_FINE if len(edges) > 8 else _N_COARSE) // len(edges)))
    density = np.exp(values - values.max())
    masses = np.zeros(grid.shape)
    masses[:, 1:] = density[:, 1:] + density[:, :-1]
    cdf = np.cumsum(masses)
    return np.interp(uniforms * cdf[-1], cdf, grid.ravel())
