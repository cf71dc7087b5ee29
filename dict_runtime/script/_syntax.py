"""An archive's code as syntax trees. Python's parser reads it, and none of it is ever executed."""

import ast
import re
from typing import Final

from dict_runtime.script._errors import malformed
from ivalue import InvalidValueError

# Outside strings, what torch may print and Python cannot read: a call into Python, as in `^f(x)`,
# and a name that only Python reserves, as in `self.from`.
_NOT_PYTHON: Final = re.compile(
    r""""(?:[^"\\\n]|\\.)*+"|(\^)|\b(async|await|except|finally|from|lambda|nonlocal|try|yield)\b"""
)
_RESERVED: Final = "_is_reserved_in_python"


def parse(source: str) -> list[ast.stmt]:
    def readable(found: re.Match[str]) -> str:
        return "ops.prim.PythonOp." if found[1] else found[2] + _RESERVED if found[2] else found[0]

    try:
        return ast.parse(_NOT_PYTHON.sub(readable, source)).body
    except (SyntaxError, RecursionError, MemoryError) as error:  # the last two: it nests too deeply
        raise InvalidValueError(
            f"its code is not TorchScript, or nests too deeply: {error}"
        ) from None


def written(name: str) -> str:
    """A name as the archive has it."""
    return name.removesuffix(_RESERVED)


def dotted(node: ast.expr) -> str:
    """The text of a name such as `torch.add`, or nothing for any other expression."""
    if isinstance(node, ast.Attribute) and (owner := dotted(node.value)):
        return f"{owner}.{written(node.attr)}"
    return node.id if isinstance(node, ast.Name) else ""


def members(node: ast.expr) -> list[ast.expr]:
    """The members of a tuple, or else the node alone."""
    return node.elts if isinstance(node, ast.Tuple) else [node]


def parameters(node: ast.FunctionDef) -> list[ast.arg]:
    given = node.args
    if node.decorator_list or given.vararg or given.kwarg or given.posonlyargs or given.kwonlyargs:
        raise malformed(node)
    return given.args
