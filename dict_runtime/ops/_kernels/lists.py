"""The operators on lists."""

import operator
from collections.abc import Iterator
from functools import reduce
from itertools import compress, count, repeat
from typing import Any, Final

from dict_runtime._containers import List
from dict_runtime.ops._kernels.define import expression, serves
from dict_runtime.ops._kernels.scalars import wrap
from ivalue.runtime import show

type AnyList = List[Any]

_COMPARABLE: Final = ("int", "float", "bool", "Tensor", "str")


def _for(elements: tuple[str, ...], template: str) -> list[str]:
    """The schemas in which `E` is each of these element types."""
    return [template.replace("E", element) for element in elements]


serves("aten::len.t(t[] a) -> int", inline="len($a)")(len)
serves(
    "aten::__getitem__.t(t[](a) list, int idx) -> t(*)",
    "aten::select.t(t[](a) list, int idx) -> t(*)",
)(list.__getitem__)
serves("aten::Delete.t(t[](a!) self, int idx) -> ()")(operator.delitem)
serves("aten::add.t(t[] a, t[] b) -> t[]")(operator.add)
serves("aten::add_.t(t[](a!) self, t[] b) -> t[]")(operator.iadd)
serves("aten::mul.left_t(t[] l, int n) -> t[]", "aten::mul.right_(int n, t[] l) -> t[]")(
    operator.mul
)
serves("aten::mul_.t(t[](a!) l, int n) -> t[](a!)")(operator.imul)
expression("$a.pop($b)", "aten::pop.t(t[](a!) self, int idx=-1) -> t(*)")
expression("$a.insert($b, $c)", "aten::insert.t(t[](a!) self, int idx, t(b -> *) el) -> ()")
expression("$a.extend($b)", "aten::extend.t(t[](a!) self, t[] other) -> ()")
expression("$a.clear()", "aten::clear.t(t[](a!) self) -> ()")
expression("$a.reverse()", "aten::reverse.t(t[](a!) self) -> ()")
expression("$a.copy()", "aten::copy.t(t[](a) self) -> t[]", "aten::list.t(t[] l) -> t[]")
expression(
    "$a[$b:$c:$d]", "aten::slice.t(t[] l, int? start=None, int? end=None, int step=1) -> t[]"
)


@serves("aten::append.t(t[](a!) self, t(c -> *) el) -> t[](a!)", inline="list.append($a, $b) or $a")
def append(self: AnyList, element: object) -> AnyList:
    self.append(element)
    return self


@serves(
    "aten::_set_item.t(t[](a!) l, int idx, t(b -> *) el) -> t[](a!)",
    inline="list.__setitem__($a, $b, $c) or $a",
)
def set_element(self: AnyList, index: int, element: object) -> AnyList:
    self[index] = element
    return self


# Comparing. Unlike Python's lists, torch's never take a member to equal itself, so NaN is never
# found. Tensors are compared by their contents, which must be one number.


def _matches(self: AnyList, element: object) -> Iterator[bool]:
    return map(bool, map(operator.eq, self, repeat(element)))


def _equal(a: AnyList, b: AnyList) -> bool:
    return len(a) == len(b) and all(map(operator.eq, a, b))


for _element in _COMPARABLE:
    _test = "{equal}($a, $b)" if _element == "Tensor" else "($a is $b or {equal}($a, $b))"
    _signature = f"{_element}_list({_element}[] a, {_element}[] b) -> bool"
    expression(_test, f"aten::eq.{_signature}", equal=_equal)
    expression(f"not {_test}", f"aten::ne.{_signature}", equal=_equal)

expression("$b in $a", *_for(("int", "str"), "aten::__contains__.E_list(E[] l, E item) -> bool"))
expression("$b == $b and $b in $a", "aten::__contains__.float_list(float[] l, float item) -> bool")
expression(
    "sum({matches}($a, $b))",
    *_for(_COMPARABLE, "aten::count.E(E[] self, E el) -> int"),
    matches=_matches,
)


@serves(*_for(_COMPARABLE, "aten::index.list_E(E[] self, E el) -> int"))
def index(self: AnyList, element: object) -> int:
    for position in compress(count(), _matches(self, element)):
        return position
    raise ValueError(f"{show(element)} is not in the list")


@serves(*_for(_COMPARABLE, "aten::remove.E(E[](a!) self, E el) -> ()"))
def remove(self: AnyList, element: object) -> None:
    del self[index(self, element)]


expression(
    "$a.sort(reverse=$b)",
    *_for(_COMPARABLE, "aten::sort.E(E[](a!) self, bool reverse=False) -> ()"),
    "aten::sort.any(t[](a!) self, bool reverse=False) -> ()",
)


@serves(
    *_for(_COMPARABLE, "aten::sorted.E(E[](a) input) -> E[]"),
    "aten::sorted.any(t[](a) self) -> t[]",
)
def sorted_copy(self: AnyList) -> AnyList:
    twin = self.copy()
    list.sort(twin)
    return twin


# Summing up

for _name in ("min", "max"):
    _ordered = ("int", "float", "bool")
    expression(f"{_name}($a)", *_for(_ordered, f"prim::{_name}.self_E(E[] self) -> E"))
    expression(f"{_name}($a, $b)", *_for(_ordered, f"prim::{_name}.E_list(E[] l, E[] r) -> E[]"))

serves(*_for(("int", "float", "bool"), "aten::all.E(E[] self) -> bool"))(all)
serves(*_for(("int", "float", "bool", "str"), "aten::any.E(E[] self) -> bool"))(any)
expression("{wrap}(sum($a))", *_for(("int", "bool"), "aten::sum.E(E[] self) -> int"), wrap=wrap)
# Python's `sum` corrects for rounding, which torch does not.
for _type, _zero in [("float", "0.0"), ("complex", "0j")]:
    expression(
        f"{{reduce}}({{add}}, $a, {_zero})",
        f"aten::sum.{_type}({_type}[] self) -> {_type}",
        reduce=reduce,
        add=operator.add,
    )
