"""save: a file that C++ reads with `torch::pickle_load`."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache, lru_cache
from types import SimpleNamespace
from typing import IO, Any, Final, TypeAlias

from dict_runtime._containers import Container, Dict, List, columns
from dict_runtime._copy import Copier, plain_dict, to_torch
from ivalue import (
    Device,
    DictType,
    InvalidValueError,
    IValue,
    ListType,
    OpaqueType,
    SimpleType,
    TupleType,
    Type,
    TypeMismatchError,
    UnionType,
    VariadicTupleType,
    parse_type,
)
from ivalue.runtime import (
    ANY,
    NONE,
    TENSOR,
    Step,
    Walk,
    alternatives,
    builtin_scalar,
    describe,
    is_plain_container,
    once,
    require,
    show,
    type_of,
    type_of_class,
)

File: TypeAlias = str | os.PathLike[str] | IO[bytes]


def save(value: object, file: File, /) -> None:
    """Write `value` so that `torch::pickle_load` in C++ reads it, with its types.

    What libtorch would misread is refused. If anything fails, a file at that path stays as it was.
    """
    torch, walk = require("torch"), _Survey()
    ready = _PREPARER.copy(value, ANY, walk)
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


class _Survey(Walk):
    has_long_ints = False  # past 32 bits, which only the slower pickler can write for libtorch


class _Preparer(Copier):
    """Gives every list and dict a type that libtorch has, and leaves only values that it reads."""

    untouched = parse_type("Union[None, bool, float, complex]")

    def kept(self, target: Type) -> list[Type]:
        return [member for member in super().kept(target) if member.is_subtype_of(self.untouched)]

    def step(self, target: Type, cls: type) -> Step:
        if issubclass(cls, tuple) and cls is not tuple:
            return lambda named, walk: self.plan(target).run(tuple(named), walk)
        if issubclass(cls, list | dict) and ANY in alternatives(target):
            return self._as_its_own_type
        if issubclass(cls, tuple) and ANY in alternatives(target):
            return super().step(VariadicTupleType(ANY), cls)
        return super().step(target, cls)

    def _as_its_own_type(self, container: object, walk: Walk) -> object:
        own = type_of(container, walk)
        target = _loosened(own) if is_plain_container(own) else _in_libtorch(own)
        if target is None:
            raise TypeMismatchError(
                f"libtorch has no type {show(own)}; convert it to one that it has"
            )
        return self.plan(target).run(container, walk)

    def typed(self, target: Type, cls: type) -> Step | None:
        step = super().typed(target, cls)
        if step and isinstance(target, DictType) and target.key is ANY:
            return lambda mapping, walk: _with_simple_keys(step(mapping, walk))
        return step

    def leaf(self, target: Type, cls: type) -> Step:
        check, own = super().leaf(target, cls), type_of_class(cls)
        if own is TENSOR:
            tensor = once(_readable_tensor, job=_readable_tensor)
            return lambda array, walk: tensor(check(array, walk), walk)
        return lambda value, walk: _readable_scalar(check(value, walk), walk)


_PREPARER: Final = _Preparer()


@lru_cache(maxsize=1024)
def _in_libtorch(type: Type) -> Type | None:
    """The type that libtorch has for `type`, if it has one."""
    if isinstance(type, OpaqueType):
        if issubclass(type.cls, Container) and type.cls._ivalue_type:
            return _in_libtorch(type.cls._ivalue_type)
        if (fields := type.fields) and not fields.contains(lambda part: part is type):
            return _in_libtorch(fields)
        return ANY if issubclass(type.cls, IValue) else None
    if isinstance(type, VariadicTupleType) or not all(map(_in_libtorch, type.children)):
        return None
    match type := type.map(lambda child: _in_libtorch(child) or child):
        case DictType(key, value):
            return DictType(key, value) if _is_key_type(key) else None
        case ListType(element):
            return ListType(element)
    return type


@lru_cache(maxsize=1024)
def _loosened(inferred: Type) -> Type:
    """The same for the type of a plain container, with Any for each part that libtorch lacks."""
    match inferred:
        case DictType(key, value, plain=True):
            return DictType(key if _is_key_type(key) else ANY, _loosened(value))
        case ListType(element, plain=True):
            return ListType(_loosened(element))
        case TupleType() | UnionType():
            return inferred.map(_loosened)
    return _in_libtorch(inferred) or ANY


def _is_key_type(type: Type) -> bool:
    return isinstance(type, SimpleType) and type is not NONE


def _with_simple_keys(made: Dict[Any, Any]) -> Dict[Any, Any]:
    for key in plain_dict(*columns(made)):
        if key is None or isinstance(key, tuple):
            raise TypeMismatchError(f"libtorch cannot hash {describe(key)}").within(" key")
    return made


def _readable_scalar(value: Any, survey: Any) -> object:
    if isinstance(value, int):
        survey.has_long_ints |= not _is_short(value)
    elif isinstance(value, Device):
        value.to_torch()  # which refuses what torch would wrap
    elif isinstance(value, str):
        try:
            value.encode()
        except UnicodeEncodeError:
            raise InvalidValueError(f"{describe(value)} is not valid Unicode") from None
    elif not isinstance(value, float | complex | None):
        raise TypeMismatchError(f"libtorch cannot read {describe(value)}")
    return builtin_scalar(value)


def _is_short(number: int) -> bool:
    return -(2**31) <= number < 2**31


def _readable_tensor(array: Any, survey: Any) -> object:
    torch = require("torch")
    tensor = array if isinstance(array, torch.Tensor) else to_torch(array)
    if type(tensor) not in (torch.Tensor, torch.nn.Parameter):
        raise TypeMismatchError(
            f"libtorch cannot read a {type(tensor).__name__}; pass a plain tensor"
        )
    if tensor.layout != torch.strided or tensor.is_quantized or tensor.is_nested or tensor.is_meta:
        raise InvalidValueError("libtorch's files hold no sparse, nested, quantized or meta tensor")
    if tensor.dtype not in _storable_dtypes():
        raise InvalidValueError(
            f"libtorch's files hold no {tensor.dtype}; cast it, or view it as ints"
        )
    sizes = (
        tensor.untyped_storage().nbytes(),
        tensor.storage_offset(),
        *tensor.shape,
        *tensor.stride(),
    )
    survey.has_long_ints |= not _is_short(max(sizes))
    if type(tensor) is torch.Tensor and not (vars(tensor) or tensor.is_conj() or tensor.is_neg()):
        return tensor
    return tensor.detach().resolve_conj().resolve_neg().requires_grad_(tensor.requires_grad)


@cache
def _storable_dtypes() -> set[object]:
    names = "bool uint8 int8 int16 int32 int64 half bfloat16 float double cfloat cdouble"
    return {getattr(require("torch"), name) for name in names.split()}


@cache
def _pickle_module(for_long_ints: bool) -> Any:
    """What `torch.save` takes for a pickle module."""
    pickle, torch, tags = map(require, ("pickle", "torch", "torch.jit._pickle"))
    base: Any = pickle._Pickler if for_long_ints else pickle.Pickler  # in Python, or in C

    def save_int(pickler: Any, number: int) -> None:
        if _is_short(number):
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
