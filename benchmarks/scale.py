"""Time and memory on large data, each in a process of its own. It reads memory use from Linux."""

import argparse
import multiprocessing
import re
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import skbayes
from benchmarks.common import publish, simulate
from skbayes import metrics

Work = Callable[[], Any]


def _grouped(n_rows: int, n_groups: int, binary: bool) -> Work:
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.normal(size=n_rows), "g": rng.integers(n_groups, size=n_rows)})
    y = table["x"] + rng.normal(size=n_groups)[table["g"]] + rng.logistic(size=n_rows)
    front = skbayes.BayesianLogisticRegression if binary else skbayes.HierarchicalRegression
    model, y = front("x + (1 | g)", random_state=0), y > 0 if binary else y
    model.fit(table[:100], y[:100])
    return lambda: model.fit(table, y)


def _plain(n_rows: int, binary: bool) -> Work:
    table = simulate(n_rows, 20, binary)
    model = (skbayes.BayesianLogisticRegression if binary else skbayes.BayesianLinearRegression)(
        "y ~ ."
    )
    model.fit(table[:1000])
    return lambda: model.fit(table)


def _after(n_rows: int, task: str) -> Work:
    table = simulate(n_rows, 20)
    model = skbayes.BayesianLinearRegression("y ~ .").fit(table)
    function = {"predict_interval": type(model).predict_interval}.get(task) or getattr(
        metrics, task
    )
    if task == "loo":
        metrics.loo(skbayes.BayesianLinearRegression("y ~ x0").fit(table[:50]), table[:50])
    return lambda: function(model, table)


def _streamed(n_rows: int) -> Work:
    def work() -> None:
        model = skbayes.BayesianLinearRegression("y ~ .")
        for batch in range(n_rows // 100_000):
            model.partial_fit(simulate(100_000, 20, seed=batch))

    return work


# Each task's sizes differ tenfold.
TASKS: dict[str, tuple[Callable[[int], Work], int]] = {
    "Linear `fit`, 20 columns": (lambda n: _plain(n, False), 1_000_000),
    "Logistic `fit`, 20 columns": (lambda n: _plain(n, True), 1_000_000),
    "Gaussian `fit`, 3 groups for 20 rows": (lambda n: _grouped(n, 3 * n // 20, False), 200_000),
    "Logistic `fit`, 3 groups for 20 rows": (lambda n: _grouped(n, 3 * n // 20, True), 200_000),
    "Logistic `fit`, 100 groups": (lambda n: _grouped(n, 100, True), 50_000),
    "`predict_interval`": (lambda n: _after(n, "predict_interval"), 1_000_000),
    "`bayes_scorer`": (lambda n: _after(n, "bayes_scorer"), 1_000_000),
    "`loo`": (lambda n: _after(n, "loo"), 20_000),
    "`partial_fit`, 20 columns, with simulating": (_streamed, 10_000_000),
}


def _megabytes(field: str) -> float:
    found = re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())
    assert found is not None
    return int(found[1]) / 1000


def measure(name: str, n_rows: int) -> tuple[float, float, float]:
    """Return the seconds, and the peak megabytes beyond the data and of the whole process."""
    work = TASKS[name][0](n_rows)
    Path("/proc/self/clear_refs").write_text("5")  # Forget the peak so far.
    before, start = _megabytes("VmRSS"), time.perf_counter()
    work()
    return time.perf_counter() - start, _megabytes("VmHWM") - before, _megabytes("VmHWM")


def stored_megabytes(n_rows: int) -> float:
    """The size of a saved linear model of 50 columns."""
    with tempfile.TemporaryDirectory() as folder:
        skbayes.save(
            skbayes.BayesianLinearRegression("y ~ .").fit(simulate(n_rows, 50)),
            Path(folder, "model"),
        )
        return Path(folder, "model").stat().st_size / 1e6


def main() -> None:
    """Run each task at its size and at a tenth of it."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "names", nargs="*", help="run only the tasks whose names contain one of these"
    )
    names, rows = parser.parse_args().names, []
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        for name, (_, n_rows) in TASKS.items():
            if names and not any(part in name for part in names):
                continue
            small, large = (pool.apply(measure, (name, n)) for n in (n_rows // 10, n_rows))
            row = {
                "Task": name,
                "Rows": n_rows,
                "Seconds": large[0],
                "MB beyond the data": large[1],
                "MB in all": large[2],
            }
            rows.append(
                row
                | {
                    "Time over a tenth's": large[0] / small[0],
                    "Memory over a tenth's": large[2] / small[2],
                }
            )
            print(rows[-1], flush=True)
    sizes = [f"{stored_megabytes(n):.2f} MB for {n:,} rows" for n in (1000, 1_000_000)]
    publish(
        "scale",
        rows,
        f"A saved linear model of 50 columns takes {' and '.join(sizes)}.",
        write=not names,
    )


if __name__ == "__main__":
    main()
