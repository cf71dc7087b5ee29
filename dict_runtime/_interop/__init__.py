"""Makes our values at home in other libraries, once the program has imported them."""

from dict_runtime._interop.hooks import after_import
from dict_runtime._interop.with_jax import register_our_containers
from dict_runtime._interop.with_pydantic import join_pydantic
from dict_runtime._interop.with_torch import TORCH_HOOKS
from dict_runtime._interop.with_yaml import write_our_values


def join_libraries() -> None:
    join_pydantic()
    after_import(
        {"torch": TORCH_HOOKS, "jax": [register_our_containers], "yaml": [write_our_values]}
    )
