"""Makes Dict, List, Device and DeviceMap fields of pydantic's models.

A container's schema is that of the plain `dict` or `list`, with one step after it that makes the
typed one. So pydantic validates and dumps the members, under all of the model's settings.
"""

from collections.abc import Callable
from enum import Enum
from functools import cache
from types import MappingProxyType
from typing import Any, get_args, get_origin

from dict_runtime._containers import (
    Container,
    DeviceMap,
    blank_like,
    columns,
    filled,
    has_constraints,
    written_parameters,
)
from dict_runtime._copy import convert, plain_dict
from dict_runtime._interop.pydantic_members import (
    annotation_for,
    as_value_error,
    key_schema,
    leaf_serialization,
    schemas,
)
from ivalue import Device, OpaqueType, Type, TypeMismatchError, as_type
from ivalue.runtime import DEVICE, require


def join_pydantic() -> None:
    """pydantic asks a class for these, so nothing has to wait for its import."""
    methods: list[tuple[type, str, object]] = [
        (Container, "core_schema", classmethod(_container_schema)),
        (Device, "core_schema", classmethod(_device_schema)),
        (Device, "json_schema", classmethod(_device_json_schema)),
    ]
    for cls, name, method in methods:
        type.__setattr__(cls, f"__get_pydantic_{name}__", method)
    for cls in (Container, Device):
        type.__setattr__(cls, "__pydantic_serializer__", _SerializerUnderAny())


def _device_schema(cls: type, annotation: object, handler: Any) -> Any:
    """As with a date, only a Device is an exact match. So in `Device | int`, 3 stays an int."""
    core, parse = schemas(), as_value_error(Device.parse)
    exact = core.is_instance_schema(Device)
    text = core.no_info_after_validator_function(parse, core.str_schema(strict=True))
    return core.lax_or_strict_schema(
        core.no_info_plain_validator_function(parse),
        core.json_or_python_schema(core.union_schema([text, exact]), exact),
        serialization=leaf_serialization(DEVICE),
    )


def _device_json_schema(cls: type, schema: object, handler: object) -> Any:
    return {"anyOf": [{"type": "string"}, {"type": "integer"}]}


def _container_schema(cls: Any, annotation: Any, handler: Any) -> Any:
    core, is_dict = schemas(), issubclass(cls, dict)
    if cls._ivalue_type is None and get_origin(annotation):
        cls = _class_for(annotation)
    if cls._ivalue_type is None:  # it has no subscript, so the contents say
        return _with_a_look_first(cls, handler.generate_schema(dict if is_dict else list), convert)
    _require_enum_members(cls, handler)
    types = cls._ivalue_type.children
    as_written = written_parameters(annotation)
    written = as_written or [annotation_for(it, handler) for it in types]
    members = [*map(handler.generate_schema, written)]
    if issubclass(cls, DeviceMap):  # which must see both of two spellings of one source
        inner = core.dict_schema(core.any_schema(), members[1])
    elif is_dict:
        is_theirs = as_written and has_constraints(as_written[0])
        keys = members[0] if is_theirs else key_schema(types[0], members[0])
        inner = core.dict_schema(keys, members[1])
    else:
        inner = core.list_schema(members[0])

    def make(plain: Any) -> object:
        return _filled(cls(), plain)

    if cls._is_ours and not _stores_tokens(cls):
        return core.no_info_after_validator_function(as_value_error(make), inner)
    return _with_a_look_first(cls, inner, make)


def _filled(blank: Any, plain: Any) -> object:
    return filled(blank, *columns(plain)) if isinstance(plain, dict) else filled(blank, plain)


def _class_for(alias: Any) -> Any:
    """The class for `List[T]` or `List["Node"]`, once pydantic has filled in all that it can."""
    if variables := alias.__parameters__:
        alias = alias[(Any,) * len(variables)]
    if isinstance(alias, type):
        return alias
    return get_origin(alias)[tuple(map(as_type, get_args(alias)))]


def _with_a_look_first(cls: Any, inner: Any, make: Callable[[Any], object]) -> Any:
    """The schema of a class that has more to it than pydantic would see in its storage."""
    core = schemas()

    def from_python(value: Any, validate: Callable[[object], object]) -> object:
        plain = _without_tokens(value)
        if isinstance(value, cls):  # which keeps its class and its attributes
            return _filled(blank_like(value), validate(plain))
        if isinstance(value, Container) and not value._is_ours:
            # These match only loosely, so that a union leaves another subclass to its own member.
            plain = tuple(plain) if isinstance(plain, list) else MappingProxyType(plain)
        return make(validate(plain))

    def variant(plain: Any) -> Any:
        # A step before the schema would turn JSON into Python, where a strict date is no string.
        return core.json_or_python_schema(
            core.no_info_after_validator_function(as_value_error(make), plain),
            core.no_info_wrap_validator_function(as_value_error(from_python), plain),
        )

    dump = core.wrap_serializer_function_ser_schema(_dump_without_tokens, schema=inner)
    lax, strict = variant(inner), variant(inner | {"strict": True})
    return core.lax_or_strict_schema(lax, strict, serialization=dump)


class _Probe(Enum):
    MEMBER = 1


def _require_enum_members(cls: Any, handler: Any) -> None:
    def is_enum(part: Type) -> bool:
        return isinstance(part, OpaqueType) and issubclass(part.cls, Enum)

    if cls._ivalue_type.contains(is_enum):
        probe = handler.resolve_ref_schema(handler.generate_schema(_Probe))
        if probe["type"] != "enum":
            raise TypeMismatchError(
                f"use_enum_values would put bare values in a {cls.__name__}; "
                "turn it off, or use a plain container for this field"
            )


def _stores_tokens(container: object) -> bool:
    return getattr(container, "_stores_tokens", False) is True


def _without_tokens(value: Any) -> Any:
    return plain_dict(*columns(value)) if _stores_tokens(value) else value


def _dump_without_tokens(value: object, dump: Any) -> object:
    return dump(_without_tokens(value))


class _SerializerUnderAny:
    """What pydantic asks for where a field is Any. Without it, it would read a Dict's tokens."""

    def __get__(self, instance: object, owner: type) -> Any:
        # On a class, the attribute would mark a model of pydantic's own.
        if type(instance) is not Device and not _stores_tokens(instance):
            raise AttributeError("__pydantic_serializer__")
        return _serializer(type(instance) is Device)


@cache
def _serializer(of_devices: bool) -> Any:
    core = schemas()
    dump = core.wrap_serializer_function_ser_schema(_dump_without_tokens, schema=core.dict_schema())
    schema = core.any_schema(serialization=leaf_serialization(DEVICE) if of_devices else dump)
    return require("pydantic_core").SchemaSerializer(schema)
