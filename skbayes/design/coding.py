"""Learn a layout from a formula: its factors, and columns that code its terms without redundancy."""

import itertools

from skbayes.design.expression import Expression
from skbayes.design.factor import Factor, constants_in, learn_factor
from skbayes.design.formula import Formula
from skbayes.design.interpreter import naming
from skbayes.design.layout import Block, Layout
from skbayes.design.smooth_basis import apply_smooth, learn_smooth
from skbayes.design.smooth_terms import read_smooth, with_smooth_terms
from skbayes.design.table import Table
from skbayes.design.text_checks import quoted
from skbayes.support.limits import check_columns
from skbayes.support.types import Array


def learn_layout(
    formula: Formula, table: Table, weights: Array | None, axis: str = "linear"
) -> Layout:
    """Learn the factors of a formula's terms, and code the terms without redundant columns.

    `axis` is that of its smooths: see `learn_smooth`.
    """
    for expression in formula.removed:
        for name in expression.columns:
            if name not in constants_in(expression, table):
                table.position(name)
    formula = with_smooth_terms(formula, table)
    learnt = _learn_factors(formula, table, weights, axis)
    factors = list(learnt.values())
    index = {expression: position for position, expression in enumerate(learnt)}
    for expression in formula.lone_powers:
        if read_smooth(expression):
            raise ValueError(f"{expression.text} cannot have a power: it bends as the data need.")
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
    layout = Layout(formula.intercept, factors, blocks, [], shrunk=formula.shrunk)
    if frozenset() not in spanned and (bare := [s for s in layout.smooths if not s.is_by_number]):
        raise ValueError(
            f"{bare[0].name} has no height of its own, so its formula needs an intercept, or a factor "
            "whose levels stand in for one."
        )
    layout.offsets = [_learn_offset(expression, table) for expression in formula.offsets]
    check_columns(layout.starts[-1], "The formula")
    return layout


def _learn_factors(
    formula: Formula, table: Table, weights: Array | None, axis: str
) -> dict[Expression, Factor]:
    """Learn the factors. A natural spline keeps its own constant only where no other term has it."""
    expressions = list(dict.fromkeys(factor for term in formula.terms for factor in term))
    splines = (
        [] if formula.intercept else [e for e in expressions if not e.is_column and e.unwrap("cr")]
    )
    smooths = _learn_smooths(formula, table, axis)
    found = {
        expression: Factor(table.names[table.position(expression.text)], expression)
        if expression.is_column and table.is_numeric_array
        else learn_factor(expression, table, weights, formula.intercept)
        for expression in expressions
        if expression not in splines and expression not in smooths
    } | smooths
    if splines:
        labelled = {expression for expression, factor in found.items() if factor.levels is not None}
        # What a term is made of, its categories aside, is spanned: nothing at all is the constant.
        spanned = {frozenset(term) - labelled for term in formula.terms}
        for spline in splines:
            rests = {
                frozenset(term) - labelled - {spline} for term in formula.terms if spline in term
            }
            is_centred = not rests.isdisjoint(spanned)
            found[spline] = learn_factor(spline, table, weights, is_centred)
            spanned |= set() if is_centred else rests
    return {expression: found[expression] for expression in expressions}


def _learn_smooths(formula: Formula, table: Table, axis: str) -> dict[Expression, Factor]:
    """Learn the smooths. Each leaves out any line that the formula has as a term of its own."""
    found, plain = {}, set(map(frozenset, formula.terms))
    for expression, *by in formula.terms:
        if (call := read_smooth(expression)) is None:
            continue
        factor = found[expression] = Factor.of(expression.text, expression, table)
        variables = [Factor.of(x.text, x, table).read(table).numbers() for x in call.variables]
        lines = [frozenset([x, *by]) not in plain for x in call.variables]
        with naming(expression.text):
            if any(x.ndim > 1 for x in variables):
                raise ValueError("each of its variables must be a single column")
            state = factor.state[factor.name] = learn_smooth(
                variables, call.k, call.period, lines, axis
            )
        factor.width = apply_smooth([x[:1] for x in variables], state).size
    return found


def _learn_offset(expression: Expression, table: Table) -> Factor:
    factor = Factor.of(f"offset({expression.text})", expression, table)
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
