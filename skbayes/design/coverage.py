"""Which levels of the categorical predictors, and which cells of their interactions, had rows."""

import math
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from skbayes.design.factor import Factor
from skbayes.design.layout import Block, Layout
from skbayes.design.values import Values
from skbayes.support.messages import listing, suggestion
from skbayes.support.types import Array, Index

Names = tuple[str, ...]
Cells = dict[Names, list[tuple[Any, ...]]]
"""For each categorical variable, alone and with those it interacts with, the labels that had rows.

A variable goes by what is computed, so ``a`` and ``C(a, ref="b")`` are one. The labels are sorted.
"""

Coded = dict[str, tuple[Array, list[Any]]]
"""For each categorical variable, a position for each row, and the labels that those point to."""


@dataclass
class Absent:
    """Where some rows hold levels of one variable that had no training rows.

    Attributes
    ----------
    fitted : list
        The labels that had rows.
    cases : list of (label, ndarray)
        An absent level, and the positions in `fitted` of the levels that it may be.
    codes : ndarray of shape (n_rows,)
        Each row's position in `cases`, or -1 if its level had rows.
    """

    fitted: list[Any]
    cases: list[tuple[Any, Array]]
    codes: Array

    def take(self, rows: Index) -> "Absent":
        """Select rows by position."""
        return replace(self, codes=self.codes[rows])


def find_cells(layouts: Iterable[Layout], coded: Coded) -> Cells:
    """List the levels and cells that occur in some rows."""
    return {
        names: sorted(set(_combinations(coded, names)[1]))
        for names in dict.fromkeys(names for layout in layouts for names, _ in _crossings(layout))
    }


def merge_cells(first: Cells, second: Cells) -> Cells:
    """The levels and cells that occur in either of two sets of rows."""
    return {names: sorted({*found, *second[names]}) for names, found in first.items()}


def incomplete(cells: Cells, layouts: Iterable[Layout]) -> set[Names]:
    """The variables and interactions of which some level or cell had no rows."""
    return {
        names
        for layout in layouts
        for names, size in _crossings(layout)
        if names in cells and len(cells[names]) < size
    }


def _categorical(layout: Layout, block: Block) -> dict[str, Factor]:
    factors = (layout.factors[position] for position in block.factors)
    return {factor.source.text: factor for factor in factors if factor.levels is not None}


def _crossings(layout: Layout) -> Iterator[tuple[Names, int]]:
    """Yield each variable and each set that interacts, with its number of possible cells."""
    for block in () if layout.plain_names is not None else layout.blocks:
        sizes = {name: len(f.positions) for name, f in _categorical(layout, block).items()}
        yield from (((name,), size) for name, size in sizes.items())
        if len(sizes) > 1:
            yield tuple(sorted(sizes)), math.prod(sizes.values())


def coded_levels(parts: Iterable[Values]) -> Coded:
    """Gather the categorical variables of some encoded rows."""
    return {
        factor.source.text: (codes, [*factor.levels, *unseen])
        for values in parts
        for factor, codes, unseen in zip(values.layout.factors, values.factors, values.unseen)
        if factor.levels is not None
    }


