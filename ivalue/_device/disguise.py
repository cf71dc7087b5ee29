"""Why a Device passes for a `torch.device`, and when.

Much of torch tests `isinstance(device, torch.device)`, and takes anything else to mean the current
GPU, without a word. That class cannot be subclassed, but `isinstance` also asks an object for its
`__class__`. So a Device answers `torch.device`, to all but two askers:

- Code that reads `device.__class__` itself, as `singledispatch` does, wants the real class.
- `torch.compile` would take a `torch.device` for a constant. Its guards must later see the class
  that it saw, or each call would compile again.

No other thread changes the answer, and in every mode code that tests for a device is answered.
"""

import sys
from opcode import opname
from types import MemberDescriptorType
from typing import Any, Final

_ATTRIBUTE_READS: Final = ("LOAD_ATTR", "LOAD_METHOD")


def apparent_class(device: object) -> Any:
    """The `__class__` of a Device."""
    torch: Any = sys.modules.get("torch")
    code = (asker := sys._getframe(1)).f_code
    if not hasattr(torch, "device") or opname[code.co_code[asker.f_lasti]] in _ATTRIBUTE_READS:
        return type(device)
    if asker.f_globals.get("__name__", "").startswith("torch._dynamo."):
        # The compiler would answer the traced code's own `isinstance` from `type()`, and so take
        # another branch than Python does. For this class alone, it leaves the call to Python.
        return MemberDescriptorType if code.co_name == "call_isinstance" else type(device)
    may_be_a_guard = torch._C._is_torch_function_all_disabled()  # guards run in C++, in this mode
    tests_for_a_device = "isinstance" in code.co_names and "device" in code.co_names
    return type(device) if may_be_a_guard and not tests_for_a_device else torch.device
