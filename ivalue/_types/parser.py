"""Types from text, in either of TorchScript's spellings."""

from functools import lru_cache
from types import EllipsisType
from typing import Final

from ivalue._support.display import show
from ivalue._support.errors import Error, ParseError, did_you_mean
from ivalue._support.scanner import Scanner
from ivalue._support.walk import MAX_DEPTH, too_deep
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
    TupleType,
    Type,
    VariadicTupleType,
    union_of,
)

_SIMPLE: Final[dict[str, Type]] = {
    **{str(type): type for type in (NONE, BOOL, INT, FLOAT, COMPLEX, STR, DEVICE, TENSOR, ANY)},
    "None": NONE,
    "number": NUMBER,
    "Scalar": NUMBER,
}
_GENERIC: Final = {
    "Optional": "Optional[T]",
    "Union": "Union[A, B]",
    "Tuple": "Tuple[A, B] or Tuple[T, ...]",
    "tuple": "tuple[A, B] or tuple[T, ...]",
    "List": "List[T]",
    "list": "list[T]",
    "Dict": "Dict[K, V]",
    "dict": "dict[K, V]",
}


def parse_type(text: str) -> Type:
    """Read a type in either spelling: `Dict[str, List[int]]` or `Dict(str, int[])`."""
    return _parse_short(text) if type(text) is str and len(text) < 200 else _parse(text)


def _parse(text: str) -> Type:
    parser = TypeParser(text, "type")
    type = parser.read()
    parser.scanner.finish()
    return type


_parse_short = lru_cache(maxsize=1024)(_parse)


class TypeParser:
    """Reads types from text. The schema parser extends it through the two hooks."""

    NAMES: Final = (*_SIMPLE, *_GENERIC)

    def __init__(self, text: str, subject: str) -> None:
        self.scanner = Scanner(text, subject)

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
        advice = did_you_mean(name, self.NAMES, f"; the names are {', '.join(self.NAMES)}")
        raise self.scanner.error(f"unknown type {show(name)}{advice}", start)

    def after(self, type: Type, depth: int) -> None:
        """Hook: called when `type` has been read, before any `[]` or `?` that follows it."""

    def _read(self, depth: int) -> Type:
        if depth > MAX_DEPTH + 1:  # `Tuple[()]` is read as two levels
            raise too_deep()
        type = self._read_head(depth)
        while True:
            self.after(type, depth)
            if self.scanner.accept("?"):
                type = union_of([type, NONE])
            elif self.scanner.accept("["):
                self.scanner.expect("]")
                type = ListType(type)
            else:
                return type

    def _read_head(self, depth: int) -> Type:
        scanner, start = self.scanner, self.scanner.start
        if scanner.accept("("):
            return self._apply("Tuple", self._read_arguments(")", depth), start)
        name = scanner.name("a type")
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
