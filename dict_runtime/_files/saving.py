"""save: a file that C++ reads with `torch::pickle_load`."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from types import SimpleNamespace
from typing import IO, Any, TypeAlias

from dict_runtime._containers import Dict, List
from dict_runtime._files.values import PREPARER, Survey, fits_32_bits
from ivalue import Device, InvalidValueError
from ivalue.runtime import ANY, require

File: TypeAlias = str | os.PathLike[str] | IO[bytes]


def save(value: object, file: File, /) -> None:
    """Write `value` so that `torch::pickle_load` in C++ reads it, with its types.

    What libtorch would misread is refused. If anything fails, a file at that path stays as it was.
    """
    torch, walk = require("torch"), Survey()
    ready = PREPARER.copy(value, ANY, walk)
    pickle = _pickle_module(walk.has_long_ints)
    with _replacing(file) as output:
        try:
            torch.save(ready, output, pickle_module=pickle, pickle_protocol=2)
        except RuntimeError as error:
            if isinstance(error.__context__, OSError):  # which torch meets again as it closes
                raise error.__context__ from None
            raise InvalidValueError(f"torch cannot save this: {error}") from error


@contextmanager
def _replacing(file: File) -> Iterator[IO[bytes]]:
    """A file that takes the place of `file` only once it is whole."""
    if not isinstance(file, str | os.PathLike):
        yield file
        return
    path = os.path.realpath(file)
    if os.path.exists(path) and not os.path.isfile(path):  # a pipe or a device cannot be replaced
        with open(path, "wb") as output:
            yield output
        return
    draft = os.path.join(os.path.dirname(path), f".{os.urandom(8).hex()}.tmp")
    try:
        with open(draft, "xb") as output:
            with suppress(FileNotFoundError):
                os.chmod(draft, os.stat(path).st_mode)
            yield output
        os.replace(draft, path)
    except OSError as error:
        error.filename = os.fspath(file)
        raise
    finally:
        with suppress(FileNotFoundError):
            os.remove(draft)


@cache
def _pickle_module(for_long_ints: bool) -> Any:
    """What `torch.save` takes for a pickle module."""
    pickle, torch, tags = map(require, ("pickle", "torch", "torch.jit._pickle"))
    base: Any = pickle._Pickler if for_long_ints else pickle.Pickler  # in Python, or in C

    def save_int(pickler: Any, number: int) -> None:
        if fits_32_bits(number):
            base.save_long(pickler, number)
        else:  # libtorch reads it only if it has exactly 8 bytes
            pickler.write(pickle.LONG1 + b"\x08" + number.to_bytes(8, "little", signed=True))

    class Pickler(base):  # type: ignore[misc]
        dispatch = pickle._Pickler.dispatch | {int: save_int}

        def __init__(self, file: IO[bytes], protocol: int) -> None:
            super().__init__(file, protocol, fix_imports=False)

        def reducer_override(self, value: Any) -> object:
            if type(value) is Device:  # from torch's own two arguments, C++ would drop the index
                return torch.device, (str(value),)
            if isinstance(value, Dict | List):
                contents = dict(value.items()) if isinstance(value, Dict) else list(value)
                return tags.restore_type_tag, (contents, str(value._ivalue_type))
            return NotImplemented

    return SimpleNamespace(__name__=__name__, Pickler=Pickler)
