"""The degree of an expression in each variable, by which the default priors find lower-order terms."""

import ast
import operator

from skbayes.design.expression import Expression

Degrees = dict[str, int]


def _degrees(node: ast.expr, column: int) -> Degrees:
    """Read a polynomial's degrees off its tree. Anything else is one variable of its own."""
    match node:
        case ast.Constant():
            return {}
        case ast.UnaryOp(ast.USub() | ast.UAdd(), inner):
            return _degrees(inner, column)
        case ast.BinOp(inner, ast.Div(), ast.Constant()):
            return _degrees(inner, column)
        case ast.Call(ast.Name("I" | "center" | "scale"), [inner, *_]):
            return _degrees(inner, column)
        case ast.Call(ast.Name("square"), [inner]):
            return _raised(inner, 2)
        case ast.Call(ast.Name("poly"), [inner, *_]):
            return _raised(inner, column + 1)
        case ast.BinOp(inner, ast.Pow(), ast.Constant(int(power) | float(power))) if power % 1 == 0:
            return _raised(inner, int(power))
        case ast.BinOp(left, ast.Add() | ast.Sub() | ast.Mult() as op, right):
            first, second = _degrees(left, column), _degrees(right, column)
            combine = operator.add if isinstance(op, ast.Mult) else max
            return {key: combine(first.get(key, 0), second.get(key, 0)) for key in first | second}
    return {Expression.of(node).text: 1}


def _raised(node: ast.expr, power: int) -> Degrees:
    return {key: degree * power for key, degree in _degrees(node, 0).items()}


def degrees_of(expression: Expression, column: int) -> Degrees:
    """Return the power of each variable in one column of the result."""
    return {expression.text: 1} if expression.is_column else _degrees(expression.tree, column)
