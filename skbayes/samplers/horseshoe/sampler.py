"""Set the Gibbs sampler up, and run it."""

from contextlib import ExitStack
from dataclasses import replace

import numpy as np
from numba import types

from skbayes.model.data import Model
from skbayes.model.draws import Draws
from skbayes.model.moments import compute_moments
from skbayes.model.terms import Coefficients, Constant, Shrinkage
from skbayes.priors import Horseshoe, Normal
from skbayes.samplers.compiled.jit import compile_unit
from skbayes.samplers.compiled.workers import Workers
from skbayes.samplers.driver import Sampler
from skbayes.samplers.horseshoe import gibbs
from skbayes.samplers.horseshoe.gibbs import LOCAL, SIGMA, SLAB, TAU, Regression, State
from skbayes.samplers.laplace.quadratic import Point
from skbayes.samplers.modes.starts import starting_point
from skbayes.samplers.modes.survey import Survey
from skbayes.samplers.request import Part, Request
from skbayes.support.progress import progress
from skbayes.support.types import Array

_TUNE, _WIDE_PERIOD = 250, 4
_MAX_MEAN_COUNT = 20  # A Polya-Gamma draw costs one step for each weighted trial.


class Gibbs(Sampler):
    """For normal and logistic outcomes. It sees each coefficient as ``(theta - loc) / units``."""

    name, terms = "horseshoe", (Coefficients, Constant, Shrinkage)
    hands_over, max_thin = False, 128

    @staticmethod
    def accepts(survey: Survey) -> bool:
        spec, counts = survey.model.spec, survey.model.data.weights * survey.model.data.trials
        few_whole_trials = not (counts % 1).any() and counts.mean() <= _MAX_MEAN_COUNT
        return (
            spec.shrinkage is not None
            and not spec.modelled
            and all(isinstance(each, Normal | Horseshoe) for each in spec.coefficient_priors)
            and (spec.family.is_normal or (spec.family.is_logistic and few_whole_trials))
        )

    def __init__(self, survey: Survey, request: Request, stack: ExitStack) -> None:
        model, workers = survey.model, stack.enter_context(Workers(request))
        starts = [mode.point for mode in survey.found] or [starting_point(model)]
        self.spec, self.workers, self.rng = model.spec, workers, request.rng(Part.HORSESHOE)
        assert self.spec.shrinkage is not None
        self.loc, inverse_scale = self.spec.coefficient_densities[:2]
        self.units = 1 / np.where(inverse_scale > 0, inverse_scale, 1.0)
        self.units[self.spec.shrinkage.positions] = self.spec.shrinkage.units
        scales = [_log_scales(model, start) for start in starts]
        jump = scales[-1] - scales[0] if len(starts) > 1 else np.zeros(0)
        self.regression = regression = _regression(model, self.loc, self.units, jump)
        self.states = [
            _state(regression, scales[k], (starts[k].theta - self.loc) / self.units, self.rng)
            for k in np.arange(request.chains) % len(starts)
        ]
        # Sweeps are repeated while they are cheap beside the Polya-Gamma draws, or cheap outright.
        width, rank = self.states[0].scaled.shape
        affordable = (100 * regression.counts.sum() + 60_000) / (width * (600 + rank**2 / 5))
        self.n_sweeps = int(np.clip(affordable, 1, 8))
        workers.compile(self._link)
        self.thin = regression.period * (2 if len(self.loc) > 10 * len(model.data.y) else 1)
        tune = _TUNE if request.tune is None else request.tune
        self.kept = self._advance(1, self.thin * tune, tune=True)[:, :0]

    def _link(self) -> None:
        square = np.zeros((1, 1))
        gram = compile_unit(gibbs.gram, types.none, square, True, square, _nrt=True)
        self.regression = self.regression._replace(gram=gram)
        example = self._calls(np.zeros((len(self.states), 1, 1)), 1, True)[0]
        self.run_chain = compile_unit(gibbs.run_chain, types.none, *example, entry=True)

    def _calls(self, out: Array, thin: int, tune: bool) -> list[tuple[object, ...]]:
        seeds = self.rng.integers(2**32, size=len(self.states)).tolist()
        return [
            (self.regression, state, seed, self.n_sweeps, thin, tune, own, self.workers.stop)
            for state, seed, own in zip(self.states, seeds, out)
        ]

    def _count_rounds(self) -> float:
        return sum(state.tuning[1] for state in self.states)

    def _advance(self, n_kept: int, thin: int, tune: bool = False) -> Array:
        """Advance every chain. Return the log scales and theta, as (n_chains, n_kept, n_values)."""
        out = np.zeros((len(self.states), n_kept, LOCAL + len(self.loc)))
        calls, before = self._calls(out, thin, tune), self._count_rounds()
        with progress("Sampling", len(calls) * n_kept * thin, self.workers.verbose) as bar:
            self.workers.run(self.run_chain, calls, bar, lambda: self._count_rounds() - before)
        return out

    def run(self, n_draws: int, thin: int) -> Draws:
        # A longer run keeps what it can of the last one, at the new spacing.
        kept, self.thin = self.kept[:, :: thin // self.thin], thin
        self.kept = np.hstack([kept, self._advance(n_draws - kept.shape[1], thin)])
        out = self.kept.reshape(-1, self.kept.shape[2]).T
        theta = np.ascontiguousarray(self.loc[:, None] + self.units[:, None] * out[LOCAL:])
        t = out[[SIGMA] * len(self.spec.constants) + [TAU, SLAB]]
        return Draws.from_basis(self.spec, len(self.kept), theta, t)


def _regression(model: Model, loc: Array, units: Array, jump: Array) -> Regression:
    spec, data, basis = model.spec, model.data, model.data.bases[0]
    assert spec.shrinkage is not None
    offset = data.offsets[0] + basis.times(loc)
    if spec.family.is_logistic:
        columns, counts = basis.dense(), (data.weights * data.trials).astype(np.int64)
        target = data.weights * (data.y - data.trials / 2)
    else:
        root = compute_moments(basis.columns, data.y - offset, data.weights).uncentred_root()
        columns = root[:, :-1] if basis.transform is None else root[:, :-1] @ basis.transform
        target, counts = root[:, -1].copy(), np.zeros(0, np.int64)
    scales = spec.shrinkage
    sigma = spec.constants[0].prior if spec.constants else scales.tau  # Unread if there is none.
    tau = replace(scales.tau, prior=scales.tau.prior.rescaled(1 / (scales.noise_unit or 1.0)))
    constants = [each.constants() for each in (tau, scales.slab, sigma, scales.local)]
    columns = np.ascontiguousarray((columns * units).T)
    total, period = float(data.weights.sum()), _WIDE_PERIOD if len(columns) > len(data.y) else 1
    return Regression(
        columns,
        target,
        offset,
        counts,
        total,
        scales.positions,
        np.array(constants),
        period,
        float(scales.noise_unit is not None),
        jump,
    )


def _log_scales(model: Model, point: Point) -> Array:
    """Those of tau, the slab and sigma."""
    hyper = model.spec.hyper
    return np.append(point.t[hyper.shrinkage], 0.0 if hyper.scale is None else point.t[hyper.scale])


def _state(
    regression: Regression, log_scales: Array, theta: Array, rng: np.random.Generator
) -> State:
    width, n_rows = regression.columns.shape
    scales = rng.standard_normal(LOCAL + width)
    scales[[SLAB, SIGMA]] = 0.0
    scales[:LOCAL] += log_scales
    weighted = np.vstack([regression.columns, regression.target])
    root = (
        np.zeros((width + 1, width + 1))
        if len(regression.counts) and n_rows > width + 1
        else weighted
    )
    rank = root.shape[1]
    return State(
        scales,
        theta,
        np.ones((2, width)),
        weighted,
        root,
        np.zeros((width, rank)),
        np.zeros((2, rank, rank)),
        np.zeros((3, n_rows)),
        np.array([0.7, 0.0]),
    )
