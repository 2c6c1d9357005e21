"""Wilkinson and lme4 notation, from text to terms.

formulaic cuts the text into tokens. The algebra is done here because it must know group terms
and offsets, and must refuse a huge expansion before it starts on it.
"""

import functools
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

from skbayes.design.expression import Expression
from skbayes.design.text_checks import quoted
from skbayes.support.limits import MAX_COLUMNS, MAX_FORMULA_CHARACTERS, MAX_NESTING, check_columns

Term = tuple[Expression, ...]
_Terms = dict[frozenset[Expression], Term]
_MAX_TERM_FACTORS = 12
_SMOOTH_ALL = re.compile(r"s\(\s*\.\s*(,.*|)\)")


@dataclass(frozen=True)
class GroupTerm:
    """One bracket such as ``(1 + x | a:b)``."""

    effects: "Formula"
    by: Term
    correlated: bool


@dataclass(frozen=True)
class Formula:
    """A parsed formula, with its terms in order of degree."""

    terms: tuple[Term, ...]
    intercept: bool = True
    offsets: tuple[Expression, ...] = ()
    groups: tuple[GroupTerm, ...] = ()
    response: str | None = None
    lone_powers: tuple[Expression, ...] = ()  # Each x of "x^2": an error if x is numeric.
    removed: tuple[Expression, ...] = ()  # What follows a minus: it must still exist.
    smooth_all: str | None = None  # With ``s(.)``, whatever follows its dot.
    shrunk: bool = False  # Whether its coefficients get a ridge by default.

    @property
    def predictors(self) -> list[str]:
        """The columns that the population-level terms and the varying slopes read."""
        own = [name for term in self.terms for factor in term for name in factor.columns]
        return own + [name for group in self.groups for name in group.effects.predictors]

    @property
    def roles(self) -> list[str]:
        """The columns that are the response, an offset or a grouping."""
        factors = [*self.offsets, *(factor for group in self.groups for factor in group.by)]
        names = [name for factor in factors for name in factor.columns]
        return names if self.response is None else [self.response, *names]


class _Token(NamedTuple):
    kind: str
    text: str


@functools.lru_cache(maxsize=256)
def parse_formula(text: str, dot: tuple[str, ...] = ()) -> Formula:
    """Parse `text`, in which ``.`` stands for the columns `dot`."""
    if text == ".":
        check_columns(len(dot), "X")
        return Formula(tuple((Expression(name, is_column=True),) for name in dot))
    if len(text) > MAX_FORMULA_CHARACTERS:
        raise ValueError(f"A formula may have {MAX_FORMULA_CHARACTERS:,} characters at most.")
    tokens, response = _tokenize(text), None
    if _Token("operator", "~") in tokens:
        tilde = tokens.index(_Token("operator", "~"))
        if tilde > 1 or (tilde and tokens[0].kind != "name"):
            raise ValueError(
                f"The left side of {text[:200]!r} must be one column name. For log(y), write y and "
                "use BayesianGLM or HierarchicalRegression with family='lognormal'; for other "
                "transforms, TransformedTargetRegressor. For binomial counts use the trials "
                "argument, and for survival times the censored argument."
            )
        tokens, response = tokens[tilde + 1 :], tokens[0].text if tilde else None
    return _Parser(text, tokens, dot, depth=0).formula(response)


def _tokenize(text: str) -> list[_Token]:
    from formulaic.errors import FormulaicError
    from formulaic.parser.algos.tokenize import tokenize

    try:
        found = [(token.kind.value if token.kind else "", token.token) for token in tokenize(text)]
    except FormulaicError as error:
        raise ValueError(
            f"Cannot read the formula {text[:200]!r}: check its brackets, backticks and quotes."
        ) from error
    tokens = []
    for kind, piece in found:
        if kind in ("operator", "context"):
            symbols = re.findall(r"\*\*|\|\||.", piece) if piece != "in" else ["%in%"]
            tokens += [_Token("operator", "^" if symbol == "**" else symbol) for symbol in symbols]
        else:
            tokens.append(_Token(kind, piece))
    return tokens


