"""TorchScript's types: their two spellings, and which is a subtype of which."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from enum import Enum
from functools import lru_cache
from typing import TYPE_CHECKING, Any, ClassVar, Final, NamedTuple, Self, final

from attrs import field, frozen

from ivalue._support.cache import cached
from ivalue._support.display import Showable, clip, describe, show
from ivalue._support.errors import InvalidValueError, TypeMismatchError
from ivalue._support.extras import require
from ivalue._support.intern import Interner
from ivalue._support.validators import instance_of
from ivalue._support.walk import MAX_DEPTH

MAX_PARTS: Final = 1_000_000
_SIMPLE_NAMES = ("NoneType", "bool", "int", "float", "complex", "str", "Device", "Tensor", "Any")


class _Interned(type):
    """Makes equal types the same object, so that to compare or hash one costs nothing."""

    if not TYPE_CHECKING:  # a checker should go on reading each class's own signature

        def __call__(cls, *args: object, **kwargs: object) -> object:
            # The cache goes by `==`, and so would take the literal 1 for True.
            return (_intern if cls is LiteralType else _intern_cached)(cls, *args, **kwargs)


def _intern(cls: type, /, *args: object, **kwargs: object) -> Any:
    made = type.__call__(cls, *args, **kwargs)
    return _types.add(made._identity(), made)


_intern_cached: Final = cached(_intern)
_types: Interner[Any] = Interner()


@frozen(eq=False, repr=False, getstate_setstate=False)
class Type(Showable, metaclass=_Interned):
    """A TorchScript type. Get one from `parse_type` or `as_type`; `str` gives its annotation."""

    _depth: int = field(init=False)
    _size: int = field(init=False)  # how many types it is made of, itself included
    _recipe: tuple[type, tuple[object, ...]] = field(init=False)  # its class and its arguments

    def __attrs_post_init__(self) -> None:
        if type(self) is Type:
            raise TypeMismatchError("Type is only a base class; use parse_type or as_type")
        depth = max((child._depth + 1 for child in self.children), default=0)
        size = 1 + sum(child._size for child in self.children)
        if depth > MAX_DEPTH:
            raise InvalidValueError(
                f"its type is nested more than {MAX_DEPTH} levels deep, which is the limit; "
                "a union counts as a level, so name a flatter type, such as Dict[str, Any]"
            )
        if size > MAX_PARTS:
            raise InvalidValueError(f"a type has at most {MAX_PARTS:,} parts; this one has more")
        given = tuple(getattr(self, name) for name in getattr(self, "__match_args__", ()))
        for name, value in (("_depth", depth), ("_size", size), ("_recipe", (type(self), given))):
            object.__setattr__(self, name, value)

    @property
    def children(self) -> tuple[Type, ...]:
        """The types that this one is made of."""
        return ()

    @property
    def ir(self) -> str:
        """The spelling of torch's IR and schemas, such as `Dict(str, int[])`."""
        return str(self)

    def is_subtype_of(self, other: Type) -> bool:
        """Whether a value of this type may stand where `other` is wanted."""
        return self is other or other is ANY or _is_subtype(self, other)

    def map(self, change: Callable[[Type], Type]) -> Type:
        """This type, with `change` applied to each of its children."""
        children = [change(child) for child in self.children]
        match self:
            case UnionType():
                return union_of(children)
            case TupleType():
                return TupleType(tuple(children))
            case OpaqueType(cls) | TypedDictType(cls):
                return type(self)(cls, tuple(children))
            case VariadicTupleType():
                return VariadicTupleType(*children)
            case ListType(plain=plain):
                return ListType(children[0], plain)
            case DictType(plain=plain):
                return DictType(children[0], children[1], plain)
        return self

    def contains(self, test: Callable[[Type], bool]) -> bool:
        """Whether this type or any type inside it passes `test`."""
        return test(self) or any(child.contains(test) for child in self.children)

    def _identity(self) -> Hashable:
        return self._recipe

    def _show(self, depth: int) -> str:
        return clip(str(self), 200)

    def __repr__(self) -> str:
        return f"<Type {self}>"

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return self._recipe

    def __deepcopy__(self, memo: object) -> Self:
        return self


_is_type: Final = instance_of(Type, "; pass as_type() of it")


def _tuple_of_types(given: Iterable[Type]) -> tuple[Type, ...]:
    members = tuple(given)
    for member in members:
        _is_type(None, None, member)
    return members


class Typed:
    """The base of containers that carry their Type, which is how this package knows them."""

    __slots__ = ()
    _ivalue_type: ClassVar[Type | None] = None
    _is_ours: ClassVar[bool]  # false for a user's subclass, which may hold or mean anything
    _cache_names: ClassVar[tuple[str, ...]]  # attributes that can be worked out again


