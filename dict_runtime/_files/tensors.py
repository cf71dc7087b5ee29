"""What the names for tensors in a pickle stand for. Here a storage is a flat tensor."""

import re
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
# Other names that a storage may have. A quantized one is read as its integers.
_OTHERS: Final = {"ComplexHalf": "complex32", "QInt8": "int8", "QUInt8": "uint8", "QInt32": "int32"}


def find(name: str) -> object:
    """A function that builds a tensor, the dtype for a class of storage, or None."""
    if found := re.fullmatch(r"torch\.(\w+)Storage", name):
        torch, word = require("torch"), found[1]
        dtype = vars(torch).get(DTYPES.get(word) or _OTHERS.get(word) or word.lower())
        return dtype if isinstance(dtype, torch.dtype) else None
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
