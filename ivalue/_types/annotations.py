"""Types from Python annotations."""

import collections
import sys
import types
import typing
from annotationlib import Format, get_annotations
from collections import abc
from contextvars import ContextVar
from functools import lru_cache
from typing import (
    Any,
    Final,
    ForwardRef,
    NoDefault,
    NoExtraItems,
    ReadOnly,
    TypeAliasType,
    TypeForm,
    TypeVar,
    Unpack,
    get_args,
    get_origin,
)

from ivalue._support.cache import cached
from ivalue._support.display import clip, describe, show
from ivalue._support.errors import InvalidValueError, TypeMismatchError
from ivalue._support.walk import MAX_DEPTH, too_deep
from ivalue._types.model import (
    ANY,
    DEVICE,
    NONE,
    TENSOR,
    DictType,
    Entries,
    ListType,
    LiteralType,
    OpaqueType,
    TupleType,
    Type,
    Typed,
    TypedDictType,
    VariadicTupleType,
    is_typed_dict,
    union_of,
)
from ivalue._variants import classify_class

# The generic classes whose parameters are the types of their members, or of their keys and values.
_COLLECTIONS: Final = (
    *(set, frozenset, frozendict),
    *(collections.deque, collections.OrderedDict, collections.defaultdict),
    *(abc.Iterable, abc.Collection, abc.Sequence, abc.MutableSequence),
    *(abc.Set, abc.MutableSet, abc.Mapping, abc.MutableMapping),
)

# Those being read. The way back to one may lead through the subscript of a Dict or List.
_OPEN_ALIASES: Final = ContextVar[tuple[object, ...]]("open_aliases", default=())

_MARKS: Final = (typing.Required, typing.NotRequired, ReadOnly, typing.Annotated)

type TypeLike = Type | TypeForm[Any]
type _Bound = dict[object, Any]  # an alias's parameters: a Type each, or a list for `*Ts`


@cached
def as_type(annotation: object) -> Type:
    """The Type that a Python annotation means. A Type is returned as it is."""
    return _read(annotation, {}, 0)


def _read(annotation: Any, bound: _Bound, depth: int) -> Type:
    if depth > MAX_DEPTH:
        raise too_deep()
    if isinstance(annotation, Type):
        return annotation
    if annotation is None:
        return NONE
    if annotation is Any:
        return ANY
    if get_origin(annotation) is not None:
        return _read_subscript(annotation, bound, depth + 1)
    if isinstance(annotation, type):
        return _read_class(annotation)
    if isinstance(annotation, typing.NewType):
        return _read(annotation.__supertype__, {}, depth + 1)
    if isinstance(annotation, TypeAliasType):
        return _read_alias(annotation, None, depth + 1)
    if isinstance(annotation, TypeVar):
        if annotation not in bound:
            raise TypeMismatchError(
                f"the type variable {annotation.__name__} has no value at run time; name a type"
            )
        return bound[annotation]  # type: ignore[no-any-return]
    if isinstance(annotation, str | ForwardRef):
        text = show(getattr(annotation, "__forward_arg__", annotation))
        raise TypeMismatchError(
            f"expected a type, got the text {text}; drop the quotes, or use parse_type({text})"
        )
    raise TypeMismatchError(f"expected a type, got {describe(annotation)}")


