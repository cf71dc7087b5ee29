"""IValue: a tagged union of all the values that an interpreter handles."""

from collections.abc import Callable, Hashable
from operator import attrgetter
from typing import (
    TYPE_CHECKING,
    Any,
    ClassVar,
    Final,
    Protocol,
    Self,
    TypeForm,
    cast,
    final,
    overload,
)

from ivalue._check.rules import checker
from ivalue._device.device import Device
from ivalue._identity import OWN_TOKENS, equal, token
from ivalue._support.cache import Table
from ivalue._support.display import describe, show
from ivalue._support.errors import Error, TypeMismatchError
from ivalue._tensor import Tensor
from ivalue._types.annotations import as_type
from ivalue._types.infer import type_of
from ivalue._types.model import Type
from ivalue._variants import Box, Tag, classify, classify_class

_allocate: Final = object.__new__


class _Method[T](Protocol):
    """A method with no arguments. Not every checker takes a plain Callable for one."""

    def __call__(self, value: IValue, /) -> T: ...
    @overload
    def __get__(self, instance: None, owner: type, /) -> Self: ...
    @overload
    def __get__(self, instance: IValue, owner: type, /) -> Callable[[], T]: ...


def _accessors[T](tag: Tag, payload: TypeForm[T]) -> tuple[_Method[bool], _Method[T]]:
    """The `is_` and `to_` methods of one variant. `payload` is there for the type checker."""

    def test(self: IValue) -> bool:
        return self._tag is tag

    def take(self: IValue) -> T:
        if self._tag is not tag:
            raise _wrong_tag(tag, self)
        return self._value  # type: ignore[no-any-return]

    test.__doc__ = f"Whether the tag is {tag.name}."
    take.__doc__ = f"The payload. Raises TypeError unless the tag is {tag.name}."
    for method, verb in ((test, "is"), (take, "to")):
        method.__name__ = f"{verb}_{tag.name.lower()}"
        method.__qualname__ = f"IValue.{method.__name__}"
    return cast("_Method[bool]", test), cast("_Method[T]", take)


class IValue(Box):
    """A value with a tag. `IValue(x)` picks the variant, and never copies `x`.

    Hash and equality follow the variant: scalars, strings and devices go by value but never across
    tags, tensors by identity, containers by their members, and other objects by their own `==`.
    """

    __slots__ = ()
    __match_args__ = ("value",)
    _tag: ClassVar[Tag]

    def __new__(cls, value: object) -> IValue:
        return box(value)

    if TYPE_CHECKING:

        @property
        def tag(self) -> Tag:
            """Which variant this is."""

        @property
        def value(self) -> object:
            """The payload."""

    else:
        tag = property(attrgetter("_tag"), doc="Which variant this is.")
        value = property(attrgetter("_value"), doc="The payload.")

    @property
    def type(self) -> Type:
        """The TorchScript type. For a plain list or dict it is worked out from the contents."""
        return type_of(self._value)

    @property
    def variant(self) -> Variant:
        """This value, typed as the closed union of the variant classes, for use in `match`."""
        return self  # type: ignore[return-value]

    is_none, to_none = _accessors(Tag.NONE, None)
    is_bool, to_bool = _accessors(Tag.BOOL, bool)
    is_int, to_int = _accessors(Tag.INT, int)
    is_double, to_double = _accessors(Tag.DOUBLE, float)
    is_complex, to_complex = _accessors(Tag.COMPLEX, complex)
    is_string, to_string = _accessors(Tag.STRING, str)
    is_device, to_device = _accessors(Tag.DEVICE, Device)
    is_tensor, to_tensor = _accessors(Tag.TENSOR, Tensor)
    is_tuple, to_tuple = _accessors(Tag.TUPLE, tuple[object, ...])
    is_list, to_list = _accessors(Tag.LIST, list[object])
    is_dict, to_dict = _accessors(Tag.DICT, dict[object, object])
    is_object, to_object = _accessors(Tag.OBJECT, object)

    @overload
    def to[T](self, type: TypeForm[T]) -> T: ...
    @overload
    def to(self, type: Type) -> object: ...
    def to(self, type: object) -> object:
        """The payload, checked as a slot of `type` would check it. Containers are not copied."""
        expected = as_type(type)
        try:
            return checker(expected).check(self._value)
        except Error as error:
            if error.path:
                error.within(show(expected))
            raise

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, IValue):
            return NotImplemented
        ours, theirs = self._value, other._value
        if type(ours) in OWN_TOKENS and type(theirs) in OWN_TOKENS:
            return ours == theirs  # type: ignore[no-any-return]
        return equal(ours, theirs)

    def __hash__(self) -> int:
        return hash(token(self._value))

    def __repr__(self) -> str:
        return f"IValue({self._value!r})"

    def __reduce__(self) -> tuple[Callable[[object], IValue], tuple[object]]:
        return IValue, (self._value,)


