"""Progress bars for long work."""

import multiprocessing
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from typing import Any

DELAY_SECONDS = 2.0
_shown: list[Any] = []


class _NoBar:
    """What stands in for a bar that would never be shown."""

    n, disable = 0, True

    def update(self, n: float = 1) -> None:
        """Do nothing."""


def _someone_is_watching() -> bool:
    """Whether this is the main thread of the main process, on a terminal or in a notebook."""
    if threading.current_thread() is not threading.main_thread():
        return False
    if multiprocessing.parent_process() is not None:
        return False
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())


@contextmanager
def progress(description: str, total: int | None, verbose: Any = "auto") -> Iterator[Any]:
    """Yield an object whose `update(n)` advances a bar.

    With `verbose="auto"` the bar appears after `DELAY_SECONDS`, only where someone is watching,
    and not inside other work that has a bar of its own.
    """
    automatic = verbose == "auto"
    if not verbose or (automatic and (_shown or not _someone_is_watching())):
        yield _NoBar()
        return
    from tqdm import tqdm

    with tqdm(
        desc=description,
        total=total,
        delay=DELAY_SECONDS if automatic else 0,
        leave=not automatic,
        miniters=0,
        bar_format=None if total else "{desc}: {elapsed}",
    ) as bar:
        _shown.append(bar)
        try:
            yield bar
        finally:
            _shown.pop()


def watch(futures: list[Future[Any]], bar: Any, count: Callable[[], float]) -> None:
    """Wait for background work, moving `bar` to the `count` of what it has done."""
    while wait(futures, timeout=0.1).not_done:
        bar.update(int(count()) - bar.n)
    for future in futures:
        future.result()
