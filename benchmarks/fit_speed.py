"""Effective draws a second, beside Bambi, rstanarm and hand-written PyMC, in one run.

It needs Python 3.12 or later and the "benchmark" extra. rstanarm is used if `Rscript` has it.
"""

import argparse
from importlib.metadata import version
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.linear_model import BayesianRidge, LogisticRegression

from benchmarks import peers
from benchmarks.common import RESULTS, publish, seconds
from benchmarks.jobs import JOBS, Job
from skbayes.plots.style import PALETTE

_WORTH_REPEATING = 20  # Seconds. A first fit may fill a compile cache, which a longer one dwarfs.


def measure(job: Job, available: set[str]) -> dict[str, Any]:
    """Run skbayes and each peer on one job."""
    data = job.data()
    fits = [peers.fit_skbayes(job, data, 0)]
    if fits[0].seconds < 2 * _WORTH_REPEATING:
        fits = [
            peers.fit_skbayes(job, data, seed) for seed in range(1, 4 if fits[0].seconds > 1 else 8)
        ]
    ours = float(np.median([fit.speed for fit in fits]))
    row: dict[str, Any] = {
        "Job": job.name,
        "Seconds": np.median([fit.seconds for fit in fits]),
        "skbayes": ours,
    }
    row |= dict.fromkeys(peers.PEERS)
    gaps = []
    for name in (name for name in job.peers if name in available):
        fit = peers.PEERS[name](job, data, 0)
        if name == "Bambi" and fit.seconds < _WORTH_REPEATING:
            fit = max(fit, peers.fit_bambi(job, data, 1), key=lambda each: each.speed)
        row[name] = fit.speed
        # Bambi reports no slopes, as its default priors are its own.
        gaps += [
            abs(mean - fits[0].slopes[slope]) / fits[0].sds[slope]
            for slope, mean in fit.slopes.items()
        ]
    best = max(row["Bambi"] or 0, row["rstanarm"] or 0)
    row["Times the faster"] = ours / best if best else None
    row["Goal"] = f"{job.goal:g}" if best else ""
    row["Times by hand"] = ours / row["PyMC by hand"] if row["PyMC by hand"] else None
    row["Slopes differ by (sds)"] = round(max(gaps), 2) if gaps else None
    row["Times a point estimate"] = _point_estimate_ratio(job, data, row["Seconds"])
    print(row, flush=True)
    return row


def _point_estimate_ratio(job: Job, data: pd.DataFrame, ours: float) -> float | None:
    """Our time over scikit-learn's, on the jobs that it can fit too."""
    if job.options or "(" in job.formula or job.family not in ("gaussian", "bernoulli"):
        return None
    response = job.formula.split(" ~ ")[0]
    X, y = data.drop(columns=response), data[response]
    floor = (
        BayesianRidge()
        if job.family == "gaussian"
        else LogisticRegression(solver="newton-cholesky")
    )
    return ours / seconds(lambda: floor.fit(X, y))


def chart(rows: list[dict[str, Any]]) -> None:
    """Save the speeds as a dot plot."""
    table = pd.DataFrame(rows).set_index("Job")[::-1]
    figure, ax = plt.subplots(figsize=(8, 0.27 * len(table) + 1.3), layout="constrained")
    for name, colour, marker in zip(["skbayes", *peers.PEERS], PALETTE, "os^D"):
        ax.scatter(
            table[name].astype(float),
            table.index,
            color=colour,
            marker=marker,
            label=name,
            zorder=2,
        )
    ax.set(xscale="log", xlabel="Effective draws a second (worst parameter, whole fit)")
    ax.set_yticks(range(len(table)), table.index)
    ax.grid(color="0.9")
    figure.legend(loc="outside upper center", ncols=4, frameon=False)
    figure.savefig(RESULTS / "fit_speed.png", dpi=100)


def main() -> None:
    """Run the jobs."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "names", nargs="*", help="run only the jobs whose names contain one of these"
    )
    names = parser.parse_args().names
    available = set(peers.PEERS) - (set() if peers.has_rstanarm() else {"rstanarm"})
    rows = [
        measure(job, available)
        for job in JOBS
        if not names or any(name in job.name for name in names)
    ]
    ratios = [row["Times the faster"] for row in rows if row["Times the faster"]]
    versions = ", ".join(
        f"{name} {version(name)}" for name in ("bambi", "nutpie", "pymc", "scikit-learn")
    )
    mean = np.exp(np.log(ratios).mean())
    note = f"The geometric mean of the ratios to the faster of Bambi and rstanarm is {mean:,.0f}."
    publish("fit_speed", rows, f"{note} Versions: {versions}.", write=not names)
    if not names:
        chart(rows)


if __name__ == "__main__":
    main()
