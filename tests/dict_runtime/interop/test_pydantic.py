import enum
import json
import random
import typing
from datetime import date
from typing import Annotated, Any, Generic, Literal, NamedTuple, NotRequired, TypedDict, TypeVar

import pytest
import torch
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    PlainSerializer,
    PositiveInt,
    SecretStr,
    TypeAdapter,
    ValidationError,
    create_model,
)

from dict_runtime import Device, DeviceMap, Dict, List, Tensor
from tests.support import repickled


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
        ({"sizes": [(2**63, 2)]}, r"\[0\]\[0\]: the int .* does not fit in 64 bits"),
        ({"maps": {"ps": {0: 1, "cuda:0": 2}}}, "two targets|would become one key"),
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


@pytest.mark.parametrize("ours", [Device, List[int], Dict[Any, int], DeviceMap, List[Tensor]])
@pytest.mark.parametrize("mode", ["python", "json"])
def test_a_union_with_one_of_ours_leaks_no_field_of_a_subclass(ours, mode):
    for annotation in (ours | User, List[ours | User], List[Tensor | User]):
        value = ANN if annotation == ours | User else [ANN]
        holder = create_model("Holder", field=(annotation, ...))(field=value)
        assert "ann" in repr(holder.model_dump(mode=mode))
        assert "secret" not in repr(holder.model_dump(mode=mode)) + holder.model_dump_json()


class Colour(enum.Enum):
    RED = "red"


class Row(TypedDict):
    id: PositiveInt
    day: NotRequired[date]


# Each annotation, with inputs that pydantic takes, converts or refuses.
LEAVES = {
    int: [1, "2", 1.0, True, "x"],
    float: [0.5, 1, "inf", float("nan"), None],
    str: [" A ", "", 1],
    bool: [True, "no", 2],
    bytes: [b"ab", "cd"],
    date: [DAY, "2020-01-03", "never"],
    Colour: [Colour.RED, "red", "blue"],
    Literal["a", 1]: ["a", 1, "b"],
    PositiveInt: [1, -1],
    Annotated[str, Field(max_length=1)]: ["a", "ab"],
    User: [ANN, {"name": " Bo "}, {}],
    int | User: [ANN, {"name": "bo"}, 3],
    Visit: [Visit(ANN, DAY), [{"name": "bo"}, "2020-01-03"]],
    Row: [{"id": 1}, {"id": -1}, {"id": "2", "day": "2020-01-03", "other": 0}],
    set[int]: [{1}, [2], ["x"]],
    Any: [ANN, 1, float("inf")],
}
KEYS = {str: [" A ", "b"], int: [1, "2"], date: [DAY], PositiveInt: [1, 0], Any: ["a", 2.0]}
SETTINGS = [
    {},
    {"strict": True},
    {"allow_inf_nan": False, "str_strip_whitespace": True, "str_to_lower": True},
    {"coerce_numbers_to_str": True, "ser_json_bytes": "hex", "arbitrary_types_allowed": True},
]
DUMPS = [{}, {"by_alias": True, "exclude_none": True}, {"exclude": {"field": {0, "b"}}}]


def generated(rng, depth):
    """A function from a pair of container classes to an annotation, and one that makes an input."""
    if not depth:
        leaf = rng.choice([*LEAVES])
        return (lambda d, li: leaf), lambda: rng.choice(LEAVES[leaf])
    (inner, make), key = generated(rng, rng.randrange(depth)), rng.choice([*KEYS])
    field = rng.choice([Field(), Field(), Field(strict=True), Field(min_length=2)])

    def some():
        return range(rng.randrange(3))

    return rng.choice(
        [
            (lambda d, li: Annotated[li[inner(d, li)], field], lambda: [make() for _ in some()]),
            (
                lambda d, li: li[inner(d, li)] | None,
                lambda: rng.choice([None, (make(),)]),
            ),
            (lambda d, li: li[tuple[inner(d, li), int]], lambda: [(make(), 1) for _ in some()]),
            (
                lambda d, li: Annotated[d[key, inner(d, li)], field],
                lambda: {rng.choice(KEYS[key]): make() for _ in some()},
            ),
        ]
    )


def behaviour(model, value):
    """All that can be seen of a model that is given `value`, from Python and from JSON."""
    text = TypeAdapter(Any).dump_json({"field": value})
    for validate in (lambda: model(field=value), lambda: model.model_validate_json(text)):
        try:
            made = validate()
        except ValidationError as error:
            yield [(it["loc"], it["type"]) for it in error.errors()]
            continue
        for options in DUMPS:
            yield repr(made.model_dump(**options)), made.model_dump_json(**options)


