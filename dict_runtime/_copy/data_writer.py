"""Writes a value as plain data."""

from collections.abc import Mapping
from enum import Enum
from typing import Any, Final
lazy import json

from dict_runtime._containers import Container
from dict_runtime._copy.copier import Copier, memoised
from dict_runtime._copy.data_forms import INT, JSON_SCALARS, STR, form_of, forms, is_own_data
from dict_runtime._copy.steps import Plan, dict_step, list_step, tuple_step, typed_dict_step
from ivalue import (
    Device,
    DictType,
    ListType,
    OpaqueType,
    TupleType,
    Type,
    TypedDictType,
    TypeMismatchError,
)
from ivalue.runtime import (
    ANY,
    DEVICE,
    Box,
    Step,
    Walk,
    alternatives,
    box,
    builtin_scalar,
    classify_class,
    describe,
)

_INT_OF_ANY_SIZE: Final = OpaqueType(int)


class DataWriter(Copier):
    """Here a target is the type that a value is known to have, from the container that holds it."""

    def key_text(self, data: object) -> str:
        """A key that is no string is written as its JSON."""
        if type(data) in (str, int):
            return str(data)
        return json.dumps(data, ensure_ascii=False)

    def kept(self, target: Type) -> list[Type]:
        scalars = filter(is_own_data, super().kept(target))
        return [_INT_OF_ANY_SIZE if scalar is INT else scalar for scalar in scalars]

    def step(self, target: Type, cls: Any) -> Step:
        if issubclass(cls, Box):
            return lambda boxed, walk: self.plan(ANY).run(boxed._value, walk)
        if issubclass(cls, Enum):
            return lambda member, walk: self.plan(ANY).run(member.value, walk)
        if issubclass(cls, list | tuple | Mapping):
            return self._container(_known_type(target, cls), cls)
        if cls in JSON_SCALARS.values():
            return lambda scalar, walk: scalar
        if (own_type := classify_class(cls)[0].type) is DEVICE:
            return lambda device, walk: str(Device(device))
        if own_type in JSON_SCALARS:
            return lambda scalar, walk: builtin_scalar(box(scalar).value)
        return _without_plain_form

    def key_plan(self, target: Type) -> Plan:
        values = self.plan(target)

        def write(key: object, walk: Walk) -> object:
            return self.key_text(values.run(key, walk))

        return Plan(lambda cls: _int_key if cls is int else write, [STR])

    def _container(self, known: Type, cls: type) -> Step:
        parts = known.children
        if isinstance(known, TypedDictType):
            step = typed_dict_step(known, self.plan)
            parts = (*known.entries.types.values(), known.entries.extra or STR)
        elif isinstance(known, DictType):
            step = dict_step(cls, dict, self.key_plan(known.key), self.plan(known.value))
        elif isinstance(known, TupleType):
            step = tuple_step(cls, list, known, [*map(self.plan, known.members)])
        else:
            step = list_step(cls, list, self.plan(known.children[0]))
        # JSON shares nothing, so a copy is remembered only to bound the work of a deep value.
        is_flat = all(is_own_data(part) for it in parts for part in alternatives(it))
        return step if is_flat else memoised(step, known)


WRITER: Final = DataWriter()


def _known_type(target: Type, cls: type) -> Type:
    """The type of a container, as far as its class or the slot that holds it says."""
    if issubclass(cls, Container) and cls._ivalue_type:
        return cls._ivalue_type
    if fields := OpaqueType(cls).fields:
        return fields
    if isinstance(target, OpaqueType) and len(target.arguments) == 1 + issubclass(cls, Mapping):
        return (DictType if issubclass(cls, Mapping) else ListType)(*target.arguments)
    members = [member for member in alternatives(target) if forms(member) == {form_of(cls)}]
    if len(members) == 1 and not isinstance(members[0], OpaqueType):
        return members[0]
    return DictType(ANY, ANY, True) if issubclass(cls, Mapping) else ListType(ANY, True)


def _int_key(key: int, walk: Walk) -> str:
    return str(key)


def _without_plain_form(value: object, walk: Walk) -> object:
    raise TypeMismatchError(f"{describe(value)} has no plain form")