def _read_subscript(annotation: Any, bound: _Bound, depth: int) -> Type:
    origin = get_origin(annotation)
    if origin is typing.Annotated:
        return _read(get_args(annotation)[0], bound, depth)
    if origin is typing.Union:
        return union_of(_read(member, bound, depth) for member in get_args(annotation))
    if origin is typing.Literal:
        values = get_args(annotation)
        others = [value for value in values if value is not None]
        literal = LiteralType(others) if others else NONE
        return union_of([literal, NONE]) if None in values else literal
    if is_typed_dict(origin):
        return TypedDictType(origin, tuple(_read_arguments(get_args(annotation), bound, depth)))
    if isinstance(origin, TypeAliasType):
        return _read_alias(origin, _read_arguments(get_args(annotation), bound, depth), depth)
    if not isinstance(origin, type) or _unpacked(annotation):
        raise _uncheckable(annotation)
    takes_types = origin in (list, dict, tuple, *_COLLECTIONS) or issubclass(origin, Typed)
    if not (takes_types and hasattr(annotation, "__args__")):
        return _read_class(origin)
    arguments = _read_arguments(get_args(annotation), bound, depth)
    match arguments:
        case [element, types.EllipsisType()] if origin is tuple:
            return VariadicTupleType(element)
        case _ if ... in arguments:
            raise _uncheckable(annotation)
        case _ if origin is tuple:
            return TupleType(tuple(arguments))
        case _ if issubclass(origin, Typed):
            return _read(origin[tuple(arguments)], {}, depth)  # type: ignore[index]
        case [element] if origin is list:
            return ListType(element, plain=True)
        case [key, value] if origin is dict:
            return DictType(key, value, plain=True)
        case _ if origin in _COLLECTIONS and len(arguments) == 1 + issubclass(origin, abc.Mapping):
            return OpaqueType(origin, tuple(arguments) if set(arguments) != {ANY} else ())
    raise TypeMismatchError(f"{clip(repr(annotation))} has the wrong number of parameters")


def _read_arguments(arguments: tuple[Any, ...], bound: _Bound, depth: int) -> list[Any]:
    """The Types in a subscript, and any `...`, with `*Ts` and `*tuple[A, B]` spread out."""
    read: list[Any] = []
    for argument in arguments:
        if (inner := _unpacked(argument)) is None:
            read.append(... if argument is ... else _read(argument, bound, depth))
        elif inner in bound:
            read += bound[inner]
        elif get_origin(inner) is tuple:
            read += _read_arguments(get_args(inner), bound, depth + 1)
        else:
            raise _uncheckable(argument)
    return read


def _unpacked(annotation: Any) -> Any:
    """What stands after the star of `*Ts` or `*tuple[A, B]`, or None if there is no star."""
    if getattr(annotation, "__unpacked__", False) is True:
        return types.GenericAlias(tuple, get_args(annotation))
    return get_args(annotation)[0] if get_origin(annotation) is Unpack else None


def _read_alias(alias: Any, arguments: list[Any] | None, depth: int) -> Type:
    """As in `typing`, a parameter that is left out takes its default, or Any if all are."""
    parameters, given = alias.__type_params__, list(arguments or ())
    bound: _Bound = {}
    for position, parameter in enumerate(parameters):
        default = getattr(parameter, "__default__", NoDefault)
        if isinstance(parameter, typing.TypeVarTuple):
            count = max(0, len(given) - len(parameters[position + 1 :]))
            if arguments is not None and (count or default is NoDefault):
                bound[parameter], given = given[:count], given[count:]
            else:
                spread = (Any, ...) if default is NoDefault else (default,)
                bound[parameter] = _read_arguments(spread, bound, depth)
        elif given:
            bound[parameter] = given.pop(0)
        elif default is not NoDefault or arguments is None:
            bound[parameter] = _default_of(parameter, bound, depth)
    if given or len(bound) < len(parameters):
        raise TypeMismatchError(f"{alias.__name__} has the wrong number of parameters")
    if alias in _OPEN_ALIASES.get():
        raise InvalidValueError(f"the alias {alias} contains itself; write Any where it recurs")
    with _OPEN_ALIASES.set((*_OPEN_ALIASES.get(), alias)):
        return _read(alias.__value__, bound, depth)


def _default_of(parameter: object, bound: _Bound, depth: int) -> Type:
    """What a type parameter stands for if it is left out."""
    default = getattr(parameter, "__default__", NoDefault)
    return ANY if default is NoDefault else _read(default, bound, depth)


