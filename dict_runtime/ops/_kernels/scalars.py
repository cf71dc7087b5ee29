"""Arithmetic, logic and comparisons. They do what C++ does, where Python differs."""

import math
import operator
from typing import Final

from dict_runtime.ops._kernels.define import expression, serves

# The overloads that take two numbers of which one is a float, with those as floats.
_FLOAT_PAIRS: Final = {
    "float(float a, float b)": ("$a", "$b"),
    "int_float(int a, float b)": ("float($a)", "$b"),
    "float_int(float a, int b)": ("$a", "float($b)"),
}


def wrap(number: int) -> int:
    """`number` in 64 bits, as an overflow leaves it."""
    return (number + 2**63) % 2**64 - 2**63


def _divide(a: float, b: float) -> float:
    return float(a) / float(b) if b else a * math.copysign(math.inf, b)


def _floor_divide(a: float, b: float) -> float:
    quotient = _divide(a, b)
    return quotient // 1 if math.isfinite(quotient) else quotient


def _remainder(a: float, b: float) -> float:
    try:
        return math.fmod(b + math.fmod(a, b), b)
    except ValueError:  # a zero divisor or an infinite dividend, where C gives NaN
        return math.nan


def _power(a: float, b: float) -> float:
    if a == 0 and b < 0:
        raise ZeroDivisionError("0.0 cannot be raised to a negative power")
    try:
        return math.pow(a, b)
    except OverflowError, ValueError:  # where C gives a value
        is_odd = float(b) % 2 == 1
        return math.nan if a < 0 and b % 1 else math.copysign(math.inf, a if is_odd else 1)


def _on_ints(text: str, schema: str) -> None:
    """An int that fits needs no call. Nor does a size that `torch.export` has left open."""
    fits = f"type(_op_result := {text}) is not int or _op_result.bit_length() < 64"
    expression(f"_op_result if {fits} else {{wrap}}(_op_result)", schema, wrap=wrap)


def _on_floats(text: str, name: str, result: str, **helpers: object) -> None:
    for overload, (a, b) in _FLOAT_PAIRS.items():
        expression(
            text.replace("$a", a).replace("$b", b), f"{name}.{overload} -> {result}", **helpers
        )


for _name, _sign in [("add", "+"), ("sub", "-"), ("mul", "*")]:
    _on_ints(f"$a {_sign} $b", f"aten::{_name}.int(int a, int b) -> int")
    _on_floats(f"$a {_sign} $b", f"aten::{_name}", "float")

expression(
    "$a // $b if $b != -1 else {wrap}(-$a)", "aten::floordiv.int(int a, int b) -> int", wrap=wrap
)
_on_floats("{f}($a, $b)", "aten::floordiv", "float", f=_floor_divide)
expression("$a % $b", "aten::remainder.int(int a, int b) -> int")
_on_floats("{f}($a, $b)", "aten::remainder", "float", f=_remainder)
expression(
    "$a / $b if $b else {divide}($a, $b)",
    "aten::div.float(float a, float b) -> float",
    divide=_divide,
)
serves("aten::div.int(int a, int b) -> float", "aten::div(Scalar a, Scalar b) -> float")(_divide)
serves("aten::pow.int(int a, int b) -> float")(_power)
_on_floats("{f}($a, $b)", "aten::pow", "float", f=_power)

for _name, _sign in [("min", "<"), ("max", ">")]:
    expression(f"$a if $a {_sign} $b else $b", f"prim::{_name}.int(int a, int b) -> int")
    _on_floats(f"$a if $a {_sign} $b else $b", f"prim::{_name}", "float")

for _name, _sign in {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}.items():
    _on_floats(f"$a {_sign} $b", f"aten::{_name}", "bool")
    for _type in ["int", "str", *["bool"] * (_name in ("eq", "ne"))]:
        expression(f"$a {_sign} $b", f"aten::{_name}.{_type}({_type} a, {_type} b) -> bool")

for _name, _sign in {"and": "&", "or": "|", "xor": "^"}.items():
    for _type in ("bool", "int"):
        expression(f"$a {_sign} $b", f"aten::__{_name}__.{_type}({_type} a, {_type} b) -> {_type}")

expression("not $a", "aten::__not__(bool self) -> bool")
_on_ints("-$a", "aten::neg.int(int a) -> int")
_on_ints("abs($a)", "prim::abs.int(int a) -> int")
expression("-$a", "aten::neg.float(float a) -> float")
serves("prim::abs.float(float a) -> float")(operator.abs)

expression("bool($a)", "aten::Bool.int(int a) -> bool", "aten::Bool.float(float a) -> bool")
expression("float($a)", "aten::Float.int(int a) -> float", "aten::Float.bool(bool a) -> float")
expression("int($a)", "aten::Int.bool(bool a) -> int")
_on_ints("int($a)", "aten::Int.float(float a) -> int")

expression("len(range($a, $b, $c))", "aten::__range_length(int lo, int hi, int step) -> int")
expression("$b + $a * $c", "aten::__derive_index(int index, int start, int step) -> int")
