"""The one deep copier. A subclass gives the rules for the leaves.

A copy has a target type. For each target and each class of value, the copier compiles one step: a
function from such a value to its copy. A container's step calls the steps of its members.
"""

import copy
from collections import OrderedDict
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import lru_cache, partial
from operator import is_
from typing import Any

from dict_runtime._containers import Container, DeviceMap, Dict, List, blank_like, filled
from dict_runtime._copy.steps import (
    Plan,
    dict_step,
    list_step,
    mapping_step,
    tuple_step,
    typed_dict_step,
)
from dict_runtime._copy.unions import union_step
from ivalue import (
    DictType,
    Error,
    InvalidValueError,
    ListType,
    OpaqueType,
    TupleType,
    Type,
    TypedDictType,
    UnionType,
    VariadicTupleType,
    parse_type,
)
from ivalue.runtime import (
    ANY,
    Box,
    Step,
    Walk,
    alternatives,
    checker,
    classify_class,
    derives_from,
    holds,
    level,
    nearest_member,
    once,
    require,
    show,
)


class Copier:
    """Copies lists, dicts and tuples, and keeps shared ones shared."""

    untouched: Type = parse_type("Union[None, bool, number, str, Device, Tensor]")
    """The leaves that `leaf` would leave as they are where the target is Any."""

    def __init__(self) -> None:
        self.plan: Callable[[Type], Plan] = lru_cache(maxsize=1024)(self._plan)

    def copy(self, value: object, target: Type = ANY, walk: Walk | None = None) -> Any:
        """The copy. With a `walk` or with no target, an error's path starts with "value"."""
        try:
            return self.plan(target)[type(value)](value, walk or Walk())
        except Error as error:
            if error.path:
                error.within("value" if walk or target is ANY else show(target))
            raise

    # The rules that a subclass may change

    def leaf(self, target: Type, cls: type) -> Step:
        """The step for a value that is not a container, or not one that `target` takes."""
        numpys = _numpy_classes(target) if cls in (bool, int, float, complex, str) else []
        if numpys and isinstance(target, OpaqueType):
            return lambda number, walk: _numpy_scalar(target.cls, number)
        if alike := [it for it in numpys if classify_class(it)[0].cls is cls]:  # in a union
            return lambda it, walk: it if holds(target, it) else _numpy_scalar(alike[0], it)
        check = checker(target).full_check
        return lambda value, walk: check(value)

    def key_plan(self, target: Type) -> Plan:
        """How to copy the keys of a dict."""
        return self.plan(target)

    def box(self, target: Type, cls: type) -> Step:
        """The step for an IValue or a boxed view: it is opened, unless the target takes boxes."""
        plan = self.plan(target)
        if target is ANY:
            return lambda box, walk: cls(plan.run(box._value, walk))
        if any(_is_instance_type(cls, member) for member in alternatives(target)):
            return lambda box, walk: box
        return lambda box, walk: plan.run(box._value, walk)

    def untyped(self, cls: Any) -> Step | None:
        """The step for a container whose type the target leaves open."""
        return _keeping_class(cls, self.key_plan(ANY), self.plan(ANY))

    def typed(self, target: Type, cls: type) -> Step | None:
        """The step for a container of the class `cls`, or None if `target` does not take it."""
        match target:
            case ListType(element, plain) if issubclass(cls, list):
                return list_step(cls, list if plain else List.of(element), self.plan(element))
            case DictType(key, value, plain) if issubclass(cls, Mapping):
                made = dict if plain else Dict.of(key, value)
                return dict_step(cls, made, self.key_plan(key), self.plan(value))
            case TupleType(members) if issubclass(cls, tuple):
                return tuple_step(cls, tuple, target, [*map(self.plan, members)])
            case VariadicTupleType(element) if issubclass(cls, tuple):
                return list_step(cls, tuple, self.plan(element))
            case TypedDictType() if issubclass(cls, Mapping):
                return typed_dict_step(target, self.plan)
            case OpaqueType(base, fields=TupleType() as fields) if issubclass(cls, tuple):
                plans = [*map(self.plan, fields.members)]
                if issubclass(cls, base):
                    return tuple_step(cls, tuple, fields, plans)
                if _field_names(cls) in (None, _field_names(base)):  # or it would rename them
                    return tuple_step(cls, base, fields, plans)
            case OpaqueType() if _is_standard(target):
                return self._standard_step(target, cls)
            case OpaqueType(base) if issubclass(cls, base):
                return self.untyped(cls) if issubclass(cls, Container) else self.leaf(target, cls)
            case OpaqueType(base) if issubclass(base, List) and issubclass(cls, list):
                step = list_step(cls, list, self.plan(base.element_type))
                return lambda value, walk: filled(base(), step(value, walk))
            case OpaqueType(base) if issubclass(base, Dict) and issubclass(cls, Mapping):
                # A DeviceMap reads every spelling itself.
                key, value = (ANY, ANY) if issubclass(base, DeviceMap) else _parameters(base)
                return mapping_step(
                    self.key_plan(key), self.plan(value), lambda _, *parts: filled(base(), *parts)
                )
        return None

    def kept(self, target: Type) -> list[Type]:
        """The members of `target` whose values, if they fit as they are, need no work."""
        members = alternatives(self.untouched if target is ANY else target)
        return [member for member in members if not member.contains(_may_need_copying)]

    def step(self, target: Type, cls: type) -> Step:
        """The step for any value. The other rules are its parts."""
        if issubclass(cls, Box):
            return self.box(target, cls)
        return self._container_step(target, cls) or self.leaf(target, cls)

    # Compiling

    def _plan(self, target: Type) -> Plan:
        if target is not ANY and ANY in alternatives(target):
            return self.plan(ANY)
        return Plan(partial(self.step, target), self.kept(target))

    def _container_step(self, target: Type, cls: type) -> Step | None:
        if target is not ANY and not issubclass(cls, list | tuple | Mapping):
            return None
        if isinstance(target, UnionType):
            return self._union_step(target, cls)
        step = self.untyped(cls) if target is ANY else self.typed(target, cls)
        if step and issubclass(cls, OrderedDict | Dict):
            step = _keeping_metadata(step)
        return step and memoised(step, target)

    def _standard_step(self, target: OpaqueType, cls: type) -> Step | None:
        """For a target such as `Sequence[int]`. Only an OrderedDict is made from another class."""
        parts, check = target.arguments or (ANY, ANY), checker(target).full_check
        if not issubclass(cls, target.cls):
            if not (target.cls is OrderedDict and issubclass(cls, Mapping)):
                return None
            plain = dict_step(cls, dict, self.key_plan(parts[0]), self.plan(parts[1]))
            return lambda mapping, walk: OrderedDict(plain(mapping, walk))
        if cls in (list, tuple) or (cls in (dict, OrderedDict) and len(parts) == 2):
            keys = self.key_plan(parts[0] if issubclass(cls, dict) else ANY)
            return _keeping_class(cls, keys, self.plan(parts[-1]))
        step = self.untyped(cls)  # a subclass may have its own types, so no member is converted
        return lambda value, walk: step(check(value), walk) if step else check(value)

    def _union_step(self, union: UnionType, cls: type) -> Step | None:
        own = nearest_member(union, cls) or getattr(cls, "_ivalue_type", None)
        members = (own,) if own and own in union.members else union.members
        steps = {member: step for member in members if (step := self._container_step(member, cls))}
        return union_step(union, steps) if len(steps) > 1 else next(iter(steps.values()), None)


