from datetime import date
from typing import Any, NamedTuple

import pytest
import torch
from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError, create_model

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


class User(BaseModel):
    name: str = Field(serialization_alias="Name")
    note: str | None = None


class Login(User):
    password: str


class Visit(NamedTuple):
    user: User
    day: date


ANN, DAY = Login(name="ann", password="secret"), date(2020, 1, 2)
SHAPES = {
    "models": (lambda d, li: li[User], [ANN], {0: {"name"}}),
    "nested": (lambda d, li: d[int, li[User | None]], {1: [ANN, None], 2: []}, {1: {0: {"name"}}}),
    "tuples": (lambda d, li: li[tuple[int, li[User]]], [(1, [ANN])], {0: {0}}),
    "named": (lambda d, li: li[Visit], [Visit(ANN, DAY)], {0: {1}}),
    "dates": (lambda d, li: d[date, bytes], {DAY: b"abcd"}, {DAY}),
    "under Any": (lambda d, li: d[str, Any], {"a": ANN, "b": b"abcd"}, {"a": {"password"}}),
    "scalars": (lambda d, li: d[str, d[int, str]], {"a": {1: "x", 2: "y"}}, {"a": {2}}),
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("mode", ["python", "json"])
def test_a_dump_follows_the_models_settings_as_a_plain_fields_does(shape, mode):
    annotation, value, excluded = SHAPES[shape]
    config = ConfigDict(ser_json_bytes="base64")
    ours, plain = (
        create_model("Holder", __config__=config, field=(annotation(*classes), ...))(field=value)
        for classes in [(Dict, List), (dict, list)]
    )
    choices = {"by_alias": True, "exclude_none": True, "exclude": {"field": excluded}}
    for options in [{}, *({name: choice} for name, choice in choices.items())]:
        assert ours.model_dump(mode=mode, **options) == plain.model_dump(mode=mode, **options)
        assert ours.model_dump_json(**options) == plain.model_dump_json(**options)


def test_our_keys_beside_pydantics_values():
    adapter = TypeAdapter(Dict[tuple[Device, int], List[date]])
    text = b'{"[\\"cpu\\", 1]":["2020-01-02"]}'
    assert adapter.dump_json(adapter.validate_json(text)) == text
    with pytest.raises(ValidationError, match="would become one key"):
        TypeAdapter(Dict[Any, date]).validate_python(Dict[Any, date]([(1, DAY), (True, DAY)]))
