"""Which types and values libtorch can read, and a copy that holds only those."""

from contextlib import suppress
from functools import lru_cache
from typing import Any, Final

from dict_runtime._containers import Container, Dict, columns
from dict_runtime._copy import Copier, convert, is_alike, plain_dict, to_torch
from dict_runtime._files.tensors import DTYPES
from ivalue import (
    Device,
    DictType,
    InvalidValueError,
    IValue,
    ListType,
    LiteralType,
    OpaqueType,
    SimpleType,
    TupleType,
    Type,
    TypedDictType,
    TypeMismatchError,
    UnionType,
    VariadicTupleType,
    as_type,
    parse_type,
)
from ivalue.runtime import (
    ANY,
    NONE,
    TENSOR,
    Step,
    Walk,
    alternatives,
    box,
    builtin_scalar,
    classify_class,
    derives_from,
    describe,
    is_plain_container,
    once,
    reachable,
    require,
    show,
    type_of,
    type_of_class,
)


class _Preparer(Copier):
    """Gives every list and dict a type that libtorch has, and leaves only values that it reads."""

    untouched = parse_type("Union[None, bool, number]")

    def kept(self, target: Type) -> list[Type]:
        return [member for member in super().kept(target) if member.is_subtype_of(self.untouched)]

    def box(self, target: Type, cls: type) -> Step:
        return lambda boxed, walk: self.plan(target).run(boxed._value, walk)

    def step(self, target: Type, cls: type) -> Step:
        if issubclass(cls, tuple) and cls is not tuple:
            return lambda named, walk: self.plan(target).run(tuple(named), walk)
        if issubclass(cls, list | dict) and target is ANY:
            return self._as_its_own_type
        if issubclass(cls, tuple) and target is ANY:
            return super().step(VariadicTupleType(ANY), cls)
        step, own = super().step(target, cls), getattr(cls, "_ivalue_type", None)
        if own and own is not target and _has_a_choice(own):
            return lambda typed, walk: _keeping_members(typed, step(typed, walk), own)
        return step

    def _as_its_own_type(self, container: object, walk: Walk) -> object:
        own = type_of(container, walk)
        target = _loosened(own) if is_plain_container(own) else _in_libtorch(own)
        if target is None:
            raise TypeMismatchError(
                f"libtorch has no type {show(own)}; convert it to one that it has"
            )
        return self.plan(target).run(container, walk)

    def typed(self, target: Type, cls: type) -> Step | None:
        step = super().typed(target, cls)
        if step and isinstance(target, DictType) and target.key is ANY:
            return lambda mapping, walk: _with_simple_keys(step(mapping, walk))
        return step

    def leaf(self, target: Type, cls: type) -> Step:
        check, own = super().leaf(target, cls), type_of_class(cls)
        if own is TENSOR:
            tensor = once(_readable_tensor, job=_readable_tensor)
            return lambda array, walk: tensor(check(array, walk), walk)
        return lambda value, walk: _readable_scalar(box(check(value, walk)).value)


PREPARER: Final = _Preparer()


@lru_cache(maxsize=1024)
def _in_libtorch(type: Type) -> Type | None:
    """The type that libtorch has for `type`, if it has one."""
    if isinstance(type, LiteralType):
        return _in_libtorch(type.widened())
    if isinstance(type, TypedDictType):
        return DictType(as_type(str), ANY)
    if isinstance(type, OpaqueType):
        if derives_from(type.cls, "numpy", "generic"):
            return classify_class(type.cls)[0].type
        if issubclass(type.cls, Container) and type.cls._ivalue_type:
            return _in_libtorch(type.cls._ivalue_type)
        if (fields := type.fields) and not fields.contains(lambda part: part is type):
            return _in_libtorch(fields)
        return ANY if issubclass(type.cls, IValue) else None
    if isinstance(type, VariadicTupleType) or not all(map(_in_libtorch, type.children)):
        return None
    match type := type.map(lambda child: _in_libtorch(child) or child):
        case DictType(key, value):
            return DictType(key, value) if _is_key_type(key) else None
        case ListType(element):
            return ListType(element)
    return type


@lru_cache(maxsize=1024)
def _loosened(inferred: Type) -> Type:
    """The same for the type of a plain container, with Any for each part that libtorch lacks."""
    match inferred:
        case DictType(key, value, plain=True):
            return DictType(key if _is_key_type(key := _loosened(key)) else ANY, _loosened(value))
        case ListType(element, plain=True):
            return ListType(_loosened(element))
        case TupleType() | UnionType():
            return inferred.map(_loosened)
    return _in_libtorch(inferred) or ANY


def _has_a_choice(type: Type) -> bool:
    return any(len({*alternatives(part)} - {NONE}) > 1 for part in (type, *reachable(type)))


def _keeping_members(original: Any, saved: object, own: Type) -> object:
    """Members of a union that are one type to libtorch, as named tuples are, must not be mixed."""
    with suppress(TypeMismatchError):  # which `load` will raise too, for all to see
        if not is_alike(convert(original, own), convert(saved, own)):
            raise InvalidValueError(
                f"{describe(original)} would be read back with other classes, "
                "since libtorch cannot tell the members of its union apart"
            )
    return saved


def _is_key_type(type: Type) -> bool:
    return isinstance(type, SimpleType) and type is not NONE


def _with_simple_keys(made: Dict[Any, Any]) -> Dict[Any, Any]:
    for key in plain_dict(*columns(made)):
        if key is None or isinstance(key, tuple):
            raise TypeMismatchError(f"libtorch cannot hash {describe(key)}").within(" key")
    return made


def _readable_scalar(value: Any) -> object:
    if isinstance(value, Device):
        value.to_torch()  # which refuses what torch would wrap
    elif isinstance(value, str):
        try:
            value.encode()
        except UnicodeEncodeError:
            raise InvalidValueError(f"{describe(value)} is not valid Unicode") from None
    elif not isinstance(value, int | float | complex | None):
        raise TypeMismatchError(f"libtorch cannot read {describe(value)}")
    return builtin_scalar(value)


def _readable_tensor(array: Any, walk: Walk) -> object:
    torch = require("torch")
    tensor = array if isinstance(array, torch.Tensor) else to_torch(array)
    if type(tensor) not in (torch.Tensor, torch.nn.Parameter):
        raise TypeMismatchError(
            f"libtorch cannot read a {type(tensor).__name__}; pass a plain tensor"
        )
    if tensor.layout != torch.strided or tensor.is_quantized or tensor.is_nested or tensor.is_meta:
        raise InvalidValueError("libtorch's files hold no sparse, nested, quantized or meta tensor")
    if str(tensor.dtype).removeprefix("torch.") not in DTYPES.values():
        raise InvalidValueError(
            f"libtorch's files hold no {tensor.dtype}; cast it, or view it as ints"
        )
    return tensor.resolve_conj().resolve_neg()
