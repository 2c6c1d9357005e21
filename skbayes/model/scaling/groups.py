"""Default and autoscaled priors of group sds and correlations."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from skbayes import priors
from skbayes.design.design import Design
from skbayes.design.grouping import Grouping
from skbayes.model.densities import PositivePrior
from skbayes.model.moments import compute_moments
from skbayes.model.scaling.coefficients import autoscaled, column_sds, two_valued_ranges
from skbayes.model.scaling.settings import PriorSettings, choose_priors
from skbayes.model.terms import GroupEffects
from skbayes.model.training import Training

DEFAULT_SD = priors.Exponential(1, autoscale=True)


def scale_positive(prior: Any, factor: float) -> PositivePrior:
    """Scale the prior of sigma or of a group sd."""
    if isinstance(prior, priors.OnVariance):
        return PositivePrior(autoscaled(prior.prior, factor**2), power=2.0)
    return PositivePrior(autoscaled(prior, factor))


class Host(NamedTuple):
    """A linear predictor, as its group terms need to know it."""

    parameter: str
    role: str
    key: str
    affixes: tuple[str, str]  # What goes before and after the name of an effect.
    unit: float  # The scale of its default priors.
    by_range: bool  # Whether those go by the range of a column with two values.

    def name(self, effect: str) -> str:
        """An effect's full name."""
        return effect.join(self.affixes)


def scale_groups(
    design: Design, training: Training, settings: PriorSettings, hosts: list[Host]
) -> Iterator[tuple[str, GroupEffects]]:
    """Yield the term of each grouping in each of its linear predictors, after its parameter's name."""
    first = {host.role: host for host in hosts[::-1]}
    aliases = [keys for each in design.groups for keys in _aliases(each, first[each.role])]
    layouts = [layout for grouping in design.groups for layout in grouping.layouts]
    chosen = iter(
        choose_priors("prior_group_sd", settings.prior_group_sd, aliases, design, layouts)
    )
    for position, (grouping, values) in enumerate(zip(design.groups, training.rows.groups)):
        given, columns = [next(chosen) for _ in grouping.effects], values.matrix()
        moments = compute_moments(columns, np.zeros(len(columns)), training.weights)
        sd = default_sd = column_sds(moments)
        if first[grouping.role].by_range:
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
        units = first[grouping.role].unit / np.where([p is None for p in given], default_sd, sd)
        scaled = list(map(scale_positive, shown, units))
        cor, root = settings.prior_group_cor or priors.LKJ(2), moments.uncentred_root()[:, :-1]
        products = root.T @ root / moments.total
        for k, host in ((k, host) for k, host in enumerate(hosts) if host.role == grouping.role):
            key, effects = f"{host.key}|{position}", list(map(host.name, grouping.effects))
            where = (grouping.name, position, k, len(grouping.levels))
            term = GroupEffects(key, *where, effects, shown, scaled, blocks, cor, to_user, products)
            yield host.parameter, term


def _aliases(grouping: Grouping, host: Host) -> Iterator[list[str]]:
    """The keys of `prior_group_sd` that reach each effect, the most specific first."""
    terms, name = [], grouping.name
    for layout in grouping.layouts:
        terms += ["1"] * layout.intercept + [column.term for column in layout.columns]
    for pair in zip(grouping.effects, terms):
        effect, term = pair if host.role == "mean" else map(host.name, pair)
        by_term = [f"{term}|{name}", f"({term}|{name})"]
        yield [f"sd({effect}|{name})", f"{effect}|{name}", *by_term, effect, term, name]
