"""Makes Dict, List, Device and DeviceMap fields of pydantic's models."""

from enum import Enum
from functools import cache
from types import GenericAlias
from typing import Any, Final, Union

from dict_runtime._containers import Container, Dict, List, columns
from dict_runtime._copy import DataWriter, Plan, convert, from_data, plain_dict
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
    """We validate and dump, but for the members that only pydantic knows, such as its models."""
    has_types = cls is Device or cls._ivalue_type
    target = as_type(cls) if has_types else as_type(dict if issubclass(cls, dict) else list)
    forms = _Forms(handler, _without_subclass(target))
    inner = handler.generate_schema(forms.plain(forms.whole))

    def validate(value: object, validate_theirs: Any) -> object:
        try:
            if forms.has_theirs:
                value = validate_theirs(_as_plain(value))
            return from_data(value, target) if has_types else convert(value)
        except Error as error:
            raise ValueError(str(error)) from None  # pydantic lets a TypeError through

    return require("pydantic_core").core_schema.no_info_wrap_validator_function(
        validate, inner, serialization=_serialization(forms, inner)
    )


class _Forms:
    """Describes one field's type to pydantic, in annotations that it can read."""

    def __init__(self, handler: Any, whole: Type) -> None:
        self._handler, self.whole = handler, whole
        self.has_theirs = self.holds_theirs(whole)

    def holds_theirs(self, type: Type, inside: tuple[Type, ...] = ()) -> bool:
        """Whether `type` has a class in it, such as a model or a date, that only pydantic reads."""
        type = _without_subclass(type)
        if not isinstance(type, OpaqueType):
            return any(self.holds_theirs(child, inside) for child in type.children)
        if type.fields:
            return type not in inside and self.holds_theirs(type.fields, (*inside, type))
        if issubclass(type.cls, (Enum, IValue, tuple, Container)):
            return False
        try:
            return bool(self._handler.generate_schema(type.cls))
        except require("pydantic").PydanticSchemaGenerationError:
            return False

    def plain(self, type: Type) -> Any:
        """`type` as a plain container. With nothing of theirs in it, only a JSON schema uses it."""
        type = _without_subclass(type)
        parts = [*map(self._part, type.children)]
        match type:
            case ListType():
                return GenericAlias(list, parts[0])
            case DictType():
                return GenericAlias(dict, (parts[0] if self.has_theirs else str, parts[1]))
            case TupleType():
                return GenericAlias(tuple, tuple(parts))
            case VariadicTupleType():
                return GenericAlias(tuple, (parts[0], ...))
            case UnionType():
                return Union[*parts]
            case OpaqueType(cls) if issubclass(cls, Enum) or self.holds_theirs(type):
                return GenericAlias(cls, tuple(parts)) if parts else cls
        return _SCALARS.get(type, Any)

    def _part(self, type: Type) -> Any:
        if not self.has_theirs or type is NONE:
            return self.plain(type)
        if not self.holds_theirs(type):
            return Any
        match type:  # a container of ours gets a schema of its own
            case ListType(element, plain=False):
                return List.of(element)
            case DictType(key, value, plain=False):
                return Dict.of(key, value)
            case OpaqueType(cls) if issubclass(cls, Container):
                return cls
        return self.plain(type)


def _without_subclass(type: Type) -> Type:
    if isinstance(type, OpaqueType) and issubclass(type.cls, Container):
        return type.cls._ivalue_type or type
    return type


def _serialization(forms: _Forms | None = None, inner: Any = None) -> Any:
    """pydantic has the last word, so that `exclude`, aliases and a model's settings all apply."""
    schemas = require("pydantic_core").core_schema

    def dump(value: Any, finish: Any, info: Any) -> object:
        if not info.mode_is_json():
            return finish(_as_plain(value))
        if not (forms and forms.has_theirs):
            return finish(_WRITER.copy(value))
        if isinstance(value, Dict) and not forms.holds_theirs(value.key_type):
            keys, values = columns(value)
            as_data = _WRITER.copy(Dict.of(value.key_type, NONE).fromkeys(keys))
            return finish(dict(zip(as_data, values)))
        return finish(_as_plain(value))

    schema = inner if forms and forms.has_theirs else schemas.any_schema()
    return schemas.wrap_serializer_function_ser_schema(dump, schema=schema, info_arg=True)


def _as_plain(value: Any) -> object:
    if isinstance(value, Dict):
        return plain_dict(*columns(value))
    return list(value) if isinstance(value, List) else value


class _Writer(DataWriter):
    """Leaves to pydantic what has no plain form, and int keys, which `exclude` may name."""

    def without_plain_form(self, value: object, walk: Walk) -> object:
        return value

    def key_plan(self, target: Type) -> Plan:
        return self.plan(target) if target is as_type(int) else super().key_plan(target)

    def key_text(self, data: object) -> str:
        return super().key_text(require("pydantic_core").to_jsonable_python(data))


_WRITER: Final = _Writer()
