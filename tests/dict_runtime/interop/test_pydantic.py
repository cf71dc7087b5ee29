from datetime import date
from typing import Any

import pytest
import torch
from pydantic import BaseModel, TypeAdapter, ValidationError

from dict_runtime import Device, DeviceMap, Dict, List, Tensor


class Host(BaseModel):
    since: date


class Job(BaseModel):
    device: Device
    maps: Dict[str, DeviceMap]
    sizes: List[tuple[int, float]] | None = None
    hosts: Dict[int, Host | None] = Dict[int, Host | None]()


JSON = (
    '{"device":"cuda:0","maps":{"ps":{"cuda:0":"cuda:1"}},"sizes":[[1,2.0]],'
    '"hosts":{"1":{"since":"2020-01-02"},"2":null}}'
)


def test_validation_and_dumps_round_trip():
    hosts = {1: {"since": date(2020, 1, 2)}, 2: None}
    job = Job(device=torch.device("cuda:0"), maps={"ps": {0: "gpu:1"}}, sizes=[(1, 2)], hosts=hosts)
    assert (job.device, type(job.maps["ps"]), type(job.hosts[1])) == (Device(0), DeviceMap, Host)
    assert job.model_dump_json() == JSON
    assert job.model_dump()["hosts"] == hosts
    for twin in (Job.model_validate_json(JSON), Job(**job.model_dump()), Job(**vars(job))):
        assert repr(twin) == repr(job)


@pytest.mark.parametrize(
    ("field", "message"),
    [
        ({"device": "cdua:0"}, "did you mean 'cuda:0'"),
        ({"maps": {"ps": {0: 1, 2: 1}}}, "cuda:0 and cuda:2 both go to cuda:1"),
        ({"sizes": [("1", 2)]}, r"\[0\]\[0\]: expected int, got str '1'"),
        ({"hosts": {1: {}}}, "since"),
    ],
)
def test_a_refusal_is_a_validation_error_with_our_message(field, message):
    with pytest.raises(ValidationError, match=message):
        Job(**{"device": 0, "maps": {}} | field)


@pytest.mark.parametrize("mode", ["validation", "serialization"])
def test_the_json_schema(mode):
    schema = Job.model_json_schema(mode=mode)
    device = {"anyOf": [{"type": "string"}, {"type": "integer"}]}
    maps = schema["properties"]["maps"]["additionalProperties"]
    assert maps == {"type": "object", "additionalProperties": device}
    assert schema["properties"]["sizes"]["anyOf"][0]["items"]["maxItems"] == 2
    assert "Host" in schema["$defs"]


def test_in_a_field_that_is_any():
    adapter, d = TypeAdapter(Any), Dict[Any, Any]({0.5: "a", 2.0: Device(0), True: [1]})
    assert repr(adapter.dump_python(d)) == "{0.5: 'a', 2.0: Device('cuda:0'), True: [1]}"
    assert adapter.dump_json([d]) == b'[{"0.5":"a","2.0":"cuda:0","true":[1]}]'


def test_a_class_with_no_subscript_infers_and_a_tensor_passes_from_python():
    assert repr(TypeAdapter(List).validate_json("[1]")) == "List[int]([1])"
    tensor = torch.ones(1)
    assert TypeAdapter(List[Tensor]).validate_python([tensor])[0] is tensor
