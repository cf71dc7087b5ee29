"""convert: a deep copy into typed containers."""

from functools import lru_cache
from typing import Final, TypeForm, overload

from dict_runtime._containers import Container
from dict_runtime._copy.copier import Copier
from ivalue import DictType, Error, ListType, Type, as_type
from ivalue.runtime import Step, Walk, type_of

_INFER: Final = object()


class _Inferring(Copier):
    """With no type given, a DeviceMap or another subclass has no reason to become its base."""

    def infer(self, value: object) -> object:
        walk = Walk()
        try:
            target = _with_typed_containers(type_of(value, walk))
        except Error as error:
            if error.path:
                error.within("value")
            raise
        return self.copy(value, target, walk)

    def typed(self, target: Type, cls: type) -> Step | None:
        if issubclass(cls, Container):
            return self.untyped(cls) if cls._ivalue_type is target else None
        return super().typed(target, cls)


_TO_A_TYPE: Final = Copier()
_INFERRING: Final = _Inferring()


@overload
def convert[T](value: object, type: TypeForm[T], /) -> T: ...
@overload
def convert(value: object, type: Type = ..., /) -> object: ...
def convert(value: object, type: object = _INFER, /) -> object:
    """A deep copy of `value` as `type`, or else with the types that its contents show.

    Only lists, dicts and tuples are copied: tensors and other objects are shared.
    """
    return _INFERRING.infer(value) if type is _INFER else _TO_A_TYPE.copy(value, as_type(type))


@lru_cache(maxsize=1024)
def _with_typed_containers(inferred: Type) -> Type:
    """An inferred type, with typed containers in place of plain ones."""
    match inferred:
        case ListType(element, plain=True):
            return ListType(_with_typed_containers(element))
        case DictType(key, value, plain=True):
            return DictType(key, _with_typed_containers(value))
        case ListType() | DictType():
            return inferred
    return inferred.map(_with_typed_containers)
