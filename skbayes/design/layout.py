"""The columns of one linear predictor: their order, their names and what they are made of."""

import functools
import itertools
import math
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

from skbayes.design.degrees import degrees_of
from skbayes.design.factor import UNKNOWN, Factor
from skbayes.design.smooth_basis import count_lines


@dataclass
class Block:
    """A run of columns: the product of some factors, the first varying fastest.

    `reduced` says for each factor whether its reference level is left out.
    """

    term: str
    factors: list[int]
    reduced: list[bool]


class ColumnInfo(NamedTuple):
    """What the priors need to know about one column."""

    name: str
    term: str
    degrees: dict[str, int]
    is_indicator: bool
    is_cell: bool  # One of a full set of indicators, which stands in for the intercept.


class Smooth(NamedTuple):
    """One curve or surface: its `columns`, which end with its `wiggles`."""

    name: str
    term: str  # The name without any level.
    columns: range
    wiggles: range
    is_by_number: bool


@dataclass
class Layout:
    """The population-level columns of a formula, the intercept aside.

    Only a model from a file of format 1 has a `spare_level`: a last level of each categorical
    factor, which all unseen labels take. If it is `shrunk`, the default prior is a ridge.
    """

    intercept: bool
    factors: list[Factor]
    blocks: list[Block]
    offsets: list[Factor]
    spare_level: bool = False
    shrunk: bool = False

    @functools.cached_property
    def plain_names(self) -> tuple[str, ...] | None:
        """The columns of X, if the matrix is just those."""
        plain = all(f.source.is_column and f.levels is None for f in self.factors)
        if plain and [block.factors for block in self.blocks] == [
            [position] for position in range(len(self.factors))
        ]:
            return tuple(factor.name for factor in self.factors)
        return None

    def width(self, factor: int, reduced: bool) -> int:
        """The number of columns that one factor contributes to a block."""
        levels = self.factors[factor].levels
        if levels is None:
            return self.factors[factor].width or 1
        return len(levels) + self.spare_level - reduced

    @functools.cached_property
    def starts(self) -> list[int]:
        """The first column of each block, and then the number of columns."""
        widths = (math.prod(map(self.width, b.factors, b.reduced)) for b in self.blocks)
        return [0, *itertools.accumulate(widths)]

    @functools.cached_property
    def smooths(self) -> list[Smooth]:
        """The smooths, with one for each level of any ``by``."""
        found = []
        for block, start in () if self.plain_names else zip(self.blocks, self.starts):
            factor, *by = (self.factors[k] for k in block.factors)
            if not factor.state.get(factor.name, {}).get("kind", "").endswith("smooth"):
                continue
            width, n_lines = factor.width or 1, count_lines(factor.state[factor.name])
            levels = by[0].levels if by else None
            for k, suffix in enumerate([f"[{level}]" for level in levels] if levels else [""]):
                columns = range(start + k * width, start + (k + 1) * width)
                names = factor.name + suffix, factor.name
                found.append(Smooth(*names, columns, columns[n_lines:], bool(by) and not levels))
        return found

    @functools.cached_property
    def columns(self) -> list[ColumnInfo]:
        """A description of each column."""
        if self.plain_names is not None:
            return [ColumnInfo(n, n, {n: 1}, False, False) for n in self.plain_names]
        columns = []
        for block in self.blocks:
            indicator = all(self.factors[factor].levels is not None for factor in block.factors)
            cell = indicator and not any(block.reduced)
            parts = list(map(self._parts, block.factors, block.reduced))
            for combination in itertools.product(*reversed(parts)):
                names, degrees = zip(*reversed(combination))
                total: dict[str, int] = dict(sum(map(Counter, degrees), Counter()))
                columns.append(ColumnInfo(":".join(names), block.term, total, indicator, cell))
        return columns

    def _parts(self, position: int, reduced: bool) -> list[tuple[str, dict[str, int]]]:
        factor = self.factors[position]
        if factor.levels is not None:
            levels = [*factor.levels, *[UNKNOWN] * self.spare_level][reduced:]
            prefix, degrees = "T." * reduced, {f"C({factor.source.text})": 1}
            return [(f"{factor.name}[{prefix}{x}]", degrees) for x in levels]
        parts = []
        for column in range(factor.width or 1):
            name = factor.name if factor.width is None else f"{factor.name}[{column + 1}]"
            found = degrees_of(factor.source, column)
            parts.append((name, {x: n for x, n in found.items() if x not in factor.constants}))
        return parts
