"""The errors of both packages."""

from collections.abc import Iterable
from typing import Self
lazy from difflib import get_close_matches

from ivalue._support.display import clip


class Error(Exception):
    """The base of our errors.

    Each can be built from one string, because that is how torch RPC raises it again on the caller.
    """

    def __init__(self, reason: str) -> None:
        self.args = (reason,)
        self.reason = reason
        self.path = ""

    def within(self, step: str, joint: str = "") -> Self:
        """Put `step` in front of the path, as the error travels out of a nested value."""
        self.path = step + joint + self.path if self.path else step
        self.args = (str(self),)
        return self

    def __str__(self) -> str:
        return f"{clip(self.path, 300)}: {self.reason}" if self.path else self.reason


class TypeMismatchError(Error, TypeError):
    """A value or a type is not the one that was expected."""


class InvalidValueError(Error, ValueError):
    """A value has the right type but cannot be used: a NaN key, an int past 64 bits, a cycle."""


class ParseError(InvalidValueError):
    """Text does not spell a device, a type or a schema."""


class NotFoundError(Error, KeyError):
    """A key, a worker or an operator is not there."""


def set_aside(error: Error) -> Error:
    """`error`, fit to keep: its traceback would hold each caller's tensors in a cycle."""
    error.__traceback__ = error.__context__ = error.__cause__ = None
    return error


def nearest(name: str, known: Iterable[str]) -> str | None:
    """The known name that `name` most likely misspells, if any is close."""
    by_folded = {candidate.casefold(): candidate for candidate in known}
    matches = get_close_matches(name[:200].casefold(), by_folded, n=1)
    return by_folded[matches[0]] if matches else None


def did_you_mean(name: object, known: Iterable[str], otherwise: str = "") -> str:
    """The end of a message about an unknown name."""
    match = nearest(name, known) if isinstance(name, str) else None
    return otherwise if match is None else f"; did you mean {match!r}?"
