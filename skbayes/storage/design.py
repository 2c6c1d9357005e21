"""Between the classes of `skbayes.design` and the content's ``design``."""

from typing import Any

import numpy as np

from skbayes.design.design import Design
from skbayes.design.expression import Expression
from skbayes.design.factor import Factor
from skbayes.design.grouping import Grouping
from skbayes.design.layout import Block, Layout
from skbayes.design.smooth_basis import apply_smooth
from skbayes.design.transforms import apply_transform
from skbayes.storage.schema import Content, pick, require
from skbayes.support.limits import check_columns

_COLUMN_ROLES = ("trials", "censored")


def write_design(design: Design) -> Content:
    """Describe how a table becomes the model's columns."""
    has_levels = any(factor.levels for layout in design.layouts for factor in layout.factors)
    return pick(design, "named", "response", "handle_unknown") | {
        "columns": design.names,
        "roles": [
            {"role": role, "column": name}
            for role, name in pick(design, *_COLUMN_ROLES).items()
            if name is not None
        ],
        "formulas": [{"role": r, "layout": _write_layout(x)} for r, x in design.predictors.items()],
        "groupings": [
            {"keys": list(map(_write_variable, grouping.keys))}
            | {"layouts": list(map(_write_layout, grouping.layouts))}
            | pick(grouping, "role", "levels", "correlated")
            for grouping in design.groups
        ],
        "empty_levels": "own_prior" if has_levels and not design.cells else "as_unseen",
        "cells": [{"variables": names, "levels": found} for names, found in design.cells.items()],
        "dates": "as_written" if design.zones is None else "in_zone",
        "zones": [{"column": name, "zone": zone} for name, zone in (design.zones or {}).items()],
    }


def read_design(record: Content) -> Design:
    """Invert `write_design`, and check that the parts fit together."""
    layouts = {each["role"]: _read_layout(each["layout"]) for each in record["formulas"]}
    cells = {tuple(each["variables"]): list(map(tuple, each["levels"])) for each in record["cells"]}
    zones = {each["column"]: each["zone"] for each in record["zones"]}
    columns = {each["role"]: each["column"] for each in record["roles"]}
    design = Design(
        names=tuple(record["columns"]),
        predictors=layouts,
        groups=list(map(_read_grouping, record["groupings"])),
        cells=cells if record["empty_levels"] == "as_unseen" else {},
        zones=zones if record["dates"] == "in_zone" else None,
        trials=columns.get("trials"),
        censored=columns.get("censored"),
        **pick(record, "named", "response", "handle_unknown"),
    )
    require(all(set(map(len, cells[names])) == {len(names)} for names in cells), "the levels")
    for factor in (factor for layout in design.layouts for factor in layout.factors):
        fitted = cells.get((factor.source.text,), []) if factor.levels else []
        require(all(label in factor.positions for (label,) in fitted), "the levels")
    return design


def sizes(design: Design) -> dict[Any, tuple[int, int]]:
    """By role, the numbers of intercepts and columns; by grouping, those of levels and effects."""
    by_role: dict[Any, Any] = {r: (x.intercept, x.starts[-1]) for r, x in design.predictors.items()}
    return by_role | {k: (len(g.levels), len(g.effects)) for k, g in enumerate(design.groups)}


def _read_grouping(record: Content) -> Grouping:
    keys, levels = list(map(_read_variable, record["keys"])), list(map(tuple, record["levels"]))
    require(set(map(len, levels)) == {len(keys)}, "the groups")
    layouts = list(map(_read_layout, record["layouts"]))
    return Grouping(keys, levels, layouts, record["correlated"], record["role"])


def _write_layout(layout: Layout) -> Content:
    return pick(layout, "intercept", "spare_level", "shrunk") | {
        "variables": list(map(_write_variable, layout.factors)),
        "offsets": list(map(_write_variable, layout.offsets)),
        "blocks": [pick(b, "term", "reduced") | {"variables": b.factors} for b in layout.blocks],
    }


def _read_layout(record: Content) -> Layout:
    factors, offsets = (list(map(_read_variable, record[key])) for key in ("variables", "offsets"))
    blocks = [Block(b["term"], b["variables"], b["reduced"]) for b in record["blocks"]]
    require(all(len(b.factors) == len(b.reduced) > 0 for b in blocks), "the terms")
    layout = Layout(
        record["intercept"], factors, blocks, offsets, record["spare_level"], record["shrunk"]
    )
    check_columns(max(layout.starts), "The formula")
    return layout


def _write_variable(factor: Factor) -> Content:
    return pick(factor, "name", "levels", "width", "constants") | {
        "source": factor.source.text,
        "is_column": factor.source.is_column,
        "holds": factor.kind,
        "transforms": [{"call": call, **state} for call, state in factor.state.items()],
    }


def _width(state: Content) -> int:
    if state["kind"].endswith("smooth"):
        return apply_smooth([np.zeros(1)] * len(state.get("margins", [None])), state).size
    return apply_transform(np.zeros(1), state).size


def _read_variable(record: Content) -> Factor:
    factor = Factor(
        source=Expression(record["source"], record["is_column"]),
        kind=record["holds"],
        state={state.pop("call"): state for state in map(dict, record["transforms"])},
        **pick(record, "name", "levels", "width", "constants"),
    )
    require(len(factor.positions) == len(factor.levels or ()), "the levels")
    require(factor.source.columns is not None, "the formula")  # Reading them parses it.
    with np.errstate(all="ignore"):
        widths = list(map(_width, factor.state.values()))
    require(max(widths, default=1) == (factor.width or 1), "the transforms")
    return factor
