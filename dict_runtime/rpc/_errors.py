"""The errors of clusters."""

from ivalue import InvalidValueError


class ClusterError(InvalidValueError):
    """A cluster has problems, or cannot do what was asked of it."""


class ClusterFileError(InvalidValueError):
    """A cluster file, or the data from one, is unreadable or malformed."""
