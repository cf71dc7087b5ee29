"""Saved modules, against `torch.jit.load`."""

import copy
import enum
import gc
import io
import weakref
import zipfile
from importlib.metadata import distribution

import numpy as np
import pytest
import torch
from torch import nn

from dict_runtime import Device, DeviceMap, Dict, List, devices_of, script
from tests.dict_runtime.script import features
from tests.dict_runtime.script.modules import CASES
from tests.support import TARGETS, rezipped
from tests.torchscript import archive, jit
from tests.torchscript import script as compiled

pytestmark = pytest.mark.filterwarnings("ignore")  # torch deprecates TorchScript
X = torch.tensor([0.5, -1.0])


def both(data, **options):
    return script.load(io.BytesIO(data), **options), jit.load(io.BytesIO(data), **options)


def shown(value):
    """Tensors by all their bits, and everything by its class."""
    if isinstance(value, torch.Tensor):
        return value.dtype, value.shape, value.requires_grad, value.tolist()
    if isinstance(value, dict | list | tuple):
        members = value.items() if isinstance(value, dict) else value
        return type(value).__name__, *map(shown, members)
    return repr(value)


def assert_same(models, call):
    results = []
    for model in models:
        torch.manual_seed(0)
        with torch.jit.optimized_execution(False):  # fused operators would round otherwise
            results.append((shown(call(model)), shown(dict(model.state_dict()))))
    assert results[0] == results[1]


@pytest.fixture(scope="module")
def data():
    return archive(jit.script(features.Features()), _extra_files={"note": "hello"})


@pytest.mark.parametrize("name", CASES)
def test_modules_in_the_style_of_real_ones(name):
    make, arguments = CASES[name]
    original = make()
    models = both(archive(jit.script(original.eval() if hasattr(original, "eval") else original)))
    for _ in range(2):  # a module may keep state
        assert_same(models, lambda model: model(*arguments))


def test_every_form(data):
    models = both(data)
    for call in [
        lambda model: model(X),
        lambda model: model.eval()(X[None], colour=features.Colour.RED, n=np.int64(2)),
        lambda model: [model.scalars(), model.scalars("a", (2, 3)), model.scalars(k=[1, 2])],
        lambda model: model.indexing(X, "cpu", torch.Size([3, 2]), torch.float64),
        lambda model: model.indexing(X, torch.device("cpu"), range(3, 1, -1)),
        lambda model: getattr(model.named, "a-b")(X),
        lambda model: [
            model.training,
            model.counter.count,
            {k: [*v] for k, v in model.history.items()},
        ],
    ]:
        assert_same(models, call)
    with pytest.raises(IndexError, match=r"^no 3 here$"):
        models[0].fail(3)
    with pytest.raises(torch.jit.Error, match="IndexError: no 3 here"):
        models[1].fail(3)
    assert_same(models, lambda model: model.counter.count)


IMAGE, SEQUENCE, WORDS = torch.randn(2, 4, 6, 6), torch.randn(3, 2, 4), torch.tensor([[0, 2]])
ACTIVATIONS = "ELU GELU GLU Hardswish Hardtanh LeakyReLU LogSoftmax Mish PReLU RReLU SiLU Softplus"
LAYERS = [
    *[(getattr(nn, name), (), [IMAGE]) for name in ACTIVATIONS.split()],
    *[(it, (2,), [IMAGE]) for it in (nn.MaxPool2d, nn.AvgPool2d, nn.AdaptiveMaxPool2d, nn.Unfold)],
    *[(it, (2,), [IMAGE]) for it in (nn.ReflectionPad2d, nn.PixelShuffle, nn.LocalResponseNorm)],
    *[(it, (4,), [IMAGE]) for it in (nn.BatchNorm2d, nn.InstanceNorm2d, nn.AdaptiveAvgPool2d)],
    *[(it, (4, 2, 3), [IMAGE]) for it in (nn.Conv2d, nn.ConvTranspose2d)],
    *[(it, (), [IMAGE]) for it in (nn.Dropout, nn.Dropout2d, nn.Flatten)],
    *[(it, (), [IMAGE, IMAGE + 1]) for it in (nn.MSELoss, nn.SmoothL1Loss, nn.CosineSimilarity)],
    (nn.CrossEntropyLoss, (), [SEQUENCE[0], WORDS[0]]),
    (nn.Upsample, (None, 1.5, "bilinear"), [IMAGE]),
    (nn.GroupNorm, (2, 4), [IMAGE]),
    (nn.LayerNorm, (4,), [SEQUENCE]),
    (nn.Embedding, (3, 2), [WORDS]),
    (nn.GRUCell, (4, 2), [SEQUENCE[0]]),
    (nn.MultiheadAttention, (4, 2), [SEQUENCE] * 3),
    (nn.Transformer, (4, 2, 1, 1, 8), [SEQUENCE] * 2),
    *[(lambda it=it: Holder(it(4, 3, 2)), (), [SEQUENCE]) for it in (nn.LSTM, nn.GRU, nn.RNN)],
]