class _Variant[T](IValue):
    """A variant whose payload is a T."""

    __slots__ = ()

    def __init_subclass__(cls, tag: Tag) -> None:
        cls._tag = tag
        _BY_TAG[tag] = cls

    def __new__(cls, value: T) -> Self:
        made = box(value)
        if not isinstance(made, cls):
            raise _wrong_tag(cls._tag, made)
        return made

    if TYPE_CHECKING:

        @property
        def value(self) -> T: ...


_BY_TAG: Final[dict[Tag, type[IValue]]] = {}


@final
class NoneValue(_Variant[None], tag=Tag.NONE):
    """None."""

    __slots__ = ()


@final
class BoolValue(_Variant[bool], tag=Tag.BOOL):
    """True or False."""

    __slots__ = ()


@final
class IntValue(_Variant[int], tag=Tag.INT):
    """A signed int of 64 bits."""

    __slots__ = ()


@final
class DoubleValue(_Variant[float], tag=Tag.DOUBLE):
    """A float. 0.0 equals -0.0, and NaN equals nothing."""

    __slots__ = ()


@final
class ComplexValue(_Variant[complex], tag=Tag.COMPLEX):
    """A complex number."""

    __slots__ = ()


@final
class StringValue(_Variant[str], tag=Tag.STRING):
    """A string."""

    __slots__ = ()


@final
class DeviceValue(_Variant[Device], tag=Tag.DEVICE):
    """A Device, with the device hash."""

    __slots__ = ()


@final
class TensorValue(_Variant[Tensor], tag=Tag.TENSOR):
    """A tensor. It goes by identity, and its contents are never read."""

    __slots__ = ()


@final
class TupleValue(_Variant[tuple[object, ...]], tag=Tag.TUPLE):
    """A tuple. Each member goes by its own variant's rule."""

    __slots__ = ()


@final
class ListValue(_Variant[list[object]], tag=Tag.LIST):
    """A typed or plain list, held by reference. Unhashable."""

    __slots__ = ()


@final
class DictValue(_Variant[dict[object, object]], tag=Tag.DICT):
    """A typed or plain dict, held by reference. Unhashable."""

    __slots__ = ()


@final
class ObjectValue(_Variant[object], tag=Tag.OBJECT):
    """Any other object, such as an interpreter's own values.

    It goes by its own `==` and hash, or by identity if it is unhashable.
    """

    __slots__ = ()


Variant = (
    NoneValue
    | BoolValue
    | IntValue
    | DoubleValue
    | ComplexValue
    | StringValue
    | DeviceValue
    | TensorValue
    | TupleValue
    | ListValue
    | DictValue
    | ObjectValue
)
Key = Hashable | Tensor


def _variant_holding(cls: type) -> type[IValue] | None:
    """The variant that takes every instance of `cls` as it is, if there is one."""
    kind, to_payload = classify_class(cls)
    return None if to_payload or issubclass(cls, Box) else _BY_TAG[kind.tag]


_BY_CLASS: Final = Table(_variant_holding)


def box(value: Any) -> IValue:
    """`IValue(value)`, without the cost of calling a class."""
    cls: type = type(value)
    variant = IntValue if cls is int and value.bit_length() < 64 else _BY_CLASS[cls]
    if variant is None:
        if isinstance(value, IValue):
            return value
        kind, value = classify(value)
        variant = _BY_TAG[kind.tag]
    made = _allocate(variant)
    made._value = value
    return made


def _wrong_tag(wanted: Tag, got: IValue) -> TypeMismatchError:
    return TypeMismatchError(f"expected {wanted.name}, got {got._tag.name}: {describe(got._value)}")
