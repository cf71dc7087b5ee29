"""Runs functions when a library has been imported, whether that was before us or comes later."""

import sys
import warnings
from collections.abc import Callable, Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

type Hooks = dict[str, Sequence[Callable[[Any], None]]]  # each takes the library's module


def after_import(waiting: Hooks) -> None:
    sys.meta_path.insert(0, _Finder(waiting))
    for name in [name for name in waiting if sys.modules.get(name)]:
        try:
            module = import_module(name)  # which waits, if another thread is halfway through it
        except ImportError:  # that thread's import has failed
            continue
        _run(waiting, module)


def _run(waiting: Hooks, module: ModuleType) -> None:
    for hook in waiting.pop(module.__name__, ()):
        try:
            hook(module)
        except Exception as error:  # which must fail neither the import nor the other hooks
            reason = f"dict_runtime cannot {hook.__name__.strip('_').replace('_', ' ')}"
            warnings.warn(f"{reason} in this {module.__name__}: {error!r}", stacklevel=2)


class _Finder:
    """Finds nothing itself: it asks the other finders, and wraps the loader that they give."""

    def __init__(self, waiting: Hooks) -> None:
        self._waiting = waiting

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        if name not in self._waiting:
            return None
        # Only the later ones: another library's hook, before ours, may be asking us in this way.
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            if hasattr(finder, "find_spec") and (spec := finder.find_spec(name, path, target)):
                if spec.loader:  # a stray folder of that name has none
                    spec.loader = _Loader(spec.loader, self._waiting)  # type: ignore[assignment]
                return spec
        return None


class _Loader:
    def __init__(self, loader: Any, waiting: Hooks) -> None:
        self._loader, self._waiting = loader, waiting

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        module.__loader__ = module.__spec__.loader = self._loader  # type: ignore[union-attr]
        self._loader.exec_module(module)
        _run(self._waiting, module)
