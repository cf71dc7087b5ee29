"""What GenericDict and GenericList share."""

from typing import Any, Self, TypeForm

from ivalue import IValue, OpaqueType, TypeMismatchError, as_type
from ivalue.runtime import Box, describe, show


class BoxedView(Box):
    """A typed container's own storage, seen through IValues."""

    __slots__ = ()

    def __init__(self, storage: Any, /) -> None:
        self._value = storage

    def typed[C: dict[Any, Any] | list[Any]](self, type: TypeForm[C], /) -> C:
        """The container itself. Raises TypeError unless `type` is its type or its class."""
        wanted, storage = as_type(type), self._value
        if wanted is storage._ivalue_type or (
            isinstance(wanted, OpaqueType) and isinstance(storage, wanted.cls)
        ):
            return storage  # type: ignore[no-any-return]
        raise TypeMismatchError(f"cannot cast a {show(storage._ivalue_type)} to {show(wanted)}")

    def __len__(self) -> int:
        return len(self._value)

    def clear(self) -> None:
        """Remove everything."""
        self._value.clear()

    def copy(self) -> Self:
        """A view of a shallow copy of the container."""
        return type(self)(self._value.copy())

    __copy__ = copy

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._value!r})"

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self._value,)

    def __setstate__(self, state: object) -> None:
        raise TypeMismatchError("a boxed view has no state but its container")


def unbox(value: object, keep_box: bool) -> object:
    """What a slot stores for an IValue: its payload, unless the slot's type is IValue."""
    if not isinstance(value, IValue):
        raise TypeMismatchError(f"a boxed view takes IValues, got {describe(value)}; box it")
    return value if keep_box else value._value
