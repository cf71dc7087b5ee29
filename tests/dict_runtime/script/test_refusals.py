"""Methods that cannot run, and files that are not good archives."""

import io
import zipfile

import pytest
import torch
from torch import nn
from torch.package import PackageExporter

from dict_runtime import save, script
from ivalue import InvalidValueError
from tests.support import ROOT, rezipped
from tests.torchscript import archive, jit

pytestmark = pytest.mark.filterwarnings("ignore")  # torch deprecates TorchScript
X = torch.ones(1, 2)


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight, self.calls = nn.Parameter(torch.ones(2)), 0

    def forward(self, x):
        self.calls += 1
        return self.inner(x)

    def inner(self, x):
        return torch.relu(x)

    @torch.jit.export
    def other(self):
        return self.calls


DATA = archive(jit.script(Net()))


def with_code(new, old="return torch.relu(x)"):
    return io.BytesIO(rezipped(DATA, ".py", old.encode(), new.encode()))


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("return ops.vision.nms(x)", "vision::nms is not registered; first import vision"),
        ("return ^Mine()(x)", "calls back into Python; script that function"),
        ('return torch.from_file("secret")', "may not touch files"),
        ('return torch.save(x, "file")', "aten::save"),
        ("return torch.relu(x, x)", r"no overload of aten::relu .* takes \(Tensor, Tensor\)"),
    ],
)
def test_a_method_that_cannot_run_is_refused_before_any_of_it_runs(code, message):
    model = script.load(with_code(code))
    with pytest.raises(script.CannotRunError, match=f"^Net.inner cannot run: .*{message}"):
        model(X)
    assert (model.other(), [*model.state_dict()]) == (0, ["weight"])


def test_it_runs_once_its_library_is_there():
    model = script.load(with_code("return ops.late.twice(x)"))
    with pytest.raises(script.CannotRunError):
        model(X)
    torch.library.custom_op(
        "late::twice", lambda x: 2 * x, mutates_args=(), schema="(Tensor x) -> Tensor"
    )
    assert model(X).tolist() == [[2, 2]]


def test_the_weights_of_a_quantized_model_can_be_read():
    net = torch.ao.quantization.quantize_dynamic(nn.Sequential(nn.Linear(2, 2)))
    model = script.load(io.BytesIO(archive(jit.script(net))))
    weight, _ = getattr(model, "0")._packed_params._packed_params.state
    assert torch.equal(weight, net[0].weight())
    with pytest.raises(script.CannotRunError, match=r"C\+\+; only torch.jit.load"):
        model(X)


@pytest.mark.parametrize(
    "code",
    [
        'return __import__("os").system("true")',
        'return eval("1")',
        "return x.__class__",
        "return self._program",
        'return getattr(self, "__dict__")',
        "return (self).train()",
        "return torch.serialization.load(x)",
        "return [it for it in x]",
        "return (lambda: x)()",
        "return f'{x}'",
        "return x + x",
        "return __torch__.os.system(x)",
        "import os; return x",
        "self.other = x; return x",
        "global x; return x",
        "return " + "(" * 300 + "x" + ",)" * 300,
        "return " + "-" * 100_000 + "1",
        "return x" + ".y" * 100_000,
        "return \0",
    ],
    ids=lambda code: code[:40],
)
def test_code_outside_torchscripts_forms_refuses_the_archive(code):
    with pytest.raises(InvalidValueError, match=r"^cannot load the file: "):
        script.load(with_code(code))


def test_an_archives_names_do_not_reach_pythons_own():
    renamed = rezipped(DATA, "", b"calls", b"_call")
    model = script.load(io.BytesIO(rezipped(renamed, ".py", b"def other", b"def __del__")))
    assert (model(X).tolist(), hasattr(model, "__del__")) == ([[1, 1]], False)
    for name in ("train", "_types"):
        model = script.load(with_code(f"def {name}", "def other"))
        assert (model.train(False) is model, model.calls) == (True, 0)


def bomb(name, size):
    with zipfile.ZipFile(file := io.BytesIO(DATA), "a", zipfile.ZIP_DEFLATED) as made:
        made.writestr(f"archive/{name}", b"#" * size)
    return file.getvalue()


def nested_modules(depth):
    module = nn.Module()
    for _ in range(depth):
        outer = nn.Module()
        outer.inner, module = module, outer
    return archive(jit.script(module))


def package():
    with PackageExporter(file := io.BytesIO()) as exporter:
        exporter.extern("torch.**")
        exporter.save_pickle("models", "data.pkl", [X])
    return file.getvalue()


def data_file():
    save([1], file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: b"", "it is empty"),
        (lambda: DATA[:-100], "cut short"),
        (lambda: DATA.replace(X.numpy().tobytes(), bytes(8)), "fails its checksum"),
        (lambda: rezipped(DATA, "/version", b"3", b"11"), "has version 11; we know 1 to 10"),
        (
            lambda: rezipped(DATA, "data.pkl", b"collections\nOrderedDict", b"os\nsystem"),
            "os.system",
        ),
        (lambda: rezipped(DATA, ".py", b"calls : int", b"calls : str"), "expected str, got int"),
        (lambda: bomb("code/big.py", 17 * 2**20), "past the limit of 16 MiB"),
        (lambda: bomb("byteorder", 65 * 2**20), "past the limit of 64 MiB"),
        (lambda: rezipped(DATA, "byteorder", b"little", b"big"), "another byte order"),
        (lambda: b"\0\0\0\0PTMF" + DATA, "a flatbuffer"),
        (lambda: nested_modules(100), "past the limit of 100 levels"),
        (data_file, "not a TorchScript archive; dict_runtime.load"),
        (package, "a package, which torch.package.PackageImporter reads"),
    ],
    ids=range(13),
)
def test_a_bad_file(make, message):
    with pytest.raises(InvalidValueError, match=f"^cannot load the file: .*{message}"):
        script.load(io.BytesIO(make()))


def test_an_archive_that_was_unpacked_and_zipped_again_is_no_bad_file():
    with zipfile.ZipFile(io.BytesIO(DATA)) as source:
        records = {name: source.read(name) for name in source.namelist()}
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as made:
        made.writestr("__MACOSX/._archive", b"")
        made.mkdir("archive")
        for name, contents in records.items():
            is_text = name.endswith((".py", "version"))
            made.writestr(name, contents.replace(b"\n", b"\r\n") if is_text else contents)
    assert script.load(io.BytesIO(file.getvalue()))(X).tolist() == [[1, 1]]


FEATURES = (ROOT / "tests/stored/torch-2.13.features.pt").read_bytes()


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (b"torch.tanh(", b"ops.gone.tanh("),
        (b"torch.sigmoid(", b"ops.gone.sigmoid("),
        (b"int(", b"ops.gone.int("),
    ],
    ids=["behind an interface", "in a container of them", "in a __setstate__"],
)
def test_what_a_method_reaches_only_as_it_runs_refuses_it_beforehand_too(old, new):
    model = script.load(io.BytesIO(rezipped(FEATURES, ".py", old, new)))
    with pytest.raises(script.CannotRunError, match="first import gone"):
        model(torch.ones(2))
    assert model.counter.count == 1
