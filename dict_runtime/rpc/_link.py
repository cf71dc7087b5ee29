"""Link: what was asked for between two workers, and the map that this comes to."""

from typing import Final

from attrs import frozen

from dict_runtime.rpc._device_map import DeviceMap
from dict_runtime.rpc._errors import DeviceMapError
from dict_runtime.rpc._worker import Worker
from ivalue import Device


@frozen(eq=False)
class Link:
    """Immutable, so that a million pairs of workers can share one."""

    sources: tuple[Device, ...] = ()  # the explicit entries
    targets: tuple[Device, ...] = ()
    derived: bool = False  # whether it also pairs the two workers' devices in order
    offset: int = 0  # the receiver's device at which that pairing starts

    @classmethod
    def explicit(cls, entries: DeviceMap) -> "Link":
        return cls(tuple(entries), tuple(entries.values()))

    def entries(self) -> DeviceMap:
        return DeviceMap(dict(zip(self.sources, self.targets)))

    def merge(self, other: "Link") -> "Link":
        entries = self.entries().merge(other.entries())
        return Link(tuple(entries), tuple(entries.values()), self.derived or other.derived)

    def can_cover(self, sender: Worker, receiver: Worker) -> bool:
        return not self.derived or len(sender.devices) <= len(receiver.devices)

    def resolve(self, sender: Worker | None, receiver: Worker | None) -> DeviceMap:
        """The whole map. Raises DeviceMapError if there is none."""
        if not self.derived:
            return self.entries()
        if sender is None or receiver is None or not self.can_cover(sender, receiver):
            raise DeviceMapError("no one-to-one map covers the sender's devices")
        start = self.offset % len(receiver.devices)
        targets = receiver.devices[start:] + receiver.devices[:start]
        paired = DeviceMap(dict(zip(sender.devices, targets)))
        return self.entries().merge(paired) if self.sources else paired


DERIVED: Final = Link(derived=True)
