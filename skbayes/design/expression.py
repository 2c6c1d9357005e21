"""Arithmetic over named values, such as ``log(x + 1)``: parsed to a checked tree, and never executed."""

import ast
import functools
import operator
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from skbayes.design.functions import CATEGORICAL, ELEMENTWISE, LEARNT, SMOOTH
from skbayes.design.text_checks import quoted
from skbayes.support.limits import MAX_NESTING
from skbayes.support.messages import listing

_LEXEME = re.compile(
    r"""(?P<string>"[^"\\]*"|'[^'\\]*')|`(?P<ticked>[^`]*)`"""
    r"|(?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)"
    r"|(?P<word>[^\W\d][\w.]*)(?P<callee>\s*(?:\(|=(?!=)))?|(?P<other>\S)"
)
_CONSTANTS = {"True": "True", "False": "False", "TRUE": "True", "FALSE": "False", "None": "None"}
_LOGIC = {"&": " and ", "|": " or "}
OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.FloorDiv: np.floor_divide,
    ast.Mod: np.mod,
    ast.Pow: np.power,
    ast.BitAnd: np.logical_and,
    ast.BitOr: np.logical_or,
    ast.UAdd: np.positive,
    ast.USub: np.negative,
    ast.Invert: np.logical_not,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_STRUCTURE = (ast.BinOp, ast.UnaryOp, ast.Compare, ast.Call, ast.keyword, ast.Load)
_LEAVES = (ast.Name, ast.Constant, ast.List, ast.Tuple)
_FUNCTIONS = (*ELEMENTWISE, *LEARNT, *CATEGORICAL, SMOOTH, "offset")


@dataclass(frozen=True)
class Expression:
    """A column name (`is_column`), or the canonical text of an expression over columns."""

    text: str
    is_column: bool = False

    @staticmethod
    def parse(source: str) -> "Expression":
        """Check `source` and give it its canonical spelling."""
        return Expression.of(parse_tree(source))

    @staticmethod
    def of(node: ast.expr) -> "Expression":
        """Write out a checked tree, or part of one."""
        if isinstance(node, ast.Name):
            return Expression(node.id, is_column=True)
        return Expression(ast.unparse(_Quote().visit(node)))

    @property
    def tree(self) -> ast.expr:
        """The syntax tree, in which each `ast.Name` outside a call's head is a column."""
        return ast.Name(self.text) if self.is_column else parse_tree(self.text)

    @property
    def columns(self) -> list[str]:
        """The columns that the expression reads."""
        return [self.text] if self.is_column else _columns(self.tree)

    def unwrap(self, *functions: str) -> tuple["Expression", dict[str, Any]] | None:
        """If this is a call of one of `functions`, return its argument and its options."""
        tree = self.tree
        if not isinstance(tree, ast.Call) or callee(tree) not in functions:
            return None
        return Expression.of(tree.args[0]), call_options(tree)


@functools.lru_cache(maxsize=1024)
def parse_tree(source: str, tight_logic: bool = False) -> ast.expr:
    """Parse to a tree that holds only names, literals, arithmetic and the listed functions.

    Names are swapped for placeholders first, so Python's parser never sees the user's own.
    ``&``, ``|`` and ``~`` bind looser than comparisons, as in R; with `tight_logic`, as in Python.
    """
    names: dict[str, str] = {}

    def translate(match: re.Match[str]) -> str:
        word = match["word"]
        if match["callee"]:
            function = word.removeprefix("np.")
            if match["callee"].endswith("(") and function not in _FUNCTIONS:
                raise _refusal(source, f"{word}() is not one of {', '.join(_FUNCTIONS)}")
            return f" {function}{match['callee']}"  # Python warns of a word that touches a number.
        if word in _CONSTANTS:
            return f" {_CONSTANTS[word]} "
        if word or match["ticked"] is not None:
            names[f"_{len(names)}"] = word or match["ticked"]
            return f" _{len(names) - 1} "
        if match["other"] and match["other"] not in "+-*/%^&|~<>=!()[],":
            raise _refusal(source, f"it has a stray {match['other']!r}")
        if match[0] in _LOGIC and not tight_logic:
            return _LOGIC[match[0]]
        return "**" if match[0] == "^" else match[0]

    text = _LEXEME.sub(translate, source).strip()
    try:
        tree = ast.parse(f"({text})", mode="eval").body
        tree = tree if tight_logic else _Logic().visit(tree)
    except (SyntaxError, RecursionError, MemoryError, ValueError):
        raise _refusal(source, "it is not well formed") from None
    _check(tree, names, source, depth=0)
    return tree


