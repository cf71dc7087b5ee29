"""Where a tensor goes in one call, and where the reply does."""

from typing import NamedTuple

from dict_runtime._containers import CPU, DeviceMap, endpoint
from dict_runtime.rpc._checks import device_fault
from dict_runtime.rpc._errors import ClusterError
from dict_runtime.rpc._names import label
from dict_runtime.rpc._worker import Worker
from ivalue import Device, DeviceLike


class Route(NamedTuple):
    """Where a tensor goes in one call."""

    lands: Device
    """The receiver's device on which the request's tensor lands."""
    reply: Device
    """The sender's device on which a reply lands."""


def follow(
    workers: dict[str, Worker],
    sender: str,
    receiver: str,
    link_map: DeviceMap | None,
    device: DeviceLike,
    reply_from: DeviceLike | None,
) -> Route:
    place = f"{label(sender)} -> {label(receiver)}"
    lack = f"there is no link {place}" if link_map is None else f"the link {place} has no entry"

    def across(entries: DeviceMap, name: str, source: Device, what: str, fix: str) -> Device:
        if source not in workers[name].usable:
            fault = device_fault(source, workers[name])
            raise ClusterError(f"{label(name)} {fault.predicate}; {fault.fix}")
        if source not in entries and source is not CPU:
            raise ClusterError(f"{lack} for {what} {source}; {fix}")
        return entries.get(source, CPU)  # an unmapped CPU tensor stays on the CPU

    forward = link_map or DeviceMap()
    lands = across(forward, sender, endpoint(device), "a tensor on", "add one")
    start = lands if reply_from is None else endpoint(reply_from)
    fix = "reply from the CPU or from one of the map's targets"
    return Route(lands, across(forward.inverse(), receiver, start, "a reply from", fix))
