"""convert: a deep copy into typed containers."""

from functools import lru_cache
from typing import Any, Final, TypeVar, overload

from typing_extensions import TypeForm

from dict_runtime._copy.copier import Copier
from ivalue import DictType, Error, ListType, OpaqueType, Type, TypeMismatchError, as_type
from ivalue.runtime import ANY, Walk, is_key_type, show, type_of

T = TypeVar("T")

_INFER: Final = object()
_COPIER: Final = Copier()


@overload
def convert(value: object, type: TypeForm[T], /) -> T: ...
@overload
def convert(value: object, type: Type = ..., /) -> object: ...
def convert(value: object, type: object = _INFER, /) -> object:
    """A deep copy of `value` as `type`, or else with the types that its contents show.

    Only lists, dicts and tuples are copied: tensors and other objects are shared.
    """
    if type is not _INFER:
        return _COPIER.copy(value, as_type(type))
    walk = Walk()
    try:
        target = _with_typed_containers(type_of(value, walk))
    except Error as error:
        if error.path:
            error.within("value")
        raise
    return _COPIER.copy(value, target, walk)


@lru_cache(maxsize=1024)
def _with_typed_containers(inferred: Type) -> Type:
    """An inferred type, with typed containers in place of plain ones."""
    match inferred:
        case ListType(element, plain=True):
            return ListType(_with_typed_containers(element))
        case DictType(key, value, plain=True):
            if key.contains(_has_own_equality):
                raise TypeMismatchError(
                    f"a Dict would tell {show(key)} keys apart by identity, where a dict goes by "
                    "value; turn them into strings or tuples"
                )
            return DictType(key if is_key_type(key) else ANY, _with_typed_containers(value))
        case ListType() | DictType():
            return inferred
    return inferred.map(_with_typed_containers)


def _has_own_equality(part: Type) -> bool:
    cls: Any = part.cls if isinstance(part, OpaqueType) else object
    return cls.__eq__ is not object.__eq__
