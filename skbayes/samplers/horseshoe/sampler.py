"""Set the Gibbs sampler up, judge it, and lengthen it."""

import itertools

import numpy as np
from numba import types

from skbayes.model.description import Model
from skbayes.model.draws import Draws
from skbayes.model.hyperparameters import Hyperparameters
from skbayes.model.moments import compute_moments
from skbayes.priors import Horseshoe, Normal
from skbayes.samplers.compiled.jit import compile_unit
from skbayes.samplers.compiled.workers import Workers
from skbayes.samplers.convergence import judge
from skbayes.samplers.horseshoe import gibbs
from skbayes.samplers.horseshoe.gibbs import LOCAL, SIGMA, SLAB, TAU, Problem, State
from skbayes.samplers.quadratic import Point
from skbayes.samplers.request import Request, Result
from skbayes.samplers.starts import starting_point
from skbayes.samplers.survey import Survey
from skbayes.support.progress import progress
from skbayes.support.types import Array

_TUNE, _MAX_THIN, _WIDE_PERIOD = 250, 128, 4
_MAX_MEAN_COUNT = 20  # A Polya-Gamma draw costs one step for each weighted trial.


def sample(survey: Survey, request: Request) -> Result | None:
    """Sample a Gaussian or logistic model with no groups; return None for any other."""
    if not _applies(model := survey.model):
        return None
    request = request.long_enough()
    with Workers(request) as workers:
        chains = _Chains(survey, request, workers)
        thin = chains.problem.period * (2 if len(chains.loc) > 10 * len(model.data.y) else 1)
        chains.run(1, thin * (_TUNE if request.tune is None else request.tune), tune=True)
        kept = chains.run(request.draws, thin)
        for n_repairs in itertools.count():
            result = judge(model.prior, chains.as_draws(kept), "horseshoe", n_repairs)
            if result.diagnostics["converged"] or 2 * thin > _MAX_THIN:
                break
            # Double the run: keep every other draw so far, and go on at the new spacing.
            thin, kept = 2 * thin, kept[:, ::2]
            kept = np.hstack([kept, chains.run(request.draws - kept.shape[1], thin)])
    return result


def _applies(model: Model) -> bool:
    prior, counts = model.prior, model.data.weights * model.data.trials
    if prior.shrinkage is None or prior.groups or len(prior.outputs) > 1:
        return False
    if not all(isinstance(each, Normal | Horseshoe) for each in prior.coefficient_priors):
        return False
    few_whole_trials = not (counts % 1).any() and counts.mean() <= _MAX_MEAN_COUNT
    return prior.family_name == "gaussian" or (prior.family_name == "binomial" and few_whole_trials)