class Holder(nn.Module):
    def __init__(self, layer):
        super().__init__()
        self.layer = layer

    def forward(self, x):
        return self.layer(x)


SAVERS = {
    "scripted": lambda layer, inputs: jit.script(layer),
    "traced": lambda layer, inputs: jit.trace(layer, tuple(inputs), check_trace=False),
    "frozen": lambda layer, inputs: jit.freeze(jit.script(layer.eval())),
}


@pytest.mark.parametrize("how", SAVERS)
@pytest.mark.parametrize(
    ("cls", "arguments", "inputs"), LAYERS, ids=[it[0].__name__ for it in LAYERS]
)
def test_torchs_layers(cls, arguments, inputs, how):
    assert_same(both(archive(SAVERS[how](cls(*arguments), inputs))), lambda model: model(*inputs))


def test_it_is_a_module_that_trains_and_moves():
    def step(model):
        optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
        model.double()(SEQUENCE.double())[0].sum().backward()
        optimizer.step()
        return model(SEQUENCE.double()), [name for name, _ in model.named_parameters()]

    assert_same(both(archive(jit.script(Holder(nn.LSTM(4, 3))))), step)


def test_attributes_are_typed_and_are_the_only_state(data):
    model = script.load(io.BytesIO(data)).eval()
    twin = copy.deepcopy(model)
    assert (model.place, model.LIMIT, model.weight is getattr(model.named, "a-b").weight) == (
        Device("cpu"),
        3,
        True,
    )
    model.history, model.last = {"GREEN": (7,)}, 2
    held = model.history["GREEN"]
    model(X)
    assert (repr(held), model.scalars()[-1]) == ("List[int]([7, 1])", 2.0)
    assert repr(twin.history) == repr(Dict[str, List[int]]())
    for name, wrong in [
        ("history", {"a": ["x"]}),
        ("last", "x"),
        ("total", np.ones(2)),
        ("packed", nn.ReLU()),
    ]:
        with pytest.raises(TypeError, match=f"Features.{name}: .*expected"):
            setattr(model, name, wrong)
    with pytest.raises(TypeError, match="expected int"):
        held.append("x")
    model.chosen = model.layers._modules["0"]
    assert model(X).start == 20


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: model(), "missing a required argument: 'x'"),
        (lambda model: model(X, m=1), "unexpected keyword argument 'm'"),
        (lambda model: model(X, 1.5), "Features.forward: argument n: expected int, got float 1.5"),
        (lambda model: model(X, colour=enum.Enum("Size", "S").S), "expected Colour, got Size"),
        (lambda model: model(X, colour=2), "argument colour: expected Colour"),
        (lambda model: model.indexing(X, "cdua", [1]), "argument place: .*did you mean 'cuda'"),
    ],
)
def test_a_bad_argument_is_named_before_anything_runs(call, message, data):
    with pytest.raises((TypeError, ValueError), match=message):
        call(model := script.load(io.BytesIO(data)))
    assert model.counter.count == 1


@pytest.mark.parametrize("target", TARGETS)
def test_map_location_and_extra_files(data, target):
    for location in (target, torch.device(target), {"CPU": target}, DeviceMap({"cpu": target})):
        assert {*devices_of(script.load(io.BytesIO(data), location)).values()} == {Device(target)}
    ours, theirs = ({"note": "", "absent": "kept"} for _ in range(2))
    script.load(io.BytesIO(data), _extra_files=ours)
    jit.load(io.BytesIO(data), _extra_files=theirs)
    assert ours == theirs


OLD = compiled("""
def f(a: Tensor, b: Tensor):
    out = torch.zeros(2)
    quotients = [a / b, a / 2, a / 2.0, a.float() / b, a.clone().float().div_(b)]
    quotients += [torch.div(a, b, out=out), torch.div(a, b, rounding_mode="floor")]
    filled = [torch.full([1], 7), torch.full([1], True), torch.full([1], 7, dtype=4)]
    return quotients + filled + [torch.nn.functional.gelu(a.float())]

def steps():
    return torch.linspace(0, 1, 77), torch.logspace(0, 1, 77)
""")


