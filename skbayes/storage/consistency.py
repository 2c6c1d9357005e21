"""Check that the parts of a loaded model fit together."""

from typing import Any

import numpy as np

from skbayes.design.design import Design
from skbayes.design.layout import Layout
from skbayes.posterior.posterior import Posterior
from skbayes.support.limits import check_columns


def check_consistent(posterior: Posterior) -> None:
    """Raise unless every array has the shape that the design and the priors imply."""
    design, prior, draws = posterior.design, posterior.prior, posterior.draws
    n_draws, classes = len(draws), posterior.classes
    _require(draws.n_chains > 0 and n_draws > 0 and not n_draws % draws.n_chains, "the chains")
    _require(
        posterior.seed >= 0 and all(isinstance(name, str) for name in design.names), "the design"
    )
    _require(
        prior.n_means == (1 if classes is None or len(classes) == 2 else len(classes)),
        "the classes",
    )
    _require((prior.n_means > 1) == (prior.family.link == "softmax"), "the family")
    _require(prior.models_sigma == (design.sigma is not None), "the model of sigma")
    layouts = [design.mean] * prior.n_means + [design.sigma] * prior.models_sigma
    for output, layout in zip(prior.outputs, layouts, strict=True):
        assert layout is not None
        _check_layout(layout)
        width = layout.starts[-1] + layout.intercept
        _require(output.intercept == layout.intercept and len(output) == width, "the coefficients")
        _require(len(output.given) == len(output.scaled) == width, "the priors")
        _check_array(output.centre, (layout.starts[-1],))
        _require(all(0 <= position < width for position in output.named), "the priors")
    _check_cells(design)
    _check_array(draws.coefficients, (len(prior.coefficient_names), n_draws))
    for values, needed in ((draws.sigma, prior.sigma), (draws.aux, prior.family.aux_name)):
        _check_array(values, None if needed is None else (n_draws,))
    for group, factor, effects in zip(prior.groups, draws.factors, draws.effects, strict=True):
        grouping, size = design.groups[group.grouping], len(group.effects)
        for layout in grouping.layouts:
            _check_layout(layout)
        _require(len(grouping.effects) == len(group.sd) == size, "the group terms")
        _require(
            len(grouping.levels) == group.n_levels and 0 <= group.output < prior.n_means,
            "the groups",
        )
        _check_array(factor, (size, size, n_draws))
        _check_array(effects, (group.n_levels, size, n_draws))
    with np.errstate(all="ignore"):
        draws.table(prior)


def _check_layout(layout: Layout) -> None:
    for factor in (*layout.factors, *layout.offsets):
        _require(len(factor.positions) == len(factor.levels or ()), "the levels")
        _require(factor.source.columns is not None, "the formula")  # Reading them parses it.
    for block in layout.blocks:
        _require(len(block.factors) == len(block.reduced) > 0, "the terms")
    check_columns(max(layout.starts), "The formula")


def _check_cells(design: Design) -> None:
    _require(design.handle_unknown in ("warn", "prior", "error"), "the design")
    for names, cells in design.cells.items():
        _require({len(cell) for cell in cells} == {len(names)}, "the levels")
    for factor in (factor for layout in design.layouts for factor in layout.factors):
        fitted = design.cells.get((factor.source.text,), []) if factor.levels else []
        _require(all(label in factor.positions for (label,) in fitted), "the levels")


def _check_array(values: Any, shape: tuple[int, ...] | None) -> None:
    if shape is None:
        _require(values is None, "the draws")
    else:
        _require(
            values is not None and values.shape == shape and values.dtype.kind == "f", "the draws"
        )


def _require(condition: bool, part: str) -> None:
    if not condition:
        raise ValueError(f"its parts disagree about {part}")
