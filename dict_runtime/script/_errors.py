"""The two ways in which an archive's code can be of no use."""

import ast

from ivalue import InvalidValueError


class CannotRunError(InvalidValueError):
    """A method is good TorchScript, but needs something that is not here. None of it has run."""


def malformed(node: ast.AST, reason: str = "is not a form that TorchScript prints") -> Exception:
    """The error for code that torch did not write, which refuses the whole archive."""
    text = ast.unparse(node).partition("\n")[0][:80]
    return InvalidValueError(f"line {getattr(node, 'lineno', 1)}: `{text}` {reason}")


def needs_cpp(name: str) -> CannotRunError:
    return CannotRunError(
        f"it uses {name} of C++; only torch.jit.load runs that, on a torch that still has it"
    )
