"""From a cluster file to plain data."""

import json
import re
import tomllib
from os import PathLike
from pathlib import Path
from typing import Any, Final

from dict_runtime.rpc._errors import ClusterFileError
from ivalue.runtime import MAX_DEPTH, clip

MAX_BYTES: Final = 256 << 20
_TOO_DEEP: Final = "it is nested too deeply; a cluster file needs only 4 levels"

# tomllib takes quadratic time over the parts of one dotted key.
_DEEP_KEY: Final = re.compile(
    rf"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){{{MAX_DEPTH}}}"""
)


class RepeatedKey(dict[str, object]):
    """A JSON object that had `key` twice. The reader refuses it, since it knows the place."""

    key: str


def read_file(name: str | PathLike[str]) -> object:
    path = Path(name)
    suffix = path.suffix.lower()
    try:
        with path.open("rb") as file:
            if suffix not in (".toml", ".json"):
                raise ClusterFileError("the name must end in .toml or .json")
            if path.stat().st_size > MAX_BYTES or len(data := file.read(MAX_BYTES + 1)) > MAX_BYTES:
                raise ClusterFileError(f"it is larger than the limit of {MAX_BYTES >> 20} MiB")
        text = data.decode("utf-8-sig")
        if suffix == ".json":
            return json.loads(text, object_pairs_hook=_json_object)
        if _DEEP_KEY.search(text):
            raise ClusterFileError(_TOO_DEEP)
        return tomllib.loads(text)
    except ClusterFileError:
        raise
    except OSError as error:
        raise ClusterFileError(f"cannot read it: {error.strerror}") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise ClusterFileError(f"line {line} is not UTF-8; save the file as UTF-8") from None
    except RecursionError:
        raise ClusterFileError(_TOO_DEEP) from None
    except ValueError as error:
        language = suffix[1:].upper()
        raise ClusterFileError(f"not valid {language}: {clip(str(error), 200)}") from None


def _json_object(pairs: list[tuple[str, Any]]) -> dict[str, object]:
    table: dict[str, object] = {}
    for key, value in pairs:
        if key in table:
            repeated = RepeatedKey(table)
            repeated.key = key
            return repeated
        table[key] = value
    return table
