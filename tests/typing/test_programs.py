"""What mypy accepts also runs. `make lint` and .ci/run do the type checking."""

import runpy
from pathlib import Path
from typing import Any, Protocol, TypedDict, TypeVar

import pytest

from dict_runtime import Dict, List
from ivalue import Error

T = TypeVar("T")


class Named(TypedDict):
    name: str


class Unchecked(Protocol):
    name: str


@pytest.mark.parametrize("name", ["accepted", "accepted_with_torch"])
def test_accepted_programs_run(name):
    assert runpy.run_path(str(Path(__file__).parent / "programs" / f"{name}.py"))["m"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Dict[str, int](a=True), "expected int, got bool True"),
        (lambda: Dict[str, int](a=2**63), "does not fit in 64 bits"),
        (lambda: Dict[str, float](a=2**53 + 1), "no float holds exactly"),
        (lambda: Dict[float, int]({float("nan"): 1}), "NaN cannot be a key"),
        (lambda: Dict({"a": 1}), "needs its types"),
        (lambda: Dict[str, T](), "has no value at run time"),
        (lambda: Dict[int, int](a=1), "key: expected int, got str 'a'"),
        (lambda: Dict[str, int]() | {"a": "x"}, "expected int, got str 'x'"),
        (lambda: Dict[tuple[int, list[int]], int], "cannot be a key type"),
        (lambda: List[Unchecked], "cannot be checked at run time"),
        (lambda: List[Named]([{"name": "a", "age": 1}]), "Named has no key 'age'"),
        (lambda: List[List[Any]]([List[int]()]), r"expected List\[Any\]"),
    ],
)
def test_where_mypy_cannot_tell_the_runtime_says_why(call, message):
    with pytest.raises(Error, match=message):
        call()
