"""Let a fitted level stand in, draw by draw, for a level that had no training rows."""

import hashlib
from dataclasses import dataclass
from typing import Any

import numpy as np

from skbayes.design.coverage import Absent
from skbayes.design.values import Values, block_entries
from skbayes.support.seeds import Stream, generator
from skbayes.support.types import Array


def label_generator(seed: int, term: int | str, label: Any) -> np.random.Generator:
    """A stream that depends only on the fit, the term and the label."""
    digest = hashlib.sha256(repr((term, label)).encode()).digest()
    return generator(seed, Stream.LABELS, int.from_bytes(digest[:16]))


@dataclass
class StandIns:
    """The fitted levels that some rows take in each draw.

    Attributes
    ----------
    rows : ndarray
        The positions of the rows in the encoded values.
    absent : dict of Absent
        By variable, on those rows alone.
    picks : dict of ndarray of shape (n_rows, n_draws)
        By variable, positions in `Absent.fitted`. They mean nothing where the row's level had rows.
    """

    rows: Array
    absent: dict[str, Absent]
    picks: dict[str, Array]

    @classmethod
    def draw(cls, absent: dict[str, Absent], rows: Array, seed: int, n_draws: int) -> "StandIns":
        """Pick for `rows`. A label gets the same picks in every batch, and in every term."""
        absent = {name: own.take(rows) for name, own in absent.items()}
        picks = {}
        for name, own in absent.items():
            cases, which = np.unique(own.codes, return_inverse=True)
            found = np.zeros((len(cases), n_draws), np.intp)
            for k in np.flatnonzero(cases >= 0):
                label, candidates = own.cases[cases[k]]
                rng = label_generator(seed, name, label)
                # Each level gets its exact share of the draws, which spares the mixture noise.
                found[k] = rng.permutation(np.resize(rng.permutation(candidates), n_draws))
            picks[name] = found[which]
        return cls(rows, absent, picks)

    def changes(self, values: Values, named: Array | None = None) -> list[tuple[Array, Array]]:
        """List what each draw adds to the rows of `values.matrix()`, as (columns, amounts).

        Both broadcast to (n_rows, n_draws). A column that is `named` keeps its own coefficient.
        """
        layout = values.layout
        own = [column[self.rows, ..., None] for column in values.factors]
        picked: dict[int, Array] = {}
        for k, factor in enumerate(layout.factors):
            if factor.levels is not None and (name := factor.source.text) in self.absent:
                absent = self.absent[name]
                positions = np.array([factor.positions[label] for label in absent.fitted])
                picked[k] = np.where(absent.codes[:, None] < 0, own[k], positions[self.picks[name]])
        swapped = [picked.get(k, column) for k, column in enumerate(own)]
        changes = []
        for block, start in zip(layout.blocks, layout.starts):
            if picked.keys().isdisjoint(block.factors):
                continue
            for (old, removed), (new, added) in zip(
                block_entries(layout, block, own), block_entries(layout, block, swapped)
            ):
                moves: Any = True if named is None else ~named[start + old] | (removed == 0)
                changes += [(start + old, -removed * moves), (start + new, added * moves)]
        return changes
