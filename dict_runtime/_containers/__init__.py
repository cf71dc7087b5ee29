"""The typed containers. The rest of the package reaches them only through these names."""

from dict_runtime._containers.base import (
    Container,
    _unpickle,
    attributes_of,
    blank,
    blank_like,
    filled,
    for_every_class,
)
from dict_runtime._containers.device_map import (
    CPU,
    SINGLE_DEVICE_TYPES,
    DeviceMap,
    DeviceMapError,
    Entries,
    Written,
    bare,
    endpoint,
    same_kind,
    spell,
)
from dict_runtime._containers.dict import Dict
from dict_runtime._containers.entries import columns, is_ordinary_dict, keys_would_merge
from dict_runtime._containers.generic_dict import GenericDict
from dict_runtime._containers.generic_list import GenericList
from dict_runtime._containers.keys import key_checker, takes_boxes
from dict_runtime._containers.list import List, unchecked_list
from dict_runtime._containers.names import class_named
from dict_runtime._containers.subscript import has_constraints, written_parameters

__all__ = [
    "CPU",
    "SINGLE_DEVICE_TYPES",
    "Container",
    "DeviceMap",
    "DeviceMapError",
    "Dict",
    "Entries",
    "GenericDict",
    "GenericList",
    "List",
    "Written",
    "_unpickle",
    "attributes_of",
    "bare",
    "blank",
    "blank_like",
    "class_named",
    "columns",
    "endpoint",
    "filled",
    "for_every_class",
    "has_constraints",
    "is_ordinary_dict",
    "key_checker",
    "keys_would_merge",
    "same_kind",
    "spell",
    "takes_boxes",
    "unchecked_list",
    "written_parameters",
]
