"""Independent draws for the Gaussian linear model, from its moments alone.

The coefficients integrate out, which leaves a density for sigma and at most one learnt scale. Its
CDF is inverted on a grid, and the coefficients are then normal.
"""

import math
from dataclasses import replace

import numpy as np

from skbayes import priors
from skbayes.model.draws import Draws
from skbayes.model.moments import Moments
from skbayes.model.specification import Specification
from skbayes.model.terms import Coefficients, Constant, LearntScale, Term
from skbayes.samplers.convergence import independent
from skbayes.samplers.gaussian.grid import Grid
from skbayes.samplers.gaussian.spectrum import Spectrum
from skbayes.samplers.modes import widening
from skbayes.samplers.request import Request, Result

NAME = "exact"


def accepts(spec: Specification) -> bool:
    """Whether it is Gaussian, with one sigma, no groups, normal priors and one learnt scale at most."""
    is_plain = all(type(term) in (Coefficients, Constant, LearntScale) for term in spec.all_terms)
    return is_plain and len(spec.learnt) < 2 and spec.is_conjugate and not spec.needs_pymc


def with_weak_defaults(spec: Specification, moments: Moments) -> Spectrum:
    """Decompose the model, with any default prior widened that would overrule least squares."""
    spectrum = Spectrum(spec, moments)
    factors = _widenings(spectrum, moments)
    return Spectrum(spec.widened(factors), moments) if factors else spectrum


def _widenings(spectrum: Spectrum, moments: Moments) -> dict[str, float]:
    spec, root = spectrum.spec, spectrum.root
    if spec.learnt:
        if not ((spec.pools >= 0) & ~spec.is_intercept).any():
            return {}
        return _widenings(
            Spectrum(_with_fixed_scale(spec, Grid(spectrum).peak().sum()), moments), moments
        )
    if root is None:
        if (spec.pools[spectrum.dense[1:]] < 0).all():
            return {}
        within = spectrum.within_levels(moments)
        return _widenings(Spectrum(*within), within[1]) if within[1].total > 0 else {}
    sizes = np.concatenate([own.sizes for own in spectrum.directions])
    projected = np.concatenate([own.rows[:, -1] for own in spectrum.directions])
    # Least squares must not fit y with a direction that is only rounding error.
    is_noise = sizes < 1e-10 * sizes.max(initial=0.0)
    n_spare = spectrum.n_spare + is_noise.sum()
    has_rows = widening.has_rows_to_spare(moments.total, moments.total - n_spare)
    if not has_rows or (spec.pools < 0).all():
        return {}
    # The posterior mean of sigma squared, which is large where few rows are left to tell it.
    residual = spectrum.residual + projected**2 @ is_noise
    variance = residual / max(n_spare - 2, n_spare / 100)
    shifts = projected * math.sqrt(variance) / (sizes**2 + variance)
    means = projected * sizes / (sizes**2 + variance)
    if shifts @ shifts < widening.MAX_SHIFT**2 and means @ means < widening.MAX_DISTANCE**2:
        return {}
    inverse_scale = widening.as_good_as_flat(spec).coefficient_densities[1]
    columns = root[:, :-1] / math.sqrt(variance)
    target = root[:, -1] / math.sqrt(variance) - columns @ spectrum.loc
    basis, triangle = np.linalg.qr(np.vstack([columns, np.diag(inverse_scale)]))
    inverse = np.linalg.inv(triangle)
    theta = spectrum.loc + inverse @ (target @ basis[: len(target)])
    wider = widening.widen(spec, [(theta, inverse)])
    return {} if wider is None else wider.widenings


def _with_fixed_scale(spec: Specification, log_scale: float) -> Specification:
    sds = dict(zip(spec.learnt[0].positions, spec.learnt[0].units * math.exp(log_scale)))

    def fix(term: Term) -> Term | None:
        if not isinstance(term, Coefficients):
            return None if isinstance(term, LearntScale) else term
        scaled = [priors.Normal(0, sds[j]) if j in sds else p for j, p in enumerate(term.scaled)]
        return replace(term, scaled=scaled)

    return spec.with_terms(fix)


def sample(spec: Specification, moments: Moments, request: Request) -> Result:
    """Draw from the posterior."""
    spectrum, rng = with_weak_defaults(spec, moments), request.rng()
    uniforms = np.sort(rng.random(request.total))  # Inverting in order is several times quicker.
    points = Grid(spectrum).quantiles(uniforms, rng.random(request.total))
    log_sigma, log_ratio = points[:, rng.permutation(request.total)]
    theta, t = (
        spectrum.draw(rng, log_sigma, log_ratio),
        np.array([log_sigma, log_sigma + log_ratio]),
    )
    spec = spectrum.spec
    if spectrum.term is not spec.predictors[0]:
        spec = spec.with_terms(
            lambda term: spectrum.term if isinstance(term, Coefficients) else term
        )
    draws = Draws.from_basis(spec, request.chains, theta, t[: spec.hyper.size])
    return independent(spectrum.spec, draws, NAME)
