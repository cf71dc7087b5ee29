"""TorchScript's values in Python: Device, Tensor, types, IValue and fingerprints."""

from ivalue._device.device import Device, DeviceLike
from ivalue._fingerprint.encoder import fingerprint
from ivalue._ivalue import (
    BoolValue,
    ComplexValue,
    DeviceValue,
    DictValue,
    DoubleValue,
    IntValue,
    IValue,
    Key,
    ListValue,
    NoneValue,
    ObjectValue,
    StringValue,
    TensorValue,
    TupleValue,
    Variant,
)
from ivalue._support.errors import (
    Error,
    InvalidValueError,
    NotFoundError,
    ParseError,
    TypeMismatchError,
)
from ivalue._support.publish import publish
from ivalue._tensor import Tensor
from ivalue._types.annotations import as_type
from ivalue._types.model import (
    DictType,
    ListType,
    LiteralType,
    OpaqueType,
    SimpleType,
    TupleType,
    Type,
    TypedDictType,
    TypeVariable,
    UnionType,
    VariadicTupleType,
)
from ivalue._types.model import _type_like as _type_like
from ivalue._types.parser import parse_type
from ivalue._variants import Tag

__all__ = [
    "BoolValue",
    "ComplexValue",
    "Device",
    "DeviceLike",
    "DeviceValue",
    "DictType",
    "DictValue",
    "DoubleValue",
    "Error",
    "IValue",
    "IntValue",
    "InvalidValueError",
    "Key",
    "ListType",
    "ListValue",
    "LiteralType",
    "NoneValue",
    "NotFoundError",
    "ObjectValue",
    "OpaqueType",
    "ParseError",
    "SimpleType",
    "StringValue",
    "Tag",
    "Tensor",
    "TensorValue",
    "TupleType",
    "TupleValue",
    "Type",
    "TypeMismatchError",
    "TypeVariable",
    "TypedDictType",
    "UnionType",
    "VariadicTupleType",
    "Variant",
    "as_type",
    "fingerprint",
    "parse_type",
]

publish(globals())
