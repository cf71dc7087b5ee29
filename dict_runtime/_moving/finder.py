"""devices_of: where each tensor in a value is."""

from typing import Any

from dict_runtime._containers import Dict
from dict_runtime._moving.shapes import REFERENCE, SHAPES, TENSOR, is_inert
from dict_runtime._moving.walk import Search, steps
from ivalue import Device
from ivalue.runtime import MAX_DEPTH, too_deep


def devices_of(value: object, /) -> Dict[str, Device]:
    """The path to each torch tensor in `value`, and its device. These are what `remap` moves.

    A container or an object that is there twice is listed under its first path.
    """
    found, search = Dict[str, Device](), Search(lambda device: True)
    seen: dict[int, object] = {}

    def look(part: Any, path: str, depth: int) -> None:
        shape = SHAPES[type(part)]
        if shape is TENSOR:
            # A long key is cut short in a path, and an object shows only its class.
            found[f"{path} #{len(found)}" if path in found else path] = Device(part.device)
        elif not shape or shape is REFERENCE or id(part) in seen:
            pass
        elif is_inert(part):
            seen[id(part)] = part
        elif depth < MAX_DEPTH:
            seen[id(part)], attributes = part, shape.attributes(part)
            members = [*shape.contents(part), *attributes.values()]
            for step, member in zip(steps(shape, part, attributes), members):
                look(member, path + step, depth + 1)
        elif search.finds_in(part):
            raise too_deep().within(path)

    look(value, "value", 0)
    seen.clear()  # `look` refers to itself, so it lives until the collector runs
    return found
