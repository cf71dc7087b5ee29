"""The standard operators. To import each module here is to define its operators."""

from importlib import import_module

from dict_runtime.ops._kernels.define import DEFINITIONS

__all__ = ["DEFINITIONS"]

for _name in ("dicts", "lists", "others", "scalars", "strings"):
    import_module(f"{__name__}.{_name}")  # Python may put off an `import` whose name is not used
