import enum
import json
from typing import Any, Literal

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from dict_runtime import Device, Dict, IValue, List, convert, from_data, to_data
from dict_runtime.ops import OperatorTable
from ivalue import LiteralType, as_type, fingerprint, parse_type
from tests.support import repickled


class Mode(enum.StrEnum):
    FAST = "fast"
    SLOW = "slow"


ATOMS = [0, 1, -1, True, False, "", "1", "fast", "it's \"\n]", b"", b"1", None, *Mode]
literals = st.lists(st.sampled_from(ATOMS), min_size=1, max_size=4)


def is_among(value, values):
    return any(type(value) is type(it) and value == it for it in values)


@given(literals)
def test_it_takes_its_values_and_no_others_as_members_and_as_keys(values):
    annotation = Literal[*values]
    for atom in [*ATOMS, 1.0, [], IValue(1), np.zeros(2)]:
        for store in (List[annotation], lambda xs: Dict[annotation, None].fromkeys(xs)):
            if is_among(atom, values):
                assert repr([*store([atom])]) == repr([atom])
            else:
                with pytest.raises(TypeError, match="expected"):
                    store([atom])
    assert len(Dict[annotation, None].fromkeys(values)) == len({*map(IValue, values)})


@given(literals, literals)
def test_the_type_is_a_set_of_values(ours, theirs):
    one, other = as_type(Literal[*ours]), as_type(Literal[*theirs])
    assert one.is_subtype_of(other) == all(is_among(value, theirs) for value in ours)
    assert (one is other) == (fingerprint(one) == fingerprint(other))
    assert (one is other) == (one.is_subtype_of(other) and other.is_subtype_of(one))
    assert as_type(Literal[*ours] | Literal[*theirs]) is as_type(Literal[*theirs, *ours])
    for text in (str(one), one.ir):
        assert parse_type(text, {"Mode": Mode}) is repickled(one) is one


def test_one_is_not_true():
    assert LiteralType((1,)) is not LiteralType((True,))
    assert List[Literal[1]] is not List[Literal[True]]
    assert as_type(Literal[1, "a"]).is_subtype_of(as_type(int | str))
    assert not as_type(Literal[True]).is_subtype_of(as_type(int))


def test_an_error_names_the_allowed_values():
    with pytest.raises(TypeError, match=r"\['max', 'min'\], got str 'mxa'; did you mean 'max'"):
        List[Literal["min", "max"]](["mxa"])
    assert repr(convert([np.str_("a")], List[Literal["a"]])) == "List[Literal['a']](['a'])"
    with pytest.raises(ValueError, match="an Enum that is in `names`"):
        parse_type("Literal[Mode.FAST]")


def test_beside_devices_in_plain_data():
    placement = Dict[str, Device | Literal["disk"]]
    made = from_data({"a": "0", "b": "disk"}, placement)
    assert (repr(made["a"]), made["b"]) == ("Device('cuda:0')", "disk")
    assert to_data(made) == {"a": "cuda:0", "b": "disk"}
    with pytest.raises(ValueError, match=r"Literal\['disk'\].*did you mean 'cuda:0'"):
        from_data({"a": "cdua:0"}, placement)


def test_enums_and_keys_in_plain_data():
    value = Dict[Literal[1, True, Mode.FAST], Literal[Mode.SLOW, 0]](
        [(1, 0), (True, Mode.SLOW), (Mode.FAST, 0)]
    )
    assert repr(from_data(json.loads(json.dumps(to_data(value))), type(value))) == repr(value)
    with pytest.raises(ValueError, match="would be read back as"):
        to_data(List[Literal["fast", Mode.FAST]](["fast", Mode.FAST]))
    with pytest.raises(ValueError, match="would be read back as"):
        to_data(Dict[Literal[1, "1"], int]({1: 0}) | {"1": 0})


def test_in_a_checkpoint(tmp_path):
    torch.save(value := Dict[Literal["a", 1], Any](a=1), tmp_path / "c.pt")
    assert type(torch.load(tmp_path / "c.pt")) is type(value)


@pytest.mark.parametrize(
    ("text", "good", "bad"), [("Literal['a']", "a", "b"), ("my.Ints", {1}, {"x"})]
)
def test_an_operator_checks_every_call_and_not_only_the_first(text, good, bad):
    table = OperatorTable()
    table.register(f"my::take({text} x) -> ()", {"my.Ints": set[int]})(lambda x: None)
    table["my::take"]([IValue(good)])
    with pytest.raises(TypeError, match="argument x"):
        table["my::take"]([IValue(bad)])