@final
@frozen(eq=False, repr=False, getstate_setstate=False)
class SimpleType(Type):
    """NoneType, bool, int, float, complex, str, Device, Tensor or Any."""

    name: str = field()

    @name.validator
    def _is_known(self, attribute: object, name: str) -> None:
        if name not in _SIMPLE_NAMES:
            raise InvalidValueError(f"{show(name)} is not one of {', '.join(_SIMPLE_NAMES)}")

    def __str__(self) -> str:
        return self.name


@final
@frozen(eq=False, repr=False, getstate_setstate=False)
class TypeVariable(Type):
    """A name in an operator's schema that stands for a type, such as `t`."""

    name: str = field(validator=instance_of(str))

    @name.validator
    def _is_a_new_name(self, attribute: object, name: str) -> None:
        if not name.isidentifier() or name in _SIMPLE_NAMES:
            raise InvalidValueError(f"{show(name)} cannot name a type variable; use one like 't'")

    def __str__(self) -> str:
        return self.name


@final
@frozen(eq=False, repr=False, getstate_setstate=False)
class OpaqueType(Type):
    """Any other class. Its values are checked with `isinstance`."""

    cls: type = field(validator=instance_of(type))
    arguments: tuple[Type, ...] = field(default=(), converter=_tuple_of_types)
    """The types of a collection's members, as in `set[int]`, or of a mapping's keys and values."""

    # A class's fields may name the class itself, so they are read only when asked for. The reader
    # of annotations, which is built on these types, puts itself here.
    _read_fields: ClassVar[Callable[[type], TupleType | None]]

    @property
    def children(self) -> tuple[Type, ...]:
        return self.arguments

    def __str__(self) -> str:
        return _subscripted(self.cls, self.arguments)

    @property
    def ir(self) -> str:
        return f"Enum<{self}>" if issubclass(self.cls, Enum) else str(self)

    @property
    def fields(self) -> TupleType | None:
        """The types of a named tuple's members, or None for another class."""
        return OpaqueType._read_fields(self.cls)

    def __reduce__(self) -> tuple[Any, tuple[object, ...]]:
        # `torch.load` takes instances of these classes, but not the classes. A sample will do.
        if self.cls is bytes:
            return _type_like, (b"-",)
        if class_name(self.cls) == "torch.dtype":
            return _type_like, (require("torch").bool,)
        return self._recipe


def _subscripted(cls: type, arguments: tuple[Type, ...]) -> str:
    return cls.__qualname__ + (f"[{', '.join(map(str, arguments))}]" if arguments else "")


def _type_like(sample: object) -> OpaqueType:
    """Stored pickles call this by name."""
    return OpaqueType(type(sample))


_type_like.__module__ = "ivalue"


def is_typed_dict(cls: object) -> bool:
    """`typing.is_typeddict` would miss one from typing_extensions."""
    return isinstance(cls, type) and issubclass(cls, dict) and hasattr(cls, "__required_keys__")


class Entries(NamedTuple):
    """What a TypedDict declares."""

    types: Mapping[str, Type]
    required: frozenset[str]
    extra: Type | None  # of the values under any other key, if it allows those


@final
@frozen(eq=False, repr=False, getstate_setstate=False)
class TypedDictType(Type):
    """A TypedDict class: a plain dict whose keys are named, each with a type of its own."""

    cls: type = field(validator=instance_of(type))
    arguments: tuple[Type, ...] = field(default=(), converter=_tuple_of_types)
    """The values of a generic class's type variables."""

    _read_entries: ClassVar[Callable[[TypedDictType], Entries]]  # as `OpaqueType._read_fields`

    @cls.validator
    def _is_a_typed_dict(self, attribute: object, cls: type) -> None:
        if not is_typed_dict(cls):
            raise TypeMismatchError(f"{show(cls)} is not a TypedDict")

    @property
    def children(self) -> tuple[Type, ...]:
        return self.arguments

    @property
    def entries(self) -> Entries:
        """The `types` by key, the keys that are `required`, and the type of any `extra` values."""
        return TypedDictType._read_entries(self)

    def __str__(self) -> str:
        return _subscripted(self.cls, self.arguments)


def _spell_literal(value: object) -> str:
    if isinstance(value, Enum) and value.name in type(value).__members__:
        return f"{type(value).__qualname__}.{value.name}"
    if type(value) in (bool, str, bytes) or (type(value) is int and -(2**63) <= value < 2**63):
        return repr(value)
    raise TypeMismatchError(
        f"a Literal holds strs, bytes, bools, 64-bit ints and Enum members, not {describe(value)}"
    )


