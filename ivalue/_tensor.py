"""Tensor: any array that speaks DLPack."""

from typing import Protocol, runtime_checkable


@runtime_checkable
class Tensor(Protocol):
    """A torch tensor, a NumPy or JAX array, or anything else that speaks DLPack."""

    # `__dlpack__` itself has another signature in each library, and NumPy's rules out bool arrays.
    def __dlpack_device__(self) -> tuple[int, int]:
        """DLPack's number for the type of the device, and the device's index."""
        ...


def speaks_dlpack(cls: type) -> bool:
    return hasattr(cls, "__dlpack_device__")
