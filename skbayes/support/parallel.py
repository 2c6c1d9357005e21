"""Threads over blocks of work, without oversubscribing the CPUs or leaving the process changed."""

import functools
import os
import sys
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any, TypeVar

import joblib
import numpy as np
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

_cpu_count = functools.cache(joblib.cpu_count)


def count_threads(n_jobs: int | None) -> int:
    """Resolve `n_jobs`. joblib tells a worker its share of the CPUs in OMP_NUM_THREADS."""
    if n_jobs is None:
        share = os.environ.get("OMP_NUM_THREADS", "")
        return max(1, min(int(share), _cpu_count())) if share.isdecimal() else _cpu_count()
    return n_jobs if n_jobs > 0 else max(1, _cpu_count() + 1 + n_jobs)


class _Shared:
    """A context for process-wide state: the first thread in enters it, and the last out leaves it."""

    def __init__(self, make: Callable[[], AbstractContextManager[Any]]) -> None:
        self._make, self._lock = make, threading.Lock()
        self._stack, self._n_inside = ExitStack(), 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._n_inside:
                self._stack.enter_context(self._make())
            self._n_inside += 1

    def __exit__(self, *details: object) -> None:
        with self._lock:
            self._n_inside -= 1
            if not self._n_inside:
                self._stack.close()


@functools.cache
def _blas(per_thread: bool) -> ThreadpoolController:
    """The BLAS libraries whose limit holds for one thread, or those where it holds for all."""
    blas = ThreadpoolController().select(user_api="blas")
    paths = [
        library["filepath"]
        for library in blas.info()
        if per_thread
        == (
            library["internal_api"] == "mkl"
            or (library["internal_api"], library.get("threading_layer")) == ("openblas", "openmp")
        )
    ]
    return blas.select(filepath=paths)


@contextmanager
def _limit_shared_blas() -> Iterator[None]:
    """A limit that another thread can lift.

    threadpoolctl ignores every thread but the one that last set OpenBLAS's limit, until that one
    leaves a `with` block. An empty block gives up the claim, and changes no limit.
    """
    blas = _blas(per_thread=False)
    limit = blas.limit(limits=1)
    with blas.limit():
        pass
    try:
        yield
    finally:
        with limit:  # Leaving restores the limits, and gives up the claim again.
            pass


_shared_blas = _Shared(_limit_shared_blas)
_shared_filters = _Shared(warnings.catch_warnings)


@contextmanager
def serial_blas() -> Iterator[None]:
    """Hold BLAS to one thread, so that rounding does not depend on the number of threads."""
    with _shared_blas, _blas(per_thread=True).limit(limits=1):
        yield


def kept_warning_filters() -> AbstractContextManager[Any]:
    """A context for calls to libraries that use `warnings.catch_warnings`. It hides no warning.

    Two threads whose `catch_warnings` overlap restore each other's filters, and leave them so.
    """
    per_thread = getattr(sys.flags, "context_aware_warnings", False)
    return warnings.catch_warnings() if per_thread else _shared_filters


@functools.cache
def keep_freed_memory() -> None:
    """Free a large array, once. Until glibc has seen that, work in blocks goes half on page faults."""
    np.empty(2**21)


def map_threads(
    function: Callable[[Item], Result], items: Sequence[Item], n_jobs: int | None
) -> list[Result]:
    """Apply `function` to each item, in order. An interrupt cancels the items not yet begun."""
    keep_freed_memory()
    n_threads = min(count_threads(n_jobs), len(items))
    if len(items) <= 1:
        return [function(item) for item in items]
    if n_threads == 1:
        with serial_blas():
            return [function(item) for item in items]
    float_errors: Any = np.geterr()

    def call(item: Item) -> Result:
        with serial_blas(), np.errstate(**float_errors):
            return function(item)

    with serial_blas(), ThreadPoolExecutor(n_threads) as pool:
        return list(pool.map(call, items))
