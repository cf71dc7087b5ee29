"""A default `torch.load` reads our values, and can be made to do nothing else with them."""

import io
import pickle
from typing import Any

import pytest
import torch

import dict_runtime
from dict_runtime import (
    Device,
    DeviceMap,
    Dict,
    IValue,
    List,
    Tensor,
    convert,
    from_torch,
    remap,
    to_torch,
)
from ivalue import OpaqueType, SimpleType, as_type
from tests.support import repickled


def reloaded(value):
    torch.save(value, file := io.BytesIO())
    return torch.load(io.BytesIO(file.getvalue()))


@pytest.mark.parametrize(
    "value",
    [
        convert({"a": [torch.ones(1)], "b": []}),
        Dict[tuple[int, ...], list[float | None]]({(1,): [None]}),
        Dict[Any, IValue]([(1.0, IValue(Device(300))), (True, IValue([1j]))]).boxed(),
        List[DeviceMap]([DeviceMap({0: "cpu"})]),
        Dict[str, bytes | torch.dtype](a=b"a", b=torch.half),
    ],
    ids=repr,
)
def test_it_loads_with_its_types(value):
    assert repr(reloaded({"value": value})["value"]) == repr(value)


def test_a_container_that_holds_itself():
    d = Dict[str, Any]()
    d["list"] = List[Any]([d])
    twin = reloaded(d)
    assert twin["list"][0] is twin


class Scores(Dict[str, int]):
    pass


class OwnState(List[int]):
    def __getstate__(self):
        return "mine"

    def __setstate__(self, state):
        self.state = state


def test_a_subclass_loads_once_it_is_allowed():
    with pytest.raises(pickle.UnpicklingError, match="Scores"):
        reloaded(Scores(a=1))
    with torch.serialization.safe_globals([Scores]):
        assert repr(reloaded(Scores(a=1))) == "Scores({'a': 1})"


def test_a_subclass_with_its_own_state_gets_only_that():
    twin = repickled(OwnState([1]))
    assert (twin, twin.state) == ([1], "mine")


INTS = as_type(int), as_type(int)


class Forged:
    def __init__(self, *recipe):
        self.recipe = recipe

    def __reduce__(self):
        return self.recipe


@pytest.mark.parametrize(
    ("forged", "message"),
    [
        (Forged(dict_runtime._unpickle, ("os.system",)), "expected a Dict or List class"),
        (Forged(dict_runtime._unpickle, (List, as_type(int)), [None, ["x"]]), "expected int"),
        (Forged(dict_runtime._unpickle, (List, "os.system"), [None, []]), "expected a Type"),
        (Forged(dict_runtime._unpickle, (Dict, *INTS), [{"items": 1}, [], []]), "its own 'items'"),
        (Forged(dict_runtime._unpickle, (Dict, *INTS), (None, {"__class__": Dict})), "its own"),
        (Forged(dict_runtime.GenericList, (List[int](),), (None, {"_value": []})), "no state"),
        (Forged(OpaqueType, (print,)), "Unsupported global"),
        (Forged(SimpleType, ("int",), (None, {"name": "str"})), None),
        (Forged(Device, ("cpu",), (None, {"type": "cuda"})), "immutable"),
    ],
)
def test_a_file_cannot_name_code_or_spoil_our_values(forged, message):
    with pytest.raises(
        (TypeError, ValueError, AttributeError, pickle.UnpicklingError), match=message
    ):
        reloaded(forged)
    assert (str(as_type(int)), str(Device("cpu"))) == ("int", "cpu")


@pytest.mark.parametrize(
    "cross",
    [
        from_torch,
        to_torch,
        convert,
        lambda state: convert(state, Dict[str, Tensor]).copy(),
        lambda state: to_torch(reloaded(convert(state))),
        lambda state: remap(state, {"cpu": "cpu"}),
    ],
)
def test_a_state_dict_keeps_its_versions(cross):
    class Versioned(torch.nn.Linear):
        _version = 2

        def _load_from_state_dict(self, state, prefix, metadata, *rest):
            self.loaded_version = metadata.get("version")

    module = Versioned(1, 1)
    module.load_state_dict(cross(module.state_dict()))
    assert module.loaded_version == 2


def test_the_versions_of_a_copy_are_its_own():
    state = torch.nn.Linear(1, 1).state_dict()
    convert(state)._metadata[""]["version"] = 9
    assert state._metadata[""]["version"] == 1


def test_what_others_do_to_the_list_of_allowed_classes_does_not_lose_ours():
    before = {*torch.serialization.get_safe_globals()}
    with torch.serialization.safe_globals([Device, Dict]):
        fresh = Dict[Device, tuple[bool, bool, bytes]]({Device(0): (True, True, b"a")})
    assert reloaded(fresh) == fresh
    assert {*torch.serialization.get_safe_globals()} == before  # so it cannot grow slow
