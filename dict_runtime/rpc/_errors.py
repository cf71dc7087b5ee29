"""The errors of device maps and clusters."""

from ivalue import InvalidValueError


class DeviceMapError(InvalidValueError):
    """Entries that no one-to-one map can hold."""


class ClusterError(InvalidValueError):
    """A cluster has problems, or cannot do what was asked of it."""


class ClusterFileError(InvalidValueError):
    """A cluster file, or the data from one, is unreadable or malformed."""