def _read_class(cls: type) -> Type:
    if issubclass(cls, Typed) and "_ivalue_type" in vars(cls) and cls._ivalue_type:
        return cls._ivalue_type  # a subclass, which only inherits its type, is opaque
    if is_typed_dict(cls):
        return TypedDictType(cls)
    kind = classify_class(cls)[0]
    # A subclass, or a NumPy scalar, has methods that the variant's own class lacks: it is opaque.
    if cls is kind.cls or kind.type in (DEVICE, TENSOR):
        return kind.type
    try:
        isinstance(None, cls)
    except TypeError:  # a protocol that is not runtime_checkable
        raise _uncheckable(cls) from None
    return OpaqueType(cls)


@lru_cache(maxsize=1024)
def _fields_of(cls: type) -> TupleType | None:
    """A member whose annotation is missing, or is one that we cannot check, may be anything."""
    if not (issubclass(cls, tuple) and hasattr(cls, "_fields")):
        return None
    owner = next(base for base in cls.__mro__ if "_fields" in vars(base))
    annotations = _written(owner)

    def read(name: str) -> Type:
        try:
            return as_type(_evaluated(annotations.get(name, Any), owner))
        except NameError, TypeError:
            return ANY

    return TupleType(tuple(map(read, vars(owner)["_fields"])))


@lru_cache(maxsize=1024)
def _entries_of(record: TypedDictType) -> Entries:
    cls: Any = record.cls
    variables = getattr(cls, "__parameters__", ())
    bound: _Bound = dict(zip(variables, record.arguments))
    for variable in variables[len(record.arguments) :]:
        bound[variable] = _default_of(variable, bound, 0)
    rest = None  # the type of the values under other keys
    # The class has copied its bases' annotations, but not what their type variables stand for.
    inherited: dict[str, tuple[object, Type]] = {}
    for base in getattr(cls, "__orig_bases__", ()):
        if is_typed_dict(origin := get_origin(base) or base):
            theirs, _, their_rest = _entries_of(_read(base, bound, 0))
            rest = rest or their_rest
            inherited |= {key: (it, theirs[key]) for key, it in _written(origin).items()}
    declared, required = {}, set(cls.__required_keys__)
    for key, annotation in _written(cls).items():
        try:
            bare, marks = _unmarked(_evaluated(annotation, cls))
            is_inherited = key in inherited and inherited[key][0] == annotation
            declared[key] = inherited[key][1] if is_inherited else _read(bare, bound, 0)
        except (NameError, TypeError) as error:
            raise TypeMismatchError(f"cannot check {show(key)} of {record}: {error}") from None
        if marks & {typing.Required, typing.NotRequired}:  # the class misses those in quotes
            (required.add if typing.Required in marks else required.discard)(key)
    extra = getattr(cls, "__extra_items__", NoExtraItems)
    if extra is typing.Never or getattr(cls, "__closed__", False):
        rest = None
    elif extra is not NoExtraItems:
        rest = _read(_unmarked(_evaluated(extra, cls))[0], bound, 0)
    return Entries(types.MappingProxyType(declared), frozenset(required), rest)


OpaqueType._read_fields, TypedDictType._read_entries = _fields_of, _entries_of


def _written(owner: type) -> dict[str, Any]:
    """The annotations of a class, in which a name that does not exist is as if in quotes."""
    return get_annotations(owner, format=Format.FORWARDREF)


def _evaluated(annotation: object, owner: type) -> Any:
    """An annotation in the class `owner`, with the names in quotes looked up."""
    if isinstance(annotation, Type):
        return annotation
    module = getattr(sys.modules.get(owner.__module__), "__dict__", {})
    own = {it.__name__: it for it in (owner, *getattr(owner, "__type_params__", ()))}
    holder = type("Holder", (), {"__annotations__": {"it": annotation}})
    return typing.get_type_hints(holder, module, own, include_extras=True)["it"]


def _unmarked(annotation: Any) -> tuple[Any, set[object]]:
    """The annotation of a TypedDict's entry without `NotRequired` and its like, and those marks."""
    marks = set()
    while (mark := get_origin(annotation)) in _MARKS:
        marks.add(mark)
        annotation = get_args(annotation)[0]
    return annotation, marks


def _uncheckable(annotation: object) -> TypeMismatchError:
    return TypeMismatchError(
        f"{clip(repr(annotation))} cannot be checked at run time; name the class of its values"
    )
