"""What containers and operators are built on: the only way into this package but its exports.

These names serve dict_runtime. They are not part of the documented interface, and may change.
"""

from ivalue._check.checker import UNGUARDED, Checker
from ivalue._check.mismatch import mismatch, most_telling
from ivalue._check.records import key_check, keys_in_trial_order, reachable
from ivalue._check.rules import checker, holds, tuple_checker, tuple_like, union_checker
from ivalue._device.device import MAX_TORCH_INDEX, is_integer, is_torch_device
from ivalue._device.spelling import MAX_INDEX
from ivalue._identity import (
    KEEPS_TO_ITSELF,
    compares_as,
    equal,
    from_token,
    from_tokens,
    hashes_by_identity,
    identity_token,
    key_token,
    token,
)
from ivalue._ivalue import box
from ivalue._support.cache import Table, cached
from ivalue._support.codegen import Code, code, compile_function, join, named
from ivalue._support.display import clip, describe, path_step, show
from ivalue._support.errors import did_you_mean, nearest, set_aside
from ivalue._support.extras import derives_from, require
from ivalue._support.intern import LOCK, Interner
from ivalue._support.publish import publish
from ivalue._support.state import is_written_in_python, split_state
from ivalue._support.validators import instance_of
from ivalue._support.walk import MAX_DEPTH, Step, Walk, each, each_key, level, once, too_deep
from ivalue._tensor import DLPACK_CPU
from ivalue._types.annotations import TypeLike
from ivalue._types.infer import covers, type_of, type_of_class
from ivalue._types.model import (
    ANY,
    DEVICE,
    NONE,
    TENSOR,
    Typed,
    alternatives,
    class_name,
    is_plain_container,
    nearest_member,
    union_of,
)
from ivalue._types.parser import TypeParser
from ivalue._variants import Box, builtin_scalar, classify_class

# fmt: off
__all__ = [  # noqa: RUF022
    # Types
    "ANY", "DEVICE", "NONE", "TENSOR", "Typed", "TypeLike", "TypeParser",
    "alternatives", "covers", "is_plain_container", "nearest_member",
    "class_name", "type_of", "type_of_class", "union_of",
    # Values, and when two are the same
    "Box", "box", "builtin_scalar", "classify_class", "is_integer", "is_torch_device", "tuple_like",
    "equal", "token", "from_token", "from_tokens", "identity_token", "key_token",
    "compares_as", "hashes_by_identity", "KEEPS_TO_ITSELF",
    "DLPACK_CPU", "MAX_INDEX", "MAX_TORCH_INDEX",
    # Checking
    "UNGUARDED", "Checker", "checker", "tuple_checker", "union_checker",
    "holds", "key_check", "keys_in_trial_order", "reachable", "instance_of",
    "Code", "code", "compile_function", "join", "named",
    # Walking nested values
    "MAX_DEPTH", "Step", "Walk", "each", "each_key", "level", "once", "too_deep",
    # Messages
    "clip", "describe", "did_you_mean", "mismatch", "most_telling", "nearest", "path_step", "show",
    "set_aside",
    # Plumbing
    "LOCK", "Interner", "Table", "cached", "derives_from", "publish", "require",
    "is_written_in_python", "split_state",
]