class _Chains:
    """The chains of one fit. They see each coefficient as ``(theta - loc) / units``."""

    def __init__(self, survey: Survey, request: Request, workers: Workers) -> None:
        model = survey.model
        starts = [mode.point for mode in survey.found] or [starting_point(model)]
        self.prior, self.workers, self.rng = model.prior, workers, request.rng(5)
        assert self.prior.shrinkage is not None
        self.loc, inverse_scale = self.prior.coefficient_constants[:2]
        self.units = 1 / np.where(inverse_scale > 0, inverse_scale, 1.0)
        self.units[self.prior.shrinkage.positions] = self.prior.shrinkage.units
        scales = [_log_scales(model, start) for start in starts]
        jump = scales[-1] - scales[0] if len(starts) > 1 else np.zeros(0)
        self.problem = problem = _problem(model, self.loc, self.units, jump)
        self.states = [
            _state(problem, scales[k], (starts[k].theta - self.loc) / self.units, self.rng)
            for k in np.arange(request.chains) % len(starts)
        ]
        # Sweeps are repeated while they are cheap beside the Polya-Gamma draws, or cheap outright.
        width, rank = self.states[0].scaled.shape
        affordable = (100 * problem.counts.sum() + 60_000) / (width * (600 + rank**2 / 5))
        self.n_sweeps = int(np.clip(affordable, 1, 8))
        workers.compile(self._link)

    def _link(self) -> None:
        square = np.zeros((1, 1))
        gram = compile_unit(gibbs.gram, types.none, square, True, square, _nrt=True)
        self.problem = self.problem._replace(gram=gram)
        example = self._calls(np.zeros((len(self.states), 1, 1)), 1, True)[0]
        self.run_chain = compile_unit(gibbs.run_chain, types.none, *example, entry=True)

    def _calls(self, out: Array, thin: int, tune: bool) -> list[tuple[object, ...]]:
        seeds = self.rng.integers(2**32, size=len(self.states)).tolist()
        return [
            (self.problem, state, seed, self.n_sweeps, thin, tune, own, self.workers.stop)
            for state, seed, own in zip(self.states, seeds, out)
        ]

    def _count_rounds(self) -> float:
        return sum(state.tuning[1] for state in self.states)

    def run(self, n_kept: int, thin: int, tune: bool = False) -> Array:
        """Advance every chain. Return the log scales and theta, as (n_chains, n_kept, n_values)."""
        out = np.zeros((len(self.states), n_kept, LOCAL + len(self.loc)))
        calls, before = self._calls(out, thin, tune), self._count_rounds()
        with progress("Sampling", len(calls) * n_kept * thin, self.workers.verbose) as bar:
            self.workers.run(self.run_chain, calls, bar, lambda: self._count_rounds() - before)
        return out

    def as_draws(self, kept: Array) -> Draws:
        """Map what `run` returned to the user's units."""
        out = kept.reshape(-1, kept.shape[2]).T
        theta = np.ascontiguousarray(self.loc[:, None] + self.units[:, None] * out[LOCAL:])
        sigma = None if self.prior.sigma is None else np.exp(out[SIGMA])
        scales = np.exp(out[[TAU, SLAB]])
        return Draws.from_basis(self.prior, len(kept), theta, sigma=sigma, shrinkage=scales)


def _problem(model: Model, loc: Array, units: Array, jump: Array) -> Problem:
    prior, data, basis = model.prior, model.data, model.data.bases[0]
    assert prior.shrinkage is not None
    offset = data.offsets[0] + basis.times(loc)
    if prior.sigma is None:
        columns, counts = basis.dense(), (data.weights * data.trials).astype(np.int64)
        target = data.weights * (data.y - data.trials / 2)
    else:
        root = compute_moments(basis.columns, data.y - offset, data.weights).uncentred_root()
        columns = root[:, :-1] if basis.transform is None else root[:, :-1] @ basis.transform
        target, counts = root[:, -1].copy(), np.zeros(0, np.int64)
    scales = prior.shrinkage
    constants = [
        each.constants()
        for each in (scales.tau, scales.slab, prior.sigma or scales.tau, scales.local)
    ]
    columns = np.ascontiguousarray((columns * units).T)
    total, period = float(data.weights.sum()), _WIDE_PERIOD if len(columns) > len(data.y) else 1
    return Problem(
        columns, target, offset, counts, total, scales.positions, np.array(constants), period, jump
    )


def _log_scales(model: Model, point: Point) -> Array:
    """Those of tau, the slab and sigma."""
    hyper = Hyperparameters(model.prior)
    return np.append(point.t[hyper.shrinkage], 0.0 if hyper.sigma is None else point.t[hyper.sigma])


def _state(problem: Problem, log_scales: Array, theta: Array, rng: np.random.Generator) -> State:
    width, n_rows = problem.columns.shape
    scales = rng.standard_normal(LOCAL + width)
    scales[[SLAB, SIGMA]] = 0.0
    scales[:LOCAL] += log_scales
    weighted = np.vstack([problem.columns, problem.target])
    root = (
        np.zeros((width + 1, width + 1)) if len(problem.counts) and n_rows > width + 1 else weighted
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
