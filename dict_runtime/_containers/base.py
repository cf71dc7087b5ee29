"""What Dict and List share: the subscript, copying and pickling."""

import copy
from collections.abc import Iterator
from typing import Any, ClassVar, Final, Self

from dict_runtime._containers.subscript import generic_base, is_generated, subscript
from ivalue import Type, TypeMismatchError, parse_type
from ivalue.runtime import Typed, checker, describe, is_plain_container

# Attributes of ours that hold only what can be worked out again. They are never copied or pickled.
_CACHES: Final = ("_oldest_keys", "_source_index")
_SCALARS: Final = checker(parse_type("Union[None, bool, number, str, Device]"))


def _unpickle(origin: "type[Container]", *types: Type) -> Any:
    """An empty `origin[types]`. Stored pickles call this by name."""
    if not (isinstance(origin, type) and issubclass(origin, Container)):
        raise TypeMismatchError(f"expected a Dict or List class, got {describe(origin)}")
    cls = subscript(origin, types) if types else origin
    return cls.__new__(cls)


_unpickle.__module__ = "dict_runtime"


class Container(Typed):
    """The base of Dict and List."""

    __slots__ = ()
    _example_subscript: ClassVar[str]
    _is_ours: ClassVar[bool]  # false for a user's subclass, which may hold or mean anything
    _holds_plain: ClassVar[bool]  # whether its type has a plain list or dict in it

    def __init_subclass__(cls, ours: bool = False, **options: Any) -> None:
        super().__init_subclass__(**options)
        cls._is_ours = ours or (is_generated(cls) and "_ivalue_type" in vars(cls))
        cls._holds_plain = bool(cls._ivalue_type and cls._ivalue_type.contains(is_plain_container))
        if generic_base(cls) and "__class_getitem__" not in vars(cls):
            # Ours must win even where `Generic[T]` comes first among the bases.
            cls.__class_getitem__ = classmethod(subscript)  # type: ignore[method-assign, assignment]

    def __class_getitem__(cls, parameters: object) -> Any:
        return subscript(cls, parameters)

    @classmethod
    def _no_subscript(cls) -> TypeMismatchError:
        if (base := generic_base(cls)) and not base.__parameters__:
            return TypeMismatchError(f"{cls.__name__} derives from a type in quotes; drop them")
        example = "[...]" if "_example_subscript" not in vars(cls) else cls._example_subscript
        return TypeMismatchError(
            f"{cls.__name__} needs its types: write {cls.__name__}{example}(...), "
            "or let convert(value) work them out"
        )

    # What Dict and List each provide

    def _as_columns(self) -> list[list[Any]]:
        """A snapshot of the contents: the members, or the keys and the values."""
        raise NotImplementedError

    def _fill_from(self, *columns: list[Any]) -> None:
        """Check what `_as_columns` gave, and add it."""
        raise NotImplementedError

    def _pickled_items(self) -> tuple[Iterator[Any] | None, ...]:
        """The contents as the last parts of `__reduce__`."""
        raise NotImplementedError

    # Copies and pickles. Neither calls a subclass's `__init__`.

    def _blank_twin(self) -> Self:
        """An empty container of this class, with this one's attributes."""
        blank = type(self).__new__(type(self))
        if (attributes := self._own_attributes()) is not None:
            blank.__setstate__(attributes)
        return blank

    def _own_attributes(self) -> Any:
        bare = self._is_ours and not getattr(self, "__dict__", None)
        return None if bare else self.__getstate__()

    def __getstate__(self) -> object:
        state: Any = super().__getstate__()
        attributes, slots = (
            {name: value for name, value in (part or {}).items() if name not in _CACHES} or None
            for part in (state if isinstance(state, tuple) else (state, None))
        )
        return (attributes, slots) if slots else attributes

    def __setstate__(self, state: Any) -> None:
        """Takes the attributes as `__getstate__` gives them, or a list that adds the contents."""
        state, *columns = state if isinstance(state, list) else [state]
        attributes, slots = state if isinstance(state, tuple) else (state, None)
        if attributes:
            vars(self).update(attributes)
        for name, value in (slots or {}).items():
            setattr(self, name, value)
        if columns:
            self._fill_from(*columns)

    def __reduce__(self) -> tuple[object, ...]:
        cls, columns = type(self), self._as_columns()
        if self._holds_plain:  # its owner may have spoilt a plain list: fail now, not at the load
            self._blank_twin()._fill_from(*columns)
        # A generated class goes by its parts: torch RPC's pickler may not know how to pickle it.
        origin, types = vars(cls).get("_subscript", (cls, ()))
        if cls.__setstate__ is not Container.__setstate__:  # which expects only its own state
            return _unpickle, (origin, *types), self._own_attributes(), *self._pickled_items()
        # As state, the contents may lead back to this container, and `torch.load` will set them.
        return _unpickle, (origin, *types), [self._own_attributes(), *columns]

    _unpickle = classmethod(_unpickle)  # the pickles of version 0.1 name it here

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        if self._is_ours and self._own_attributes() is None:
            twin = copy.copy(self)  # test the copy, which no other thread can change
            if all(map(_SCALARS.passes, twin._as_columns())):
                return twin
        recipe: Any = self.__reduce_ex__(4)  # which a subclass may have changed
        make, arguments, *filling = recipe
        twin = memo[id(self)] = make(*copy.deepcopy(arguments, memo))
        copy.deepcopy(_Recipe((lambda: twin, (), *filling)), memo)
        return twin


class _Recipe:
    """Has `copy` follow a recipe of `__reduce__`, for which it has no public function."""

    def __init__(self, recipe: tuple[object, ...]) -> None:
        self._recipe = recipe

    def __reduce__(self) -> tuple[object, ...]:
        return self._recipe


def filled(container: Any, *columns: list[Any]) -> Any:
    """An empty Dict or List, once it has checked and taken its members, or its keys and values."""
    container._fill_from(*columns)
    return container


def blank_like(container: Container) -> Any:
    """An empty container with the class and the attributes of `container`."""
    return container._blank_twin()
