"""What `torch.load` needs in order to read our values in its default, safe mode."""

from typing import Any, Final

import ivalue
from dict_runtime._containers import (
    Container,
    DeviceMap,
    Dict,
    GenericDict,
    GenericList,
    List,
    _unpickle,
)
from ivalue import Device, IValue, Type


class _OurContainers:
    """Equals each class such as `Dict[str, int]`. torch sets the state only of an object whose
    class is on its list, and reads the whole list each time, so one entry stands for them all."""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, type) and issubclass(other, Container) and other._is_ours

    __hash__ = object.__hash__


_TYPES: Final = [it for it in vars(ivalue).values() if getattr(it, "__base__", None) is Type]
# Each only builds a value of ours from its arguments.
_SAFE_TO_CALL: Final[list[Any]] = [
    *(Device, IValue, ivalue._type_like, *_TYPES),
    *(Dict, List, GenericDict, GenericList, _unpickle),
]
# With their names, these are not the entries that `with safe_globals([Device])` adds and removes.
ALLOWED: Final[list[tuple[object, str]]] = [
    *((it, f"{it.__module__.partition('.')[0]}.{it.__name__}") for it in _SAFE_TO_CALL),
    (DeviceMap, "dict_runtime.rpc.DeviceMap"),
    (_OurContainers(), "dict_runtime.Dict[...]"),
]
