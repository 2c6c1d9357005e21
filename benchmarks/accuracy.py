"""Five-fold held-out scores and fit times on real tables, beside the usual alternatives.

It needs the `benchmark` extra, and an `Rscript` on the path that has mgcv. A run with any option
prints its report and does not save it.
"""

import argparse
import os
import platform
import shutil
import sys
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import KFold, StratifiedKFold

from benchmarks.accuracy_models import MODELS, Fold, Split
from benchmarks.accuracy_tables import TABLES, Data
from benchmarks.common import RESULTS, rounded

N_FOLDS = 5
RMSE, DENSITY, LOSS = "RMSE", "log density", "log loss"
NOTES = {
    "linear": (
        "Each cell is RMSE / mean log density / seconds. `skbayes` is `BayesianLinearRegression()`, "
        'and `skbayes-weak` has the weak priors of `formula="."`. `BayesianRidge` has standardised '
        "columns and a normal forecast. `boosting` is `HistGradientBoostingRegressor`, which has no "
        "density and cannot split fewer than 40 rows. All get the same numeric matrix."
    ),
    "classification": (
        "Each cell is log loss / seconds. `skbayes` is `BayesianLogisticRegression()`. "
        "`LogisticRegressionCV` is tuned by log loss, on standardised columns except for fine_foods, "
        "which is a sparse TF-IDF matrix of reviews. `boosting` is `HistGradientBoostingClassifier`, "
        "which takes no sparse input. Every column of Caravan is one-hot."
    ),
    "nonlinear": (
        "Each cell is RMSE / mean log density / seconds. `skbayes` is `BayesianLinearRegression()`, "
        '`skbayes-smooth` adds `formula="s(.)"`, and `skbayes-smooth-sigma` also adds '
        '`sigma_formula="s(.)"`. `NGBoost` has its default settings, and `NGBoost-stopped` stops '
        "early on a fifth of the training rows. `boosting` is `HistGradientBoostingRegressor`. "
        "`mgcv` smooths the same columns by REML, with one sigma and a normal forecast."
    ),
}


@dataclass
class Results:
    """A suite's figures, as a record for each table and contender."""

    suite: str
    records: list[dict[str, Any]] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)

    @property
    def ours(self) -> str:
        """The contender that the goals are for."""
        return next(iter(MODELS[self.suite]))

    def of(self, model: str, figure: str) -> pd.Series:
        """One contender's figure on each table that has it."""
        mine = [record for record in self.records if record["model"] == model and figure in record]
        return pd.Series({record["table"]: record[figure] for record in mine}, dtype=float)

    def ratios(self, peer: str, figure: str) -> pd.Series:
        """Ours over a peer's, on the tables that both have."""
        return (self.of(self.ours, figure) / self.of(peer, figure)).dropna()

    def gaps(self, peer: str, figure: str) -> pd.Series:
        """Ours less a peer's, on the tables that both have."""
        return (self.of(self.ours, figure) - self.of(peer, figure)).dropna()


def split(suite: str, data: Data) -> list[Split]:
    """The seeded folds that every contender gets."""
    folds = StratifiedKFold if suite == "classification" else KFold
    return list(folds(N_FOLDS, shuffle=True, random_state=0).split(data.y, data.y))


def score(suite: str, y: np.ndarray, folds: list[Fold]) -> dict[str, float]:
    """Pool the held-out rows, whose outcomes are `y`."""
    scores = {}
    if suite != "classification":
        scores[RMSE] = np.sqrt(np.mean((y - np.concatenate([f.mean for f in folds])) ** 2))
    if folds[0].log_density is not None:
        density = np.concatenate([f.log_density for f in folds]).mean()
        scores |= {LOSS: -density} if suite == "classification" else {DENSITY: density}
    if not np.isfinite(list(scores.values())).all():
        raise ArithmeticError(f"a score is not finite: {scores}")
    return scores | {
        "seconds": np.median([f.seconds for f in folds]),
        "fits": len(folds),
        "warnings": sum(f.warned for f in folds),
        "divergences": sum(f.divergences for f in folds),
    }


