"""What Dict and List share: the subscript, copying and pickling."""

import copy
from collections.abc import Callable, Iterator
from typing import Any, ClassVar, Final, Self
from weakref import WeakSet

from dict_runtime._containers.old_pickles import OldUnpickler, fill_unchecked, had_unchecked_fields
from dict_runtime._containers.subscript import generic_base, is_generated, subscript
from ivalue import InvalidValueError, OpaqueType, Type, TypedDictType, TypeMismatchError, parse_type
from ivalue.runtime import (
    LOCK,
    Typed,
    checker,
    describe,
    instance_of,
    is_plain_container,
    show,
    split_state,
)

_SCALARS: Final = checker(parse_type("Union[None, bool, number, str, Device]"))

_watchers: list[Callable[[Any], None]] = []


def _can_be_spoilt(part: Type) -> bool:
    """Whether a value may be in a slot of this type, and yet not pass its check."""
    if isinstance(part, OpaqueType):  # version 0.1 stored a named tuple with no look at its fields
        return bool(part.arguments) or hasattr(part.cls, "_fields")
    return is_plain_container(part) or isinstance(part, TypedDictType)


def _unpickle(origin: type[Container], *types: Type) -> Any:
    """An empty `origin[types]`. Stored pickles call this by name."""
    if not (isinstance(origin, type) and issubclass(origin, Container)):
        raise TypeMismatchError(f"expected a Dict or List class, got {describe(origin)}")
    for part in types:
        instance_of(Type)(None, None, part)
    return blank(subscript(origin, types) if types else origin)


_unpickle.__module__ = "dict_runtime"


class Container(Typed):
    """The base of Dict and List."""

    __slots__ = ()
    _example_subscript: ClassVar[str]
    _cache_names = ("_oldest_keys", "_source_index")  # never copied or pickled
    _holds_plain: ClassVar[bool]  # whether its type has a container in it that checks no writes

    def __init_subclass__(cls, ours: bool = False, **options: Any) -> None:
        super().__init_subclass__(**options)
        cls._is_ours = ours or (is_generated(cls) and "_ivalue_type" in vars(cls))
        cls._holds_plain = bool(cls._ivalue_type and cls._ivalue_type.contains(_can_be_spoilt))
        if generic_base(cls) and "__class_getitem__" not in vars(cls):
            # Ours must win even where `Generic[T]` comes first among the bases.
            cls.__class_getitem__ = classmethod(subscript)  # type: ignore[method-assign, assignment]
        with LOCK:  # a watcher takes its library's lock, which a fork must not inherit either
            for watch in _watchers:
                watch(cls)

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

    # Copies and pickles

    def __getstate__(self) -> object:
        attributes, slots = (
            {name: value for name, value in part.items() if name not in self._cache_names} or None
            for part in split_state(super().__getstate__())
        )
        return (attributes, slots) if slots else attributes

    def __setstate__(self, state: Any) -> None:
        """Takes the attributes as `__getstate__` gives them, or a list that adds the contents."""
        state, *columns = state if isinstance(state, list) else [state]
        attributes, slots = split_state(state)
        for name in filter(self._is_reserved, [*attributes, *slots]):
            raise InvalidValueError(f"a {type(self).__name__} cannot be given its own {show(name)}")
        if attributes:
            vars(self).update(attributes)
        for name, value in slots.items():
            setattr(self, name, value)
        try:
            if columns:
                self._fill_from(*columns)
        except TypeMismatchError:
            if not (self._ivalue_type and had_unchecked_fields(self._ivalue_type)):
                raise
            fill_unchecked(self, *columns)

    def _is_reserved(self, name: str) -> bool:
        """Whether an attribute of this name could turn off a check, or hide the contents."""
        ours = next(cls for cls in type(self).__mro__ if getattr(cls, "_is_ours", True))
        return hasattr(ours, name) and (self._is_ours or name.startswith("_"))

    def __reduce__(self) -> tuple[object, ...]:
        cls, columns = type(self), self._as_columns()
        if self._holds_plain:  # its owner may have spoilt a plain list: fail now, not at the load
            filled(blank(cls), *columns)
        # A generated class goes by its parts: torch RPC's pickler may not know how to pickle it.
        origin, types = vars(cls).get("_subscript", (cls, ()))
        if cls.__setstate__ is not Container.__setstate__:  # which expects only its own state
            return _unpickle, (origin, *types), attributes_of(self), *self._pickled_items()
        # As state, the contents may lead back to this container, and `torch.load` will set them.
        return _unpickle, (origin, *types), [attributes_of(self), *columns]

    _unpickle = OldUnpickler(_unpickle)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        if self._is_ours and attributes_of(self) is None:
            twin: Any = copy.copy(self)  # test the copy, which no other thread can change
            if _SCALARS.passes(twin) and (isinstance(twin, list) or _SCALARS.passes(twin.values())):
                return twin  # type: ignore[no-any-return]
        recipe: Any = self.__reduce_ex__(4)  # which a subclass may have changed
        make, arguments, *filling = recipe
        twin = memo[id(self)] = make(*copy.deepcopy(arguments, memo))
        copy.deepcopy(_Recipe((lambda: twin, (), *filling)), memo)
        return twin  # type: ignore[no-any-return]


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


def blank(cls: type[Container], attributes: object = None) -> Any:
    """An empty `cls`, with what `attributes_of` gave. A subclass's `__init__` is not called."""
    made = cls.__new__(cls)
    if attributes is not None:
        made.__setstate__(attributes)
    return made


def attributes_of(container: Container) -> Any:
    """All that a container holds besides its contents, or None."""
    bare = container._is_ours and not getattr(container, "__dict__", None)
    return None if bare else container.__getstate__()


def blank_like(container: Container) -> Any:
    return blank(type(container), attributes_of(container))


def for_every_class(watch: Callable[[Any], None]) -> None:
    """Call `watch` once with each Dict and List class that has its types, now and from now on."""
    seen: WeakSet[type] = WeakSet()

    def visit(cls: type[Container]) -> None:
        if cls._ivalue_type and cls not in seen:
            seen.add(cls)
            watch(cls)
        for subclass in cls.__subclasses__():
            visit(subclass)

    with LOCK:
        _watchers.append(visit)
        visit(Container)
