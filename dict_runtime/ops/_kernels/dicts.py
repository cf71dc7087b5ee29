"""The operators on dicts."""

import operator
import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any, Final

from dict_runtime._containers import Dict, List, unchecked_list
from dict_runtime.ops._kernels.define import serves
from ivalue import Tensor, TupleType, Type
from ivalue.runtime import equal

type AnyDict = Dict[Any, Any]

_KEY: Final = re.compile(r"(?<![A-Za-z])K\b")
_STORED_AS_THEY_ARE: Final = ("bool", "int", "str", "Device")  # unlike NaN, or a key with a token
_KEY_TYPES: Final = (*_STORED_AS_THEY_ARE, "float", "complex", "Tensor", "Any")


def _for_each_key[F: Callable[..., Any]](
    *templates: str, inline: str | None = None, raw: str | None = None
) -> Callable[[F], F]:
    """`serves`, where `K` in a schema stands for each key type in turn, and then for a variable.

    `raw` takes the place of `inline` for keys that `dict`'s own methods can store.
    """

    def define(kernel: F) -> F:
        for word, key in ({key: key for key in _KEY_TYPES} | {"generic": "k"}).items():
            parts = [template.split("(", 1) for template in templates]
            schemas = [f"{_KEY.sub(word, name)}({_KEY.sub(key, rest)}" for name, rest in parts]
            serves(*schemas, inline=raw if raw and key in _STORED_AS_THEY_ARE else inline)(kernel)
        return kernel

    return define


# Python's own functions do these, with no call of ours in between.

_for_each_key("aten::len.Dict_K(Dict(K, t) self) -> int", inline="len($a)")(len)
_for_each_key("aten::__getitem__.Dict_K(Dict(K, t) self, K key) -> t(*)", inline="$a[$b]")(
    operator.getitem
)
_for_each_key("aten::__contains__.K(Dict(K, t) dict, K key) -> bool", inline="$b in $a")(
    operator.contains
)
_for_each_key(
    "aten::_set_item.K(Dict(K, t)(a!) l, K(b -> *) idx, t(c -> *) v) -> ()",
    raw="dict.__setitem__($a, $b, $c)",
)(operator.setitem)
_for_each_key("aten::Delete.Dict_K(Dict(K, t)(a!) self, K key) -> ()", inline="$a.pop($b)")(
    operator.delitem
)


@_for_each_key("aten::get.K(Dict(K, t) self, K key) -> t(*)?", inline="$a.get($b)")
@_for_each_key(
    "aten::get.default_K(Dict(K, t) self, K key, t default_value) -> t(*)", inline="$a.get($b, $c)"
)
def get(self: AnyDict, key: Any, default: object = None) -> object:
    return self.get(key, default)


@_for_each_key(
    "aten::setdefault.K(Dict(K, t)(a!) self, K(b -> *) key, t(c -> *) default_value) -> t(*)",
    raw="dict.setdefault($a, $b, $c)",
)
def setdefault(self: AnyDict, key: Any, default: object) -> object:
    return self.setdefault(key, default)


@_for_each_key("aten::pop.Dict_K(Dict(K, t)(a!) self, K key) -> t(*)", inline="$a.pop($b)")
@_for_each_key(
    "aten::pop.Dict_default_K(Dict(K, t)(a!) self, K key, t default_value) -> t(*)",
    inline="$a.pop($b, $c)",
)
def pop(self: AnyDict, key: Any, *default: object) -> object:
    return self.pop(key, *default)


@_for_each_key("aten::popitem.K(Dict(K, t)(a!) self) -> ((K, t))", inline="$a.popitem(last=False)")
def popitem(self: AnyDict) -> tuple[object, object]:
    return self.popitem(last=False)


@_for_each_key(
    "aten::update.K(Dict(K, t)(a!) self, Dict(K, t)(a!) to_add) -> ()", raw="dict.update($a, $b)"
)
def update(self: AnyDict, to_add: AnyDict) -> None:
    self.update(to_add)


@_for_each_key("aten::clear.K(Dict(K, t)(a!) self) -> ()")
def clear(self: AnyDict) -> None:
    self.clear()


@_for_each_key(
    "aten::copy.Dict_K(Dict(K, t)(a) self) -> Dict(K, t)",
    "aten::dict.Dict_K(Dict(K, t)(a) self) -> Dict(K, t)",
)
def copy(self: AnyDict) -> AnyDict:
    return self.copy()


@serves("aten::dict() -> Dict(str, Tensor)")
def empty_dict() -> Dict[str, Tensor]:
    return Dict[str, Tensor]()


@_for_each_key("aten::dict.K((K, tVal)[] inputs) -> Dict(K, tVal)")
def dict_of_pairs(inputs: List[Any]) -> AnyDict:
    return Dict.of(*inputs.element_type.children)(inputs)


@_for_each_key("aten::keys.K(Dict(K, t) self) -> K[](*)")
def keys(self: AnyDict) -> List[Any]:
    return unchecked_list(_list_of(self.key_type), self)


@_for_each_key("aten::values.K(Dict(K, t) self) -> t[](*)")
def values(self: AnyDict) -> List[Any]:
    return unchecked_list(_list_of(self.value_type), self.values())


@_for_each_key("aten::items.K(Dict(K, t) self) -> ((K, t)[])")
def items(self: AnyDict) -> List[Any]:
    return unchecked_list(_list_of_pairs(self.key_type, self.value_type), self.items())


_list_of: Final = lru_cache(maxsize=256)(List.of)


@lru_cache(maxsize=256)
def _list_of_pairs(key: Type, value: Type) -> type[List[Any]]:
    return List.of(TupleType((key, value)))


@_for_each_key("aten::eq.Dict_K(Dict(K, t) a, Dict(K, t) b) -> bool")
def eq(a: AnyDict, b: AnyDict) -> bool:
    return equal(a, b)


@_for_each_key("aten::ne.Dict_K(Dict(K, t) a, Dict(K, t) b) -> bool")
def ne(a: AnyDict, b: AnyDict) -> bool:
    return not equal(a, b)
