"""Tensor: any array that speaks DLPack."""

from typing import Final, Protocol, runtime_checkable

from ivalue._support.extras import derives_from

DLPACK_CPU: Final = 1  # DLPack's number for the CPU


@runtime_checkable
class Tensor(Protocol):
    """A torch tensor, a NumPy or JAX array, or anything else that speaks DLPack."""

    # `__dlpack__` itself has another signature in each library, and NumPy's rules out bool arrays.
    def __dlpack_device__(self) -> tuple[int, int]:
        """DLPack's number for the type of the device, and the device's index."""
        ...


def is_tensor_class(cls: type) -> bool:
    # JAX's keys and tracers do not speak DLPack, and are arrays. NumPy's scalars do, and are not.
    jax = derives_from(cls, "jax", "Array") or derives_from(cls, "jax.core", "Tracer")
    return jax or (hasattr(cls, "__dlpack_device__") and not derives_from(cls, "numpy", "generic"))
