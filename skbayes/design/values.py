"""A layout's factors on some rows, and the matrix that they make."""

import functools
import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from skbayes.design.layout import Block, Layout
from skbayes.design.table import Table
from skbayes.design.text_checks import warn_of_near_duplicates
from skbayes.support.limits import check_size
from skbayes.support.types import Array, Index, Matrix

# Indicator columns are stored sparsely once there are this many columns for each non-zero.
_SPARSE_RATIO = 12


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
            for block, start, stop in zip(layout.blocks, layout.starts, layout.starts[1:])
            if stop > start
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
            for column, value in block_entries(layout, block, self.factors)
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

    def unseen_cells(self) -> list[tuple[slice, Array, tuple[Any, ...]]]:
        """List (columns, rows, labels) for each block and set of labels that take a spare level."""
        cells: list[tuple[slice, Array, tuple[Any, ...]]] = []
        if not self.layout.spare_level:
            return cells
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


def block_entries(layout: Layout, block: Block, factors: list[Array]) -> list[tuple[Any, Any]]:
    """List a block's possible non-zeros as (column, value), each fixed or one a row.

    A level that has no column gets zeros. The `factors` may have a last axis of draws.
    """
    entries: list[tuple[Any, Any]] = []
    stride = 1
    for position, reduced in zip(block.factors, block.reduced):
        factor, values = layout.factors[position], factors[position]
        width = layout.width(position, reduced)
        own: list[tuple[Any, Any]]
        if not width:  # The contrasts of a single level.
            return []
        if factor.levels is not None:
            level = np.minimum(values, len(factor.levels)) - reduced
            column = level.clip(0, width - 1)
            own = [(column, (column == level).astype(np.float64))]
        else:
            own = list(enumerate(values.swapaxes(0, 1))) if factor.width else [(0, values)]
        entries = [(c + stride * k, v * x) for k, x in own for c, v in entries] if entries else own
        stride *= width
    return entries


def read_values(layout: Layout, table: Table) -> Values:
    """Read and check everything that a layout's columns are made from."""
    offsets = [factor.encode(table)[0] for factor in layout.offsets]
    offset = functools.reduce(np.add, offsets) if offsets else None
    if layout.plain_names and table.is_numeric_array:
        return Values(layout, table.n_rows, [], [], offset, table.numeric_block(layout.plain_names))
    values, unseen = [], []
    for factor in layout.factors:
        value, labels = factor.encode(table)
        if labels and factor.kind == "text":
            warn_of_near_duplicates(factor.name, [*factor.positions, *labels], set(labels))
        values.append(value)
        unseen.append(labels)
    return Values(layout, table.n_rows, values, unseen, offset)
