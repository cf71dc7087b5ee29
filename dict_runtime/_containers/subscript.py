"""What `Dict[str, int]` is: a real subclass, made once, that knows its types."""

import copyreg
from abc import ABCMeta
from operator import getitem
from types import GenericAlias
from typing import Annotated, Any, ForwardRef, Literal, TypeVar, TypeVarTuple, get_args, get_origin

from ivalue import Type, TypeMismatchError, as_type
from ivalue.runtime import Interner, cached


class Subscripted(ABCMeta):
    """The class of `Dict[str, int]`, which lets it be pickled though no module has its name.

    It derives from ABCMeta only so that a user's subclass may also have an abstract base.
    """

    __instancecheck__ = type.__instancecheck__
    __subclasscheck__ = type.__subclasscheck__


def _reduce(cls: Subscripted) -> Any:
    return (getitem, cls._subscript) if is_generated(cls) else cls.__qualname__  # type: ignore[attr-defined]


copyreg.pickle(Subscripted, _reduce)


class Template(GenericAlias):
    """`Dict[str, T]`: an annotation, which becomes a class once its variables are filled in."""

    def __getitem__(self, parameters: Any) -> Any:
        return subscript(self.__origin__, super().__getitem__(parameters).__args__)

    def __call__(self, /, *args: object, **kwargs: object) -> Any:
        return _class_of(self)(*args, **kwargs)

    def __reduce__(self) -> Any:
        return getitem, (self.__origin__, self.__args__)


def _class_of(alias: Template) -> Any:
    """`as_type` raises if a part has no value yet, and names it."""
    return subscript(alias.__origin__, tuple(map(as_type, alias.__args__)))


class Constrained(Template):
    """`List[PositiveInt]`: it acts as the class `List[int]`, and keeps the rest for pydantic."""

    def __getattribute__(self, name: str) -> Any:
        is_own = name.startswith("__")
        return super().__getattribute__(name) if is_own else getattr(_class_of(self), name)

    def __mro_entries__(self, bases: object) -> tuple[type, ...]:
        return (_class_of(self),)

    def __instancecheck__(self, instance: object) -> bool:
        return isinstance(instance, _class_of(self))

    def __subclasscheck__(self, cls: type) -> bool:
        return issubclass(cls, _class_of(self))


_classes: Interner[type] = Interner()


def is_generated(cls: type) -> bool:
    return "_subscript" in vars(cls)


@cached
def subscript(origin: Any, given: object) -> Any:
    """`origin[given]`."""
    parameters = given if isinstance(given, tuple) else (given,)
    variables = _variables(origin)
    if len(parameters) != len(variables):
        names = ", ".join(variable.__name__ for variable in variables)
        form = f"is written {origin.__name__}[{names}]" if names else "takes no subscript"
        raise TypeMismatchError(f"{origin.__name__} {form}; got {len(parameters)} parameter(s)")
    if any(map(_is_open, parameters)):
        return Template(origin, parameters)
    if origin._ivalue_type:  # a user's class that is generic in something other than its contents
        return GenericAlias(origin, parameters)
    types = tuple(map(as_type, parameters))
    cls = _classes.get((origin, types)) or _classes.add((origin, types), _generate(origin, types))
    return Constrained(origin, parameters) if any(map(has_constraints, parameters)) else cls


def _generate(origin: Any, types: tuple[Type, ...]) -> type:
    namespace: dict[str, object]
    if template := generic_base(origin):  # a user's `class Table(Dict[str, T])`
        bound = dict(zip(_variables(origin), types))
        base = template[tuple(bound[variable] for variable in template.__parameters__)]
        bases, namespace = (origin, base), {"__module__": origin.__module__}
    else:
        bases, namespace = origin._blueprint(*types)
        namespace["__module__"] = "dict_runtime"
    spelling = f"[{', '.join(map(str, types))}]"
    namespace |= {
        "__slots__": (),
        "__qualname__": origin.__qualname__ + spelling,
        "__doc__": origin.__doc__,
        "_subscript": (origin, types),
    }
    return Subscripted(origin.__name__ + spelling, bases, namespace)


def _variables(origin: type) -> tuple[Any, ...]:
    """The type variables that a subscript of `origin` fills in."""
    own = vars(origin)
    if "__parameters__" in own:  # set by typing.Generic
        return tuple(own["__parameters__"])
    aliases = [base for base in own.get("__orig_bases__", ()) if get_origin(base)]
    return tuple(dict.fromkeys(variable for base in aliases for variable in base.__parameters__))


def generic_base(origin: type) -> Template | None:
    bases = vars(origin).get("__orig_bases__", ())
    return next((base for base in bases if isinstance(base, Template)), None)


def _is_open(annotation: object) -> bool:
    """Whether an annotation holds a type variable, or a name in quotes."""
    if isinstance(annotation, TypeVar | TypeVarTuple | ForwardRef | str):
        return True
    arguments = get_args(annotation)
    if hasattr(annotation, "__metadata__"):  # the rest of an `Annotated` is not types
        arguments = arguments[:1]
    return get_origin(annotation) is not Literal and any(map(_is_open, arguments))


def has_constraints(annotation: Any) -> bool:
    """Whether an annotation asks more of a value than its Type does, as `Annotated` may."""
    origin = get_origin(annotation)
    if origin is Annotated or hasattr(origin, "__dataclass_fields__") or hasattr(origin, "_fields"):
        return True
    # What a `type` alias or a NewType stands for.
    wrapped = [getattr(annotation, name, None) for name in ("__value__", "__supertype__")]
    parts = [*wrapped, *(() if origin is Literal else get_args(annotation))]
    return any(has_constraints(part) for part in parts if part is not None)


def written_parameters(annotation: Any) -> tuple[Any, ...] | None:
    """What stood in the subscript of Dict or List, if that says more than the class's Types."""
    if origin := get_origin(annotation):
        base, arguments = generic_base(origin), get_args(annotation)
        if base is None:
            return written_parameters(origin) if origin._ivalue_type else arguments
        bound = dict(zip(_variables(origin), arguments))
        return written_parameters(base[tuple(bound[variable] for variable in base.__parameters__)])
    bases = (generic_base(cls) for cls in annotation.__mro__)
    return next((written_parameters(it) for it in bases if isinstance(it, Constrained)), None)
