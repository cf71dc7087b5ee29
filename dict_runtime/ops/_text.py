"""To TorchScript a string is its bytes in UTF-8, so a slice may end inside a character.

Here it is a `str`, in which such a stray byte is a surrogate, as in Python's names of files.
"""

from functools import lru_cache


@lru_cache(maxsize=8)  # a loop over a string asks for the same one at each turn
def as_bytes(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def as_str(raw: bytes) -> str:
    return raw.decode("utf-8", "surrogateescape")


def mended(text: str) -> str:
    """`text`, in which stray bytes that have come together are one character again."""
    return text if text.isascii() else as_str(as_bytes(text))
