"""Set the Gibbs sampler up, judge it, and lengthen it."""

import itertools

import numpy as np
from numba import types

from skbayes.model.description import Model
from skbayes.model.draws import Draws
from skbayes.model.moments import compute_moments
from skbayes.samplers.compiled.jit import compile_unit
from skbayes.samplers.compiled.workers import Workers
from skbayes.samplers.convergence import judge
from skbayes.samplers.horseshoe import gibbs
from skbayes.samplers.horseshoe.gibbs import LOCAL, SIGMA, SLAB, TAU, Problem, State
from skbayes.samplers.pilot import starting_point
from skbayes.samplers.request import Request, Result
from skbayes.support.progress import progress
from skbayes.support.types import Array

_TUNE, _MAX_THIN, _WIDE_PERIOD = 250, 128, 4
_MAX_MEAN_COUNT = 20  # A Polya-Gamma draw costs one step for each weighted trial.


def sample(model: Model, request: Request) -> Result | None:
    """Sample a Gaussian or logistic model with no groups; return None for any other."""
    prior, data = model.prior, model.data
    if prior.shrinkage is None or prior.groups or len(prior.outputs) > 1:
        return None
    loc, inverse_scale, square = prior.coefficient_constants[:3]
    counts, is_normal = data.weights * data.trials, square > 0
    logistic = (
        prior.family_name == "binomial"
        and not (counts % 1).any()
        and counts.mean() <= _MAX_MEAN_COUNT
    )
    if is_normal.sum() + len(prior.shrinkage.positions) < len(loc) or not (
        logistic or prior.family_name == "gaussian"
    ):
        return None
    units = 1 / np.where(is_normal, inverse_scale, 1.0)
    units[prior.shrinkage.positions] = prior.shrinkage.units
    problem, request = _problem(model, loc, units), request.long_enough()
    rng = request.rng(5)
    states = [_state(model, problem, loc, units, rng) for _ in range(request.chains)]
    width, rank = states[0].scaled.shape
    # Sweeps are repeated while they are cheap beside the Polya-Gamma draws, or cheap outright.
    n_sweeps = int(
        np.clip((100 * problem.counts.sum() + 60_000) / (width * (600 + rank**2 / 5)), 1, 8)
    )
    tune = _TUNE if request.tune is None else request.tune
    thin = problem.period * (2 if width > 10 * len(data.y) else 1)

    with Workers(request) as workers:

        def calls(out: Array, thin: int, tune: bool) -> list[tuple[object, ...]]:
            seeds = rng.integers(2**32, size=len(states)).tolist()
            return [
                (problem, *each, n_sweeps, thin, tune, own, workers.stop)
                for *each, own in zip(states, seeds, out)
            ]

        def run(n_kept: int, thin: int, tune: bool) -> Array:
            out = np.zeros((len(states), n_kept, LOCAL + width))
            before = sum(s.tuning[1] for s in states)
            with progress("Sampling", len(states) * n_kept * thin, request.verbose) as bar:
                workers.run(
                    run_chain,
                    calls(out, thin, tune),
                    bar,
                    lambda: sum(s.tuning[1] for s in states) - before,
                )
            return out

        square = np.zeros((1, 1))
        gram = workers.compile(
            lambda: compile_unit(gibbs.gram, types.none, square, True, square, _nrt=True)
        )
        problem = problem._replace(gram=gram)
        example = calls(np.zeros((len(states), 1, 1)), 1, True)[0]
        run_chain = workers.compile(
            lambda: compile_unit(gibbs.run_chain, types.none, *example, entry=True)
        )
        run(1, tune * thin, True)
        kept = run(request.draws, thin, False)
        for n_repairs in itertools.count():
            out = kept.reshape(-1, LOCAL + width).T
            theta = np.ascontiguousarray(loc[:, None] + units[:, None] * out[LOCAL:])
            sigma = None if logistic else np.exp(out[SIGMA])
            draws = Draws.from_basis(
                prior, request.chains, theta, sigma=sigma, shrinkage=np.exp(out[[TAU, SLAB]])
            )
            result = judge(prior, draws, "horseshoe", n_repairs)
            if result.diagnostics["converged"] or 2 * thin > _MAX_THIN:
                break
            # Double the run: keep every other draw so far, and go on at the new spacing.
            thin, kept = 2 * thin, kept[:, ::2]
            kept = np.hstack([kept, run(request.draws - kept.shape[1], thin, False)])
    return result


def _problem(model: Model, loc: Array, units: Array) -> Problem:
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
        columns, target, offset, counts, total, scales.positions, np.array(constants), period
    )


def _state(
    model: Model, problem: Problem, loc: Array, units: Array, rng: np.random.Generator
) -> State:
    shrinkage, start = model.prior.shrinkage, starting_point(model)
    assert shrinkage is not None
    width, n_rows = problem.columns.shape
    scales = rng.standard_normal(LOCAL + width)
    scales[TAU] += shrinkage.tau.typical_log()
    scales[SLAB] = shrinkage.slab.typical_log()
    scales[SIGMA] = 0.0 if model.prior.sigma is None else start.t[0]
    weighted = np.vstack([problem.columns, problem.target])
    root = (
        np.zeros((width + 1, width + 1)) if len(problem.counts) and n_rows > width + 1 else weighted
    )
    rank = root.shape[1]
    return State(
        scales,
        (start.theta - loc) / units,
        np.ones((2, width)),
        weighted,
        root,
        np.zeros((width, rank)),
        np.zeros((2, rank, rank)),
        np.zeros((3, n_rows)),
        np.array([0.7, 0.0]),
    )