def at_version(data, version):
    with zipfile.ZipFile(io.BytesIO(data)) as file:
        old = file.read(next(name for name in file.namelist() if name.endswith("/version")))
    return rezipped(data, "/version", old, b"%d\n" % version)


@pytest.mark.parametrize("version", range(3, 11))
def test_an_old_archives_operators_keep_their_meaning(version):
    operands = torch.tensor([7, -7]), torch.tensor([2, 2])
    assert_same(both(at_version(archive(OLD.f), version)), lambda f: f(*operands))
    if version < 8:
        no_steps = rezipped(at_version(archive(OLD.steps), version), ".py", b", 77", b"")
        assert_same(both(no_steps), lambda f: f())


@pytest.mark.parametrize("how", SAVERS)
def test_the_way_out(how):
    net = nn.Sequential(
        nn.Conv2d(4, 2, 3), nn.BatchNorm2d(2), nn.ReLU(), nn.Flatten(), nn.Linear(32, 2)
    )
    model = script.load(io.BytesIO(archive(SAVERS[how](net.eval(), [IMAGE]))))
    torch.export.save(torch.export.export(model, (IMAGE,)), file := io.BytesIO())
    program = torch.export.load(io.BytesIO(file.getvalue()))
    assert torch.equal(program.module()(IMAGE + 1), model(IMAGE + 1))
    assert program.state_dict.keys() == model.state_dict().keys()


def test_neither_a_used_tensor_nor_a_dropped_model_is_kept():
    model = script.load(io.BytesIO(archive(SAVERS["frozen"](nn.Linear(2, 2), [X]))))
    model(X)
    weight = weakref.ref(model._program.constants[0])
    del model
    gc.collect()
    assert weight() is None

    class Spy(torch.Tensor):
        @classmethod
        def __torch_function__(cls, function, types, args=(), kwargs=None):
            alive.append(sum(it() is not None for it in made))
            made.append(
                weakref.ref(result := super().__torch_function__(function, types, args, kwargs))
            )
            return result

    made, alive = [], []
    chain = "def f(x):\n" + "    x = x * x\n" * 20 + "    return x\n"
    script.load(io.BytesIO(archive(compiled(chain).f)))(X.as_subclass(Spy))
    assert (len(alive), max(alive)) == (20, 1)


def test_silero_vad_over_a_stream():
    file = distribution("silero-vad").locate_file("silero_vad/data/silero_vad.jit")
    models, audio = both(file.read_bytes()), torch.sin(torch.arange(5120.0) ** 1.5 / 99)
    for chunk in audio.split(512):
        assert_same(models, lambda model: model(chunk, sr=16000))  # noqa: B023
    assert_same(models, lambda model: [model.reset_states(), model.audio_forward(audio, 8000)])
    assert repr(models[0].sample_rates) == "List[int]([8000, 16000])"
    with pytest.raises(ValueError, match=r"Supported sampling rates: \[8000, 16000\]"):
        models[0](audio[:512], 44100)


class Stateful(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("total", torch.zeros(2))
        self.last = torch.zeros(2)

    def forward(self, x, remember: bool = False):
        self.total = self.total + x.sum(0)
        if remember:
            self.last = x
        return (x + self.total).view(x.size(0) * 2, -1)


def test_an_export_keeps_a_buffers_state_and_an_open_size_and_says_what_it_cannot_keep():
    model, x = script.load(io.BytesIO(archive(jit.script(Stateful())))), torch.ones(3, 2)
    exported = torch.export.export(model, (x,), dynamic_shapes=({0: torch.export.Dim("b")},))
    program, original = exported.module(), Stateful()
    for size in (2, 5):
        assert torch.equal(program(torch.ones(size, 2)), original(torch.ones(size, 2)))
    with pytest.warns(UserWarning, match=r"will not keep self\.last from call to call"):
        torch.export.export(model, (x, True))


def exported(model, *arguments, **options):
    torch.export.save(torch.export.export(model, arguments, **options), file := io.BytesIO())
    return torch.export.load(io.BytesIO(file.getvalue())).module()


def in_place(x):
    size = x.size(1) * 2
    size -= x.size(1) + 1
    return x[:, :size]


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x.view(x.size(0), -1),
        lambda x: x.view(x.size(0) * x.size(1), -1),
        lambda x: x[:, :, : x.size(2) // 2],
        lambda x: torch.ones(9)[-x.size(1) :] + x[0, :, 0],
        lambda x: x[:, : (7 - x.size(1)) % 3 + 1] * x.size(0),
        lambda x: x[:, torch.div(2 - x.size(1), 2, rounding_mode="trunc") :],
        lambda x: x[:, torch.div(2 - x.size(1), 2, rounding_mode="floor") :],
        lambda x: x[:, : torch.sub(x.size(1), x.size(2) - 3, alpha=2)],
        lambda x: torch.arange(x.size(1) - 1) + x.sum(),
        in_place,
    ],
)
def test_a_trace_that_works_on_sizes_exports_with_an_open_batch(function):
    x, longer = torch.rand(3, 5, 4), torch.rand(6, 5, 4)
    ours, theirs = both(archive(jit.trace(function, x)))
    assert shown(exported(ours, x)(x)) == shown(theirs(x))
    program = exported(ours, x, dynamic_shapes=[{0: torch.export.Dim("batch")}])
    assert shown(program(longer)) == shown(theirs(longer))


