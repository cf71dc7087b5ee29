"""Why a Device passes for a `torch.device`, and when.

Much of torch tests `isinstance(device, torch.device)`, and takes anything else to mean the current
GPU, without a word. That class cannot be subclassed, but `isinstance` also asks an object for its
`__class__`. So a Device answers `torch.device`, to all but two askers:

- Code that reads `device.__class__` itself, as `singledispatch` does, wants the real class.
- `torch.compile` would take a `torch.device` for a constant. Its guards must later see the class
  that it saw, or each call would compile again. They run with `__torch_function__` turned off.

No other thread changes the answer, and in every mode code that tests for a device is answered.
"""

import sys
from opcode import opmap
from types import MemberDescriptorType
from typing import Any, Final

_ATTRIBUTE_READ: Final = opmap["LOAD_ATTR"]


def apparent_class(device: object) -> Any:
    """The `__class__` of a Device."""
    try:
        torch = sys.modules["torch"]
        theirs, may_be_a_guard = torch.device, torch._C._is_torch_function_all_disabled()
    except KeyError, AttributeError:  # torch is not there, or is still being imported
        return type(device)
    code = (asker := sys._getframe(1)).f_code
    if "_dynamo" in code.co_filename and asker.f_globals["__name__"].startswith("torch."):
        # The compiler would answer the traced code's own `isinstance` from `type()`, and so take
        # another branch than Python does. For this class alone, it leaves the call to Python.
        return MemberDescriptorType if code.co_name == "call_isinstance" else type(device)
    if code.co_code[asker.f_lasti] == _ATTRIBUTE_READ:
        return type(device)
    if may_be_a_guard and not ("isinstance" in code.co_names and "device" in code.co_names):
        return type(device)
    return theirs
