"""Makes our values at home in other libraries, once the program has imported them."""

from dict_runtime._interop.hooks import after_import
from dict_runtime._interop.libtorch_load import load
from dict_runtime._interop.libtorch_save import save
from dict_runtime._interop.with_jax import join_jax
from dict_runtime._interop.with_pydantic import join_pydantic
from dict_runtime._interop.with_torch import join_torch
from dict_runtime._interop.with_yaml import join_yaml

__all__ = ["load", "save"]

join_pydantic()
after_import({"torch": join_torch, "jax": join_jax, "yaml": join_yaml})
