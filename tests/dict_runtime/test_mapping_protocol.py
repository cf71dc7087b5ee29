"""The corners of a dict's interface, with Python's own dict as the oracle."""

from collections import UserDict  # noqa: F401
from typing import Any

import pytest

from dict_runtime import Dict


class Keyed:
    """The least that `update` takes for a mapping."""

    def keys(self):
        return iter("bc")

    def __getitem__(self, key):
        return key.upper()


class WithoutKeys(Keyed):
    def keys(self):
        raise OSError


class WithoutValues(Keyed):
    def __getitem__(self, key):
        raise OSError


SOURCES = [
    *("", "None", "42", "[['x', 1]]", "[('x',)]", "[('x', 1, 2)]", "[42]", "{}, {}"),
    *("x=1", "self=1, entries=2", "{'x': 1}, x=2", "iter([('x', 1), ('x', 2)])", "d", "d.items()"),
    *("UserDict(x=1)", "frozendict(x=1)", "Keyed()", "WithoutKeys()", "WithoutValues()"),
    "(1 / 0 for _ in 'x')",
]
LOOKUPS = ["", "'a'", "'z'", "'a', 3", "'z', 3", "'a', 3, 4"]
CALLS = [
    *(f"{call}({source})" for call in ("type(d)", "d.update") for source in SOURCES),
    *(f"d.{name}({it})" for name in ("get", "pop", "setdefault", "__getitem__") for it in LOOKUPS),
    *(f"d.{name}(None)" for name in ("keys", "values", "items", "popitem", "clear", "copy")),
    *(f"{read}(d{it})" for read in ("list", "len", "bool") for it in ("", ".keys()", ".items()")),
    *("[*d.values()]", "[*reversed(d)]", "d.popitem()", "d.clear() or d.popitem()", "hash(d)"),
    *("'a' in d, 'z' in d", "d == dict(d), d != dict(d), d == {}", "d < d", "d.__delitem__('z')"),
    *("d.fromkeys('xy')", "d.fromkeys(iter('xy'), 0)", "d.fromkeys(3)", "[d.pop(it) for it in d]"),
]


def outcome(call, d):
    try:
        return eval(call, globals() | {"d": d}), [*d.items()]
    except Exception as error:
        return next(cls for cls in type(error).__mro__ if cls.__module__ == "builtins")


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize("cls", [Dict[str, Any], Dict[Any, Any]], ids=["bare keys", "tokens"])
def test_a_call_ends_as_it_does_on_a_dict(cls, call):
    assert outcome(call, cls(a=1, b=2)) == outcome(call, {"a": 1, "b": 2})
