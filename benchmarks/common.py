"""Data, timing and output for the benchmarks."""

import argparse
import os
import platform
import re
import time
from collections.abc import Callable, Sequence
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


def chosen(jobs: list[Any], description: str | None) -> list[Any]:
    """The jobs that the command line names, or else all of them."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "names",
        nargs="*",
        help="run only the models whose names contain one of these, and replace their rows",
    )
    names = parser.parse_args().names
    if unknown := [name for name in names if not any(name in job.name for job in jobs)]:
        parser.error(f"no model has a name that contains {unknown[0]!r}")
    return [job for job in jobs if not names or any(name in job.name for name in names)]


def _published(name: str) -> tuple[list[dict[str, str]], set[str]]:
    """The rows of a saved table as text, and the versions of Python that measured them."""
    path = RESULTS / f"{name}.md"
    if not path.exists():
        return [], set()
    table, note = path.read_text(encoding="utf-8").split("\n\n", 1)
    columns, _, *lines = (
        [cell.strip().replace("&#124;", "|") for cell in line.split("|")[1:-1]]
        for line in table.splitlines()
    )
    pythons = re.findall(r"(\d+\.\d+)(?:\.\d+)?", note.rpartition(" Python ")[2])
    return [dict(zip(columns, line)) for line in lines], set(pythons)


def publish(
    name: str, rows: list[dict[str, Any]], note: str, write: bool, among: Sequence[str] = ()
) -> None:
    """Print a Markdown table and, if `write`, save it for the manual.

    `among` lists the first cells of the whole table. Those that `rows` lacks keep their saved rows.
    """
    python = platform.python_version()
    if among and write:
        saved, pythons = _published(name)
        by_name = {next(iter(row.values())): row for row in (*saved, *rows)}
        whole = [by_name[key] for key in among if key in by_name]
        if len(whole) > len(rows):
            python = " and ".join(sorted({*pythons, python.rpartition(".")[0]}))
        rows = whole
    columns = list(dict.fromkeys(key for row in rows for key in row))
    cells = [[rounded(row.get(key)).replace("|", "&#124;") for key in columns] for row in rows]
    lines = ["| " + " | ".join(line) + " |" for line in (columns, ["---"] * len(columns), *cells)]
    machine = f"{os.cpu_count()} {platform.machine()} cores, Python {python}"
    text = "\n".join(lines) + f"\n\n{note} Measured on {machine}.\n".replace("\n ", "\n")
    print(text)
    if write:
        RESULTS.mkdir(parents=True, exist_ok=True)
        (RESULTS / f"{name}.md").write_text(text, encoding="utf-8")