def _distinct_literals(given: Iterable[object]) -> tuple[Any, ...]:
    by_rank = {(_spell_literal(it), class_name(type(it)), id(type(it))): it for it in given}
    if not by_rank:
        raise InvalidValueError("a Literal needs a value")
    return tuple(by_rank[rank] for rank in sorted(by_rank))


@final
@frozen(eq=False, repr=False, getstate_setstate=False)
class LiteralType(Type):
    """`Literal["a", 1]`. A value must have the class of its literal too, so 1 is not True."""

    values: tuple[Any, ...] = field(converter=_distinct_literals)

    def widened(self) -> Type:
        """The union of the classes of the values."""
        return union_of(_LITERAL_CLASSES.get(cls) or OpaqueType(cls) for cls, _ in self._identity())

    def _identity(self) -> frozenset[tuple[type, object]]:
        return frozenset(zip(map(type, self.values), self.values))

    def __str__(self) -> str:
        return f"Literal[{', '.join(map(_spell_literal, self.values))}]"


@final
@frozen(eq=False, repr=False, getstate_setstate=False)
class ListType(Type):
    """`List[T]`, or Python's `list[T]` if `plain`."""

    element: Type = field(validator=_is_type)
    plain: bool = field(default=False, converter=bool)

    @property
    def children(self) -> tuple[Type]:
        return (self.element,)

    @property
    def ir(self) -> str:
        return f"list({self.element.ir})" if self.plain else f"{self.element.ir}[]"

    def __str__(self) -> str:
        return f"{'list' if self.plain else 'List'}[{self.element}]"


@final
@frozen(eq=False, repr=False, getstate_setstate=False)
class DictType(Type):
    """`Dict[K, V]`, or Python's `dict[K, V]` if `plain`."""

    key: Type = field(validator=_is_type)
    value: Type = field(validator=_is_type)
    plain: bool = field(default=False, converter=bool)

    @key.validator
    def _can_be_a_key(self, attribute: object, key: Type) -> None:
        if not self.plain and _is_unhashable(key):
            raise TypeMismatchError(f"{show(key)} cannot be a key type, since it is unhashable")

    @property
    def children(self) -> tuple[Type, Type]:
        return self.key, self.value

    @property
    def ir(self) -> str:
        return f"{'dict' if self.plain else 'Dict'}({self.key.ir}, {self.value.ir})"

    def __str__(self) -> str:
        return f"{'dict' if self.plain else 'Dict'}[{self.key}, {self.value}]"


@final
@frozen(eq=False, repr=False, getstate_setstate=False)
class TupleType(Type):
    """`Tuple[A, B]`."""

    members: tuple[Type, ...] = field(converter=_tuple_of_types)

    @property
    def children(self) -> tuple[Type, ...]:
        return self.members

    @property
    def ir(self) -> str:
        return f"({', '.join(member.ir for member in self.members)})"

    def __str__(self) -> str:
        return f"Tuple[{', '.join(map(str, self.members)) or '()'}]"


@final
@frozen(eq=False, repr=False, getstate_setstate=False)
class VariadicTupleType(Type):
    """`Tuple[T, ...]`, which Python has and TorchScript lacks."""

    element: Type = field(validator=_is_type)

    @property
    def children(self) -> tuple[Type]:
        return (self.element,)

    @property
    def ir(self) -> str:
        return f"({self.element.ir}, ...)"

    def __str__(self) -> str:
        return f"Tuple[{self.element}, ...]"


def class_name(cls: type) -> str:
    """The name of a class with its module's, as it is in every process."""
    # A spawned worker knows the main module under another name.
    module = "__main__" if cls.__module__ == "__mp_main__" else cls.__module__
    return f"{module}.{cls.__qualname__}"


def class_names(given: Type) -> list[str]:
    """The full names of the users' classes in a type, whose spelling gives only the short ones."""
    if isinstance(given, LiteralType):
        return [class_name(type(it)) for it in given.values if isinstance(it, Enum)]
    own = [class_name(given.cls)] if isinstance(given, OpaqueType | TypedDictType) else []
    return own + [name for child in given.children for name in class_names(child)]


def _flat_and_sorted(given: Iterable[Type]) -> tuple[Type, ...]:
    def rank(member: Type) -> tuple[int, str, list[str], int]:
        return _RANKS.get(member, 0), str(member), class_names(member), id(member)

    return tuple(sorted(_distinct_members(_tuple_of_types(given)), key=rank))


def _distinct_members(types: Iterable[Type]) -> frozenset[Type]:
    members = frozenset(member for given in set(types) for member in alternatives(given))
    if len(literals := [it for it in members if isinstance(it, LiteralType)]) > 1:
        merged = LiteralType(value for literal in literals for value in literal.values)
        members = members.difference(literals) | {merged}
    return members & {ANY, NONE} if ANY in members else members  # torch has Optional[Any]


