"""Default and autoscaled priors of group sds and correlations."""

from typing import Any

import numpy as np

from skbayes import priors
from skbayes.design.design import Design, Rows
from skbayes.design.grouping import Grouping
from skbayes.model.coefficient_scaling import autoscaled, column_sds, two_valued_ranges
from skbayes.model.densities import PositivePrior
from skbayes.model.description import GroupPrior
from skbayes.model.moments import compute_moments
from skbayes.model.settings import PriorSettings, choose_priors
from skbayes.support.types import Array

DEFAULT_SD = priors.Exponential(1, autoscale=True)


def scale_positive(prior: Any, factor: float) -> PositivePrior:
    """Scale the prior of sigma or of a group sd."""
    if isinstance(prior, priors.OnVariance):
        return PositivePrior(autoscaled(prior.prior, factor**2), power=2.0)
    return PositivePrior(autoscaled(prior, factor))


def scale_groups(
    design: Design,
    rows: Rows,
    weights: Array | None,
    settings: PriorSettings,
    spread: float,
    by_range: bool,
) -> list[GroupPrior]:
    """Describe the population of each grouping's effects. `spread` is the scale of y."""
    aliases = [keys for grouping in design.groups for keys in _aliases(grouping)]
    layouts = [layout for grouping in design.groups for layout in grouping.layouts]
    chosen = iter(
        choose_priors("prior_group_sd", settings.prior_group_sd, aliases, design, layouts)
    )
    groups = []
    for position, (grouping, values) in enumerate(zip(design.groups, rows.groups)):
        given = [next(chosen) for _ in grouping.effects]
        columns = values.matrix()
        moments = compute_moments(columns, np.zeros(len(rows)), weights)
        sd = default_sd = column_sds(moments)
        if by_range:
            ranges = two_valued_ranges(columns, moments)
            default_sd = np.where(ranges > 0, ranges, sd)
        blocks, to_user, start = [], np.eye(len(given)), 0
        for layout, correlated in zip(grouping.layouts, grouping.correlated):
            block = list(range(start, start := start + layout.intercept + len(layout.columns)))
            if correlated and len(block) > 1:
                blocks.append(block)
                all_default = all(given[k] is None for k in block)
                if layout.intercept and all_default and settings.prior_group_cor is None:
                    to_user[block[0], block[1:]] = -moments.mean[block[1:]]
        shown = [DEFAULT_SD if prior is None else prior for prior in given]
        scaled = [
            scale_positive(shown[k], spread / (default_sd if prior is None else sd)[k])
            for k, prior in enumerate(given)
        ]
        cor = settings.prior_group_cor or priors.LKJ(2)
        root = moments.uncentred_root()[:, :-1]
        shape = (grouping.name, position, 0, len(grouping.levels), grouping.effects)
        groups.append(
            GroupPrior(*shape, shown, scaled, blocks, cor, to_user, root.T @ root / moments.total)
        )
    return groups


def _aliases(grouping: Grouping) -> list[list[str]]:
    """The keys of `prior_group_sd` that reach each effect, the most specific first."""
    terms = []
    for layout in grouping.layouts:
        terms += ["1"] * layout.intercept + [column.term for column in layout.columns]
    name = grouping.name
    return [
        [
            f"sd({effect}|{name})",
            f"{effect}|{name}",
            f"{term}|{name}",
            f"({term}|{name})",
            effect,
            term,
            name,
        ]
        for effect, term in zip(grouping.effects, terms)
    ]
