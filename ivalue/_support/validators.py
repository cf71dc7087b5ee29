"""Validators for attrs that raise our own errors."""

from collections.abc import Callable
from types import UnionType
from typing import Any

from ivalue._support.display import describe
from ivalue._support.errors import TypeMismatchError

type Validator = Callable[[Any, Any, Any], None]  # of an instance, an attribute and a value


def instance_of(cls: type | UnionType, advice: str = "") -> Validator:
    def validate(instance: object, attribute: Any, value: object) -> None:
        if not isinstance(value, cls):
            place = f"{type(instance).__name__}.{attribute.name}: " if attribute else ""
            wanted = getattr(cls, "__name__", cls)
            raise TypeMismatchError(f"{place}expected a {wanted}, got {describe(value)}{advice}")

    return validate
