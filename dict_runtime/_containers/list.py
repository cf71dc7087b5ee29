"""List: a `list` whose every write is checked."""

from collections import deque
from collections.abc import Callable, Collection, Iterable
from itertools import repeat
from operator import index as as_index
from reprlib import recursive_repr
from typing import TYPE_CHECKING, Any, ClassVar, Self, SupportsIndex, TypeVar, overload

from dict_runtime._containers.base import Container
from dict_runtime._containers.subscript import subscript
from ivalue import Error, ListType, Type
from ivalue._check.checker import Checker
from ivalue._check.rules import checker

T = TypeVar("T")


class List(Container, list[T]):
    """A `list` with an element type that is enforced: `List[int]([1, 2])`.

    Every write is checked, and a call that fails changes nothing.
    """

    __slots__ = ()

    element_type: ClassVar[Type]

    _example_subscript = "[int]"
    _element_checker: ClassVar[Checker]

    @staticmethod
    def of(element_type: Type) -> "type[List[Any]]":
        """The class `List[T]`, for a type that is known only at run time."""
        cls: type[List[Any]] = subscript(List, element_type)
        return cls

    @staticmethod
    def _blueprint(element_type: Type) -> tuple[tuple[type, ...], dict[str, object]]:
        elements = checker(element_type)
        return (List,), {
            "element_type": element_type,
            "_ivalue_type": ListType(element_type),
            "_element_checker": elements,
            "append": _checked_append(elements),
        }

    def __init__(self, values: Iterable[T] = (), /) -> None:
        if self._ivalue_type is None:
            raise self._no_subscript()
        list.__init__(self, self._admit(values))

    def extend(self, values: Iterable[T], /) -> None:
        """Append all the values or, if any is refused, none."""
        list.extend(self, self._admit(values))

    def insert(self, index: SupportsIndex, value: T, /) -> None:
        """Insert `value` before `index`."""
        list.insert(self, index, self._admit_one(as_index(index), value))

    @overload
    def __setitem__(self, index: SupportsIndex, value: T, /) -> None: ...
    @overload
    def __setitem__(self, index: slice, values: Iterable[T], /) -> None: ...
    def __setitem__(self, index: Any, given: Any, /) -> None:
        cls = type(given)
        if type(index) is slice:
            given = self._admit(given)
        elif cls not in self._element_checker.sure or (cls is int and given.bit_length() > 63):
            given = self._admit_one(index, given)
        _setitem(self, index, given)

    def _admit(self, values: Iterable[object]) -> list[T]:
        given = list(values)
        try:
            return self._element_checker.members(given)  # type: ignore[no-any-return]
        except Error as error:
            error.within(type(self).__name__)
            raise

    def _admit_one(self, index: object, value: object) -> Any:
        try:
            return self._element_checker.check(value)
        except Error as error:
            error.within(self._slot_path(index))
            raise

    if not TYPE_CHECKING:  # `list`'s signature says more than one written here could

        def sort(self, *, key: Callable[[T], Any] | None = None, reverse: bool = False) -> None:
            """Sort in place. If a comparison raises, the order stays as it was."""
            list.__setitem__(self, slice(None), sorted(self, key=key, reverse=reverse))

    @overload
    def __getitem__(self, index: SupportsIndex, /) -> T: ...
    @overload
    def __getitem__(self, index: slice, /) -> Self: ...
    def __getitem__(self, index: Any, /) -> Any:
        if type(index) is slice:
            return self._holding(_getitem(self, index))
        return _getitem(self, index)

    def copy(self) -> Self:
        """A shallow copy, of the same class."""
        return self._holding(list.copy(self))

    def __copy__(self) -> Self:
        return self.copy()

    def _classes(self) -> set[type]:
        return set(map(type, self))

    @classmethod
    def _of_admitted(cls, values: Iterable[T]) -> Self:
        """A new List of values that a slot of its element type has held."""
        made = list.__new__(cls)
        list.extend(made, values)
        return made

    @classmethod
    def _many_of_admitted(cls, rows: Collection[list[T]]) -> list[Self]:
        """`_of_admitted` of each row, with the loops left to C."""
        made = [*map(list.__new__, repeat(cls, len(rows)))]
        deque(map(list.extend, made, rows), maxlen=0)
        return made

    def _holding(self, admitted: list[T]) -> Self:
        made = self._empty_twin()
        list.extend(made, admitted)
        return made

    def __add__(self, values: list[T], /) -> Self:  # type: ignore[override]
        if not isinstance(values, list):
            return NotImplemented
        return self._holding(list.__add__(self, self._admit(values)))

    def __iadd__(self, values: Iterable[T], /) -> Self:  # type: ignore[override]
        self.extend(values)
        return self

    def __mul__(self, count: SupportsIndex, /) -> Self:
        return self._holding(list.__mul__(self, count))

    def __rmul__(self, count: SupportsIndex, /) -> Self:
        return self * count

    def __imul__(self, count: SupportsIndex, /) -> Self:
        # Without this, `*=` would fall to the `__mul__` above, and leave aliases behind.
        return list.__imul__(self, count)

    @recursive_repr()
    def __repr__(self) -> str:
        return f"{type(self).__name__}({list.__repr__(self)})"

    def __reduce__(self) -> tuple[object, ...]:
        if self._holds_plain:  # its owner may have spoilt a plain list: fail now, not at the load
            self._admit(self)
        return *self._recipe(), iter(self)


_getitem: Callable[..., Any] = list.__getitem__
_setitem: Callable[..., None] = list.__setitem__


def _checked_append(elements: Checker) -> Callable[[Any, Any], None]:
    sure, store = elements.sure, list.append

    def append(self: "List[Any]", value: Any, /) -> None:
        """Append `value`."""
        cls = type(value)
        if cls not in sure or (cls is int and value.bit_length() > 63):
            value = self._admit_one(len(self), value)
        store(self, value)

    return append
