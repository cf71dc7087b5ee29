"""The source of gate.pt. To make that again, run this on torch 2.15."""

import zipfile
from io import BytesIO

import torch


class Gate(torch.nn.Module):
    rates: list[int]
    counts: dict[int, int]

    def __init__(self) -> None:
        super().__init__()
        self.weight = torch.nn.Parameter(torch.ones(2))
        self.rates, self.counts = [8000, 16000], {}

    def forward(self, x: torch.Tensor, scale: float = 1.0) -> torch.Tensor:
        return torch.relu(x * self.weight) * scale

    @torch.jit.export
    def count(self, rate: int) -> int:
        if rate not in self.rates:
            raise ValueError(f"the rates are {self.rates}")
        self.counts[rate] = self.counts.get(rate, 0) + 1
        return self.counts[rate]


if __name__ == "__main__":
    torch.jit.save(torch.jit.script(Gate()), saved := BytesIO())  # type: ignore[attr-defined]
    with zipfile.ZipFile(saved) as whole, zipfile.ZipFile("gate.pt", "w") as small:
        for record in whole.infolist():
            if not record.filename.endswith("debug_pkl"):  # which holds the paths of the sources
                small.writestr(record, whole.read(record))
