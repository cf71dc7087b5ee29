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
    try:
        return sys.modules.get(module) or import_module(module)
    except ModuleNotFoundError as error:
        error.msg += f": this call needs it; install it with `pip install {module}`"
        raise
