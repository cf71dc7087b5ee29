"""What an object holds, and how to make its twin: all that `remap` and `devices_of` go by.

The rule is Python's own. An object is the contents of the builtin container that it extends, if
any, and its attributes. A twin is made from those, with no call of the class's own code, which
might copy too much, too little or nothing at all.
"""

import gc
import operator
import types
import weakref
from collections import OrderedDict, defaultdict, deque
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from itertools import chain
from typing import Any, Final, Generic

from dict_runtime._containers import Container, columns, filled, keys_would_merge
from ivalue import Device, Type
from ivalue.runtime import Table, derives_from, is_written_in_python, path_step

# Code, and what only refers to the state of the whole process.
_NOT_LOOKED_INTO: Final = (
    *(type, types.ModuleType, types.FunctionType, types.BuiltinFunctionType),
    *(types.CodeType, types.FrameType, types.TracebackType, Type, Device),
)
_SCALARS: Final = (types.NoneType, bool, int, float, complex, str, bytes, bytearray, range)
MANY: Final = 64  # parts, past which it pays to ask first whether any of them could matter


class Shape:
    """Of an object that has only attributes. Each subclass adds the contents of one builtin."""

    def __init__(self, cls: type, builtin: Any = object) -> None:
        self.cls, self.builtin = cls, builtin
        self.has_dict = bool(cls.__dictoffset__)
        self.has_own_copy = hasattr(cls, "__copy__") and builtin is object
        self.skipped = getattr(cls, "_cache_names", ()) if issubclass(cls, Container) else ()
        self.slots = {
            name: slot
            for base in cls.__mro__
            if is_written_in_python(base) or base is defaultdict
            for name, slot in vars(base).items()
            if isinstance(slot, types.MemberDescriptorType)
        }
        self.refusal = ""
        """Why no twin can be made, if none can."""
        if hasattr(cls, "__del__"):
            self.refusal = "its __del__ would also run for the copy; remap its tensors yourself"
        if derives_from(cls, "torch.optim", "Optimizer"):
            self.refusal = "the copy would train no model; remap its state_dict()"

    def contents(self, value: Any) -> Collection[Any]:
        return ()

    def steps(self, value: Any) -> Iterator[str]:
        """The step in a path to each of the contents."""
        return map(path_step, range(len(self.contents(value))))

    def attributes(self, value: Any) -> dict[str, Any]:
        in_dict = object.__getattribute__(value, "__dict__") if self.has_dict else {}
        found = {} if in_dict is value else dict(in_dict)  # or else they are its contents
        for name, slot in self.slots.items():
            with suppress(AttributeError):
                found[name] = slot.__get__(value)
        for name in self.skipped:
            found.pop(name, None)
        return found

    def position_of(self, name: str, value: Any) -> int | None:
        """Where the attribute `name` lies among the contents, if it does."""
        return None

    def blank(self, value: Any) -> Any:
        """An empty twin, or None if it can be made only with its contents."""
        return self.builtin.__new__(self.cls)

    def with_contents(self, blank: Any, value: Any, contents: list[Any]) -> Any:
        return blank

    def whole(self, twin: Any, members: list[Any]) -> Any:
        """Tied tensors move as one, so a set, or a dict's keys, could lose one of them."""
        if self.builtin.__len__(twin) < len(members):
            raise keys_would_merge(members, members)
        return twin

    def set_attributes(self, twin: Any, value: Any, attributes: dict[str, Any]) -> None:
        if self.has_dict and object.__getattribute__(value, "__dict__") is value:
            object.__setattr__(twin, "__dict__", twin)
        before = self.attributes(value) if self.has_own_copy else {}
        for name, attribute in attributes.items():
            # A class that has a `__copy__` keeps tables which even a shallow copy must not share.
            is_shared = name in before and before[name] is attribute
            if is_shared and type(attribute) in (dict, list, set):
                attribute = attribute.copy()
            if name in self.slots:
                self.slots[name].__set__(twin, attribute)
            else:
                object.__getattribute__(twin, "__dict__")[name] = attribute


class _Collection(Shape):
    """A list, a deque or a set."""

    def contents(self, value: Any) -> Collection[Any]:
        return value if self.cls is list else [*self.builtin.__iter__(value)]

    def with_contents(self, blank: Any, value: Any, contents: list[Any]) -> Any:
        self.builtin.__init__(blank, contents, *[value.maxlen] if self.builtin is deque else [])
        return self.whole(blank, contents)


class _Frozen(_Collection):
    """A tuple or a frozenset."""

    def position_of(self, name: str, value: Any) -> int | None:
        fields = getattr(self.cls, "_fields", ())
        return fields.index(name) if name in fields else None

    def blank(self, value: Any) -> None:
        return None

    def with_contents(self, blank: None, value: Any, contents: list[Any]) -> Any:
        if is_written_in_python(self.cls):
            return self.whole(self.builtin.__new__(self.cls, contents), contents)
        return self.whole(self.cls(contents), contents)  # such as the result of `topk`


