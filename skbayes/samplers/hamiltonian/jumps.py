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
from skbayes.samplers.modes.survey import Mode
from skbayes.samplers.request import NUTS_STATISTICS
from skbayes.support.types import Array

_N_TRIAL_DRAWS, _ENOUGH_VISITS, _BURN_IN, _DF = 100, 12, 30, 4.0
_LEAST_TRAFFIC = 0.02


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

    @classmethod
    def of(cls, chains: Chains, middle: Array, spread: Array) -> "_Home":
        """Take those of the leading coordinates. The rest are standard already."""
        rest = (0, chains.assembly.size - len(middle))
        log_volume = chains.log_volume + np.log(spread).sum()
        return cls(
            chains, np.pad(middle, rest), np.pad(spread, rest, constant_values=1.0), log_volume
        )


def join_modes(
    modes: list[Mode], start: Callable[[int, bool], Chains], bar: Any
) -> "Chains | JumpingChains":
    """Give each mode a sampler, unless an earlier one comes and goes there by itself.

    ``start(k, briefly)`` returns chains that have been warmed up from mode k.
    """
    regions, owners = _Regions(modes), np.full(len(modes), -1)
    homes: list[_Home] = []
    settled = []  # The homes that chains stay in by themselves.
    for k, mode in enumerate(modes):
        if owners[k] >= 0:
            continue
        chains, owners[k] = start(k, False), len(homes)
        trace = chains.run(_N_TRIAL_DRAWS, bar)
        visited = regions.of(trace.values.T)
        by_chain = visited.reshape(-1, _N_TRIAL_DRAWS)
        entries = np.bincount(by_chain[:, 1:][np.diff(by_chain) != 0], minlength=len(modes))
        is_covered = (entries >= _ENOUGH_VISITS) | (
            np.bincount(visited, minlength=len(modes)) == len(visited)
        )
        owners[(owners < 0) & is_covered] = len(homes)
        if (owners[visited] == len(homes)).mean() > 0.8:
            settled.append(len(homes))
            low, middle, high = np.quantile(trace.heads[:, 0], [0.16, 0.5, 0.84], axis=0)
            homes.append(_Home.of(chains, middle, np.maximum(high - low, 1e-9) / 2))
        else:  # The chains have left, and what they learnt is about other places.
            spread = mode.sds[len(mode.point.theta) :]
            homes.append(_Home.of(start(k, True), mode.point.t, spread))
    if len(homes) == 1:
        return homes[0].chains
    jumping = JumpingChains(homes, regions, owners, settled)
    jumping.run(1, bar, _BURN_IN)
    jumping.traffic = 0.0
    jumping.run(1, bar, _N_TRIAL_DRAWS)
    # Jumps are slow, and not needed if every chain has found the first mode and will never leave it.
    if any(jumping.places) or jumping.traffic > _LEAST_TRAFFIC:
        return jumping
    for chain, state in zip(homes[0].chains.chains, jumping.states):
        chain.states[0] = state
    return homes[0].chains


class JumpingChains:
    """Stands in for `Chains`. They start in the `settled` homes, so that R-hat tells if jumps fail.

    Any other home may be a mere shoulder, where only the edge of its region would hold a chain.
    `traffic` is the expected number of jumps so far.
    """

    def __init__(
        self, homes: list[_Home], regions: _Regions, owners: Array, settled: list[int]
    ) -> None:
        self.homes, self.regions, self.owners = homes, regions, owners
        self.assembly, self.rng = homes[0].chains.assembly, homes[0].chains.rng
        self.traffic = 0.0
        centres = [home.chains.move(home.centre, 0)[0] for home in homes]
        usable = [at for at in settled if self._place(centres[at]) == at] or [0]
        self.places = [usable[k % len(usable)] for k in range(len(homes[0].chains.chains))]
        self.states = [centres[at] for at in self.places]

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
        return Trace(
            values, dict(zip(NUTS_STATISTICS, statistics)), values[:0], values[:0], 0, values[:0]
        )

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
        chance = np.exp(min(gain, 0.0)) if self._place(state) == there and gain < np.inf else 0.0
        self.traffic += chance
        if self.rng.random() < chance:
            self.states[k], self.places[k] = state, there
        return statistics

    def _place(self, state: Array) -> int:
        return int(self.owners[self.regions.of(state[2 * self.assembly.size :])])
