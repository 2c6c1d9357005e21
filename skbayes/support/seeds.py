"""From scikit-learn's `random_state` to NumPy generators."""

from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils import check_random_state


def draw_seed(random_state: Any) -> int:
    """Return an integer seed: `random_state` itself, or one drawn from it."""
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**32))
    if isinstance(random_state, Integral):
        if int(random_state) < 0:
            raise ValueError(f"random_state must not be negative, but is {random_state}.")
        return int(random_state)
    return int(check_random_state(random_state).randint(2**32, dtype=np.int64))


def generator(*key: int) -> np.random.Generator:
    """Return the generator for a key of non-negative integers; keys give independent streams.

    The key is the seed sequence's spawn key, so that no stream is the one that
    `numpy.random.default_rng(seed)` gives the code which simulated the data.
    """
    return np.random.Generator(np.random.SFC64(np.random.SeedSequence(0, spawn_key=key)))
