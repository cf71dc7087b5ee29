"""What a tensor holds, read alike from torch, NumPy and other speakers of DLPack."""

from collections.abc import Iterator
from typing import Any, Final, NamedTuple

from ivalue._device.device import Device
from ivalue._support.display import clip
from ivalue._support.errors import Error, InvalidValueError, TypeMismatchError
from ivalue._support.extras import derives_from, require
from ivalue._tensor import DLPACK_CPU
from ivalue._types.model import class_name
from ivalue._variants import has_own_width

_PLAIN: Final = ("numpy.ndarray", "numpy.memmap", "torch.Tensor", "torch.nn.parameter.Parameter")
_CHUNK: Final = 1 << 16


class Contents(NamedTuple):
    device: Device
    dtype: str
    shape: tuple[int, ...]
    array: Any  # a NumPy array with the elements' bits, perhaps under another dtype

    def chunks(self) -> Iterator[Any]:
        """The elements as little-endian bytes in row-major order, in place if they lie so."""
        array, little_endian = self.array, self.array.dtype.newbyteorder("<")
        if array.flags.c_contiguous and array.dtype == little_endian:
            yield array.data
            return
        array = array.reshape(array.shape or 1)  # NumPy before 2.3 iterates wrongly over a 0-d one
        flags = ["external_loop", "buffered", "zerosize_ok"]
        yield from require("numpy").nditer(
            array, flags, [["readonly", "contig"]], [little_endian], "C", buffersize=_CHUNK
        )


def contents(tensor: Any) -> Contents:
    cls = type(tensor)
    from_torch = derives_from(cls, "torch", "Tensor")
    if (from_torch or derives_from(cls, "numpy", "ndarray")) and class_name(cls) not in _PLAIN:
        raise TypeMismatchError(
            f"a {cls.__name__} may hold more than its elements, such as a mask or a unit; "
            "pass those beside a plain array"
        )
    if from_torch:
        return _torch_contents(tensor)
    try:
        return _foreign_contents(tensor)
    except Error:
        raise
    except (AttributeError, BufferError, RuntimeError, TypeError, ValueError) as error:
        raise InvalidValueError(f"cannot read this {cls.__name__}: {clip(str(error))}") from error


def _foreign_contents(tensor: Any) -> Contents:
    cls = type(tensor)
    if tensor.__dlpack_device__()[0] != DLPACK_CPU:
        raise InvalidValueError(f"cannot read this {cls.__name__}; move it to the CPU first")
    numpy = require("numpy")
    # DLPack refuses what it cannot say, such as Arrow's nulls, where `asarray` would convert it.
    is_known = derives_from(cls, "numpy", "ndarray") or derives_from(cls, "jax", "Array")
    array = numpy.asarray(tensor) if is_known else numpy.from_dlpack(tensor)
    name = _numpy_dtype_name(array.dtype)
    if _is_extension(array.dtype):
        array = array.view(f"u{array.itemsize}")
    return Contents(Device("cpu"), name, array.shape, array)


def dtype_name(value: Any) -> str | None:
    """The name that torch and NumPy share for a dtype, or None if `value` is not one."""
    if derives_from(type(value), "torch", "dtype"):
        return str(value).removeprefix("torch.")
    if derives_from(type(value), "numpy", "dtype"):
        return ">" * value.str.startswith(">") + _numpy_dtype_name(value)  # type: ignore[no-any-return]
    if isinstance(value, type) and derives_from(value, "numpy", "generic"):
        numpy = require("numpy")
        if value in numpy.sctypeDict.values():  # which has no abstract class, such as `floating`
            return _numpy_dtype_name(numpy.dtype(value))
    return None


def width_name(value: Any) -> str | None:
    """The dtype's name, for a NumPy number of a width that Python's own numbers do not have."""
    if not derives_from(type(value), "numpy", "number"):
        return None
    if (name := dtype_name(type(value))) is None:
        raise TypeMismatchError(f"a {type(value).__name__} has no stable form; pass NumPy's own")
    return name if has_own_width(type(value)) else None


def _numpy_dtype_name(dtype: Any) -> str:
    # A long double differs between machines, and has padding with arbitrary bits.
    is_number = (dtype.kind in "biufc" and dtype.char not in "gG") or _is_extension(dtype)
    if is_number and not (dtype.metadata or dtype.fields):
        return str(dtype.name)
    raise TypeMismatchError(
        f"the dtype {dtype.name} has no stable form; cast to a bool or number dtype, or use a list"
    )


def _is_extension(dtype: Any) -> bool:
    """Whether this is bfloat16 or another of the dtypes that JAX adds to NumPy."""
    return bool(dtype.type.__module__ == "ml_dtypes")


def _torch_contents(tensor: Any) -> Contents:
    torch = require("torch")
    require("numpy")
    if tensor.is_meta:
        raise InvalidValueError("a meta tensor has no contents; pass its dtype and shape")
    if tensor.layout != torch.strided or tensor.is_quantized or tensor.is_nested:
        raise InvalidValueError("a sparse, nested or quantized tensor must be made dense first")
    plain = tensor.detach().resolve_conj().resolve_neg().cpu()
    if plain.is_complex():
        plain = torch.view_as_real(plain)
    try:
        # As ints of the same width, even the dtypes that NumPy lacks cross without a copy.
        array = plain.view(getattr(torch, f"int{8 * plain.element_size()}")).numpy()
    except RuntimeError as error:
        raise InvalidValueError(f"cannot read the contents of a {type(tensor).__name__}") from error
    return Contents(Device(tensor.device), str(dtype_name(tensor.dtype)), (*tensor.shape,), array)