def test_an_export_follows_numbers_that_are_read_from_a_tensor():
    source = """
def f(x: Tensor, sizes: Tensor):
    numbers: List[int] = sizes.tolist()
    return x * (x.sum().item() + 1) + numbers[1]
"""
    ours, theirs = both(archive(compiled(source).f))
    program, sizes = exported(ours, X, torch.tensor([1, 2])), torch.tensor([3, 4])
    assert shown(program(X * 3, sizes)) == shown(theirs(X * 3, sizes))


class Odd(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(torch.ones(2))
        self.narrow = torch.ones(2).to(torch.float8_e4m3fn), torch.ones(1, dtype=torch.uint16)
        self.sparse = torch.eye(2).to_sparse(), torch.eye(2).to_sparse_csr()
        self.nowhere = torch.ones(3, device="meta")

    def forward(self, x):
        (x * self.weight).sum().backward()
        dense = self.sparse[0].to_dense(), self.sparse[1].to_dense()
        return self.weight.grad, self.narrow[0].float(), self.narrow[1], dense, self.nowhere.shape

    @torch.jit.export
    def cast(self, x):
        with torch.autocast("cpu", dtype=torch.bfloat16):
            return torch.mm(x, x)

    @torch.jit.export
    def bump(self, counter: features.Counter):
        counter.count += 1
        return counter


def test_odd_tensors_autograd_autocast_and_objects():
    ours, theirs = both(archive(jit.script(Odd())))
    assert_same([ours, theirs], lambda model: model(X))
    assert shown(ours.cast(torch.eye(2) / 3)) == shown(Odd().cast(torch.eye(2) / 3))
    small, large = ours.bump(features.Counter(1)), ours.bump(features.Counter(5))
    assert (small.twice, small < large, ours.bump(small) is small) == (4, True, True)
    with pytest.raises(TypeError, match="expected Counter"):
        ours.bump(type("Counter", (), {"count": 1})())


def test_a_shallow_copy_has_attributes_of_its_own(data):
    model = script.load(io.BytesIO(data))
    copy.copy(model).last = 9.0
    assert model.last == 0.5


@pytest.mark.parametrize("cls", [nn.LSTM, nn.GRU])
def test_an_rnn_follows_parameters_that_are_swapped(cls):
    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.rnn = cls(2, 2)

        def forward(self, x):
            return self.rnn(x)[0]

    original, x = Net(), torch.ones(3, 1, 2)
    model = script.load(io.BytesIO(archive(jit.script(original))))
    others = {name: torch.rand_like(it) for name, it in original.named_parameters()}
    expected = torch.func.functional_call(original, others, (x,))
    assert torch.equal(torch.func.functional_call(model, others, (x,)), expected)
    (program := exported(model, x)).load_state_dict(others)
    assert torch.allclose(program(x), expected)
    assert torch.equal(model(x), original(x))


def test_a_hook_that_would_never_run_is_refused_as_in_torch():
    model, calls = (
        script.load(io.BytesIO(archive(jit.script(nn.Sequential(nn.Linear(2, 2)))))),
        [],
    )
    [layer] = model.children()
    for register in (layer.register_forward_hook, layer.register_full_backward_hook):
        with pytest.raises(TypeError, match="a hook on this Linear would not run"):
            register(print)
    with pytest.raises(TypeError, match="runs only its own modules"):
        setattr(model, "0", nn.Linear(2, 2))
    model.register_forward_hook(lambda *arguments: calls.append(arguments[-1]))
    assert [model(X)] == calls
