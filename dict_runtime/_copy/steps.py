"""The steps that copy each kind of container, given the plans for its members.

The common steps are compiled from templates, so that a member that needs no work costs no call.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, Final

from dict_runtime._containers import Dict, columns, filled, key_checker, keys_would_merge
from ivalue import Error, TupleType, Type, TypedDictType, TypeMismatchError
from ivalue.runtime import (
    UNGUARDED,
    Code,
    Step,
    Table,
    Walk,
    checker,
    code,
    compile_function,
    each,
    each_key,
    join,
    key_check,
    keys_in_trial_order,
    mismatch,
    path_step,
    token,
    tuple_like,
    union_of,
)

_COPY_LIST: Final = """
def copy_list(value, walk):
    copies = []
    try:
        for member in value:
            copies.append({copy_of_member})
    except {Error} as error:
        raise error.within({path_step}(len(copies)))
    {finish}
"""
_COPY_TUPLE: Final = """
def copy_tuple(value, walk):
    if len(value) != {length}:
        raise {mismatch}({target}, value)
    copies = []
    try:
        {append_copies}
    except {Error} as error:
        raise error.within({path_step}(len(copies)))
    {finish}
"""
_COPY_DICT: Final = """
def copy_dict(value, walk):
    copies, keys_changed = {{}}, False
    for key, member in value.items():
        place = key
        if not {key_fits}:
            place, keys_changed = {copy_key}(key, walk), True
        try:
            copies[place] = {copy_of_member}
        except {Error} as error:
            raise error.within({path_step}(key))
    if keys_changed and len(copies) < len(value):
        return {copy_mapping}(value, walk)  # which names the keys that have merged
    {finish}
"""
_COPY_TYPED_DICT: Final = """
def copy_typed_dict(value, walk):
    if (copies := {{**value}}).keys() != {known}:
        {check_keys}(value)
    try:
        {entries}
    except {Error} as error:
        raise error.within({path_step}(key))
    return copies
