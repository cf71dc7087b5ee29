"""torch and NumPy, without the cost of importing them.

Even an `import torch` inside a function would make a user's mypy read all of torch.
"""

import sys
from importlib import import_module
from typing import Any


def derives_from(cls: type, module: str, name: str) -> bool:
    """Whether `cls` is under `module.name`. No such class exists until the module is loaded."""
    base = getattr(sys.modules.get(module), name, None)
    return isinstance(base, type) and issubclass(cls, base)


def require(module: str) -> Any:
    """Import an extra, for a call that cannot do without it."""
    loaded = sys.modules.get(module)
    if loaded and not getattr(loaded.__spec__, "_initializing", False):
        return loaded  # with no call of the import system, which torch.compile cannot follow
    try:
        return import_module(module)  # which waits, if another thread is halfway through it
    except ModuleNotFoundError as error:
        error.msg += f": this call needs it; install it with `pip install {module}`"
        raise
