"""Runs a function when a library has been imported, whether that was before us or comes later."""

import sys
import warnings
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, TypeAlias

Hook: TypeAlias = Callable[[Any], None]  # takes the library's module


def after_import(hooks: dict[str, Hook]) -> None:
    waiting = {name: hook for name, hook in hooks.items() if not sys.modules.get(name)}
    sys.meta_path.insert(0, _Finder(waiting))
    for name in hooks.keys() - waiting.keys():
        _run(hooks[name], sys.modules[name])


def _run(hook: Hook, module: ModuleType) -> None:
    try:
        hook(module)
    except (AttributeError, ImportError, TypeError) as error:  # which must not fail its import
        warnings.warn(
            f"dict_runtime cannot register its values with this {module.__name__}: {error}",
            stacklevel=2,
        )


class _Finder:
    """Finds nothing itself: it asks the other finders, and wraps the loader that they give."""

    def __init__(self, waiting: dict[str, Hook]) -> None:
        self._waiting = waiting

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        if name not in self._waiting:
            return None
        # Only the later ones: another library's hook, before ours, may be asking us in this way.
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            if spec := finder.find_spec(name, path, target):
                if spec.loader:  # a stray folder of that name has none
                    spec.loader = _Loader(spec.loader, self._waiting)  # type: ignore[assignment]
                return spec
        return None


class _Loader:
    def __init__(self, loader: Any, waiting: dict[str, Hook]) -> None:
        self._loader, self._waiting = loader, waiting

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        module.__loader__ = module.__spec__.loader = self._loader  # type: ignore[union-attr]
        self._loader.exec_module(module)
        if hook := self._waiting.pop(module.__name__, None):
            _run(hook, module)
