"""remap: a copy of any value, with its tensors moved."""

import weakref
from contextlib import suppress
from functools import cached_property
from itertools import islice
from operator import is_
from types import MappingProxyType, MethodType
from typing import Any, Final, overload

from dict_runtime._containers import Entries, Written, bare, same_kind
from dict_runtime._moving.moves import Moves
from dict_runtime._moving.shapes import MANY, REFERENCE, SHAPES, TENSOR, Shape, is_inert
from dict_runtime._moving.walk import Search, owner_of, steps
from ivalue import Device, DeviceLike, Error, InvalidValueError, TypeMismatchError
from ivalue.runtime import MAX_DEPTH, Table, is_torch_device, path_step, too_deep

_OPEN: Final = object()  # in place of the result for a value that is still being walked
_DEVICE_NAMES: Final = ("device", "_device")  # under which an object records where it is


@overload
def remap[T](value: T, mapping: Written, /, *, non_blocking: bool = False) -> T: ...
@overload
def remap[T](value: T, mapping: Entries | DeviceLike, /, *, non_blocking: bool = False) -> T: ...
def remap(value: Any, mapping: Any, /, *, non_blocking: bool = False) -> Any:
    """`value` with each torch tensor moved to where `mapping` sends its device, or to one device.

    Every class is kept, and `value` is never changed. What holds nothing to move is shared with
    it, and what cannot be copied safely is refused with its path.
    """
    step = _STEPS[type(value)]
    mover = _Mover(value, Moves.of(mapping), non_blocking)
    try:
        return step(mover, value, 0) if step else value
    except Error as error:
        error.within("value")
        raise


