"""Schemas from text."""

import builtins
import re
from collections.abc import Mapping
from enum import Enum
from typing import Final

from dict_runtime.ops._schema import Argument, Schema
from ivalue import Type, TypeVariable, as_type
from ivalue.runtime import NONE, TypeParser, alternatives, require, show

# A name that starts in lower case is a type variable, as in torch, unless it is one of these slips.
_NOT_VARIABLES: Final = {
    *map(str.lower, TypeParser.NAMES),
    *(name for name, it in vars(builtins).items() if isinstance(it, type)),
    *("string", "integer", "double", "long"),
}
# torch's names for types that its IR does not tell apart from these.
_SYNONYMS: Final[dict[str, type]] = {
    **dict.fromkeys(["SymInt", "ScalarType", "Layout", "MemoryFormat", "QScheme"], int),
    "DeviceIndex": int,
    "SymBool": bool,
    "SymFloat": float,
    "AnyEnumType": Enum,
}
_TORCH_CLASSES: Final = {"Generator": "Generator", "Stream": "Stream", "Storage": "UntypedStorage"}


def parse_schema(text: str, names: Mapping[str, object] | None = None) -> Schema:
    """Read a schema such as `aten::len.Dict_str(Dict(str, t) self) -> int`.

    `names` gives the class, annotation or Type for each name of your own, such as `my.Frame`.
    """
    return _SchemaParser(text, names).schema()


class _SchemaParser(TypeParser):
    def __init__(self, text: str, names: Mapping[str, object] | None) -> None:
        super().__init__(text, "schema", names)
        # Of the argument that is being read:
        self._aliases: dict[Type, str] = {}
        self._keep_spelling = False

    def schema(self) -> Schema:
        scanner = self.scanner
        namespace = scanner.name("a name such as my::route")
        scanner.expect("::")
        name = f"{namespace}::{scanner.name('a name')}"
        overload = scanner.name("the name of an overload") if scanner.accept(".") else ""
        scanner.expect("(")
        arguments, variadic_arguments = self._list(of_results=False)
        scanner.expect("->")
        if scanner.accept("("):
            results, variadic_results = self._list(of_results=True)
        elif scanner.accept("..."):
            results, variadic_results = (), True
        else:
            results, variadic_results = (self._argument(is_result=True),), False
        scanner.finish()
        return Schema(name, overload, arguments, results, variadic_arguments, variadic_results)

    def unknown_name(self, name: str, start: int) -> Type:
        if name[0].islower() and name.isidentifier() and name not in _NOT_VARIABLES:
            return TypeVariable(name)
        self._keep_spelling = True
        if name in _TORCH_CLASSES:
            return as_type(getattr(require("torch"), _TORCH_CLASSES[name]))
        return as_type(_SYNONYMS[name]) if name in _SYNONYMS else super().unknown_name(name, start)

    def read_size(self) -> None:
        if self.scanner.token.isdecimal():  # as in `int[2]`, which takes a list of any length
            self._keep_spelling = bool(self.scanner.take())

    def after(self, type: Type, depth: int) -> None:
        scanner = self.scanner
        if depth == 0 and scanner.accept("("):
            mark = self._alias_sets() + "!" * scanner.accept("!")
            if scanner.accept("->"):
                mark += f" -> {self._alias_sets()}"
            scanner.expect(")")
            optional = NONE in alternatives(type)
            if optional and scanner.token == "?":
                raise scanner.error("this type is optional already")
            self._aliases[type] = mark

    def _alias_sets(self) -> str:
        scanner, names = self.scanner, list[str]()
        while not names or scanner.accept("|"):
            names.append("*" if scanner.accept("*") else scanner.name("an alias set, as in (a!)"))
        return "|".join(names)

    def _list(self, of_results: bool) -> tuple[tuple[Argument, ...], bool]:
        """The arguments up to the closing parenthesis, and whether `...` ends them."""
        scanner = self.scanner
        arguments: list[Argument] = []
        names: set[str] = set()
        keyword_only = variadic = False

        def read() -> None:
            nonlocal keyword_only, variadic
            start = scanner.start
            if variadic:
                raise scanner.error("nothing may follow '...'")
            if scanner.accept("..."):
                variadic = True
            elif not (of_results or keyword_only) and scanner.accept("*"):
                keyword_only = True
            else:
                argument = self._argument(of_results, keyword_only)
                if argument.name and argument.name in names:
                    raise scanner.error(f"the name {show(argument.name)} is used twice", start)
                names.add(argument.name)
                arguments.append(argument)

        scanner.until(")", read)
        return tuple(arguments), variadic

    def _argument(self, is_result: bool, keyword_only: bool = False) -> Argument:
        scanner = self.scanner
        self._aliases, self._keep_spelling, start = {}, False, scanner.start
        type = self.read()
        written = " ".join(scanner.text[start : scanner.start].split())
        words = re.findall(r"[\w.]+", written) if self._names else ()
        has_own_name = any(word in self._names for word in words)
        spelling = written if self._keep_spelling or has_own_name else None
        named = not is_result or scanner.token.isidentifier()
        name = scanner.name("the argument's name") if named else ""
        default = self._default() if not is_result and scanner.accept("=") else None
        return Argument(type, name, tuple(self._aliases.items()), default, keyword_only, spelling)

    def _default(self) -> str:
        scanner, start, open_lists = self.scanner, self.scanner.start, 0
        while scanner.token and (open_lists > 0 or scanner.token not in (",", ")")):
            open_lists += {"[": 1, "]": -1}.get(scanner.take(), 0)
        if scanner.start == start:
            raise scanner.expected("a default value")
        return scanner.text[start : scanner.start].rstrip()
