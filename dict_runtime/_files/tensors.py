"""What the names for tensors in a pickle stand for. Here a storage is a flat tensor."""

from typing import Any, Final

from ivalue.runtime import require

# The dtypes that libtorch's files hold, by the name of their storage.
DTYPES: Final = {
    "Bool": "bool",
    "Byte": "uint8",
    "Char": "int8",
    "Short": "int16",
    "Int": "int32",
    "Long": "int64",
    "Half": "float16",
    "BFloat16": "bfloat16",
    "Float": "float32",
    "Double": "float64",
    "ComplexFloat": "complex64",
    "ComplexDouble": "complex128",
}
_QUANTIZED: Final = {"QInt8": "int8", "QUInt8": "uint8", "QInt32": "int32"}  # as their integers


def find(name: str) -> object:
    """A function that builds a tensor, the dtype for a class of storage, or None."""
    word = name.removeprefix("torch.").removesuffix("Storage")
    if dtype := DTYPES.get(word) or _QUANTIZED.get(word):
        return getattr(require("torch"), dtype)
    return _NAMES.get(name)


def _tensor(
    flat: Any, offset: int, shape: Any, strides: Any, requires_grad: bool, *rest: Any
) -> Any:
    # Unlike `set_`, which would grow the storage, this refuses to reach past its end.
    tensor = flat.as_strided(shape, strides, offset).detach()
    for flag in rest[1] if len(rest) > 1 else ():
        tensor = {"conj": tensor.conj, "neg": tensor._neg_view}[flag]()
    return tensor.requires_grad_() if requires_grad else tensor


def _parameter(tensor: Any, requires_grad: bool, hooks: object) -> Any:
    return require("torch").nn.Parameter(tensor, requires_grad)


def _quantized(flat: Any, offset: int, shape: Any, strides: Any, scheme: Any, *rest: Any) -> Any:
    make, *parameters = scheme
    return getattr(require("torch"), _QUANTIZERS[make])(
        flat.as_strided(shape, strides, offset), *parameters
    )


_QUANTIZERS: Final = {
    "torch.per_tensor_affine": "_make_per_tensor_quantized_tensor",
    "torch.per_channel_affine": "_make_per_channel_quantized_tensor",
}
_NAMES: Final = {
    "torch._utils._rebuild_tensor_v2": _tensor,
    "torch._utils._rebuild_parameter": _parameter,
    "torch._utils._rebuild_qtensor": _quantized,
    **{scheme: scheme for scheme in _QUANTIZERS},
}
