"""convert: a deep copy into typed containers."""

import copy
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any, Final, TypeVar, overload

from typing_extensions import TypeForm

from dict_runtime._containers.dict import Dict
from dict_runtime._containers.entries import plain_dict
from dict_runtime._containers.list import List
from ivalue import (
    DictType,
    Error,
    ListType,
    OpaqueType,
    SimpleType,
    TupleType,
    Type,
    TypeMismatchError,
    UnionType,
    VariadicTupleType,
    as_type,
)
from ivalue._check.mismatch import mismatch, most_telling
from ivalue._check.rules import checker, tuple_like
from ivalue._support.display import show
from ivalue._support.walk import Walk, all_are, each, each_key, flatten
from ivalue._types.infer import type_of
from ivalue._types.model import ANY, alternatives, is_key_type
from ivalue._variants import Box

T = TypeVar("T")

_INFER: Final = object()


@overload
def convert(value: object, type: TypeForm[T], /) -> T: ...
@overload
def convert(value: object, type: Type = ..., /) -> object: ...
def convert(value: object, type: object = _INFER, /) -> object:
    """A deep copy of `value` as `type`, or else with the types that its contents show.

    Only lists, dicts and tuples are copied: tensors and other objects are shared.
    """
    converter = _Converter()
    target = None if type is _INFER else as_type(type)
    try:
        target = target or converter.infer(value)
        return checker(target).check(converter.copy(value, target))
    except Error as error:
        if error.path:
            error.within(show(target) if target else "value")
        raise


class _Converter(Walk):
    """Copies containers. Any other value is left for the container that takes it to check."""

    __slots__ = ("_inference",)

    def __init__(self) -> None:
        super().__init__()
        self._inference = Walk()

    def infer(self, value: object) -> Type:
        return _typed(type_of(value, self._inference))

    def copy(self, value: Any, target: Type) -> Any:
        if isinstance(value, Box):
            if _asks_for(target, value):
                return value
            value = value._value
        cls: type = type(value)
        return value if _is_leaf(cls) else self.enter(self._container, value, target)

    def _container(self, value: Any, target: Type) -> Any:
        match target, value:
            case UnionType(members), _:
                return self._first_fit(value, target, members)
            case ListType(element, plain=True), list():
                return list(checker(element).members(self._members(value, element)))
            case ListType(element), list():
                return self._fill_list(List.of(element)(), value)
            case DictType(key, item, plain=True), Mapping():
                return self._plain_dict(value, key, item)
            case DictType(key, item), Mapping():
                return self._fill_dict(Dict.of(key, item)(), value)
            case TupleType(members), tuple() if len(members) == len(value):
                copies = each(lambda pair: self.copy(*pair), zip(value, members))
                return checker(target).check(tuple_like(value, copies))
            case VariadicTupleType(element), tuple():
                return checker(target).check(tuple_like(value, self._members(value, element)))
            case OpaqueType(cls), _ if isinstance(value, cls):
                return self._same_kind(value) if isinstance(value, List | Dict) else value
            case OpaqueType(cls), list() if issubclass(cls, List):
                return self._fill_list(cls(), value)
            case OpaqueType(cls), Mapping() if issubclass(cls, Dict):
                return self._fill_dict(cls(), value)
        if target is ANY:
            return self._same_kind(value)
        raise mismatch(target, value)

    def _members(
        self, values: Collection[Any], target: Type, keys: Iterable[Any] | None = None
    ) -> Collection[Any]:
        if all(map(_is_leaf, set(map(type, values)))):
            return values
        if (
            isinstance(target, ListType)
            and not target.plain
            and _are_rows_of(target.element, values)
        ):
            return self.enter_flat(List.of(target.element)._many_of_admitted, values, target)
        return each(partial(self.copy, target=target), values, keys)

    def _columns(
        self, value: Mapping[Any, Any], key: Type, item: Type
    ) -> tuple[Collection[Any], Collection[Any]]:
        keys: Collection[Any] = value.keys()
        if any(issubclass(cls, Box) for cls in set(map(type, keys))):
            keys = each_key(partial(self.copy, target=key), keys)
        return keys, self._members(value.values(), item, keys)

    def _fill_list(self, made: List[Any], value: list[Any]) -> List[Any]:
        list.extend(made, made._element_checker.members(self._members(value, made.element_type)))
        return made

    def _fill_dict(self, made: Dict[Any, Any], value: Mapping[Any, Any]) -> Dict[Any, Any]:
        keys, values = self._columns(value, made.key_type, made.value_type)
        made._store_admitted(made._admit_columns(keys, values, distinct=True))
        return made

    def _plain_dict(self, value: Mapping[Any, Any], key: Type, item: Type) -> dict[Any, Any]:
        keys, values = self._columns(value, key, item)
        return plain_dict(keys, checker(key).keys(keys), checker(item).members(values, keys))

    def _first_fit(self, value: object, union: Type, members: tuple[Type, ...]) -> Any:
        candidates = [member for member in members if _holds_containers(member)]
        if len(candidates) > 1:
            with suppress(Error):  # of List[float] and List[int], `[1]` is the second
                own = self.infer(value)
                candidates.sort(key=lambda member: member is not own)
        errors = []
        for member in candidates:
            try:
                return self._container(value, member)
            except Error as error:
                errors.append(error)
        raise most_telling(errors, union, value)

    def _same_kind(self, value: Any) -> Any:
        """A copy of a container whose type the target leaves open."""
        match value:
            case List():
                return self._fill_list(value._empty_twin(), value)
            case Dict():
                return self._fill_dict(value._empty_twin(), value)
            case tuple():
                return tuple_like(value, self._members(value, ANY))
            case list() | dict():
                twin: Any = copy.copy(value)
                keys = value.keys() if isinstance(value, dict) else range(len(value))
                members = value.values() if isinstance(value, dict) else value
                for key, member in zip(keys, self._members(members, ANY, keys)):
                    twin[key] = member
                return twin
        return value


@lru_cache(maxsize=1024)
def _is_leaf(cls: type) -> bool:
    return not issubclass(cls, list | tuple | Mapping | Box)


def _asks_for(target: Type, box: Box) -> bool:
    """Whether `target` names the class of `box`, which is then not opened."""
    return any(
        isinstance(member, OpaqueType) and isinstance(box, member.cls)
        for member in alternatives(target)
    )


def _are_rows_of(element: Type, values: Collection[Any]) -> bool:
    """Whether `values` are all plain lists of things that need neither copying nor converting."""
    if _holds_containers(element) or not all_are(list, values):
        return False
    return checker(element).passes(flatten(values))


def _holds_containers(target: Type) -> bool:
    return target is ANY or not isinstance(target, SimpleType)


def _has_own_equality(part: Type) -> bool:
    cls: Any = part.cls if isinstance(part, OpaqueType) else object
    return cls.__eq__ is not object.__eq__


@lru_cache(maxsize=1024)
def _typed(inferred: Type) -> Type:
    """An inferred type, with typed containers in place of plain ones."""
    match inferred:
        case ListType(element, plain=True):
            return ListType(_typed(element))
        case DictType(key, item, plain=True):
            if key.contains(_has_own_equality):
                raise TypeMismatchError(
                    f"a Dict would tell {show(key)} keys apart by identity, where a dict goes by "
                    "value; turn them into strings or tuples"
                )
            return DictType(key if is_key_type(key) else ANY, _typed(item))
        case ListType() | DictType():
            return inferred
    return inferred.map(_typed)