def _terms(terms: Iterable[Term]) -> _Terms:
    unique: _Terms = {}
    for term in terms:
        unique.setdefault(frozenset(term), tuple(dict.fromkeys(term)))
    return unique


class _Parser:
    """Recursive descent, from the loosest operator (+) to the tightest (^)."""

    def __init__(self, text: str, tokens: list[_Token], dot: tuple[str, ...], depth: int) -> None:
        self.text, self.dot, self.depth = text, dot, depth
        self.tokens = [_Token("end", "the end"), *reversed(tokens)]
        self.intercept = True
        self.offsets: list[Expression] = []
        self.groups: list[GroupTerm] = []
        self.lone_powers: list[Expression] = []
        self.removed: list[Expression] = []
        self.smooth_all: list[str] = []
        self.work = 0

    def fail(self, problem: str) -> ValueError:
        return ValueError(f"Cannot read the formula {self.text[:200]!r}: {problem}.")

    def unexpected(self) -> ValueError:
        token = self.tokens[-1]
        if token.text in ("|", "||"):
            return self.fail("a group term needs its own brackets, as in x + (1 | g)")
        if token.kind == "end":
            return self.fail("it ends too soon; an intercept alone is written '1'")
        return self.fail(
            f"{token.text!r} is not expected there. Join terms with +, put arithmetic inside I(), "
            "and put a name with spaces or operators in backticks"
        )

    def accept(self, *symbols: str) -> str | None:
        token = self.tokens[-1]
        return (
            self.tokens.pop().text if token.kind == "operator" and token.text in symbols else None
        )

    def formula(self, response: str | None = None) -> Formula:
        terms = self.sum()
        if self.tokens[-1].kind != "end":
            raise self.unexpected()
        return Formula(
            tuple(sorted(terms.values(), key=len)),
            self.intercept,
            tuple(dict.fromkeys(self.offsets)),
            tuple(dict.fromkeys(self.groups)),
            response,
            tuple(self.lone_powers),
            tuple(self.removed),
            next(iter(self.smooth_all), None),
            bool(self.smooth_all),
        )

    def sum(self) -> _Terms:
        terms: _Terms = {}
        sign = self.accept("+", "-") or "+"
        while sign:
            if sign == "+":
                sign = self.accept("-") or sign
            if self.tokens[-1] in (_Token("value", "0"), _Token("value", "1")):
                self.intercept = (self.tokens.pop().text == "1") == (sign == "+")
            elif sign == "+":
                for key, term in self.product().items():
                    terms.setdefault(key, term)
            else:
                for key, term in self.plain(self.product).items():
                    terms.pop(key, None)
                    self.removed += term
            check_columns(len(terms), "The formula")
            sign = self.accept("+", "-") or ""
        return terms

    def extras(self) -> tuple[int, ...]:
        return len(self.offsets), len(self.groups), len(self.smooth_all), self.intercept

    def require_plain(self, before: tuple[int, ...]) -> None:
        if self.extras() != before:
            raise self.fail("an offset, a group term, s(.) or '0 +' can only be added, with +")

    def plain(self, rule: Callable[[], _Terms]) -> _Terms:
        before = self.extras()
        terms = rule()
        self.require_plain(before)
        return terms

    def cross(self, left: _Terms, right: _Terms) -> _Terms:
        n_pairs = len(left) * len(right)
        self.work += n_pairs
        if self.work > 20 * MAX_COLUMNS:
            check_columns(max(n_pairs, self.work) // 2, "The formula, at a rough count,")
        terms = _terms(a + b for a in left.values() for b in right.values())
        if any(len(term) > _MAX_TERM_FACTORS for term in terms):
            raise self.fail(f"an interaction may have {_MAX_TERM_FACTORS} factors at most")
        return terms

    def product(self) -> _Terms:
        before = self.extras()
        terms = self.interaction()
        while symbol := self.accept("*", "/"):
            right = self.interaction()
            self.require_plain(before)
            if symbol == "*":
                added = [*right.values(), *self.cross(terms, right).values()]
            else:
                parent = _terms([tuple(factor for term in terms.values() for factor in term)])
                added = list(self.cross(parent, right).values())
            terms = _terms([*terms.values(), *added])
        return terms

    def interaction(self) -> _Terms:
        before = self.extras()
        terms = self.power()
        while self.accept(":"):
            terms = self.cross(terms, self.power())
            self.require_plain(before)
        return terms

    def power(self) -> _Terms:
        before, is_dot = self.extras(), _Token("value", ".") in self.tokens[-2:]
        terms = base = self.atom()
        if not self.accept("^"):
            return terms
        self.require_plain(before)
        exponent = self.tokens[-1].text
        if not re.fullmatch(r"[1-9][0-9]{0,5}", exponent):
            raise self.fail(
                "^ takes a positive whole number; for a power of a column use I(x**0.5)"
            )
        self.tokens.pop()
        if len(base) == 1 and exponent != "1" and not is_dot:
            self.lone_powers += next(iter(base.values()))
        for _ in range(min(int(exponent), len(base)) - 1):
            terms = self.cross(terms, base)
        return terms

    def atom(self) -> _Terms:
        if self.accept("("):
            return self.bracket()
        kind, text = self.tokens[-1]
        if kind == "python" and (found := _SMOOTH_ALL.fullmatch(text)):
            if not re.fullmatch(r"(,\s*k\s*=[^,]*)?", found[1]):
                raise self.fail("s(.) takes only k; give a column with other options its own s()")
            self.smooth_all.append(found[1])
            kind, text = "value", "."
        if (kind, text) == ("value", "."):
            factors = [Expression(name, is_column=True) for name in self.dot]
        elif kind == "name":
            factors = [Expression(text, is_column=True)]
        elif kind == "python":
            factors = [Expression.parse(text)]
            if offset := factors[0].unwrap("offset"):
                self.offsets.append(offset[0])
                factors = []
        elif kind == "value":
            raise self.fail(
                f"{text} is not a term; a column of that name is written {quoted(text)}"
            )
        else:
            raise self.unexpected()
        self.tokens.pop()
        return _terms((factor,) for factor in factors)

    def bracket(self) -> _Terms:
        """Parse up to the closing bracket: a group term if there is a bar, else a plain sum."""
        self.depth += 1
        if self.depth > MAX_NESTING:
            raise self.fail(f"it nests more than {MAX_NESTING} deep")
        terms: _Terms = {}
        if (bar := self.find_bar()) is None:
            terms = self.sum()
        else:
            left, self.tokens = self.tokens[:bar:-1], self.tokens[: bar + 1]
            effects = _Parser(self.text, left, self.dot, self.depth).formula()
            correlated = self.accept("|", "||") == "|"
            groupings = self.plain(self.sum)
            if effects.groups or effects.offsets or not groupings:
                raise self.fail("a group term is written (1 + x | g), with a column after the bar")
            factors = (factor for term in effects.terms for factor in term)
            if effects.shrunk or any(not f.is_column and f.text[:2] == "s(" for f in factors):
                raise self.fail(
                    "a smooth for each level is written s(x, by=g), outside the brackets"
                )
            self.groups += [GroupTerm(effects, by, correlated) for by in groupings.values()]
        if not self.accept(")"):
            raise self.unexpected()
        self.depth -= 1
        return terms

    def find_bar(self) -> int | None:
        level = 0
        for position in range(len(self.tokens) - 1, 0, -1):
            kind, text = self.tokens[position]
            if kind == "operator":
                level += (text == "(") - (text == ")")
                if level < 0:
                    break
                if level == 0 and text in ("|", "||"):
                    return position
        return None
