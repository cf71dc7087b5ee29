"""Schema: an operator's signature, in torch's text."""

from typing import Any

from attrs import asdict, field, frozen
from attrs.validators import deep_iterable

from ivalue import ListType, Type, UnionType
from ivalue.runtime import NONE, instance_of, union_of


@frozen
class Argument:
    """One argument or result of a schema."""

    type: Type = field(validator=instance_of(Type))
    name: str = field(default="", validator=instance_of(str))
    aliases: tuple[tuple[Type, str], ...] = field(default=(), validator=instance_of(tuple))
    """Each alias mark with the part of the type that it follows: `t(*)?` has `(t, "*")`."""
    default: str | None = field(default=None, validator=instance_of(str | None))
    """The default as it was written. A boxed call always passes every argument."""
    keyword_only: bool = False
    spelling: str | None = field(default=None, repr=False)
    """The type as it was written, if that says more than `type` does: `SymInt[2]`, `my.Frame`."""

    def __getstate__(self) -> dict[str, object]:
        return asdict(self, recurse=False)

    def __setstate__(self, state: dict[str, Any]) -> None:
        Argument.__init__(self, **state)  # so that a field which the pickle lacks gets its default

    def __str__(self) -> str:
        text = f"{self.spelling or _spell(self.type, dict(self.aliases))} {self.name}".rstrip()
        return text if self.default is None else f"{text}={self.default}"


_ARGUMENTS: Any = deep_iterable(instance_of(Argument), instance_of(tuple))


@frozen(repr=False)
class Schema:
    """An operator's name, arguments and results. `str` gives torch's text, which parses back."""

    name: str = field(validator=instance_of(str))
    overload: str = field(validator=instance_of(str))
    arguments: tuple[Argument, ...] = field(validator=_ARGUMENTS)
    results: tuple[Argument, ...] = field(validator=_ARGUMENTS)
    variadic_arguments: bool = False
    variadic_results: bool = False

    @property
    def full_name(self) -> str:
        """The name with the overload's, such as `aten::len.Dict_str`."""
        return f"{self.name}.{self.overload}" if self.overload else self.name

    def __str__(self) -> str:
        arguments = list(map(str, self.arguments))
        if keywords := sum(argument.keyword_only for argument in self.arguments):
            arguments.insert(-keywords, "*")
        arguments += ["..."] * self.variadic_arguments
        results = list(map(str, self.results)) + ["..."] * self.variadic_results
        bare = len(results) == 1 and not results[0].startswith("(")
        returns = results[0] if bare else f"({', '.join(results)})"
        return f"{self.full_name}({', '.join(arguments)}) -> {returns}"

    def __repr__(self) -> str:
        return f"<Schema {self}>"


def _spell(type: Type, marks: dict[Type, str]) -> str:
    """The IR spelling, with each mark after its part. Only `[]` and `?` can follow a mark."""
    own = f"({marks[type]})" if type in marks else ""
    if isinstance(type, ListType) and not type.plain:
        return f"{_spell(type.element, marks)}[]{own}"
    if isinstance(type, UnionType) and NONE in type.members:
        required = union_of(member for member in type.members if member is not NONE)
        if (inner := _spell(required, marks)) != required.ir:
            return f"{inner}?{own}"
    return type.ir + own