def _cell(found: dict[str, float]) -> str:
    parts = [rounded(found[RMSE])] if RMSE in found else []
    parts += [f"{found[name]:.3f}" for name in (DENSITY, LOSS) if name in found]
    return " / ".join([*parts, rounded(float(f"{found['seconds']:.2g}")) + " s"])


def _line(cells: list[str]) -> str:
    return "| " + " | ".join(cells) + " |"


def run(suite: str, tables: list[str], models: list[str], n_folds: int) -> tuple[Results, str]:
    """Score a suite, printing each row as it finishes, and return its Markdown table too.

    An error is recorded, so that the other fits still run.
    """
    results = Results(suite)

    def attempt(model: str, table: str, data: Data, splits: list[Split]) -> dict[str, float] | str:
        try:
            folds = MODELS[suite][model](data, splits)
            y = np.concatenate([data.y[test] for _, test in splits])
            return score(suite, y, folds) if folds else ""
        except Exception as error:
            results.errors.append(f"`{model}` on {table}")
            print(f"{results.errors[-1]}: {error!r}", getattr(error, "stderr", ""), file=sys.stderr)
            return "error"

    small = next(iter(TABLES[suite].values())).load()
    for model in models:  # So that importing and compiling are not timed.
        attempt(model, "the warm-up", small, split(suite, small)[:1])
    header = ["Table", "Rows", "Columns", *models]
    lines = [_line(header), _line(["---"] * len(header))]
    print(f"### {suite.capitalize()}\n", *lines, sep="\n", flush=True)
    for table in tables:
        data = TABLES[suite][table].load()
        shape = (data.frame if suite == "nonlinear" else data.matrix).shape
        cells = [table, *map(rounded, shape)]
        for model in models:
            found = attempt(model, table, data, split(suite, data)[:n_folds])
            if isinstance(found, dict):
                results.records.append({"table": table, "model": model} | found)
            cells.append(_cell(found) if isinstance(found, dict) else found)
        lines.append(_line(cells))
        print(lines[-1], flush=True)
    return results, "\n".join(lines)


def goals(results: Results) -> list[str]:
    """Each goal that the run has figures for, with the figure and the verdict."""
    found: list[tuple[str, str, bool]] = []

    def density_goal(peer: str) -> pd.Series:
        if len(gaps := results.gaps(peer, DENSITY)):
            goal = f"Log density above `{peer}`'s on average"
            figure = f"{gaps.mean():+.3f} a row (median {gaps.median():+.3f})"
            found.append((goal, figure, gaps.mean() > 0))
        return gaps

    if results.suite == "linear":
        if len(ratios := results.ratios("BayesianRidge", RMSE)):
            ratio = np.exp(np.log(ratios).mean())
            goal = "RMSE at most 1% above `BayesianRidge`'s in the geometric mean"
            found.append((goal, f"{ratio:.3f} times", ratio <= 1.01))
        if len(gaps := density_goal("BayesianRidge")):
            figure = f"the worst is {gaps.idxmin()}, at {gaps.min():+.3f}"
            found.append(("No table 0.1 lower in log density", figure, gaps.min() > -0.1))
    elif results.suite == "classification":
        peer = "LogisticRegressionCV"
        if len(ratios := results.ratios(peer, LOSS)):
            gap = results.gaps(peer, LOSS).mean()
            figure = (
                f"{gap:+.4f}, and {np.exp(np.log(ratios).mean()):.3f} times in the geometric mean"
            )
            found.append((f"Log loss below `{peer}`'s on average", figure, gap < 0))
            figure = f"the worst is {ratios.idxmax()}, at {ratios.max():.3f} times"
            found.append(("No table 7% worse", figure, ratios.max() < 1.07))
        times = results.ratios(peer, "seconds")
        for table, limit in {"Caravan": 5, "fine_foods": 10}.items():
            if table in times:
                goal = f"A fit of {table} in at most {limit} times `{peer}`'s time"
                found.append((goal, f"{rounded(times[table])} times", times[table] <= limit))
    else:
        density_goal("NGBoost")
        density_goal("NGBoost-stopped")
    success = "Met where no fit failed" if results.errors else "Met"
    return [
        f"{goal}: {figure}. **{success if met else 'Not met'}.**" for goal, figure, met in found
    ]


