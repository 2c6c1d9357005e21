"""The columns of one linear predictor: how terms are coded, named and filled in."""

import functools
import itertools
import math
from collections import Counter
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from skbayes.design.expression import Expression
from skbayes.design.factor import UNKNOWN, Factor, learn_factor
from skbayes.design.formula import Formula
from skbayes.design.table import Table
from skbayes.design.text_checks import quoted, warn_of_near_duplicates
from skbayes.support.limits import check_columns, check_size
from skbayes.support.types import Array, Index, Matrix

# Indicator columns are stored sparsely once there are this many columns for each non-zero.
_SPARSE_RATIO = 12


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
    is_spare: bool  # It belongs to the level kept for unseen labels.


@dataclass
class Layout:
    """The population-level columns of a formula, the intercept aside."""

    intercept: bool
    factors: list[Factor]
    blocks: list[Block]
    offsets: list[Factor]
    spare_level: bool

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
    def columns(self) -> list[ColumnInfo]:
        """A description of each column."""
        if self.plain_names is not None:
            return [ColumnInfo(n, n, {n: 1}, False, False, False) for n in self.plain_names]
        columns = []
        for block in self.blocks:
            indicator = all(self.factors[factor].levels is not None for factor in block.factors)
            cell = indicator and not any(block.reduced)
            parts = list(map(self._parts, block.factors, block.reduced))
            for combination in itertools.product(*reversed(parts)):
                names, degrees, spare = zip(*reversed(combination))
                total: dict[str, int] = dict(sum(map(Counter, degrees), Counter()))
                columns.append(
                    ColumnInfo(":".join(names), block.term, total, indicator, cell, any(spare))
                )
        return columns

    def _parts(self, position: int, reduced: bool) -> list[tuple[str, dict[str, int], bool]]:
        factor = self.factors[position]
        if factor.levels is not None:
            levels = [*factor.levels, *[UNKNOWN] * self.spare_level][reduced:]
            prefix, degrees = "T." * reduced, {f"C({factor.source.text})": 1}
            return [(f"{factor.name}[{prefix}{x}]", degrees, x is UNKNOWN) for x in levels]
        if factor.width is None:
            return [(factor.name, factor.source.degrees(0), False)]
        return [
            (f"{factor.name}[{column + 1}]", factor.source.degrees(column), False)
            for column in range(factor.width)
        ]

    def encode(self, table: Table) -> "Values":
        """Read and check everything that the columns are made from."""
        offsets = [factor.encode(table)[0] for factor in self.offsets]
        offset = functools.reduce(np.add, offsets) if offsets else None
        if self.plain_names and table.is_numeric_array:
            return Values(self, table.n_rows, [], [], offset, table.numeric_block(self.plain_names))
        values, unseen = [], []
        for factor in self.factors:
            value, labels = factor.encode(table)
            if labels and not self.spare_level:
                raise factor.refuse_unknown(labels)
            if labels and factor.kind == "text":
                warn_of_near_duplicates(factor.name, [*factor.positions, *labels], set(labels))
            values.append(value)
            unseen.append(labels)
        return Values(self, table.n_rows, values, unseen, offset)


@dataclass
class Values:
    """A layout's factors on some rows, from which the matrix is built when it is needed."""

    layout: Layout
    n_rows: int
    factors: list[Array]
    unseen: list[list[Any]]
    offset: Array | None
    ready: Matrix | None = None

    def take(self, rows: Index) -> "Values":
        """Select rows by position."""
        return replace(
            self,
            n_rows=len(range(self.n_rows)[rows] if isinstance(rows, slice) else rows),
            factors=[values[rows] for values in self.factors],
            offset=None if self.offset is None else self.offset[rows],
            ready=None if self.ready is None else self.ready[rows],
        )

    def matrix(self, dense: bool = False) -> Matrix:
        """Build the (n_rows, n_columns) matrix: sparse if it is mostly zeros, unless `dense`."""
        if self.ready is not None:
            ready = self.ready.astype(np.float64, copy=False)
            return ready.toarray() if dense and sparse.issparse(ready) else ready
        layout, shape = self.layout, (self.n_rows, self.layout.starts[-1])
        per_row = sum(
            math.prod(layout.factors[factor].width or 1 for factor in block.factors)
            for block in layout.blocks
        )
        as_sparse = not dense and shape[1] > _SPARSE_RATIO * (per_row + 2)
        check_size(
            self.n_rows * (3 * per_row if as_sparse else shape[1]),
            f"A design matrix of {shape[0]:,} rows by {shape[1]:,} columns",
            "Use fewer terms, or partial_fit on batches of rows.",
        )
        entries = (
            (start + column, value)
            for block, start in zip(layout.blocks, layout.starts)
            for column, value in self._entries(block)
        )
        if as_sparse:
            columns, values = np.empty((shape[0], per_row), np.intp), np.empty((shape[0], per_row))
            for k, (column, value) in enumerate(entries):
                columns[:, k], values[:, k] = column, value
            rows = np.repeat(np.arange(shape[0]), per_row)
            kept = values.ravel() != 0
            return sparse.csr_array(
                (values.ravel()[kept], (rows[kept], columns.ravel()[kept])), shape
            )
        matrix = np.zeros(shape, order="F")
        for column, value in entries:
            if np.ndim(column):
                rows = np.flatnonzero(value)
                matrix[rows, column[rows]] = value[rows]
            else:
                matrix[:, column] = value
        return matrix

    def _entries(self, block: Block) -> list[tuple[Any, Any]]:
        """List a block's possible non-zeros as (column, value), each fixed or one a row."""
        entries: list[tuple[Any, Any]] = []
        stride = 1
        for position, reduced in zip(block.factors, block.reduced):
            factor, values = self.layout.factors[position], self.factors[position]
            if factor.levels is not None:
                level = np.minimum(values, len(factor.levels)) - reduced
                own = [(np.maximum(level, 0), (level >= 0).astype(np.float64))]
            else:
                own = list(enumerate(values.T)) if factor.width else [(0, values)]
            entries = (
                [(c + stride * k, v * x) for k, x in own for c, v in entries] if entries else own
            )
            stride *= self.layout.width(position, reduced)
        return entries

    def unseen_cells(self) -> list[tuple[slice, Array, tuple[Any, ...]]]:
        """List (columns, rows, labels) for each block and each combination of unseen labels."""
        cells = []
        for block, start, stop in zip(
            self.layout.blocks, self.layout.starts, self.layout.starts[1:]
        ):
            factors = [k for k in block.factors if self.unseen and self.unseen[k]]
            if not factors:
                continue
            excess = np.column_stack(
                [self.factors[k] - len(self.layout.factors[k].positions) for k in factors]
            ).clip(-1)
            for key in np.unique(excess[excess.max(axis=1) >= 0], axis=0):
                labels = tuple(self.unseen[k][e] for k, e in zip(factors, key) if e >= 0)
                cells.append((slice(start, stop), np.flatnonzero((excess == key).all(1)), labels))
        return cells


