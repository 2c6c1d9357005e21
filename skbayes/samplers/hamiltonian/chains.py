"""Run the chains together on threads, and tune their common metric and step size."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from skbayes.samplers.compiled.workers import Workers
from skbayes.samplers.hamiltonian.assemble import Assembly
from skbayes.samplers.hamiltonian.conditioning import stretching_curvatures
from skbayes.samplers.hamiltonian.nuts import MAX_DEPTH, Chain, Metric, Run
from skbayes.samplers.hamiltonian.units import entry_point, link
from skbayes.samplers.laplace.approximation import Laplace
from skbayes.samplers.laplace.likelihood import Likelihood
from skbayes.samplers.laplace.quadratic import Point, Quadratic
from skbayes.samplers.request import NUTS_STATISTICS, Part, Request
from skbayes.support.types import Array

_MAX_DENSE = 64
_HALF_ORBIT, _MOST_ROUNDING = 3.3, 1.25


@dataclass
class Trace:
    """What a run recorded. `heads` is described in `Run`, `sums` in `Chain`, and `scales` in `Chains`."""

    values: Array
    statistics: dict[str, Array]
    heads: Array
    sums: Array
    n_transitions: int
    scales: Array


class Chains:
    """All chains of one fit. They pool what they learn, in an order that threads cannot change."""

    def __init__(
        self, assembly: Assembly, laplace: Laplace, request: Request, workers: Workers
    ) -> None:
        self.assembly, self.workers, self.rng = assembly, workers, request.rng(Part.HAMILTONIAN)
        size, n_hyper = assembly.size, assembly.hyper.size
        self.chains = [
            Chain(
                np.zeros((5, 3 * size + assembly.width + 1)),
                np.zeros((4, size)),
                np.zeros((MAX_DEPTH + 2, 3, size)),
                np.zeros((4, size)),
                np.array([size**-0.25, 0.0]),
                assembly.scratch(),
            )
            for _ in range(request.chains)
        ]
        scale = np.ones(size)
        scale[:n_hyper] = np.minimum(np.sqrt((laplace.t_root**2).sum(axis=1)), 0.7)
        self.metric = Metric(scale, np.zeros((0, 0)))
        for chain in self.chains:
            chain.states[0, :size] = scale * self.rng.standard_normal(size)
            chain.states[0, :n_hyper] += laplace.point.t
        self.arrays = assembly.program(laplace.point, laplace.quadratic)
        workers.compile(self._link)
        self._pull_in(laplace.point.t)

    def _link(self) -> None:
        self.density, self.program = link(self.assembly.model, self.arrays, self.chains[0].scratch)
        self.run_chain = entry_point(*self._calls(0, 1, 0.0, MAX_DEPTH)[0])
        del self.arrays

    def _pull_in(self, t: Array) -> None:
        """Halve the distance from the centre of any chain that starts where the density is tiny."""
        size = self.assembly.size
        centre = np.concatenate([t, np.zeros(size - len(t))])
        for _ in range(20):
            for call in self._calls(0, 1, 0.0, MAX_DEPTH):
                self.run_chain(*call)
            densities = np.nan_to_num([chain.states[0, -1] for chain in self.chains], nan=-1e300)
            lost = (densities < densities.max() - 50 - 2 * size) | (densities <= -1e300)
            if not lost.any():
                return
            for k in np.flatnonzero(lost):
                self.chains[k].states[0, :size] = (self.chains[k].states[0, :size] + centre) / 2

    def _calls(
        self, n_kept: int, thin: int, target_accept: float, max_depth: int
    ) -> list[tuple[Any, ...]]:
        """Allocate one run's records, and list each chain's arguments."""
        order, total = self.assembly.order, n_kept * len(self.chains)
        heads = np.empty((total, 2, min(self.assembly.n_head, _MAX_DENSE)))
        records = (np.empty((len(order), total)), np.empty((len(NUTS_STATISTICS), total)), heads)
        settings = (int(n_kept), int(thin), float(target_accept), max_depth)
        seeds = self.rng.integers(2**32, size=len(self.chains)).tolist()
        runs = [
            Run(seed, *settings, int(k * n_kept), order, *records, self.workers.stop)
            for k, seed in enumerate(seeds)
        ]
        return [(self.density, self.program, self.metric, *each) for each in zip(self.chains, runs)]

    def run(
        self,
        n_kept: int,
        bar: Any,
        thin: int = 1,
        target_accept: float = 0.0,
        max_depth: int = MAX_DEPTH,
    ) -> Trace:
        """Advance every chain, adapting the step size if `target_accept` is given."""
        calls = self._calls(n_kept, thin, target_accept, max_depth)
        for chain in self.chains:
            chain.sums[:] = 0.0
        self.workers.run(
            self.run_chain, calls, bar, lambda: sum(chain.tuning[1] for chain in self.chains)
        )
        if target_accept:
            step = np.exp(np.mean([np.log(chain.tuning[0]) for chain in self.chains]))
            for chain in self.chains:
                chain.tuning[0] = step
        sums = np.sum([chain.sums for chain in self.chains], axis=0)
        run = calls[0][-1]
        return Trace(
            run.values,
            dict(zip(NUTS_STATISTICS, run.statistics)),
            run.heads,
            sums,
            len(run.heads) * thin,
            self._scales(),
        )

    def move(self, position: Array, n_transitions: int) -> tuple[Array, Array]:
        """Make 0 or 1 transitions from `position`. Return the state reached, and the statistics."""
        call = self._calls(n_transitions, 1, 0.0, MAX_DEPTH)[0]
        state = self.chains[0].states[0]
        state[: len(position)] = position
        self.run_chain(*call)
        return state.copy(), call[-1].statistics[:, :1]

    @property
    def log_volume(self) -> float:
        """The constant part of the log Jacobian of these coordinates, which the density leaves out."""
        whitening = self.program.coordinates.whitening
        return float(np.linalg.slogdet(whitening[: whitening.shape[1]])[1])

    def round_step_up(self) -> None:
        """Lengthen the step a little if that halves the trajectories.

        In many dimensions a trajectory turns back after half an orbit, and until then it doubles.
        """
        step = self.chains[0].tuning[0]
        enough = _HALF_ORBIT / (2.0 ** np.arange(2, 6) - 1)
        for rounded in enough[(step < enough) & (enough < _MOST_ROUNDING * step)]:
            for chain in self.chains:
                chain.tuning[0] = rounded

    def recentre(self, trace: Trace) -> None:
        """Derive new coordinates from pseudo-data averaged over the draws of `trace`."""
        assembly = self.assembly
        model, hyper = assembly.model, assembly.hyper
        theta, effects, t = assembly.split(trace.values.mean(axis=1, keepdims=True))
        point = Point(theta[:, 0], [values[..., 0] for values in effects], t[:, 0])
        point.shrunk_sds = np.sqrt(
            (assembly.split(trace.values)[0][assembly.shrunk] ** 2).mean(axis=1)
        )
        n_used = int(np.clip(100_000 / len(model.data.y), 4, 48))
        some = trace.values[:, :: max(1, trace.values.shape[1] // n_used)]
        some = some + (trace.values.mean(axis=1) - some.mean(axis=1))[:, None]
        theta, effects, t = assembly.split(some)
        likelihood = Likelihood(model)
        etas = likelihood.linear_predictors(theta, effects)
        derivatives = likelihood.derivatives(etas, t)
        if not all(
            np.isfinite(v).all() for v in [*derivatives.scores, *derivatives.information.values()]
        ):
            return
        quadratic = Quadratic(model, point, hyper.roots(point.t), derivatives)
        _, _, coordinates, shrunk, pool = assembly.program(point, quadratic)
        if model.spec.learnt and not model.spec.family.is_linear and hyper.noise is None:
            stretching = stretching_curvatures(point, quadratic, likelihood, theta, etas, t)
            coordinates.blocks["dilation"] = _dilations(trace, hyper.learnt, stretching)
        self.program = self.program._replace(coordinates=coordinates, shrunk=shrunk, pool=pool)
        scale = np.ones(assembly.size)
        scale[: hyper.size] = self._scales()[: hyper.size]
        self.metric = Metric(scale, np.zeros((0, 0)))

    def _scales(self) -> Array:
        """How far the metric moves each coordinate."""
        head = self.metric.head
        return np.concatenate([np.sqrt((head**2).sum(axis=0)), self.metric.scale[len(head) :]])

    def adapt_metric(self, trace: Trace) -> None:
        """Balance the spread of the draws against that of their gradients, as nutpie does."""
        n, old = trace.n_transitions, self.metric
        moments = trace.sums / n
        spread, steepness = moments[1] - moments[0] ** 2, moments[3] - moments[2] ** 2
        n_old, old_scale = len(old.head), self._scales()
        trust = n / (n + 20)
        change = np.nan_to_num(spread / old_scale**2 / steepness, nan=1.0).clip(1e-8, 1e8)
        scale = old_scale * change ** (trust / 4)
        self.metric = Metric(scale, np.zeros((0, 0)))
        n_dense = min(trace.heads.shape[2], len(trace.heads) // 12)
        if n_dense < max(2, n_old):
            return
        frame = np.diag(old_scale[:n_dense])
        frame[:n_old, :n_old] = old.head
        positions = np.linalg.solve(frame.T, trace.heads[:, 0, :n_dense].T)
        ridge = 10 / len(trace.heads) * np.eye(n_dense)
        spread, steepness = np.cov(positions) + ridge, np.cov(trace.heads[:, 1, :n_dense].T) + ridge
        if np.isfinite(steepness).all():
            root = _power(steepness, -0.5)
            middle = _power(_power(steepness, 0.5) @ spread @ _power(steepness, 0.5), 0.25)
            scale[:n_dense] = 0.0
            self.metric = Metric(scale, middle @ root @ frame)


def _dilations(trace: Trace, scales: slice, stretching: Array) -> Array:
    """Mix the pseudo-data's path with plain stretching, so that each log scale is least held back.

    Along either, the density curves more than the scale's own posterior does. The mixture with the
    least curvature weighs each by the other's excess.
    """
    moments = trace.sums[:, scales] / trace.n_transitions
    own = 1 / (moments[1] - moments[0] ** 2)
    excess = np.maximum((moments[3] - moments[2] ** 2) / trace.scales[scales] ** 2 - own, 0.0)
    return np.nan_to_num(excess / (excess + np.maximum(stretching - own, own / 4)))


def _power(matrix: Array, exponent: float) -> Array:
    sizes, directions = np.linalg.eigh(matrix)
    return directions * np.maximum(sizes, 1e-12) ** exponent @ directions.T
