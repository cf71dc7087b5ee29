"""Types from text, in either of TorchScript's spellings."""

from ast import literal_eval
from collections import namedtuple
from collections.abc import Mapping
from enum import Enum
from functools import cache, lru_cache
from types import EllipsisType
from typing import Final, Literal

from ivalue._support.display import clip, show
from ivalue._support.errors import Error, ParseError, did_you_mean
from ivalue._support.scanner import Scanner
from ivalue._support.walk import MAX_DEPTH, too_deep
from ivalue._types.annotations import as_type
from ivalue._types.model import (
    ANY,
    BOOL,
    COMPLEX,
    DEVICE,
    FLOAT,
    INT,
    NONE,
    NUMBER,
    STR,
    TENSOR,
    DictType,
    ListType,
    OpaqueType,
    TupleType,
    Type,
    TypedDictType,
    VariadicTupleType,
    union_of,
)

_SIMPLE: Final[dict[str, Type]] = {
    **{str(type): type for type in (NONE, BOOL, INT, FLOAT, COMPLEX, STR, DEVICE, TENSOR, ANY)},
    "None": NONE,
    "bytes": OpaqueType(bytes),
    "number": NUMBER,
    "Scalar": NUMBER,
}
_GENERIC: Final = {
    "Optional": "Optional[T]",
    "Union": "Union[A, B]",
    "Literal": "Literal['a', 1]",
    "Tuple": "Tuple[A, B] or Tuple[T, ...]",
    "tuple": "tuple[A, B] or tuple[T, ...]",
    "List": "List[T]",
    "list": "list[T]",
    "Dict": "Dict[K, V]",
    "dict": "dict[K, V]",
}


def parse_type(text: str, names: Mapping[str, object] | None = None) -> Type:
    """Read a type in either spelling: `Dict[str, List[int]]` or `Dict(str, int[])`.

    `names` gives the class, annotation or Type for each name of your own, such as `my.Frame`.
    """
    is_short = type(text) is str and len(text) < 200
    return _parse_short(text) if is_short and not names else _parse(text, names)


def _parse(text: str, names: Mapping[str, object] | None = None) -> Type:
    parser = TypeParser(text, "type", names)
    type = parser.read()
    parser.scanner.finish()
    return type


_parse_short = lru_cache(maxsize=1024)(_parse)


