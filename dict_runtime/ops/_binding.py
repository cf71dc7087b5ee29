"""Gives a schema's type variables their values, from the types of the arguments."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from ivalue import (
    DictType,
    ListType,
    OpaqueType,
    TupleType,
    Type,
    TypeMismatchError,
    TypeVariable,
    UnionType,
)
from ivalue.runtime import Typed, alternatives, union_of

type Bindings = Mapping[str, Type]


def match(patterns: Sequence[Type], types: Sequence[Type]) -> Bindings | None:
    """The bindings under which each of `types` fits its pattern, if there are any."""
    if len(patterns) != len(types):
        return None
    bindings = bind(zip(patterns, types))
    try:
        fits = all(_fits(t, substitute(p, bindings)) for p, t in zip(patterns, types))
    except TypeMismatchError:  # a variable for a key is bound to a type that cannot be one
        return None
    return bindings if fits else None


def bind(pairs: Iterable[tuple[Type, Type]]) -> dict[str, Type]:
    """The likeliest bindings for pairs of a pattern and a type. The caller checks that they fit."""
    fixed: dict[str, Type] = {}
    widest: dict[str, Type] = {}
    for pattern, given in pairs:
        for name, value, in_container in _occurrences(pattern, given, False):
            if in_container:  # containers are invariant, so they have the last word
                fixed.setdefault(name, value)
            elif widest.setdefault(name, value).is_subtype_of(value):
                widest[name] = value
    return widest | fixed


def substitute(pattern: Type, bindings: Bindings, unbound: Type | None = None) -> Type:
    """`pattern` with its variables filled in. Others become `unbound`, or stay as they are."""
    if isinstance(pattern, TypeVariable):
        return bindings.get(pattern.name, unbound or pattern)
    return pattern.map(lambda child: substitute(child, bindings, unbound))


def variables(*patterns: Type) -> set[str]:
    own = {pattern.name for pattern in patterns if isinstance(pattern, TypeVariable)}
    return own.union(*(variables(*pattern.children) for pattern in patterns))


def _fits(given: Type, wanted: Type) -> bool:
    """A named tuple's own type is that of its members. The call will check its class."""
    return given.is_subtype_of(wanted) or given.is_subtype_of(_without_names(wanted, ()))


def _without_names(type: Type, inside: tuple[Type, ...]) -> Type:
    if isinstance(type, OpaqueType) and type.fields and type not in inside:
        return _without_names(type.fields, (*inside, type))
    if isinstance(type, UnionType | TupleType):
        return type.map(lambda child: _without_names(child, inside))
    return type


def _occurrences(
    pattern: Type, given: Type, in_container: bool
) -> Iterator[tuple[str, Type, bool]]:
    if isinstance(pattern, TypeVariable):
        yield pattern.name, given, in_container
    elif isinstance(pattern, UnionType):  # `t?` and `int?` give t the part that is left over
        members = alternatives(given)
        if rest := [member for member in members if member not in pattern.members]:
            for member in pattern.members:
                yield from _occurrences(member, union_of(rest), in_container)
    elif isinstance(given, OpaqueType) and issubclass(given.cls, Typed) and given.cls._ivalue_type:
        yield from _occurrences(pattern, given.cls._ivalue_type, in_container)
    elif type(pattern) is type(given):
        in_container |= isinstance(pattern, ListType | DictType)
        for part, its_type in zip(pattern.children, given.children):
            yield from _occurrences(part, its_type, in_container)
