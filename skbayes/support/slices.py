"""Cutting a range into slices."""

import itertools
from collections.abc import Iterable


def blocks(n_items: int, size: float) -> list[slice]:
    """Cut `range(n_items)` into consecutive slices of about `size` items."""
    step = max(1, int(size))
    return [slice(start, min(start + step, n_items)) for start in range(0, n_items, step)]


def spans(sizes: Iterable[int], start: int = 0) -> list[slice]:
    """Lay slices of the given sizes end to end."""
    return [slice(a, b) for a, b in itertools.pairwise(itertools.accumulate(sizes, initial=start))]