def losses(results: Results) -> list[str]:
    """Every table on which a peer scores better, the largest margin first."""
    lines = []
    for peer in (name for name in MODELS[results.suite] if not name.startswith("skbayes")):
        for name in (RMSE, DENSITY, LOSS):
            if name == DENSITY:
                margins, style = -results.gaps(peer, name), "{:.3f}"
            else:
                margins, style = results.ratios(peer, name) - 1, "{:.1%}"
            lost = margins[margins > 0].sort_values(ascending=False)
            if len(lost):
                listed = ", ".join(f"{table} ({style.format(by)})" for table, by in lost.items())
                lines.append(f"Loses to `{peer}` in {name} on {listed}.")
    return lines


def convergence(results: Results) -> list[str]:
    """The warnings and divergences of each skbayes contender."""
    lines = []
    for model in (name for name in MODELS[results.suite] if name.startswith("skbayes")):
        if fits := results.of(model, "fits").sum():
            warned, diverged = results.of(model, "warnings"), results.of(model, "divergences")
            where = ", ".join(warned.index[warned + diverged > 0])
            lines.append(
                f"`{model}` warned about convergence in {warned.sum():.0f} of {fits:.0f} fits, and "
                f"its divergences number {diverged.sum():,.0f}{f' ({where})' if where else ''}."
            )
    return lines


def summary(results: Results) -> str:
    """The text under a suite's table."""
    lines = [*goals(results), *losses(results), *convergence(results)]
    if results.errors:
        lines.append(f"Failed, and left out of the figures above: {', '.join(results.errors)}.")
    note = f"{NOTES[results.suite]} The goals and losses are those of `{results.ours}`."
    return "\n".join([note, "", *(f"- {line}" for line in lines)]).strip()


def _names(text: str) -> list[str]:
    return text.split(",")


def main() -> None:
    """Run the suites, and fail if any fit did."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--suite", choices=list(TABLES), help="run only this suite")
    parser.add_argument("--tables", type=_names, metavar="A,B", help="run only these tables")
    parser.add_argument("--models", type=_names, metavar="A,B", help="run only these contenders")
    parser.add_argument(
        "--folds", type=int, choices=range(1, N_FOLDS + 1), help="run only the first so many folds"
    )
    options = parser.parse_args()
    suites = [options.suite] if options.suite else list(TABLES)

    def choose(wanted: list[str] | None, known: dict[str, Any]) -> dict[str, list[str]]:
        names = list(dict.fromkeys(name for suite in suites for name in known[suite]))
        if unknown := [name for name in wanted or [] if name not in names]:
            parser.error(f"{', '.join(map(repr, unknown))}: choose from {', '.join(names)}")
        return {s: [name for name in known[s] if not wanted or name in wanted] for s in suites}

    tables, models = choose(options.tables, TABLES), choose(options.models, MODELS)
    suites = [suite for suite in suites if tables[suite] and models[suite]]
    if not suites:
        parser.error("no suite has both these tables and these contenders")
    if any("mgcv" in models[suite] for suite in suites) and not shutil.which("Rscript"):
        parser.error("mgcv needs Rscript on the path; --models can leave it out")

    sections, errors = [], []
    for suite in suites:
        results, table = run(suite, tables[suite], models[suite], options.folds or N_FOLDS)
        print(f"\n{summary(results)}\n", flush=True)
        sections.append(f"### {suite.capitalize()}\n\n{table}\n\n{summary(results)}")
        errors += results.errors
    if not any(vars(options).values()):
        sections.append(
            "Scores pool the held-out rows of five seeded folds, and seconds are the median of the "
            "five fits. Whole-number outcomes are scored by density too. Measured on "
            f"{os.cpu_count()} {platform.machine()} cores, Python {platform.python_version()}.\n"
        )
        RESULTS.mkdir(parents=True, exist_ok=True)
        (RESULTS / "accuracy.md").write_text("\n\n".join(sections), encoding="utf-8")
    if errors:
        raise SystemExit(f"Failed: {', '.join(errors)}")


if __name__ == "__main__":
    main()
