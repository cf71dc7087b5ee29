"""Reads text a token at a time, for the parsers of types and schemas."""

import re
from collections.abc import Callable
from copy import copy

from ivalue._support.display import describe, show
from ivalue._support.errors import ParseError, TypeMismatchError

_TOKEN = re.compile(r"""\s*(\w+|->|::|\.\.\.|"(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'|\S|\Z)""")
_CONTEXT = 60


class Scanner:
    """A cursor over `text`. `token` is the next word or sign, and is empty at the end."""

    def __init__(self, text: str, subject: str) -> None:
        if not isinstance(text, str):
            raise TypeMismatchError(f"expected the text of a {subject}, got {describe(text)}")
        self.text, self._subject = text, subject
        self.token, self.start, self._end = "", 0, 0
        self.take()

    def take(self) -> str:
        """Return the token, and move to the next one."""
        taken, found = self.token, _TOKEN.match(self.text, self._end)
        assert found  # the pattern matches any character, and the end
        self.token, (self.start, self._end) = found[1], found.span(1)
        return taken

    def peek(self) -> str:
        """The token after this one."""
        ahead = copy(self)
        ahead.take()
        return ahead.token

    def accept(self, token: str) -> bool:
        """Take the token if it is `token`."""
        return self.token == token and bool(self.take())

    def expect(self, token: str) -> None:
        if not self.accept(token):
            raise self.expected(repr(token))

    def name(self, what: str) -> str:
        if not self.token.isidentifier():
            raise self.expected(what)
        return self.take()

    def until[T](self, close: str, read: Callable[[], T]) -> list[T]:
        """Read items with commas between them, through the bracket `close`."""
        items: list[T] = []
        while not self.accept(close):
            if items and not self.accept(","):
                raise self.expected(f"',' or {close!r}")
            items.append(read())
        return items

    def finish(self) -> None:
        if self.token:
            raise self.expected("the end")

    def expected(self, what: str) -> ParseError:
        return self.error(f"expected {what}, got {show(self.token) if self.token else 'the end'}")

    def error(self, reason: str, start: int | None = None) -> ParseError:
        """An error that underlines the token, or else all that was read since `start`."""
        start, end = (self.start, self._end) if start is None else (start, self.start)
        left = max(0, start - _CONTEXT)
        line = "".join(c if c.isprintable() else " " for c in self.text[left : start + _CONTEXT])
        width = len(self.text[start : min(end, start + _CONTEXT)].rstrip())
        underline = " " * (start - left) + "^" * max(1, width)
        return ParseError(f"bad {self._subject}: {reason}\n    {line}\n    {underline}")
