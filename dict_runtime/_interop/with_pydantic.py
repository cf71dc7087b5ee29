"""Makes Dict, List, Device and DeviceMap fields of pydantic's models."""

from enum import Enum
from functools import cache
from types import GenericAlias
from typing import Any, Final, Union

from dict_runtime._containers import Container, Dict, List, columns
from dict_runtime._copy import DataWriter, convert, from_data, plain_dict
from ivalue import (
    Device,
    DictType,
    Error,
    IValue,
    ListType,
    OpaqueType,
    TupleType,
    Type,
    UnionType,
    VariadicTupleType,
    as_type,
)
from ivalue.runtime import DEVICE, NONE, Walk, require

_SCALARS: Final = {as_type(cls): cls for cls in (None, bool, int, float, str)} | {DEVICE: str | int}


def join_pydantic(pydantic: Any) -> None:
    for cls in (Container, Device):
        type.__setattr__(cls, "__get_pydantic_core_schema__", classmethod(_core_schema))
        type.__setattr__(cls, "__pydantic_serializer__", _Serializer())


class _Serializer:
    """What pydantic asks for where a field is Any. Without it, it would read a Dict's tokens."""

    def __get__(self, instance: object, owner: type) -> Any:
        if instance is None:  # on a class, the attribute would mark a model of pydantic's own
            raise AttributeError("__pydantic_serializer__")
        return _any_serializer()


@cache
def _any_serializer() -> Any:
    core = require("pydantic_core")
    return core.SchemaSerializer(core.core_schema.any_schema(serialization=_serialization()))


def _core_schema(cls: Any, annotation: Any, handler: Any) -> Any:
    """We validate and dump. The inner schema, of the plain form, is for the JSON schema."""
    schemas = require("pydantic_core").core_schema
    has_types = cls is Device or cls._ivalue_type
    target = as_type(cls) if has_types else as_type(dict if issubclass(cls, dict) else list)
    read = (lambda value: from_data(value, target)) if has_types else convert

    def is_theirs(part: Type) -> bool:
        """Whether this is a class such as a model or a date, which only pydantic can read."""
        ours = (Enum, IValue, tuple, Container)
        if not isinstance(part, OpaqueType) or issubclass(part.cls, ours):
            return False
        try:
            return bool(handler.generate_schema(part.cls))
        except require("pydantic").PydanticSchemaGenerationError:
            return False

    def plain_form(part: Type, only_theirs: bool) -> Any:
        if isinstance(part, OpaqueType) and issubclass(part.cls, Container):
            part = part.cls._ivalue_type or part
        if only_theirs and part is not NONE and not part.contains(is_theirs):
            return Any
        inside = [plain_form(child, only_theirs) for child in part.children]
        match part:
            case ListType():
                return GenericAlias(list, inside[0])
            case DictType():
                return GenericAlias(dict, (inside[0] if only_theirs else str, inside[1]))
            case TupleType() | VariadicTupleType():
                return GenericAlias(tuple, (*inside, *[...] * isinstance(part, VariadicTupleType)))
            case UnionType():
                return Union[*inside]
            case OpaqueType(opaque) if is_theirs(part) or issubclass(opaque, Enum):
                return GenericAlias(opaque, tuple(inside)) if inside else opaque
        return _SCALARS.get(part, Any)

    contents = target if cls is Device or not has_types else cls._ivalue_type
    has_theirs = contents.contains(is_theirs)

    def validate(value: object, validate_theirs: Any) -> object:
        try:
            return read(validate_theirs(value) if has_theirs else value)
        except Error as error:
            raise ValueError(str(error)) from None  # pydantic lets a TypeError through

    inner = handler.generate_schema(plain_form(contents, has_theirs))
    return schemas.no_info_wrap_validator_function(validate, inner, serialization=_serialization())


def _serialization() -> Any:
    schemas = require("pydantic_core").core_schema
    return schemas.plain_serializer_function_ser_schema(_dump, info_arg=True)


def _dump(value: Any, info: Any) -> object:
    if info.mode_is_json():
        return _WRITER.copy(value)
    if isinstance(value, Dict):
        return plain_dict(*columns(value))
    return list(value) if isinstance(value, List) else value


class _Writer(DataWriter):
    def without_plain_form(self, value: object, walk: Walk) -> object:
        return require("pydantic_core").to_jsonable_python(value)


_WRITER: Final = _Writer()
