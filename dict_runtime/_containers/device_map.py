"""DeviceMap: which of a peer's devices each of ours sends to."""

from collections.abc import Callable, Collection, Iterable, Mapping
from functools import lru_cache
from typing import TYPE_CHECKING, Any, Final, Protocol, Self, overload

from dict_runtime._containers.dict import Dict
from dict_runtime._containers.entries import columns
from dict_runtime._containers.views import Translating, Values
from ivalue import Device, DeviceLike, Error, InvalidValueError, NotFoundError, TypeMismatchError
from ivalue.runtime import LOCK, MAX_INDEX, Checker, describe, is_integer, is_torch_device, show

if TYPE_CHECKING:
    from _collections_abc import dict_values


CPU: Final = Device("cpu")
SINGLE_DEVICE_TYPES: Final = ("cpu", "meta", "mps")  # torch writes these with or without an index

_lookup: Final[Callable[..., Any]] = dict.get


class DeviceMapError(InvalidValueError):
    """Entries that no one-to-one map can hold."""


class SupportsItems(Protocol):
    """A mapping of devices. `Mapping` is invariant in its key, and refuses `dict[int, int]`."""

    def items(self) -> Iterable[tuple[DeviceLike, DeviceLike]]: ...
    def keys(self) -> Iterable[DeviceLike]: ...
    def __getitem__(self, source: Any, /) -> DeviceLike: ...


# Signatures take a mixed literal, such as `{0: "cpu", "cuda:1": 0}`, only as this exact Mapping.
type Written = Mapping[DeviceLike, DeviceLike]
type Entries = SupportsItems | Iterable[tuple[DeviceLike, DeviceLike]]


def endpoint(spelling: Any) -> Device:
    """The device that `spelling` means as a source or a target."""
    try:
        return _endpoint_cached(spelling)
    except TypeError:  # it is of a class that is not cached, or is no device
        pass
    return _endpoint(spelling)


def _endpoint(spelling: DeviceLike) -> Device:
    device = Device.parse(spelling)
    if device.type == "cpu":
        return CPU  # torch accepts `cpu:0` in a map, and then dies of it
    if device.index is None and device.type in SINGLE_DEVICE_TYPES:
        return Device(device.type, 0)
    if device.index is None:
        raise DeviceMapError(
            f"{show(spelling)} needs an index, as in '{device.type}:0': "
            "a map cannot follow the current device"
        )
    return device


def _endpoint_if_cacheable(spelling: DeviceLike) -> Device:
    # To keep other classes out is quicker than `typed=True`, and also keeps True from matching 1.
    cls = type(spelling)
    if not (cls in (int, str, Device) or is_torch_device(cls)):
        raise TypeError
    return _endpoint(spelling)


_endpoint_cached: Final[Callable[[Any], Device]] = lru_cache(maxsize=4096)(_endpoint_if_cacheable)


