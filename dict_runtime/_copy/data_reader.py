"""Reads plain data as a type. Where it has a choice, it reads what would be written so."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from enum import Enum
from typing import Any, Final
lazy import json

from dict_runtime._copy.copier import Copier
from dict_runtime._copy.data_forms import (
    STR,
    form_of,
    forms,
    has_only_own_data,
    is_ambiguous,
    is_own_data,
)
from dict_runtime._copy.data_writer import WRITER
from dict_runtime._copy.steps import Plan
from ivalue import (
    Device,
    Error,
    InvalidValueError,
    IValue,
    LiteralType,
    OpaqueType,
    TupleType,
    Type,
    UnionType,
    VariadicTupleType,
)
from ivalue.runtime import (
    ANY,
    DEVICE,
    Box,
    Step,
    Walk,
    alternatives,
    checker,
    equal,
    most_telling,
    nearest_member,
    set_aside,
    show,
)


class _Reader(Copier):
    def kept(self, target: Type) -> list[Type]:
        return [] if is_ambiguous(target) else super().kept(target)

    def step(self, target: Type, cls: type) -> Step:
        match target:
            case UnionType() if has_only_own_data(target):  # so `convert` makes the same choice
                pass
            case UnionType(members) if (form := form_of(cls)) and not nearest_member(target, cls):
                if steps := {one: self.plan(one)[cls] for one in members if form in forms(one)}:
                    return _best_reading(target, steps, WRITER.copy)
                return self.leaf(target, cls)
            case TupleType() | VariadicTupleType() | OpaqueType(fields=TupleType()):
                cls = tuple if issubclass(cls, list) else cls
            case LiteralType() if not is_own_data(target):
                return _choice(target.values, checker(target).check)
            case OpaqueType(wanted) if issubclass(cls, wanted):
                pass
            case OpaqueType(wanted) if issubclass(wanted, Enum):
                return _choice(wanted.__members__.values(), lambda data: _flags(wanted, data))
            case OpaqueType(wanted) if issubclass(wanted, IValue):
                return lambda data, walk: wanted(self.plan(ANY).run(data, walk))
            case _ if target is DEVICE and not issubclass(cls, Box):
                return lambda spelling, walk: Device.parse(spelling)
        return super().step(target, cls)

    def key_plan(self, target: Type) -> Plan:
        values = self.plan(target)
        if target in (STR, DEVICE, ANY):
            return values
        steps = {one: _key_reader(one, self.plan(one)) for one in alternatives(target)}
        read = _best_reading(target, steps, lambda key: WRITER.key_text(WRITER.copy(key)))
        return Plan(lambda cls: read if cls is str else values[cls], [])  # YAML has other keys too


READER: Final = _Reader()


def _best_reading(union: Type, steps: dict[Type, Step], write: Callable[[Any], object]) -> Step:
    """Of the members that can read some data, prefers one that would also write it so.

    A string comes last, since it reads any text: in `str | Device`, "cuda:0" is a Device.
    """
    in_order = sorted(steps, key=lambda member: (member is STR, not is_own_data(member)))

    def read(data: object, walk: Walk) -> object:
        readings, errors = [], []
        for member in in_order:
            try:
                readings.append(reading := steps[member](data, walk))
                if reading is data or equal(write(reading), data):
                    return reading
            except Error as error:
                errors.append(set_aside(error))
        if not readings:
            raise most_telling(errors, union, data)
        return readings[0]

    return read if len(steps) > 1 else steps[in_order[0]]


def _key_reader(key_type: Type, plan: Plan) -> Step:
    may_be_text = str in forms(key_type)

    def read(text: str, walk: Walk) -> object:
        if may_be_text:
            with suppress(Error):
                return plan.run(text, walk)
        try:
            data = json.loads(text)
        except ValueError, RecursionError:
            data = text
        return plan.run(text if isinstance(data, str) else data, walk)

    return read


def _choice(choices: Iterable[object], otherwise: Callable[[Any], object]) -> Step:
    """Reads the first of `choices` that is written as the data."""
    by_data: dict[object, object] = {}
    for choice in choices:
        with suppress(Error):  # it has no plain form
            by_data.setdefault(_hashable(WRITER.copy(choice)), choice)

    def read(data: object, walk: Walk) -> object:
        key = _hashable(data)
        return by_data[key] if key in by_data else otherwise(data)

    return read


def _hashable(data: object) -> object:
    """Stands for data in a table, in which 1, 1.0 and True are three keys."""
    if isinstance(data, int | float | str | None):
        return type(data), data
    with suppress(TypeError, ValueError, RecursionError):
        return json.dumps(data, sort_keys=True)
    return None


def _flags(cls: type[Enum], data: object) -> Enum:
    """A member that has no name, as a combination of flags has, or no plain form."""
    with suppress(ValueError, TypeError):
        # The class would also take True for 1, and whatever its `_missing_` takes.
        if type((member := cls(data)).value) is type(data) and member.value == data:
            return member
    values = show([member.value for member in cls])
    raise InvalidValueError(f"{show(data)} is not one of the values of {cls.__name__}, {values}")