@final
@frozen(eq=False, repr=False, getstate_setstate=False)
class UnionType(Type):
    """`Union[A, B]`, `Optional[T]` or `number`."""

    members: tuple[Type, ...] = field(converter=_flat_and_sorted)

    @members.validator
    def _has_a_choice(self, attribute: object, members: tuple[Type, ...]) -> None:
        if len(members) < 2:
            raise InvalidValueError(f"a union needs two different members, got {show(members)}")

    @property
    def children(self) -> tuple[Type, ...]:
        return self.members

    @property
    def ir(self) -> str:
        return self._spell(lambda member: member.ir, "Scalar", "{}?", "Union({})")

    def __str__(self) -> str:
        return self._spell(str, "number", "Optional[{}]", "Union[{}]")

    def _spell(self, spell: Callable[[Type], str], number: str, optional: str, union: str) -> str:
        words = [spell(member) for member in self.members]
        if self.members[:3] == (INT, FLOAT, COMPLEX):
            words[:3] = [number]
        if len(words) == 1:
            return words[0]
        if len(words) == 2 and NONE in self.members:
            return optional.format(words[0])
        return union.format(", ".join(words))


@lru_cache(maxsize=4096)
def _is_subtype(one: Type, other: Type) -> bool:
    _is_type(None, None, other)
    match one, other:
        case UnionType(members), _:
            return all(member.is_subtype_of(other) for member in members)
        case LiteralType((_, _, *_) as values), _:
            return all(LiteralType([value]).is_subtype_of(other) for value in values)
        case _, UnionType(members):
            return any(map(one.is_subtype_of, members))
        case LiteralType(), LiteralType():
            return one._identity() <= other._identity()
        case LiteralType(), _:
            return one.widened().is_subtype_of(other)
        case TupleType(ours), TupleType(theirs):
            return len(ours) == len(theirs) and all(map(Type.is_subtype_of, ours, theirs))
        case TupleType() | VariadicTupleType(), VariadicTupleType(element):
            return all(child.is_subtype_of(element) for child in one.children)
        case (ListType(), ListType(plain=True)) | (DictType(), DictType(plain=True)):
            return one.children == other.children
        case OpaqueType(cls, ours), OpaqueType(base, theirs):
            return base in cls.__mro__ and (ours == theirs or not (ours and theirs))
        case OpaqueType(fields=TupleType() as fields), _:
            return fields.is_subtype_of(other)
        case OpaqueType(cls), _ if issubclass(cls, Typed) and cls._ivalue_type:
            return cls._ivalue_type.is_subtype_of(other)
    return False


def alternatives(type: Type) -> tuple[Type, ...]:
    """The members of a union, or else the type alone."""
    return type.members if isinstance(type, UnionType) else (type,)


def union_of(types: Iterable[Type]) -> Type:
    """The type of the values of all `types`: flat, without repeats, and Any if there are none."""
    members = _distinct_members(types)
    return UnionType(members) if len(members) > 1 else next(iter(members), ANY)


def nearest_member(union: Type, cls: type) -> Type | None:
    """The member of a union that names `cls`, or else its nearest base, if one does."""
    named = _named_classes(union)
    return next((named[base] for base in cls.__mro__ if base in named), None)


@lru_cache(maxsize=1024)
def _named_classes(union: Type) -> dict[type, Type]:
    members = alternatives(union)
    return {it.cls: it for it in members if isinstance(it, OpaqueType) and not it.arguments}


def is_plain_container(type: Type) -> bool:
    return isinstance(type, ListType | DictType) and type.plain


def _is_unhashable(type: Type) -> bool:
    if isinstance(type, OpaqueType):
        return type.cls.__hash__ is None
    is_container = isinstance(type, ListType | DictType | TypedDictType)
    return is_container or any(map(_is_unhashable, type.children))


NONE: Final = SimpleType("NoneType")
BOOL: Final = SimpleType("bool")
INT: Final = SimpleType("int")
FLOAT: Final = SimpleType("float")
COMPLEX: Final = SimpleType("complex")
STR: Final = SimpleType("str")
DEVICE: Final = SimpleType("Device")
TENSOR: Final = SimpleType("Tensor")
ANY: Final = SimpleType("Any")

_LITERAL_CLASSES: Final[dict[type, Type]] = {bool: BOOL, int: INT, str: STR}

# Numbers come narrowest first, so that a union converts a value no further than it must.
_RANKS: Final[dict[Type, int]] = {INT: -3, FLOAT: -2, COMPLEX: -1, NONE: 1}

NUMBER: Final = union_of([INT, FLOAT, COMPLEX])