class TypeParser:
    """Reads types from text. The schema parser extends it through the hooks."""

    NAMES: Final = (*_SIMPLE, *_GENERIC)

    def __init__(self, text: str, subject: str, names: Mapping[str, object] | None) -> None:
        self.scanner, self._names = Scanner(text, subject), names or {}

    def read(self) -> Type:
        start = self.scanner.start
        try:
            return self._read(0)
        except ParseError:
            raise
        except Error as error:  # well formed, but past a limit or with a key that cannot be one
            raise self.scanner.error(error.reason, start) from None

    def unknown_name(self, name: str, start: int) -> Type:
        """Hook: the type that an unknown name stands for."""
        otherwise = f"; the names are {', '.join(self.NAMES)}, and those that you give in `names`"
        advice = did_you_mean(name, [*self.NAMES, *self._names], otherwise)
        raise self.scanner.error(f"unknown type {show(name)}{advice}", start)

    def after(self, type: Type, depth: int) -> None:
        """Hook: called when `type` has been read, before any `[]` or `?` that follows it."""

    def read_size(self) -> None:
        """Hook: called between the brackets of `[]`."""

    def _read(self, depth: int) -> Type:
        if depth > MAX_DEPTH + 1:  # `Tuple[()]` is read as two levels
            raise too_deep()
        type = self._read_head(depth)
        while True:
            self.after(type, depth)
            if self.scanner.accept("?"):
                type = union_of([type, NONE])
            elif self.scanner.accept("["):
                self.read_size()
                self.scanner.expect("]")
                type = ListType(type)
            else:
                return type

    def _read_head(self, depth: int) -> Type:
        scanner, start = self.scanner, self.scanner.start
        if scanner.accept("("):
            return self._apply("Tuple", self._read_arguments(")", depth), start)
        name = self._read_name()
        if name == "Enum" and scanner.accept("<"):
            type = self._read_head(depth + 1) if depth < MAX_DEPTH else ANY
            if not (isinstance(type, OpaqueType) and issubclass(type.cls, Enum)):
                raise scanner.error(f"{show(type)} is not an Enum", start)
            scanner.expect(">")
            return type
        if name == "NamedTuple" and scanner.accept("("):
            return self._named_tuple(scanner.until(")", lambda: self._read_field(depth)), start)
        if name == "Literal" and scanner.accept("["):
            return as_type(Literal[tuple(scanner.until("]", self._read_literal))])
        if name in self._names:
            named = as_type(self._names[name])
            if isinstance(named, TypedDictType) and scanner.token == "[" and scanner.peek() != "]":
                scanner.take()
                return TypedDictType(named.cls, scanner.until("]", lambda: self._read(depth + 1)))
            return named
        if name not in _GENERIC:
            return _SIMPLE.get(name) or self.unknown_name(name, start)
        if scanner.token not in ("[", "("):
            raise scanner.error(f"write it as {_GENERIC[name]}", start)
        close = "]" if scanner.take() == "[" else ")"
        parenthesis = scanner.token == "("
        arguments = self._read_arguments(close, depth)
        if name.title() == "Tuple" and parenthesis and arguments == [TupleType(())]:
            arguments = []  # `Tuple[()]` is the empty tuple, while `Tuple[Tuple[()]]` holds one
        return self._apply(name, arguments, start)

    def _read_name(self) -> str:
        parts = [self.scanner.name("a type")]
        while self.scanner.accept("."):
            parts.append(self.scanner.name("a name"))
        return ".".join(parts)

    def _read_literal(self) -> object:
        scanner, start = self.scanner, self.scanner.start
        if scanner.token.isidentifier() and scanner.token not in ("True", "False", "None", "b"):
            owner, _, member = self._read_name().rpartition(".")
            if member not in (members := getattr(self._names.get(owner), "__members__", {})):
                raise scanner.error("expected a member of an Enum that is in `names`", start)
            return members[member]
        text = (scanner.take() if scanner.token in ("-", "b") else "") + scanner.take()
        try:
            return literal_eval(text)
        except SyntaxError, ValueError:
            raise scanner.error("expected a str, bytes, an int, a bool or None", start) from None

    def _read_field(self, depth: int) -> tuple[str, Type]:
        name = self.scanner.name("a field's name")
        self.scanner.expect(":")
        return name, self._read(depth + 1)

    def _named_tuple(self, fields: list[tuple[str, Type]], start: int) -> Type:
        """TorchScript prints no class for one. Ours, unless `names` has one with these fields."""
        for cls in self._names.values():
            if getattr(cls, "_fields", None) == tuple(name for name, _ in fields):
                return as_type(cls)
        try:
            return OpaqueType(_named_tuple_class(*fields))
        except ValueError as error:
            raise self.scanner.error(clip(str(error)), start) from None

    def _read_arguments(self, close: str, depth: int) -> list[Type | EllipsisType]:
        accept = self.scanner.accept
        return self.scanner.until(close, lambda: ... if accept("...") else self._read(depth + 1))

    def _apply(self, name: str, arguments: list[Type | EllipsisType], start: int) -> Type:
        types = [argument for argument in arguments if isinstance(argument, Type)]
        match name.title(), arguments:
            case "Optional", [Type() as member]:
                return union_of([member, NONE])
            case "Union", [_, *_] if types == arguments:
                return union_of(types)
            case "Tuple", [Type() as element, EllipsisType()]:
                return VariadicTupleType(element)
            case "Tuple", _ if types == arguments:
                return TupleType(tuple(types))
            case "List", [Type() as element]:
                return ListType(element, plain=name.islower())
            case "Dict", [Type() as key, Type() as value]:
                return DictType(key, value, plain=name.islower())
        raise self.scanner.error(f"write it as {_GENERIC[name]}", start)


@cache  # never dropped, so that equal text always gives the same Type
def _named_tuple_class(*fields: tuple[str, Type]) -> type:
    cls = namedtuple("NamedTuple", [name for name, _ in fields], module="ivalue")  # type: ignore[misc]
    cls.__annotations__ = dict(fields)
    cls.__qualname__ = f"NamedTuple({', '.join(f'{name} : {type.ir}' for name, type in fields)})"
    return cls