class DeviceMap(Translating[Device, Device], Dict[Device, Device], ours=True):
    """A one-to-one `Dict[Device, Device]`: `DeviceMap({0: 1, "cuda:1": "cpu"})`.

    Every method takes ints, `torch.device`s, and every spelling that `Device.parse` takes.
    """

    __slots__ = ("_source_index",)

    _key_checker = _value_checker = Checker(endpoint)
    # The source of each target. A deletion leaves its entry behind, so read it by `_source_of`.
    _source_index: dict[Device, Device]

    @overload
    def __init__(self, entries: Written, /, **keywords: DeviceLike) -> None: ...
    @overload
    def __init__(self, entries: Entries = (), /, **keywords: DeviceLike) -> None: ...
    def __init__(self, entries: Any = (), /, **keywords: DeviceLike) -> None:
        self._store_checked(self._checked_entries(entries, keywords))

    @classmethod
    def identity(cls, count: int) -> Self:
        """Maps each of the first `count` GPUs to itself."""
        if not is_integer(count):
            raise TypeMismatchError(f"expected a number of GPUs, got {describe(count)}")
        if not 0 <= int(count) <= MAX_INDEX + 1:
            raise DeviceMapError(
                f"a number of GPUs cannot be {show(count)}; it runs from 0 to {MAX_INDEX + 1}"
            )
        return cls((gpu, gpu) for gpu in map(Device, range(count)))

    def inverse(self) -> Self:
        """The map from targets to sources, by which replies travel."""
        return self._with_entries(
            {target: source for source, target in self._raw_entries().items()}
        )

    @overload
    def then(self, other: Written, /) -> Self: ...
    @overload
    def then(self, other: Entries, /) -> Self: ...
    def then(self, other: Any, /) -> Self:
        """This map followed by `other`, which must have an entry for each of our targets."""
        onward, composed = _as_map(other)._raw_entries(), self._raw_entries()
        for source, target in composed.items():
            if target not in onward:
                raise DeviceMapError(
                    f"{source} goes to {target}, which has no entry in the second map; add one"
                )
            composed[source] = onward[target]
        return self._with_entries(composed)

    @overload
    def merge(self, other: Written, /) -> Self: ...
    @overload
    def merge(self, other: Entries, /) -> Self: ...
    def merge(self, other: Any, /) -> Self:
        """A new map with the entries of both. Unlike `|`, it refuses to re-aim a source."""
        merged = self._raw_entries()
        for source, target in _as_map(other)._raw_entries().items():
            if merged.setdefault(source, target) is not target:
                raise DeviceMapError(
                    f"{source} goes to {merged[source]} already, so it cannot also go to {target}"
                )
        return self._with_entries(merged)

    def to_torch(self) -> dict[Any, Any]:
        """A plain dict of `torch.device`s, as `set_device_map` takes."""
        return {
            source.to_torch(): target.to_torch() for source, target in self._raw_entries().items()
        }

    # Reading. A Device that is present is found by `dict` itself, with no call of ours.

    def __missing__(self, source: DeviceLike, /) -> Device:
        try:
            target: Device | None = _lookup(self, _endpoint_cached(source))
        except TypeError, ValueError:
            target = _lookup(self, _find(source))
        if target is None:
            raise self._no_such_key(source)
        return target

    def _no_such_key(self, source: object) -> NotFoundError:
        error = super()._no_such_key(source)
        try:
            error.reason = f"{endpoint(source)} has no entry; the sources are {show([*self])}"
        except Error as unreadable:
            error.reason = unreadable.reason
        return error

    def __contains__(self, source: object, /) -> bool:
        return dict.__contains__(self, source) or dict.__contains__(self, _find(source))

    @overload  # type: ignore[override]
    def get(self, source: DeviceLike, /) -> Device | None: ...
    @overload
    def get[T](self, source: DeviceLike, default: T, /) -> Device | T: ...
    def get(self, source: Any, default: Any = None, /) -> Any:
        """The target of `source`, or `default`.

        `torch.load` asks `get(x, x)`, with text or a `torch.device`, and is answered in kind.
        """
        target = _lookup(self, source) or _lookup(self, _find(source))
        if target is None:
            return default
        return same_kind(source, target) if source is default else target

    def values(self) -> "dict_values[Device, Device]":  # noqa: UP037 (generic only for mypy)
        """A live view of the targets. Like the other views, it reads every spelling."""
        return Values(self)  # type: ignore[return-value]

    def _find_key(self, key: Any) -> object:
        return _find(key) or key

    def _find_value(self, value: Any) -> object:
        return _find(value) or value

    # Writing

    def __setitem__(self, source: DeviceLike, target: DeviceLike, /) -> None:
        try:
            if _lookup(self, source) is target is not None:  # it is there already
                return
            source, target = _endpoint_cached(source), _endpoint_cached(target)
        except TypeError, ValueError:  # the full check says what is wrong, and where
            source, target = self._checked_entry(source, target)
        with LOCK:
            if self and not self._source_of(target):  # as it nearly always is, the target is free
                self._source_index[target] = source
                dict.__setitem__(self, source, target)
            else:
                self._store_checked({source: target})

    def setdefault(self, source: DeviceLike, target: DeviceLike, /) -> Device:
        """The target of `source`, which becomes `target` if it has none."""
        key, default = self._checked_entry(source, target)
        with LOCK:
            found: Device | None = dict.get(self, key)
            if found is None:
                self._store_checked({key: default})
        return found or default

    def _checked_entries(self, entries: Any, keywords: Mapping[str, object]) -> dict[Any, Any]:
        sources, targets = columns(entries, keywords)
        try:
            checked = dict(zip(map(_endpoint_cached, sources), map(_endpoint_cached, targets)))
            if len(checked) == len(sources):
                return checked
        except TypeError, ValueError:  # the full check says what is wrong, and where
            pass
        return self._checked_columns(sources, targets, False, type(self).__name__)

    def _judge_repeats(
        self, keys: Collection[Any], values: Collection[Any], distinct: bool
    ) -> None:
        """Two spellings of one source must have one target."""
        seen: dict[Device, tuple[object, object]] = {}
        for source, target in zip(keys, values):
            earlier, its_target = seen.setdefault(endpoint(source), (source, target))
            if endpoint(its_target) is not endpoint(target):
                raise DeviceMapError(
                    f"{show(earlier)}: {show(its_target)} and {show(source)}: {show(target)} "
                    f"give {endpoint(source)} two targets; keep one of them"
                )

    def _store_checked(self, checked: dict[Any, Any]) -> None:
        """Judge an update by its result, so that one update can swap two targets."""
        sources = {target: source for source, target in checked.items()}
        if len(sources) < len(checked):
            for source, target in checked.items():
                if sources[target] is not source:
                    raise _shared_target(source, sources[target], target)
        with LOCK:
            if self:
                for target, source in sources.items():
                    holder = self._source_of(target)
                    if holder and holder not in checked:
                        raise _shared_target(holder, source, target)
                self._source_index.update(sources)
            else:
                self._source_index = sources
            dict.update(self, checked)

    def _source_of(self, target: Device) -> Device | None:
        source = self._source_index.get(target)
        return source if source and dict.get(self, source) is target else None

    def __repr__(self) -> str:
        return f"{type(self).__name__}({spell(self)})"

    if TYPE_CHECKING:  # Dict's own methods serve, and take more spellings than it declares

        def __getitem__(self, source: DeviceLike, /) -> Device: ...
        def __delitem__(self, source: DeviceLike, /) -> None: ...

        @overload
        def pop(self, source: DeviceLike, /) -> Device: ...
        @overload
        def pop[T](self, source: DeviceLike, default: T, /) -> Device | T: ...
        def pop(self, source: Any, default: Any = ..., /) -> Any: ...

        @overload  # type: ignore[override]
        def update(self, entries: Written, /, **keywords: DeviceLike) -> None: ...
        @overload
        def update(self, entries: Entries = (), /, **keywords: DeviceLike) -> None: ...
        def update(self, entries: Any = (), /, **keywords: Any) -> None: ...

        @overload  # type: ignore[override]
        def __or__(self, other: Written, /) -> Self: ...
        @overload
        def __or__(self, other: SupportsItems, /) -> Self: ...
        def __or__(self, other: Any, /) -> Self: ...

        @overload  # type: ignore[override, misc]
        def __ior__(self, entries: Written, /) -> Self: ...
        @overload
        def __ior__(self, entries: Entries, /) -> Self: ...
        def __ior__(self, entries: Any, /) -> Self: ...  # type: ignore[misc]

        @classmethod
        def fromkeys(cls, sources: Iterable[DeviceLike], target: DeviceLike, /) -> Self: ...  # type: ignore[override]


def bare(device: Device) -> Device:
    """`device`, with no index if its type has only the one."""
    return Device(device.type) if device.type in SINGLE_DEVICE_TYPES else device


def same_kind(source: object, target: Device) -> object:
    """`target` as text or as a `torch.device`, if that is what `source` is."""
    if isinstance(source, str):
        return str(bare(target))
    return bare(target).to_torch() if is_torch_device(type(source)) else target


def spell(entries: DeviceMap) -> dict[str, str]:
    return {str(source): str(target) for source, target in entries._raw_entries().items()}


def _as_map(entries: Any) -> DeviceMap:
    return entries if isinstance(entries, DeviceMap) else DeviceMap(entries)


def _find(spelling: object) -> Device | None:
    try:
        return endpoint(spelling)
    except Error:
        return None


def _shared_target(first: Device, second: Device, target: Device) -> DeviceMapError:
    return DeviceMapError(
        f"{first} and {second} both go to {target}; "
        "give each its own target, since replies return by the inverse"
    )
