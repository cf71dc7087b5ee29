"""to_data and from_data: values as the plain data that JSON and YAML hold."""

from contextlib import suppress
from typing import Any, Final, TypeForm, overload

from dict_runtime._copy.data_forms import is_ambiguous
from dict_runtime._copy.data_reader import READER
from dict_runtime._copy.data_writer import DataWriter
from dict_runtime._copy.steps import Plan
from dict_runtime._copy.unions import is_alike
from ivalue import (
    InvalidValueError,
    LiteralType,
    OpaqueType,
    Type,
    TypeMismatchError,
    UnionType,
    as_type,
)
from ivalue.runtime import ANY, Step, Walk, describe


def to_data(value: object) -> Any:
    """A deep copy of `value` in only what `json.dumps` and `yaml.safe_dump` take.

    A Device becomes its text, an Enum its value, a tuple a list, and every key a string.
    """
    return _CAREFUL_WRITER.copy(value)


@overload
def from_data[T](data: object, type: TypeForm[T], /) -> T: ...
@overload
def from_data(data: object, type: Type, /) -> object: ...
def from_data(data: object, type: object, /) -> object:
    """The value of `type` that `to_data` would turn into `data`. It is as strict as `convert`."""
    return READER.copy(data, as_type(type))


class _CarefulWriter(DataWriter):
    """Where two values may look alike as data, it reads each back, and refuses one that changes."""

    def kept(self, target: Type) -> list[Type]:
        return [] if is_ambiguous(target) else super().kept(target)

    def step(self, target: Type, cls: Any) -> Step:
        if is_ambiguous(target):
            return _unless_misread(self.plan(ANY), READER.plan(target))
        return super().step(target, cls)

    def key_plan(self, target: Type) -> Plan:
        writer = super().key_plan(target)
        if isinstance(target, UnionType | OpaqueType | LiteralType):
            step = _unless_misread(writer, READER.key_plan(target))
            return Plan(lambda cls: step, [])
        return writer


_CAREFUL_WRITER: Final = _CarefulWriter()


def _unless_misread(writer: Plan, reader: Plan) -> Step:
    def write(value: object, walk: Walk) -> object:
        data = writer.run(value, walk)
        with suppress(TypeMismatchError):  # which `from_data` will raise too, for all to see
            if not is_alike(value, back := reader.run(data, Walk())):
                raise InvalidValueError(f"{describe(value)} would be read back as {describe(back)}")
        return data

    return write
