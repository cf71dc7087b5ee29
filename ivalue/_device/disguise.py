"""When a Device passes for a `torch.device` in `isinstance`, and when it must not."""

import sys
from types import MemberDescriptorType
from typing import Any


def apparent_class(real: type) -> Any:
    """What `device.__class__` gives. Only that property may call this."""
    if (compiler := sys.modules.get("torch.compiler")) is None:
        return real
    torch = sys.modules["torch"]
    # A compiled function's guards run in this state. If they saw another class than the compiler
    # did, each call would compile it again.
    if torch._C._is_torch_function_all_disabled():
        return real
    if not compiler.is_compiling():
        return torch.device
    caller = sys._getframe(2)
    if caller.f_code.co_name == "call_isinstance":
        # The compiler would answer the traced code's `isinstance` from `type()`, and so take
        # another branch than Python does. For this class alone, it leaves the call to Python.
        return MemberDescriptorType
    is_torchs_own = caller.f_globals.get("__name__", "torch").partition(".")[0] == "torch"
    return real if is_torchs_own else torch.device
