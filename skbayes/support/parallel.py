"""Threads over blocks of work, without oversubscribing the CPUs."""

import functools
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar

import joblib
import numpy as np
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

_cpu_count = functools.cache(joblib.cpu_count)
_controller = functools.cache(ThreadpoolController)
_lock = threading.Lock()
_blas_limits: list[Any] = []


def count_threads(n_jobs: int | None) -> int:
    """Resolve `n_jobs`. joblib tells a worker its share of the CPUs in OMP_NUM_THREADS."""
    if n_jobs is None:
        share = os.environ.get("OMP_NUM_THREADS", "")
        return max(1, min(int(share), _cpu_count())) if share.isdecimal() else _cpu_count()
    return n_jobs if n_jobs > 0 else max(1, _cpu_count() + 1 + n_jobs)


@contextmanager
def serial_blas() -> Iterator[None]:
    """Hold BLAS to one thread, so that rounding does not depend on the number of threads.

    The limit is process-wide, so the first caller in sets it and the last one out lifts it.
    """
    with _lock:
        first = not _blas_limits
        _blas_limits.append(_controller().limit(limits=1, user_api="blas") if first else None)
    try:
        yield
    finally:
        with _lock:
            if (limit := _blas_limits.pop()) is not None:
                limit.restore_original_limits()


def map_threads(
    function: Callable[[Item], Result], items: Sequence[Item], n_jobs: int | None
) -> list[Result]:
    """Apply `function` to each item, in order. An interrupt cancels the items not yet begun."""
    n_threads = min(count_threads(n_jobs), len(items))
    if len(items) <= 1:
        return [function(item) for item in items]
    if n_threads == 1:
        with serial_blas():
            return [function(item) for item in items]
    float_errors: Any = np.geterr()

    def call(item: Item) -> Result:
        with np.errstate(**float_errors):
            return function(item)

    with serial_blas(), ThreadPoolExecutor(n_threads) as pool:
        return list(pool.map(call, items))
