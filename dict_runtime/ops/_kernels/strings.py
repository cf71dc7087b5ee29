"""The operators that take strings apart and put them together. They count in bytes."""

import re
from typing import Final

from dict_runtime._containers import List, unchecked_list
from dict_runtime.ops._kernels.define import expression, serves
from dict_runtime.ops._text import as_bytes, as_str, mended

# torch means to split at U+0085, U+2028 and U+2029 too, but takes each of their bytes for a space.
_WORD: Final = re.compile(rb"[^ \t\n\r\v\f\x1c-\x1e\x85\xe2\x80\xa8\xa9]+")
_BYTES: Final = [as_str(bytes([number])) for number in range(256)]

expression("len($a if $a.isascii() else {raw}($a))", "aten::len.str(str s) -> int", raw=as_bytes)
expression(
    "$a[$b] if $a.isascii() else {each}[{raw}($a)[$b]]",
    "aten::__getitem__.str(str s, int index) -> str",
    each=_BYTES,
    raw=as_bytes,
)
expression(
    "$a[$b:$c:$d] if $a.isascii() else {whole}({raw}($a)[$b:$c:$d])",
    "aten::slice.str(str string, int? start=None, int? end=None, int step=1) -> str",
    whole=as_str,
    raw=as_bytes,
)
expression(
    "$a + $b if $b.isascii() else {mended}($a + $b)",
    "aten::add.str(str a, str b) -> str",
    mended=mended,
)
expression("{mended}($a.join($b))", "aten::join(str self, str[] values) -> str", mended=mended)


@serves("aten::list(str t) -> str[]")
def characters(text: str) -> List[str]:
    return unchecked_list(List[str], map(_BYTES.__getitem__, as_bytes(text)))


@serves("aten::split.str(str self, str? separator=None, int max=-1) -> str[]")
def split(text: str, separator: str | None, most: int) -> List[str]:
    """As in torch, `most` counts only with a separator."""
    raw = as_bytes(text)
    pieces = _WORD.findall(raw) if separator is None else raw.split(as_bytes(separator), most)
    return unchecked_list(List[str], map(as_str, pieces))
