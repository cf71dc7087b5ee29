"""GenericList: a List seen through IValues."""

from collections.abc import Iterable, Iterator, MutableSequence
from typing import Any, overload

from dict_runtime._containers.boxed import BoxedView, unbox
from dict_runtime._containers.keys import takes_boxes
from ivalue import IValue, ListType, Type, TypeMismatchError
from ivalue.runtime import Typed, box, describe


class GenericList(BoxedView, MutableSequence[IValue]):
    """A List's own storage, with IValues for members. Get one from `List.boxed()`.

    Code that takes a GenericList works on a List of any type, and cannot break it.
    """

    __slots__ = ("_boxed_members",)

    def __init__(self, storage: list[Any], /) -> None:
        if not (isinstance(storage, Typed) and isinstance(storage._ivalue_type, ListType)):
            raise TypeMismatchError(f"expected a typed List, got {describe(storage)}")
        self._value, self._boxed_members = storage, takes_boxes(storage._ivalue_type.element)

    @property
    def element_type(self) -> Type:
        """The List's element type."""
        return self._value.element_type  # type: ignore[no-any-return]

    @overload
    def __getitem__(self, index: int, /) -> IValue: ...
    @overload
    def __getitem__(self, index: slice, /) -> GenericList: ...
    def __getitem__(self, index: Any, /) -> Any:
        if type(index) is slice:
            return GenericList(self._value[index])
        return box(list.__getitem__(self._value, index))

    @overload
    def __setitem__(self, index: int, value: IValue, /) -> None: ...
    @overload
    def __setitem__(self, index: slice, values: Iterable[IValue], /) -> None: ...
    def __setitem__(self, index: Any, given: Any, /) -> None:
        many = isinstance(index, slice)
        self._value[index] = self._unbox_all(given) if many else unbox(given, self._boxed_members)

    def __delitem__(self, index: int | slice, /) -> None:
        del self._value[index]

    def __iter__(self) -> Iterator[IValue]:
        return map(box, self._value)

    def insert(self, index: int, value: IValue, /) -> None:
        """Insert `value` before `index`."""
        self._value.insert(index, unbox(value, self._boxed_members))

    def append(self, value: IValue, /) -> None:
        """Append `value`."""
        self._value.append(unbox(value, self._boxed_members))

    def extend(self, values: Iterable[IValue], /) -> None:
        """Append all the values or, if any is refused, none."""
        self._value.extend(self._unbox_all(values))

    def pop(self, index: int = -1, /) -> IValue:
        """Remove and return the member at `index`."""
        return box(self._value.pop(index))

    def reverse(self) -> None:
        """Reverse in place."""
        self._value.reverse()

    def __eq__(self, other: object) -> bool:
        return (
            list(self) == list(other) if isinstance(other, GenericList | list) else NotImplemented
        )

    def _unbox_all(self, values: Iterable[object]) -> list[object]:
        return [unbox(value, self._boxed_members) for value in values]
