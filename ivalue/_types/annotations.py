"""Types from Python annotations."""

import types
import typing
from typing import Any, ForwardRef, TypeVar, get_args, get_origin

from ivalue._support.cache import cached
from ivalue._support.display import clip, describe, show
from ivalue._support.errors import TypeMismatchError
from ivalue._support.walk import MAX_DEPTH, too_deep
from ivalue._types.model import (
    ANY,
    DEVICE,
    NONE,
    TENSOR,
    DictType,
    ListType,
    OpaqueType,
    TupleType,
    Type,
    Typed,
    VariadicTupleType,
    union_of,
)
from ivalue._variants import classify_class


@cached
def as_type(annotation: object) -> Type:
    """The Type that a Python annotation means. A Type is returned as it is."""
    return _read(annotation)


def _read(annotation: Any, depth: int = 0) -> Type:
    if depth > MAX_DEPTH:
        raise too_deep()
    if isinstance(annotation, Type):
        return annotation
    if annotation is None:
        return NONE
    if annotation is Any:
        return ANY
    if get_origin(annotation) is not None:
        return _read_subscript(annotation, depth)
    if isinstance(annotation, type):
        return _read_class(annotation)
    if isinstance(annotation, typing.NewType):
        return _read(annotation.__supertype__, depth + 1)
    if _is_alias(annotation):
        return _read(annotation.__value__, depth + 1)
    if isinstance(annotation, TypeVar):
        raise TypeMismatchError(
            f"the type variable {annotation.__name__} has no value at run time; name a type here"
        )
    if isinstance(annotation, str | ForwardRef):
        text = show(getattr(annotation, "__forward_arg__", annotation))
        raise TypeMismatchError(
            f"expected a type, got the text {text}; drop the quotes, or use parse_type({text})"
        )
    raise TypeMismatchError(f"expected a type, got {describe(annotation)}")


def _read_subscript(annotation: Any, depth: int) -> Type:
    origin, arguments = get_origin(annotation), get_args(annotation)

    def read(argument: object) -> Type:
        return _read(argument, depth + 1)

    if origin is typing.Annotated:
        return read(arguments[0])
    if origin in (typing.Union, types.UnionType):
        return union_of(map(read, arguments))
    if _is_alias(origin):
        return read(_expand_alias(origin, arguments))
    if not isinstance(origin, type) or getattr(annotation, "__unpacked__", False):
        raise _uncheckable(annotation)
    if issubclass(origin, Typed):
        return read(origin[tuple(map(read, arguments))])  # type: ignore[index]
    if origin not in (list, dict, tuple) or not hasattr(annotation, "__args__"):
        return _read_class(origin)
    match arguments:
        case [element] if origin is list:
            return ListType(read(element), plain=True)
        case [key, value] if origin is dict:
            return DictType(read(key), read(value), plain=True)
        case [element, types.EllipsisType()] if origin is tuple:
            return VariadicTupleType(read(element))
        case _ if origin is tuple:
            return TupleType(tuple(map(read, arguments)))
    raise TypeMismatchError(f"{clip(repr(annotation))} has the wrong number of parameters")


def _read_class(cls: type) -> Type:
    if issubclass(cls, Typed) and "_ivalue_type" in vars(cls) and cls._ivalue_type:
        return cls._ivalue_type  # a subclass, which only inherits its type, is opaque
    kind = classify_class(cls)[0]
    # A subclass, or a NumPy scalar, has methods that the variant's own class lacks: it is opaque.
    if cls is kind.cls or kind.type in (DEVICE, TENSOR):
        return kind.type
    try:
        isinstance(None, cls)
    except TypeError:  # a TypedDict, or a protocol that is not runtime_checkable
        raise _uncheckable(cls) from None
    return OpaqueType(cls)


def _is_alias(annotation: object) -> bool:
    # typing and typing_extensions each have their own class for the `type` statement.
    return type(annotation).__name__ == "TypeAliasType"


def _expand_alias(alias: Any, arguments: tuple[object, ...]) -> object:
    """The value may use the alias's parameters in another order, or only some of them."""
    bound, value = dict(zip(alias.__type_params__, arguments)), alias.__value__
    if isinstance(value, TypeVar):
        return bound.get(value, value)
    used = getattr(value, "__parameters__", ())
    return value[tuple(bound.get(variable, Any) for variable in used)] if used else value


def _uncheckable(annotation: object) -> TypeMismatchError:
    return TypeMismatchError(
        f"{clip(repr(annotation))} cannot be checked at run time; name the class of its values"
    )
