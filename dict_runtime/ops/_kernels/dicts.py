"""The standard operators. Each is one plain function, under the schemas that it serves.

In a schema, `K` stands for each key type in turn. It is `k` in the last, generic overload, whose
name has `generic`.
"""

import operator
from collections.abc import Callable
from functools import lru_cache
from typing import Any, Final, TypeAlias, TypeVar, cast

from dict_runtime._containers import Dict, List, unchecked_list
from ivalue import Device, Tensor, TupleType, Type
from ivalue.runtime import classify_class, equal, token

F = TypeVar("F", bound=Callable[..., Any])
AnyDict: TypeAlias = Dict[Any, Any]

KERNELS: Final[list[tuple[str, Callable[..., Any]]]] = []


def _serves(*schemas: str) -> Callable[[F], F]:
    def note(kernel: F) -> F:
        KERNELS.extend((schema, kernel) for schema in schemas)
        return kernel

    return note


# Python's own functions do these, with no call of ours in between.

_serves("aten::len.Dict_K(Dict(K, t) self) -> int", "aten::len.t(t[] a) -> int")(len)
_serves(
    "aten::__getitem__.Dict_K(Dict(K, t) self, K key) -> t(*)",
    "aten::__getitem__.t(t[](a) list, int idx) -> t(*)",
)(operator.getitem)
_serves("aten::__contains__.K(Dict(K, t) dict, K key) -> bool")(operator.contains)
_serves("aten::_set_item.K(Dict(K, t)(a!) l, K(b -> *) idx, t(c -> *) v) -> ()")(operator.setitem)
_serves("aten::Delete.Dict_K(Dict(K, t)(a!) self, K key) -> ()")(operator.delitem)
_serves("aten::device(str a) -> Device", "aten::device.with_index(str type, int index) -> Device")(
    Device
)
_serves("aten::eq.device(Device a, Device b) -> bool")(operator.eq)
_serves("aten::ne.device(Device a, Device b) -> bool")(operator.ne)
_serves("prim::type(Device self) -> str")(operator.attrgetter("type"))
_serves("prim::index(Device self) -> int?")(operator.attrgetter("index"))

# Dicts


@_serves(
    "aten::get.K(Dict(K, t) self, K key) -> t(*)?",
    "aten::get.default_K(Dict(K, t) self, K key, t default_value) -> t(*)",
)
def get(self: AnyDict, key: Any, default: object = None) -> object:
    return self.get(key, default)


@_serves("aten::setdefault.K(Dict(K, t)(a!) self, K(b -> *) key, t(c -> *) default_value) -> t(*)")
def setdefault(self: AnyDict, key: Any, default: object) -> object:
    return self.setdefault(key, default)


@_serves(
    "aten::pop.Dict_K(Dict(K, t)(a!) self, K key) -> t(*)",
    "aten::pop.Dict_default_K(Dict(K, t)(a!) self, K key, t default_value) -> t(*)",
)
def pop(self: AnyDict, key: Any, *default: object) -> object:
    return self.pop(key, *default)


@_serves("aten::popitem.K(Dict(K, t)(a!) self) -> ((K, t))")
def popitem(self: AnyDict) -> tuple[object, object]:
    return self.popitem(last=False)


@_serves("aten::update.K(Dict(K, t)(a!) self, Dict(K, t)(a!) to_add) -> ()")
def update(self: AnyDict, to_add: AnyDict) -> None:
    self.update(to_add)


@_serves("aten::clear.K(Dict(K, t)(a!) self) -> ()")
def clear(self: AnyDict) -> None:
    self.clear()


@_serves(
    "aten::copy.Dict_K(Dict(K, t)(a) self) -> Dict(K, t)",
    "aten::dict.Dict_K(Dict(K, t)(a) self) -> Dict(K, t)",
)
def copy(self: AnyDict) -> AnyDict:
    return self.copy()


@_serves("aten::dict() -> Dict(str, Tensor)")
def empty_dict() -> Dict[str, Tensor]:
    return Dict[str, Tensor]()


@_serves("aten::dict.K((K, tVal)[] inputs) -> Dict(K, tVal)")
def dict_of_pairs(inputs: List[Any]) -> AnyDict:
    return Dict.of(*inputs.element_type.children)(inputs)


@_serves("aten::keys.K(Dict(K, t) self) -> K[](*)")
def keys(self: AnyDict) -> List[Any]:
    return unchecked_list(List.of(self.key_type), self)


@_serves("aten::values.K(Dict(K, t) self) -> t[](*)")
def values(self: AnyDict) -> List[Any]:
    return unchecked_list(List.of(self.value_type), self.values())


@_serves("aten::items.K(Dict(K, t) self) -> ((K, t)[])")
def items(self: AnyDict) -> List[Any]:
    return unchecked_list(_list_of_pairs(self.key_type, self.value_type), self.items())


@lru_cache(maxsize=256)
def _list_of_pairs(key: Type, value: Type) -> type[List[Any]]:
    return List.of(TupleType((key, value)))


@_serves("aten::eq.Dict_K(Dict(K, t) a, Dict(K, t) b) -> bool")
def eq(a: AnyDict, b: AnyDict) -> bool:
    return equal(a, b)


@_serves("aten::ne.Dict_K(Dict(K, t) a, Dict(K, t) b) -> bool")
def ne(a: AnyDict, b: AnyDict) -> bool:
    return not equal(a, b)


# Lists


@_serves("aten::append.t(t[](a!) self, t(c -> *) el) -> t[](a!)")
def append(self: List[Any], element: object) -> List[Any]:
    self.append(element)
    return self


@_serves("aten::_set_item.t(t[](a!) l, int idx, t(b -> *) el) -> t[](a!)")
def set_element(self: List[Any], index: int, element: object) -> List[Any]:
    self[index] = element
    return self


# Any value


@_serves("aten::hash.generic(t value) -> int")
def hash_of(value: object) -> int:
    return hash(token(value))


@_serves("aten::__is__(t1 self, t2 obj) -> bool")
def is_(self: object, other: object) -> bool:
    """A scalar has no identity but its equality. Any other value is only itself."""
    if classify_class(cast(type, type(self)))[0].equality != "value":
        return self is other
    return equal(self, other)


@_serves("aten::__isnot__(t1 self, t2 obj) -> bool")
def is_not(self: object, other: object) -> bool:
    return not is_(self, other)