def test_generated_models_behave_as_with_plain_containers():
    for seed in range(250):
        annotation, make = generated(rng := random.Random(seed), 3)
        config = rng.choice(SETTINGS)
        ours, plain = (
            create_model("Holder", __config__=config, field=(annotation(*classes), ...))
            for classes in [(Dict, List), (dict, list)]
        )
        # pydantic has only a string's word for the least length of a mapping that is not its own.
        schema = json.dumps(plain.model_json_schema()).replace("minProperties", "minLength")
        assert ours.model_json_schema() == json.loads(schema), seed
        for value in (make() for _ in range(4)):
            assert [*behaviour(ours, value)] == [*behaviour(plain, value)], seed


T = TypeVar("T")


class Node(BaseModel):
    kids: List["Node"]


class Page(BaseModel, Generic[T]):
    items: List[T]


class Ports(List[PositiveInt]):
    pass


class Sizes(List[int]):
    pass


def test_names_in_quotes_and_type_variables():
    assert type(Node(kids=[{"kids": []}]).kids[0].kids) is List[Node]
    assert repr(Page[float](items=["1"]).items) == "List[float]([1.0])"
    assert repr(Page(items=["1"]).items) == "List[Any](['1'])"
    with pytest.raises(ValidationError, match="kids.1"):
        Node(kids=[1, "x"])


def test_a_subscript_with_constraints_acts_as_its_class_and_keeps_them():
    positives = repickled(List[Annotated[int, "positive"]])
    assert (type(positives([1])), positives.element_type) == (List[int], List[int].element_type)
    assert isinstance(Ports([1]), positives)
    with pytest.raises(ValidationError, match="greater than 0"):
        TypeAdapter(Ports).validate_python([-1])


def test_a_value_stays_with_its_member_of_a_union():
    assert type(TypeAdapter(Ports | Sizes).validate_python(Sizes([1]))) is Sizes
    adapter = TypeAdapter(Device | int)
    assert (repr(adapter.validate_python(3)), repr(adapter.validate_json("3"))) == ("3", "3")
    assert adapter.validate_json('"gpu:1"') is adapter.validate_python(Device(1)) is Device(1)


class Tree(typing.TypedDict):
    size: PositiveInt
    place: NotRequired[Device]
    kids: "list[Tree]"


def test_a_typed_dict_from_typing():
    adapter, text = TypeAdapter(List[Tree]), b'[{"size":1,"kids":[{"size":2,"kids":[]}]}]'
    assert adapter.dump_json(adapter.validate_json(text)) == text
    with pytest.raises(ValidationError, match=r"0\.kids\.0\.size"):
        adapter.validate_json(text.replace(b"2", b"0"))


def test_what_cannot_be_honoured_is_refused_when_the_model_is_defined():
    with pytest.raises(TypeError, match="use_enum_values would put bare values in a List"):
        create_model("Holder", __config__={"use_enum_values": True}, field=(List[Colour], ...))


def test_a_secret_stays_one_in_a_union_and_in_a_key():
    hidden = Annotated[str, PlainSerializer(lambda text: "***")]
    for annotation, value in [
        (List[SecretStr | str], ["pw"]),
        (Dict[hidden | int, int], {"pw": 1}),
    ]:
        adapter = TypeAdapter(annotation)
        assert b"***" in adapter.dump_json(adapter.validate_python(value))


class Owned(Dict[str, int]):
    def __init__(self, owner):
        self.owner = owner


class Branch(typing.TypedDict):
    kids: List["Branch"]


def test_an_instance_keeps_its_class_and_its_attributes():
    assert TypeAdapter(Owned).validate_python(Owned("ann")).owner == "ann"
    assert type(TypeAdapter(Dict).validate_python(DeviceMap({0: 1}))) is DeviceMap
    [branch] = TypeAdapter(List[Branch]).validate_json('[{"kids": [{"kids": []}]}]')
    assert type(branch["kids"]) is List[Branch]


def test_a_strict_field_of_a_subclass():
    adapter = TypeAdapter(Annotated[Sizes, Field(strict=True)])
    assert adapter.validate_python([1]) == TypeAdapter(Sizes).validate_python((1,)) == [1]
    with pytest.raises(ValidationError, match="valid list"):
        adapter.validate_python((1,))