def memoised(step: Step, target: Type) -> Step:
    """`step`, run once for each container. Where `target` allows a cycle, it also looks for one."""
    if target.contains(_is_open_ended):
        return level(step, job=target)
    return step if isinstance(target, TupleType) else once(step, job=target)  # its type bounds it


def _keeping_class(cls: type, keys: Plan, members: Plan) -> Step | None:
    if cls is dict:
        return dict_step(cls, dict, keys, members)
    if issubclass(cls, dict):
        return mapping_step(keys, members, _dict_like)
    if issubclass(cls, tuple):
        return list_step(cls, tuple, members)
    if issubclass(cls, list):
        step = list_step(cls, list, members)
        return step if cls is list else lambda value, walk: _list_like(value, step(value, walk))
    return None


def _keeping_metadata(step: Step) -> Step:
    """Without the `_metadata` of its state dict, a module would migrate its weights once more."""

    def copy_state_dict(original: Any, walk: Walk) -> Any:
        made = step(original, walk)
        if hasattr(original, "_metadata") and isinstance(made, dict):
            made = OrderedDict(made) if type(made) is dict else made
            vars(made)["_metadata"] = copy.deepcopy(original._metadata)
        return made

    return copy_state_dict


def _list_like(original: list[Any], members: list[Any]) -> Any:
    if isinstance(original, List):
        return filled(blank_like(original), members)
    twin = copy.copy(original)
    twin[:] = members
    return twin


def _dict_like(original: Any, keys: list[Any], values: list[Any]) -> Any:
    if isinstance(original, Dict):
        return filled(blank_like(original), keys, values)
    twin = copy.copy(original)  # which keeps its attributes
    if getattr(original, "__dict__", None) is original:  # they are its entries
        object.__setattr__(twin, "__dict__", twin)
    if not all(map(is_, keys, original)):
        twin.clear()
    for key, value in zip(keys, values):
        twin[key] = value
    return twin


def _field_names(cls: type) -> object:
    return getattr(cls, "_fields", None)


def _parameters(cls: type[Dict[Any, Any]]) -> tuple[Type, Type]:
    return cls.key_type, cls.value_type


def _is_instance_type(cls: type, target: Type) -> bool:
    return isinstance(target, OpaqueType) and issubclass(cls, target.cls)


def _is_standard(target: OpaqueType) -> bool:
    """Whether it is a collection of Python's own library, which a list, dict or tuple may be."""
    return target.cls.__module__ in ("collections", "collections.abc")


def _is_open_ended(part: Type) -> bool:
    """Whether a value of this type may nest to any depth, or contain itself."""
    if isinstance(part, TypedDictType):
        types, _, extra = part.entries
        return bool(extra) or any(it.contains(_may_be_anything) for it in types.values())
    return _may_be_anything(part)


def _may_be_anything(part: Type) -> bool:
    return part is ANY or isinstance(part, OpaqueType | TypedDictType)


def _may_need_copying(part: Type) -> bool:
    if isinstance(part, OpaqueType):
        return issubclass(part.cls, Container) or part.fields is not None or _is_standard(part)
    return part is ANY or isinstance(part, ListType | DictType | TypedDictType)


def _numpy_classes(target: Type) -> list[type]:
    classes = [it.cls for it in alternatives(target) if isinstance(it, OpaqueType)]
    return [cls for cls in classes if derives_from(cls, "numpy", "generic")]


def _numpy_scalar(cls: type, data: object) -> object:
    payload = checker(classify_class(cls)[0].type).check(data)
    with suppress(ArithmeticError, TypeError, ValueError), require("numpy").errstate(all="raise"):
        if (made := cls(payload)).item() == payload or payload != payload:
            return made
    raise InvalidValueError(f"no {cls.__name__} holds {show(data)} exactly")
