"""to_data and from_data: values as the plain data that JSON and YAML hold."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from enum import Enum
from itertools import combinations
from typing import Any, Final, TypeVar, overload

from typing_extensions import TypeForm

from dict_runtime._containers import Container
from dict_runtime._copy.copier import UNTYPED, Copier, is_open_ended, memoised
from dict_runtime._copy.steps import Plan, dict_step, list_step, tuple_step
from ivalue import (
    Device,
    DictType,
    Error,
    InvalidValueError,
    IValue,
    ListType,
    OpaqueType,
    TupleType,
    Type,
    TypeMismatchError,
    UnionType,
    VariadicTupleType,
    as_type,
)
from ivalue.runtime import (
    ANY,
    DEVICE,
    Box,
    Step,
    Walk,
    alternatives,
    builtin_scalar,
    describe,
    most_telling,
    require,
    show,
    type_of_class,
)

T = TypeVar("T")

_STR, _INT, _FLOAT = as_type(str), as_type(int), as_type(float)
_JSON_SCALARS: Final = {as_type(cls): cls for cls in (type(None), bool, int, float, str)}
_ANY_FORM: Final = frozenset({*_JSON_SCALARS.values(), list, dict})


def to_data(value: object) -> Any:
    """A deep copy of `value` in only what `json.dumps` and `yaml.safe_dump` take.

    A Device becomes its text, an Enum its value, a tuple a list, and every key a string.
    """
    return _WRITER.copy(value)


@overload
def from_data(data: object, type: TypeForm[T], /) -> T: ...
@overload
def from_data(data: object, type: Type, /) -> object: ...
def from_data(data: object, type: object, /) -> object:
    """The value of `type` that `to_data` would turn into `data`. It is as strict as `convert`."""
    return _READER.copy(data, as_type(type))


class DataWriter(Copier):
    """Here a target is the type that a value is known to have, from the container that holds it."""

    def without_plain_form(self, value: object, walk: Walk) -> object:
        raise TypeMismatchError(f"{describe(value)} has no plain form")

    def key_text(self, data: object) -> str:
        """A key that is no string is written as its JSON."""
        if type(data) in (str, int):
            return str(data)
        text: str = require("json").dumps(data, ensure_ascii=False)
        return text

    def unless_misread(self, write: Step, reader: Plan) -> Step:
        def write_checked(value: object, walk: Walk) -> object:
            data = write(value, walk)
            with suppress(TypeMismatchError):  # which `from_data` will raise too, for all to see
                if not _is_the_same(back := reader.run(data, Walk()), value):
                    raise InvalidValueError(
                        f"{describe(value)} would be read back as {describe(back)}"
                    )
            return data

        return write_checked

    def kept(self, target: Type) -> list[Type]:
        scalars = [member for member in super().kept(target) if member in _JSON_SCALARS]
        if _INT in alternatives(target):  # it was found to fit in 64 bits when it was stored
            scalars = [OpaqueType(int) if one is _INT else one for one in scalars]
        return [] if _is_ambiguous(target) else scalars

    def step(self, target: Type, cls: Any) -> Step:
        if _is_ambiguous(target):
            return self.unless_misread(self.plan(UNTYPED).run, _READER.plan(target))
        if issubclass(cls, Box):
            return lambda box, walk: self.plan(UNTYPED).run(box._value, walk)
        if issubclass(cls, Enum):
            return lambda member, walk: self.plan(UNTYPED).run(member.value, walk)
        if issubclass(cls, list | tuple | Mapping):
            return self._container(_known_type(target, cls), cls)
        if (own_type := type_of_class(cls)) is DEVICE:
            return lambda device, walk: str(Device(device))
        if own_type in _JSON_SCALARS:
            return lambda scalar, walk: builtin_scalar(IValue(scalar).value)
        return self.without_plain_form

    def key_plan(self, target: Type) -> Plan:
        values = self.plan(target)

        def write(key: object, walk: Walk) -> object:
            return self.key_text(values.run(key, walk))

        if isinstance(target, UnionType | OpaqueType) and target is not UNTYPED:
            return Plan(lambda cls: self.unless_misread(write, _READER.key_plan(target)), [])
        return Plan(lambda cls: write, [_STR])

    def _container(self, known: Type, cls: type) -> Step:
        if isinstance(known, DictType):
            step = dict_step(cls, dict, self.key_plan(known.key), self.plan(known.value))
        elif isinstance(known, TupleType):
            step = tuple_step(known, [*map(self.plan, known.members)], list)
        else:
            step = list_step(list, self.plan(known.children[0]))
        # JSON shares nothing, so a copy is remembered only to bound the work of a deep value.
        is_flat = all(part in _JSON_SCALARS for it in known.children for part in alternatives(it))
        is_fixed = isinstance(known, TupleType) and not known.contains(is_open_ended)
        return step if is_flat or is_fixed else memoised(step, known)


class _TrialWriter(DataWriter):
    """For the reader. If each called the other at every level, their time would be exponential."""

    def unless_misread(self, write: Step, reader: Plan) -> Step:
        return write


class _Reader(Copier):
    def kept(self, target: Type) -> list[Type]:
        return [] if _is_ambiguous(target) else super().kept(target)

    def step(self, target: Type, cls: type) -> Step:
        match target:
            case UnionType(members) if form := _form_of_data(cls):
                steps = {one: self.plan(one)[cls] for one in members if form in _forms(one)}
                return (
                    _best_reading(target, steps, _TRIAL.copy) if steps else self.leaf(target, cls)
                )
            case TupleType() | VariadicTupleType() | OpaqueType(fields=TupleType()):
                cls = tuple if issubclass(cls, list) else cls
            case OpaqueType(wanted) if issubclass(cls, wanted):
                pass
            case OpaqueType(wanted) if issubclass(wanted, Enum):
                return lambda data, walk: _enum_member(wanted, data)
            case OpaqueType(wanted) if issubclass(wanted, IValue):
                return lambda data, walk: wanted(self.plan(UNTYPED).run(data, walk))
            case _ if target is DEVICE and not issubclass(cls, Box):
                return lambda spelling, walk: Device.parse(spelling)
        return super().step(target, cls)

    def key_plan(self, target: Type) -> Plan:
        values = self.plan(target)
        if target in (_STR, DEVICE, ANY, UNTYPED):
            return values
        steps = {one: _key_reader(one, self.plan(one)) for one in alternatives(target)}
        read = _best_reading(target, steps, lambda key: _TRIAL.key_text(_TRIAL.copy(key)))
        return Plan(lambda cls: read if cls is str else values[cls], [])  # YAML has other keys too


_WRITER: Final = DataWriter()
_TRIAL: Final = _TrialWriter()
_READER: Final = _Reader()


def _known_type(target: Type, cls: type) -> Type:
    """The type of a container, as far as its class or the slot that holds it says."""
    if issubclass(cls, Container) and cls._ivalue_type:
        return cls._ivalue_type
    if fields := OpaqueType(cls).fields:
        return fields
    for member in alternatives(target):
        if not isinstance(member, OpaqueType) and _forms(member) == {_form_of_data(cls)}:
            return member
    return DictType(ANY, ANY, True) if issubclass(cls, Mapping) else ListType(ANY, True)


# Unions, whose members may look alike as data


def _form_of_data(cls: type) -> type | None:
    if issubclass(cls, Container) or cls in _ANY_FORM or cls is tuple or issubclass(cls, Mapping):
        return dict if issubclass(cls, Mapping) else list if issubclass(cls, list | tuple) else cls
    return None


def _forms(type: Type) -> frozenset[type]:
    """The classes of the data that may be read as `type`."""
    if isinstance(type, OpaqueType) and issubclass(type.cls, list | tuple | dict):
        return frozenset([dict if issubclass(type.cls, dict) else list])
    if isinstance(type, ListType | TupleType | VariadicTupleType | DictType):
        return frozenset([dict if isinstance(type, DictType) else list])
    if type in (DEVICE, _FLOAT):
        return frozenset([int, str if type is DEVICE else float])
    return frozenset([_JSON_SCALARS[type]]) if type in _JSON_SCALARS else _ANY_FORM


def _is_ambiguous(target: Type) -> bool:
    return ANY not in alternatives(target) and any(
        _forms(one) & _forms(other) and not (one in _JSON_SCALARS and other in _JSON_SCALARS)
        for one, other in combinations(alternatives(target), 2)
    )


def _best_reading(union: Type, steps: dict[Type, Step], write: Callable[[Any], object]) -> Step:
    """Of the members that can read some data, prefers one that would also write it so.

    A string comes last, since it reads any text: in `str | Device`, "cuda:0" is a Device.
    """
    in_order = sorted(steps, key=lambda member: (member is _STR, member not in _JSON_SCALARS))

    def read(data: object, walk: Walk) -> object:
        readings, errors = [], []
        for member in in_order:
            try:
                readings.append(reading := steps[member](data, walk))
                if reading is data or IValue(write(reading)) == IValue(data):
                    return reading
            except Error as error:
                errors.append(error)
        if not readings:
            raise most_telling(errors, union, data)
        return readings[0]

    return read if len(steps) > 1 else steps[in_order[0]]


def _is_the_same(back: object, value: object) -> bool:
    """Equal is not enough, since an IntEnum's member equals its int."""
    has_enum = isinstance(back, Enum) or isinstance(value, Enum)
    return back is value or (back == value and not has_enum)


# Keys and Enums


def _key_reader(key_type: Type, plan: Plan) -> Step:
    loads, may_be_text = require("json").loads, str in _forms(key_type)

    def read(text: str, walk: Walk) -> object:
        if may_be_text:
            with suppress(Error):
                return plan.run(text, walk)
        try:
            data = loads(text)
        except (ValueError, RecursionError):
            data = text
        return plan.run(text if isinstance(data, str) else data, walk)

    return read


def _enum_member(cls: type[Enum], data: object) -> Enum:
    with suppress(ValueError, TypeError):
        # The class would also take True for 1, and whatever its `_missing_` takes.
        if type((member := cls(data)).value) is type(data) and member.value == data:
            return member
    for member in cls.__members__.values():  # a value such as a tuple has another form as data
        if IValue(to_data(member)) == IValue(data):
            return member
    values = show([member.value for member in cls])
    raise InvalidValueError(f"{show(data)} is not one of the values of {cls.__name__}, {values}")
