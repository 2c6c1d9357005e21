"""The compiled No-U-Turn transition (Hoffman and Gelman 2014), and the loop over it.

It samples multinomially along the trajectory and also checks for a U-turn across the join of two
subtrees, as Stan does (Betancourt 2017). The tree is built with a stack instead of recursion.

Unlike Stan's, a leapfrog step of size h kicks by tan(h / 2) and drifts by sin(h). That is just as
reversible and volume-preserving, and is exact for a standard normal, which the coordinates and the
metric nearly make the posterior. So only its departure from that limits the step.

Where a step changes the energy too much, as in the neck of a funnel, it is halved until it does not
(Bou-Rabee et al. 2025). If the way back would have taken longer steps, the trajectory ends there.
"""

from typing import Any, NamedTuple

import numpy as np

from skbayes.samplers.compiled.jit import inlined, kernel
from skbayes.samplers.compiled.vectors import add_scaled, copy, dot
from skbayes.samplers.hamiltonian.program import Program, Scratch
from skbayes.support.types import Array

MAX_DEPTH = 10
_MAX_ENERGY_ERROR = 1000.0
_MAX_STEP = 1.15  # Three such steps pass half an orbit of a normal. Longer ones would overshoot.
_STEP_ERROR, _MAX_HALVINGS = 2.0, 10
_MAX_GRADIENTS = 2048  # A trajectory whose halved steps take more counts as divergent.
_CURRENT, _CANDIDATE, _ENDS, _SPARE = 0, 1, 2, 4
_SPARE_MOMENTUM = 3


class Chain(NamedTuple):
    """One chain's state and working memory.

    A *state* is the position, the gradient in the metric's coordinates, the values, and last the
    log density. The first of `states` is the current one.
    """

    states: (
        Array  # (5, state size): current, candidate, the two ends of the trajectory, and a spare.
    )
    momenta: Array  # (4, size): at the two ends, and two spare rows.
    subtrees: Array  # (MAX_DEPTH + 2, 3, size): the first, last and summed momentum of each.
    sums: Array  # (4, size): of the position, its square, the gradient and its square.
    tuning: Array  # The step size, and the number of transitions made so far.
    scratch: Scratch


class Metric(NamedTuple):
    """A unit move of the momentum moves the position by `scale`, and its head by `head`."""

    scale: Array
    head: Array


class Run(NamedTuple):
    """What one call is to do, and where it writes."""

    seed: int
    n_kept: int
    thin: int
    target_accept: float  # Positive to adapt the step size.
    max_depth: int
    first_draw: int
    order: Array  # The value that each row of `values` records.
    values: Array  # (n_parameters, n_draws)
    statistics: Array  # (n_statistics, n_draws), in the order of `NUTS_STATISTICS`.
    heads: Array  # (n_draws, 2, head size): the head of the position and of the gradient.
    stop: Array  # Set by another thread to end the run.


@inlined
def _evaluate(density: Any, program: Program, metric: Metric, state: Array, chain: Chain) -> None:
    size, n_head = len(metric.scale), len(metric.head)
    gradient, raw = state[size : 2 * size], chain.momenta[2]
    state[-1] = density(program, state[:size], raw, state[2 * size : -1], chain.scratch)
    for i in range(size):
        gradient[i] = raw[i] * metric.scale[i]
    for i in range(n_head):
        gradient[i] = dot(metric.head[i], raw)


@inlined
def _step(density: Any, program: Program, metric: Metric, chain: Chain, run: Run, side: int) -> Any:
    """Move one end of the trajectory. Return the gradients taken, and whether it is sound and reversible.

    While the step size is being tuned, no step is halved.
    """
    size, end, end_momentum = len(metric.scale), chain.states[_ENDS + side], chain.momenta[side]
    spare, spare_momentum = chain.states[_SPARE], chain.momenta[_SPARE_MOMENTUM]
    energy, n_steps = 0.5 * dot(end_momentum, end_momentum) - end[-1], 0
    halvings, is_returning, is_tuning = 0, False, run.target_accept > 0.0
    while halvings >= 0:
        if halvings and not is_returning:  # Start again from where the spare has kept.
            copy(end[: 2 * size], spare)
            copy(end_momentum, spare_momentum)
        else:
            copy(spare[: 2 * size], end)
            copy(spare_momentum, end_momentum)
        state, momentum = (spare, spare_momentum) if is_returning else (end, end_momentum)
        step = chain.tuning[0] * (1 - 2 * (side == is_returning)) / (1 << halvings)
        kick, drift, error = np.tan(0.5 * step), np.sin(step), 0.0
        for _ in range(1 << halvings):
            add_scaled(momentum, kick, state[size:])
            for i in range(size):
                state[i] += drift * metric.scale[i] * momentum[i]
            for i in range(len(metric.head)):
                add_scaled(state[: len(metric.head)], drift * momentum[i], metric.head[i])
            _evaluate(density, program, metric, state, chain)
            add_scaled(momentum, kick, state[size:])
            n_steps += 1
            error = 0.5 * dot(momentum, momentum) - state[-1] - energy
            if not abs(error) < np.inf or run.stop[0]:
                break
        if is_tuning or run.stop[0]:
            break
        if abs(error) < _STEP_ERROR and is_returning:
            return n_steps, True, False
        if abs(error) < _STEP_ERROR:
            energy, is_returning = energy + error, True
        elif halvings == _MAX_HALVINGS and not is_returning:
            return n_steps, False, False
        halvings += -1 if is_returning else 1
    return n_steps, True, True


