"""Threads for compiled chains, which keep the main thread free for Ctrl-C and progress."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Self

import numpy as np

from skbayes.samplers.request import Request
from skbayes.support.parallel import count_threads
from skbayes.support.progress import progress, watch


class Workers:
    """A context whose exit raises the `stop` flag that compiled loops poll."""

    def __init__(self, request: Request) -> None:
        self.verbose, self.stop = request.verbose, np.zeros(1, np.uint8)
        self.pool = ThreadPoolExecutor(min(count_threads(request.n_jobs), request.chains))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *details: object) -> None:
        self.stop[0] = 1
        self.pool.shutdown(wait=False, cancel_futures=True)

    def compile(self, build: Callable[[], Any]) -> Any:
        """Return ``build()``, showing progress if it has to compile."""
        with progress("Compiling the sampler, once", None, self.verbose) as bar:
            future = self.pool.submit(build)
            watch([future], bar, int)
        return future.result()

    def run(
        self, function: Any, calls: Sequence[tuple[Any, ...]], bar: Any, count: Callable[[], float]
    ) -> None:
        """Make the calls, moving `bar` to the `count` of what they have done."""
        watch([self.pool.submit(function, *arguments) for arguments in calls], bar, count)
