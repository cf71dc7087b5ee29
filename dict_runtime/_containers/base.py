"""What Dict and List share: the subscript, copying and pickling."""

import copy
from typing import Any, ClassVar, Final, Self

from dict_runtime._containers.subscript import generic_base, is_generated, subscript
from ivalue import Type, TypeMismatchError
from ivalue._check.rules import is_plain_container
from ivalue._support.display import path_step
from ivalue._types.model import Typed
from ivalue._variants import SCALARS

# Slots of ours that hold only what can be worked out again. They are never copied or pickled.
_CACHES: Final = ("_oldest_keys", "_source_index")


class Container(Typed):
    """The base of Dict and List."""

    __slots__ = ()
    _example_subscript: ClassVar[str]
    _stateless: ClassVar[bool]  # an instance is no more than its class and its contents
    _holds_plain: ClassVar[bool]

    def __init_subclass__(cls, stateless: bool = False, **options: Any) -> None:
        super().__init_subclass__(**options)
        cls._stateless = stateless or (is_generated(cls) and "_ivalue_type" in vars(cls))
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

    def _slot_path(self, key: object) -> str:
        """How an error names the slot under `key`."""
        return type(self).__name__ + path_step(key)

    def _empty_twin(self) -> Self:
        """An empty container of this class, with a subclass's attributes."""
        cls = type(self)
        if self._stateless:
            return cls.__new__(cls)
        return copy.copy(_Recipe(self._recipe()))  # type: ignore[return-value]

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        if self._stateless:
            twin = copy.copy(self)  # test the copy, which no other thread can change
            if twin._classes() <= SCALARS.keys():
                return twin
        # The usual way, by `__reduce__`, which a subclass may have changed.
        recipe: Any = self.__reduce_ex__(4)
        make, arguments, *filling = recipe
        twin = memo[id(self)] = make(*copy.deepcopy(arguments, memo))
        copy.deepcopy(_Recipe((lambda: twin, (), *filling)), memo)
        return twin

    def _classes(self) -> set[type]:
        """The classes of all that this container holds."""
        raise NotImplementedError

    def _recipe(self) -> tuple[object, ...]:
        """The first three parts of `__reduce__`. They do not call a subclass's `__init__`."""
        # A generated class goes by its parts: torch RPC's pickler may not know how to pickle it.
        origin, types = vars(type(self)).get("_subscript", (type(self), ()))
        return origin._unpickle, types, None if self._stateless else self.__getstate__()

    @classmethod
    def _unpickle(cls, *types: Type) -> Any:
        """An empty `cls[types]`. Stored pickles call this by name."""
        made = subscript(cls, types) if types else cls
        return made.__new__(made)

    def __getstate__(self) -> object:
        state: Any = super().__getstate__()
        attributes, slots = state if isinstance(state, tuple) else (state, {})
        slots = {name: value for name, value in slots.items() if name not in _CACHES}
        return (attributes, slots) if slots else attributes


class _Recipe:
    """Has `copy` build an object from a recipe, so that it sets the state in its usual way."""

    def __init__(self, recipe: tuple[object, ...]) -> None:
        self._recipe = recipe

    def __reduce__(self) -> tuple[object, ...]:
        return self._recipe
