"""Threads for compiled chains, which keep the main thread free for Ctrl-C and progress."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, Self

import numpy as np
from numba.core import event

from skbayes.samplers.request import Request
from skbayes.support.parallel import count_threads, kept_warning_filters
from skbayes.support.progress import progress, watch
from skbayes.support.types import Array


class _Compiler(threading.Thread):
    """A thread that compiles until `stop` is raised.

    It is a daemon, because one call to LLVM can last seconds, and the process must not wait for it.
    """

    def __init__(self, build: Callable[[], Any], stop: Array) -> None:
        super().__init__(daemon=True)
        self.build, self.stop = build, stop
        self.future: Future[Any] = Future()

    def run(self) -> None:
        try:
            with kept_warning_filters():
                result = self.build()
        except BaseException as error:
            self.future.set_exception(error)
        else:
            self.future.set_result(result)


class _StopBetweenPasses(event.Listener):
    """Hands an interrupt on to a `_Compiler`, and leaves any other use of numba alone."""

    def on_start(self, event: Any) -> None:
        thread = threading.current_thread()
        if isinstance(thread, _Compiler) and thread.stop[0]:
            raise KeyboardInterrupt

    def on_end(self, event: Any) -> None:
        """Do nothing."""


event.register("numba:run_pass", _StopBetweenPasses())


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
        compiler = _Compiler(build, self.stop)
        with progress("Compiling the sampler, once", None, self.verbose) as bar:
            compiler.start()
            watch([compiler.future], bar, int)
        return compiler.future.result()

    def run(
        self, function: Any, calls: Sequence[tuple[Any, ...]], bar: Any, count: Callable[[], float]
    ) -> None:
        """Make the calls, moving `bar` to the `count` of what they have done."""
        watch([self.pool.submit(function, *arguments) for arguments in calls], bar, count)
