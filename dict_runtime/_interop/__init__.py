"""Makes our values at home in other libraries, once the program has imported them."""

from dict_runtime._interop.hooks import after_import
from dict_runtime._interop.with_jax import join_jax
from dict_runtime._interop.with_torch import join_torch

after_import({"torch": join_torch, "jax": join_jax})
