"""Functions and modules in the style of real projects, each with its arguments."""

import enum
import warnings
from typing import Dict, List, NamedTuple, Optional  # noqa: UP035

import torch
from torch import Tensor, nn

# ruff: noqa: RUF005, UP006, UP045


class Vocabulary(nn.Module):
    def __init__(self, tokens):
        super().__init__()
        self.ids = {token: number for number, token in enumerate(tokens)}
        self.embedding = nn.Embedding(len(tokens), 2)

    def lookup(self, text: str) -> List[int]:
        return [self.ids.get(word.strip(".,"), 0) for word in text.lower().split()]

    def forward(self, text: str):
        return self.embedding(torch.tensor(self.lookup(text), dtype=torch.long)).sum(0)


class Labels(nn.Module):
    def __init__(self):
        super().__init__()
        self.names = {0: "cat", 1: "dog", 2: "fish"}

    def forward(self, logits: Tensor, k: int = 2) -> Dict[str, float]:
        scores, indices = logits.softmax(-1).topk(k)
        best: List[int] = indices.tolist()
        return {self.names[index]: float(scores[n].item()) for n, index in enumerate(best)}


class Heads(nn.Module):
    def __init__(self):
        super().__init__()
        self.trunk = nn.Sequential(nn.Conv1d(1, 2, 2), nn.BatchNorm1d(2), nn.ReLU(), nn.Flatten())
        self.heads = nn.ModuleDict({"a": nn.Linear(4, 1), "b": nn.Linear(4, 2)})

    def forward(self, batch: Dict[str, Tensor], mask: Optional[Tensor]):
        out: Dict[str, Tensor] = {}
        features = self.trunk(batch["x"].to(batch["x"].device).view(1, 1, -1))
        for name, head in self.heads.items():
            with torch.no_grad():
                out[name] = head(features) if mask is None else head(features)[:, mask[:1]]
        return out


class Cache(nn.Module):
    seen: Dict[str, List[int]]

    def __init__(self):
        super().__init__()
        self.seen, self.calls, self.device = {"z": [0]}, 0, torch.device("cpu")

    def forward(self, key: str):
        self.calls += 1
        fresh: List[int] = []
        self.seen.setdefault(key, fresh).append(self.calls)
        if len(self.seen) > 5:
            warnings.warn("the cache is large")  # noqa: B028
        return self.seen, "%s: %d" % (key, self.calls), self.device.type  # noqa: UP031


class Reduction(enum.Enum):
    SUM = "sum"
    MEAN = "mean"


class Result(NamedTuple):
    loss: Tensor
    names: List[str]


class Meter:
    def __init__(self):
        self.values: List[Tensor] = []

    def add(self, value: Tensor):
        self.values.append(value)


def total(losses: Dict[str, Tensor], how: Reduction, last: Result) -> Result:
    meter = Meter()
    for value in losses.values():
        meter.add(value.pow(2).mean())
    stacked = torch.stack(meter.values + [last.loss])
    loss = stacked.sum() if how == Reduction.SUM else stacked.mean()
    return Result(loss, sorted(losses.keys()) + last.names + [how.name, how.value])


X = torch.tensor([0.5, 2.0, -1.0])
CASES = {
    "vocabulary": (lambda: Vocabulary(["<unk>", "a", "cat"]), ["A cat, a dog."]),
    "labels": (Labels, [X, 2]),
    "heads": (Heads, [{"x": X}, None]),
    "heads with a mask": (Heads, [{"x": X}, torch.tensor([0])]),
    "cache": (Cache, ["k"]),
    "function": (lambda: total, [{"b": X, "a": X}, Reduction.SUM, Result(X[0], ["c"])]),
    "LSTM": (lambda: nn.LSTMCell(3, 2), [X, None]),
    "EmbeddingBag": (lambda: nn.EmbeddingBag(3, 2), [torch.tensor([[0, 2]]), None, None]),
    "attention": (
        lambda: nn.TransformerEncoderLayer(3, 1, 4),
        [X.view(1, 1, 3), None, None, False],
    ),
}
