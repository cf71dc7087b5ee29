"""One module with every form that TorchScript prints. tests/stored has its archive."""

import enum
import math
from typing import Any, Dict, Final, List, NamedTuple, Optional, Tuple, Union  # noqa: UP035

import torch
from torch import Tensor, nn

from tests.torchscript import jit

# ruff: noqa: UP006, UP007, UP045


class Colour(enum.Enum):
    RED = 1
    GREEN = 2


class Span(NamedTuple):
    start: int
    rows: List[Tensor]


class Counter:
    def __init__(this, count: int):
        this.count = count

    def __enter__(self):
        self.count += 1
        return self.count

    def __exit__(self, kind: Any, error: Any, trace: Any):
        self.count *= 2

    def __lt__(self, other: "Counter"):
        return self.count < other.count

    @property
    def twice(self):
        return 2 * self.count


@jit.interface
class Layer(nn.Module):
    def forward(self, input: Tensor) -> Tensor:
        pass


class Packed(nn.Module):
    def __init__(self):
        super().__init__()
        self.scale = 3

    @torch.jit.export
    def __getstate__(self):
        return str(self.scale), self.training

    @torch.jit.export
    def __setstate__(self, state: Tuple[str, bool]):
        self.scale, self.training = int(state[0]), state[1]

    def forward(self, x):
        return x * self.scale


def before(module, inputs: Tuple[Tensor]) -> Tensor:
    return inputs[0] + 1


def after(module, inputs: Tuple[Tensor], output: Tensor) -> Tensor:
    return output * inputs[0]


def shifted(x: Tensor, by: int):
    return x + by


class Features(nn.Module):
    chosen: Layer
    history: Dict[str, List[int]]
    LIMIT: Final[int] = 3
    WORDS: Final[Tuple[int, str]] = (3, "\u00e9")

    def __init__(self):
        super().__init__()
        self.chosen, self.packed, self.counter = nn.Tanh(), Packed(), Counter(1)
        self.layers = nn.ModuleList([nn.ReLU(), nn.Sigmoid()])
        self.named = nn.ModuleDict({"a-b": nn.Linear(2, 2), "from": nn.Dropout()})
        self.named["a-b"].register_forward_pre_hook(before)
        self.named["a-b"].register_forward_hook(after)
        self.weight = self.named["a-b"].weight
        self.register_buffer("total", torch.zeros(2))
        self.history, self.colour, self.place, self.last = {}, Colour.RED, torch.device("cpu"), 0.5

    def forward(self, x, n: int = 1, colour: Colour = Colour.GREEN):
        future = torch.jit._fork(shifted, x, n)
        with self.counter as count:
            y = torch.jit._wait(future) + count
        layer: Layer = self.layers[n % 2]
        y = self.named["from"](self.named["a-b"](layer.forward(self.chosen.forward(y))))
        with torch.no_grad(), torch.autograd.profiler.record_function("label"):
            self.total += y.reshape(-1, 2).sum(0)
        self.history.setdefault(colour.name, [0]).append(n)
        self.colour = colour
        return Span(self.counter.twice, [self.packed(y), y.to(self.place, torch.float64)])

    @torch.jit.export
    def scalars(self, k: Union[int, str, List[int]] = -3, ends: Tuple[int, float] = (1, -math.inf)):
        if isinstance(k, int):
            text = "{} {}".format(k << 2, divmod(k, self.LIMIT))  # noqa: UP032
        elif isinstance(k, str):
            text = k.upper() + self.WORDS[1]
        else:
            text = str(sum(k))
        counters = [Counter(len(text)), Counter(2)]
        counters.sort()
        return text, ends[1:], counters[0].count, -1.5 + 2j, self.colour.value, self.last

    @torch.jit.export
    def indexing(
        self, x: Tensor, place: torch.device, shape: List[int], dtype: Optional[int] = None
    ):
        z = torch.zeros(shape, dtype=dtype, device=place)
        z[0] = 1
        z[:, x > 0] = 2.0
        steps = 0
        while bool(z.sum() < 20):
            z, steps = z * 2, steps + 1
            if steps == 2:
                break
        values: List[float] = x.tolist()
        del values[0]
        return z[1:, None, [0]], steps, values, x.max().item(), int(x[0]), z.device

    @torch.jit.export
    def fail(self, n: int):
        with self.counter:
            raise IndexError("no {} here".format(n))  # noqa: UP032