class _Dict(Shape):
    """Its contents are its values, and then its keys if those may hold tensors."""

    def __init__(self, cls: type, builtin: Any) -> None:
        super().__init__(cls, builtin)
        self.is_typed = issubclass(cls, Container)
        self.is_in_python = is_written_in_python(cls)

    def contents(self, value: Any) -> Collection[Any]:
        values, keys = [*self.builtin.values(value)], self._keys(value)
        return values + keys if _any_to_look_into(keys) else values

    def position_of(self, name: str, value: Any) -> int | None:
        is_both = self.has_dict and self.builtin.__contains__(value, name) and name in vars(value)
        return self._keys(value).index(name) if is_both else None

    def _keys(self, value: Any) -> list[Any]:
        return columns(value)[0] if self.is_typed else [*self.builtin.keys(value)]

    def steps(self, value: Any) -> Iterator[str]:
        keys = self._keys(value)
        in_keys = range(len(self.contents(value)) - len(keys))
        return chain(map(path_step, keys), (f".keys()[{position}]" for position in in_keys))

    def with_contents(self, blank: Any, value: Any, contents: list[Any]) -> Any:
        count = self.builtin.__len__(value)
        return self._with_entries(blank, contents[count:] or self._keys(value), contents[:count])

    def _with_entries(self, blank: Any, keys: list[Any], values: list[Any]) -> Any:
        if self.is_typed:
            return filled(blank, keys, values)
        store = self.builtin.__setitem__ if self.is_in_python else operator.setitem
        for key, member in zip(keys, values):
            store(blank, key, member)
        return self.whole(blank, keys)


class _FrozenDict(_Dict):
    def blank(self, value: Any) -> None:
        return None

    def _with_entries(self, blank: None, keys: list[Any], values: list[Any]) -> Any:
        return self.whole(self.builtin.__new__(self.cls, zip(keys, values)), keys)


class _Native(Shape):
    """A class that is written in C. The collector sees what it holds, but none can rebuild it."""

    def __init__(self, cls: type, builtin: type) -> None:
        super().__init__(cls, builtin)
        self.has_dict, self.slots = False, {}
        self.refusal = f"a {builtin.__name__} cannot be rebuilt; remap its tensors yourself"

    def contents(self, value: Any) -> Collection[Any]:
        if derives_from(self.cls, "numpy", "ndarray"):
            return value.ravel().tolist() if value.dtype.hasobject else ()
        if derives_from(self.cls, "torch._C", "ScriptDict"):
            return [*chain.from_iterable(value.items())]
        if derives_from(self.cls, "torch._C", "ScriptList"):
            return [*value]
        return gc.get_referents(value)

    def steps(self, value: Any) -> Iterator[str]:
        return (f".<part {n}>" for n in range(len(self.contents(value))))


class _Proxy(_Native):
    def __init__(self, cls: type) -> None:
        super().__init__(cls, cls)
        self.refusal = ""

    def steps(self, value: Any) -> Iterator[str]:
        return iter([""])

    def blank(self, value: Any) -> None:
        return None

    def with_contents(self, blank: None, value: Any, contents: list[Any]) -> Any:
        return self.cls(*contents)


class _Module(Shape):
    """To move a module is to change it in place. Its paths are those of its state dict."""

    def __init__(self, cls: type) -> None:
        super().__init__(cls)
        self.refusal = "it is a module; call its .to(), or remap its state_dict()"

    def attributes(self, value: Any) -> dict[str, Any]:
        found = super().attributes(value)
        tables = [found.pop(name, {}) for name in ("_parameters", "_buffers", "_modules")]
        return {name: member for table in tables for name, member in table.items()} | found


class _PackedSequence(_Frozen):
    """torch wants its `batch_sizes` on the CPU, wherever the rest is."""

    def contents(self, value: Any) -> Collection[Any]:
        return [value[0], None, *value[2:]]

    def with_contents(self, blank: None, value: Any, contents: list[Any]) -> Any:
        return tuple.__new__(self.cls, [contents[0], value[1], *contents[2:]])


TENSOR: Final = Shape(object)
REFERENCE: Final = Shape(object)  # is not looked into, but follows its object into the copy

_BY_BUILTIN: Final[dict[type, Callable[[type, Any], Shape]]] = {
    **dict.fromkeys([object, types.SimpleNamespace], Shape),
    **dict.fromkeys([list, deque, set], _Collection),
    **dict.fromkeys([tuple, frozenset], _Frozen),
    **dict.fromkeys([dict, OrderedDict, defaultdict], _Dict),
    frozendict: _FrozenDict,
}


def _shape_of(cls: type) -> Shape | None:
    """None for a class whose instances we do not look into."""
    is_logger = derives_from(cls, "logging", "Logger")
    if cls in _SCALARS or issubclass(cls, _NOT_LOOKED_INTO) or is_logger:
        return None
    if derives_from(cls, "torch", "Tensor"):
        return TENSOR
    if derives_from(cls, "torch.nn", "Module"):
        return _Module(cls)
    if derives_from(cls, "torch.nn.utils.rnn", "PackedSequence"):
        return _PackedSequence(cls, tuple)
    if cls is weakref.ref or cls is types.MethodType:
        return REFERENCE
    if cls is types.MappingProxyType:
        return _Proxy(cls)
    native = next(it for it in cls.__mro__ if not is_written_in_python(it) and it is not Generic)
    builtin = tuple if native is cls and issubclass(cls, tuple) else native
    return _BY_BUILTIN.get(builtin, _Native)(cls, builtin)


SHAPES: Final = Table(_shape_of)


def is_inert(value: Any) -> bool:
    """A quick sign that a long container, such as a vocabulary, holds nothing to look into."""
    if type(value) not in (list, dict, set, tuple) or len(value) < MANY:
        return False
    parts = [*value, *value.values()] if type(value) is dict else value
    classes = {*filter(SHAPES.__getitem__, {*map(type, parts)})}
    if classes == {tuple}:
        return not _any_to_look_into(chain.from_iterable(it for it in parts if type(it) is tuple))
    return not classes


def _any_to_look_into(parts: Iterable[object]) -> bool:
    return any(map(SHAPES.__getitem__, set(map(type, parts))))
