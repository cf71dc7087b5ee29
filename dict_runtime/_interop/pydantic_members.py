"""Describes the members of a typed container to pydantic."""

from collections.abc import Callable
from contextlib import suppress
from enum import Enum
from types import GenericAlias
from typing import Annotated, Any, Final, Literal, Union

from dict_runtime._containers import Dict, List
from dict_runtime._copy import convert, from_data, is_alike, to_data
from ivalue import (
    Device,
    DictType,
    Error,
    IValue,
    ListType,
    LiteralType,
    OpaqueType,
    TupleType,
    Type,
    TypedDictType,
    TypeMismatchError,
    UnionType,
    VariadicTupleType,
    as_type,
)
from ivalue.runtime import NONE, derives_from, describe, holds, require

_SIMPLE: Final = {as_type(it): it for it in (None, bool, int, float, complex, str, Device, Any)}


def schemas() -> Any:
    return require("pydantic_core").core_schema


def as_value_error(function: Callable[..., object]) -> Callable[..., object]:
    """pydantic reports a ValueError at its field, but lets a TypeError through."""

    def validate(*arguments: object) -> object:
        try:
            return function(*arguments)
        except Error as error:
            raise ValueError(str(error)) from None

    validate.__name__ = "typed"  # which pydantic shows among the members of a union
    return validate


def annotation_for(type: Type, handler: Any) -> Any:
    """An annotation that pydantic can read, and whose values are of `type`."""
    if isinstance(type, ListType | DictType) and not type.plain:
        return List.of(type.element) if isinstance(type, ListType) else Dict.of(*type.children)
    parts = tuple(annotation_for(child, handler) for child in type.children)
    match type:
        case ListType() | DictType():
            return GenericAlias(list if isinstance(type, ListType) else dict, parts)
        case TupleType():
            return GenericAlias(tuple, parts)
        case VariadicTupleType():
            return GenericAlias(tuple, (*parts, ...))
        case UnionType() if _needs_our_help(type):
            return Annotated[Union[parts], _KeepingItsMember(type)]  # noqa: UP007
        case UnionType():
            return Union[parts]  # noqa: UP007
        case LiteralType(values) if not any(isinstance(value, Enum) for value in values):
            return Literal[values]
        case TypedDictType(cls):
            return cls[parts] if parts else cls  # type: ignore[index]
        case OpaqueType(cls) if parts:
            return GenericAlias(cls, parts)
        case OpaqueType(cls) if _is_known(cls, handler):
            return cls
    return _SIMPLE[type] if type in _SIMPLE else Annotated[Any, _ReadByUs(type)]


def _needs_our_help(union: UnionType) -> bool:
    """Whether pydantic might move a value between members, and we may put it back. We may not if
    a member has a class that it could mean to make, such as SecretStr."""

    def is_theirs(part: Type) -> bool:
        return isinstance(part, OpaqueType) and not _is_ours_to_read(part.cls)

    members = {*union.members} - {NONE}
    return len(members) > 1 and bool(members - _SIMPLE.keys()) and not union.contains(is_theirs)


def _is_ours_to_read(cls: type) -> bool:
    return issubclass(cls, Enum | tuple | Dict | List) or derives_from(cls, "numpy", "generic")


def _is_known(cls: type, handler: Any) -> bool:
    if issubclass(cls, Enum):  # pydantic cannot read back a value such as a tuple
        return all(isinstance(member.value, int | float | str | None) for member in cls)
    with suppress(require("pydantic").PydanticSchemaGenerationError):
        return not issubclass(cls, IValue) and bool(handler.generate_schema(cls))
    return False


class _ReadByUs:
    """Marks a type that pydantic does not know, such as Tensor."""

    def __init__(self, type: Type) -> None:
        self._type = type

    def __get_pydantic_core_schema__(self, annotation: object, handler: Any) -> Any:
        read = as_value_error(lambda value: from_data(value, self._type))
        core, dump = schemas(), leaf_serialization(self._type)
        return core.no_info_after_validator_function(read, core.any_schema(), serialization=dump)


class _KeepingItsMember:
    """Marks a union, in which pydantic would give an empty List to the first list that it met."""

    def __init__(self, union: Type) -> None:
        self._union = union

    def __get_pydantic_core_schema__(self, annotation: object, handler: Any) -> Any:
        def keep(value: object, validate: Callable[[object], object]) -> object:
            made = validate(value)
            is_container = isinstance(value, list | tuple | dict)
            stays = is_alike(value, made) if is_container else type(made) is type(value)
            return made if stays or not holds(self._union, value) else convert(value, self._union)

        core, union = schemas(), handler(annotation)
        return core.json_or_python_schema(union, core.no_info_wrap_validator_function(keep, union))


def leaf_serialization(type: Type) -> Any:
    """Dumps a value of `type`, and leaves any other to the next member of a union."""

    def dump(value: object, info: Any) -> object:
        if not holds(type, value):
            reason = f"expected {type}, got {describe(value)}"
            raise require("pydantic_core").PydanticSerializationUnexpectedValue(reason)
        return to_data(value) if info.mode_is_json() else value

    return schemas().plain_serializer_function_ser_schema(dump, info_arg=True)


def key_schema(key_type: Type, theirs: Any) -> Any:
    """In JSON, a key that pydantic could not read back, such as a tuple, goes as in `to_data`."""
    is_their_class = isinstance(key_type, OpaqueType) and not _is_ours_to_read(key_type.cls)
    if is_their_class or (key_type in _SIMPLE and key_type is not NONE):
        return theirs
    core, holder = schemas(), Dict.of(key_type, NONE)

    def read(key: object, info: Any) -> object:
        if isinstance(key, str) and (info.mode == "json" or not holds(key_type, key)):
            with suppress(Error):
                [key] = from_data({key: None}, holder)
        return key

    def write(key: object, dump: Callable[[object], object]) -> object:
        with suppress(TypeMismatchError):
            return next(iter(to_data(holder([(key, None)]))))
        return dump(key)

    dump = core.wrap_serializer_function_ser_schema(write, schema=theirs, when_used="json")
    return core.with_info_before_validator_function(read, theirs, serialization=dump)
