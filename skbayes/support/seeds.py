"""From scikit-learn's `random_state` to NumPy generators."""

from enum import IntEnum
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils import check_random_state


class Stream(IntEnum):
    """What a seed is used for. A stored model's answers depend on these numbers."""

    FIT, LABELS, NOISE, SUBSET = range(4)


def draw_seed(random_state: Any) -> int:
    """Return an integer seed: `random_state` itself, or one drawn from it."""
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**32))
    if isinstance(random_state, Integral):
        if int(random_state) < 0:
            raise ValueError(f"random_state must not be negative, but is {random_state}.")
        return int(random_state)
    return int(check_random_state(random_state).randint(2**32, dtype=np.int64))


def generator(seed: int, stream: Stream, *parts: int) -> np.random.Generator:
    """Return one of a seed's independent streams, or a numbered part of one."""
    return _generator(seed, stream.value, *parts)


def fixed_generator() -> np.random.Generator:
    """Return the same generator every time, for choices that need only be scattered."""
    return _generator(0)


def _generator(*key: int) -> np.random.Generator:
    # As a spawn key, a seed never gives the stream of the `default_rng` that simulated the data.
    return np.random.Generator(np.random.SFC64(np.random.SeedSequence(0, spawn_key=key)))