def combine(coded: list[tuple[Array, list[Any]]]) -> tuple[Array, list[tuple[Any, ...]]]:
    """Code the combinations of several columns' labels that occur. One column keeps all its own."""
    codes, levels = coded[0][0], [(label,) for label in coded[0][1]]
    for other, labels in coded[1:]:
        codes, pairs = pd.factorize(codes * len(labels) + other)
        levels = [(*levels[k // len(labels)], labels[k % len(labels)]) for k in pairs.tolist()]
    return codes, levels


def _combinations(coded: Coded, names: Names) -> tuple[Array, list[tuple[Any, ...]]]:
    """Like `combine`, with only what occurs."""
    codes, levels = combine([coded[name] for name in names])
    used = np.bincount(codes, minlength=len(levels)) > 0
    if used.all():
        return codes, levels
    return (used.cumsum() - 1)[codes], [levels[k] for k in np.flatnonzero(used)]


def find_absent(cells: Cells, gaps: set[Names], parts: list[Values]) -> dict[str, Absent]:
    """Find the rows whose levels had no training rows, by variable. `gaps` is from `incomplete`."""
    if not gaps and not any(any(values.unseen) for values in parts):
        return {}
    coded, found = coded_levels(parts), {}
    fitted = {name: _fitted(name, cells, parts) for name in coded}
    known = {name: set(labels) for name, labels in fitted.items()}
    for name, (codes, labels) in coded.items():
        rows = np.flatnonzero(np.array([label not in known[name] for label in labels])[codes])
        if not rows.size:
            continue
        # A level is never taken for one that would put its row in an empty cell.
        crossed = [
            names
            for names in sorted(gaps)
            if len(names) > 1 and name in names and set(names) <= set(coded)
        ]
        context = tuple(dict.fromkeys([name, *(other for names in crossed for other in names)]))
        own, cases = _combinations({v: (coded[v][0][rows], coded[v][1]) for v in context}, context)
        absent = found[name] = Absent(fitted[name], [], np.full(len(codes), -1))
        absent.codes[rows] = own
        allowed: dict[tuple[Any, ...], Array] = {}
        for label, *others in cases:
            given = {v: x for v, x in zip(context[1:], others) if x in known[v]}
            if (key := tuple(given.items())) not in allowed:
                allowed[key] = _candidates(
                    name, fitted[name], given, {n: cells[n] for n in crossed}
                )
            absent.cases.append((label, allowed[key]))
    return found


def _fitted(name: str, cells: Cells, parts: list[Values]) -> list[Any]:
    if (name,) in cells:
        return [label for (label,) in cells[(name,)]]
    factors = (factor for values in parts for factor in values.layout.factors)
    return next(f.levels for f in factors if f.levels is not None and f.source.text == name)


def _candidates(name: str, fitted: list[Any], given: dict[str, Any], cells: Cells) -> Array:
    """The positions of the levels that had rows beside the `given` ones; of all, if none had."""
    allowed = set(fitted)
    for names, found in cells.items():
        fixed = [(k, given[other]) for k, other in enumerate(names) if other in given]
        allowed &= {c[names.index(name)] for c in found if all(c[k] == x for k, x in fixed)}
    return np.flatnonzero([label in allowed or not allowed for label in fitted])


def check_absent(
    absent: dict[str, Absent], named: list[tuple[Values, Array]], handle_unknown: str
) -> None:
    """Warn of, or refuse, the levels that have neither rows nor priors of the user's own.

    `named` pairs each layout's values with whether the user gave each of its columns a prior.
    """
    for name, own in absent.items() if handle_unknown != "prior" else ():
        present = dict.fromkeys(own.cases[k][0] for k in np.unique(own.codes[own.codes >= 0]))
        labels = [
            label
            for label in present
            if not all(_is_named(v.layout, flags, name, label) for v, flags in named)
        ]
        if not labels:
            continue
        is_text = isinstance(labels[0], str)
        problem = (
            f"{name!r} has levels with no rows in fit: {listing(labels)}; the fitted levels are "
            f"{listing(own.fitted)}.{suggestion(labels[0], own.fitted) if is_text else ''}"
        )
        if handle_unknown == "error":
            raise ValueError(
                f'{problem} Set handle_unknown="warn" to predict each as one of the fitted levels, '
                "or model the column with a group term such as (1 | g)."
            )
        warnings.warn(
            f"{problem} Each is predicted as one of the fitted levels, not knowing which. "
            'handle_unknown="prior" does so in silence, and "error" refuses.',
            stacklevel=2,
        )


def _is_named(layout: Layout, named: Array, name: str, label: Any) -> bool:
    """Whether a level has columns, all with the user's priors, in each block of its variable."""
    for block, start, stop in zip(layout.blocks, layout.starts, layout.starts[1:]):
        for axis, (position, reduced) in enumerate(zip(block.factors, block.reduced)):
            factor = layout.factors[position]
            if factor.levels is not None and factor.source.text == name:
                level = factor.positions.get(label, -1) - reduced
                shape = list(map(layout.width, block.factors, block.reduced))
                flags = named[start:stop].reshape(shape, order="F")
                if level < 0 or not flags.take(level, axis).all():
                    return False
    return True


def warn_of_empty_cells(cells: Cells, gaps: set[Names], named: list[tuple[Values, Array]]) -> None:
    """Warn of rows whose levels all had training rows, but never together."""
    crossed = {
        names: values
        for values, flags in (named if any(len(names) > 1 for names in gaps) else ())
        for block, start, stop in zip(
            values.layout.blocks, values.layout.starts, values.layout.starts[1:]
        )
        if len(names := tuple(sorted(_categorical(values.layout, block)))) > 1
        and names in gaps
        and not flags[start:stop].all()
    }
    for names, values in crossed.items():
        fitted, known = set(cells[names]), [set(labels) for labels in zip(*cells[names])]
        empty = [
            cell
            for cell in _combinations(coded_levels([values]), names)[1]
            if cell not in fitted and all(label in own for label, own in zip(cell, known))
        ]
        if empty:
            warnings.warn(
                f"The interaction {':'.join(names)} had no rows in fit for {listing(empty)}. Only "
                "the other cells and its prior speak for those. Give the term a prior by name, or "
                f"write it as a group term, (1 | {':'.join(names)}).",
                stacklevel=2,
            )
