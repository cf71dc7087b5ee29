"""List: a `list` whose every write is checked."""

from collections.abc import Callable, Iterable, Iterator
from operator import index as as_index
from reprlib import recursive_repr
from typing import TYPE_CHECKING, Any, ClassVar, Final, Self, SupportsIndex, TypeVar, overload

from dict_runtime._containers.base import Container, blank_like
from dict_runtime._containers.generic_list import GenericList
from dict_runtime._containers.subscript import subscript
from ivalue import Error, ListType, Type
from ivalue.runtime import Checker, TypeLike, checker, compile_function, path_step

T = TypeVar("T")

# The hottest paths, compiled for each class with its guard in line.
_APPEND: Final = """
def append(self, value, /):
    "Append `value`."
    list.append(self, value if {fits} else self._checked_member(len(self), value))
"""
_SETITEM: Final = """
def __setitem__(self, index, value, /):
    if type(index) is int and {fits}:
        return list.__setitem__(self, index, value)
    {List}.__setitem__(self, index, value)
"""


class List(Container, list[T]):
    """A `list` with an element type that is enforced: `List[int]([1, 2])`.

    Every write is checked, and a call that fails changes nothing.
    """

    __slots__ = ()

    element_type: ClassVar[Type]

    _example_subscript = "[int]"
    _element_checker: ClassVar[Checker]

    @staticmethod
    def of(element_type: TypeLike) -> type[List[Any]]:
        """The class `List[T]`, for a type that is known only at run time."""
        cls: type[List[Any]] = subscript(List, element_type)
        return cls

    @staticmethod
    def _blueprint(element_type: Type) -> tuple[tuple[type, ...], dict[str, object]]:
        elements = checker(element_type)
        fits = elements.guard.of("value")
        return (List,), {
            "element_type": element_type,
            "_ivalue_type": ListType(element_type),
            "_element_checker": elements,
            "append": compile_function(_APPEND, fits=fits, List=List),
            "__setitem__": compile_function(_SETITEM, fits=fits, List=List),
        }

    def __init__(self, values: Iterable[T] = (), /) -> None:
        if self._ivalue_type is None:
            raise self._no_subscript()
        super().__init__(self._checked_members(values))

    def append(self, value: T, /) -> None:
        """Append `value`."""
        super().append(self._checked_member(len(self), value))

    def extend(self, values: Iterable[T], /) -> None:
        """Append all the values or, if any is refused, none."""
        super().extend(self._checked_members(values))

    def insert(self, index: SupportsIndex, value: T, /) -> None:
        """Insert `value` before `index`."""
        super().insert(index, self._checked_member(as_index(index), value))

    @overload
    def __setitem__(self, index: SupportsIndex, value: T, /) -> None: ...
    @overload
    def __setitem__(self, index: slice, values: Iterable[T], /) -> None: ...
    def __setitem__(self, index: Any, given: Any, /) -> None:
        many = isinstance(index, slice)
        checked = self._checked_members(given) if many else self._checked_member(index, given)
        super().__setitem__(index, checked)

    def _checked_members(self, values: Iterable[object]) -> list[T]:
        given = list(values)
        try:
            return self._element_checker.members(given)  # type: ignore[no-any-return]
        except Error as error:
            error.within(type(self).__name__)
            raise

    def _checked_member(self, index: object, value: object) -> Any:
        try:
            return self._element_checker.check(value)
        except Error as error:
            error.within(type(self).__name__ + path_step(index))
            raise

    if not TYPE_CHECKING:  # `list`'s signature says more than one written here could

        def sort(self, *, key: Callable[[T], Any] | None = None, reverse: bool = False) -> None:
            """Sort in place. If a comparison raises, the order stays as it was."""
            before = list(self)
            try:
                super().sort(key=key, reverse=reverse)
            except BaseException:
                # Unless another thread has changed the members, whose write must not be undone.
                if sorted(map(id, self)) == sorted(map(id, before)):
                    super().__setitem__(slice(len(before)), before)
                raise

    @overload
    def __getitem__(self, index: SupportsIndex, /) -> T: ...
    @overload
    def __getitem__(self, index: slice, /) -> Self: ...
    def __getitem__(self, index: Any, /) -> Any:
        found = list.__getitem__(self, index)
        return self._with_members(found) if type(index) is slice else found

    def copy(self) -> Self:
        """A shallow copy, of the same class."""
        return self._with_members(list.copy(self))

    def boxed(self) -> GenericList:
        """A view of this storage whose members are IValues."""
        return GenericList(self)

    def __copy__(self) -> Self:
        return self.copy()

    def _as_columns(self) -> list[list[Any]]:
        return [list.copy(self)]

    def _fill_from(self, *columns: list[Any]) -> None:
        super().extend(self._element_checker.members(*columns))

    def _pickled_items(self) -> tuple[Iterator[Any]]:
        return (iter(list.copy(self)),)

    def _with_members(self, checked: list[T]) -> Self:
        made: Self = blank_like(self)
        super(List, made).extend(checked)
        return made

    def __add__(self, values: list[T], /) -> Self:  # type: ignore[override]
        if not isinstance(values, list):
            return NotImplemented
        return self._with_members(list.__add__(self, self._checked_members(values)))

    def __iadd__(self, values: Iterable[T], /) -> Self:  # type: ignore[override]
        self.extend(values)
        return self

    def __mul__(self, count: SupportsIndex, /) -> Self:
        return self._with_members(list.__mul__(self, count))

    def __rmul__(self, count: SupportsIndex, /) -> Self:
        return self * count

    def __imul__(self, count: SupportsIndex, /) -> Self:
        # Without this, `*=` would fall to the `__mul__` above, and leave aliases behind.
        return super().__imul__(count)

    @recursive_repr()
    def __repr__(self) -> str:
        return f"{type(self).__name__}({list.__repr__(self)})"


def unchecked_list(cls: type[List[Any]], values: Iterable[object]) -> List[Any]:
    """A new `cls` of values that are known to fit it."""
    made = list.__new__(cls)
    list.extend(made, values)
    return made