@kernel
def _merge(earlier: Array, later: Array) -> bool:
    """Make `later` the union of two adjacent subtrees; return whether that has turned back."""
    a_first, a_last, a_sum = earlier[0], earlier[1], earlier[2]
    b_first, b_last, b_sum = later[0], later[1], later[2]
    whole_start = whole_end = early_start = early_end = late_start = late_end = 0.0
    for i in range(len(a_sum)):
        whole, early, late = a_sum[i] + b_sum[i], a_sum[i] + b_first[i], a_last[i] + b_sum[i]
        whole_start += whole * a_first[i]
        whole_end += whole * b_last[i]
        early_start += early * a_first[i]
        early_end += early * b_first[i]
        late_start += late * a_last[i]
        late_end += late * b_last[i]
    copy(b_first, a_first)
    add_scaled(b_sum, 1.0, a_sum)
    return min(whole_start, whole_end, early_start, early_end, late_start, late_end) <= 0.0


@inlined
def _transition(density: Any, program: Program, metric: Metric, chain: Chain, run: Run) -> Any:
    """Replace the current state. Return the acceptance rate, steps, depth, energy and divergence."""
    size, states, momenta, subtrees = len(metric.scale), chain.states, chain.momenta, chain.subtrees
    tree, newest = subtrees[MAX_DEPTH], subtrees[MAX_DEPTH + 1]
    for i in range(size):
        momenta[0, i] = momenta[1, i] = tree[2, i] = np.random.standard_normal()
    for side in range(2):
        copy(states[_ENDS + side], states[_CURRENT])
    energy = 0.5 * dot(momenta[0], momenta[0]) - states[_CURRENT, -1]
    weight, accepted, n_leaves, n_steps = 1.0, 0.0, 0, 0
    for depth in range(run.max_depth):
        side = int(np.random.random() < 0.5)
        state, momentum = states[_ENDS + side], momenta[side]
        copy(tree[0], momenta[1 - side])
        copy(tree[1], momentum)
        new_weight = 0.0
        for leaf in range(1 << depth):
            cost, is_sound, is_reversible = _step(density, program, metric, chain, run, side)
            n_leaves, n_steps = n_leaves + 1, n_steps + cost
            error = 0.5 * dot(momentum, momentum) - state[-1] - energy
            diverged = n_steps > _MAX_GRADIENTS or not (
                is_sound and -np.inf < error < _MAX_ENERGY_ERROR
            )
            if diverged or not is_reversible or run.stop[0]:
                return accepted / n_leaves, n_steps, depth + 1, energy, diverged
            leaf_weight = np.exp(min(-error, 600.0))
            accepted += min(leaf_weight, 1.0)
            new_weight += leaf_weight
            if np.random.random() * new_weight <= leaf_weight:
                copy(states[_CANDIDATE], state)
            for part in range(3):
                copy(newest[part], momentum)
            level = 0
            while (leaf >> level) & 1:
                if _merge(subtrees[level], newest):
                    return accepted / n_leaves, n_steps, depth + 1, energy, False
                level += 1
            for part in range(3 * (level < depth)):
                copy(subtrees[level, part], newest[part])
        if np.random.random() * weight < new_weight:
            copy(states[_CURRENT], states[_CANDIDATE])
        weight += new_weight
        if _merge(tree, newest):
            return accepted / n_leaves, n_steps, depth + 1, energy, False
        copy(tree[2], newest[2])
    return accepted / n_leaves, n_steps, run.max_depth, energy, False


def run_chain(density: Any, program: Program, metric: Metric, chain: Chain, run: Run) -> None:
    """Advance one chain as `run` says. `density` points to `density.log_density`."""
    if run.n_kept:
        np.random.seed(run.seed)
    size, state, sums = len(metric.scale), chain.states[_CURRENT], chain.sums
    _evaluate(density, program, metric, state, chain)
    n_tuned, log_step, n_averaged = 0, 0.0, 0
    for draw in range(run.first_draw, run.first_draw + run.n_kept):
        diverged = False
        for _ in range(run.thin):
            rate, n_steps, depth, energy, diverging = _transition(
                density, program, metric, chain, run
            )
            if run.stop[0]:
                return
            diverged |= diverging
            chain.tuning[1] += 1.0
            for i in range(size):
                sums[0, i] += state[i]
                sums[1, i] += state[i] * state[i]
                sums[2, i] += state[size + i]
                sums[3, i] += state[size + i] * state[size + i]
            if run.target_accept > 0.0:
                # Robbins-Monro on the log step size, averaged over the run's later part.
                n_tuned += 1
                gain = 2.0 / np.sqrt((n_tuned + 8.0) * 5.0 * (1.0 - run.target_accept))
                change = max(gain * (rate - run.target_accept), -0.8)
                chain.tuning[0] = min(chain.tuning[0] * np.exp(change), _MAX_STEP)
                if 3 * n_tuned > run.n_kept * run.thin:
                    log_step += np.log(chain.tuning[0])
                    n_averaged += 1
        for row in range(len(run.order)):
            run.values[row, draw] = state[2 * size + run.order[row]]
        for part in range(2):
            copy(run.heads[draw, part], state[part * size :])
        out = run.statistics[:, draw]
        out[0], out[1], out[2], out[3] = state[-1], rate, chain.tuning[0], n_steps
        out[4], out[5], out[6] = depth, energy, diverged
    if n_averaged:
        chain.tuning[0] = np.exp(log_step / n_averaged)
