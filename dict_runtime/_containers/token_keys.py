"""Reading a Dict that stores the tokens of its keys, such as one with Tensor or Any keys.

Writing needs nothing special, since the key checker returns the token.
"""

from collections.abc import Iterable, Iterator, Set
from typing import Any, Final

from dict_runtime._containers.keys import key_checker, key_finder
from dict_runtime._containers.views import Translating, lazily
from ivalue import Type
from ivalue.runtime import ANY, NONE, code, compile_function, from_token, from_tokens

# Compiled for each class with its guard in line, as `__setitem__` is.
_READERS: Final = (
    """
def __getitem__(self, key, /):
    value = dict.get(self, {token}, {absent})
    return self.__missing__(key) if value is {absent} else value
""",
    """
def __contains__(self, key, /):
    return dict.__contains__(self, {token})
""",
    """
def get(self, key, default=None, /):
    return dict.get(self, {token}, default)
""",
)


class TokenKeys(Translating[Any, Any]):
    __slots__ = ()
    _stores_tokens = True

    @staticmethod
    def readers(key_type: Type) -> dict[str, object]:
        """The lookups of the class that has this key type."""
        find, own = key_finder(key_type), key_checker(key_type).guard.of("key")
        token = code("(key if {own} else {find}(key))", own=own, find=find)
        methods = [compile_function(reader, token=token, absent=object()) for reader in _READERS]
        return {method.__name__: method for method in methods} | {"_find_key": staticmethod(find)}

    def _set_of(self: Any, members: Iterable[object]) -> Set[Any]:
        """A `set` would merge 1 and True, and refuse an array."""
        return self.of(ANY, NONE).fromkeys(members).keys()  # type: ignore[no-any-return]

    def __iter__(self) -> Iterator[Any]:
        return from_tokens(lazily(dict.keys(self)))

    def __reversed__(self) -> Iterator[Any]:
        return from_tokens(lazily(dict.keys(self), backwards=True))

    def popitem(self, **options: bool) -> tuple[Any, Any]:
        """As for any Dict."""
        stored, value = super().popitem(**options)
        return from_token(stored), value
