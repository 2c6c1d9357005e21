"""Data, timing and output for the benchmarks."""

import os
import platform
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

ROOT = Path(__file__).resolve().parents[1]
DATA = Path(os.environ.get("SKBAYES_DATA", ROOT.parent / "shared" / "data"))
RESULTS = ROOT / "docs" / "results"


def read(name: str) -> pd.DataFrame:
    """Read one of the public tables in `DATA`."""
    return pd.read_csv(next(DATA.glob(f"{name}.csv*")), sep=";" if name == "howell" else ",")


def simulate(n_rows: int, n_columns: int, logistic: bool = False, seed: int = 0) -> pd.DataFrame:
    """A regression whose predictors are all correlated 0.5."""
    rng = np.random.default_rng(seed)
    X = np.sqrt(0.5) * (rng.normal(size=(n_rows, n_columns)) + rng.normal(size=(n_rows, 1)))
    eta = X @ rng.normal(size=n_columns)
    y = 1 * (0.3 * eta > rng.logistic(size=n_rows)) if logistic else eta + rng.normal(size=n_rows)
    return pd.DataFrame(X).add_prefix("x").assign(y=y)


def seconds(function: Callable[[], Any], budget: float = 1.0, least: int = 3) -> float:
    """The median time of a call: at least `least` of them, and more within `budget` seconds."""
    times: list[float] = []
    while len(times) < least or (sum(times) < budget and len(times) < 500):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return float(np.median(times))


def rounded(value: Any) -> str:
    """Three significant figures, with thousands separators; text stays as it is."""
    if isinstance(value, str):
        return value
    if value is None or np.isnan(value):
        return ""
    short = float(f"{value:.3g}")
    return (
        f"{value:,}"
        if isinstance(value, int)
        else f"{short:,.0f}"
        if short >= 100
        else f"{short:g}"
    )


def publish(name: str, rows: list[dict[str, Any]], note: str, write: bool) -> None:
    """Print a Markdown table and, if `write`, save it for the manual."""
    columns = list(dict.fromkeys(key for row in rows for key in row))
    cells = [[rounded(row.get(key)).replace("|", "&#124;") for key in columns] for row in rows]
    lines = ["| " + " | ".join(line) + " |" for line in (columns, ["---"] * len(columns), *cells)]
    machine = f"{os.cpu_count()} {platform.machine()} cores, Python {platform.python_version()}"
    text = "\n".join(lines) + f"\n\n{note} Measured on {machine}.\n".replace("\n ", "\n")
    print(text)
    if write:
        RESULTS.mkdir(parents=True, exist_ok=True)
        (RESULTS / f"{name}.md").write_text(text, encoding="utf-8")