"""
_COPY_ENTRY: Final = "if (key := {name}) in copies: member = copies[key]; copies[key] = {it}"
_COPY_OTHERS: Final = "for key in copies.keys() - {known}: copies[key] = {it}"


class Plan(Table[type, Step]):
    """How to copy values into one type: a step for each class, compiled when it is first met."""

    def __init__(self, compile_step: Callable[[type], Step], kept: list[Type]) -> None:
        super().__init__(compile_step)
        # Its guard is true of the values that are their own copies.
        self.kept = checker(union_of(kept)) if kept else UNGUARDED
        self.copy_of = code(
            "($ if {kept} else {plan}[type($)]($, walk))", kept=self.kept.guard, plan=self
        )

    def run(self, value: object, walk: Walk) -> Any:
        return self[type(value)](value, walk)


def list_step(source: type, cls: type, members: Plan) -> Step:
    """From a sequence of the class `source`, makes a `list`, a `tuple` or a `List[T]`."""
    copy_of_member = members.copy_of.of("member")
    return _compile(_COPY_LIST, copy_of_member=copy_of_member, finish=_finish(source, cls))


def tuple_step(source: type, cls: type, target: TupleType, members: list[Plan]) -> Step:
    """Makes a `list`, a `tuple` or a named tuple, with a plan for each member."""
    appends = [
        code("copies.append({it})", it=plan.copy_of.of(f"value[{position}]"))
        for position, plan in enumerate(members)
    ]
    return _compile(
        _COPY_TUPLE,
        length=code(str(len(members))),
        mismatch=mismatch,
        target=target,
        append_copies=join("; ", appends or [code("pass")]),
        finish=_finish(source, cls),
    )


def _finish(source: type, cls: type) -> Code:
    """Returns a `cls` of `copies`. Where that is `tuple`, a subclass keeps its class."""
    if cls in (list, dict):
        return code("return copies")
    if cls is tuple:
        made = "tuple(copies)" if source is tuple else "{tuple_like}(value, copies)"
        return code(f"return {made}", tuple_like=tuple_like)
    if issubclass(cls, tuple):
        return code("return {new}({cls}, copies)", new=tuple.__new__, cls=cls)
    fill = list.extend if issubclass(cls, list) else dict.update
    return code(
        "made = {new}({cls}); {fill}(made, copies); return made",
        new=cls.__new__,
        cls=cls,
        fill=fill,
    )


def typed_dict_step(target: TypedDictType, plan: Callable[[Type], Plan]) -> Step:
    """Makes a plain dict with the keys that `target` declares, in the order that they came."""
    types, _, extra = target.entries
    lines = [
        code(_COPY_ENTRY, name=key, it=plan(types[key]).copy_of.of("member"))
        for key in keys_in_trial_order(target)
    ]
    if extra:
        lines.append(code(_COPY_OTHERS, known={*types}, it=plan(extra).copy_of.of("copies[key]")))
    entries = join("\n        ", lines or [code("pass")])
    return _compile(_COPY_TYPED_DICT, known={*types}, check_keys=key_check(target), entries=entries)


def dict_step(source: Any, cls: Any, keys: Plan, values: Plan) -> Step:
    """From a mapping of the class `source`, makes a `cls`, which is `dict` or a `Dict[K, V]`."""
    copy_mapping = mapping_step(keys, values, partial(_new_dict, cls))
    if source.__iter__ is not dict.__iter__:  # it may keep apart keys that a dict would merge
        return copy_mapping
    key_fits, store = keys.kept.guard, _plain_key
    if cls is not dict:
        store = key_checker(cls.key_type).check
        if (stored_as_it_is := key_checker(cls.key_type).guard) != key_fits:
            key_fits = code("({kept} and {stored})", kept=key_fits, stored=stored_as_it_is)

    def copy_key(key: object, walk: Walk) -> object:
        try:
            return store(keys[type(key)](key, walk))
        except Error as error:
            error.within(" key")
            raise

    return _compile(
        _COPY_DICT,
        key_fits=key_fits.of("key"),
        copy_key=copy_key,
        copy_mapping=copy_mapping,
        copy_of_member=values.copy_of.of("member"),
        finish=_finish(source, cls),
    )


def mapping_step(
    keys: Plan, values: Plan, build: Callable[[Any, list[Any], list[Any]], Any]
) -> Step:
    """For any mapping and any keys. `build` takes the original, the new keys and the new values."""

    def copy_mapping(mapping: Any, walk: Walk) -> Any:
        old_keys, members = columns(mapping)
        new_keys = old_keys
        if not keys.kept.passes(old_keys):
            new_keys = each_key(lambda key: keys.run(key, walk), old_keys)
            if len(set(tokens := each_key(token, new_keys))) < len(old_keys):
                raise keys_would_merge(old_keys, tokens)
        if not values.kept.passes(members):
            members = each(values.run, members, old_keys, walk)
        return build(mapping, new_keys, members)

    return copy_mapping


def _compile(template: str, **parts: object) -> Step:
    step: Step = compile_function(template, Error=Error, path_step=path_step, **parts)
    return step


def _new_dict(cls: Any, original: object, keys: list[Any], values: list[Any]) -> Any:
    if issubclass(cls, Dict):
        return filled(cls(), keys, values)
    return plain_dict(keys, values)


def _plain_key(key: Any, /) -> Any:
    """`key`, unless a `dict` cannot hash it."""
    return key if type(key) is str else plain_dict([key], [key])[key]


def plain_dict(keys: list[Any], values: list[Any]) -> dict[Any, Any]:
    """A `dict`, unless it would lose one of the keys."""
    try:
        made = dict(zip(keys, values))
    except TypeError as error:
        raise TypeMismatchError(f"a plain dict cannot hold these keys: {error}") from None
    if len(made) < len(keys):
        raise keys_would_merge(keys, keys)
    return made
