"""Chains that visit separate modes in the right shares.

Each mode has a region, and a No-U-Turn sampler with coordinates of its own. A transition that would
leave the region is rejected. After each one, the chain proposes to jump to the matching point of
another mode, and the Metropolis rule weighs the two (Pompe, Holmes and Łatuszyński 2020). All the
coordinates make their modes nearly standard normal, so jumps succeed about as often as mass allows.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from skbayes.samplers.hamiltonian.chains import Chains, Trace
from skbayes.samplers.modes import Mode
from skbayes.samplers.request import NUTS_STATISTICS
from skbayes.support.types import Array

_N_TRIAL_DRAWS, _ENOUGH_VISITS, _BURN_IN, _DF = 100, 8, 30, 4.0


class _Regions:
    """Each point belongs to the mode that best explains it, with tails allowed to be heavy."""

    def __init__(self, modes: list[Mode]) -> None:
        self.centres = np.array([np.append(mode.point.t, mode.point.theta) for mode in modes])
        self.sds = np.array([np.roll(mode.sds, len(mode.point.t)) for mode in modes])

    def of(self, values: Array) -> Array:
        """Take the hyperparameters and then the coefficients, along the last axis."""
        z = (values[..., None, : self.centres.shape[1]] - self.centres) / self.sds
        return (
            ((_DF + 1) / 2 * np.log1p(z**2 / _DF) + np.log(self.sds)).sum(axis=-1).argmin(axis=-1)
        )


class _Home(NamedTuple):
    """A sampler, with the middle and the spread of its positions."""

    chains: Chains
    centre: Array
    spread: Array
    log_volume: float


def join_modes(
    modes: list[Mode], warmed_up: Callable[[int], Chains], bar: Any
) -> "Chains | JumpingChains":
    """Warm up a sampler for each mode, unless an earlier one comes and goes there by itself."""
    regions, owners = _Regions(modes), np.full(len(modes), -1)
    homes: list[_Home] = []
    for k in range(len(modes)):
        if owners[k] >= 0:
            continue
        chains = warmed_up(k)
        trace = chains.run(_N_TRIAL_DRAWS, bar)
        visited = regions.of(trace.values.T)
        main = int(np.bincount(visited).argmax())
        if owners[main] >= 0:
            owners[k] = owners[main]
            continue
        entries = np.bincount(visited[1:][np.diff(visited) != 0], minlength=len(modes))
        owners[(owners < 0) & (entries >= _ENOUGH_VISITS + len(chains.chains))] = len(homes)
        owners[[k, main]] = len(homes)
        heads = trace.heads[owners[visited] == len(homes), 0]
        low, middle, high = np.quantile(heads, [0.16, 0.5, 0.84], axis=0)
        centre, spread = np.zeros(chains.assembly.size), np.ones(chains.assembly.size)
        centre[: len(middle)], spread[: len(middle)] = middle, np.maximum(high - low, 1e-9) / 2
        homes.append(_Home(chains, centre, spread, chains.log_volume + np.log(spread).sum()))
    if len(homes) == 1:
        return homes[0].chains
    jumping = JumpingChains(homes, regions, owners)
    jumping.run(1, bar, _BURN_IN)
    return jumping


class JumpingChains:
    """Stands in for `Chains`. They start in different modes, so that R-hat tells if jumps fail."""

    def __init__(self, homes: list[_Home], regions: _Regions, owners: Array) -> None:
        self.homes, self.regions, self.owners = homes, regions, owners
        self.assembly, self.rng = homes[0].chains.assembly, homes[0].chains.rng
        self.places = [k % len(homes) for k in range(len(homes[0].chains.chains))]
        self.states = [
            homes[at].chains.chains[k].states[0].copy() for k, at in enumerate(self.places)
        ]

    def run(self, n_kept: int, bar: Any, thin: int = 1, target_accept: float = 0.0) -> Trace:
        """Advance every chain; or, given `target_accept`, adapt each mode's step size."""
        order, size = self.assembly.order, self.assembly.size
        if target_accept:
            traces = [home.chains.run(n_kept, bar, thin, target_accept) for home in self.homes]
            return traces[0]
        values = np.empty((len(order), n_kept * len(self.states)))
        statistics = np.zeros((len(NUTS_STATISTICS), values.shape[1]))
        for draw in range(values.shape[1]):
            k = draw // n_kept
            steps = np.hstack([self._advance(k) for _ in range(thin)])
            values[:, draw], statistics[:, draw] = self.states[k][2 * size + order], steps[:, -1]
            statistics[-1, draw] = steps[-1].any()
            bar.update(thin)
        return Trace(values, dict(zip(NUTS_STATISTICS, statistics)), values[:0], values[:0], 0)

    def _advance(self, k: int) -> Array:
        """Make one transition and one jump; return the transition's statistics."""
        here, size = self.places[k], self.assembly.size
        state, statistics = self.homes[here].chains.move(self.states[k][:size], 1)
        if self._place(state) == here:
            self.states[k] = state
        there = (here + int(self.rng.integers(1, len(self.homes)))) % len(self.homes)
        old, new, current = self.homes[here], self.homes[there], self.states[k]
        position = new.centre + new.spread * (current[:size] - old.centre) / old.spread
        state = new.chains.move(position, 0)[0]
        gain = state[-1] + new.log_volume - current[-1] - old.log_volume
        if gain > -self.rng.standard_exponential() and self._place(state) == there:
            self.states[k], self.places[k] = state, there
        return statistics

    def _place(self, state: Array) -> int:
        return int(self.owners[self.regions.of(state[2 * self.assembly.size :])])
