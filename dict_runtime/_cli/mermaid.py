"""A cluster as a Mermaid flowchart."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable
from itertools import chain
from typing import Any, Final

from dict_runtime._cli.tables import arrows
from dict_runtime.rpc import Cluster
from dict_runtime.rpc._names import grouped, label, plural, runs, stem
from ivalue import InvalidValueError
from ivalue.runtime import clip

# Mermaid's own default limits: past them it draws an error.
_MAX_EDGES: Final = 500
_MAX_TEXT: Final = 50_000
_TOO_LARGE: Final = (
    f"Mermaid draws at most {_MAX_EDGES} arrows and {_MAX_TEXT:,} characters, and this cluster "
    "needs more even with numbered workers in one box; use `show`"
)
_LEGIBLE_BOXES: Final = 32
_LEGIBLE_ARROWS: Final = 100

type _BoxOf = Callable[[str], Hashable]


def diagram(cluster: Cluster) -> str:
    links = cluster.to_dict()["links"]
    everyone = dict.fromkeys(chain(cluster.workers, *(link["from"] + link["to"] for link in links)))
    box_of = _grouping(cluster, everyone)
    boxes = grouped(everyone, box_of)
    # Boxes are numbered, so that a name is only ever text inside a label.
    ids = {box: f"w{number}" for number, box in enumerate(boxes)}
    lines = ["flowchart LR"]
    lines += [f"    {ids[box]}[{_text(*_caption(cluster, names))}]" for box, names in boxes.items()]
    for (sender, receiver), maps in _edges(links, box_of).items():
        parts = [*maps] if len(maps) == 1 else [plural(len(maps), "map")]
        if maps.total() > 1:
            parts.append(plural(maps.total(), "link"))
        lines.append(f"    {ids[sender]} -->|{_text(*parts)}| {ids[receiver]}")
    text = "\n".join(lines)
    if len(text) > _MAX_TEXT:
        raise InvalidValueError(_TOO_LARGE)
    return text


def _grouping(cluster: Cluster, names: Collection[str]) -> _BoxOf:
    """The finest legible boxes: one a worker, one a kind of replica, or one for all kinds."""

    def kind(name: str) -> Hashable:
        return stem(name), cluster.workers.get(name)

    if len(names) <= _LEGIBLE_BOXES and cluster.link_count <= _LEGIBLE_ARROWS:
        return lambda name: name
    kinds = len(set(map(kind, names)))
    legible = kinds <= _LEGIBLE_BOXES and min(kinds**2, cluster.link_count) <= _LEGIBLE_ARROWS
    return kind if legible else stem


def _edges(
    links: list[dict[str, Any]], box_of: _BoxOf
) -> dict[tuple[Hashable, Hashable], Counter[str]]:
    """For each pair of boxes, how many links have each map."""
    edges: defaultdict[tuple[Hashable, Hashable], Counter[str]] = defaultdict(Counter)
    for link in links:
        entries, receivers = arrows(link.get("map"), "to"), Counter(map(box_of, link["to"]))
        for sender, senders in Counter(map(box_of, link["from"])).items():
            for receiver, count in receivers.items():
                edges[sender, receiver][entries] += senders * count
            if len(edges) > _MAX_EDGES:
                raise InvalidValueError(_TOO_LARGE)
    return edges


def _caption(cluster: Cluster, names: list[str]) -> tuple[str, str]:
    if len(names) > 1:
        return clip(runs(names), 60), plural(len(names), "worker")
    worker = cluster.workers.get(names[0])
    return label(names[0]), runs(map(str, worker.devices)) if worker else "not a worker"


def _text(*lines: str) -> str:
    """A quoted label, with a code for each character that Mermaid, Markdown or HTML could read."""
    # After "style" or "classDef", Mermaid takes a code for a colour, and drops its semicolon.
    escaped = [re.sub(r"[^A-Za-z0-9 :,.]|s(?=tyle)|c(?=lassDef)", _escape, line) for line in lines]
    return f'"{"<br>".join(escaped)}"'


def _escape(sign: re.Match[str]) -> str:
    return f"#{ord(sign[0])};"
