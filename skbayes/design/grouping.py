"""Group terms: which level each row belongs to, and which columns vary by level."""

import functools
from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from skbayes.design.coding import learn_layout
from skbayes.design.coverage import combine
from skbayes.design.factor import Factor, labels_beside, read_labels, recode
from skbayes.design.formula import GroupTerm
from skbayes.design.functions import CATEGORICAL
from skbayes.design.layout import Layout
from skbayes.design.table import Table
from skbayes.design.text_checks import warn_of_near_duplicates
from skbayes.design.values import Values, read_values
from skbayes.support.messages import listing
from skbayes.support.types import Array, Index

MAX_EFFECTS = 50


@dataclass
class Grouping:
    """All the group terms of one formula that share one grouping factor.

    Attributes
    ----------
    keys : list of Factor
        The column(s) after the bar.
    levels : list of tuple
        The combinations of their labels seen in `fit`, sorted.
    layouts : list of Layout
        What stands before the bar, for each term.
    correlated : list of bool
        For each term, whether its effects are correlated with one another.
    role : str
        Which formula they are in.
    """

    keys: list[Factor]
    levels: list[tuple[Any, ...]]
    layouts: list[Layout]
    correlated: list[bool]
    role: str = "mean"

    @property
    def name(self) -> str:
        """The grouping's name, such as ``school:class``."""
        return ":".join(key.name for key in self.keys)

    @property
    def labels(self) -> list[Any]:
        """The levels as users see them: the label itself, or ``a:b`` for a combination."""
        return [key[0] if len(key) == 1 else ":".join(map(str, key)) for key in self.levels]

    @functools.cached_property
    def effects(self) -> list[str]:
        """The names of the effects that each level has."""
        names = []
        for layout in self.layouts:
            names += ["Intercept"] * layout.intercept
            names += ["`Intercept`" if c.name == "Intercept" else c.name for c in layout.columns]
        return names

    @functools.cached_property
    def positions(self) -> dict[Any, int]:
        """Where each level stands."""
        return {level: position for position, level in enumerate(self.levels)}

    @functools.cached_property
    def _known_labels(self) -> list[set[Any]]:
        return [set(labels) for labels in zip(*self.levels)]

    def encode(self, table: Table) -> "GroupValues":
        """Find each row's level, and read the columns whose slopes vary."""
        coded = [
            labels_beside(key.read_as_learnt(table), known)
            for key, known in zip(self.keys, self._known_labels)
        ]
        codes, unseen = recode(*combine(coded), self.positions)
        for k, key in enumerate(self.keys) if unseen else ():
            known, new = self._known_labels[k], {level[k] for level in unseen}
            if key.kind == "text":
                warn_of_near_duplicates(key.name, sorted(known | new), only_with=new - known)
            elif not any(isinstance(label, float) for label in known):
                _check_not_fractions(key.name, list(new))
        return GroupValues(codes, unseen, [read_values(layout, table) for layout in self.layouts])


@dataclass
class GroupValues:
    """A grouping on some rows. The k-th `unseen` level has the code ``n_levels + k``."""

    codes: Array
    unseen: list[tuple[Any, ...]]
    slopes: list[Values]

    def take(self, rows: Index) -> "GroupValues":
        """Select rows by position."""
        return replace(self, codes=self.codes[rows], slopes=[v.take(rows) for v in self.slopes])

    def matrix(self) -> Array:
        """Build the (n_rows, n_effects) matrix that multiplies a level's effects."""
        parts = [np.zeros((len(self.codes), 0))]
        for values in self.slopes:
            parts += [np.ones((values.n_rows, int(values.layout.intercept))), values.matrix(True)]
        return np.hstack(parts)


def learn_groupings(
    terms: dict[str, tuple[GroupTerm, ...]], table: Table, weights: Array | None
) -> list[Grouping]:
    """Learn each role's group terms, gathered by grouping factor. The roles share its levels."""
    levels: dict[frozenset[Any], Grouping] = {}
    groupings: dict[tuple[str, frozenset[Any]], Grouping] = {}
    for role, term in ((role, term) for role, own in terms.items() for term in own):
        if (by := frozenset(term.by)) not in levels:
            levels[by] = _learn_levels(term, table)
        empty = replace(levels[by], layouts=[], correlated=[], role=role)
        grouping = groupings.setdefault((role, by), empty)
        grouping.layouts.append(learn_layout(term.effects, table, weights))
        grouping.correlated.append(term.correlated)
    for grouping in groupings.values():
        name = grouping.name
        if repeated := [effect for effect, n in Counter(grouping.effects).items() if n > 1]:
            raise ValueError(
                f"{listing(repeated)} varies by {name} in two group terms. Each term has an "
                f"intercept unless it starts with 0, as in (1 | {name}) + (0 + x | {name})."
            )
        if not 0 < len(grouping.effects) <= MAX_EFFECTS:
            raise ValueError(
                f"The group terms of {name} have {len(grouping.effects)} effects for each level, "
                f"and 1 to {MAX_EFFECTS} are allowed. For a factor with many levels inside a "
                f"group, write (1 | {name}:factor)."
            )
    return list(groupings.values())


def _learn_levels(term: GroupTerm, table: Table) -> Grouping:
    keys, coded = [], []
    for expression in term.by:
        source, options = expression.unwrap(*CATEGORICAL) or (expression, None)
        key = Factor.of(source.text, source, table)
        column = key.read(table)
        key.kind = column.kind
        keys.append(key)
        coded.append(read_labels(column))
        if options is None and not column.declared:
            _check_not_fractions(column.name, coded[-1][1])
    codes, levels = combine(coded)
    used = np.flatnonzero(np.bincount(codes))
    return Grouping(keys, sorted({levels[position] for position in used}), [], [])


def _check_not_fractions(name: str, labels: list[Any]) -> None:
    if fractions := [label for label in labels if isinstance(label, float)]:
        raise ValueError(
            f"The group column {name!r} holds fractions ({listing(fractions, 3)}), as if it "
            "had been scaled. Pass it through unchanged, for example with ColumnTransformer(..., "
            'remainder="passthrough"), or give it a categorical dtype if these are its labels.'
        )