class _Logic(ast.NodeTransformer):
    """Turn ``and`` and ``or``, which lent the parser their precedence, back into ``&`` and ``|``."""

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.expr:
        op = ast.BitAnd() if isinstance(node.op, ast.And) else ast.BitOr()
        return functools.reduce(lambda a, b: ast.BinOp(a, op, b), map(self.visit, node.values))

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        """Read ``~a < b`` as ``~(a < b)``. A bracket round ``~a`` would start before it."""
        match node.left:
            case ast.UnaryOp(ast.Invert(), inner) if node.left.col_offset == node.col_offset:
                node.left, node.col_offset = inner, inner.col_offset
                return ast.UnaryOp(ast.Invert(), self.visit(node))
        return self.generic_visit(node)


def is_logical(node: ast.AST) -> bool:
    """Whether a node is an ``&``, an ``|`` or a ``~``."""
    return isinstance(getattr(node, "op", None), ast.BitAnd | ast.BitOr | ast.Invert)


def _refusal(source: str, reason: str) -> ValueError:
    return ValueError(
        f"Cannot use {source[:200]!r}: {reason}. An expression may hold only names, literals, "
        "arithmetic, comparisons and the documented functions. Put a name with spaces or "
        "operators in backticks, and use center(x) or scale(x) to standardise."
    )


def _check(node: ast.AST, names: dict[str, str], source: str, depth: int) -> None:
    """Refuse any node outside the allowed few, and put the user's names back."""
    if depth > MAX_NESTING:
        raise _refusal(source, f"it nests more than {MAX_NESTING} deep")
    if not isinstance(node, (*_STRUCTURE, *_LEAVES, *OPERATORS)):
        raise _refusal(source, f"{type(node).__name__} syntax is not allowed")
    children = list(ast.iter_child_nodes(node))
    if isinstance(node, ast.Name):
        if node.id not in names:
            raise _refusal(source, "it is not well formed")
        node.id = names[node.id]
    elif isinstance(node, ast.Call):
        if callee(node) not in _FUNCTIONS or not node.args:
            raise _refusal(source, "only a documented function, with an argument, can be called")
        children = children[1:]
    for child in children:
        _check(child, names, source, depth + 1)


def callee(call: ast.Call) -> str:
    """The name of the function that is called."""
    return call.func.id if isinstance(call.func, ast.Name) else ""


def _columns(node: ast.AST) -> list[str]:
    if isinstance(node, ast.Name):
        return [node.id]
    children = list(ast.iter_child_nodes(node))[isinstance(node, ast.Call) :]
    return [name for child in children for name in _columns(child)]


class _Quote(ast.NodeTransformer):
    """Copy a tree with its names backticked, and its logic bracketed, where they need it."""

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        left, *others = (
            ast.Name(f"({ast.unparse(side)})") if is_logical(side) else side
            for side in map(self.visit, [node.left, *node.comparators])
        )
        return ast.Compare(left, node.ops, others)

    def generic_visit(self, node: ast.AST) -> ast.AST:
        if isinstance(node, ast.Name):
            return ast.Name(f"`{node.id}`" if node.id in _CONSTANTS else quoted(node.id))
        copy = {key: list(v) if isinstance(v, list) else v for key, v in ast.iter_fields(node)}
        return super().generic_visit(type(node)(**copy))


def call_options(call: ast.Call) -> dict[str, Any]:
    """Read the arguments after the first, which must be literals."""
    name = callee(call)
    allowed = ("levels", "ref") if name in CATEGORICAL else LEARNT.get(name, ())
    given = dict(zip(allowed, call.args[1:])) | {str(k.arg): k.value for k in call.keywords}
    try:
        if len(given) == len(call.args) - 1 + len(call.keywords) and set(given) <= set(allowed):
            return {key: ast.literal_eval(value) for key, value in given.items()}
    except (ValueError, OverflowError):
        pass
    takes = f"literal values for {listing(allowed)}" if allowed else "nothing else"
    raise ValueError(f"In {Expression.of(call).text}, {name}() takes one column and then {takes}.")