def learn_layout(
    formula: Formula, table: Table, weights: Array | None, spare_level: bool
) -> Layout:
    """Learn the factors of a formula's terms, and code the terms without redundant columns."""
    for expression in formula.removed:
        for name in expression.columns:
            table.position(name)
    expressions = list(dict.fromkeys(factor for term in formula.terms for factor in term))
    factors = [
        Factor(table.names[table.position(expression.text)], expression)
        if expression.is_column and table.is_numeric_array
        else learn_factor(expression, table, weights, formula.intercept)
        for expression in expressions
    ]
    index = {expression: position for position, expression in enumerate(expressions)}
    for expression in formula.lone_powers:
        if expression in index and factors[index[expression]].levels is None:
            x = quoted(expression.text) if expression.is_column else expression.text
            raise ValueError(
                f"In a formula, {x}^2 crosses {x} with itself, which is just {x}. For a power, "
                f"write I({x}**2) or poly({x}, 2)."
            )
    spanned: set[frozenset[int]] = {frozenset()} if formula.intercept else set()
    blocks = []
    for term in formula.terms:
        members = [index[expression] for expression in term]
        blocks += _code_term(members, factors, spanned)
        check_columns(len(blocks), "The formula")
    offsets = [_learn_offset(expression, table) for expression in formula.offsets]
    layout = Layout(formula.intercept, factors, blocks, offsets, spare_level)
    check_columns(layout.starts[-1], "The formula")
    return layout


def _learn_offset(expression: Expression, table: Table) -> Factor:
    factor = Factor(f"offset({expression.text})", expression)
    if factor.read(table).numbers().ndim != 1:
        raise ValueError(f"{factor.name} must be a single column.")
    return factor


def _code_term(
    members: list[int], factors: list[Factor], spanned: set[frozenset[int]]
) -> list[Block]:
    """Choose blocks for a term that add just what earlier terms have not spanned.

    A categorical factor is its contrasts plus the constant, so a term is the sum of one piece for
    each subset of its categorical factors. Pieces not yet spanned are kept, and two that differ
    by one factor's contrasts merge into a piece with that factor's full set of indicators.
    """
    name = ":".join([factors[member].name for member in members])
    categorical = [member for member in members if factors[member].levels is not None]
    if not categorical:
        spanned.add(frozenset(members))
        return [Block(name, members, [False] * len(members))]
    numeric = {member: False for member in members if member not in categorical}
    pieces: dict[frozenset[tuple[int, bool]], None] = {}
    for size in range(len(categorical) + 1):
        for subset in itertools.combinations(categorical, size):
            piece = numeric | dict.fromkeys(subset, True)
            if frozenset(piece) in spanned:
                continue
            spanned.add(frozenset(piece))
            for member in subset * len(subset):
                without = frozenset(piece.items()) - {(member, True)}
                if piece[member] and without in pieces:
                    del pieces[without]
                    piece[member] = False
            pieces[frozenset(piece.items())] = None
    coded = [sorted(piece, key=lambda part: members.index(part[0])) for piece in pieces]
    return [Block(name, [k for k, _ in piece], [r for _, r in piece]) for piece in coded]