class _Mover:
    """One call of `remap`. Each step takes a value and its depth, and gives what replaces it."""

    # Few calls need these.
    _journeys: Any = MappingProxyType({})  # where the first `_noted` tensors went, latest first
    _noted = 0
    _record: Any = None  # the device of the innermost open object that records one

    def __init__(self, whole: object, moves: Moves, non_blocking: bool) -> None:
        self.whole = whole
        self.moves, self.target, self.non_blocking = moves, moves.only_target, non_blocking
        self.results: dict[int, Any] = {}  # by the id of each value met
        self.blanks: dict[int, Any] = {}  # twins that a cycle needed before they could be filled
        self.by_address: dict[Any, Any] = {}  # the tensors that have moved

    @cached_property
    def search(self) -> Search:
        return Search(self.moves.leaves, self.whole)

    def tensor(self, tensor: Any, depth: int) -> Any:
        if (target := self.target or self.moves[tensor.device]) is None:
            return tensor
        try:
            address = tensor.data_ptr()
        except RuntimeError:  # it has no memory of its own, as a sparse tensor has none
            address = 0
        if address in self.by_address:  # which is rare, so only now are their layouts compared
            first = self.by_address[address][0]
            self.by_address[_view(first)] = self.by_address[address]
            if known := self.by_address.get(address := _view(tensor)):
                return tensor if known[1] is known[0] else known[1]
        moved = tensor.to(target, non_blocking=True) if self.non_blocking else tensor.to(target)
        self.by_address[address] = tensor, moved
        return moved

    def by_shape(self, value: Any, depth: int) -> Any:
        shape: Any = SHAPES[type(value)]
        if id(value) in self.results or depth == MAX_DEPTH or shape.refusal:
            return self._without_a_walk(value, depth)
        if is_inert(value):
            return self.results.setdefault(id(value), value)
        self.results[id(value)] = _OPEN
        attributes = shape.attributes(value)
        parts, moved = [*shape.contents(value), *attributes.values()], []
        self.results[id(parts)] = parts  # holding them keeps their ids from being used again
        # A part with no tensors of its own still follows a whole that is on the same device.
        record, outer_record, follows = attributes.get("_device"), self._record, False
        if record is not None and is_torch_device(type(record)):
            self._record, follows = record, record == outer_record and self.moves.leaves(record)
        try:
            for part in parts:
                step = _STEPS[type(part)]
                moved.append(step(self, part, depth + 1) if step else part)
        except Error as error:
            error.within(next(islice(steps(shape, value, attributes), len(moved), None)))
            raise
        self._record = outer_record
        twin, count = self.blanks.get(id(value)), len(parts) - len(attributes)
        if twin is None and not follows and all(map(is_, moved, parts)):
            self.results[id(value)] = value
            return value
        attributes = dict(zip(attributes, moved[count:]))
        for name in _DEVICE_NAMES:
            if name in attributes:
                attributes[name] = self._recorded(attributes[name])
            if (position := shape.position_of(name, value)) is not None:
                moved[position] = self._recorded(moved[position])
        blank = shape.blank(value) if twin is None else twin
        twin = shape.with_contents(blank, value, moved[:count])
        shape.set_attributes(twin, value, attributes)
        self.results[id(value)] = twin
        return twin

    # What `by_shape` does, in a third of the time, for the classes that batches are made of.

    def plain_dict(self, value: Any, depth: int) -> Any:
        results, address, twin = self.results, id(value), value
        if address in results or depth == MAX_DEPTH:
            return self._without_a_walk(value, depth)
        if len(value) >= MANY and is_inert(value):
            return results.setdefault(address, value)
        for key in value:
            if type(key) is not str and _STEPS[type(key)]:
                return self.by_shape(value, depth)
        results[address] = _OPEN
        try:
            for key in value:
                step = _STEPS[type(member := value[key])]
                if step and (moved := step(self, member, depth + 1)) is not member:
                    if twin is value:
                        twin = value.copy()
                    twin[key] = moved
        except Error as error:
            error.within(path_step(key))
            raise
        results[address] = twin = self._into_blank(value, twin) if self.blanks else twin
        return twin

    def plain_sequence(self, value: Any, depth: int) -> Any:
        results, address, twin, index = self.results, id(value), value, 0
        if address in results or depth == MAX_DEPTH:
            return self._without_a_walk(value, depth)
        if len(value) >= MANY and is_inert(value):
            return results.setdefault(address, value)
        results[address] = _OPEN
        try:
            for member in value:
                step = _STEPS[type(member)]
                if step and (moved := step(self, member, depth + 1)) is not member:
                    if twin is value:
                        twin = [*value]
                    twin[index] = moved
                index += 1
        except Error as error:
            error.within(path_step(index))
            raise
        if type(value) is tuple:
            twin = tuple(twin)
        results[address] = twin = self._into_blank(value, twin) if self.blanks else twin
        return twin

    def _into_blank(self, value: object, twin: object) -> object:
        if (blank := self.blanks.get(id(value))) is None:
            return twin
        blank.__init__(twin)
        return blank

    def reference(self, reference: Any, depth: int) -> Any:
        """A weak reference or a bound method that leads to a part must lead to the part's twin."""
        owner, is_method = owner_of(reference), type(reference) is MethodType
        is_a_part = id(owner) in self.results or self.search.is_a_part(owner)
        if not is_a_part or (twin := self.by_shape(owner, depth)) is owner:
            return reference
        return MethodType(reference.__func__, twin) if is_method else weakref.ref(twin)

    def _without_a_walk(self, value: Any, depth: int) -> Any:
        """For a value that we have met before, or that we cannot or need not walk."""
        known = self.results.get(id(value), _OPEN)
        if known is not _OPEN:
            return known
        if id(value) in self.blanks:
            return self.blanks[id(value)]
        if not self.search.finds_in(value):
            return value
        shape: Any = SHAPES[type(value)]
        if shape.refusal:
            raise TypeMismatchError(f"cannot copy this {type(value).__name__}: {shape.refusal}")
        if id(value) not in self.results:
            raise too_deep()
        if self.blanks.setdefault(id(value), shape.blank(value)) is None:
            raise InvalidValueError(f"cannot copy this {type(value).__name__}: it contains itself")
        return self.blanks[id(value)]

    def _recorded(self, record: Any) -> Any:
        """An object's record of its device, changed as the device of its tensors has been."""
        latest = islice(reversed(self.by_address.values()), len(self.by_address) - self._noted)
        self._journeys = {tensor.device: moved.device for tensor, moved in latest} | self._journeys
        self._noted = len(self.by_address)
        with suppress(Error):
            was = bare(Device.parse(record))
            for source, target in self._journeys.items():
                if was in (bare(Device(source)), Device(source.type)):
                    return same_kind(record, Device(target))
        return (self.moves[record] or record) if is_torch_device(type(record)) else record


def _view(tensor: Any) -> object:
    """The same for two tensors that show the same memory alike, as a state dict's tied ones do."""
    with suppress(RuntimeError):
        if tensor.data_ptr() and not tensor.requires_grad:  # or else each has its own gradient
            layout = tensor.shape, tensor.stride(), tensor.is_conj(), tensor.is_neg()
            return tensor.data_ptr(), tensor.device, tensor.dtype, type(tensor), layout
    return (id(tensor),)


def _step_for(cls: type) -> Any:
    shape: Shape | None = SHAPES[cls]
    if shape is TENSOR or shape is REFERENCE:
        return _Mover.tensor if shape is TENSOR else _Mover.reference
    if cls in (dict, list, tuple):
        return _Mover.plain_dict if cls is dict else _Mover.plain_sequence
    return shape and _Mover.by_shape


_STEPS: Final = Table(_step_for)
